"""What the chain asks of each kind of evidence. docs/contributing.md shows how to add one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from bayesseq.core.arrays import Floats, InPlay, Ints
from bayesseq.dataset.blocks import Block
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.settings import Settings
from bayesseq.kernels.chain import Posterior
from bayesseq.support.folders import require

Learned = Mapping[str, Any]
"""A fitted model's arrays by name. A table has "NAME.counts", and a source table also "NAME.rows"."""


@dataclass(frozen=True, eq=False)
class Setup:
    """What a factor is made from."""

    data: Dataset
    settings: Settings
    learned: Learned
    """Empty in a new fit."""
    n_words: int
    """The model knows this many words of `data.vocabulary`. Those after them come from new records."""


def saved(learned: Learned, name: str, *shape: int | None, kind: type = np.float64, least: float = 0) -> Any:
    """A fitted model's array, or `None` in a new fit. The kernels trust their arrays, so it is checked here."""
    if not learned:
        return None
    array = learned[name]
    fits = array.ndim == len(shape) and all(size in (None, own) for size, own in zip(shape, array.shape, strict=True))
    require(fits and array.dtype == kind, f"bad shape of {name}")
    values = array if isinstance(array, np.ndarray) else array.data
    require(np.isfinite(values).all() and (values >= least).all(), f"bad value in {name}")
    return array


class Factor:
    """A likelihood for each token's hidden tag. One that learns nothing needs only `of` and `add_scores`.

    It is used on several threads and is copied to other processes, so only `update` may change it.
    """

    uses_words = False
    """Whether its arrays are about the vocabulary, which a saved model must then keep."""
    is_exact = True
    """Whether its updates are sure to raise the ELBO."""
    temperature = 1.0
    """The power to which it has the whole posterior raised for the reported probabilities."""

    @classmethod
    def of(cls, setup: Setup) -> Self | None:
        """The factor for this data, at its prior or at what was learned. `None` if it does not apply."""
        return cls()

    def in_play(self, block: Block) -> InPlay | None:
        """The only types that each record may have, if it rules the others out."""
        return None

    def add_scores(self, block: Block, scores: Floats) -> None:
        """Add the expected log likelihood to `scores`, [token, tag]."""

    def new_counts(self) -> Any:
        """Zeros for `collect` to add to."""
        return 0

    def collect(self, block: Block, marginals: Floats, counts: Any) -> None:
        """Add the block's expected counts, given `marginals`, [token, tag], to `counts`."""

    def totals(self, counts: Any) -> Any:
        """`counts` as an array or a tuple of arrays, which is added to those of other shards."""
        return counts

    def update(self, totals: Any) -> None:
        """Refit to the totals of all the blocks."""

    def tables(self) -> dict[str, Any]:
        """The `Dirichlets` that are learned, by name. Their counts are saved, and their KL terms enter the ELBO."""
        return {}

    def arrays(self) -> dict[str, np.ndarray]:
        """What is saved besides the tables."""
        return {}

    def penalty(self) -> float:
        """What that costs the ELBO."""
        return 0.0


@dataclass(frozen=True, eq=False)
class Inferred:
    """A block's posterior. A `RecordFactor` gives a subclass, with what it found."""

    block: Block
    scores: Floats
    posterior: Posterior
    memo: dict[object, Any] = field(default_factory=dict, init=False)
    """What a decoder has worked out from it, by that decoder."""

    def conditioned(self) -> Iterable[slice]:
        """The tokens of each record whose posterior is no longer a chain."""
        return ()

    def revise(self, steps: Floats, spans: tuple[Ints, Ints, Ints], probabilities: Floats) -> None:
        """Overwrite the probabilities of those `spans` (starts, ends, types) that lie in such records."""

    def repairs(self) -> Iterable[tuple[str, int]]:
        """What the user should know, each with the number of its record in the block."""
        return ()


class RecordFactor(Factor):
    """Evidence about a record as a whole. It conditions the chain that the others give. A model has at most one."""

    def condition(self, block: Block, scores: Floats, steps: Floats) -> Inferred:
        raise NotImplementedError

    def collect_conditioned(self, inferred: Any, counts: Any) -> None:
        """`collect`, from what its own `condition` gave."""
