"""The scores of the weighted vote that starts `auto` and keeps it from drifting, and the settings of that model.

docs/auto.md gives the method, and what each setting is worth.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesseq.core.arrays import Floats, Ints
from bayesseq.inference.auto.profiles import RULE, Profiles
from bayesseq.inference.priors import vote_shares


@dataclass(frozen=True)
class AutoSettings:
    """A pair is (for a judge, for a rule). A saved model keeps the values that it was fitted with."""

    mark: float = 4.9
    """The log odds that a mark of weight 1 gives its tag."""
    other_edge: float = 0.3
    """The share of that which goes to the same type's other tag."""
    silence: tuple[float, float] = (0.9, 0.3)
    """What an O takes from each type, in marks, times the source's recall to the power `recall_power`."""
    recall_power: float = 0.6
    unmarked: tuple[float, float] = (0.55, 0.24)
    """What every type is short of O before any source speaks, in marks."""
    warm_up: float = 2
    """Iterations of IBCC after the vote, if the sources are mostly judges."""
    vote: tuple[float, float] = (0.0, 0.4)
    """The power at which the vote stays in the model."""
    anchor: tuple[float, float] = (0.25, 0.5)
    """The counts expected under the vote, times this, join the priors."""
    likeness: tuple[float, float] = (0.0, 1.0)
    """The power of a source's weight. Judges who agree are mostly both right, and rules that agree are mostly kin."""
    tables: tuple[float, float] = (0.8, 0.85)
    """The power of a source's learned table, times its weight to the power 1.5."""
    words: tuple[float, float] = (1.2, 1.4)
    """The power of the words' likelihood."""
    lower: tuple[float, float] = (0.8, 0.0)
    """Likewise of the words in lower case."""
    shape: tuple[float, float] = (0.5, 0.0)
    """Likewise of their shapes. A rule's marks already follow spelling, so for rules these only echo it."""
    bias: tuple[float, float] = (0.12, 0.4)
    """Log odds added to every token in a span."""
    opening: tuple[float, float] = (0.7, 0.0)
    """Log odds taken from every span, times the log of the sources' mean span length."""
    temperature: tuple[float, float] = (0.28, 0.22)
    """The power to which the posterior is raised for the reported probabilities, if spans are one token long."""

    def for_little_data(self, scarcity: float) -> Self:
        """Moved by this share of the way to a plain vote, since the tables have too little to learn from."""
        plain = {"vote": (1.5, 1.5), "silence": (0.7, 0.15), "unmarked": (0.2, 0.1), "opening": (0.0, 0.0)}
        moved: dict[str, Any] = {
            name: tuple(now + scarcity * (end - now) for now, end in zip(getattr(self, name), ends, strict=True))
            for name, ends in plain.items()
        }
        return replace(self, **moved)

    def led_by_gold(self) -> Self:
        """Without what ties the model to the vote or tempers the sources."""
        return replace(
            self,
            vote=(0.0, 0.0),
            likeness=(0.0, 0.0),
            tables=(1.0, 1.0),
            words=(1.0, 1.0),
            lower=(0.0, 0.0),
            shape=(0.0, 0.0),
            bias=(0.0, 0.0),
            opening=(0.0, 0.0),
        )


def by_kind(pair: tuple[float, float], profiles: Profiles) -> Floats:
    """[source]"""
    return np.where(profiles.kind == RULE, pair[1], pair[0])


def overall(pair: tuple[float, float], profiles: Profiles) -> float:
    """The mean over sources, by their weight."""
    return float(np.average(by_kind(pair, profiles), weights=profiles.weight)) if profiles.weight.any() else pair[0]


def weights(profiles: Profiles, auto: AutoSettings) -> Floats:
    """[source]: what its vote counts."""
    return np.where(profiles.weight > 0, np.maximum(profiles.weight, 1e-9) ** by_kind(auto.likeness, profiles), 0)


def table_powers(profiles: Profiles, auto: AutoSettings) -> Floats:
    """[source]: the power of its likelihood."""
    return by_kind(auto.tables, profiles) * weights(profiles, auto) ** 1.5


def vote_table(source: Ints, tag: Ints, profiles: Profiles, meanings: Floats, auto: AutoSettings) -> Floats:
    """[row, true tag]: the log odds, against O, that `source` gives each true tag by saying `tag`."""
    scores = vote_shares(source, tag, meanings)
    begin, inside = scores[:, 1::2].copy(), scores[:, 2::2].copy()
    scores[:, 1::2] += auto.other_edge * inside
    scores[:, 2::2] += auto.other_edge * begin
    silence = by_kind(auto.silence, profiles)[:, None] * profiles.recall**auto.recall_power
    scores[:, 1:] -= scores[:, :1] * np.repeat(silence[source], 2, axis=1)
    scores[:, 0] = 0
    return auto.mark * weights(profiles, auto)[source, None] * scores


def prior_scores(n_tags: int, profiles: Profiles, auto: AutoSettings, *, kept: bool) -> Floats:
    """[tag]: the part of the vote that every token gets, in full or as `kept` in the model."""
    scores = np.full(
        n_tags, -auto.mark * overall(auto.unmarked, profiles) * (overall(auto.vote, profiles) if kept else 1)
    )
    if kept:
        scores += overall(auto.bias, profiles)
        scores[1::2] -= overall(auto.opening, profiles) * np.log(profiles.span_length[0])
    scores[0] = 0
    return scores
