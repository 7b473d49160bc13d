"""One shard of a result, decoded: its spans, and its records in the output format."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, span_ids
from bayesseq.core.labelling import by_record
from bayesseq.core.spans import Span, first_come
from bayesseq.core.tags import tag_names, write_tags
from bayesseq.formats.native_writer import output_record, token_probabilities
from bayesseq.inference.decode import Decoder
from bayesseq.support.memory import paused_collector
from bayesseq.support.notes import Notes


class Tally(NamedTuple):
    """What the summary needs of some pages."""

    spans: Counter[str]
    tokens: int
    unanswered: int
    unmarked: int
    """Spans that neither a source nor the gold gave."""
    with_gold: int
    taught: Ints
    """How many spans what the gold taught has added outside the gold, and how many it has removed."""
    beside: Ints
    """[source]: the spans of the consensus that start on tokens which it judged."""
    notes: Notes


class Found:
    """What one layer's decoder found in a shard."""

    def __init__(self, decoder: Decoder, shard: int, threshold: float | None) -> None:
        self.decoder, self.layout, self.nested = decoder, decoder.data.layout(shard), decoder.data.aside(shard)[0]
        self.corpus = corpus = self.layout.corpus
        self.threshold = threshold
        self.labelling, self.repairs = decoder.decode(self.layout, threshold)
        self.spans = list(by_record(self.labelling, corpus.offsets, corpus.schema.types))

    def marginals(self) -> Iterator[Floats]:
        for inferred in self.decoder.posteriors(self.layout):
            yield from np.split(self.decoder.tag_probabilities(inferred), inferred.block.offsets[1:-1])

    def unmarked(self, size: int) -> int:
        """In the first `size` records. A label that is no target type may stand for any."""
        found, given, corpus = self.labelling, self.corpus.spans, self.corpus
        n_types, unknown = len(corpus.schema.types), np.full(len(found.start), len(corpus.schema.types))
        ids = span_ids(
            np.concatenate([found.start, found.start, given.start]),
            np.concatenate([found.end, found.end, given.end]),
            np.concatenate([found.type, unknown, np.minimum(given.label, n_types)]),
        )[0]
        is_given = np.isin(ids[: 2 * len(unknown)], ids[2 * len(unknown) :]).reshape(2, -1).any(axis=0)
        return int((~is_given & (corpus.gold[found.start] == OPEN) & (found.start < corpus.offsets[size])).sum())

    def taught(self, size: int) -> Ints:
        """See `Tally`. It is about the first `size` records."""
        if not (before := self.decoder.before_gold()):
            return np.zeros(2, dtype=np.int64)
        new, old, corpus = self.labelling, before.decode(self.layout, self.threshold)[0], self.corpus
        spans = np.concatenate([(each.start, each.end, each.type) for each in (new, old)], axis=1)
        ids = span_ids(*spans)[0]
        is_changed = (np.bincount(ids)[ids] == 1) & (spans[0] < corpus.offsets[size])
        return np.array([each.sum() for each in np.split(is_changed, [len(new.start)])])

    def beside(self) -> Ints:
        corpus, before, gaps = self.corpus, self.labelling.start.searchsorted, self.corpus.gaps
        in_pair = np.diff(before(corpus.offsets))[corpus.pair_record]
        np.subtract.at(in_pair, gaps.pair, before(gaps.end) - before(gaps.start))
        return np.bincount(corpus.pair_source, in_pair, len(corpus.schema.sources)).astype(np.int64)


class Page:
    def __init__(self, decoders: Sequence[Decoder], shard: int, size: int, threshold: float | None) -> None:
        """The shard may end with records that only informed the fit; `size` leaves them out."""
        with paused_collector():
            self.layers = [Found(decoder, shard, threshold) for decoder in decoders]
        self.corpus, self.size, self._threshold = self.layers[0].corpus, size, threshold or 0.0

    def spans_in(self, index: int) -> tuple[Sequence[Span], Sequence[float], Sequence[Span]]:
        """A record's spans in token indices, their probabilities, and those of them that make its tags."""
        spans, probabilities = self.layers[0].spans[index]
        if len(self.layers) == 1 and index not in self.layers[0].nested:
            return spans, probabilities, spans
        found = {span: p for layer in self.layers for span, p in zip(*layer.spans[index], strict=True)}
        for layer in self.layers:
            for span, probability in layer.nested.get(index, {}).items():
                if probability >= self._threshold:
                    found.setdefault(span, probability)
        flat = list(first_come(found, int(self.corpus.lengths[index])))
        return sorted(found), [found[span] for span in sorted(found)], flat

    def record(self, index: int) -> dict[str, Any]:
        return output_record(self.corpus.records[index], *self.spans_in(index), reviewed=self.is_reviewed[index])

    @cached_property
    def is_reviewed(self) -> list[bool]:
        """[record]: whether the gold decided all of it."""
        return np.all([layer.corpus.is_reviewed for layer in self.layers], axis=0).tolist()

    def unreviewed(self) -> Ints:
        """The records that have no gold at all."""
        return np.flatnonzero(~np.any([layer.corpus.gold_tokens()[: self.size] for layer in self.layers], axis=0))

    def tags(self) -> list[list[str]]:
        lengths = self.corpus.lengths.tolist()
        return [write_tags(self.spans_in(index)[2], lengths[index]) for index in range(self.size)]

    def marginals(self) -> Iterator[Floats]:
        """As in the tags, a later layer has a token only where the earlier ones say O."""
        for first, *others in islice(zip(*(layer.marginals() for layer in self.layers), strict=True), self.size):
            for other in others:
                first = np.hstack([first[:, :1] * other[:, :1], first[:, 1:], first[:, :1] * other[:, 1:]])
            yield first

    def records(self, probabilities: bool) -> Iterator[dict[str, Any]]:
        records = map(self.record, range(self.size))
        if not probabilities:
            return records
        tags = tag_names([name for layer in self.layers for name in layer.corpus.schema.types])
        pairs = zip(records, self.marginals(), strict=True)
        return (record | {"probabilities": token_probabilities(marginals, tags)} for record, marginals in pairs)

    def tally(self) -> Tally:
        corpus, size, notes = self.corpus, self.size, Notes()
        for record, what in sorted(set().union(*(layer.repairs for layer in self.layers))):
            notes.repair(what, corpus.records[record].where)
        answered = np.union1d(corpus.pair_record, corpus.counts.record)
        spans = Counter(span[2] for index in range(size) for span in self.spans_in(index)[0])
        unanswered, unmarked = size - int((answered < size).sum()), sum(layer.unmarked(size) for layer in self.layers)
        with_gold = size - len(self.unreviewed()) if corpus.census.gold_tokens else 0
        taught = np.sum([layer.taught(size) for layer in self.layers], axis=0)
        return Tally(
            spans, int(corpus.offsets[size]), unanswered, unmarked, with_gold, taught, self.layers[0].beside(), notes
        )
