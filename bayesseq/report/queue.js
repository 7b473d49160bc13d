// The list of records with its filters, and the start of the page.

const PAGE_TOKENS = 2500;
const PAGE_RECORDS = 20;
const searchable = (text) => text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ");

class Queue {
  constructor(data) {
    this.data = data;
    this.decisions = new Decisions(data);
    this.types = data.layers.flat();
    const labels = new Set(this.types);
    data.records.forEach((record, k) => {
      record.rank = k + 1;
      for (const [, spans] of record.answers) for (const span of spans) labels.add(span[2]);
    });
    this.labels = [...labels];
    const options = (names) => names.map((name, k) => html("option", { value: k }, name));
    fill(byId("source"), {}, options(data.sources));
    fill(byId("type"), {}, options(this.labels));
    byId("filters").addEventListener("input", () => this.filter());
    byId("more").addEventListener("click", () => this.extend());
    byId("download").addEventListener("click", () => this.decisions.download());
    document.addEventListener("keydown", (event) => this.press(event));
    window.addEventListener("storage", (event) => {
      this.decisions.follow(event);
      this.cards.forEach((card) => card.draw());
      this.report();
    });
    this.filter();
  }

  filter() {
    const [query, source, type, doubt, state] = ["search", "source", "type", "doubt", "state"].map((id) => byId(id).value);
    const [words, label] = [searchable(query.trim()), this.labels[type]];
    const hasType = (spans) => spans.some((span) => span[2] === label);
    const isChosen = ([number]) => source === "" || number === Number(source);
    this.matches = this.data.records.filter((record) =>
      record.errors >= Number(doubt) &&
      (source === "" || record.answers.some(isChosen) || record.counts.some(isChosen)) &&
      (type === "" || (source === "" && hasType(record.spans)) || record.answers.some((answer) => isChosen(answer) && hasType(answer[1]))) &&
      (state === "" || (state === "decided") === this.decisions.has(record)) &&
      (words === "" || (record.searched ??= searchable(`${record.id} ${record.text}`)).includes(words)));
    this.cards = [];
    byId("list").replaceChildren();
    this.extend();
  }

  extend() {
    let tokens = 0;
    for (const record of this.matches.slice(this.cards.length, this.cards.length + PAGE_RECORDS)) {
      this.cards.push(new Card(record, this));
      byId("list").append(this.cards.at(-1).element);
      if ((tokens += record.edges.length / 2) > PAGE_TOKENS) break;
    }
    byId("more").hidden = this.cards.length === this.matches.length;
    this.report();
  }

  report() {
    const [held, all, decided] = [this.data.records.length, this.data.summary.records, this.decisions.saved.size];
    byId("status").textContent = [
      `${count(this.matches.length)} of ${counted(held, "record")} match, the most doubtful first. ${count(decided)} decided.`,
      held < all ? `This page holds only the ${count(held)} most doubtful of ${counted(all, "record")} that fit its limits; --review writes them all.` : "",
      this.decisions.lasting ? "" : "Warning: this browser cannot keep decisions, so download them before you leave.",
    ].join(" ");
    byId("download").disabled = decided === 0;
  }

  focusBeside(card, by) {
    const place = this.cards.indexOf(card) + by;
    if (place === this.cards.length) this.extend();
    this.cards[place]?.element.focus();
  }

  press(event) {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select")) return;
    if (event.key === "/") byId("search").focus();
    else if (event.key === "j" || event.key === "n") this.cards[0]?.element.focus();
    else return;
    event.preventDefault();
  }
}

async function unpacked() {
  const packed = atob(byId("data").textContent);
  const bytes = new Uint8Array(packed.length);
  for (let k = 0; k < bytes.length; k++) bytes[k] = packed.charCodeAt(k);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

unpacked().then((data) => {
  for (const show of [showSummary, showRatings, showAgreement, showFit]) show(data);
  for (const id of data.checked ? ["sources", "agreement", "fit"] : []) {
    for (const part of [byId(id), document.querySelector(`a[href="#${id}"]`)]) part.remove();
  }
  new Queue(data);
  document.body.dataset.ready = "";
}, () => document.querySelector("main").replaceChildren("This report could not be unpacked. It may be cut short, or the browser may be from before 2023."));
