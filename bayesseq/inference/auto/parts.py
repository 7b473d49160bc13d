"""`auto`: BSC-seq on profiled sources, held in place by a weighted vote.

Each source's likelihood is raised to a power, the vote stays in as evidence, and the counts expected under the vote
join the priors. None of those changes during the fit, so it is still coordinate ascent on one bound.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.dataset.corpus import Whole
from bayesseq.inference.auto.profiles import Profiles, profile
from bayesseq.inference.auto.weighted_vote import AutoSettings, by_kind, overall, table_powers
from bayesseq.inference.factors.annotators import Learned
from bayesseq.inference.factors.words import VIEWS
from bayesseq.inference.settings import Settings

_MOSTLY = 0.75
_ENOUGH_SPANS = 700
_ENOUGH_ALIKE = 40
"""Spans of one type from one source. With fewer, a source's table mostly learns its own slips."""
_PHRASE = 3.0
"""The mean span length, in tokens, at which the views of a word have faded out."""


class Auto(NamedTuple):
    """What `auto` adds to BSC-seq."""

    profiles: Profiles
    settings: AutoSettings
    meanings: Floats

    @classmethod
    def of(cls, corpus: Whole, settings: Settings, meanings: Floats, learned: Learned) -> Auto:
        """As a model `learned` it, or else from the corpus."""
        if learned:
            return cls.stored(learned, len(corpus.schema.sources))
        profiles = profile(corpus, meanings, dict(settings.kinds))
        chosen = DEFAULTS.for_little_data(_scarcity(corpus, profiles))
        chosen = chosen.led_by_gold() if gold_leads(corpus) else chosen
        return cls(profiles, chosen, meanings)

    @classmethod
    def stored(cls, learned: Learned, n_sources: int) -> Auto:
        given = {
            name.removeprefix("auto."): array.tolist() for name, array in learned.items() if name.startswith("auto.")
        }
        values: dict[str, Any] = {name: tuple(value) if len(value) > 1 else value[0] for name, value in given.items()}
        return cls(Profiles.from_arrays(learned, n_sources), AutoSettings(**values), learned["meanings"])

    def arrays(self) -> dict[str, np.ndarray]:
        own = {
            f"auto.{name}": np.array(value, dtype=np.float64, ndmin=1) for name, value in vars(self.settings).items()
        }
        return self.profiles.arrays() | own

    @property
    def source_powers(self) -> Floats:
        return table_powers(self.profiles, self.settings)

    @property
    def word_power(self) -> float:
        """What the lower-case view gets, the words themselves give up."""
        return overall(self.settings.words, self.profiles) - self.view_powers.get("lower", 0)

    @property
    def view_powers(self) -> dict[str, float]:
        """Of the views in `words.VIEWS` that are used. Spelling tells names, not long phrases."""
        share = float(np.clip(_PHRASE - self.profiles.span_length[0], 0, 1))
        powers = {name: share * overall(getattr(self.settings, name), self.profiles) for name in VIEWS}
        return {name: power for name, power in powers.items() if power}

    @property
    def temperature(self) -> float:
        """A long span has many ways to be slightly wrong, which already spread its probability."""
        return min(1.0, overall(self.settings.temperature, self.profiles) * self.profiles.span_length[0] ** 0.28)

    @property
    def warm_up(self) -> int:
        """Iterations of IBCC in the start. They would undo the vote's care for rules, so it takes mostly judges."""
        return round(self.settings.warm_up) if overall((1, 0), self.profiles) > _MOSTLY else 0

    def anchor_share(self, source: np.ndarray | None) -> Floats | float:
        """For the rows of a source table, given their `source`, or else for a table that all share."""
        if source is None:
            return overall(self.settings.anchor, self.profiles)
        return by_kind(self.settings.anchor, self.profiles)[source, None]


DEFAULTS = AutoSettings()


def _scarcity(corpus: Whole, profiles: Profiles) -> float:
    """From 0 to 1: how little there is to learn the tables from. Long phrases need more spans, and more judges each."""
    phrases = float(np.clip(profiles.span_length[0] - _PHRASE + 1, 0, 1))
    census = corpus.census
    answers = (census.answers.sum() + census.counted.sum()) / max(1, census.records)
    few_spans = 1 - census.spans.sum() / (_ENOUGH_SPANS * (1 + phrases))
    few_answers = max(2 * (1.6 - answers), phrases * (3.5 - answers) / 2)
    alike = np.square(census.spans, dtype=np.float64).sum() / max(1, census.spans.sum())  # the mean over spans
    thinly_spread = 1.5 * (1 - alike / _ENOUGH_ALIKE)
    return float(np.clip(max(few_spans, few_answers, thinly_spread), 0, 1))


def gold_leads(corpus: Whole) -> bool:
    """Where most answers are in other tag sets a vote is a poor guide, and any gold should lead instead."""
    answers = corpus.census.answers
    return bool(2 * answers[corpus.schema.foreign].sum() > answers.sum() and corpus.census.gold_tokens)
