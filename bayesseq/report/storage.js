// Decisions in the browser's storage. Each is kept under its record's text, in offsets, so it outlasts a change
// of the other records, of the ids and of the tokens. The types are in the key too, to keep apart two tasks on one text.
//
//   bayesseq:2:TEXT:TYPES:ID   a decision as decisions.js writes it, with its `types`, its `corpus` and `replaces`
//   bayesseq:CORPUS:ID         format 1: { accepted, rejected, confirmed, gold }, in tokens. It is read and left as it is.
//
// Nothing is ever removed. A decision that was found under another key and then changed names that key as `replaces`.

const ENTRY = /^bayesseq:2:(\w+):\w+:(.*)$/s;
const OLD_ENTRY = /^bayesseq:([0-9a-f]{20}):(.*)$/s;

// Two 32-bit multiplicative hashes side by side.
function hashOf(text) {
  let [one, other] = [0x811c9dc5, text.length];
  for (let k = 0; k < text.length; k++) {
    one = Math.imul(one ^ text.charCodeAt(k), 0x01000193);
    other = Math.imul(other ^ text.charCodeAt(k), 0x9e3779b1);
    other ^= other >>> 15;
  }
  return [one, other].map((part) => (part >>> 0).toString(36).padStart(7, "0")).join("");
}

// Storage that may be forbidden or full. `keep` tells whether it worked.
function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function keep(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

class Store {
  constructor(data) {
    Object.assign(this, { data, types: data.layers.flat(), entries: new Map(), keys: new Map(), unkept: new Set() });
    this.browser = recall("bayesseq:browser") ?? Math.random().toString(36).slice(2, 10);
    this.isUsable = keep("bayesseq:browser", this.browser);
    this.read();
  }

  // For each { hash, id }, the record with its text and its id; or else one with its text that no other item has claimed.
  match(items) {
    if (!items.length) return [];
    this.byText ??= grouped(this.data.records, (record) => hashOf(record.text));
    const namesakes = (item) => this.byText.get(item.hash) ?? [];
    const exact = items.map((item) => namesakes(item).find((record) => String(record.id) === String(item.id)));
    const claimed = new Set(exact);
    return items.map((item, k) => {
      const record = exact[k] ?? namesakes(item).find((each) => !claimed.has(each));
      claimed.add(record);
      return record;
    });
  }

  // All that is stored, afresh, since another tab may have changed it. What could not be stored stays as it is.
  read() {
    let keys = [];
    try {
      keys = Object.keys(localStorage);
    } catch {
      this.isUsable = false;
    }
    const all = [...this.newer(keys), ...this.older(keys)];
    const replacedAt = new Map([...all].reverse().map(({ entry }) => [entry.replaces, entry.time]));
    const found = all.filter(({ key, entry }) => !(replacedAt.get(key) >= entry.time));
    const records = this.match(found);
    const entries = new Map([...this.unkept].map((record) => [record, this.entries.get(record)]));
    found.forEach(({ key, entry }, k) => {
      const record = records[k];
      if (!record || entries.has(record)) return;
      entries.set(record, onRecord(record, entry));
      this.keys.set(record, key);
    });
    this.entries = entries;
    // A page that is past its limits may lack records that were decided in it, or in an earlier report of its corpus.
    const corpora = new Set([this.data.key, ...[...entries.values()].map((entry) => entry.corpus)]);
    const isCut = this.data.records.length < this.data.summary.records;
    this.elsewhere = found.filter(({ entry }, k) => isCut && !records[k] && corpora.has(entry.corpus) && !isUndecided(entry));
  }

  newer(keys) {
    const found = keys.map((key) => key.match(ENTRY)).filter(Boolean).map(([key, hash, id]) => ({ key, hash, id, entry: recall(key) }));
    const isOurs = ({ entry }) => LISTS.every((list) => Array.isArray(entry?.[list])) && this.fits(entry);
    return found.filter(isOurs).sort((a, b) => b.entry.time - a.entry.time);
  }

  older(keys) {
    const found = keys.map((key) => key.match(OLD_ENTRY)).filter(Boolean).flatMap(([key, corpus, id]) => {
      try {
        const { gold, accepted, rejected, confirmed } = recall(key);
        const entry = { ...fromGold(gold, { accepted, rejected, confirmed }), corpus, browser: this.browser };
        return this.fits(entry) ? [{ key, hash: hashOf(textOfGold(gold)), id, entry, gold }] : [];
      } catch {
        return []; // it is not ours
      }
    });
    return found.sort((a, b) => (b.entry.corpus === this.data.key) - (a.entry.corpus === this.data.key));
  }

  // Whether it is of this task: the types that it accepted are here, and the task has only gained types or only lost some.
  fits({ accepted, types = this.types }) {
    const isWithin = (some, all) => some.every((type) => all.includes(type));
    return isWithin(accepted.map((span) => span[2]), this.types) && (isWithin(types, this.types) || isWithin(this.types, types));
  }

  // A decision that was cleared is stored too, so that an older one does not come back.
  set(record, entry) {
    const [key, before] = [`bayesseq:2:${hashOf(record.text)}:${hashOf(this.types.join("\n"))}:${record.id}`, this.keys.get(record)];
    const replaces = before === key ? this.entries.get(record)?.replaces : before;
    this.entries.set(record, (entry = { ...entry, types: this.types, corpus: this.data.key, replaces }));
    if (!keep(key, withSpans(entry, (span) => [...inText(record, span), span[0], span[1]]))) return void this.unkept.add(record);
    this.keys.set(record, key);
    this.unkept.delete(record);
  }

  get isLasting() {
    return this.isUsable && !this.unkept.size;
  }

  // The records whose present decision is in no file.
  unsaved() {
    return [...this.entries].filter(([, entry]) => !entry.isSaved && (entry.wasSaved || !isUndecided(entry))).map(([record]) => record);
  }
}
