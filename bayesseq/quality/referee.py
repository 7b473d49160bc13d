"""Each source's spans against what the other sources imply, so that none is scored on a consensus that it made."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, coverage, offsets_of
from bayesseq.core.labelling import Labelling, spans_of
from bayesseq.dataset.blocks import Block, Layout
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.vote import trust_in
from bayesseq.inference.decode import tie_breaker
from bayesseq.inference.sweep import block_scores
from bayesseq.kernels.chain import forward_backward, span_probabilities, viterbi
from bayesseq.kernels.thresholds import LOWEST, candidates_above
from bayesseq.support import progress

OUTCOMES = ("right", "other type", "too short", "too long", "shifted", "invented", "missed")
RIGHT, OTHER_TYPE, TOO_SHORT, TOO_LONG, SHIFTED, INVENTED, MISSED = range(len(OUTCOMES))
NO_SPAN = -1
_POWERS = (0.16, 0.55, 0.4)
"""Of the others' posterior, for the doubtful figure, the middling one, and the one that allows for its own doubt."""


@dataclass(eq=False)
class Tallies:
    """Over the records in which a source has a witness: gold, or another source that is heard and is not its kin.

    The first axis of `matched` and `expected` is the power of the others' posterior, in `_POWERS`.
    """

    marked: Floats
    """[source, type]"""
    matched: Floats
    """[3, source, type]: the expected number of its spans that are exactly right."""
    expected: Floats
    """[3, source, type]: the expected number of true spans on the tokens that it judged."""
    certain: Floats
    """[source, type]: the sum of the squared probabilities of those spans, under the last posterior."""
    outcomes: Counter[tuple[int, int, int, int]] = field(default_factory=Counter)
    """By (source, outcome, true type, its type). An error counts only if the consensus, too, goes against it."""


def hold_out(layout: Layout, assembly: Assembly, kin: Ints, consensus: Labelling) -> Tallies:
    """`assembly` is a fitted `auto`. Sources with the same number in `kin` are left out together.

    The nth pass over a block leaves out the nth source of each record, so the cost follows the answers.
    """
    referee = _Referee(layout, assembly, kin, consensus)
    for block in progress.track(layout.blocks, "Rating the sources", len(layout.blocks)):
        for turn in range(int(np.diff(block.pair_offsets).max(initial=0))):
            referee.score(block, turn)
    tallies = referee.tallies
    # A flawless source would match only this share of an unsure reference. The last figure allows for that.
    attainable = (tallies.certain + 1) / (tallies.expected[2] + 1)
    most = np.maximum(np.minimum(tallies.marked, tallies.expected[2]), tallies.matched[2])
    tallies.matched[2] = np.minimum(tallies.matched[2] / attainable, most)
    return tallies


def _overlapped(starts: Ints, ends: Ints, others: tuple[Ints, ...]) -> tuple[Ints, np.ndarray]:
    """For each range, the first of the flat, sorted `others` that ends after its start, and whether they overlap."""
    first = np.searchsorted(others[1], starts, side="right")
    return first, np.append(others[0], np.iinfo(np.int64).max)[first] < ends


