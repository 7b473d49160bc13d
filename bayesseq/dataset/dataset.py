"""`Dataset`: one layer of a corpus as numbered shards. Nothing above it asks where they lie."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from bayesseq.core.arrays import Ints, added
from bayesseq.core.records import Record
from bayesseq.core.schema import Schema
from bayesseq.dataset.blocks import Block, Cells, Layout, lay_out
from bayesseq.dataset.budget import needs_memory
from bayesseq.dataset.codec import storable
from bayesseq.dataset.corpus import Census, Corpus
from bayesseq.dataset.layers import Nested
from bayesseq.dataset.numbering import draft
from bayesseq.dataset.sheets import Sheet, Texts
from bayesseq.dataset.stores import Folder, Store, unique_name
from bayesseq.support import threads
from bayesseq.support.memory import Last
from bayesseq.support.notes import Notes

T = TypeVar("T")

_PART = 2**19
"""The tokens that a tally is given at a time."""


@storable
class Shelved(NamedTuple):
    """What the whole needs to know of a shard."""

    cells: Ints
    """Their keys."""
    census: Census
    labelled: Census
    n_words: int


def shelve(store: Store, layer: int, shard: int, corpus: Corpus) -> Shelved:
    """Keep a shard's corpus, its blocks and, if they differ, the blocks of its labelled records."""
    whole, census = lay_out(corpus), _census(corpus)
    fitted = lay_out(corpus.labelled(), whole.cells) if len(corpus.unlabelled) else whole
    keys = whole.cells.keys(corpus.schema)
    store.put(f"corpus-{layer}-{shard}", corpus.arrays())
    store.put(f"fitted-{layer}-{shard}", (keys, fitted.blocks))
    store.put(f"blocks-{layer}-{shard}", None if fitted is whole else (keys, whole.blocks))
    return Shelved(keys, census, census if fitted is whole else _census(fitted.corpus), fitted.corpus.n_words)


def _parts(corpus: Corpus) -> Iterable[Corpus]:
    return corpus.parts(_PART) if corpus.n_tokens > _PART else [corpus]


def _census(corpus: Corpus) -> Census:
    return Census(*added(*threads.in_order(lambda part: part.census, _parts(corpus))))


