// A decision as a gold record, for `--gold`, and back.

const LISTS = ["accepted", "rejected", "refused"];
const UNDECIDED = Object.freeze({ accepted: [], rejected: [], refused: [], confirmed: false });
const isUndecided = (decision) => !decision.confirmed && LISTS.every((list) => !decision[list].length);
const withSpans = (decision, move) => ({ ...decision, ...Object.fromEntries(LISTS.map((list) => [list, decision[list].map(move)])) });
const contentOf = (decision) => JSON.stringify([decision.confirmed, LISTS.map((list) => decision[list].map(keyOf).sort())]);
const sameDecision = (one, other) => contentOf(one) === contentOf(other);
const timed = (decision) => LISTS.flatMap((list) => decision[list].map((span) => ({ list, span, key: `${list} ${keyOf(span)}` })))
  .map((item, k) => ({ ...item, time: decision.times?.[k] ?? decision.time ?? 0 }));

// Outside the page a span is [from, to, type, start, end]: in offsets of its text, and in the tokens that it had.
// Those tokens still count if they lie where they did, since an empty token has no offsets of its own.
// A confirmation does not cover a type that was not among its `types`.
function onRecord(record, decision) {
  const hasNewType = decision.types && record.spans.some((span) => !decision.types.includes(span[2]));
  return withSpans({ ...decision, confirmed: decision.confirmed && !hasNewType }, (span) => {
    const own = [span[3], span[4], span[2]];
    const [start, end] = sameSpan(inText(record, own), span) ? own : onTokens(record, span);
    return [Math.min(start, end - 1), end, span[2]];
  });
}

// `outside` are the ranges whose words are O. Unless the record `isWhole`, the other tokens have no tag.
function asGold(record, decision, { spans: kept, outside, isWhole }, layers) {
  const { accepted, rejected, refused, confirmed, time, times, confirmedAt, browser } = decision;
  const tokens = tokensOf(record);
  const longestLast = [...kept].sort((a, b) => a[1] - a[0] - (b[1] - b[0]));
  const flat = longestLast.filter((span, k) => !longestLast.some((other, later) => later > k && overlap(span, other)));
  const tagsOf = (spans, empty) => {
    const tags = tokens.map(() => (isWhole ? "O" : null));
    for (const [start, end] of empty) tags.fill("O", start, end);
    for (const [start, end, type] of spans) tags.fill(`I-${type}`, start, end)[start] = `B-${type}`;
    return tags;
  };
  const gold = {
    id: record.id, ...(record.hasText ? { text: record.text } : {}), tokens, tags: tagsOf(flat, outside),
    decision: { time: new Date(time).toISOString(), browser, accepted, rejected, refused, times, confirmed, confirmedAt, types: layers.flat() },
  };
  if (isWhole) {
    const points = (offset) => [...record.text.slice(0, offset)].length; // records with text count code points
    const spans = [...kept].sort(byPlace).map((span) => {
      const [start, end] = record.hasText ? inText(record, span).slice(0, 2).map(points) : span;
      return { start, end, label: span[2] };
    });
    // By `expected_errors` an audit knows that these records were not drawn at random.
    return { ...gold, expected_errors: record.errors, spans };
  }
  const byLayer = layers.map((types) => {
    const own = (span) => span[2] === null || types.includes(span[2]);
    return { types, tags: tagsOf(longestLast.filter(own), outside.filter(own)) };
  });
  return { ...gold, whole_spans: true, ...(layers.length > 1 ? { tags_by_layer: byLayer } : {}) };
}

const textOfGold = (gold) => gold.text ?? gold.tokens.join(" ");

// The decision that a gold record holds, in offsets of its text. It throws if that is no gold record.
// `known` is the decision in the gold's tokens, where the record itself does not have it.
function fromGold(gold, known = gold.decision?.accepted && gold.decision) {
  const text = textOfGold(gold);
  let end = -1;
  const places = (gold.tokens ?? []).map((token) => [(end = gold.text === undefined ? end + 1 : text.indexOf(token, end)), (end += token.length)]);
  const placed = ([start, stop, type]) => {
    if (!(start < stop) || places[start][0] < 0 || (type !== null && typeof type !== "string")) throw new RangeError();
    return [places[start][0], places[stop - 1][1], type, start, stop];
  };
  if (known) return withSpans({ ...UNDECIDED, ...known, time: Date.parse(known.time) || 0 }, placed);
  if (gold.spans) {
    const points = [...text];
    const accepted = gold.spans.map((span) => (Array.isArray(span) ? span : [span.start, span.end, span.label])).map(([start, stop, type]) => {
      if (gold.text === undefined) return placed([start, stop, type]);
      if (!(start >= 0 && start < stop && stop <= points.length) || typeof type !== "string") throw new RangeError();
      return [points.slice(0, start).join("").length, points.slice(0, stop).join("").length, type];
    });
    return { ...UNDECIDED, accepted, confirmed: true, time: 0 };
  }
  const layers = gold.tags_by_layer ?? [{ types: [null], tags: gold.tags }];
  const runs = layers.flatMap(({ types, tags }) => runsOf(tags).map(([start, stop, type]) => ({ span: [start, stop, type ?? types[0]], type })));
  const [accepted, rejected] = [true, false].map((isSpan) => runs.filter(({ type }) => (type !== null) === isSpan).map(({ span }) => placed(span)));
  const confirmed = layers.every(({ tags }) => !tags.includes(null));
  return { ...UNDECIDED, accepted, rejected: confirmed ? [] : rejected, confirmed, time: 0 };
}

// The spans of IOB2 tags, and each run of O as one without a type.
function runsOf(tags) {
  const runs = [];
  tags.forEach((tag, k) => {
    if (tag === null) return;
    if (!/^(O$|[BI]-.)/.test(tag)) throw new RangeError();
    const [type, last] = [tag === "O" ? null : tag.slice(2), runs.at(-1)];
    if (tag[0] !== "B" && last?.[1] === k && last[2] === type) last[1]++;
    else runs.push([k, k + 1, type]);
  });
  return runs;
}
