// One decision for every mention of the picked words, after a preview.

const PREVIEWED = 30;
const FEW_TOKENS = 20000;
const SLICE = 15; // milliseconds

class Mentions {
  constructor(review) {
    Object.assign(this, { review, dialog: byId("mentions") });
    fill(byId("mentions-as"), {}, [review.types.map((type, k) => html("option", { value: k }, type)), html("option", { value: "" }, "no span")]);
    byId("mentions-as").addEventListener("change", () => this.find());
    byId("mentions-case").addEventListener("change", () => this.find());
    byId("mentions-apply").addEventListener("click", () => this.apply());
    byId("mentions-cancel").addEventListener("click", () => this.dialog.close());
  }

  get type() {
    return this.review.types[byId("mentions-as").value] ?? null;
  }

  // "No span" is said of the pick's layer, if there are several.
  get layerType() {
    const { data, pick, types } = this.review;
    return data.layers.length > 1 && types.includes(pick[2]) ? pick[2] : null;
  }

  // It offers what was decided for the pick, or else the pick's type.
  open() {
    const { record, pick, decisions, types } = this.review;
    if (!pick) return;
    const { rejected, refused } = decisions.of(record);
    const isRejected = [...rejected, ...refused].some((span) => sameSpan(span, pick));
    byId("mentions-as").value = isRejected || !types.includes(pick[2]) ? "" : types.indexOf(pick[2]);
    refill(byId("mentions-title"), ["All mentions of ", quoted(record, pick)]);
    this.find();
    this.dialog.showModal();
  }

  // What a mention is now, and whether it is to be left alone unless the reviewer ticks it.
  describe({ record, span }) {
    const { decisions, votes } = this.review;
    const typed = [span[0], span[1], this.type ?? this.layerType];
    const { accepted, rejected, confirmed } = decisions.of(record);
    const under = (decisions.has(record) ? decisions.shown(record) : record.spans).find((other) => votes.clash(typed, other));
    const now = !under ? "no span" : byPlace(under, span) ? [quoted(record, under), " is ", named(under[2])] : named(under[2]);
    if (record === this.review.record && !byPlace(span, this.review.pick)) return { now: [now, ", your pick"], isTicked: true };
    if (votes.goldCovers(record, typed)) return { now: [now, ", gold"], isTicked: false };
    if (confirmed || [...accepted, ...rejected].some((other) => votes.clash(typed, other))) return { now: [now, ", decided"], isTicked: false };
    return { now, isTicked: !under || (span[0] <= under[0] && under[1] <= span[1]) };
  }

  // A common word is in thousands of records, so the search goes on between keys.
  find() {
    const { record, pick } = this.review;
    [this.found, this.searched, this.words] = [[], 0, tokensOf(record).slice(pick[0], pick[1])];
    this.search(this.review.data.summary.tokens < FEW_TOKENS ? Infinity : SLICE);
    this.list();
  }

  search(milliseconds) {
    const [{ records }, until] = [this.review.data, performance.now() + milliseconds];
    while (this.searched < records.length && performance.now() < until) {
      const mentions = mentionsOf(records.slice(this.searched, (this.searched += 20)), this.words, byId("mentions-case").checked);
      this.found.push(...mentions.map((mention) => ({ ...mention, ...this.describe(mention) })));
    }
    clearTimeout(this.timer);
    if (this.isSearching) this.timer = setTimeout(() => this.dialog.open && [this.search(SLICE), this.isSearching || this.list()], SLICE);
  }

  get isSearching() {
    return this.searched < this.review.data.records.length;
  }

  list() {
    const cells = (mention) => [
      html("label", {}, html("input", { type: "checkbox", checked: mention.isTicked && "", change: (event) => [(mention.isTicked = event.target.checked), this.count()] }), " ", named(mention.record.id)),
      inContext(mention.record, mention.span), mention.now,
    ];
    refill(byId("mentions-list"), [!this.isSearching && shortTable(null, ["record", "mention", "now"], this.found, cells, PREVIEWED, [1, 2])]);
    this.count();
  }

  count() {
    const ticked = this.found.filter((mention) => mention.isTicked).length;
    byId("mentions-apply").textContent = this.isSearching ? "Searching\u2026" : `Apply to ${count(ticked)} of ${counted(this.found.length, "mention")}`;
    byId("mentions-apply").setAttribute("aria-disabled", this.isSearching || !ticked);
  }

  // What is to be rejected so that these words are no span. Within one layer, that is first what is shown on them.
  gone(record, span) {
    const { decisions, votes } = this.review;
    return span[2] === null ? [span] : [...decisions.shown(record).filter((other) => votes.clash(span, other)), span];
  }

  apply() {
    const { review, type } = this;
    const { decisions, record, pick } = review;
    const ticked = this.found.filter((mention) => mention.isTicked);
    if (this.isSearching || !ticked.length) return;
    const what = [type === null ? "rejecting " : "accepting ", `${counted(ticked.length, "mention")} of `, quoted(record, pick), type !== null && [" as ", named(type)]];
    this.dialog.close();
    review.decide(what, [pick[0], pick[1], type ?? pick[2]], (set) => {
      for (const { record: each, span: [start, end] } of ticked) {
        if (type !== null) set(each, decisions.accepting(each, [start, end, type]));
        else for (const span of this.gone(each, [start, end, this.layerType])) set(each, decisions.rejecting(each, span));
      }
    });
  }
}