class _Referee:
    def __init__(self, layout: Layout, assembly: Assembly, kin: Ints, consensus: Labelling) -> None:
        trust = trust_in(assembly)
        self.assembly, self.kin, self.corpus = assembly, kin, layout.corpus
        self.consensus = (consensus.start, consensus.end, consensus.type)
        self.heard = trust.is_witness
        self.steps = assembly.transitions.legal_steps()

        shape = (len(kin), len(self.corpus.schema.types))
        self.tallies = Tallies(np.zeros(shape), np.zeros((3, *shape)), np.zeros((3, *shape)), np.zeros(shape))
        spans, n_types = self.corpus.spans, shape[1]
        self.span_type = spans.label.copy()
        if (foreign := spans.label >= n_types).any():
            meant = trust.meanings[self.corpus.pair_source[spans.pair[foreign]], spans.label[foreign] - n_types]
            self.span_type[foreign] = np.where(meant.any(axis=1), meant.argmax(axis=1), OPEN)

    def score(self, block: Block, turn: int) -> None:
        corpus, tallies, lengths = self.corpus, self.tallies, np.diff(block.offsets)
        pairs = block.pair_offsets[:-1] + turn
        has_one = pairs < block.pair_offsets[1:]
        source = np.where(has_one, block.pair_source[np.where(has_one, pairs, 0)], OPEN)
        rest = block.without(np.where(has_one, self.kin[source], OPEN), self.kin, self.assembly.data.cells)
        heard = np.diff(offsets_of(self.heard[rest.pair_source])[rest.pair_offsets])
        witnessed = has_one & ((heard > 0) | (np.diff(np.searchsorted(block.gold_token, block.offsets)) == lengths))
        is_scored = np.zeros(len(block.pair_source), dtype=np.bool_)
        is_scored[pairs[witnessed]] = True

        def own(marks_pair: Ints) -> Ints:
            base = corpus.pair_offsets[block.records.start]
            first, stop = np.searchsorted(marks_pair, [base, base + len(is_scored)])
            return first + np.flatnonzero(is_scored[marks_pair[first:stop] - base])

        shift, gaps = block.tokens.start, corpus.gaps[own(corpus.gaps.pair)]
        judged = np.repeat(witnessed, lengths) & (coverage(gaps.start - shift, gaps.end - shift, block.n_tokens) == 0)
        token_source = np.repeat(source, lengths)
        chosen = own(corpus.spans.pair)
        chosen = chosen[self.span_type[chosen] != OPEN]
        mine = (corpus.spans.start[chosen] - shift, corpus.spans.end[chosen] - shift, self.span_type[chosen])
        cells = (token_source[mine[0]], mine[2])
        np.add.at(tallies.marked, cells, 1)

        scores = block_scores(rest, self.assembly.evidence, len(self.steps))
        filled = np.flatnonzero(lengths)
        for number, power in enumerate(_POWERS if len(filled) else ()):
            posterior = forward_backward(power * scores, power * self.steps, block.offsets, spans=True)
            np.add.at(tallies.matched[number], cells, span_probabilities(posterior, *mine))
            begins = np.add.reduceat(posterior.marginals[:, 1::2] * judged[:, None], block.offsets[filled])
            np.add.at(tallies.expected[number], source[filled], begins)
            if number == 2:
                start, _, kind, probability = candidates_above(posterior, LOWEST)
                np.add.at(tallies.certain, (token_source[start], kind), probability**2 * judged[start])
        theirs = spans_of(viterbi(scores + tie_breaker(len(self.steps)), self.steps, block.offsets))
        self._sort(mine, tuple(column[judged[theirs[0]]] for column in theirs), token_source, shift)

    def _sort(self, mine: tuple[Ints, ...], theirs: tuple[Ints, ...], token_source: Ints, shift: int) -> None:
        """Give each of the source's spans its outcome, and count the others' spans that it missed."""
        within = slice(*np.searchsorted(self.consensus[0], [shift, shift + len(token_source)]))
        agreed = (self.consensus[0][within] - shift, self.consensus[1][within] - shift, self.consensus[2][within])
        start, end, given = mine

        def outcomes(reference: tuple[Ints, ...]) -> tuple[Ints, Ints]:
            first, overlaps = _overlapped(start, end, reference)
            a, b, true = (np.append(column, NO_SPAN)[first] for column in reference)
            same = (a == start) & (b == end)
            cases = [~overlaps, same & (true == given), same, (a <= start) & (end <= b), (start <= a) & (b <= end)]
            outcome = np.select(cases, [INVENTED, RIGHT, OTHER_TYPE, TOO_SHORT, TOO_LONG], SHIFTED)
            return outcome, np.where(overlaps, true, NO_SPAN)

        outcome, true = outcomes(theirs)
        upheld = outcomes(agreed)[0] == RIGHT
        outcome[upheld], true[upheld] = RIGHT, given[upheld]
        missed = ~_overlapped(theirs[0], theirs[1], mine)[1] & _overlapped(theirs[0], theirs[1], agreed)[1]
        self.tallies.outcomes.update(
            zip(*(c.tolist() for c in (token_source[start], outcome, true, given)), strict=True)
        )
        each = zip(token_source[theirs[0][missed]].tolist(), theirs[2][missed].tolist(), strict=True)
        self.tallies.outcomes.update((source, MISSED, kind, NO_SPAN) for source, kind in each)
