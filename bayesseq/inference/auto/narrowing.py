"""With many types, the chain of a record runs on the few that are in play there."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, InPlay, Ints, offsets_of
from bayesseq.dataset.blocks import Block
from bayesseq.inference.auto.vote import ballots_of
from bayesseq.inference.factors.base import Factor, Learned, Setup, saved
from bayesseq.support.folders import require

MANY_TYPES = 12
"""Up to this many, the whole chain costs little more."""
MUCH_WORK = 2**26
"""Tokens times tags squared. Under this the whole chain takes a moment, so nothing is approximated."""
_USUAL = 0.1
"""A word brings its commonest type into play if that is at least this share of its mentions."""
_KEY = "narrowing.usual"


@dataclass(frozen=True, eq=False)
class Narrowing(Factor):
    """A type is in play if a source or the gold marked it in the record, or if it is usual for one of its words.

    In a record that nobody answered, every type is.
    """

    usual: Ints
    """[known word]: a type, or `OPEN`."""
    meanings: Floats

    @classmethod
    def counted(cls, setup: Setup, meanings: Floats, words: Floats | None = None) -> list[Self]:
        """One for a new fit, if that is to have one. `words` is the counts of the last round, [word, tag]."""
        schema, tokens = setup.data.schema, setup.data.census.tokens
        if len(schema.types) <= MANY_TYPES or tokens * schema.n_tags**2 < MUCH_WORK or setup.settings.engine != "vb":
            return []
        if words is None:
            return [cls(np.zeros(0, np.int64), meanings)]
        mentions = words.sum(axis=1)
        word, tag = np.nonzero(words[:, 1:] > 0.99 * _USUAL * mentions[:, None])
        share = (words[word, tag + 1] / mentions[word]).round(4)  # so that the order of a sum breaks no tie
        usual, order = np.full(len(words), OPEN), np.argsort(share, kind="stable")[(share < _USUAL).sum() :]
        usual[word[order]] = tag[order] // 2
        return [cls(usual, meanings)]

    @classmethod
    def read(cls, learned: Learned, meanings: Floats) -> list[Self]:
        """That of a saved model, if it has one."""
        if not is_narrowed(learned):
            return []
        usual = saved(learned, _KEY, None, kind=np.int64, least=OPEN)
        require((usual < meanings.shape[2]).all(), f"bad value in {_KEY}")
        return [cls(usual, meanings)]

    def in_play(self, block: Block) -> InPlay | None:
        if block.needs_every_type:
            return None
        ballots, n_records = ballots_of(block, self.meanings), len(block.offsets) - 1
        record, known = np.repeat(np.arange(n_records), np.diff(block.offsets)), block.words < len(self.usual)
        is_in = np.zeros((n_records, self.meanings.shape[2] + 1), np.bool_)  # the last column takes `OPEN`
        is_in[np.diff(block.pair_offsets) == 0] = True
        is_in[record[ballots.start], ballots.type] = True
        is_in[record[known], self.usual[block.words[known]]] = True
        is_in[record[block.gold_token], (block.gold_tag - 1) // 2] = True
        records, types = np.nonzero(is_in[:, :-1])
        bounds = offsets_of(np.bincount(records, minlength=n_records))
        return InPlay(bounds[record], bounds[record + 1], np.ascontiguousarray(types))

    def arrays(self) -> dict[str, np.ndarray]:
        return {_KEY: self.usual}


def is_narrowed(learned: Learned) -> bool:
    return _KEY in learned
