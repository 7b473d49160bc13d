"""The counts behind `inspect`. A run of records is laid out in columns, and only an odd one is looked at alone."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesseq.core.alignment import answers_on_tokens, split_tokens
from bayesseq.core.arrays import Ints, counter, numbered, sparse
from bayesseq.core.marked import Marked
from bayesseq.core.records import Record
from bayesseq.core.spans import Labels, flatten
from bayesseq.core.tokens import Split
from bayesseq.dataset.layers import Overlaps
from bayesseq.support.notes import Notes


class Survey:
    def __init__(self, notes: Notes) -> None:
        """What putting the spans on tokens would repair goes into `notes`."""
        self.notes, self.overlaps, self.tokens = notes, Overlaps(), 0
        self._numbers, self._pairs = counter(), list[tuple[Ints, np.ndarray]]()
        self.n_records = self.labelled = self.counted = 0
        self.documents = set[str | None]()
        self.empty = Counter[str]()
        self.labels: dict[str, Counter[str]] = defaultdict(Counter)
        """By source."""

    def add(self, marked: Marked) -> None:
        records, answer, start, end = marked.records, marked.answer, marked.start, marked.end
        counted = [(k, source) for k, own in enumerate(records) for source in own.source_counts]
        rows = np.append(marked.owner, np.array([k for k, _ in counted], np.int64)) + self.n_records
        names = numbered([*marked.sources, *(source for _, source in counted)], self._numbers)
        self._pairs.append((rows, np.append(names[marked.source], names[len(marked.sources) :])))
        self.n_records += len(records)
        self.documents.update([own.doc for own in records])
        self.labelled += sum([own.labels is not None for own in records])
        self.counted += sum([own.counts is not None for own in records])
        self.empty.update(marked.by_source(marked.sizes == 0))
        cells = marked.source[answer] * len(marked.labels) + marked.label
        _, firsts, counts = np.unique(cells, return_index=True, return_counts=True)
        for first, count in sorted(zip(firsts.tolist(), counts.tolist(), strict=True)):
            self.labels[marked.sources[marked.source[answer[first]]]][marked.labels[marked.label[first]]] += count

        lengths, is_odd = _on_tokens(records, owner := marked.owner[answer], start, end)
        is_odd[owner[1:][(answer[1:] == answer[:-1]) & (start[1:] < end[:-1])]] = True
        is_odd[marked.owner[[bool(own.gaps) for own in marked.answers]]] = True
        self.tokens += int(lengths[~is_odd].sum())
        counts = np.bincount(marked.label[~is_odd[owner]], minlength=len(marked.labels))
        self.overlaps.spans.update(dict(zip(marked.labels, counts.tolist(), strict=True)))
        for index in np.flatnonzero(is_odd).tolist():
            self._add_odd(records[index])

    def presence(self) -> tuple[list[str], Any]:
        """The sources, the busiest first; and a sparse table of ones, [record, source], where each answered."""
        rows, columns = map(np.concatenate, zip(*self._pairs, strict=True))
        counts = np.bincount(columns).tolist()
        names = sorted(self._numbers, key=lambda name: (-counts[self._numbers[name]], name))
        return names, sparse(1, rows, np.argsort(numbered(names, self._numbers))[columns], (self.n_records, len(names)))

    def _add_odd(self, record: Record) -> None:
        self.overlaps.add(record.annotations.values() if record.annotations else filter(None, [record.labels]))
        split_tokens(record, None, self.notes)
        flat = {source: Labels(flatten(own.spans), own.gaps) for source, own in record.annotations.items()}
        answers_on_tokens(replace(record, annotations=flat), None, self.notes, split=False)
        self.tokens += len(record.words())


def _on_tokens(records: Sequence[Record], record: Ints, start: Ints, end: Ints) -> tuple[Ints, np.ndarray]:
    """[record]: its tokens; and whether that number, or the fit of its spans, is in doubt. The arguments are [span]."""
    split = Split([each.text or "" if each.tokens is None else "" for each in records])
    bases = split.bases
    is_odd = np.array([not own.annotations or not (own.text is None or own.tokens is None) for own in records])
    is_odd[split.unsure] = True
    is_edge, placed = np.zeros((2, bases[-1]), np.bool_), np.flatnonzero((np.diff(bases) > 1)[record])
    is_edge[0, split.starts] = is_edge[1, split.ends] = True
    base = bases[record[placed]]
    is_odd[record[placed[~(is_edge[0, base + start[placed]] & is_edge[1, base + end[placed]])]]] = True
    return split.lengths + [len(own.tokens or ()) for own in records], is_odd
