// Downloading the decisions as gold, and loading them from such a file.

// A record that was cleared after a download is written without tags, so that this file overrules that one.
function download(decisions) {
  const { store } = decisions;
  const own = [...store.entries].filter(([record, entry]) => decisions.has(record) || entry.wasSaved).map(([record]) => record);
  const lines = [...own.map((record) => decisions.gold(record)), ...store.elsewhere.flatMap((item) => item.gold ?? [])].map((gold) => `${JSON.stringify(gold)}\n`);
  const link = html("a", { href: URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" })), download: "reviewed.jsonl" });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  for (const record of own) store.set(record, { ...decisions.of(record), isSaved: true, downloadedAt: Date.now() });
  return `Downloaded ${counted(lines.length, "record")}. Give the file to bayesseq aggregate --gold.`;
}

// It gives the words that say what happened. A file with one bad line changes nothing.
function load(review, name, text) {
  const { decisions, steps, types } = review;
  const items = [];
  for (const [number, line] of text.split(/\r\n?|\n/).entries()) {
    try {
      const gold = line.trim() && JSON.parse(line);
      if (gold !== "") items.push({ id: gold.id, hash: hashOf(textOfGold(gold)), decision: fromGold(gold) });
    } catch {
      return [`Nothing was loaded: line ${count(number + 1)} of `, named(name), " is not a reviewed record. Choose a file that this page downloaded."];
    }
  }
  const [records, clashes, unknown] = [decisions.store.match(items), [], []];
  const changed = steps.take({ what: ["loading ", named(name)] }, (set) => records.forEach((record, k) => {
    if (!record) return;
    const [mine, theirs] = [decisions.of(record), onRecord(record, items[k].decision)];
    if (theirs.accepted.some((span) => !types.includes(span[2]))) return void unknown.push(record);
    const [older, newer] = !decisions.has(record) || theirs.time >= mine.time ? [mine, theirs] : [theirs, mine];
    const isOneHistory = isUndecided(older) || (older.browser && older.browser === newer.browser);
    const [both, clashed] = isOneHistory ? [newer, false] : decisions.merged(older, newer);
    if (clashed) clashes.push(record);
    // What is more than the file's own, or overrules something later, is new: the next download must win against them all.
    const isTheirs = sameDecision(both, theirs) && theirs.time >= (mine.time ?? 0);
    const { times = timed(both).map((item) => item.time), confirmedAt = both.time, browser } = both;
    set(record, { ...both, origin: { times, confirmedAt, browser, ...(isTheirs && { time: theirs.time, isSaved: true }) } });
  }));
  const missing = records.filter((record) => !record).length;
  const link = (record, k) => [k ? ", " : "", html("button", { class: "link", click: () => review.go(record, null) }, named(record.id))];
  return ["Loaded ", named(name), `: ${count(changed.length)} of its ${counted(items.length, "record")} changed something here.`,
    clashes.length > 0 && [` In ${count(clashes.length)}, two decisions differed and the later one holds: `, clashes.slice(0, 20).map(link), clashes.length > 20 ? " and more." : "."],
    missing > 0 && ` Left out: ${count(missing)} whose text is not in this report.`,
    unknown.length > 0 && ` Left out: ${count(unknown.length)} with a type that this report lacks.`];
}
