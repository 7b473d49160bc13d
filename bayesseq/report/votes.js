// What the sources say about a span: who is for it and who against, where they disagree, and each one's mistakes.
// The weights and the wording are those of quality/reasons.py, and a test holds the two together.

const BLOCK = 32;
const NAMED = 3;
const MUCH = 0.25;

class Votes {
  constructor(data) {
    this.data = data;
    this.layerOf = new Map(data.layers.flatMap((types, layer) => types.map((type) => [type, layer])));
    this.meanings = new Map(data.meanings.map(([source, label, type]) => [`${source} ${label}`, type]));
  }

  // The type for which a source's label stands, if any.
  meaning(source, label) {
    return this.layerOf.has(label) ? label : this.meanings.get(`${source} ${label}`) ?? null;
  }

  // Bare words, and a label that stands for no type, bear on every layer.
  clash(a, b) {
    if (!overlap(a, b)) return false;
    const [one, other] = [this.layerOf.get(a[2]), this.layerOf.get(b[2])];
    return one === other || one === undefined || other === undefined;
  }

  // The sources' marks on a range, as { source, span, label, score }. The span has the type that the label means.
  marksOn(record, range) {
    if (!record.blocks) {
      record.blocks = Array.from({ length: Math.ceil(sizeOf(record) / BLOCK) }, () => []);
      for (const [source, spans] of record.answers) {
        for (const [start, end, label, score = 1] of spans) {
          const mark = { source, span: [start, end, this.meaning(source, label)], label, score };
          for (const block of record.blocks.slice(start / BLOCK, Math.ceil(end / BLOCK))) block.push(mark);
        }
      }
    }
    return [...new Set(record.blocks.slice(range[0] / BLOCK, Math.ceil(range[1] / BLOCK)).flat())].filter((mark) => overlap(mark.span, range));
  }

  weight(table, source, layer, label) {
    const row = this.data.votes[layer][table]?.[source];
    return row ? row[this.data.layers[layer].indexOf(label)] ?? row.reduce((a, b) => a + b) / row.length : 1;
  }

  // Both are [source, weight]. A source that did not judge the span, or whose O says nothing, is in neither.
  sides(record, span) {
    const layer = this.layerOf.get(span[2]);
    const marks = this.marksOn(record, span).filter((mark) => this.data.votes[layer].labels.includes(mark.label));
    const [backing, opposing] = [[], []];
    for (const [source, , gaps] of record.answers) {
      const near = marks.filter((mark) => mark.source === source);
      const same = near.find((mark) => sameSpan(mark.span, span));
      const silence = this.weight("silence", source, layer, span[2]);
      if (same) backing.push([source, this.weight("mark", source, layer, span[2]) * same.score]);
      else if (near.length) opposing.push([source, this.weight("mark", source, layer, near[0].label) * near[0].score]);
      else if (silence >= 0.005 && !gaps.some((gap) => gap[0] <= span[0] && span[1] <= gap[1])) opposing.push([source, silence]);
    }
    return [backing, opposing];
  }

  // The span as the consensus or the suggestions have it, with its probability.
  known(record, span) {
    return record.spans.find((each) => sameSpan(each, span)) ?? record.options.find((each) => sameSpan(each, span));
  }

  goldCovers(record, span) {
    return record.gold.some(([start, end, layer]) => start <= span[0] && span[1] <= end && layer === (this.layerOf.get(span[2]) ?? layer));
  }

