"""Decoding with an `auto` that was saved in format 1, 2 or 3. Nothing fits such a model any more.

It is BSC-seq with tempered likelihoods and a vote on each token. Each saved setting is a pair: for a judge, for a rule.
"""

from typing import Self

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints
from bayesseq.core.schema import Schema
from bayesseq.dataset.blocks import Block
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.auto.lexicon import VIEWS, view_classes
from bayesseq.inference.auto.trust import JUDGE, KINDS, RULE, kind_names
from bayesseq.inference.factors.base import Factor, Learned, Setup, saved
from bayesseq.inference.factors.count_sources import CountSources
from bayesseq.inference.factors.gold import Gold
from bayesseq.inference.factors.sources import CellScores, Sources
from bayesseq.inference.factors.votes import meanings_in
from bayesseq.inference.factors.words import Words
from bayesseq.inference.priors import Priors, vote_shares
from bayesseq.inference.recipe import Recipe
from bayesseq.inference.transitions import Markov
from bayesseq.support.folders import require


class Saved:
    """Such a model's account of its sources. One that it never saw is like their average."""

    def __init__(self, learned: Learned, schema: Schema) -> None:
        self.learned, self.n_tags, self.meanings = learned, schema.n_tags, meanings_in(learned, schema)
        kind = saved(learned, "profile.kind", None, kind=np.int64)
        weight, recall = (
            saved(learned, "profile.weight", len(kind)),
            saved(learned, "profile.recall", len(kind), len(schema.types)),
        )
        original = saved(learned, "profile.original", len(kind), kind=np.int64, least=OPEN)
        new, heard = len(schema.sources) - len(kind), weight > 0
        require(new >= 0 and (kind < len(KINDS)).all() and (original < len(kind)).all(), "bad profile")
        self.kind = np.pad(kind, (0, new), constant_values=RULE if 2 * (kind == RULE).sum() > heard.sum() else JUDGE)
        self.original = np.pad(original, (0, new), constant_values=OPEN)
        self.weight = np.pad(weight, (0, new), constant_values=weight[heard].mean() if heard.any() else 1.0)
        self.recall = np.vstack([recall, *[recall[heard].sum(axis=0) / max(1, heard.sum())] * new])
        self.voice = np.where(self.weight > 0, np.maximum(self.weight, 1e-9) ** self.by_kind("likeness"), 0)
        self.source_powers = self.by_kind("tables") * self.voice**1.5
        self.span_length = saved(learned, "profile.span_length", 1)[0]
        share = float(np.clip(3 - self.span_length, 0, 1))
        self.view_powers = {name: power for name in VIEWS if (power := share * self.overall(name))}
        self.word_power = self.overall("words") - self.view_powers.get("lower", 0)

    @classmethod
    def of(cls, learned: Learned, schema: Schema) -> Self | None:
        return cls(learned, schema) if is_legacy(learned) else None

    def setting(self, name: str, size: int = 1) -> Floats:
        return saved(self.learned, f"auto.{name}", size, least=-np.inf)

    def by_kind(self, name: str) -> Floats:
        return self.setting(name, 2)[(self.kind == RULE).astype(np.int64)]

    def overall(self, name: str) -> float:
        return float(
            np.average(self.by_kind(name), weights=self.weight) if self.weight.any() else self.setting(name, 2)[0]
        )

    def votes(self, source: Ints, tag: Ints) -> Floats:
        """[row, true tag]: the log odds, against O, that `source` gives each true tag by saying `tag`."""
        scores = vote_shares(source, tag, self.meanings)
        begin, inside = scores[:, 1::2].copy(), scores[:, 2::2].copy()
        scores[:, 1::2] += self.setting("other_edge") * inside
        scores[:, 2::2] += self.setting("other_edge") * begin
        silence = self.by_kind("silence")[:, None] * self.recall ** self.setting("recall_power")
        scores[:, 1:] -= scores[:, :1] * np.repeat(silence[source], 2, axis=1)
        scores[:, 0] = 0
        return self.setting("mark") * self.voice[source, None] * scores * self.by_kind("vote")[source, None]

    def bias(self) -> Floats:
        """[tag]: the part of the vote that every token gets."""
        scores = np.full(self.n_tags, -self.setting("mark")[0] * self.overall("unmarked") * self.overall("vote"))
        scores += self.overall("bias")
        scores[1::2] -= self.overall("opening") * np.log(self.span_length)
        scores[0] = 0
        return scores


def is_legacy(learned: Learned) -> bool:
    return "auto.mark" in learned


class _TokenVote(CellScores):
    def __init__(self, data: Dataset, model: Saved) -> None:
        super().__init__(data)
        self.bias, self.temperature = model.bias(), min(1.0, model.overall("temperature") * model.span_length**0.28)
        self.set_votes(model.votes)

    def add_scores(self, block: Block, scores: Floats) -> None:
        super().add_scores(block, scores)
        scores += self.bias


class _WordView(Words):
    def __init__(self, name: str, setup: Setup, power: float) -> None:
        self.name, (self.classes, n_classes) = name, view_classes(name, setup.data.vocabulary, setup.n_words)
        super().__init__(setup, n_classes, power)

    def _seen(self, block: Block) -> np.ndarray:
        return self.classes.take(block.words)


class _LegacyRecipe(Recipe):
    def evidence(self, setup: Setup) -> list[Factor]:
        model = Saved(setup.learned, setup.data.schema)
        return [
            Sources(setup, model.source_powers),
            _TokenVote(setup.data, model),
            Words(setup, setup.n_words, model.word_power),
            *(_WordView(name, setup, power) for name, power in model.view_powers.items()),
            *super().evidence(setup),
        ]

    def kinds(self, learned: Learned, data: Dataset) -> dict[str, str]:
        model = Saved(learned, data.schema)
        return kind_names(data.schema.sources, model.kind, model.original)


LEGACY = _LegacyRecipe("auto", Markov, (CountSources, Gold), "seq", Priors(), 0, idle_dissent=False)
