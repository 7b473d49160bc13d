// Downloading the decisions as gold, and loading them from such a file.

function download(decisions) {
  const { store } = decisions;
  const records = [...decisions.decided().map((record) => decisions.gold(record)), ...store.elsewhere.flatMap((item) => item.gold ?? [])];
  const file = new Blob(records.map((gold) => `${JSON.stringify(gold)}\n`), { type: "application/x-ndjson" });
  const link = html("a", { href: URL.createObjectURL(file), download: "reviewed.jsonl" });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  for (const record of store.unsaved()) store.set(record, { ...decisions.of(record), isSaved: decisions.has(record), wasSaved: false });
  return `Downloaded ${counted(records.length, "record")}. Give the file to bayesseq aggregate --gold.`;
}

// It gives the words that say what happened. A file with one bad line changes nothing.
function load(decisions, name, text) {
  const items = [];
  for (const [number, line] of text.split(/\r\n?|\n/).entries()) {
    try {
      const gold = line.trim() && JSON.parse(line);
      if (gold !== "") items.push({ id: gold.id, hash: hashOf(textOfGold(gold)), decision: fromGold(gold) });
    } catch {
      return [`Nothing was loaded: line ${count(number + 1)} of `, named(name), " is not a reviewed record. Choose a file that this page downloaded."];
    }
  }
  const records = decisions.store.match(items, (item) => item.hash, (item) => item.id);
  let [clashes, unknown] = [0, 0];
  const changed = decisions.step({ what: ["loading ", named(name)] }, (set) => items.forEach((item, k) => {
    if (!records[k]) return;
    const [record, mine] = [records[k], decisions.of(records[k])];
    const theirs = withSpans(item.decision, (span) => onTokens(record, span));
    if (theirs.accepted.some((span) => !decisions.store.types.includes(span[2]) || span[0] >= span[1])) return void unknown++;
    const [older, newer] = theirs.time > (mine.time ?? -1) || !decisions.has(record) ? [mine, theirs] : [theirs, mine];
    const both = isUndecided(older) ? newer : decisions.merged(older, newer);
    const isOverruled = older.accepted.some((span) => !both.accepted.some((other) => sameSpan(other, span))) ||
      older.rejected.some((span) => both.accepted.some((other) => sameSpan(other, span)));
    clashes += isOverruled;
    set(record, { ...both, origin: decisions.isSame(both, theirs) ? { time: theirs.time, browser: theirs.browser, isSaved: true } : undefined });
  }));
  const missing = records.filter((record) => !record).length;
  return ["Loaded ", named(name), `: ${count(changed)} of its ${counted(items.length, "record")} changed something here.`,
    clashes > 0 && ` In ${count(clashes)}, two decisions differed and the later one holds.`,
    missing > 0 && ` Left out: ${count(missing)} whose text is not in this report.`,
    unknown > 0 && ` Left out: ${count(unknown)} with a type that this report lacks.`];
}
