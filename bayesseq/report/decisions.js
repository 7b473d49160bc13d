// What the reviewer decided, and how it is taken back. A record's decision has three lists of spans:
// `accepted`; `rejected`, whose words are O; and `refused`, which are marks that lie on a span that is shown.
// `confirmed` makes all its other words O.

class Decisions {
  constructor(data, votes) {
    Object.assign(this, { data, votes, store: new Store(data), done: [], undone: [] });
  }

  of(record) {
    return this.store.entries.get(record) ?? UNDECIDED;
  }

  has(record) {
    return !isUndecided(this.of(record));
  }

  decided() {
    return [...this.store.entries.keys()].filter((record) => this.has(record));
  }

  // The consensus's spans about which nothing was decided. It may have changed since, so a decision also hides
  // the spans that it clashes with, unless the consensus itself has both.
  standing(record) {
    const { accepted, rejected, refused, confirmed } = this.of(record);
    const [own, decided] = [record.spans, [...accepted, ...rejected, ...refused]].map((spans) => new Set(spans.map(keyOf)));
    const others = [...accepted, ...rejected].filter((span) => !own.has(keyOf(span)));
    return confirmed ? [] : record.spans.filter((span) => !decided.has(keyOf(span)) && !others.some((other) => this.hits(other, span)));
  }

  shown(record) {
    return [...this.of(record).accepted, ...this.standing(record)].sort(byPlace);
  }

  // Words without a type bear on every layer.
  hits(span, other) {
    return span[2] === null ? overlap(span, other) : this.votes.clash(span, other);
  }

  // The disagreements that no decision has settled.
  open(record) {
    const { accepted, rejected, refused, confirmed } = this.of(record);
    const [own, standing, gone] = [record.spans, this.standing(record), refused].map((spans) => new Set(spans.map(keyOf)));
    const decided = [...accepted, ...rejected];
    return confirmed ? [] : this.votes.disagreements(record).filter((span) =>
      own.has(keyOf(span)) ? standing.has(keyOf(span)) : !gone.has(keyOf(span)) && !decided.some((other) => this.hits(other, span)));
  }

  // Tags cannot hold two overlapping spans of one layer, and only a confirmed record is written as spans.
  needsConfirming(record) {
    const { accepted, confirmed } = this.of(record);
    return !confirmed && accepted.some((span) => accepted.some((other) => other !== span && this.votes.clash(span, other)));
  }

  // These three give a record's next decision. A span replaces those of its layer that it overlaps, and the one that it retypes.
  accepting(record, span, retyped) {
    const { accepted, rejected, refused, confirmed } = this.of(record);
    const shown = this.shown(record);
    const isShown = shown.some((other) => sameSpan(other, span));
    const replaced = isShown ? [] : shown.filter((other) => this.votes.clash(other, span) || (retyped && sameSpan(other, retyped)));
    const kept = (other) => !sameSpan(other, span) && !replaced.includes(other);
    const gone = replaced.filter((other) => record.spans.some((own) => sameSpan(own, other)));
    return { accepted: [...accepted.filter(kept), span], rejected: [...rejected.filter(kept), ...gone], refused: refused.filter(kept), confirmed };
  }

  // A span that is shown goes, and so does all that lies on bare words. A mark that lies on a shown span is only refused.
  rejecting(record, span) {
    const decision = this.of(record);
    const shown = this.shown(record);
    const added = (list) => [...decision[list].filter((other) => !sameSpan(other, span)), span];
    const isShown = shown.some((other) => sameSpan(other, span));
    if (!isShown && span[2] !== null && shown.some((other) => this.hits(span, other))) return { ...decision, refused: added("refused") };
    const accepted = decision.accepted.filter((other) => (isShown ? !sameSpan(other, span) : !this.hits(span, other)));
    return { ...decision, accepted, rejected: added("rejected") };
  }

  confirming(record) {
    return { ...this.of(record), accepted: this.shown(record), confirmed: true };
  }

  // Two people's decisions on one record. Where they clash, the newer holds.
  merged(older, newer) {
    if (newer.confirmed || older.browser === newer.browser) return newer;
    const decided = [...newer.accepted, ...newer.rejected];
    const isFree = (span) => !decided.some((other) => this.hits(other, span) || this.hits(span, other)) && !newer.refused.some((other) => sameSpan(other, span));
    const isNew = (span) => !LISTS.some((list) => newer[list].some((other) => sameSpan(other, span)));
    return {
      ...newer, confirmed: older.confirmed, accepted: [...older.accepted.filter(isFree), ...newer.accepted],
      rejected: [...older.rejected.filter(isFree), ...newer.rejected], refused: [...older.refused.filter(isNew), ...newer.refused],
    };
  }

  // One step for undo. `work` is given the function that sets a record's decision, and `about` describes the step.
  step(about, work) {
    const before = new Map();
    work((record, decision) => {
      if (this.isSame(decision, this.of(record))) return;
      if (!before.has(record)) before.set(record, this.of(record));
      this.write(record, decision);
    });
    if (before.size) {
      this.done.push({ ...about, before });
      this.undone = [];
    }
    return before.size;
  }

  isSame(one, other) {
    const content = (decision) => JSON.stringify([decision.confirmed, LISTS.map((list) => decision[list].map(keyOf).sort())]);
    return content(one) === content(other);
  }

  // A decision from a file keeps its `origin`. Any other is made here and now.
  write(record, { accepted, rejected, refused, confirmed, origin }) {
    const { isSaved, wasSaved } = this.of(record);
    const stamp = origin ?? { time: Math.max(Date.now(), (this.of(record).time ?? 0) + 1), browser: this.store.browser, isSaved: false };
    const decision = withSpans({ accepted, rejected, refused, confirmed }, (span) => span.slice(0, 3));
    this.store.set(record, { ...decision, ...stamp, wasSaved: Boolean(isSaved || wasSaved) });
  }

  // Undoes the last step of `from`, which is `done` or `undone`, and gives it.
  reverse(from) {
    const step = from.pop();
    if (!step) return null;
    (from === this.done ? this.undone : this.done).push({ ...step, before: new Map([...step.before.keys()].map((record) => [record, this.of(record)])) });
    for (const [record, decision] of step.before) this.write(record, decision);
    return step;
  }

  // The words of a refused mark are O only once nothing is shown on them.
  gold(record) {
    const [decision, shown] = [this.of(record), this.shown(record)];
    const alone = decision.refused.filter((span) => !shown.some((other) => this.hits(span, other)));
    return asGold(record, decision, [...decision.rejected, ...alone], this.data.layers);
  }
}
