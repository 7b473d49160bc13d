// The list of records: its filters, and the run of them that is on the page. That run moves with the reader,
// so the page stays quick however long they work.

const BATCH = { tokens: 250, records: 20 };
const HELD = { tokens: 1500, records: 60 };
const SETTLED = 150; // milliseconds
const FILTERS = ["search", "source", "differs", "type", "doubt", "state", "fold"];
const valueOf = (control) => (control.type === "checkbox" ? control.checked : control.value);
const searchedIn = (record) => (record.searched ??= searchable(`${record.id} ${record.text}`));

class Queue {
  constructor(data, review) {
    Object.assign(this, { data, review, cards: [], first: 0, list: byId("list") });
    data.records.forEach((record, k) => (record.rank = k + 1));
    const options = (names) => names.map((name, k) => html("option", { value: k }, name));
    fill(byId("source"), {}, options(data.sources));
    fill(byId("type"), {}, options(this.data.labels));
    byId("more").addEventListener("click", () => this.extend());
    byId("earlier").addEventListener("click", () => [this.restart(0), this.focus(this.matches[0])]);
    let [height, timer] = [0, null];
    addEventListener("scroll", () => {
      const isRising = scrollY < height;
      height = scrollY;
      clearTimeout(timer);
      // After a key, the page has moved by itself, and that key's frame comes first.
      if (this.review.movedAt > performance.now() - SETTLED) timer = setTimeout(() => this.followScroll(isRising), SETTLED);
      else this.followScroll(isRising);
    });
    const prepare = (from) => from < data.records.length && setTimeout(() => [data.records.slice(from, from + 200).some((record) => searchedIn(record).includes("\n")), prepare(from + 200)]);
    prepare(0); // one search of every text, for what none holds, so that the first letter of a real one is answered at once
  }

  // Adds records on the side that the reader is nearing.
  followScroll(isRising) {
    const [above, below] = ["earlier", "more"].map((id) => (byId(id).hidden ? NaN : byId(id).getBoundingClientRect().top));
    if (isRising && above > -2 * innerHeight && above < innerHeight / 2) this.extendUp();
    else if (below < 1.5 * innerHeight) this.extend();
  }

  get settings() {
    return Object.fromEntries(FILTERS.map((id) => [id, valueOf(byId(id))]));
  }

  set settings(given) {
    for (const [id, value] of Object.entries(given)) byId(id)[byId(id).type === "checkbox" ? "checked" : "value"] = value;
  }

  // Finds the records that match, and shows them from the first, or from `start` if that is one of them.
  filter(start) {
    const { search, source, differs, type, doubt, state, fold } = this.settings;
    const { decisions, votes } = this.review;
    [this.query, this.folds] = [searchable(search.trim()), fold];
    const hasType = (spans) => spans.some((span) => span[2] === this.data.labels[type]);
    const isChosen = ([number]) => source === "" || number === Number(source);
    const states = { "": () => true, open: (record) => !decisions.has(record), decided: (record) => decisions.has(record) };
    const unsaved = new Set(decisions.store.unsaved());
    Object.assign(states, { unsaved: (record) => unsaved.has(record), gold: (record) => record.gold.length > 0 });
    byId("differs").parentElement.hidden = source === "";
    this.matches = this.data.records.filter((record) =>
      record.errors >= Number(doubt) && states[state](record) &&
      (source === "" || record.answers.some(isChosen) || record.counts.some(isChosen)) &&
      (type === "" || (source === "" && hasType(record.spans)) || record.answers.some((answer) => isChosen(answer) && hasType(answer[1]))) &&
      (this.query === "" || searchedIn(record).includes(this.query)) &&
      (source === "" || !differs || votes.mistakes(record, Number(source)).length > 0));
    this.restart(Math.max(0, this.matches.indexOf(start)));
  }

  restart(first) {
    [this.first, this.cards] = [first, []];
    this.list.replaceChildren();
    this.extend();
    setTimeout(() => this.followScroll(false), SETTLED); // a tall screen may have room for more
  }

  extend(most = BATCH.records) {
    let tokens = 0;
    const next = this.first + this.cards.length;
    for (const record of this.matches.slice(next, next + most)) {
      this.cards.push(new Card(record, this.review));
      this.list.append(this.cards.at(-1).element);
      if ((tokens += sizeOf(record)) > BATCH.tokens) break;
    }
    this.trim(true);
  }

  // Adds a screenful of earlier records, or `most`, and leaves the page where it is.
  extendUp(most = BATCH.records) {
    holding(this.cards[0]?.element, () => {
      for (let tokens = 0; this.first > 0 && most-- > 0 && tokens <= BATCH.tokens; tokens += sizeOf(this.cards[0].record)) {
        this.cards.unshift(new Card(this.matches[--this.first], this.review));
        this.list.prepend(this.cards[0].element);
      }
    });
    this.trim(false);
  }

  // Lets go of cards at the start or the end that are far out of sight.
  trim(atStart) {
    const isTooMany = () => this.cards.length > HELD.records || this.cards.reduce((sum, card) => sum + sizeOf(card.record), 0) > HELD.tokens;
    holding(this.cards.at(atStart ? -1 : 0)?.element, () => {
      while (this.cards.length > 2 && isTooMany()) {
        const { element } = this.cards.at(atStart ? 0 : -1);
        const box = element.getBoundingClientRect();
        if (atStart ? box.bottom > -2 * innerHeight : box.top < 2 * innerHeight) break;
        element.remove();
        this.cards.splice(atStart ? 0 : -1, 1);
        this.first += atStart;
      }
      byId("earlier").hidden = this.first === 0;
      byId("earlier").textContent = `Go to the first of the ${counted(this.first, "earlier record")}`;
    });
    byId("more").hidden = this.first + this.cards.length >= this.matches.length;
  }

  drawn(record) {
    return this.cards.find((card) => card.record === record);
  }

  // The record's card, which is put on the page if need be. The filters give way to one that they hide.
  card(record) {
    if (this.drawn(record)) return this.drawn(record);
    const place = this.matches.indexOf(record);
    if (place < 0) {
      this.settings = { search: "", source: "", type: "", doubt: 0, state: "" };
      this.filter(record);
    } else if (place === this.first + this.cards.length) this.extend(1);
    else if (place === this.first - 1) this.extendUp(1);
    else this.restart(place);
    return this.drawn(record);
  }

  focus(record) {
    if (record) this.review.go(record, null);
  }

  // The records after this one, or before it, from the nearest on.
  *beyond(record, by) {
    for (let place = this.matches.indexOf(record) + by; this.matches[place]; place += by) yield this.matches[place];
  }

  // The first card that is not above the view.
  inView() {
    return this.cards.find((card) => card.element.getBoundingClientRect().bottom > viewBand()[0]);
  }

  describe() {
    const [held, all] = [this.data.records.length, this.data.summary.records];
    const lacking = this.review.decisions.store.elsewhere.filter((item) => !item.gold).length;
    return [
      `${count(this.matches.length)} of ${counted(held, "record")} match, the most doubtful first.`,
      held < all ? `This page holds only the ${count(held)} most doubtful of ${counted(all, "record")} that fit its limits; --review writes them all.` : "",
      lacking ? `Your decisions on ${counted(lacking, "other record")} are kept, but only a page that holds those can download them.` : "",
    ].join(" ");
  }
}
