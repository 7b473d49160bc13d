"""Each source's spans against three references: what the other sources imply, the consensus, and the gold."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, coverage, offsets_of, runs_of, span_ids
from bayesseq.core.labelling import Labelling, Spans, spans_of
from bayesseq.dataset.blocks import Block
from bayesseq.dataset.corpus import Corpus, Marks
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.trust import JUDGE, declared_scopes
from bayesseq.inference.auto.unanimity import most
from bayesseq.inference.auto.vote import ballots_of, trust_in
from bayesseq.inference.decode import with_ties_broken
from bayesseq.inference.page import Found
from bayesseq.inference.sweep import block_scores, narrowed
from bayesseq.kernels.chain import viterbi
from bayesseq.kernels.vote import readers
from bayesseq.support import progress, threads

OUTCOMES = ("right", "other type", "too short", "too long", "shifted", "invented", "missed")
RIGHT, OTHER_TYPE, TOO_SHORT, TOO_LONG, SHIFTED, INVENTED, MISSED = range(len(OUTCOMES))
NO_SPAN = -1
_SCORES = 2**18
"""About this many tokens times tags are scored at a time."""
_CONFIRMED = 1 / 3
"""A judge's silence checks a span only if other sources touch this share of its own spans of that type."""


class Tallies(NamedTuple):
    """Each is [record has gold, record has a witness, source, type]. A witness is a heard source that is not its kin.

    The others and the consensus are as they would be without the gold.
    """

    marked: Floats
    unchecked: Floats
    """Its spans that no witness touched, and on which no witness's silence means anything."""
    unchecked_kept: Floats
    """Those of them that the consensus has."""
    hits_by_others: Floats
    """This and the next count its checked spans."""
    hits_by_consensus: Floats
    hits_by_gold: Floats
    true_by_others: Floats
    """This and the next two count the reference's spans on the tokens that it judged."""
    true_by_consensus: Floats
    true_by_gold: Floats


Outcomes = Counter[tuple[int, int, int, int]]
"""By (source, outcome, true type, its type). An error counts only if the consensus, too, goes against it."""


@dataclass(frozen=True, eq=False)
class Referee:
    """For one layer. `assembly` is a fitted `auto`. Sources with the same number in `kin` are left out together."""

    assembly: Assembly
    kin: Ints

    def typed(self, corpus: Corpus) -> tuple[Ints, np.ndarray]:
        """[span]: the type that it stands for or `OPEN`, and whether a witness marked any of its tokens."""
        trust, spans, n_types = trust_in(self.assembly), corpus.spans, len(corpus.schema.types)
        span_type, source = spans.label.copy(), corpus.pair_source[spans.pair]
        if (foreign := spans.label >= n_types).any():
            meant = trust.meanings[source[foreign], spans.label[foreign] - n_types]
            span_type[foreign] = np.where(meant.any(axis=1), meant.argmax(axis=1), OPEN)
        speaks = (trust.is_witness & (self.kin == np.arange(len(self.kin))))[source]
        cover = coverage(spans.start[speaks], spans.end[speaks], corpus.n_tokens)
        return span_type, most(cover, (spans.start, spans.end, spans.label)) > trust.is_witness[self.kin[source]]

    def touched(self, corpus: Corpus) -> Ints:
        """[a witness marked some of it, source, type]: the spans."""
        (span_type, is_touched), shape = self.typed(corpus), (2, len(self.kin), len(corpus.schema.types))
        cells = np.array([is_touched, corpus.pair_source[corpus.spans.pair], span_type])[:, span_type != OPEN]
        return np.bincount(np.ravel_multi_index(cells, shape), minlength=math.prod(shape)).reshape(shape)

    def hold_out(self, layer: Found, blind: Labelling, touched: Ints) -> tuple[Tallies, Outcomes]:
        """`blind` is the assembly's consensus without gold, and `touched` is summed over all the shards."""
        scorer, blocks = _Scorer(self, layer, blind, touched), layer.layout.blocks
        tallies, outcomes = np.zeros((len(Tallies._fields), 2, 2, *touched.shape[1:])), Outcomes()
        for cells, own in progress.track(threads.in_order(scorer.score, blocks), "Rating the sources", len(blocks)):
            np.add.at(tallies.ravel(), cells, 1.0)
            outcomes.update(own)
        return Tallies(*tallies), outcomes


def _overlapped(starts: Ints, ends: Ints, others: Spans) -> tuple[Ints, np.ndarray]:
    """For each range, the first of the flat, sorted `others` that ends after its start, and whether they overlap."""
    first = np.searchsorted(others[1], starts, side="right")
    return first, np.append(others[0], np.iinfo(np.int64).max)[first] < ends


def _outcomes(mine: Spans, reference: Spans) -> tuple[Ints, Ints]:
    """[span]: how each fares, and the type of the reference's span that it overlaps."""
    (start, end, given), (first, overlaps) = mine, _overlapped(mine[0], mine[1], reference)
    a, b, true = (np.append(column, NO_SPAN)[first] for column in reference)
    same = (a == start) & (b == end)
    cases = [~overlaps, same & (true == given), same, (a <= start) & (end <= b), (start <= a) & (b <= end)]
    outcome = np.select(cases, [INVENTED, RIGHT, OTHER_TYPE, TOO_SHORT, TOO_LONG], SHIFTED)
    return outcome, np.where(overlaps, true, NO_SPAN)


def _among(mine: Spans, reference: Spans) -> np.ndarray:
    """[span]: whether the flat, sorted `reference` has it."""
    if not len(reference[0]):
        return np.zeros(len(mine[0]), np.bool_)
    place = np.minimum(reference[0].searchsorted(mine[0]), len(reference[0]) - 1)
    return (reference[0][place] == mine[0]) & (reference[1][place] == mine[1]) & (reference[2][place] == mine[2])