@dataclass(frozen=True, eq=False)
class Dataset:
    store: Store
    layer: int
    schema: Schema
    vocabulary: Sequence[str]
    """In a task on another process, only its length is real."""
    cells: Cells
    starts: list[int]
    """[shard + 1]: where each shard's records start."""
    census: Census
    n_words: int
    """How much of the vocabulary the labelled records use."""
    of_labelled: Census | None
    """The census of the labelled records, or `None` once `labelled` has left the others out."""
    is_blind: bool = False
    only: int | None = None
    """The one shard that it stands for, if it was made by `alone`."""
    name: str = field(default_factory=partial(unique_name, "data"))
    _open: Last[Layout] = field(default_factory=Last)

    @classmethod
    def of(cls, store: Store, layer: int, schema: Schema, vocabulary: Sequence[str], shards: Iterable[Shelved]) -> Self:
        keys, starts, n_words, sums = np.zeros(0, dtype=np.int64), [0], 0, list[Any]()
        for shard in shards:
            keys, n_words = np.union1d(keys, shard.cells), max(n_words, shard.n_words)
            starts.append(starts[-1] + shard.census.records)
            sums = [added(*sums, (shard.census, shard.labelled))]
        census, labelled = (Census(*each) for each in sums[0])
        return cls(store, layer, schema, vocabulary, Cells.of(keys, schema), starts, census, n_words, labelled)

    @classmethod
    def holding(cls, corpus: Corpus) -> Self:
        """That of one corpus in memory."""
        (store := Store()).put("texts-0", corpus.records)
        store.put("aside-0-0", ({}, []))
        return cls.of(store, 0, corpus.schema, corpus.vocabulary, [shelve(store, 0, 0, corpus)])

    @classmethod
    def empty(cls, schema: Schema, vocabulary: Sequence[str]) -> Self:
        corpus = draft([], {}, Notes(), split=False)[0].corpus(schema, {}, Notes(), [].__getitem__)
        return cls.holding(replace(corpus, vocabulary=vocabulary))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({} if self.store.in_memory else {"vocabulary": range(len(self.vocabulary))})

    @property
    def shards(self) -> range:
        return range(len(self.starts) - 1) if self.only is None else range(self.only, self.only + 1)

    @property
    def is_in_parts(self) -> bool:
        """Whether it has no `whole`."""
        return not self.store.in_memory and self.only is None

    def alone(self, shard: int, vocabulary: Sequence[str]) -> Self:
        """One shard on disk as a `whole`, with the names and the census of all. It stays open while others are read."""
        assert isinstance(self.store, Folder)
        store = Folder(self.store.path, self.store.n_threads)
        return replace(self, store=store, vocabulary=vocabulary, only=shard, _open=Last())

    def labelled(self) -> Self:
        """For a fit: its `census` and `total` leave out the records about which nobody said anything."""
        return self if self.of_labelled is None else replace(self, census=self.of_labelled, of_labelled=None)

    def blind(self) -> Self:
        """For a fit that gold is to check afterwards: it sees the gold only where no source judged."""
        census, labelled = (each and each._replace(gold_tokens=0) for each in (self.census, self.of_labelled))
        return replace(self, census=census or self.census, of_labelled=labelled, is_blind=True, _open=Last())

    def total(self, tally: Callable[[Corpus], T]) -> T:
        """The sum of `tally` over the shards. That gives a number, an array or a tuple of such."""
        return self.store.total(partial(self._tally, tally), self.shards)

    def _tally(self, tally: Callable[[Corpus], T], shards: Sequence[int]) -> T:
        corpora = (self._corpus(shard, ()) for shard in shards)
        parts = (part for each in corpora for part in _parts(each))
        return reduce(added, threads.in_order(lambda part: tally(part if self.of_labelled else part.labelled()), parts))

    def sweep(self, function: Callable[[Iterable[Block]], T]) -> T:
        """The same for a `function` that adds up over blocks. It is given those of the labelled records."""
        return self.store.total(partial(self._sweep, function), self.shards)

    def _sweep(self, function: Callable[[Iterable[Block]], T], shards: Sequence[int]) -> T:
        return function(block for shard in shards for block in self._blocks("fitted", shard))

    def layout(self, shard: int) -> Layout:
        """One shard, with all its records."""

        def opened() -> Layout:
            records = self.store.get(f"texts-{shard}")
            if isinstance(records, Texts):
                records = Sheet(records, partial(self.store.get, f"answers-{shard}"))
            corpus = self._corpus(shard, records)
            return Layout(corpus, self.cells, self._blocks("blocks", shard))

        return self._open.get(shard, opened)

    def aside(self, shard: int) -> tuple[Nested, list[Record]]:
        """What is in no chain: the spans that overlap others of their layer, and the development labels."""
        return self.store.get(f"aside-{self.layer}-{shard}")

    def whole(self, feature: str = "this") -> Layout:
        """All the records at once, with their answers. A `feature` that needs them is refused unless they are held."""
        if self.is_in_parts:
            raise needs_memory(feature)
        return self.layout(self.shards[0])

    def _corpus(self, shard: int, records: Sequence[Record]) -> Corpus:
        corpus = Corpus(records, self.schema, self.vocabulary, **self.store.get(f"corpus-{self.layer}-{shard}"))
        return corpus.blind() if self.is_blind else corpus

    def _blocks(self, kind: str, shard: int) -> list[Block]:
        """A shard numbers the cells that it has; here they get the numbers of the whole."""
        name, plain = f"{self.layer}-{shard}", np.arange(len(self.schema.sources))
        keys, blocks = self.store.get(f"{kind}-{name}") or self.store.get(f"fitted-{name}")
        blocks = [block.blind() for block in blocks] if self.is_blind else blocks
        if len(plain) + len(keys) == len(self.cells):
            return blocks
        parts = [plain, len(plain) + np.searchsorted(self.cells.keys(self.schema), keys), len(self.cells) + plain]
        cells = np.concatenate(parts).astype(np.int32)
        return [replace(block, event_cell=cells.take(block.event_cell)) for block in blocks]
