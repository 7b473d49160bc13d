// The summary, the audit, the agreement and the course of the fit.

function showSummary(data) {
  const { summary } = data;
  const spans = Object.entries(summary.spans).sort((a, b) => b[1] - a[1]);
  const list = (items, style) => html("ul", { class: style }, items.map((item) => html("li", {}, item)));
  fill(byId("summary"), {}, [
    figures([
      ["records", count(summary.records), "texts in the input"],
      ["tokens", count(summary.tokens), "words and punctuation marks"],
      ...(data.checked ? [] : [
        ["sources", count(summary.sources), "people, rules and models"],
        ["answers a record", summary.answers_per_record.toFixed(1), "sources that read each, on average"],
      ]),
      ["spans", count(spans.reduce((total, each) => total + each[1], 0)), data.checked ? "in the labels" : "in the consensus"],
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

function showAudit({ audit }) {
  if (!audit) return;
  const rate = (value, [low, high]) => withInterval({ value, low, high });
  const rates = (own) => [rate(own.precision, own.precision_interval), rate(own.recall, own.recall_interval), rate(own.f1, own.interval)];
  const [precision, recall, f1] = rates(audit);
  for (const part of document.querySelectorAll(".of-audit")) part.hidden = false;
  fill(byId("audit"), {}, [
    figures([["precision", precision, "the share of their spans that is right"], ["recall", recall, "the share of the true spans that they have"],
      ["F1", f1, "the two in one figure"]]),
    html("p", { class: "soft" }, `These describe the ${counted(audit.unreviewed, "record")} that nobody reviewed, if the ${count(audit.audited)} audited ones were drawn at random. `,
      "In brackets is the range that holds the truth 95 times in 100.", audit.more_records !== null && ` About ${count(audit.more_records)} more records would halve it.`),
    html("details", {}, html("summary", {}, "By type"), table(null, ["type", "precision", "recall", "F1", "true spans in the audit"],
      Object.entries(audit.types).map(([type, own]) => [named(type), ...rates(own), count(own.gold)]))),
  ]);
}

function showAgreement({ agreement }) {
  const pair = (each) => [named(each.one), named(each.other), count(each.records), percent(each.f1), percent(each.boundary_f1)];
  const documentRow = (each) => [named(each.document), percent(each.f1), decimal(each.alpha)];
  fill(byId("agreement"), {}, [
    figures([
      ["span F1", percent(agreement.f1), "how many of 100 spans two sources share exactly"],
      ["on boundaries alone", percent(agreement.boundary_f1), "the same, whatever the types"],
      ["Fleiss's kappa", decimal(agreement.kappa), "agreement word by word: 0 is chance, 1 is perfect"],
      ["Krippendorff's alpha", decimal(agreement.alpha), "the same, allowing for words that few sources read"],
    ]),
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
    html("p", { class: "soft" }, "The ELBO is the score that the fit raises. It shows when the fit has settled, and says nothing about accuracy."),
    html("p", { class: "soft" }, `${counted(summary.iterations, "iteration")}; stopped: ${summary.stopped}.`, summary.loaded ? " The model was loaded, and not refitted." : ""),
    elbo.filter((bound) => bound.length > 1).map(boundPlot),
  ]);
}
