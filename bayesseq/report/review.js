// The work of reviewing: the current record and its pick, moving them, deciding, and the dock that says what happened.

class Review {
  constructor(data) {
    Object.assign(this, { data, types: data.layers.flat(), noun: data.checked ? "suspect" : "disagreement", record: null, pick: null });
    this.votes = new Votes(data);
    this.decisions = new Decisions(data, this.votes);
    this.steps = new Steps(this.decisions);
    this.briefSources = briefNames(data.sources);
    if (this.types.length > 9) this.types.sort((a, b) => data.summary.spans[b] - data.summary.spans[a]); // the commonest get the keys
    this.queue = new Queue(data, this);
    this.panel = new Panel(this);
    this.mentions = new Mentions(this);
  }

  // Picks a span, or with `null` just the record, and gives its card. During a drag the panel `waits` where it is.
  choose(record, span, waits = false) {
    const card = this.queue.card(record);
    if (this.record !== record) this.queue.drawn(this.record)?.showPick(null);
    [this.record, this.pick] = [record, span && [span[0], span[1], span[2] ?? null]];
    this.onwardFrom = span?.[0];
    for (const each of this.queue.cards) each.element.classList.toggle("current", each === card);
    card.showPick(this.pick);
    if (waits) return card;
    const home = span && card.passageAt(span[1] - 1).element;
    holding(card.picked[0] ?? card.element, () => {
      if (!span) return this.panel.element.remove();
      if (this.panel.element.parentElement !== home) home.append(this.panel.element);
      this.panel.draw();
    });
    this.showDock();
    return card;
  }

  // As `choose`, and brings the pick and its panel in sight.
  go(record, span, { nudge = false, staysPut = false } = {}) {
    if (this.isHinting) this.say("");
    this.movedAt = performance.now();
    const card = this.choose(record, span);
    if (!staysPut && !this.panel.element.contains(document.activeElement) && !byId("dock").contains(document.activeElement)) card.element.focus({ preventScroll: true });
    if (span) {
      // The panel sticks to the dock, so there must be room for it under the pick.
      const [first, last] = [span[0], span[1] - 1].map((token) => card.columns[token].getBoundingClientRect());
      reveal(card.columns[span[0]], nudge, last.bottom - first.top + this.panel.element.offsetHeight + MARGIN);
    } else reveal(card.element, nudge);
    refill(byId("picked"), span ? [quoted(record, span), ` ${span[2] ?? ""} ${this.panel.state()}`] : []);
  }

  // The record to start from: the current one, unless a filter has hidden it or the reader has scrolled on to others.
  get here() {
    const [current, seen] = [this.queue.drawn(this.record), this.queue.inView()];
    const isLeft = seen && isInSight(seen.element) && !(current && isInSight(current.element));
    return this.queue.matches.includes(this.record) && !isLeft ? this.record : seen?.record ?? this.queue.matches[0];
  }

  nextRecord(by) {
    this.queue.focus(this.here === this.record ? this.queue.beyond(this.record, by).next().value ?? this.record : this.here);
  }

  // Of the sorted `stops`, the nearest after the pick or before it.
  beside(stops, by) {
    const { pick } = this;
    const at = pick ? stops.findIndex((span) => sameSpan(span, pick)) : -1;
    if (at >= 0) return stops[at + by];
    return by > 0 ? stops.find((span) => !pick || span[1] > this.onwardFrom) : stops.findLast((span) => !pick || span[0] < pick[1]);
  }

  nextSpan(by) {
    if (this.here !== this.record) return this.nextRecord(0);
    const shown = this.decisions.shown(this.record);
    const others = [...this.record.options, ...this.decisions.open(this.record)].filter((span) => !shown.some((other) => this.votes.clash(span, other)));
    const stops = [...new Map([...shown, ...others].map((span) => [keyOf(span), span])).values()].sort(byPlace);
    this.go(this.record, this.beside(stops, by) ?? this.pick);
  }

  // Goes through the spans that `stopsIn` gives for each record, and says so at the end.
  next(stopsIn, by, noun) {
    const start = this.here;
    if (start && start !== this.record) this.choose(start, null);
    const near = start && this.beside(stopsIn(start), by);
    if (near) return this.go(start, near);
    for (const record of start ? this.queue.beyond(start, by) : []) {
      const stop = stopsIn(record).at(by > 0 ? 0 : -1);
      if (stop) return this.go(record, stop);
    }
    this.hint(`There is no ${by > 0 ? "later" : "earlier"} ${noun}.`);
  }

  nextDisagreement(by) {
    const type = this.data.labels[this.queue.settings.type];
    const isWanted = (record, span) => !this.types.includes(type) || this.votes.candidates(record, span).some((other) => other[2] === type);
    this.next((record) => this.decisions.open(record).filter((span) => isWanted(record, span)), by, `open ${this.noun}`);
  }

  nextHit(by) {
    const typed = (record, hit) => [...hit, this.decisions.shown(record).find((span) => !byPlace(span, hit))?.[2] ?? null];
    this.next((record) => hitsOf(record, this.queue.query).map((hit) => typed(record, hit)), by, "hit");
  }

  // Picks the next of the spans that lie where the pick is, so that the keyboard reaches every source's mark.
  nextMark() {
    if (!this.pick) return;
    if (!this.round?.some((span) => sameSpan(span, this.pick)) || this.round.record !== this.record) {
      this.round = Object.assign(this.votes.candidates(this.record, this.pick), { record: this.record });
    }
    const at = this.round.findIndex((span) => sameSpan(span, this.pick));
    this.go(this.record, this.round[(at + 1) % this.round.length] ?? this.pick, { nudge: true });
  }

