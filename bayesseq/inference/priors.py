"""Every prior, built here for all engines."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bayesseq.core.arrays import Floats, Ints
from bayesseq.core.labelling import VOTE_ACCURACY
from bayesseq.core.schema import Schema
from bayesseq.core.tags import legal_steps
from bayesseq.support.errors import UsageError, quote
from bayesseq.support.options import as_dict, number

_RANGE = (1e-6, 1e9)


def _checked(name: str, value: float, lowest: float) -> float:
    wanted = f"a number from {lowest:g} to {_RANGE[1]:g}"
    return number(f"the prior {name}", value, lambda x: lowest <= x <= _RANGE[1], wanted)


@dataclass(frozen=True)
class Priors:
    """Imagined counts that each table starts from. docs/models.md gives each model's defaults, and their places."""

    errors: float = 10.0
    """Shared evenly among a source's wrong tags. The right tag gets as much."""
    accuracy: float = 10.0
    """Added to the count of a source's right tag."""
    begin: float = 1.0
    """Multiplies the count of the right tag, where that is a B."""
    transitions: float = 1.0
    """For each legal step between hidden tags."""
    words: float = 0.3
    """For each word under each hidden tag."""

    def __post_init__(self) -> None:
        for field in fields(self):
            lowest = 0 if field.name == "accuracy" else _RANGE[0]
            object.__setattr__(self, field.name, _checked(field.name, getattr(self, field.name), lowest))

    def updated(self, changes: Self | Mapping[str, float] | None) -> Self:
        """These priors with some, or all, replaced."""
        if isinstance(changes, Priors):
            return changes
        names = [field.name for field in fields(self)]
        given = as_dict("priors", changes, '{"accuracy": 10}')
        for name in given:
            if name not in names:
                raise UsageError(f"there is no prior named {quote(name)}. Choose from {', '.join(names)}.")
        return replace(self, **given)


def transition_prior(priors: Priors, n_tags: int) -> Floats:
    """[previous tag, tag], zero where IOB2 forbids the step."""
    return np.where(legal_steps(n_tags), priors.transitions, 0.0)


def right_tag_prior(priors: Priors, n_tags: int) -> Floats:
    """[true tag]: `errors` plus `accuracy`, times `begin` for a B."""
    prior = np.full(n_tags, priors.errors + priors.accuracy)
    prior[1::2] *= priors.begin
    return prior


def confusion_prior(priors: Priors, schema: Schema, uses: NDArray[np.bool_]) -> Floats:
    """[source's tag, true tag] for a source whose tag set is the labels in `uses`.

    The right tag is the one with the true type's name. Where the source has none, its labels that
    name no type share that prior evenly, and the data decides among them.
    """
    right = (schema.namesakes & uses[:, None]).astype(np.float64)
    right[:, ~right.any(axis=0)] = (uses & ~schema.namesakes.any(axis=1))[:, None]
    right /= np.maximum(right.sum(axis=0), 1)
    share = np.zeros((schema.n_source_tags, schema.n_tags))
    share[0, 0] = 1
    share[1::2, 1::2] = share[2::2, 2::2] = right
    wrong = priors.errors / max(1, 2 * int(uses.sum()))
    prior = share * right_tag_prior(priors, schema.n_tags) + (1 - share) * wrong
    prior[1:][~np.repeat(uses, 2)] = 0
    return prior


def sequence_prior(confusion: Floats, previous: Ints, tag: Ints) -> Floats:
    """[row, true tag]: the `seq` prior of giving `tag` after `previous`, from a confusion prior.

    An I that cannot follow `previous` gets nothing. After O its share goes to the matching B, and
    inside a span to that span's I. So every `previous` has the same total as `confusion`.
    """
    prior = confusion[tag]
    opens = (previous == 0) & (tag % 2 == 1)
    prior[opens] += confusion[tag[opens] + 1]
    inside = (tag > 0) & (tag % 2 == 0)
    prior[inside] = confusion[2::2].sum(axis=0)
    prior[inside & (previous != tag) & (previous != tag - 1)] = 0
    return prior


def accuracy_prior(priors: Priors, n_tags: int) -> Floats:
    """[right or wrong, true tag]: the Beta prior of `cv`. Its column for O serves `acc` and `spam`."""
    return np.stack([right_tag_prior(priors, n_tags), np.full(n_tags, priors.errors)])


SPAM_PRIOR = 1.0
"""For each tag in the distribution that a spamming source draws from."""


def vote_shares(source: Ints, tag: Ints, meanings: Floats) -> Floats:
    """[row, true tag]: how the vote of `source` for `tag` is divided. See `tag_sets.meanings`."""
    n_tags = 2 * meanings.shape[2] + 1
    shares = (tag[:, None] == np.arange(n_tags)).astype(np.float64)
    for row in np.flatnonzero(tag >= n_tags):
        label, inside = divmod(tag[row] - n_tags, 2)
        shares[row, 1 + inside :: 2] = meanings[source[row], label]
    return shares


def vote_scores(shares: Floats) -> Floats:
    """[row, true tag]: the log likelihood of votes with these shares, under the fixed accuracy."""
    wrong = np.log((1 - VOTE_ACCURACY) / max(1, shares.shape[1] - 1))
    return wrong + shares * (np.log(VOTE_ACCURACY) - wrong)
