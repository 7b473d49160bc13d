// A record's text: its tokens, its passages, and the places where some words occur.
// A span is [start, end, type] in tokens. Offsets in the text count UTF-16 units, as JavaScript does.

const SHORT_RECORD = 60;
const PASSAGE = { least: 8, usual: 60, most: 200 };
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;

const overlap = (a, b) => a[0] < b[1] && b[0] < a[1];
const sameSpan = (a, b) => a[0] === b[0] && a[1] === b[1] && a[2] === b[2];
const keyOf = (span) => `${span[0]} ${span[1]} ${span[2]}`;
const keysOf = (spans) => new Set(spans.map(keyOf));
const byPlace = (a, b) => a[0] - b[0] || a[1] - b[1];
const sizeOf = (record) => record.offsets.length / 2;
const searchable = (text) => text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ");

function directionOf(text) {
  const letter = text.match(/\p{L}/u);
  return letter && (RIGHT_TO_LEFT.test(letter[0]) ? "rtl" : "ltr");
}

// From the units before each token and in it. In the result, token k starts at [2k] and ends at [2k + 1].
function offsetsFrom(edges) {
  const offsets = Int32Array.from(edges);
  for (let k = 1; k < offsets.length; k++) offsets[k] += offsets[k - 1];
  return offsets;
}

const inText = (record, [start, end, type]) => [record.offsets[2 * start], record.offsets[2 * end - 1], type];
const wordsOf = (record, span) => (span[0] < span[1] ? record.text.slice(...inText(record, span).slice(0, 2)) : "");
const tokensOf = (record) => (record.tokens ??= Array.from({ length: sizeOf(record) }, (_, k) => wordsOf(record, [k, k + 1])));

// The pieces of a span that none of the `holes` covers.
function without([start, end, type], holes) {
  const pieces = [];
  for (const hole of [...holes, [end, end]].sort(byPlace)) {
    if (start < Math.min(hole[0], end)) pieces.push([start, Math.min(hole[0], end), type]);
    start = Math.max(start, hole[1]);
  }
  return pieces;
}

// The first of 0 to `size` for which `holds` does, given that it then holds for all the later ones.
function firstWhere(size, holds) {
  let low = 0;
  for (let high = size; low < high; ) {
    const middle = (low + high) >> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

// The tokens that a range of the text touches.
function onTokens(record, [from, to, type]) {
  const [offsets, size] = [record.offsets, sizeOf(record)];
  return [firstWhere(size, (k) => offsets[2 * k + 1] > from), firstWhere(size, (k) => offsets[2 * k] >= to), type];
}

// For a message: a long span has its middle left out.
function quoted(record, [start, end]) {
  const parts = end - start > 8 ? [[start, start + 3], [end - 3, end]] : [[start, end]];
  return ["\u201c", named(parts.map((part) => wordsOf(record, part)).join(" \u2026 ").replace(/\s+/g, " ")), "\u201d"];
}

// The span, marked, with a few words on each side.
function inContext(record, [start, end], reach = 6) {
  const [offsets, size] = [record.offsets, sizeOf(record)];
  const [from, to] = inText(record, [start, end]);
  const [left, right] = [Math.max(0, start - reach), Math.min(size, end + reach)];
  return html("span", { dir: directionOf(record.text) ?? "ltr", class: "context" },
    left > 0 && "\u2026 ", record.text.slice(offsets[2 * left], from), html("mark", {}, record.text.slice(from, to)),
    record.text.slice(to, offsets[2 * right - 1]), right < size && " \u2026");
}

// Ranges of tokens that tile a record. They end at a line or a sentence, and seldom inside one of the `spans`.
function passagesOf(record, spans) {
  const [size, offsets, tokens] = [sizeOf(record), record.offsets, tokensOf(record)];
  const inside = new Int32Array(size + 1);
  for (const [start, end] of spans) {
    inside[start + 1]++;
    inside[end]--;
  }
  const passages = [];
  let start = 0;
  for (let k = 1, depth = 0; k < size && size > SHORT_RECORD; k++) {
    const [gap, length] = [record.text.slice(offsets[2 * k - 1], offsets[2 * k]), k - start];
    const endsSentence = /^[\u3002\uff01\uff1f]$/.test(tokens[k - 1]) || (gap && /^[.!?\u061f\u0964]$/.test(tokens[k - 1]) && !/^\p{Ll}/u.test(tokens[k]));
    const isBreak = /\n\s*\n/.test(gap) || length >= PASSAGE.usual || (length >= PASSAGE.least && (endsSentence || gap.includes("\n")));
    depth += inside[k];
    if ((isBreak && !depth) || length >= PASSAGE.most) {
      passages.push([start, k]);
      start = k;
    }
  }
  return [...passages, [start, size]];
}

// The ranges of tokens that hold a `query`, which has been made `searchable`.
function hitsOf(record, query) {
  if (!query) return [];
  let joined = "";
  const starts = tokensOf(record).map((token, k) => {
    joined += record.offsets[2 * k] > (record.offsets[2 * k - 1] ?? 0) ? " " : "";
    const start = joined.length;
    joined += searchable(token);
    return start;
  });
  const hits = [];
  for (let at = joined.indexOf(query); at >= 0; at = joined.indexOf(query, at + query.length)) {
    hits.push([at + 1, at + query.length].map((edge, side) => firstWhere(starts.length, (k) => starts[k] >= edge) - 1 + side));
  }
  return hits;
}

// Every place in `records` that has these tokens, as { record, span }.
function mentionsOf(records, tokens, anyCase) {
  const escaped = tokens.map((token) => token.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const pattern = new RegExp(escaped.join("\\s*"), anyCase ? "giu" : "gu");
  return records.flatMap((record) =>
    [...record.text.matchAll(pattern)].flatMap((match) => {
      const span = onTokens(record, [match.index, match.index + match[0].length]).slice(0, 2);
      return span[1] - span[0] === tokens.length && wordsOf(record, span) === match[0] ? [{ record, span }] : [];
    }));
}
