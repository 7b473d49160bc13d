// One record on the page. A long one is drawn in passages, so that a decision redraws only its own,
// and a stretch of passages without a disagreement is folded away.

const FOLD_FROM = { record: 150, stretch: 25 };
const [AT_ONCE, PAUSE] = [100, 20]; // tokens, and milliseconds
const NEEDS_CONFIRMING = "Spans overlap here, so confirm the record for this decision to count.";
const LONGEST_LABEL = 18;

// A long name keeps its start and its end, or else the part from `from` on.
function shortened(name, from = 0) {
  const letters = [...name];
  if (letters.length <= LONGEST_LABEL) return name;
  return from ? `\u2026${letters.slice(from, from + LONGEST_LABEL - 2).join("")}\u2026` : `${letters.slice(0, 8).join("")}\u2026${letters.slice(9 - LONGEST_LABEL).join("")}`;
}

const brief = (name) => named(shortened(name));

// Names that would then look alike show the place where they differ.
function briefNames(names) {
  const alike = grouped(names, (name) => shortened(name));
  return names.map((name) => {
    const others = alike.get(shortened(name)).filter((other) => other !== name).map((other) => [...other]);
    const differs = Math.max(0, ...others.map((other) => [...name].findIndex((letter, k) => letter !== other[k])));
    return shortened(name, Math.max(0, differs - 8) || Number(others.length > 0));
  });
}

// The numbers of a span's tokens that lie in a range.
function tokensIn(span, [first, stop]) {
  const numbers = [];
  for (let k = Math.max(span[0], first); k < Math.min(span[1], stop); k++) numbers.push(k);
  return numbers;
}

class Card {
  constructor(record, review) {
    Object.assign(this, { record, review, decisions: review.decisions, votes: review.votes, tokens: tokensOf(record) });
    const marks = record.answers.flatMap(([, spans]) => spans);
    this.passages = passagesOf(record, [...record.spans, ...marks]).map((range) => ({ range }));
    this.hits = hitsOf(record, review.queue.query);
    [this.columns, this.bars, this.picked] = [[], new WeakMap(), []];
    [this.heading, this.footer] = [html("h3"), html("div", { class: "actions" })];
    this.element = html("article", { class: "record", tabindex: 0, "aria-label": `Record ${record.id}` },
      this.heading, this.parts(), this.remarks(), this.footer);
    this.draw();
    this.fillIn();
  }

  passageAt(token) {
    return this.passagesUnder([token, token + 1])[0];
  }

  passagesUnder(span) {
    const [first, last] = [span[0], span[1] - 1].map((token) => firstWhere(this.passages.length - 1, (k) => this.passages[k].range[1] > token));
    return this.passages.slice(first, last + 1);
  }

  parts() {
    const { record } = this;
    const mayFold = this.review.queue.folds && sizeOf(record) > FOLD_FROM.record;
    const wanted = mayFold ? new Set([...this.decisions.open(record, UNDECIDED), ...this.hits].flatMap((span) => this.passagesUnder(span))) : null;
    const stretches = [];
    for (const passage of this.passages) {
      const isQuiet = mayFold && !wanted.has(passage);
      if (isQuiet && stretches.at(-1)?.isQuiet) stretches.at(-1).passages.push(passage);
      else stretches.push({ isQuiet, passages: [passage] });
    }
    return stretches.map(({ isQuiet, passages }) => {
      const range = [passages[0].range[0], passages.at(-1).range[1]];
      return isQuiet && range[1] - range[0] >= FOLD_FROM.stretch ? this.fold(passages, range) : passages.map((passage) => this.frame(passage));
    });
  }

  frame(passage) {
    passage.fold = null;
    return (passage.element = html("div", { class: "passage" }));
  }

  fold(passages, range) {
    const spans = this.record.spans.filter((span) => overlap(span, range)).length;
    const open = () => {
      element.replaceWith(...passages.map((passage) => this.frame(passage)));
      this.draw();
      this.fillIn();
    };
    const element = html("button", { class: "fold", click: () => [open(), this.element.focus({ preventScroll: true })] },
      `Show ${counted(range[1] - range[0], "word")} with ${counted(spans, "span")} and no ${this.review.noun}`);
    for (const passage of passages) Object.assign(passage, { fold: open, element });
    return element;
  }

  unfold(span) {
    for (const passage of this.passagesUnder(span)) {
      passage.fold?.();
      if (passage.drawn === undefined) this.paint(passage);
    }
  }

