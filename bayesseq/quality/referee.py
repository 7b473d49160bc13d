"""Each source's spans against three references: what the other sources imply, the consensus, and the gold."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, coverage, offsets_of
from bayesseq.core.labelling import Labelling, Spans, spans_of
from bayesseq.dataset.blocks import Block
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.trust import JUDGE, declared_scopes
from bayesseq.inference.auto.unanimity import most
from bayesseq.inference.auto.vote import ballots_of, trust_in
from bayesseq.inference.decode import tie_breaker
from bayesseq.inference.page import Found
from bayesseq.inference.sweep import block_scores
from bayesseq.kernels.chain import viterbi
from bayesseq.kernels.vote import readers
from bayesseq.support import progress

OUTCOMES = ("right", "other type", "too short", "too long", "shifted", "invented", "missed")
RIGHT, OTHER_TYPE, TOO_SHORT, TOO_LONG, SHIFTED, INVENTED, MISSED = range(len(OUTCOMES))
NO_SPAN = -1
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


def hold_out(layer: Found, assembly: Assembly, blind: Labelling, kin: Ints) -> tuple[Tallies, Outcomes]:
    """`assembly` is a fitted `auto`, and `blind` its consensus without gold.

    Sources with the same number in `kin` are left out together.
    The nth pass over a block leaves out the nth source of each record, so the cost follows the answers.
    """
    referee, blocks = _Referee(layer, assembly, blind, kin), layer.layout.blocks
    for block in progress.track(map(Block.blind, blocks), "Rating the sources", len(blocks)):
        for turn in range(int(np.diff(block.pair_offsets).max(initial=0))):
            referee.score(block, turn)
    return referee.tallies, referee.outcomes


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


class _Referee:
    def __init__(self, layer: Found, assembly: Assembly, blind: Labelling, kin: Ints) -> None:
        corpus, trust = layer.corpus, trust_in(assembly)
        self.assembly, self.kin, self.corpus, self.trust = assembly, kin, corpus, trust
        self.steps, self.in_scope = assembly.transitions.legal_steps(), declared_scopes(assembly.data) >= 0
        self.final, self.consensus = layer.labelling.path(corpus.n_tokens), blind.path(corpus.n_tokens)

        spans, shape = corpus.spans, (len(kin), len(corpus.schema.types))
        self.tallies, self.outcomes = Tallies(*np.zeros((len(Tallies._fields), 2, 2, *shape))), Outcomes()
        self.span_type, source = spans.label.copy(), corpus.pair_source[spans.pair]
        if (foreign := spans.label >= shape[1]).any():
            meant = trust.meanings[source[foreign], spans.label[foreign] - shape[1]]
            self.span_type[foreign] = np.where(meant.any(axis=1), meant.argmax(axis=1), OPEN)
        speaks = (trust.is_witness & (kin == np.arange(len(kin))))[source]
        cover = coverage(spans.start[speaks], spans.end[speaks], corpus.n_tokens)
        self.is_touched = most(cover, (spans.start, spans.end, spans.label)) > trust.is_witness[kin[source]]
        touched, typed = np.zeros((2, *shape)), self.span_type != OPEN
        np.add.at(touched, (1 * self.is_touched[typed], source[typed], self.span_type[typed]), 1)
        self.vouches = 1.0 * (trust.kind == JUDGE)[:, None] * (touched[1] > _CONFIRMED * touched.sum(axis=0))

    def score(self, block: Block, turn: int) -> None:
        corpus, lengths, shift = self.corpus, np.diff(block.offsets), block.tokens.start
        pairs = block.pair_offsets[:-1] + turn
        has_one = pairs < block.pair_offsets[1:]
        source = np.where(has_one, block.pair_source[np.where(has_one, pairs, 0)], OPEN)
        rest = block.without(np.where(has_one, self.kin[source], OPEN), self.kin, self.assembly.data.cells)
        has_witness = np.diff(offsets_of(self.trust.is_witness[rest.pair_source])[rest.pair_offsets]) > 0
        is_scored = np.isin(np.arange(len(block.pair_source)), pairs[has_one])
        # [(has gold, has a witness, source), token]
        cell = np.repeat([corpus.is_reviewed[block.records], has_witness, source], lengths, axis=1)

        def own(marks_pair: Ints) -> Ints:
            base = corpus.pair_offsets[block.records.start]
            first, stop = np.searchsorted(marks_pair, [base, base + len(is_scored)])
            return first + np.flatnonzero(is_scored[marks_pair[first:stop] - base])

        gaps, chosen = corpus.gaps[own(corpus.gaps.pair)], own(corpus.spans.pair)
        judged = (cell[2] != OPEN) & (coverage(gaps.start - shift, gaps.end - shift, block.n_tokens) == 0)
        chosen = chosen[self.span_type[chosen] != OPEN]
        mine = (corpus.spans.start[chosen] - shift, corpus.spans.end[chosen] - shift, self.span_type[chosen])
        vouching = readers(ballots_of(rest, self.trust.meanings), self.vouches)
        is_checked = self.is_touched[chosen] | (most(vouching, mine) > 0)

        def seen(path: Ints) -> Spans:
            start, end, kind = spans_of(path)
            kept = judged[start] & self.in_scope[cell[2, start], kind]
            return start[kept], end[kept], kind[kept]

        def add(tally: Floats, spans: Spans, counts: np.ndarray | int = 1) -> None:
            np.add.at(tally, (*cell[:, spans[0]], spans[2]), counts)

        scores = block_scores(rest, self.assembly.evidence, len(self.steps)) + tie_breaker(len(self.steps))
        path, gold = viterbi(scores, self.steps, block.offsets), np.where(cell[0], corpus.gold[block.tokens], 0)
        others, consensus, true = seen(path), seen(self.consensus[block.tokens]), seen(gold)
        by_others, by_consensus, by_gold = (_outcomes(mine, each)[0] == RIGHT for each in (others, consensus, true))
        counts = 1, ~is_checked, ~is_checked & by_consensus, is_checked & by_others, is_checked & by_consensus, by_gold
        for tally, each in zip(self.tallies, counts, strict=False):
            add(tally, mine, each)
        for tally, spans in zip(self.tallies[-3:], (others, consensus, true), strict=True):
            add(tally, spans)
        is_told = is_checked | (cell[0, mine[0]] > 0)
        reference = seen(np.where(cell[0], gold, path * cell[1]))
        self._sort(mine, is_told, reference, spans_of(self.final[block.tokens]), cell[2])

    def _sort(self, mine: Spans, is_told: np.ndarray, theirs: Spans, agreed: Spans, source: Ints) -> None:
        """Give an outcome to each of its spans of which something `is_told`, and count the spans that it missed."""
        outcome, true = _outcomes(mine, theirs)
        upheld = _outcomes(mine, agreed)[0] == RIGHT
        outcome[upheld], true[upheld] = RIGHT, mine[2][upheld]
        columns = (column[is_told].tolist() for column in (source[mine[0]], outcome, true, mine[2]))
        self.outcomes.update(zip(*columns, strict=True))
        missed = ~_overlapped(theirs[0], theirs[1], mine)[1] & _overlapped(theirs[0], theirs[1], agreed)[1]
        each = zip(source[theirs[0][missed]].tolist(), theirs[2][missed].tolist(), strict=True)
        self.outcomes.update((own, MISSED, kind, NO_SPAN) for own, kind in each)
