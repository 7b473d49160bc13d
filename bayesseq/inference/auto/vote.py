"""The sources' spans as a weighted vote, in which a span counts once however long it is."""

import numpy as np

from bayesseq.core.arrays import Floats, InPlay
from bayesseq.dataset.blocks import Block
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.rates import Tallies
from bayesseq.inference.auto.trust import Trust
from bayesseq.inference.factors.base import Factor
from bayesseq.kernels.vote import Ballots, add_vote, check_marks


def ballots_of(block: Block, meanings: Floats, lean: Floats | None = None) -> Ballots:
    """A label that is no target type gives each type its share in `meanings`, tilted by `lean`, [token, type]."""
    marks, mark_offsets, n_types = block.marks, block.mark_offsets, meanings.shape[2]
    source, kind, amount = block.pair_source.take(marks.pair), marks.label, marks.score
    if meanings.shape[1]:
        own, foreign = np.flatnonzero(kind < n_types), np.flatnonzero(kind >= n_types)
        shares = meanings[source[foreign], kind[foreign] - n_types]
        if lean is not None:
            tilted = shares * (lean[marks.start[foreign]] + 1e-200)
            shares = tilted * (shares.sum(axis=1) / np.maximum(tilted.sum(axis=1), 1e-300))[:, None]
        row, meant = np.nonzero(shares)
        order = np.argsort(marks.pair[taken := np.concatenate([own, foreign[row]])], kind="stable")
        kind = np.concatenate([kind[own], meant]).astype(kind.dtype)[order]
        amount = np.concatenate([amount[own], amount[foreign[row]] * shares[row, meant]]).astype(amount.dtype)[order]
        marks, source = marks[taken[order]], source[taken[order]]
        mark_offsets = marks.pair.searchsorted(block.pair_offsets)
    by_record = block.offsets, block.pair_offsets, block.pair_source, mark_offsets
    return Ballots(*by_record, source, marks.start, marks.end, kind, amount)


def _polled(block: Block, meanings: Floats) -> tuple[Ballots, InPlay]:
    return ballots_of(block, meanings), block.in_play or InPlay.every(block.n_tokens, meanings.shape[2])


class Vote(Factor):
    """It also saves all of the `Trust`."""

    def __init__(self, trust: Trust) -> None:
        self.trust, self.temperature = trust, trust.temperature

    def add_scores(self, block: Block, scores: Floats) -> None:
        own = self.trust
        add_vote(
            *_polled(block, own.meanings), own.mark, own.silence, own.unseen, own.doubt, own.edge, own.power, scores
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return self.trust.arrays()


def trust_in(assembly: Assembly) -> Trust:
    return next(factor.trust for factor in assembly.evidence if isinstance(factor, Vote))


class MarkCheck(Factor):
    """Collects the `Tallies`, and is no evidence."""

    def __init__(self, meanings: Floats) -> None:
        self.meanings = meanings

    def new_counts(self) -> Floats:
        return np.zeros((len(Tallies._fields), len(self.meanings), self.meanings.shape[2]))

    def collect(self, block: Block, marginals: Floats, counts: Floats) -> None:
        check_marks(*_polled(block, self.meanings), marginals, counts)
