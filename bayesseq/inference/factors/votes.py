"""The sources' tags as a simple vote."""

from typing import Self

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.core.schema import Schema
from bayesseq.dataset import tag_sets
from bayesseq.dataset.blocks import Block
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.factors.base import Learned, Setup, saved
from bayesseq.inference.factors.sources import CellScores
from bayesseq.inference.priors import vote_scores, vote_shares


def meanings_in(learned: Learned, schema: Schema) -> Floats:
    """[source, label that is no target type, type], as a model saved them; see `tag_sets.meanings`."""
    n_types = len(schema.types)
    return saved(learned, "meanings", len(schema.sources), len(schema.labels) - n_types, n_types)


class Votes(CellScores):
    """Sources that all have one fixed accuracy. A token that nobody judged gets one vote for O."""

    def __init__(self, data: Dataset, meanings: Floats) -> None:
        super().__init__(data)
        self.meanings, self._one_vote = meanings, vote_scores(np.eye(1, self.schema.n_tags))
        self.set_votes(lambda source, tag: vote_scores(vote_shares(source, tag, meanings)))

    @classmethod
    def of(cls, setup: Setup) -> Self:
        data = setup.data
        return cls(data, meanings_in(setup.learned, data.schema) if setup.learned else tag_sets.meanings(data))

    def add_scores(self, block: Block, scores: Floats) -> None:
        super().add_scores(block, scores)
        scores[block.unjudged] += self._one_vote

    def arrays(self) -> dict[str, np.ndarray]:
        return {"meanings": self.meanings}
