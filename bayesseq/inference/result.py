"""The plain result of a run. It is decoded when it is read, a shard at a time, wherever the shards lie."""

import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import IO, Any, TypeVar

import numpy as np

from bayesseq.core.arrays import Ints
from bayesseq.dataset.spill import picked
from bayesseq.dataset.stores import unique_name
from bayesseq.formats.outgoing import Outgoing
from bayesseq.inference.decode import Decoder
from bayesseq.inference.lines import lines_of
from bayesseq.inference.model import Model
from bayesseq.inference.page import Found, Page, Tally
from bayesseq.inference.surprises import surprises
from bayesseq.support import limits, progress
from bayesseq.support.json_lines import json_line
from bayesseq.support.memory import Last, paused_collector
from bayesseq.support.notes import Note, Notes
from bayesseq.support.options import as_path
from bayesseq.support.output import new_file

T = TypeVar("T")


@dataclass(frozen=True)
class Summary:
    """What was read, fitted and found."""

    records: int
    tokens: int
    sources: int
    answers_per_record: float
    unlabelled_records: int
    gold_tokens: int
    spans: dict[str, int]
    """How many the consensus has of each type."""
    model: str
    annotator: str | None
    engine: str
    loaded: bool
    """Whether a saved model was used as it is. `iterations`, `elbo` and `stopped` then describe its fit."""
    iterations: int
    elbo: float
    stopped: str
    kinds: dict[str, str]
    """What `auto` took each source to be: "judge", "rule", "noise" or "copy of NAME". Empty for other models."""
    repairs: list[Note]
    warnings: list[Note]
    unmarked: int = 0
    """Spans of the consensus that neither a source nor the gold gave."""
    voices: dict[str, float] = field(default_factory=dict)
    """For `auto`, how much of a voice each source has: 1, or less if it is much like others or marks at random."""
    added_by_gold: int | None = None
    """Spans outside the gold that are there because of what it taught. `None` if that cannot be told apart."""
    removed_by_gold: int | None = None
    gold_records: int = 0
    """The records that have any gold."""


@dataclass(frozen=True, eq=False)
class _Book:
    """The pages of a result. Its methods are the tasks that a store may send to other processes."""

    decoders: Sequence[Decoder]
    starts: Sequence[int]
    threshold: float | None
    name: str = field(default_factory=partial(unique_name, "found"))
    _open: Last[Page] = field(default_factory=Last)

    def page(self, shard: int) -> Page:
        def opened() -> Page:
            with paused_collector():
                layers = [Found(decoder, shard, self.threshold, self.name) for decoder in self.decoders]
            return Page(layers, shard, self.starts[shard], self.starts[shard + 1] - self.starts[shard])

        return self._open.get(shard, opened)

    def on_page(self, task: Callable[[Page], T], shard: int) -> T:
        return task(self.page(shard))

    def write(self, probabilities: bool, stream: IO[bytes], shard: int) -> Tally:
        page = self.page(shard)
        tally = page.tally()
        runs: Iterator[tuple[bytes | memoryview, Sequence[int] | Ints]]
        runs = ((line, [len(line)]) for line in map(json_line, page.records(True))) if probabilities else lines_of(page)
        with paused_collector(), progress.task("Writing", page.size) as advance:
            index = 0
            for lines, sizes in runs:
                if stream.write(lines) > limits.RECORD_BYTES:
                    for own in np.flatnonzero(np.greater(sizes, limits.RECORD_BYTES)).tolist():
                        tally.notes.warn(_TOO_LARGE, page.corpus.records[index + own].where)
                index += len(sizes)
                advance(len(sizes))
        return tally


_TOO_LARGE = (
    "with its tokens and tags a record has outgrown the limit on size, so bayesseq cannot read this output; "
    'split it in the input into records that share a "doc"'
)


