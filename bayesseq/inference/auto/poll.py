"""The last step of `auto`: the chain sits beside the sources, with more seats the more data it has learned from."""

from functools import cached_property

import numpy as np

from bayesseq.core.arrays import Floats, Ints, spell
from bayesseq.core.labelling import Spans
from bayesseq.dataset.blocks import Block
from bayesseq.inference.auto.trust import Trust
from bayesseq.inference.auto.unanimity import keys_of, most
from bayesseq.inference.auto.vote import ballots_of
from bayesseq.kernels.vote import turnout


class Poll:
    """A probability is a share of all the votes, and the chain divides its own as its posterior does."""

    def __init__(self, block: Block, trust: Trust, is_decided: np.ndarray, lean: Floats | None) -> None:
        """On a token that `is_decided`, the chain knows what no vote does, and speaks alone.

        A label that may mean several types votes for them as the chain does in `lean`, [token, type].
        """
        self.block, self.trust, self.ballots = block, trust, ballots_of(block, trust.meanings, lean)
        said = (self.ballots.type >= 0) & (trust.weight[self.ballots.source] > 0)
        self.given: Spans = self.ballots.start[said], self.ballots.end[said], self.ballots.type[said]
        self.voter, amount = self.ballots.source[said], self.ballots.amount[said]
        self.voice, self._votes = amount * trust.weight[self.voter], amount * trust.mark[self.voter, self.given[2]]
        self._all = turnout(self.ballots, trust.mark, trust.silence)
        self._all += trust.doubt + trust.seats
        self.is_decided = is_decided

    @cached_property
    def _tally(self) -> tuple[Ints, np.ndarray]:
        """The sorted keys of the given spans, and the votes for each. A last one stands for all other spans."""
        keys, number = np.unique(keys_of(self.block, self._all.shape[1], self.given), return_inverse=True)
        return np.append(keys, -1), np.bincount(number, self._votes, len(keys) + 1)

    def of_spans(self, spans: Spans, chain: Floats) -> Floats:
        """[span], from what the `chain` gives each. A source votes for a span only by giving just that one."""
        (given, votes), keys = self._tally, keys_of(self.block, self._all.shape[1], spans)
        votes = votes[place := given[:-1].searchsorted(keys)] * (given[place] == keys)
        shares = (votes + self.trust.seats * chain) / most(self._all, spans)
        return np.where(most(self.is_decided, spans), chain, shares)

    def of_tags(self, chain: Floats) -> Floats:
        """[token, tag], from the marginals of the `chain`."""
        shares = self.trust.seats * chain
        np.add.at(shares, spell(*self.given), np.repeat(self._votes, self.given[1] - self.given[0]))
        shares[:, 1:] /= np.repeat(self._all, 2, axis=1)
        shares[:, 0] = np.maximum(1 - shares[:, 1:].sum(axis=1), 0)
        return np.where(self.is_decided[:, None], chain, shares)
