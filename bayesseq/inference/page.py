"""One shard of a result, decoded: its spans, and its records in the output format."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, counter, numbered, span_ids
from bayesseq.core.labelling import Labelling, in_record_unit
from bayesseq.core.spans import Labels, Span, first_come
from bayesseq.core.tags import tag_names
from bayesseq.dataset.blocks import Block
from bayesseq.dataset.corpus import Corpus
from bayesseq.formats.native_writer import marked, output_record, token_probabilities
from bayesseq.formats.outgoing import CONSENSUS, Outgoing
from bayesseq.inference.decode import Decoder
from bayesseq.inference.sweep import over_blocks
from bayesseq.support import threads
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

    def __init__(self, decoder: Decoder, shard: int, threshold: float | None, name: str) -> None:
        """On disk the spans are kept under this `name`, so that every later pass finds them."""
        self._whole, self._shard, self.data = decoder, shard, decoder.data
        self.layout, self.nested, self.threshold = self.data.layout(shard), self.data.aside(shard)[0], threshold
        self.corpus, self._name = self.layout.corpus, f"{name}-{self.data.layer}-{shard}"

    @property
    def decoder(self) -> Decoder:
        return self._whole.on(self._shard)

    @cached_property
    def _decoded(self) -> tuple[Labelling, set[tuple[int, str]]]:
        return self.data.store.once(self._name, lambda: self.decoder.decode(self.layout, self.threshold))

    @property
    def labelling(self) -> Labelling:
        return self._decoded[0]

    @property
    def repairs(self) -> set[tuple[int, str]]:
        return self._decoded[1]

    def spans_in(self, index: int) -> tuple[list[Span], list[float]]:
        first, stop = self.corpus.offsets[index : index + 2].tolist()
        return self.labelling.within(first, stop, self.corpus.schema.types)

    def marginals(self) -> Iterator[Floats]:
        blocks = (replace(block, needs_every_type=True) for block in self.layout.blocks)
        for inferred in over_blocks(self.decoder.infer, blocks, self.decoder.evidence):
            yield from np.split(self.decoder.tag_probabilities(inferred), inferred.block.offsets[1:-1])

    def unmarked(self, size: int) -> int:
        """In the first `size` records. A label that is no target type may stand for any."""
        found, corpus, n_types = self.labelling, self.corpus, len(self.corpus.schema.types)

        def in_block(block: Block) -> np.ndarray:
            own, given = found[slice(*found.start.searchsorted([block.tokens.start, block.tokens.stop]))], block.marks
            own, starting = own.moved(-block.tokens.start), np.zeros((3, block.n_tokens), np.int32)
            starting[:, own.start] = own.end, own.type, np.arange(len(own.start))
            (end, kind, number), is_given = starting.take(given.start, axis=1), np.zeros(len(own.start), np.bool_)
            is_given[number[(given.end == end) & ((given.label == kind) | (given.label >= n_types))]] = True
            return is_given

        is_given = np.concatenate([np.zeros(0, np.bool_), *threads.in_order(in_block, self.layout.blocks)])
        return int((~is_given & (corpus.gold[found.start] == OPEN) & (found.start < corpus.offsets[size])).sum())

    def taught(self, size: int) -> Ints:
        """See `Tally`. It is about the first `size` records."""
        if not (self._whole.before_gold() and (before := self.decoder.before_gold())):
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
    def __init__(self, layers: Sequence[Found], shard: int, start: int, size: int) -> None:
        """It has `size` of the input's records, from `start` on. Any after them only informed the fit."""
        self.layers, self.shard, self.start, self.size = layers, shard, start, size
        self.corpus, self._threshold = layers[0].corpus, layers[0].threshold or 0.0

    def decoded(self) -> Self:
        """Decode it now, and not when its spans are first read."""
        for layer in self.layers:
            _ = layer.labelling
        return self

    @cached_property
    def corpora(self) -> list[Corpus]:
        """Each layer's numbers, for the input's records alone."""
        every = (replace(layer.corpus, records=()) for layer in self.layers)
        return [own if own.n_records == self.size else own.select(np.arange(self.size)) for own in every]

    def spans_in(self, index: int) -> tuple[Sequence[Span], Sequence[float], Sequence[Span]]:
        """A record's spans in token indices, their probabilities, and those of them that make its tags."""
        spans, probabilities = self.layers[0].spans_in(index)
        if len(self.layers) == 1 and index not in self.layers[0].nested:
            return spans, probabilities, spans
        found = {span: p for layer in self.layers for span, p in zip(*layer.spans_in(index), strict=True)}
        for layer in self.layers:
            for span, probability in layer.nested.get(index, {}).items():
                if probability >= self._threshold:
                    found.setdefault(span, probability)
        flat = list(first_come(found, int(self.corpus.lengths[index])))
        return sorted(found), [found[span] for span in sorted(found)], flat

    @cached_property
    def merged(self) -> tuple[Labelling, np.ndarray, list[str]]:
        """`spans_in` for all the records: their spans, which of those make the tags, and the types' names."""
        first, *later = self.layers
        corpus, own, labels = self.corpus, first.labelling, counter()
        numbered(corpus.schema.types, labels)
        mixed = {*first.nested}.union(*((*k.nested, *corpus.record_of(k.labelling.start).tolist()) for k in later))
        rows = []
        for index in mixed:
            (spans, probabilities, flat), base = self.spans_in(index), corpus.offsets[index]
            each, is_flat = zip(spans, probabilities, strict=True), set(flat).__contains__
            rows += [(base + span[0], base + span[1], labels[span[2]], p, is_flat(span)) for span, p in each]
        own = own[~np.isin(corpus.record_of(own.start), list(mixed))]
        columns: list[Any] = [*vars(own).values(), np.ones(len(own.start), np.bool_)]
        if rows:
            columns = list(map(np.append, columns, zip(*rows, strict=True)))
        order = np.argsort(columns[0], kind="stable")[: np.count_nonzero(columns[0] < corpus.offsets[self.size])]
        return Labelling(*columns[:4])[order], columns[4][order], list(labels)

    def record(self, index: int) -> dict[str, Any]:
        return output_record(self.corpus.records[index], *self.spans_in(index), reviewed=self.is_reviewed[index])

    @cached_property
    def is_reviewed(self) -> list[bool]:
        """[record]: whether the gold decided all of it."""
        return np.all([layer.corpus.is_reviewed for layer in self.layers], axis=0).tolist()

    def outgoing(self, index: int, *, to_review: bool, has_tagger: bool) -> Outgoing:
        """A record for a tool. One that nobody judged has no answer, unless a tagger gave it one."""
        record, (spans, probabilities, _) = self.corpus.records[index], self.spans_in(index)
        scores = dict(zip(in_record_unit(spans, record), probabilities, strict=True))
        answers = {} if index in self._silent and not has_tagger else {CONSENSUS: Labels(list(scores))}
        record = replace(record, fields=marked(record.fields, self.is_reviewed[index]))
        return Outgoing.of(record, answers, scores, to_review=to_review)

    @cached_property
    def _silent(self) -> set[int]:
        return set(self.corpus.unlabelled.tolist())

    def unreviewed(self) -> Ints:
        """The records that have no gold at all."""
        return np.flatnonzero(~np.any([layer.corpus.gold_tokens()[: self.size] for layer in self.layers], axis=0))

    def tags(self) -> list[list[str]]:
        (spans, is_flat, labels), offsets = self.merged, self.corpus.offsets[: self.size + 1].tolist()
        tags = np.array(tag_names(labels), object)[spans[is_flat].path(offsets[-1])].tolist()
        return [tags[first:stop] for first, stop in pairwise(offsets)]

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
        is_answered, (found, _, labels) = np.diff(corpus.pair_offsets) > 0, self.merged
        is_answered[corpus.counts.record] = True
        spans = +Counter(dict(zip(labels, np.bincount(found.type).tolist(), strict=False)))
        unanswered, unmarked = size - int(is_answered[:size].sum()), sum(layer.unmarked(size) for layer in self.layers)
        with_gold = size - len(self.unreviewed()) if (corpus.gold != OPEN).any() else 0
        taught = np.sum([layer.taught(size) for layer in self.layers], axis=0)
        return Tally(
            spans, int(corpus.offsets[size]), unanswered, unmarked, with_gold, taught, self.layers[0].beside(), notes
        )