  fits(start, end) {
    return start >= 0 && start < end && end <= sizeOf(this.record);
  }

  // Words take the type of a span that they touch.
  typed(start, end, type) {
    return [start, end, type ?? this.decisions.shown(this.record).find((span) => overlap(span, [start, end]))?.[2] ?? null];
  }

  resize(start, end, type = this.pick?.[2]) {
    if (this.fits(start, end)) this.go(this.record, this.typed(start, end, type), { nudge: true });
  }

  // `what` names the step, as in "accepting X", and `pick` is what is picked after it.
  decide(what, pick, work) {
    const [record, before] = [this.record, this.pick];
    const changed = this.steps.take({ what, record, pick: before }, work);
    const done = ["Done in record ", named(record.id), ": ", what, ". ", this.decisions.needsConfirming(record) && NEEDS_CONFIRMING];
    this.say(changed.length ? done : "That is already decided.");
    this.redraw(changed);
    if (pick) this.go(record, pick, { nudge: true });
    else this.choose(record, null).element.focus({ preventScroll: true });
    if (pick) this.onwardFrom = Math.min(pick[0], before[0]); // a rival may leave the start of the place open
  }

  accept(type = this.pick?.[2]) {
    if (!this.pick) this.hint("Pick a span or some words first.");
    else if (!this.types.includes(type)) this.hint("These words have no type yet. Give them one.");
    else this.acceptInstead([this.pick[0], this.pick[1], type]);
  }

  acceptInstead(span) {
    const { record, pick, decisions } = this;
    if (!span) return this.hint("The pick has no such rival.");
    this.decide(["accepting ", quoted(record, span), " as ", named(span[2])], span, (set) => set(record, decisions.accepting(record, span, pick)));
  }

  reject() {
    const { record, pick, decisions, votes } = this;
    if (!pick) return this.hint("Pick a span or some words first.");
    const marks = record.answers.flatMap(([, spans]) => spans);
    const isSpan = [...decisions.shown(record), ...votes.candidates(record, pick), ...marks].some((span) => sameSpan(span, pick));
    const span = isSpan ? pick : [pick[0], pick[1], null];
    this.decide(["rejecting ", quoted(record, span), isSpan && [" as ", named(span[2])]], span, (set) => set(record, decisions.rejecting(record, span)));
  }

  confirm(record) {
    this.choose(record, record === this.record ? this.pick : null);
    this.decide("confirming it", null, (set) => set(record, this.decisions.confirming(record)));
  }

  // A key must not confirm what the reader cannot see.
  confirmCurrent() {
    const card = this.queue.drawn(this.record);
    if (card && isInSight(card.element)) this.confirm(this.record);
    else this.hint("Choose a record first: click it, or press j.");
  }

  clear(record) {
    this.choose(record, null);
    this.decide("clearing its decisions", null, (set) => set(record, UNDECIDED));
  }

  // Undoes the last step, or with `again` does the last undone one, and goes to where that was.
  reverse(again) {
    const step = this.steps.reverse(again);
    if (!step) return this.hint(`There is nothing to ${again ? "redo" : "undo"}.`);
    const outcome = !step.records.length ? "Left as it is" : again ? "Done again" : "Taken back";
    this.say([outcome, Boolean(step.record) && [" in record ", named(step.record.id)], ": ", step.what, ".",
      step.skipped > 0 && ` Another tab has since changed ${counted(step.skipped, "record")}, and that stays.`]);
    this.redraw(step.records);
    if (step.record) this.go(step.record, step.pick);
  }

  // What must not move when the page changes: the pick or a search's first hit if that is in sight, or else the first passage that is.
  anchor() {
    const [[first], [top, bottom]] = [this.queue.cards, viewBand()];
    const word = this.queue.drawn(this.record)?.picked[0] ?? first?.columns[first.hits[0]?.[0]];
    const height = word?.getBoundingClientRect().top;
    return height >= top && height <= bottom ? word.closest(".passage") : passageInView(this.queue.inView())?.element;
  }

  redraw(records = this.queue.cards.map((card) => card.record)) {
    const changed = new Set(records);
    const current = this.queue.drawn(this.record);
    holding(this.anchor(), () => this.queue.cards.filter((card) => changed.has(card.record)).forEach((card) => card.draw()));
    current?.showPick(this.pick);
    if (current && this.pick) this.panel.draw();
    this.showDock();
  }

  say(words) {
    refill(byId("said"), [words]);
    this.isHinting = false;
  }

  // It goes with the next move.
  hint(words) {
    this.say(words);
    this.isHinting = true;
  }

  showDock() {
    const { decisions, record } = this;
    const [decided, unsaved] = [decisions.decided().length + decisions.store.elsewhere.filter((item) => item.gold).length, decisions.store.unsaved().length];
    const card = this.queue.drawn(record);
    byId("left").textContent = card ? `${count(card.open.length)} left here` : "";
    byId("saved").textContent = `${counted(decided, "record")} decided${unsaved ? `; ${count(unsaved)} not downloaded yet` : decided ? ", all downloaded" : ""}`;
    byId("unkept").hidden = decisions.store.isLasting;
    byId("status").textContent = this.queue.describe();
    byId("download").disabled = !decided && !unsaved;
    byId("undo").setAttribute("aria-disabled", !this.steps.done.length);
    byId("redo").hidden = !this.steps.undone.length;
  }
}