  // The lanes under the words. Each is a list of { span, style, label, title, pick }.
  lanes() {
    const { record, votes, review: { data, briefSources } } = this;
    const { accepted, rejected, refused } = this.decisions.of(record);
    const [kept, struck] = [record.spans, [...rejected, ...refused]].map(keysOf);
    const isStruck = (span) => struck.has(keyOf(span)) || (this.outside.some((other) => other[0] <= span[0] && span[1] <= other[1] && votes.clash(other, span)) && !accepted.some((other) => overlap(other, span)));
    const isGold = (span) => kept.has(keyOf(span)) && votes.goldCovers(record, span);
    const shown = (span, style, before, after, title) => ({ span, style: `consensus ${style}${isGold(span) ? " gold" : ""}`, title,
      label: () => [before, brief(span[2]), isGold(span) ? " \u2605 gold" : after] });
    const top = [
      ...accepted.map((span) => shown(span, "accepted", "\u2713 ", "", "accepted")),
      ...this.decisions.standing(record).map((span) => shown(span, "", "", data.checked ? "" : ` ${decimal(span[3])}`, isGold(span) ? "gold" : "consensus")),
      ...rejected.filter((span) => span[2] !== null && !accepted.some((other) => overlap(span, other)))
        .map((span) => ({ span, style: "rejected", label: () => ["\u2715 ", brief(span[2])], title: "rejected" })),
    ];
    const marks = record.answers.map(([source, spans]) => spans.map(([start, end, label]) => ({ span: [start, end, votes.meaning(source, label) ?? label], label })));
    const alike = grouped(marks.flat(), ({ span }) => keyOf(span));
    // A span that all gave takes one row, and not one for each.
    const isOfAll = ({ span }) => marks.length > 2 && alike.get(keyOf(span)).length === marks.length;
    const sources = data.checked ? [] : record.answers.map(([source, , gaps], k) => [
      ...marks[k].filter((mark) => !k || !isOfAll(mark)).map((mark) => {
        const [[name, short], isOut] = [isOfAll(mark) ? Array(2).fill(`all ${marks.length}`) : [data.sources[source], briefSources[source]], isStruck(mark.span)];
        return { span: mark.span, style: isOut ? "source refused" : "source", title: `${name}: ${mark.label}`,
          label: () => [isOut && "\u2715 ", named(short), " ", html("b", {}, brief(mark.label))] };
      }),
      ...gaps.map((span) => ({ span, style: "gap", label: () => [named(briefSources[source]), " ?"], title: `${data.sources[source]} did not judge this` })),
    ]);
    const suggested = record.options.filter((span) => !alike.has(keyOf(span)) && !isStruck(span) && !accepted.some((other) => sameSpan(other, span)));
    return [top, ...sources, suggested.map((span) => ({ span, style: "option", title: "no source gave this", label: () => ["maybe ", brief(span[2]), ` ${decimal(span[3])}`] }))];
  }

  draw() {
    const { record, decisions } = this;
    const { confirmed } = decisions.of(record);
    [this.open, this.outside] = [decisions.open(record), decisions.outside(record)];
    const lanes = [...this.lanes(), this.outside.map((span) => ({ span, style: "outside" })), this.open.map((span) => ({ span, style: "disputed" }))];
    const content = new Map(this.passages.filter((passage) => !passage.fold).map((passage) => [passage, lanes.map(() => [])]));
    lanes.forEach((marks, lane) => marks.forEach((mark) => this.passagesUnder(mark.span).forEach((passage) => content.get(passage)?.[lane].push(mark))));
    for (const [passage, own] of content) {
      passage.lanes = own;
      if (passage.drawn !== undefined) this.paint(passage);
    }
    const gold = record.isGold ? "\u2605 gold" : record.gold.length > 0 && "\u2605 partly gold";
    const state = confirmed ? "\u2713 confirmed" : decisions.has(record) && "partly decided";
    refill(this.heading, [html("span", {}, "Record ", named(record.id)), html("span", { class: "soft" }, `rank ${count(record.rank)}, with ${decimal(record.errors)} expected errors`),
      this.open.length > 0 && html("span", { class: "soft" }, `${counted(this.open.length, this.review.noun)} left`),
      [gold, state].map((words) => words && html("span", {}, words))]);
    refill(this.footer, [keyButton("confirm", "c", "Confirm record", () => this.review.confirm(record)),
      decisions.has(record) && keyButton("clear", null, "Clear", () => this.review.clear(record)),
      decisions.needsConfirming(record) && html("span", { class: "warning" }, NEEDS_CONFIRMING)]);
  }

  paint(passage) {
    const drawn = passage.lanes.flat().map((mark) => `${keyOf(mark.span)} ${mark.style}`).join();
    if (passage.drawn === undefined) passage.element.prepend(this.line(passage.range));
    if (drawn !== passage.drawn) this.mark(passage.range, passage.lanes);
    passage.drawn = drawn;
  }

  // Fills the empty passages: this many tokens now, and the rest between keys.
  fillIn(tokens = AT_ONCE) {
    const waiting = this.passages.filter((passage) => !passage.fold && passage.drawn === undefined);
    while (waiting.length && tokens > 0) {
      tokens -= waiting[0].range[1] - waiting[0].range[0];
      this.paint(waiting.shift());
    }
    clearTimeout(this.timer);
    if (waiting.length) this.timer = setTimeout(() => this.element.isConnected && holding(this.review.anchor(), () => this.fillIn()), PAUSE);
  }

  colour(span) {
    return `--hue:${(215 + 137.5 * this.review.data.labels.indexOf(span[2])) % 360};--shade:${0.1 + 0.4 * (span[3] ?? 1)}`;
  }

