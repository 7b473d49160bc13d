// What the reviewer decided, kept in the browser's storage, and the gold records made from it.
// A span is [start, end, type] in tokens. A record's decision is { accepted, rejected, confirmed }.

const overlap = (a, b) => a[0] < b[1] && b[0] < a[1];
const sameSpan = (a, b) => a[0] === b[0] && a[1] === b[1] && a[2] === b[2];

function tokensOf(record) {
  if (!record.tokens) {
    record.tokens = [];
    for (let k = 0, end = 0; k < record.edges.length; k += 2) {
      const start = end + record.edges[k];
      end = start + record.edges[k + 1];
      record.tokens.push(record.text.slice(start, end));
    }
  }
  return record.tokens;
}

class Decisions {
  constructor(data) {
    this.prefix = `bayesseq:${data.key}:`;
    this.layers = data.layers;
    this.layerOf = new Map(data.layers.flatMap((types, layer) => types.map((type) => [type, layer])));
    this.saved = new Map();
    this.history = new Map();
    this.lasting = true;
    try {
      const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
      this.saved = new Map(keys.sort().map((key) => [key.slice(this.prefix.length), JSON.parse(localStorage.getItem(key))]));
    } catch {
      this.lasting = false;
    }
  }

  // A decision made when the record had other tokens is still downloaded, but cannot be shown.
  of(record) {
    const saved = this.saved.get(String(record.id));
    return saved && saved.size === record.edges.length ? saved : { accepted: [], rejected: [], confirmed: false };
  }

  has(record) {
    return this.saved.has(String(record.id));
  }

  clash(a, b) {
    return overlap(a, b) && this.layerOf.get(a[2]) === this.layerOf.get(b[2]);
  }

  // The consensus's spans about which nothing was decided.
  standing(record) {
    const { accepted, rejected, confirmed } = this.of(record);
    return confirmed ? [] : record.spans.filter((span) => ![...accepted, ...rejected].some((other) => sameSpan(span, other)));
  }

  // A span replaces those of its layer that it overlaps, and the one that it retypes.
  accept(record, span, retyped) {
    const { accepted, rejected, confirmed } = this.of(record);
    const shown = [...accepted, ...this.standing(record)];
    const isShown = shown.some((other) => sameSpan(other, span));
    const replaced = isShown ? [] : shown.filter((other) => this.clash(other, span) || (retyped && sameSpan(other, retyped)));
    const kept = (other) => !sameSpan(other, span) && !replaced.includes(other);
    const gone = replaced.filter((other) => record.spans.some((own) => sameSpan(own, other)));
    this.store(record, { accepted: [...accepted.filter(kept), span], rejected: [...rejected.filter(kept), ...gone], confirmed });
  }

  // Its words become O, so what is shown on them goes too: in its layer or, without a type, in all.
  reject(record, span) {
    const { accepted, rejected, confirmed } = this.of(record);
    const shown = [...accepted, ...this.standing(record)];
    const isShown = shown.some((other) => sameSpan(other, span));
    const hit = (other) => (isShown ? sameSpan(other, span) : span[2] === null ? overlap(other, span) : this.clash(other, span));
    const gone = isShown ? [span] : [span, ...shown.filter(hit)];
    this.store(record, { accepted: accepted.filter((other) => !hit(other)), rejected: [...rejected, ...gone], confirmed });
  }

  confirm(record) {
    const { accepted, rejected } = this.of(record);
    this.store(record, { accepted: [...accepted, ...this.standing(record)], rejected, confirmed: true });
  }

  canUndo(record) {
    return this.history.get(record)?.length > 0;
  }

  undo(record) {
    if (this.canUndo(record)) this.write(record, this.history.get(record).pop());
  }

  clear(record) {
    this.remember(record);
    this.write(record, undefined);
  }

  remember(record) {
    this.history.set(record, [...(this.history.get(record) ?? []), this.saved.get(String(record.id))]);
  }

  // Tags cannot hold two overlapping spans of one layer, and only a confirmed record is written as spans.
  needsConfirming(record) {
    const { accepted, confirmed } = this.of(record);
    return !confirmed && accepted.some((span) => accepted.some((other) => other !== span && this.clash(span, other)));
  }

  // Another tab changed one record.
  follow({ key, newValue }) {
    if (!key?.startsWith(this.prefix)) return;
    if (newValue === null) this.saved.delete(key.slice(this.prefix.length));
    else this.saved.set(key.slice(this.prefix.length), JSON.parse(newValue));
  }

  store(record, decision) {
    this.remember(record);
    for (const key of ["accepted", "rejected"]) decision[key] = decision[key].map((span) => span.slice(0, 3));
    this.write(record, { ...decision, size: record.edges.length, gold: this.gold(record, decision) });
  }

  write(record, saved) {
    const id = String(record.id);
    if (saved) this.saved.set(id, saved);
    else this.saved.delete(id);
    try {
      if (saved) localStorage.setItem(this.prefix + id, JSON.stringify(saved));
      else localStorage.removeItem(this.prefix + id);
    } catch {
      this.lasting = false;
    }
  }

  gold(record, { accepted, rejected, confirmed }) {
    const tokens = tokensOf(record);
    const longestLast = [...accepted].sort((a, b) => a[1] - a[0] - (b[1] - b[0]));
    const flat = longestLast.filter((span, k) => !longestLast.slice(k + 1).some((other) => overlap(span, other)));
    const tagsOf = (spans, outside) => {
      const tags = tokens.map(() => (confirmed ? "O" : null));
      for (const [start, end] of outside) tags.fill("O", start, end);
      for (const [start, end, type] of spans) tags.fill(`I-${type}`, start, end)[start] = `B-${type}`;
      return tags;
    };
    const gold = { id: record.id, ...(record.hasText ? { text: record.text } : {}), tokens, tags: tagsOf(flat, rejected) };
    if (confirmed) {
      // Records with text count code points.
      const place = (k) => [...record.text.slice(0, record.edges.slice(0, k).reduce((a, b) => a + b, 0))].length;
      const spans = accepted.map(([start, end, label]) =>
        record.hasText ? { start: place(2 * start + 1), end: place(2 * end), label } : { start, end, label });
      // By `expected_errors` an audit knows that these records were not drawn at random.
      return { ...gold, expected_errors: record.errors, spans: spans.sort((a, b) => a.start - b.start || a.end - b.end) };
    }
    const layers = this.layers.map((types) => {
      const own = (span) => span[2] === null || types.includes(span[2]);
      return { types, tags: tagsOf(longestLast.filter(own), rejected.filter(own)) };
    });
    return { ...gold, whole_spans: true, ...(layers.length > 1 ? { tags_by_layer: layers } : {}) };
  }

  download() {
    const lines = [...this.saved.values()].map((saved) => `${JSON.stringify(saved.gold)}\n`);
    const link = html("a", { href: URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" })), download: "reviewed.jsonl" });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  }
}
