// Everything above the records: the summary, the ratings, the agreement and the course of the fit.

function showSummary(data) {
  const { summary } = data;
  const spans = Object.entries(summary.spans).sort((a, b) => b[1] - a[1]);
  const list = (items, style) => html("ul", { class: style }, items.map((item) => html("li", {}, item)));
  fill(byId("summary"), {}, [
    figures([
      ["records", count(summary.records)],
      ["tokens", count(summary.tokens)],
      ["sources", count(summary.sources)],
      ["answers a record", summary.answers_per_record.toFixed(1)],
      ["spans", count(spans.reduce((total, each) => total + each[1], 0))],
    ]),
    html("p", {}, spans.map(([type, number], k) => [k ? ", " : "", named(type), ` ${count(number)}`])),
    html("p", { class: "soft" }, data.inputs.map((name) => [named(name), "; "]), data.checked ? "checked by a tagger" : `model ${summary.model}`,
      `; bayesseq ${data.version}`,
      summary.gold_tokens ? `; ${counted(summary.gold_tokens, "token")} held fixed as gold` : ""),
    data.warnings.length > 0 && list(data.warnings.map((text) => `Warning: ${text}`), "warning"),
    data.facts.length + data.repairs.length > 0 &&
      html("details", {}, html("summary", {}, "How the input was read"), list([...data.facts, ...data.repairs], "soft")),
  ]);
}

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

function sourceDetails(rating) {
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
    html("h3", {}, named(rating.source)),
    html("div", { class: "columns" },
      table("By type", ["type", "precision", "recall", "F1"], types.map(rates)),
      table("Confusions: what the others imply (rows) against what it marked (columns)", ["", ...[...types, null].map(name)],
        [...types, null].map((truth) => [name(truth), ...[...types, null].map((given) => cell(truth, given))]))),
    html("p", { class: "soft" }, `Spans with other edges: ${edges.join(", ")}.`),
  ];
}

function showRatings(data) {
  const details = html("div", { id: "source-details", "aria-live": "polite" });
  const open = (rating) => {
    details.replaceChildren(...sourceDetails(rating));
    details.scrollIntoView({ block: "nearest" });
  };
  const cells = (rating) => [
    html("button", { class: "link", click: () => open(rating) }, named(rating.source)),
    count(rating.records), percent(rating.precision.value), percent(rating.recall.value),
    withInterval(rating.f1), intervalPlot(rating.f1), rating.faults.join("; "),
  ];
  const header = ["source", "records", "precision", "recall", "F1 (interval)", "", "kind of error"];
  const part = data.rated > data.ratings.length ? ` These are the ${count(data.ratings.length)} busiest of ${count(data.rated)}.` : "";
  fill(byId("sources"), {}, [
    html("p", { class: "soft" }, `Estimated from what the other sources imply, and from the gold if there is any. Choose a name for its confusions.${part}`),
    html("div", { class: "beside" }, shortTable(null, header, data.ratings, cells, 12, [6]), scatterPlot(data.ratings)),
    details,
  ]);
}

function showAgreement({ agreement }) {
  const pair = (each) => [named(each.one), named(each.other), count(each.records), percent(each.f1), percent(each.boundary_f1)];
  const documentRow = (each) => [named(each.document), percent(each.f1), decimal(each.alpha)];
  fill(byId("agreement"), {}, [
    figures([["span F1", percent(agreement.f1)], ["on boundaries alone", percent(agreement.boundary_f1)],
      ["Fleiss's kappa", decimal(agreement.kappa)], ["Krippendorff's alpha", decimal(agreement.alpha)]]),
    html("p", { class: "soft" }, "F1 is between pairs of sources, pooled. Kappa and alpha are on the tokens' IOB2 tags."),
    html("details", {}, html("summary", {}, "Pairs that share most records"),
      shortTable(null, ["one", "other", "records", "F1", "boundaries"], agreement.pairs, pair, 10, [])),
    html("details", {}, html("summary", {}, "Documents with least agreement"),
      shortTable(null, ["document", "F1", "alpha"], agreement.documents, documentRow, 10, [])),
  ]);
}

function boundPlot(bound) {
  const [low, high] = bound.reduce(([a, b], value) => [Math.min(a, value), Math.max(b, value)], [Infinity, -Infinity]);
  const points = bound.map((value, k) => `${85 + (330 * k) / (bound.length - 1)} ${85 - (75 * (value - low)) / (high - low || 1)}`);
  return svg("svg", { width: 430, viewBox: "0 0 430 108", role: "img", "aria-label": `The bound goes from ${count(bound[0])} to ${count(bound.at(-1))}` },
    svg("path", { class: "axis", d: "M85 10V85H415" }),
    svg("path", { class: "ink", d: `M${points.join("L")}` }),
    svg("text", { x: 79, y: 14, "text-anchor": "end" }, count(high)),
    svg("text", { x: 79, y: 88, "text-anchor": "end" }, count(low)),
    svg("text", { x: 85, y: 102 }, "1"),
    svg("text", { x: 250, y: 102, "text-anchor": "middle" }, "ELBO by iteration"),
    svg("text", { x: 415, y: 102, "text-anchor": "end" }, count(bound.length)));
}

function showFit({ summary, elbo }) {
  fill(byId("fit"), {}, [
    html("p", { class: "soft" }, `${counted(summary.iterations, "iteration")}; stopped: ${summary.stopped}.`, summary.loaded ? " The model was loaded, and not refitted." : ""),
    elbo.filter((bound) => bound.length > 1).map(boundPlot),
  ]);
}
