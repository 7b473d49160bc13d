// The start of the page.

async function unpacked() {
  const packed = atob(byId("data").textContent);
  const bytes = new Uint8Array(packed.length);
  for (let k = 0; k < bytes.length; k++) bytes[k] = packed.charCodeAt(k);
  const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  const none = Object.freeze([]);
  data.records = data.records.map(({ edges, ...record }) =>
    ({ options: none, odd: none, gold: none, counts: none, suspects: none, ...record, offsets: offsetsFrom(edges) }));
  return data;
}

unpacked().then((data) => {
  history.scrollRestoration = "manual";
  const review = new Review(data);
  showSummary(data);
  showAudit(data);
  if (data.checked) for (const part of document.querySelectorAll(".of-sources")) part.hidden = true;
  else [showRatings(review), showAgreement(data), showFit(data)];
  for (const part of document.querySelectorAll(".noun")) part.textContent = review.noun;
  for (const listen of [listenToKeys, listenToPointer, listenToControls, restorePlace]) listen(review);
  review.showDock();
  document.body.dataset.ready = "";
}, () => document.querySelector("main").replaceChildren("This report could not be unpacked. It may be cut short, or the browser may be from before 2023."));
