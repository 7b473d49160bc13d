// Whom to trust: the table of sources, and each one's mistakes.

const LITTLE_DATA = 30;
const SOURCE_ROWS = 12;
const EXAMPLES = 3;

const withInterval = (rate) => rate.value === null ? "cannot tell" :
  [percent(rate.value), html("span", { class: "soft" }, ` (${count(100 * rate.low)} to ${count(100 * rate.high)})`)];

function intervalPlot(rate) {
  const x = (value) => 5 + 110 * value;
  return svg("svg", { width: 120, height: 14, "aria-hidden": "true", style: "max-width:none" },
    svg("path", { class: "axis", d: `M${x(0)} 2v10m0-5H${x(1)}m0-5v10` }),
    svg("path", { class: "ink", d: `M${x(rate.low)} 7H${x(rate.high)}` }),
    rate.value !== null && svg("circle", { class: "dot", cx: x(rate.value), cy: 7, r: 4 }));
}

function scatterPlot(ratings) {
  const x = (value) => 44 + 220 * value;
  const y = (value) => 230 - 220 * value;
  const point = (rating) => {
    const [cx, cy] = [x(rating.recall.value), y(rating.precision.value)];
    const title = svg("title", {}, `${rating.source}: precision ${percent(rating.precision.value)}, recall ${percent(rating.recall.value)}`);
    return rating.faults.length
      ? svg("path", { class: "cross", d: `M${cx - 4} ${cy - 4}l8 8m0-8l-8 8` }, title)
      : svg("circle", { class: "dot", cx, cy, r: 4.5 }, title);
  };
  return svg("svg", { width: 276, height: 284, viewBox: "0 0 276 284", role: "img", "aria-label": "Each source's precision against its recall" },
    [0, 0.5, 1].map((v) => [
      svg("path", { class: "axis", d: `M${x(0)} ${y(v)}H${x(1)}M${x(v)} ${y(0)}V${y(1)}` }),
      svg("text", { x: x(v), y: 246, "text-anchor": "middle" }, count(100 * v)),
      svg("text", { x: 36, y: y(v) + 4, "text-anchor": "end" }, count(100 * v)),
    ]),
    svg("text", { x: x(0.5), y: 261, "text-anchor": "middle" }, "recall"),
    svg("text", { transform: `translate(12 ${y(0.5)}) rotate(-90)`, "text-anchor": "middle" }, "precision"),
    svg("text", { x: x(0.5), y: 279, "text-anchor": "middle" }, "\u25cf no fault named    \u2715 has a fault"),
    ratings.filter((rating) => rating.precision.value !== null && rating.recall.value !== null).map(point));
}

function confusions(rating) {
  const types = Object.keys(rating.types).filter((type) => rating.confusions.some((cell) => cell.true === type || cell.given === type));
  const total = (test) => rating.confusions.filter(test).reduce((sum, cell) => sum + cell.spans, 0);
  const cell = (truth, given) => {
    const number = total((each) => each.true === truth && each.given === given);
    return truth === given ? html("b", {}, truth === null ? "" : count(number)) : count(number);
  };
  const name = (type) => (type === null ? html("i", {}, "no span") : named(type));
  const edges = ["too short", "too long", "shifted"].map((outcome) => `${outcome} ${count(total((each) => each.outcome === outcome))}`);
  const rates = (type) => [named(type), ...["precision", "recall", "f1"].map((key) => withInterval(rating.types[type][key]))];
  return [
    html("div", { class: "columns" },
      table("By type", ["type", "precision", "recall", "F1"], types.map(rates)),
      table("Its spans: what the others imply (rows) against what it marked (columns)", ["implied", ...[...types, null].map(name)],
        [...types, null].map((truth) => [name(truth), ...[...types, null].map((given) => cell(truth, given))]))),
    html("p", { class: "soft" }, `Spans with other edges: ${edges.join(", ")}.`),
  ];
}

