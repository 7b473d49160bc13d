// One record: its words, the consensus and each source's spans under them, and the means to decide.

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;
const directionOf = (text) => {
  const letter = text.match(/\p{L}/u);
  return letter && (RIGHT_TO_LEFT.test(letter[0]) ? "rtl" : "ltr");
};

class Card {
  constructor(record, queue) {
    Object.assign(this, { record, queue, decisions: queue.decisions, tokens: tokensOf(record), pick: null });
    this.element = html("article", {
      class: "record", tabindex: 0, "aria-label": `Record ${record.id}`, keydown: (event) => this.press(event),
      mousedown: (event) => this.point(event, true), mouseover: (event) => this.point(event, false),
    });
    this.draw();
  }

  shown() {
    const { accepted } = this.decisions.of(this.record);
    return [...accepted, ...this.decisions.standing(this.record)].sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  }

  draw() {
    const { record, queue } = this;
    const { accepted, rejected, confirmed } = this.decisions.of(record);
    this.words = this.tokens.map((token) => html("span", { class: "word", dir: "auto" }, token));
    const columns = this.words.map((word, k) => html("span", { class: "token", "data-token": k }, word));
    this.bars = new Map();
    let top = 2;
    // Each call takes as many rows as its spans need, so that a source keeps its row along the text.
    const lane = (marks) => {
      const ends = [];
      for (const { span, style, label, title } of marks.sort((a, b) => a.span[0] - b.span[0])) {
        let row = ends.findIndex((end) => end <= span[0]);
        if (row < 0) row = ends.length;
        ends[row] = span[1];
        for (let k = span[0]; k < span[1]; k++) {
          const edges = `${k === span[0] ? " first" : ""}${k === span[1] - 1 ? " last" : ""}`;
          const bar = html("span", { class: `bar ${style}${edges}`, title, style: `grid-row:${top + row};${this.colour(span)}` },
            k === span[0] && html("span", { dir: "ltr" }, label));
          if (style !== "gap") this.bars.set(bar, span);
          columns[k].append(bar);
        }
      }
      top += ends.length;
    };
    const standing = this.decisions.standing(record);
    const struck = rejected.filter((span) => span[2] !== null && !accepted.some((other) => overlap(span, other)));
    lane([
      ...accepted.map((span) => ({ span, style: "consensus accepted", label: ["\u2713 ", named(span[2])], title: "accepted" })),
      ...standing.map((span) => ({ span, style: "consensus", label: [named(span[2]), ` ${decimal(span[3])}`], title: "consensus" })),
      ...struck.map((span) => ({ span, style: "rejected", label: ["\u2715 ", named(span[2])], title: "rejected" })),
    ]);
    for (const [source, spans, gaps] of record.answers) {
      const name = queue.data.sources[source];
      lane([
        ...spans.map((span) => ({ span, style: "source", label: [named(name), " ", html("b", {}, named(span[2]))], title: `${name}: ${span[2]}` })),
        ...gaps.map((span) => ({ span, style: "gap", label: [named(name), " ?"], title: `${name} did not judge this` })),
      ]);
    }
    for (const [start, end] of rejected) this.words.slice(start, end).forEach((word) => word.classList.add("outside"));
    for (const span of [...standing, ...accepted]) {
      this.words.slice(span[0], span[1]).forEach((word) => fill(word, { class: "word shaded", style: this.colour(span) }, []));
    }
    const state = confirmed ? "\u2713 confirmed" : this.decisions.has(record) ? "partly decided" : record.gold && `${record.gold} of it is gold`;
    this.element.replaceChildren(
      html("h3", {}, html("span", {}, `${record.rank}. `, named(record.id)), html("span", { class: "soft" }, `${decimal(record.errors)} expected errors`), state && html("span", {}, state)),
      this.text(columns), this.remarks(), this.options(), this.actions());
    this.choose(this.pick);
  }

  colour(span) {
    return `--hue:${(215 + 137.5 * this.queue.labels.indexOf(span[2])) % 360};--shade:${0.1 + 0.45 * (span[3] ?? 1)}`;
  }

  // The columns are boxes, which take the line's direction. So runs of the other direction are wrapped.
  text(columns) {
    const own = directionOf(this.record.text) ?? "ltr";
    const line = html("div", { class: "text", dir: own });
    let run = null;
    let waiting = [];
    columns.forEach((column, k) => {
      const direction = directionOf(this.tokens[k]);
      waiting.push(column);
      if (direction === own) run = null;
      else if (direction && !run) {
        fill(line, {}, [waiting.slice(0, -1), (run = html("span", { dir: direction }))]);
        waiting = [column];
      }
      if (direction) fill(run ?? line, {}, waiting.splice(0));
    });
    return fill(line, {}, waiting);
  }

  remarks() {
    const { answers, counts } = this.record;
    const { sources } = this.queue.data;
    const silent = answers.filter(([, spans, gaps]) => !spans.length && !gaps.length);
    return html("p", { class: "soft" },
      silent.length > 0 && ["Found nothing: ", silent.map(([source], k) => [k ? ", " : "", named(sources[source])]), ". "],
      counts.map(([source, byType]) => [named(sources[source]), " counted ", named(Object.entries(byType).map(([type, n]) => `${type} ${n ?? "?"}`).join(", ") || "none"), ". "]),
      answers.length + counts.length === 0 && "No source judged this record.");
  }

  options() {
    const options = [...this.record.options].sort((a, b) => b[3] - a[3]).slice(0, 8);
    const words = ([start, end]) => (end - start > 6 ? `${this.tokens[start]} \u2026 ${this.tokens[end - 1]}` : this.tokens.slice(start, end).join(" "));
    const button = (span) => html("button", { click: () => this.choose(span) }, named(words(span)), " ", html("b", {}, named(span[2])), ` ${decimal(span[3])}`);
    return html("div", { class: "options" }, options.length > 0 && html("span", { class: "soft" }, "Could also be:"), options.map(button));
  }

