"""The consensus of input that lies in shards. It is worked out a shard at a time, whenever it is read."""

from __future__ import annotations

import os
import shutil
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from bayesseq.api.consensus import Consensus, Summary, summarise
from bayesseq.core.arrays import Floats
from bayesseq.core.records import Record
from bayesseq.dataset.blocks import Cells, lay_out
from bayesseq.dataset.workspace import Workspace, load
from bayesseq.formats.writing import target_named
from bayesseq.inference.agreement import Keeper
from bayesseq.inference.decode import Decoder
from bayesseq.inference.evidence import Evidence, afresh
from bayesseq.inference.model import Model
from bayesseq.shards.runners import Runner
from bayesseq.shards.stored import Shelf, StoredLayout
from bayesseq.support import progress
from bayesseq.support.errors import OutputError, UsageError
from bayesseq.support.json_lines import write_jsonl
from bayesseq.support.memory import paused_collector
from bayesseq.support.notes import Notes
from bayesseq.support.output import new_file, remove_drafts


@dataclass(frozen=True)
class Reading:
    """All that decodes one layer."""

    shelf: Shelf
    cells: Cells
    steps: Floats
    evidence: Sequence[Evidence]
    keeper: Keeper
    temperature: float

    @classmethod
    def of(cls, model: Model, layout: StoredLayout) -> Reading:
        assembly = model.assemble(layout)
        keeper = Keeper.of(layout.corpus, model.agreement, idle_dissent=assembly.auto is None)
        steps = assembly.transitions.legal_steps()
        return cls(layout.corpus.shelf, layout.cells, steps, assembly.evidence, keeper, assembly.temperature)


@dataclass(frozen=True)
class _Labeller:
    layers: Sequence[Reading]
    threshold: float | None

    def consensus(self, shard: int) -> Consensus:
        with paused_collector():
            texts, nested = load(self.layers[0].shelf.folder / f"texts-{shard}")
            records = [Record(name, "", text, words, a, b, fields=fields) for name, fields, text, words, a, b in texts]
            later: list[Consensus] = []
            for number, layer in reversed(list(enumerate(self.layers))):
                corpus = replace(layer.shelf.corpus(shard), records=records)
                parts = (layer.steps, afresh(layer.evidence), layer.keeper.tags(corpus), layer.temperature)
                options = {"threshold": self.threshold, "nested": nested[number], "later": () if number else later}
                decoder = Decoder(lay_out(corpus, layer.cells), *parts)
                later = [Consensus(decoder, None, Notes(), n_records=len(records), **options), *later]  # type: ignore[arg-type]
        return later[0]


@dataclass(frozen=True)
class _Writer:
    """A task: counts a shard's spans, and writes its records to a file of their own if `stem` names one."""

    labeller: _Labeller
    stem: Path | None
    probabilities: bool

    def __call__(self, shard: int) -> tuple[Counter[str], int, int]:
        with progress.listening(None), paused_collector():
            consensus = self.labeller.consensus(shard)
            if self.stem:
                write_jsonl(consensus.records(probabilities=self.probabilities), f"{self.stem}-{shard}")
            corpus = consensus.corpus
            answered = np.union1d(corpus.pair_record, corpus.counts.record)
            return consensus.span_counts(), corpus.n_tokens, corpus.n_records - len(answered)


def _needs_memory(name: str) -> Any:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise UsageError(
            f"{name} needs all the records in memory. Aggregate a part of the input for it, without --memory."
        )

    return refuse


class StoredConsensus(Consensus):
    """A `Consensus` whose shards stay on disk until `close` is called, or nothing refers to it any more."""

    in_memory = False
    ratings, agreement, review, referee = (property(_needs_memory("rating and reviewing")),) * 4
    corpus, decoder, labelling, layers, inputs = (property(_needs_memory("this")),) * 5
    write_report = spans_in = outgoing = _needs_memory("this")

    def __init__(
        self,
        layouts: Sequence[StoredLayout],
        model: Model,
        notes: Notes,
        sizes: Sequence[int],
        *,
        loaded: bool,
        threshold: float | None,
        input_files: Sequence[str],
    ) -> None:
        """`sizes` is the number of records in each shard that is written."""
        self.model, self.notes, self.tuning, self.input_files, self._loaded = model, notes, None, input_files, loaded
        self._whole, self._starts = layouts[0].corpus, list(accumulate(sizes, initial=0))
        self._types = tuple(name for layout in layouts for name in layout.corpus.schema.types)
        models = [model, *model.layers]
        self._labeller = _Labeller([Reading.of(*each) for each in zip(models, layouts, strict=True)], threshold)
        self._last: tuple[int, Consensus] | None = None
        self._counts: list[tuple[Counter[str], int, int]] | None = None

    @property
    def types(self) -> tuple[str, ...]:
        return self._types

    @property
    def workspace(self) -> Workspace:
        return self._whole.workspace

    @property
    def _runner(self) -> Runner:
        if self.workspace.is_gone:
            raise UsageError("this consensus was closed, and its shards are gone. Aggregate again.")
        return self._whole.runner

    def close(self) -> None:
        self._whole.runner.close()
        self._last = None
        self.workspace.remove()

    def __len__(self) -> int:
        return self._starts[-1]

    def _shard(self, shard: int) -> Consensus:
        if self._runner and (self._last is None or self._last[0] != shard):
            self._last = shard, self._labeller.consensus(shard)
        assert self._last
        return self._last[1]

    def _shards(self) -> Iterator[Consensus]:
        return map(self._shard, range(len(self._starts) - 1))

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        shard = bisect_right(self._starts, chosen) - 1
        return self._shard(shard)[chosen - self._starts[shard]]

    @property
    def tags(self) -> list[list[str]]:
        return [tags for shard in self._shards() for tags in shard.tags]

    def _marginals(self) -> Iterator[Floats]:
        return (each for shard in self._shards() for each in shard._marginals())

    def write(self, path: str | os.PathLike[str], *, probabilities: bool = False, to: str | None = None) -> None:
        if target_named(to) != "jsonl":
            _needs_memory("--to")()
        if self.workspace.folder in Path(os.path.realpath(path)).parents:
            raise OutputError(f"{path}: this lies among the shards, which are removed at the end. Write elsewhere.")
        if self.workspace.resumed:
            remove_drafts(path)
        stem, counts = self.workspace.folder / "part", []
        with self.workspace.kept_if_cut_short(), new_file(path, self.input_files) as stream:
            for shard, counted in enumerate(self._each(_Writer(self._labeller, stem, probabilities), "Writing")):
                with open(f"{stem}-{shard}", "rb") as part:
                    shutil.copyfileobj(part, stream)
                os.unlink(f"{stem}-{shard}")
                counts.append(counted)
        self._counts = counts

    def _each(self, task: _Writer, doing: str) -> Iterator[Any]:
        shards = range(len(self._starts) - 1)
        return progress.track(self._runner.each(task, shards), doing, len(shards))

    @cached_property
    def summary(self) -> Summary:
        spans, tokens, silent = zip(
            *(self._counts or self._each(_Writer(self._labeller, None, False), "Decoding")), strict=True
        )
        return summarise(self, self._whole, sum(spans, Counter()), sum(tokens), sum(silent), loaded=self._loaded)
