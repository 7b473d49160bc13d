"""The consensus of a model with a tagger, where some records have no labels at all."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bayesseq.core.arrays import Floats, Ints
from bayesseq.core.labelling import Labelling, Spans
from bayesseq.dataset.blocks import Layout
from bayesseq.inference.agreement import Keeper
from bayesseq.inference.decode import Decoder
from bayesseq.inference.factors.base import Inferred
from bayesseq.inference.sweep import FixedScores
from bayesseq.kernels.chain import span_probabilities
from bayesseq.taggers.protocol import Opinion


class Deferring(Decoder):
    """Unlabelled records get what `predict` would give them, and the others what `model` decodes.

    The tagger's probabilities already hold its prior, so the model's chain on top of them would count that twice.
    """

    def __init__(self, model: Decoder, opinion: Callable[[], Opinion]) -> None:
        super().__init__(model.data, model.steps, model.evidence, model.keeper, 1.0)
        self.model, self.opinion, self.is_unread = model, opinion, self.layout.corpus.is_unlabelled

    @cached_property
    def tagger(self) -> Decoder:
        said = self.opinion()
        return Decoder(self.data, said.steps, [FixedScores(said.scores)], Keeper("nobody"), 1.0)

    @property
    def plain(self) -> Decoder:
        return self.model.plain

    def before_gold(self) -> Decoder | None:
        before = self.model.before_gold()
        return before and Deferring(before, self.opinion)

    def without_gold(self, records: Ints) -> Decoder:
        return Deferring(self.model.without_gold(records), self.opinion)

    def options(self, inferred: Inferred, least: float) -> Spans:
        return self.model.options(inferred, least)

    def lesson(self) -> Ints:
        return self.model.lesson()

    def tag_probabilities(self, inferred: Inferred) -> Floats:
        own = self.tagger.tag_probabilities(self.tagger.infer(inferred.block))
        return np.where(self.is_unread[inferred.block.tokens, None], own, self.model.tag_probabilities(inferred))

    def reported(self, inferred: Inferred, spans: Spans, probability: Floats) -> Floats:
        own = span_probabilities(self.tagger.infer(inferred.block).posterior, *spans)
        is_unread = self.is_unread[inferred.block.tokens][spans[0]]
        return np.where(is_unread, own, self.model.reported(inferred, spans, probability))

    def decode(self, layout: Layout, threshold: float | None = None) -> tuple[Labelling, set[tuple[int, str]]]:
        (theirs, repairs), own = self.model.decode(layout, threshold), self.tagger.decode(layout, threshold)[0]
        columns = [np.concatenate(pair) for pair in zip(vars(theirs).values(), vars(own).values(), strict=True)]
        kept = np.flatnonzero(np.concatenate([~self.is_unread[theirs.start], self.is_unread[own.start]]))
        kept = kept[np.argsort(columns[0][kept], kind="stable")]
        return Labelling(*(column[kept] for column in columns)), repairs
