"""One layer of all the shards, as the corpus and the layout that a fit asks for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bayesseq.core.arrays import Ints
from bayesseq.core.schema import Schema
from bayesseq.dataset.blocks import Block, Cells
from bayesseq.dataset.corpus import Census, Corpus, Marks
from bayesseq.dataset.workspace import Workspace, load
from bayesseq.inference.evidence import Sweep
from bayesseq.shards.runners import Runner


@dataclass(frozen=True)
class Shelf:
    """Where a layer's shards are, and all that a worker needs to open one."""

    folder: Path
    layer: int
    schema: Schema
    n_vocabulary: int
    cell_keys: Ints

    def corpus(self, shard: int) -> Corpus:
        """Only the length of its vocabulary is real."""
        bare = load(self.folder / f"corpus-{self.layer}-{shard}")
        marks = Marks(*(column.astype(np.int64) for column in vars(bare.marks).values()))
        return replace(bare, schema=self.schema, marks=marks, vocabulary=range(self.n_vocabulary))

    def blocks(self, shard: int) -> Iterator[Block]:
        """A shard numbers the cells that it has; here they get the numbers of the whole."""
        keys, blocks = load(self.folder / f"blocks-{self.layer}-{shard}")
        plain = np.arange(len(self.schema.sources))
        parts = [plain, len(plain) + np.searchsorted(self.cell_keys, keys), len(plain) + len(self.cell_keys) + plain]
        cells = np.concatenate(parts).astype(np.int32)
        return (replace(block, event_cell=cells.take(block.event_cell)) for block in blocks)


@dataclass(frozen=True)
class _Tally:
    shelf: Shelf
    tally: Callable[[Corpus], Any]
    only_labelled: bool

    def __call__(self, shard: int) -> Any:
        corpus = self.shelf.corpus(shard)
        return self.tally(corpus.labelled() if self.only_labelled else corpus)


@dataclass(frozen=True)
class _Step:
    shelf: Shelf
    sweep: Sweep

    def __call__(self, shard: int) -> Any:
        return self.sweep.statistics(self.shelf.blocks(shard))


@dataclass(frozen=True, eq=False)
class StoredCorpus:
    """A `corpus.Whole`. Every pass over the shards is a step of the workspace, and so is not repeated after a kill."""

    shelf: Shelf
    shards: Sequence[int]
    workspace: Workspace
    runner: Runner
    vocabulary: Sequence[str]
    n_words: int
    census: Census
    of_labelled: Census | None
    """`None` if it is the corpus of the labelled records already."""

    @property
    def schema(self) -> Schema:
        return self.shelf.schema

    def total(self, tally: Callable[[Corpus], Any]) -> Any:
        task = _Tally(self.shelf, tally, self.of_labelled is None)
        return self.workspace.step(lambda: self.runner.total(task, self.shards))

    def labelled(self) -> StoredCorpus:
        return self if self.of_labelled is None else replace(self, census=self.of_labelled, of_labelled=None)


@dataclass(frozen=True, eq=False)
class StoredLayout:
    """A `blocks.Fittable`. Its blocks are those of the labelled records."""

    corpus: StoredCorpus
    cells: Cells

    @property
    def labelled(self) -> StoredLayout:
        return replace(self, corpus=self.corpus.labelled())

    def run(self, sweep: Callable[[Iterable[Block]], Any]) -> Any:
        assert isinstance(sweep, Sweep)
        corpus = self.corpus

        def statistics() -> Any:
            if corpus.runner.is_remote:
                return corpus.runner.total(_Step(corpus.shelf, sweep), corpus.shards)
            return sweep.statistics(block for shard in corpus.shards for block in corpus.shelf.blocks(shard))

        return sweep.absorb(corpus.workspace.step(statistics))