class Result:
    def __init__(
        self,
        layers: Sequence[tuple[Model, Decoder]],
        notes: Notes,
        n_records: int,
        threshold: float | None,
        input_files: Sequence[str],
        *,
        loaded: bool,
    ) -> None:
        """The data may end with records that only informed the fit; `n_records` leaves them out."""
        self.layers, self.n_records, self.input_files, self.loaded = layers, n_records, input_files, loaded
        self.model, self.data, self._notes = layers[0][0], layers[0][1].data, notes
        self.types = tuple(name for _, decoder in layers for name in decoder.data.schema.types)
        self.threshold = threshold
        self.is_gold_random = False
        """Whether all its gold is an audit's."""
        starts = [min(start, n_records) for start in self.data.starts]
        self._book = _Book([decoder for _, decoder in layers], starts, threshold)
        self._tally: Tally | None = None

    def page(self, shard: int) -> Page:
        with self.data.store.working():
            return self._book.page(shard).decoded()

    def pages(self) -> Iterator[Page]:
        return map(self.page, self.data.shards)

    def place(self, index: int) -> tuple[Page, int]:
        """A record's page, and its number there."""
        index = range(self.n_records)[index]
        shard = bisect_right(self._book.starts, index) - 1
        return self.page(shard), index - self._book.starts[shard]

    def whole(self, feature: str = "this") -> Page:
        """All the records on one page; see `Dataset.whole`."""
        self.data.whole(feature)
        return self.page(0)

    def write(self, path: str | os.PathLike[str], probabilities: bool) -> None:
        store, task = self.data.store, partial(self._book.write, probabilities)
        with store.working(as_path("the output", path)), new_file(path, self.input_files) as stream:
            self._add_up(
                store.track(store.write(task, self.data.shards, stream), "Writing the shards", self.data.shards)
            )

    def map(self, task: Callable[[Page], T], doing: str) -> Iterator[T]:
        """`task` on each page, wherever that lies."""
        store, shards = self.data.store, self.data.shards
        with store.working():
            yield from store.track(store.map(partial(self._book.on_page, task), shards), doing, shards)

    def picked(self, records: Ints, maker: Callable[[Page], Callable[[int], T]], doing: str) -> Sequence[T]:
        """A value for each of these `records`. `maker` gives the function of a record's number in its page."""
        with self.data.store.working():
            return picked(self.data.store, self._book.starts, records, partial(self._book.on_page, maker), doing)

    def outgoing(self, records: Ints, *, to_review: bool = False) -> Sequence[Outgoing]:
        """These records for a tool. Its writer goes through them several times."""
        options = {"to_review": to_review, "has_tagger": bool(self.model.tagging)}
        items = self.picked(records, lambda page: partial(page.outgoing, **options), "Preparing the records")
        return list(items) if self.data.store.in_memory else items

    def _add_up(self, tallies: Iterable[Tally]) -> Tally:
        sums: list[Any] = [Counter(), 0, 0, 0, 0, 0, 0]
        notes = Notes()
        for *counts, own in tallies:
            sums = [total + count for total, count in zip(sums, counts, strict=True)]
            notes.add(own)
        self._tally = Tally(*sums, notes)  # type: ignore[call-arg]
        has_more = bool(self.model.tagging or self.data.census.counted.any())
        for warning in surprises(self._tally, self.data, self._book.threshold, knows_more=has_more):
            notes.warn(warning)
        self._notes.add_new_kinds(notes)
        return self._tally

    def tally(self) -> Tally:
        if self._tally:
            return self._tally
        return self._add_up(self.map(Page.tally, "Decoding the shards"))

    @property
    def notes(self) -> Notes:
        """Evidence about whole records may add some as it is decoded."""
        if any(decoder.by_record for _, decoder in self.layers) and not self.data.store.is_closed:
            self.tally()
        return self._notes

    @cached_property
    def summary(self) -> Summary:
        census, model, tally, schema = self.data.census, self.model, self.tally(), self.data.schema
        answering = {schema.sources[k] for k in np.flatnonzero(census.answers)}
        learned = model.learned_for(len(schema.sources))
        kinds, voices = model.recipe.kinds(learned, self.data), model.recipe.voices(learned, self.data)
        is_taught = any(decoder.before_gold() for _, decoder in self.layers)
        added, removed = tally.taught.tolist() if is_taught else (None, None)
        return Summary(
            records=self.n_records,
            tokens=tally.tokens,
            sources=int(np.count_nonzero(census.answers + census.counted)),
            answers_per_record=float(census.answers.sum() + census.counted.sum()) / self.n_records,
            unlabelled_records=tally.unanswered,
            gold_tokens=census.gold_tokens,
            spans={name: tally.spans[name] for name in self.types},
            model=model.settings.model,
            annotator=model.settings.annotator,
            engine=model.settings.engine,
            loaded=self.loaded,
            iterations=0 if model.history.stopped == "nothing to fit" else model.history.iterations,
            elbo=model.history.elbo[-1],
            stopped=model.history.stopped,
            kinds={name: kind for name, kind in kinds.items() if name in answering},
            repairs=self.notes.repairs,
            warnings=self.notes.warnings,
            unmarked=tally.unmarked,
            voices={name: voice for name, voice in voices.items() if name in answering},
            added_by_gold=added,
            removed_by_gold=removed,
            gold_records=tally.with_gold,
        )
