"""The spans of some records, in columns and in the records' own units."""

from collections.abc import Sequence
from itertools import chain
from operator import itemgetter

import numpy as np

from bayesseq.core.arrays import counter, numbered
from bayesseq.core.records import Record


class Marked:
    def __init__(self, records: Sequence[Record]) -> None:
        given = [record.annotations for record in records]
        self.records, self.answers = records, list(chain.from_iterable(map(dict.values, given)))
        self.sources, self.source = _numbered(list(chain.from_iterable(given)))
        self.owner = np.repeat(np.arange(len(records)), list(map(len, given)))
        """[answer]: its record. `source` is the same for its source."""
        each = [own.spans for own in self.answers]
        self.sizes, spans = np.fromiter(map(len, each), np.int64), list(chain.from_iterable(each))
        self.answer = np.repeat(np.arange(len(each)), self.sizes)
        """[span], as are `start`, `end` and `label`."""
        self.start, self.end = (np.fromiter(map(itemgetter(k), spans), np.int64, len(spans)) for k in range(2))
        self.labels, self.label = _numbered(list(map(itemgetter(2), spans)))

    def by_source(self, answers: np.ndarray | slice) -> dict[str, int]:
        """How many of these `answers` each source has."""
        counts = np.bincount(self.source[answers], minlength=len(self.sources))
        return dict(zip(self.sources, counts.tolist(), strict=True))


def _numbered(names: list[str]) -> tuple[list[str], np.ndarray]:
    """The distinct ones in order of appearance, and each one's number."""
    each = numbered(names, numbers := counter())
    return list(numbers), each.astype(np.int64)
