"""A fitted model with a tagger among its sources."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.dataset.blocks import Block, Layout
from bayesseq.dataset.corpus import Corpus
from bayesseq.inference.agreement import kept_tags
from bayesseq.inference.decode import Decoder
from bayesseq.inference.evidence import Evidence, Gold, block_scores, record_evidence
from bayesseq.inference.factors.soft_source import SoftSource
from bayesseq.inference.model import Model
from bayesseq.inference.vb import History
from bayesseq.support.errors import InputError, UsageError
from bayesseq.taggers.protocol import Opinion, safe_log


@dataclass(frozen=True)
class Blend:
    """The consensus is the model's posterior to the power `crowd`, times the tagger's to the power `tagger`."""

    crowd: float = 0.3
    tagger: float = 0.7
    sequential: bool = False
    """Whether the tagger's table is `seq` or `cm`."""


class _Blended(Evidence):
    def __init__(self, evidence: list[Evidence], opinion: Opinion, blend: Blend) -> None:
        self.evidence, self.opinion, self.blend = evidence, opinion, blend

    def add_scores(self, block: Block, scores: Floats) -> None:
        blended = self.blend.crowd * block_scores(block, self.evidence, scores.shape[1])
        if self.blend.tagger:
            blended += self.blend.tagger * self.opinion.scores[block.tokens]
            # Where no source spoke, the model's word counts would only blur the tagger.
            blended[block.unjudged] = safe_log(self.opinion.probabilities[block.tokens][block.unjudged])
        scores += blended


def _no_tagger() -> Any:
    raise UsageError("this model was saved with a tagger of your own. Load that, and pass it as tagger=.")


@dataclass(frozen=True, eq=False)
class TaggedModel(Model):
    blend: Blend = Blend()
    make_tagger: Callable[[], Any] = _no_tagger
    predicted: tuple[Corpus, Opinion] | None = None
    """The corpus of the fit, with what the tagger said about it."""

    @classmethod
    def from_model(
        cls,
        model: Model,
        learned: Mapping[str, np.ndarray],
        history: History,
        blend: Blend,
        corpus: Corpus,
        opinion: Opinion,
    ) -> TaggedModel:
        return cls(
            model.settings,
            model.schema,
            model.vocabulary,
            learned,
            history,
            model.agreement,
            model.sizes,
            blend,
            predicted=(corpus, opinion),
        )

    @cached_property
    def tagger(self) -> Any:
        """The tagger, trained on the whole consensus when it is first asked for."""
        return self.make_tagger()

    def with_tagger(self, tagger: Any) -> TaggedModel:
        if list(getattr(tagger, "tags", self.schema.tags)) != self.schema.tags:
            raise InputError(
                "the tagger's tags are not those of the model, so it is not the one that was saved with it."
            )
        return replace(self, make_tagger=lambda: tagger)

    def decoder(self, layout: Layout) -> Decoder:
        corpus, blend = layout.corpus, self.blend
        if self.predicted and self.predicted[0] is corpus:
            opinion = self.predicted[1]
        else:
            opinion = Opinion.of(self.tagger, [record.words() for record in corpus.records], self.schema.n_tags)
        assembly = self.assemble(layout)
        source = SoftSource(opinion.probabilities, sequential=blend.sequential, counts=self.learned["tagger.counts"])
        evidence: list[Evidence] = [_Blended([source, *assembly.evidence], opinion, blend), Gold()]
        evidence += filter(None, [record_evidence(assembly.evidence)])
        steps = blend.crowd * assembly.transitions.legal_steps() + (blend.tagger * opinion.steps if blend.tagger else 0)
        kept = kept_tags(corpus, self.agreement, idle_dissent=assembly.auto is None)
        return Decoder(layout, steps, evidence, kept)
