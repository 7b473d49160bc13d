"""Records as the count trainers see them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesseq.core.alignment import on_tokens, split_tokens
from bayesseq.core.arrays import OPEN, Ints
from bayesseq.core.records import Counts, Record
from bayesseq.core.schema import warn_of_near_twins
from bayesseq.core.spans import Labels, merge_ranges
from bayesseq.core.tags import number_tags, tag_names
from bayesseq.kernels.lattice import UNCOUNTED
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes


@dataclass(frozen=True, eq=False)
class CountData:
    """The records that have tokens."""

    records: list[Record]
    types: list[str]
    reports: Ints
    """[record, axis]: the count of each type and then of the runs of O, or `UNCOUNTED`."""
    labels: list[Ints | None]
    """[record][token]: the tags, where the record has them."""

    @property
    def tags(self) -> list[str]:
        return tag_names(self.types)

    @property
    def sentences(self) -> list[list[str]]:
        return [record.words() for record in self.records]

    @property
    def lengths(self) -> Ints:
        return np.array([len(record.words()) for record in self.records])


def counts_of(labels: Labels, length: int) -> Counts | None:
    """The counts of flat labels in token indices. Labels with open tokens have none."""
    if labels.gaps:
        return None
    covered = merge_ranges(span[:2] for span in labels.spans)
    runs = len(covered) + 1 - sum((start == 0) + (end == length) for start, end in covered)
    return Counts(dict(sorted(Counter(label for _, _, label in labels.spans).items())), runs if length else 0)


def agree(true: Counts, given: Counts) -> bool:
    types = sorted({*true.by_type, *given.by_type})
    return all(b in (a, UNCOUNTED) for a, b in zip(true.report(types), given.report(types), strict=True))


def count_data(records: Sequence[Record], notes: Notes, *, outside_runs: bool, exact: bool) -> CountData:
    """Labels give their own counts. With `exact`, counts that no tagging can meet are an error."""
    kept, flat, counted = [], [], []
    for record in records:
        if record.counts is None and record.labels is None:
            remedy = 'Give the record its own "counts", as in {"PER": 1}.'
            remedy = "Aggregate it first." if record.annotations else remedy
            raise InputError(f'record {quote(record.id)} has no "counts", "tags" or "spans". {remedy}', record.where)
        if not record.words():
            notes.repair("record without tokens left out", record.where)
            continue
        split_tokens(record, record.labels, notes)
        labels = on_tokens(record.labels, record, notes) if record.labels else None
        kept.append(record)
        flat.append(labels)
        derived = counts_of(labels, len(record.words())) if labels else None
        counted.append(derived or record.counts)
        if derived and record.counts and not agree(derived, record.counts):
            notes.repair("counts that contradict the record's labels not used", record.where)
    names = {name for counts in counted if counts for name, count in counts.by_type.items() if count}
    types = sorted(names | {label for labels in flat if labels for _, _, label in labels.spans})
    if not types:
        raise InputError(
            "no count is above zero, so there is nothing to learn. Add records with spans.", records[0].where
        )
    warn_of_near_twins(set(types), notes)
    reports = np.array([counts.report(types) if counts else [UNCOUNTED] * (len(types) + 1) for counts in counted])
    if not outside_runs:
        reports[:, -1] = UNCOUNTED
    for record, report in zip(kept, reports.tolist(), strict=True):
        if (problem := _impossibility(record, report)) and exact:
            raise InputError(f"{problem}. Correct the counts, or allow for mistakes with --noise 0.05.", record.where)
        if problem:
            notes.repair("counts that no tagging can meet taken as approximate", record.where)
    tags = [
        None if labels is None else number_tags(labels, len(record.words()), types).astype(np.int64)
        for labels, record in zip(flat, kept, strict=True)
    ]
    return CountData(kept, types, reports, tags)


def _impossibility(record: Record, report: list[int]) -> str | None:
    *by_type, runs = report
    spans, length = sum(max(0, count) for count in by_type), len(record.words())
    needed = max(runs - 1, runs == 0)  # spans, to part the runs or to cover the record
    if (needed > spans and UNCOUNTED not in by_type) or max(0, runs) + max(spans, needed) > length:
        return (
            f"no tagging of the {length:,} tokens of record {quote(record.id)} has {spans:,} counted spans and "
            f"{max(0, runs):,} counted runs of O"
        )
    return None


def is_whole(tags: Ints | None) -> bool:
    return tags is not None and OPEN not in tags
