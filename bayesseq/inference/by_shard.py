"""The decoder of a model with a tagger, for input that lies on disk. The tagger reads a shard at a time."""

from dataclasses import replace
from typing import Any

from bayesseq.core.arrays import expand, offsets_of
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.decode import Decoder
from bayesseq.inference.tagging import Tagging
from bayesseq.support.memory import Last


class ByShard(Decoder):
    """By itself it is the decoder without the tagger. The one that gives a shard's spans comes from `on`."""

    def __init__(self, model: Any, data: Dataset) -> None:
        self.untagged = untagged = replace(model, tagging=None).decoder(data)
        super().__init__(data, untagged.steps, untagged.evidence, untagged.keeper, 1.0)
        self.model, self.vocabulary, self._last = model, data.vocabulary, Last[Decoder]()

    @property
    def plain(self) -> Decoder:
        return self.untagged.plain

    def before_gold(self) -> Decoder | None:
        return self.untagged.before_gold()

    def on(self, shard: int) -> Decoder:
        def made() -> Decoder:
            part = self.data.alone(shard, self.vocabulary)
            return replace(self.model, tagging=_with_folds(self.model.tagging, part, shard)).decoder(part)

        return self._last.get(shard, made)


def _with_folds(tagging: Tagging, part: Dataset, shard: int) -> Tagging:
    """The tagger would echo the errors of the records that it learned from, so those get what the folds said."""
    if not tagging.sampled or not tagging.predicted or tagging.sampled[0] != part.name:
        return replace(tagging, predicted=None)
    corpus, (sample, said), numbers = part.whole().corpus, tagging.predicted, tagging.sampled[1]
    own, rows = replace(tagging, predicted=None).opinion(corpus), slice(*numbers.searchsorted(part.starts[shard:][:2]))
    records, theirs = numbers[rows] - part.starts[shard], slice(*offsets_of(sample.lengths)[[rows.start, rows.stop]])
    tokens = expand(corpus.offsets[records], corpus.offsets[records + 1])
    own.probabilities[tokens], own.scores[tokens] = said.probabilities[theirs], said.scores[theirs]
    return replace(tagging, predicted=(corpus, own))