// A few of each kind, from the commonest kind down. They are those of which the consensus is surest, with different words.
function examples(review, source) {
  const all = review.data.records.flatMap((record) => review.votes.mistakes(record, source).map((mistake) => ({ ...mistake, record })));
  if (!all.length) return html("p", {}, "It differs from the consensus nowhere on this page.");
  const item = ({ record, kind, given, truth }) => html("li", {},
    html("b", {}, `${kind[0].toUpperCase()}${kind.slice(1)}`), given ? [" (", named(given[2]), ")"] : "", ": ", inContext(record, given ?? truth), " ",
    html("span", { class: "soft" }, "The consensus has ", truth ? [quoted(record, truth), " as ", named(truth[2])] : "no span", ". ",
      html("button", { class: "link", click: () => review.go(record, given ?? truth) }, "Record ", named(record.id))));
  const kinds = [...grouped(all.sort((a, b) => b.sureness - a.sureness), (mistake) => mistake.kind).values()].sort((a, b) => b.length - a.length);
  const varied = (own) => [...grouped(own, ({ record, given, truth }) => wordsOf(record, given ?? truth)).values()].slice(0, EXAMPLES).map(([first]) => first);
  const showAll = () => {
    review.queue.settings = { search: "", source, differs: true, type: "", doubt: 0, state: "" };
    review.queue.filter();
    review.queue.focus(review.queue.matches[0]);
  };
  return [
    html("p", { class: "soft" }, "Examples of its mistakes, as the consensus and any gold see them:"),
    html("ul", {}, kinds.flatMap(varied).map(item)),
    html("button", { class: "link", "data-action": "all-mistakes", click: showAll }, `Review all ${counted(all.length, "place")} where it differs`),
  ];
}

const littleData = (rating) => rating.checked < LITTLE_DATA && `little data: ${counted(rating.checked, "span")} of its own could be checked`;

function showRatings(review) {
  const { data } = review;
  const [box, details] = [html("div"), html("div", { id: "source-details", tabindex: -1 })];
  const open = (rating) => {
    refill(details, [html("h3", {}, named(rating.source)), littleData(rating) && html("p", { class: "warning" }, `There is ${littleData(rating)}, so its figures are rough.`),
      examples(review, data.sources.indexOf(rating.source)), confusions(rating)]);
    details.focus({ preventScroll: true });
    details.scrollIntoView({ block: "nearest" });
  };
  const cells = (rating) => [
    html("button", { class: "link", click: () => open(rating) }, named(rating.source)),
    [withInterval(rating.f1), " ", intervalPlot(rating.f1)], percent(rating.precision.value), percent(rating.recall.value), count(rating.records),
    [rating.faults.map((fault, k) => [k ? "; " : "", named(fault)]), littleData(rating) && html("i", { title: littleData(rating) }, `${rating.faults.length ? "; " : ""}little data`)],
  ];
  const columns = {
    source: (rating) => rating.source, F1: (rating) => rating.f1.value, precision: (rating) => rating.precision.value,
    recall: (rating) => rating.recall.value, records: (rating) => rating.records, "kind of error": (rating) => rating.faults.join() || null,
  };
  // A source without a value comes last in either order.
  const sort = (name, direction, size) => {
    const order = (a, b) => (a === null) - (b === null) || (a === null ? 0 : direction * (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b));
    const sorted = [...data.ratings].sort((a, b) => order(columns[name](a), columns[name](b)));
    const heading = (each) => html("button", { class: "sort", "data-action": `sort-${each}`, click: () => sort(each, each === name ? -direction : 1, box.querySelectorAll("tbody tr").length) },
      each, html("span", { "aria-hidden": "true" }, each !== name ? " \u2195" : direction > 0 ? " \u2191" : " \u2193"));
    refill(box, [shortTable(null, Object.keys(columns).map(heading), sorted, cells, size, [5])]);
    box.querySelector(`[data-action="sort-${name}"]`).parentElement.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  };
  sort("F1", 1, SOURCE_ROWS);
  const part = data.rated > data.ratings.length ? ` These are the ${count(data.ratings.length)} busiest of ${count(data.rated)}.` : "";
  fill(byId("sources"), {}, [
    html("p", {}, `The worst come first. Choose a name to see its mistakes, or a heading to sort.${part}`),
    html("div", { class: "beside" }, box, scatterPlot(data.ratings)),
    html("p", { class: "soft" }, "Precision is the share of a source's spans that is right, and recall the share of the true spans that it found. F1 is the two in one figure, ",
      "with its likely range in brackets. Records are those that it read. All are estimated from the other sources, and from the gold if there is any."),
    details,
  ]);
}
