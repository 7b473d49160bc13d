"""Which document each record belongs to, whatever the shards in which they lie."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseq.core.arrays import OPEN, Ints
from bayesseq.dataset.sheets import texts_of
from bayesseq.dataset.stores import Store, unique_name
from bayesseq.inference.page import Page
from bayesseq.inference.result import Result

_FEWEST = 20


@dataclass(frozen=True, eq=False)
class Documents:
    """They are numbered in order of appearance. A record without a `doc` is a document of its own."""

    store: Store
    name: str
    count: int
    scattered: Ints
    """Those that lie in more than one shard, sorted."""

    @classmethod
    def of(cls, result: Result) -> Self:
        store, name, count, known, scattered = result.data.store, unique_name("documents"), 0, dict[str, int](), set()
        for shard, (own, named) in enumerate(result.map(_in_page, "Finding the documents")):
            number = np.full(own.max(initial=-1) + 1, OPEN)
            number[list(named.values())] = [known.get(each, OPEN) for each in named]
            scattered.update(number[number != OPEN].tolist())
            new = np.flatnonzero(number == OPEN)
            number[new], count = count + np.arange(len(new)), count + len(new)
            known.update(zip(named, number[list(named.values())].tolist(), strict=True))
            store.put(f"{name}-{shard}", number[own])
        return cls(store, name, count, np.array(sorted(scattered), np.int64))

    def on(self, page: Page) -> Ints:
        """[record]: its document."""
        return self.store.get(f"{self.name}-{page.shard}")

    def units(self, page: Page) -> Ints:
        """[record]: what an interval takes to be independent. That is its document, if there are enough of those."""
        return self.on(page) if self.count >= _FEWEST else page.start + np.arange(page.size)


def _in_page(page: Page) -> tuple[Ints, dict[str, int]]:
    """Each record's document in the page's own numbers, and the numbers of those that have a name."""
    numbers: dict[str | int, int] = {}
    names = enumerate(own.get("doc") for own in texts_of(page.corpus.records).fields[: page.size])
    own = [numbers.setdefault(index if name is None else str(name), len(numbers)) for index, name in names]
    return np.array(own, np.int64), {name: number for name, number in numbers.items() if isinstance(name, str)}
