// Decisions in the browser's storage. Each is kept under its record's text, in offsets, so it outlasts a change
// of the other records, of the ids and of the tokens. The types are in the key too, to keep apart two tasks on one text.
//
//   bayesseq:2:TEXT:TYPES:ID   { accepted, rejected, refused, confirmed, time, browser, types, corpus, isSaved, wasSaved }
//   bayesseq:CORPUS:ID         format 1: { accepted, rejected, confirmed, gold }, in tokens. It is read and left as it is.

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

// Storage that may be forbidden or full. `keep` tells whether it worked, and removes a key that is given no value.
function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function keep(key, value) {
  try {
    if (value === undefined) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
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

  // For each item, the record with its text and its id; or else one with its text that no other item has claimed.
  match(items, hashIn, idIn) {
    if (!items.length) return [];
    this.byText ??= grouped(this.data.records, (record) => hashOf(record.text));
    const namesakes = (item) => this.byText.get(hashIn(item)) ?? [];
    const exact = items.map((item) => namesakes(item).find((record) => String(record.id) === String(idIn(item))));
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
    const found = [...this.newer(keys), ...this.older(keys)];
    const records = this.match(found, (item) => item.hash, (item) => item.id);
    const entries = new Map([...this.unkept].map((record) => [record, this.entries.get(record)]));
    found.forEach(({ key, entry }, k) => {
      if (!records[k] || entries.has(records[k])) return;
      entries.set(records[k], withSpans(entry, (span) => onTokens(records[k], span)));
      if (key) this.keys.set(records[k], key);
    });
    this.entries = entries;
    // A page that is past its limits may lack records that were decided in it, or in an earlier report of its corpus.
    const corpora = new Set([this.data.key, ...[...entries.values()].map((entry) => entry.corpus)]);
    const isCut = this.data.records.length < this.data.summary.records;
    this.elsewhere = found.filter(({ entry }, k) => isCut && !records[k] && corpora.has(entry.corpus) && !isUndecided(entry));
  }

  newer(keys) {
    const found = keys.map((key) => key.match(ENTRY)).filter(Boolean).map(([key, hash, id]) => ({ key, hash, id, entry: recall(key) }));
    const isOurs = ({ entry }) => LISTS.every((list) => Array.isArray(entry?.[list])) && this.shares(entry.types);
    return found.filter(isOurs).sort((a, b) => b.entry.time - a.entry.time);
  }

  older(keys) {
    const found = keys.map((key) => key.match(OLD_ENTRY)).filter(Boolean).flatMap(([key, corpus, id]) => {
      try {
        const { gold, accepted, rejected, confirmed } = recall(key);
        const entry = { ...fromGold(gold, { accepted, rejected, confirmed }), corpus, browser: this.browser };
        const types = [...accepted, ...rejected].map((span) => span[2]).filter((type) => type !== null);
        return this.shares(types) ? [{ hash: hashOf(textOfGold(gold)), id, entry, gold }] : [];
      } catch {
        return []; // it is not ours
      }
    });
    return found.sort((a, b) => (b.entry.corpus === this.data.key) - (a.entry.corpus === this.data.key));
  }

  shares(types) {
    return !types?.length || !this.types.length || types.some((type) => this.types.includes(type));
  }

  // A decision that was cleared is stored too, so that an older one does not come back.
  set(record, entry) {
    const [key, before] = [`bayesseq:2:${hashOf(record.text)}:${hashOf(this.types.join("\n"))}:${record.id}`, this.keys.get(record)];
    this.entries.set(record, (entry = { ...entry, types: this.types, corpus: this.data.key }));
    if (!keep(key, withSpans(entry, (span) => inText(record, span)))) return void this.unkept.add(record);
    // The entry that it had under another id goes, unless that is now another record's.
    if (before && before !== key && ![...this.keys].some(([other, own]) => other !== record && own === before)) keep(before, undefined);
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
