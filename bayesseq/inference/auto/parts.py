"""What `auto` adds to BSC-seq: the profiles of the sources, the settings that follow from them, and the vote."""

from typing import Any, NamedTuple, Self

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.core.schema import Schema
from bayesseq.dataset import tag_sets
from bayesseq.dataset.blocks import Block
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.profiles import Profiles, profile
from bayesseq.inference.auto.views import VIEWS
from bayesseq.inference.auto.weighted_vote import AutoSettings, by_kind, overall, prior_scores, table_powers, vote_table
from bayesseq.inference.factors.base import Learned, saved
from bayesseq.inference.factors.sources import CellScores
from bayesseq.inference.factors.votes import meanings_in
from bayesseq.inference.settings import Settings
from bayesseq.inference.vb import gold_leads
from bayesseq.kernels.rows import add_by_record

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
    def of(cls, corpus: Dataset, settings: Settings) -> Self:
        meanings = tag_sets.meanings(corpus)
        profiles = profile(corpus, meanings, dict(settings.kinds))
        chosen = DEFAULTS.for_little_data(_scarcity(corpus, profiles))
        chosen = chosen.led_by_gold() if gold_leads(corpus) else chosen
        return cls(profiles, chosen, meanings)

    @classmethod
    def stored(cls, learned: Learned, schema: Schema) -> Self | None:
        """As a model learned it, if that is `auto`."""
        if "profile.kind" not in learned:
            return None
        values: dict[str, Any] = {}
        for name, default in vars(DEFAULTS).items():
            own = saved(learned, f"auto.{name}", np.size(default), least=-np.inf).tolist()
            values[name] = tuple(own) if len(own) > 1 else own[0]
        return cls(Profiles.from_arrays(learned, schema), AutoSettings(**values), meanings_in(learned, schema))

    def arrays(self) -> dict[str, np.ndarray]:
        own = {
            f"auto.{name}": np.array(value, dtype=np.float64, ndmin=1) for name, value in vars(self.settings).items()
        }
        return self.profiles.arrays() | own | {"meanings": self.meanings}

    @property
    def source_powers(self) -> Floats:
        return table_powers(self.profiles, self.settings)

    @property
    def word_power(self) -> float:
        """What the lower-case view gets, the words themselves give up."""
        return overall(self.settings.words, self.profiles) - self.view_powers.get("lower", 0)

    @property
    def view_powers(self) -> dict[str, float]:
        """Of the views in `views.VIEWS` that are used. Spelling tells names, not long phrases."""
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


def _scarcity(corpus: Dataset, profiles: Profiles) -> float:
    """From 0 to 1: how little there is to learn the tables from. Long phrases need more spans, and more judges each."""
    phrases = float(np.clip(profiles.span_length[0] - _PHRASE + 1, 0, 1))
    census = corpus.census
    answers = (census.answers.sum() + census.counted.sum()) / max(1, census.records)
    few_spans = 1 - census.spans.sum() / (_ENOUGH_SPANS * (1 + phrases))
    few_answers = max(2 * (1.6 - answers), phrases * (3.5 - answers) / 2)
    alike = np.square(census.spans, dtype=np.float64).sum() / max(1, census.spans.sum())  # the mean over spans
    thinly_spread = 1.5 * (1 - alike / _ENOUGH_ALIKE)
    return float(np.clip(max(few_spans, few_answers, thinly_spread), 0, 1))


class WeightedVote(CellScores):
    """In full it is the start. As `kept` it is one more factor, which also saves all of `auto`."""

    def __init__(self, data: Dataset, auto: Auto, *, kept: bool) -> None:
        super().__init__(data)
        self.auto, self.temperature, (profiles, settings, meanings) = auto, auto.temperature, auto
        power = by_kind(settings.vote, profiles) if kept else np.ones(self.n_sources)
        self.prior, self.is_heard = prior_scores(self.schema.n_tags, profiles, settings, kept=kept), power.any()
        if self.is_heard:
            self.set_votes(lambda k, tag: vote_table(k, tag, profiles, meanings, settings) * power[k, None])

    def add_scores(self, block: Block, scores: Floats) -> None:
        if self.is_heard:
            super().add_scores(block, scores)
        whole = block.offsets[[0, -1]]
        add_by_record(self._width, self.prior[None], whole, np.arange(2), np.zeros(1, dtype=np.int64), scores)

    def arrays(self) -> dict[str, np.ndarray]:
        return self.auto.arrays()


def vote_in(assembly: Assembly) -> WeightedVote:
    return next(factor for factor in assembly.evidence if isinstance(factor, WeightedVote))