  // Puts the lanes' bars under a passage's words, and touches only the words that change. The last two lanes have no bars.
  mark(range, lanes) {
    const stacks = new Map(tokensIn(range, range).map((k) => [k, []]));
    let top = 0;
    for (const marks of lanes.slice(0, -2)) {
      const ends = []; // a lane takes as many rows as its spans need, so that a source keeps its row along the text
      for (const mark of marks.sort((a, b) => byPlace(a.span, b.span))) {
        const free = ends.findIndex((end) => end <= mark.span[0]);
        const row = free < 0 ? ends.length : free;
        ends[row] = mark.span[1];
        for (const k of tokensIn(mark.span, range)) stacks.get(k).push({ ...mark, row: top + row });
      }
      top += ends.length;
    }
    const [outside, disputed] = lanes.slice(-2).map((marks) => new Set(marks.flatMap(({ span }) => tokensIn(span, range))));
    for (const [k, stack] of stacks) {
      const [column, shade] = [this.columns[k], stack.findLast(({ style }) => style.startsWith("consensus"))];
      const looks = `word${shade ? " shaded" : outside.has(k) ? " outside" : ""}${disputed.has(k) ? " disputed" : ""}`;
      const drawn = looks + stack.sort((a, b) => a.row - b.row).map(({ span, style, row }) => `${keyOf(span)} ${style} ${row}`).join();
      if (drawn === (column.drawn ?? "word")) continue;
      const word = fill(column.firstChild, { class: looks, style: shade && this.colour(shade.span) }, []);
      while (word.nextSibling) word.nextSibling.remove();
      fill(column, { class: stack.length ? "token marked" : "token" }, stack.map((mark, n) => this.bar(mark, k, range, mark.row - (stack[n - 1]?.row ?? -1) - 1)));
      column.drawn = drawn;
    }
  }

  // One token's piece of a bar, below `skip` empty rows. The first piece in a passage has the label.
  bar({ span, style, label, title }, token, range, skip) {
    const edges = `${token === span[0] ? " first" : ""}${token === span[1] - 1 ? " last" : ""}`;
    const bar = html("span", { class: `bar ${style}${edges}`, title, style: `--skip:${skip};${this.colour(span)}` },
      token === Math.max(span[0], range[0]) && html("span", { dir: "ltr" }, label()));
    if (style !== "gap") this.bars.set(bar, span);
    return bar;
  }

  // Each word stands alone, and takes the line's direction. So runs of the other direction are wrapped.
  line(range) {
    const hits = new Set(this.hits.flatMap((hit) => tokensIn(hit, range)));
    const own = directionOf(this.record.text) ?? "ltr";
    const line = html("div", { class: "text", dir: own });
    let run = null;
    let waiting = [];
    for (const k of tokensIn(range, range)) {
      const direction = directionOf(this.tokens[k]);
      const word = html("span", { class: "word", dir: direction ?? own }, hits.has(k) ? html("mark", {}, this.tokens[k]) : this.tokens[k]);
      this.columns[k] = html("span", { class: "token", "data-token": k }, word);
      waiting.push([this.columns[k], "\u200b"]); // where a line may break
      if (direction === own) run = null;
      else if (direction && !run) {
        fill(line, {}, [waiting.slice(0, -1), (run = html("span", { dir: direction }))]);
        waiting = waiting.slice(-1);
      }
      if (direction) fill(run ?? line, {}, waiting.splice(0));
    }
    return fill(line, {}, waiting);
  }

  remarks() {
    const { record, review } = this;
    const { answers, counts, suspects } = record;
    const { sources, checked } = review.data;
    const silent = answers.filter(([, spans, gaps]) => !checked && !spans.length && !gaps.length);
    const suspect = ({ span, suggestion, doubt }) => html("li", {}, html("button", { class: "link", click: () => review.go(record, span) }, quoted(record, span)),
      ": perhaps ", suggestion ? [quoted(record, suggestion), " as ", named(suggestion[2])] : "no span", ` (doubt ${decimal(doubt)})`);
    return [html("p", { class: "soft" },
      silent.length > 0 && ["Found nothing: ", silent.map(([source], k) => [k ? ", " : "", named(sources[source])]), ". "],
      counts.map(([source, byType]) => [named(sources[source]), " counted ", named(Object.entries(byType).map(([type, n]) => `${type} ${n ?? "?"}`).join(", ") || "none"), ". "]),
      answers.length + counts.length === 0 && `No source judged this record${record.spans.length && !record.gold.length ? ", so its spans are the tagger's alone" : ""}.`),
    suspects.length > 0 && html("ul", { class: "suspects soft", "aria-label": "Suspects" }, suspects.map(suspect))];
  }

  showPick(span) {
    for (const word of this.picked) word.classList.remove("picked");
    if (span) this.unfold(span);
    this.picked = span ? this.columns.slice(span[0], span[1]).map((column) => column.firstChild) : [];
    for (const word of this.picked) word.classList.add("picked");
  }
}
