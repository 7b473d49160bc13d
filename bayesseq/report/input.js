// The keyboard, the pointer and the controls, tied to the review.

function actionsByKey(review) {
  const { record, pick, types } = review;
  const [start, end, type] = pick ?? [0, 0, null];
  const arrow = (side) => (event) => {
    const by = directionOf(record.text) === "rtl" ? -side : side;
    const next = pick ? (by > 0 ? end : start - 1) : 0;
    if (event.shiftKey && pick) review.resize(start, end + by);
    else review.resize(next, next + 1, null);
  };
  const anywhere = {
    j: () => review.nextRecord(1), k: () => review.nextRecord(-1),
    n: () => review.nextSpan(1), p: () => review.nextSpan(-1),
    d: () => review.nextDisagreement(1), s: () => review.nextDisagreement(-1),
    h: (event) => review.nextHit(event.shiftKey ? -1 : 1),
    c: () => review.confirmCurrent(), u: () => review.reverse(false), y: () => review.reverse(true),
    f: () => byId("fold").click(), "/": () => byId("search").focus(), "?": () => byId("help").showModal(),
  };
  const inRecord = {
    ArrowRight: arrow(1), ArrowLeft: arrow(-1),
    a: () => review.accept(), r: () => review.reject(),
    t: () => review.accept(types[(types.indexOf(type) + 1) % types.length]),
    o: () => review.nextMark(), m: () => review.mentions.open(),
    Escape: () => review.choose(record, null).element.focus({ preventScroll: true }),
    ...Object.fromEntries(types.slice(0, 9).map((each, k) => [k + 1, () => review.accept(each)])),
    ...Object.fromEntries(RIVAL_KEYS.map((key, k) => [key, () => review.acceptInstead(review.panel.rivals()[k])])),
  };
  const onPick = {
    "[": () => review.resize(start - 1, end), "]": () => review.resize(start + 1, end),
    ",": () => review.resize(start, end - 1), ".": () => review.resize(start, end + 1),
  };
  const isAtWork = review.queue.drawn(record) && document.activeElement.matches("body, #records *");
  return new Map(Object.entries({ ...anywhere, ...(isAtWork && inRecord), ...(isAtWork && pick && onPick) }));
}

const BY_POSITION = { BracketLeft: "[", BracketRight: "]", Comma: ",", Period: "." };

// On a keyboard for another alphabet, a key counts by its position.
function keyIn(event) {
  if (event.key.length > 1) return event.key;
  return event.key > "~" ? BY_POSITION[event.code] ?? event.code.replace(/^Key|^Digit/, "").toLowerCase() : event.key.toLowerCase();
}

function listenToKeys(review) {
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input:not([type=checkbox], [type=file]), select");
    if (isTyping && event.key === "Escape" && !event.target.closest("dialog")) {
      event.preventDefault(); // which would empty the search box
      event.target.blur();
      if (review.here) review.go(review.here, review.here === review.record ? review.pick : null, { nudge: true });
      return;
    }
    if (!isTyping && (event.ctrlKey || event.metaKey) && keyIn(event) === "z") return review.reverse(event.shiftKey);
    const isChord = event.metaKey || ((event.ctrlKey || event.altKey) && !"[]".includes(event.key)); // AltGr gives brackets
    const action = isTyping || isChord || document.querySelector("dialog[open]") ? null : actionsByKey(review).get(keyIn(event));
    if (!action) return;
    event.preventDefault();
    action(event);
  });
}

// A press picks the span under it, and a drag picks words. A finger that goes up or down scrolls instead.
function listenToPointer(review) {
  const list = byId("list");
  const cardOf = (element) => review.queue.cards.find((card) => card.element.contains(element));
  let drag = null;
  const pickTo = (token) => review.choose(drag.record, review.typed(Math.min(drag.anchor, token), Math.max(drag.anchor, token) + 1), true);
  list.addEventListener("focusin", ({ target }) => {
    const card = cardOf(target);
    if (card && !drag && card.record !== review.record) review.choose(card.record, null, !target.matches(":focus-visible"));
  });
  list.addEventListener("pointerdown", (event) => {
    const [column, card] = [event.target.closest(".token"), cardOf(event.target)];
    if (!column || event.button !== 0) return;
    const [token, { record }] = [Number(column.dataset.token), card];
    const from = event.shiftKey && record === review.record && review.pick;
    const span = card.bars.get(event.target.closest(".bar")) ?? review.decisions.shown(record).findLast((each) => overlap(each, [token, token + 1]));
    drag = { record, card, anchor: from ? (token < from[0] ? from[1] - 1 : from[0]) : token, last: token, span: from ? null : span ?? [token, token + 1] };
    if (from) pickTo(token);
  });
  document.addEventListener("pointermove", (event) => {
    const token = drag && tokenNear(drag.card, event.clientX, event.clientY);
    if (token === null || token === drag.last) return;
    Object.assign(drag, { last: token, span: null });
    if (review.record !== drag.record) review.choose(drag.record, null, true);
    pickTo(token);
  });
  const finish = (isScroll) => {
    if (drag && !(isScroll && drag.span)) review.go(drag.record, drag.span ?? review.pick, { nudge: true });
    drag = null;
  };
  document.addEventListener("pointerup", () => finish(false));
  document.addEventListener("pointercancel", () => finish(true));
  list.addEventListener("click", () => review.pick || !review.record || review.choose(review.record, null));
}