  reason(record, span) {
    const isKept = record.spans.some((each) => sameSpan(each, span));
    if (this.goldCovers(record, span)) return [isKept ? "The gold has it." : "The gold decided these words."];
    const suspects = record.suspects.filter((each) => overlap(each.span, span));
    if (this.data.checked || !this.layerOf.has(span[2])) return suspects.map((each) => named(`${each.reason} `));
    const name = ([source]) => this.data.sources[source];
    const sides = this.sides(record, span).map((side) =>
      side.sort((a, b) => b[1] - a[1] || (name(a) < name(b) ? -1 : 1)).map(([source, weight]) => [source, Number(weight.toFixed(2))]));
    const total = (side) => side.reduce((sum, [, weight]) => sum + weight, 0);
    const listed = (side) => {
      const first = side.slice(0, NAMED).map((vote, k) => [k ? ", " : "", named(name(vote)), ` ${vote[1]}`]);
      return side.length ? [first, side.length > NAMED && `, ${count(side.length - NAMED)} more with ${decimal(total(side.slice(NAMED)))}`] : "nobody";
    };
    const [lead, { besides }] = [total(sides[0]) - total(sides[1]), this.data.votes[this.layerOf.get(span[2])]];
    const isTipped = isKept ? lead < 0 : lead > 0;
    const isDamped = ((this.known(record, span)?.[3] ?? 0) + MUCH) * total(sides[0]) < lead;
    const odd = record.odd.find((each) => sameSpan(each, span));
    return [`${isKept ? "Kept" : "Dropped"}. For: `, listed(sides[0]), ". Against: ", listed(sides[1]), ".",
      Boolean(besides) && (isTipped ? ` ${besides} tipped it.` : isDamped && ` ${besides} makes it less sure than the votes do.`),
      Boolean(odd) && [" The same words are ", named(span[2]), ` at ${count(odd[3])} of ${counted(odd[4], "other mention")}.`]];
  }

  // Every span that the consensus, a source or the model has on a range. The likeliest come first.
  candidates(record, range) {
    const suggested = record.suspects.flatMap(({ suggestion }) => (suggestion && overlap(suggestion, range) ? [suggestion] : []));
    const given = [...this.marksOn(record, range).map((mark) => mark.span).filter((span) => span[2] !== null), ...suggested];
    const likely = [...record.spans, ...record.options].filter((span) => overlap(span, range));
    const [found, support] = [new Map(), new Map()];
    for (const span of [...given, ...likely]) found.set(keyOf(span), span);
    for (const span of given) support.set(keyOf(span), (support.get(keyOf(span)) ?? 0) + 1);
    return [...found.values()].sort((a, b) => (b[3] ?? 0) - (a[3] ?? 0) || (support.get(keyOf(b)) ?? 0) - (support.get(keyOf(a)) ?? 0));
  }

  // Outside the gold: the consensus's spans that are `kept` against somebody or for nobody, and the other `marks`, the likeliest first.
  contested(record) {
    if (!record.contested) {
      const [own, odd, suspected] = [record.spans, record.odd, record.suspects.map((each) => each.span)].map(keysOf);
      const isContested = (span) => {
        if (this.data.checked) return suspected.has(keyOf(span));
        if (odd.has(keyOf(span))) return true;
        if (!own.has(keyOf(span))) return this.marksOn(record, span).some((mark) => sameSpan(mark.span, span));
        const [backing, opposing] = this.sides(record, span);
        return opposing.length > 0 || !backing.length;
      };
      const all = this.candidates(record, [0, sizeOf(record)]).filter((span) => isContested(span) && !this.goldCovers(record, span));
      record.contested = { kept: all.filter((span) => own.has(keyOf(span))), marks: all.filter((span) => !own.has(keyOf(span))) };
    }
    return record.contested;
  }

  // Where a source differs from the consensus, as { kind, given, truth, sureness }.
  mistakes(record, source) {
    const answer = record.answers.find(([number]) => number === source);
    if (!answer) return [];
    const given = answer[1].map(([start, end, label]) => [start, end, this.meaning(source, label)]).filter((span) => span[2] !== null);
    const wrong = given.filter((span) => !record.spans.some((each) => sameSpan(each, span))).map((span) => {
      const truth = record.spans.find((each) => this.clash(each, span));
      const kind = !truth ? "invents" : byPlace(truth, span) ? "gives other edges" : "gives another type";
      return { kind, given: span, truth, sureness: truth?.[3] ?? 1 - (this.known(record, span)?.[3] ?? 0.05) };
    });
    const missed = record.spans.filter((span) => !given.some((each) => this.clash(each, span)) &&
      this.weight("silence", source, this.layerOf.get(span[2]), span[2]) >= 0.005 && !answer[2].some((gap) => overlap(gap, span)));
    return [...wrong, ...missed.map((truth) => ({ kind: "misses", truth, sureness: truth[3] }))];
  }
}
