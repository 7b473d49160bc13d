// Scrolling: what is in sight between the filters and the dock, and the reader's place across a reload.

const MARGIN = 8;

// The top and the bottom of what the two bars leave free.
function viewBand() {
  const filters = byId("filters");
  return [getComputedStyle(filters).position === "sticky" ? filters.offsetHeight : 0, innerHeight - byId("dock").offsetHeight];
}

function isInSight(element) {
  const [box, [top, bottom]] = [element.getBoundingClientRect(), viewBand()];
  return box.bottom > top && box.top < bottom;
}

// Makes a change to the page without moving `element` on the screen.
function holding(element, change) {
  const before = element?.getBoundingClientRect().top;
  change();
  if (element?.isConnected) scrollBy(0, element.getBoundingClientRect().top - before);
}

// Brings in sight `wanted` pixels from the top of an element, or as many as fit. A `nudge` moves as little as it can.
function reveal(element, nudge, wanted = element.offsetHeight) {
  const [top, bottom] = viewBand();
  const from = element.getBoundingClientRect().top;
  const height = Math.min(wanted, bottom - top - 2 * MARGIN);
  const [highest, lowest] = [top + MARGIN, bottom - MARGIN - height];
  if (from >= highest - 1 && from <= lowest + 1) return;
  scrollBy(0, from - (nudge ? Math.max(highest, Math.min(from, lowest)) : highest + (lowest - highest) / 3));
}

function passageInView(card) {
  const [passages, [top]] = [card?.passages ?? [], viewBand()];
  return passages[firstWhere(passages.length - 1, (k) => passages[k].element.getBoundingClientRect().bottom > top)];
}

// One place is kept for each file, and holds only for the very report that it was in.
const PLACE = `bayesseq:place:${location.pathname}`;

function keepPlace(review) {
  const card = review.queue.inView();
  const passage = passageInView(card);
  keep(PLACE, {
    report: review.data.report, settings: review.queue.settings, current: review.record?.rank, pick: review.pick,
    rank: card?.record.rank, token: passage?.range[0], isFolded: Boolean(passage?.fold), top: passage?.element.getBoundingClientRect().top,
  });
}

function restorePlace(review) {
  const { data, queue } = review;
  const kept = recall(PLACE);
  const place = kept?.report === data.report ? kept : {};
  const [seen, current] = [place.rank, place.current].map((rank) => data.records[rank - 1]);
  queue.settings = place.settings ?? {};
  queue.filter(seen);
  const card = queue.drawn(seen);
  if (!card) return;
  const height = () => queue.list.getBoundingClientRect().bottom - card.passageAt(place.token).element.getBoundingClientRect().top;
  if (!place.isFolded) card.passageAt(place.token).fold?.();
  card.fillIn(Infinity);
  while (height() < innerHeight && !byId("more").hidden) queue.extend();
  if (queue.drawn(current)) review.choose(current, place.pick).element.focus({ preventScroll: true });
  scrollBy(0, card.passageAt(place.token).element.getBoundingClientRect().top - place.top);
}