  actions() {
    const { types } = this.queue;
    const button = (name, label, action) => html("button", { "data-action": name, click: action }, label);
    this.buttons = {
      accept: button("accept", "Accept", () => this.accept()),
      reject: button("reject", "Reject", () => this.reject()),
      types: types.slice(0, 9).map((type, k) => button("type", [html("kbd", {}, `${k + 1}`), " ", named(type)], () => this.accept(type))),
      rest: types.length > 9 && html("select", { "aria-label": "Other types", change: (event) => this.accept(event.target.value) },
        html("option", { disabled: "", selected: "" }, "other type"), types.slice(9).map((type) => html("option", { value: type }, type))),
    };
    return html("div", { class: "actions" }, Object.values(this.buttons),
      button("confirm", "Confirm record", () => this.change(() => this.decisions.confirm(this.record))),
      this.decisions.canUndo(this.record) && button("undo", "Undo", () => this.change(() => this.decisions.undo(this.record))),
      this.decisions.has(this.record) && button("clear", "Clear", () => this.change(() => this.decisions.clear(this.record))),
      this.decisions.needsConfirming(this.record) && html("span", { class: "warning" }, "Confirm the record to keep spans that overlap."));
  }

  choose(span) {
    this.pick = span && [span[0], span[1], span[2] ?? null];
    this.words.forEach((word, k) => word.classList.toggle("picked", Boolean(span) && span[0] <= k && k < span[1]));
    const { accept, reject, types, rest } = this.buttons;
    for (const control of [reject, ...types, rest]) if (control) control.disabled = !span;
    accept.disabled = !span || !this.queue.types.includes(span[2]);
  }

  // New edges keep the type of the span that was picked, or else take that of one that they touch.
  chooseWords(start, end, type) {
    if (0 <= start && start < end && end <= this.tokens.length) {
      this.choose([start, end, type ?? this.shown().find((span) => overlap(span, [start, end]))?.[2]]);
    }
  }

  point(event, pressed) {
    const column = event.target.closest(".token");
    if (!column || event.buttons !== 1) return;
    const k = Number(column.dataset.token);
    if (pressed && !(event.shiftKey && this.pick)) {
      this.anchor = k;
      this.choose(this.bars.get(event.target.closest(".bar")) ?? this.shown().findLast((span) => overlap(span, [k, k + 1])) ?? [k, k + 1]);
    } else if (this.anchor !== undefined && (pressed || k !== this.lastToken)) {
      this.chooseWords(Math.min(this.anchor, k), Math.max(this.anchor, k) + 1);
    }
    this.lastToken = k;
  }

  change(action) {
    action();
    this.element.focus({ preventScroll: true });
    this.draw();
    this.queue.report();
  }

  accept(type = this.pick?.[2]) {
    if (!this.pick || !this.queue.types.includes(type)) return;
    const [before, span] = [this.pick, [this.pick[0], this.pick[1], type]];
    this.pick = span;
    this.change(() => this.decisions.accept(this.record, span, before));
  }

  reject() {
    if (!this.pick) return;
    const isKnown = [...this.shown(), ...this.record.options].some((span) => sameSpan(span, this.pick));
    this.change(() => this.decisions.reject(this.record, isKnown ? this.pick : [this.pick[0], this.pick[1], null]));
  }

  step(by) {
    const stops = [...this.shown(), ...this.record.options.filter((span) => !this.shown().some((other) => overlap(span, other)))];
    stops.sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    const here = this.pick ? stops.findIndex((span) => sameSpan(span, this.pick)) : -1;
    const onward = by > 0 ? stops.find((span) => span[0] >= (this.pick?.[0] ?? 0)) : stops.findLast((span) => span[0] <= (this.pick?.[0] ?? Infinity));
    this.choose((here < 0 ? onward : stops[here + by]) ?? this.pick);
    if (this.pick) this.words[this.pick[0]].scrollIntoView({ block: "nearest" });
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || (event.altKey && !"[]".includes(event.key)) || event.target.tagName === "SELECT") return;
    const { types } = this.queue;
    const [start, end, type] = this.pick ?? [0, 0, null];
    const arrow = (side) => {
      const by = directionOf(this.record.text) === "rtl" ? -side : side;
      const next = this.pick ? (by > 0 ? end : start - 1) : 0;
      if (event.shiftKey) this.chooseWords(start, end + by, type);
      else this.chooseWords(next, next + 1);
    };
    const keys = new Map(Object.entries({
      j: () => this.queue.focusBeside(this, 1),
      k: () => this.queue.focusBeside(this, -1),
      n: () => this.step(1),
      p: () => this.step(-1),
      ArrowRight: () => arrow(1),
      ArrowLeft: () => arrow(-1),
      "[": () => this.chooseWords(start - 1, end, type),
      "]": () => this.chooseWords(start + 1, end, type),
      a: () => this.accept(),
      r: () => this.reject(),
      t: () => this.accept(types[(types.indexOf(type) + 1) % types.length]),
      c: () => this.change(() => this.decisions.confirm(this.record)),
      u: () => this.change(() => this.decisions.undo(this.record)),
      Escape: () => this.choose(null),
    }));
    types.slice(0, 9).forEach((each, k) => keys.set(`${k + 1}`, () => this.accept(each)));
    if (keys.has(event.key)) {
      event.preventDefault();
      keys.get(event.key)();
    }
  }
}