// The token under a point, or else the nearest of the passage there: past the end of a line, that is the line's last.
function tokenNear(card, x, y) {
  const under = document.elementFromPoint(x, y);
  if (!card.element.contains(under) || !under.closest(".text")) return null;
  const distance = (column) => {
    const box = column.getBoundingClientRect();
    return Math.max(box.left - x, x - box.right, 0) + (box.top > y ? 1e9 : 1e4 * Math.floor((y - box.top) / 4));
  };
  const columns = under.closest(".token") ? [under.closest(".token")] : [...under.closest(".text").querySelectorAll(".token")];
  return Number(columns.map((column) => [distance(column), column]).sort((a, b) => a[0] - b[0])[0][1].dataset.token);
}

function listenToControls(review) {
  const { queue, decisions } = review;
  const on = (id, name, action) => byId(id).addEventListener(name, action);
  on("filters", "input", ({ target }) => {
    if (!FILTERS.includes(target.id)) return;
    const isFold = target.id === "fold";
    const [record, pick] = isFold ? [review.here, review.here === review.record ? review.pick : null] : [null, null];
    [review.record, review.pick] = [null, null];
    queue.filter(record);
    const card = queue.cards[0];
    if (card?.hits[0]) card.unfold(card.hits[0]);
    const hit = card?.hits[0] && card.columns[card.hits[0][0]];
    if (record) review.go(record, pick, { staysPut: target === document.activeElement });
    else if (byId("status").getBoundingClientRect().top < viewBand()[0]) reveal(byId("status"), true);
    if (hit && !record) reveal(hit, false);
    review.showDock();
  });
  // A list that was used with the pointer lets go of the keyboard, so that the keys work again.
  let isByPointer = false;
  on("filters", "pointerdown", () => (isByPointer = true));
  on("filters", "keydown", () => (isByPointer = false));
  on("filters", "change", ({ target }) => isByPointer && target.matches("select") && target.blur());
  on("search", "keydown", (event) => event.key === "Enter" && review.nextHit(1));
  on("previous", "click", () => review.nextDisagreement(-1));
  on("next", "click", () => review.nextDisagreement(1));
  on("undo", "click", () => review.reverse(false));
  on("redo", "click", () => review.reverse(true));
  on("keys", "click", () => byId("help").showModal());
  on("help-close", "click", () => byId("help").close());
  on("download", "click", () => [review.say(download(decisions)), review.showDock()]);
  on("load", "click", () => byId("file").click());
  on("file", "change", async ({ target }) => {
    const said = [];
    for (const file of target.files) said.push(load(review, file.name, await file.text()), " ");
    target.value = "";
    review.say(said);
    review.redraw();
  });
  addEventListener("storage", ({ key }) => {
    if (key !== null && !ENTRY.test(key) && !OLD_ENTRY.test(key)) return;
    clearTimeout(review.rereading); // another tab may change thousands at once
    review.rereading = setTimeout(() => [decisions.store.read(), review.redraw()], 50);
  });
  addEventListener("beforeunload", (event) => !decisions.store.isLasting && decisions.store.unsaved().length > 0 && event.preventDefault());
  addEventListener("pagehide", () => keepPlace(review));
  document.addEventListener("visibilitychange", () => document.hidden && keepPlace(review));
  const sizes = new ResizeObserver(() => {
    const [top, bottom] = viewBand();
    document.documentElement.style.cssText = `--above:${top}px;--below:${innerHeight - bottom}px`;
  });
  for (const id of ["filters", "dock"]) sizes.observe(byId(id));
}
