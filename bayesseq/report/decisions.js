// What the reviewer decided. A record's decision has three lists of spans: `accepted`; `rejected`, whose words are O;
// and `refused`, which are wrong themselves, but lie on other spans that may be right. `confirmed` makes all other words O.
// `times` says when each span of the three lists was decided, in their order, and `confirmedAt` when the record was confirmed.

class Decisions {
  constructor(data, votes) {
    Object.assign(this, { data, votes, store: new Store(data) });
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
  standing(record, { accepted, rejected, refused, confirmed } = this.of(record)) {
    const [own, decided] = [record.spans, [...accepted, ...rejected, ...refused]].map(keysOf);
    const others = [...accepted, ...rejected].filter((span) => !own.has(keyOf(span)));
    return confirmed ? [] : record.spans.filter((span) => !decided.has(keyOf(span)) && !others.some((other) => this.votes.clash(other, span)));
  }

  shown(record) {
    return [...this.of(record).accepted, ...this.standing(record)].sort(byPlace);
  }

  // One span for each disagreement that is not settled: the consensus's or else, on words that are still free, the likeliest mark.
  open(record, decision = this.of(record)) {
    if (decision.confirmed) return [];
    const { accepted, rejected, refused } = decision;
    const [{ kept, marks }, standing] = [this.votes.contested(record), this.standing(record, decision)];
    const [stands, gone] = [standing, refused].map(keysOf);
    const taken = this.data.layers.map(() => new Uint8Array(sizeOf(record)));
    const layersOf = (span) => taken.filter((_, layer) => layer === (this.votes.layerOf.get(span[2]) ?? layer));
    const take = (span) => layersOf(span).map((own) => own.fill(1, span[0], span[1]));
    [...accepted, ...rejected, ...(this.data.checked ? [] : standing)].forEach(take);
    const free = marks.filter((span) => !gone.has(keyOf(span)) && !layersOf(span).some((own) => own.subarray(span[0], span[1]).includes(1)) && take(span));
    return [...kept.filter((span) => stands.has(keyOf(span))), ...free].sort(byPlace);
  }

  // Tags cannot hold two overlapping spans of one layer, and only a confirmed record is written as spans.
  needsConfirming(record) {
    const { accepted, rejected, confirmed } = this.of(record);
    const clashing = (spans, others) => spans.filter((span) => others.some((other) => other !== span && this.votes.clash(span, other)));
    if (confirmed || !this.has(record)) return false;
    record.nested ??= clashing(record.spans, record.spans);
    return clashing(accepted, accepted).length + clashing([...accepted, ...rejected], record.nested).length > 0;
  }

  // Whether the sources have two separate spans on its words, so that its being wrong says little about those words.
  holdsSeveral(record, span) {
    const marks = this.votes.marksOn(record, span).map((mark) => mark.span).filter((other) => other[2] !== null && this.votes.clash(span, other));
    return marks.some((one) => marks.some((other) => !overlap(one, other)));
  }

  // These three give a record's next decision. A span replaces those of its layer that it overlaps, and the one that it retypes.
  accepting(record, span, retyped) {
    const { accepted, rejected, refused, confirmed } = this.of(record);
    const shown = this.shown(record);
    const isShown = shown.some((other) => sameSpan(other, span));
    const replaced = isShown ? [] : shown.filter((other) => this.votes.clash(other, span) || (retyped && sameSpan(other, retyped)));
    const kept = (other) => !sameSpan(other, span) && !replaced.some((each) => sameSpan(each, other));
    const gone = grouped(replaced.filter((other) => record.spans.some((own) => sameSpan(own, other))), (other) => this.holdsSeveral(record, other));
    return {
      accepted: [...accepted.filter(kept), span], confirmed,
      rejected: [...rejected.filter(kept), ...(gone.get(false) ?? [])], refused: [...refused.filter(kept), ...(gone.get(true) ?? [])],
    };
  }

  // A span that is shown goes, and so does all that lies on bare words. A mark that lies on other spans is only refused.
  rejecting(record, span) {
    const decision = this.of(record);
    const shown = this.shown(record);
    const isShown = shown.some((other) => sameSpan(other, span));
    const isMark = span[2] !== null;
    const isOnOthers = !isShown && shown.some((other) => this.votes.clash(span, other));
    const list = isMark && (isOnOthers || !this.votes.layerOf.has(span[2]) || this.holdsSeveral(record, span)) ? "refused" : "rejected";
    const accepted = decision.accepted.filter((other) => (isMark ? !sameSpan(other, span) : !overlap(other, span)));
    return { ...decision, accepted, [list]: [...decision[list].filter((other) => !sameSpan(other, span)), span] };
  }

  confirming(record) {
    return { ...this.of(record), accepted: this.shown(record), confirmed: true };
  }

  // The ranges whose words are O. Those of a refused mark are so only once no other span on them is left.
  outside(record) {
    const { accepted, rejected, refused } = this.of(record);
    const [standing, struck] = [this.standing(record), keysOf([...rejected, ...refused])];
    const left = (span) => [...accepted, ...standing, ...this.votes.marksOn(record, span).map((mark) => mark.span).filter((other) => other[2] !== null && !struck.has(keyOf(other)))];
    const alone = refused.filter((span) => this.votes.layerOf.has(span[2]) && !left(span).some((other) => this.votes.clash(span, other)));
    return [...rejected, ...alone].flatMap((span) => without(span, standing.filter((other) => this.votes.clash(span, other))));
  }

  // A record that has gold keeps what was not decided anew, since its download will replace that gold.
  gold(record) {
    const { votes, data } = this;
    const [decision, standing] = [this.of(record), this.standing(record)];
    const [golden, others] = [true, false].map((is) => standing.filter((span) => votes.goldCovers(record, span) === is));
    const isInside = (span) => others.some((other) => votes.clash(span, other) && other[1] - other[0] > span[1] - span[0]);
    const given = record.gold.map(([start, end, layer]) => [start, end, data.layers.length > 1 ? data.layers[layer][0] : null]);
    const labels = { spans: [...decision.accepted.filter((span) => !isInside(span)), ...golden], outside: [...given, ...this.outside(record)] };
    return asGold(record, decision, { ...labels, isWhole: decision.confirmed || record.isGold }, data.layers);
  }

  // Two people's decisions on one record, and whether they clashed. Then the later of the two spans holds.
  merged(older, newer) {
    const confirmedAt = (side) => (side.confirmed ? side.confirmedAt ?? side.time : -1);
    const isEarlier = (item, side) => item.time < confirmedAt(side) || (item.time === confirmedAt(side) && side === newer);
    const items = [newer, older].flatMap((side) => timed(side).map((item) => ({ ...item, side }))).sort((a, b) => b.time - a.time);
    const kept = [];
    let clashed = false;
    for (const item of items) {
      const other = item.side === newer ? older : newer;
      const rivals = kept.filter(({ side, list, span }) => side === other &&
        (sameSpan(span, item.span) || (![list, item.list].includes("refused") && [list, item.list].includes("accepted") && this.votes.clash(span, item.span))));
      const isRuledOut = item.list === "accepted" && isEarlier(item, other) && !other.accepted.some((span) => sameSpan(span, item.span));
      const isAgreed = (list) => other[list].some((span) => sameSpan(span, item.span));
      clashed ||= isRuledOut || (rivals.length > 0 && !isAgreed(item.list) && (item.list === "accepted" || isAgreed("accepted")));
      if (!rivals.length && !isRuledOut) kept.push(item);
    }
    const lists = LISTS.map((list) => kept.filter((item) => item.list === list));
    const spans = Object.fromEntries(LISTS.map((list, k) => [list, lists[k].map((item) => item.span)]));
    const times = { times: lists.flat().map((item) => item.time), confirmedAt: Math.max(confirmedAt(older), confirmedAt(newer)) };
    return [{ ...spans, ...times, confirmed: older.confirmed || newer.confirmed, browser: null }, clashed];
  }

  // It is made here and now, except as far as its `origin` says otherwise: a file, or the past.
  write(record, { accepted, rejected, refused, confirmed, origin }) {
    const before = this.of(record);
    const decision = withSpans({ accepted, rejected, refused, confirmed }, (span) => span.slice(0, 3));
    const [time, known] = [Math.max(Date.now(), (before.time ?? 0) + 1), new Map(timed(before).map((item) => [item.key, item.time]))];
    const stamp = {
      time, times: timed(decision).map((item) => known.get(item.key) ?? time), confirmedAt: before.confirmed ? before.confirmedAt : time,
      browser: this.store.browser, isSaved: false, wasSaved: Boolean(before.isSaved || before.wasSaved), downloadedAt: before.downloadedAt,
    };
    this.store.set(record, { ...decision, ...stamp, ...origin });
  }

  // Puts back an earlier decision with its times. If a download has been made since, it must be newer than that.
  restore(record, decision) {
    const { time = 0, times, confirmedAt, browser, isSaved, wasSaved, downloadedAt } = decision;
    const isAsBefore = downloadedAt === this.of(record).downloadedAt;
    this.write(record, { ...decision, origin: { times, confirmedAt, ...(isAsBefore && { time, browser, isSaved, wasSaved }) } });
  }
}
