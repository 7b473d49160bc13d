// The start of the page.

// A record's spans and tokens stay one string until they are needed. Far fewer objects make the page open sooner,
// and keep the pauses for collecting garbage short.
const UNPACKED = { offsets: null, spans: [], answers: [], options: [], odd: [], gold: [], counts: [], suspects: [] };
const PACKED = {};
for (const name of Object.keys(UNPACKED)) {
  Object.defineProperty(PACKED, name, {
    get() {
      const { edges, ...rest } = JSON.parse(this.packed);
      return Object.assign(Object.setPrototypeOf(this, Object.prototype), UNPACKED, rest, { offsets: offsetsFrom(edges), packed: null })[name];
    },
  });
}

async function unpacked() {
  const packed = atob(byId("data").textContent);
  const bytes = new Uint8Array(packed.length);
  for (let k = 0; k < bytes.length; k++) bytes[k] = packed.charCodeAt(k);
  const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  data.records = data.records.map((record) => Object.assign(Object.create(PACKED), record));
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