def _some(spans: Spans, kept: np.ndarray) -> Spans:
    return spans[0][kept], spans[1][kept], spans[2][kept]


class _Scorer:
    """It lays a record out once for each of its answers, without that one, so the cost follows the answers."""

    def __init__(self, referee: Referee, layer: Found, blind: Labelling, touched: Ints) -> None:
        corpus, assembly, trust = layer.corpus, referee.assembly, trust_in(referee.assembly)
        self.assembly, self.kin, self.corpus, self.trust = assembly, referee.kin, corpus, trust
        self.steps, self.in_scope = assembly.transitions.legal_steps(), declared_scopes(assembly.data) >= 0
        self.paths = [each.path(corpus.n_tokens).astype(np.int16) for each in (layer.labelling, blind)]
        self.span_type, self.is_touched = referee.typed(corpus)
        self.vouches = 1.0 * (trust.kind == JUDGE)[:, None] * (touched[1] > _CONFIRMED * touched.sum(axis=0))
        self.families = np.concatenate([self.kin[assembly.data.cells.source], self.kin])

    def score(self, block: Block) -> tuple[Ints, Outcomes]:
        """The flat place in the `Tallies` of each thing that they count, and the outcomes."""
        block, cells, outcomes = block.blind(), [np.zeros(0, np.int64)], Outcomes()
        sizes = np.repeat(np.diff(block.offsets), np.diff(block.pair_offsets))
        for first, stop in runs_of(offsets_of(sizes), max(1, _SCORES // len(self.steps))):
            own, rows = self._score(block, np.arange(first, stop))
            ids, size = span_ids(*rows + 1)
            distinct = np.zeros((len(rows), size), np.int64)
            distinct[:, ids] = rows
            outcomes.update(dict(zip(zip(*distinct.tolist(), strict=True), np.bincount(ids).tolist(), strict=True)))
            cells += own
        return np.concatenate(cells), outcomes

    def _score(self, block: Block, pairs: Ints) -> tuple[list[Ints], Ints]:
        corpus, (rest, tokens) = self.corpus, block.leaving_out(pairs, self.kin, self.families)
        tokens, lengths = tokens + block.tokens.start, np.diff(rest.offsets)
        pairs, source = pairs + corpus.pair_offsets[block.records.start], np.repeat(block.pair_source[pairs], lengths)
        record = corpus.pair_record[pairs]
        has_witness = np.diff(offsets_of(self.trust.is_witness[rest.pair_source])[rest.pair_offsets]) > 0
        has_gold, has_witness = np.repeat([corpus.is_reviewed[record], has_witness], lengths, axis=1)

        def own(marks: Marks) -> tuple[slice, Ints, Ints]:
            chosen = slice(*marks.pair.searchsorted([pairs[0], pairs[-1] + 1]))
            shift = (rest.offsets[:-1] - corpus.offsets[record])[marks.pair[chosen] - pairs[0]]
            return chosen, marks.start[chosen] + shift, marks.end[chosen] + shift

        judged, (chosen, start, end) = coverage(*own(corpus.gaps)[1:], len(tokens)) == 0, own(corpus.spans)
        mine = _some((start, end, self.span_type[chosen]), is_typed := self.span_type[chosen] != OPEN)
        vouching = readers(ballots_of(rest, self.trust.meanings), self.vouches)
        is_checked = self.is_touched[chosen][is_typed] | (most(vouching, mine) > 0)

        def seen(spans: Spans) -> Spans:
            return _some(spans, judged[spans[0]] & self.in_scope[source[spans[0]], spans[2]])

        rest = narrowed(rest, self.assembly.evidence)
        scores = with_ties_broken(block_scores(rest, self.assembly.evidence, len(self.steps)))
        path, gold = viterbi(scores, self.steps, rest.offsets, rest.in_play), corpus.gold[tokens] * has_gold
        agreed, consensus = (spans_of(each[tokens].astype(np.int64)) for each in self.paths)
        others, consensus, true = seen(spans_of(path)), seen(consensus), seen(spans_of(gold.astype(np.int64)))
        by_others, by_consensus, by_gold = (_among(mine, each) for each in (others, consensus, true))
        hits = ~is_checked, ~is_checked & by_consensus, is_checked & by_others, is_checked & by_consensus, by_gold
        counted = enumerate([mine, *(_some(mine, each) for each in hits), others, consensus, true])
        shape = (len(Tallies._fields), 2, 2, *self.vouches.shape)
        cells = [
            np.ravel_multi_index((k, has_gold[at], has_witness[at], source[at], kind), shape)
            for k, (at, _, kind) in counted
        ]
        reference = seen(spans_of(np.where(has_gold, gold, path * has_witness)))
        return cells, _sorted_out(mine, is_checked | has_gold[mine[0]], reference, agreed, source)


def _sorted_out(mine: Spans, is_told: np.ndarray, theirs: Spans, agreed: Spans, source: Ints) -> Ints:
    """The key of `Outcomes` for each of its spans of which something `is_told`, and for each that it missed."""
    (outcome, true), upheld = _outcomes(mine, theirs), _among(mine, agreed)
    outcome[upheld], true[upheld] = RIGHT, mine[2][upheld]
    missed = ~_overlapped(theirs[0], theirs[1], mine)[1] & _overlapped(theirs[0], theirs[1], agreed)[1]
    lacking = np.broadcast_arrays(source[theirs[0][missed]], MISSED, theirs[2][missed], NO_SPAN)
    return np.concatenate([np.array([source[mine[0]], outcome, true, mine[2]])[:, is_told], lacking], axis=1)
