"""The sources at work: on a run of records at a time, so that any amount of text fits in memory."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import tee
from typing import Any

from bayesseq.core.alignment import TokenGrid
from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.core.tags import check_type_count
from bayesseq.labellers.protocol import Labeller, Requests, Texts
from bayesseq.labellers.registry import KINDS
from bayesseq.labellers.settings import Settings
from bayesseq.labellers.sources_file import class_of, kind_of
from bayesseq.support.errors import quote
from bayesseq.support.notes import Notes

_RUN_CHARACTERS, _RUN_RECORDS = 250_000, 2_000

Answers = dict[str, list[Labels | None]]
"""By source, one for each record of a run."""
Spread = Callable[[Callable[[], Any], Iterable[Any]], Iterator[Any]]
"""As `Cluster.spread`."""


def in_runs(records: Iterable[Record]) -> Iterator[list[Record]]:
    run, size = [], 0
    for record in records:
        run.append(record)
        size += 6 * len(record.words()) if record.text is None else len(record.text)
        if size >= _RUN_CHARACTERS or len(run) >= _RUN_RECORDS:
            yield run
            run, size = [], 0
    if run:
        yield run


class Labellers:
    """All of a run's sources. Making them loads every list and model, so that a fault shows before any text is read."""

    def __init__(self, tables: Sequence[Settings], notes: Notes) -> None:
        self.names, self.notes = [each.name for each in tables], notes
        self._tables = tables
        in_turn = sorted(tables, key=lambda each: list(KINDS).index(kind_of(each)))
        self.made: dict[str, Labeller] = {each.name: class_of(each)(each, notes) for each in in_turn}
        self.scopes = {name: sorted(types) for name in self.names if (types := self.made[name].types)}
        self.kinds = {name: "rule" for name in self.names if getattr(self.made[name], "is_rule", False)}
        self.types = set[str]().union(*self.scopes.values())
        check_type_count(self.types)
        self.requests: dict[str, Requests] = {
            name: own.requests for name, own in self.made.items() if hasattr(own, "requests")
        }

    def count_requests(self, records: Sequence[Record]) -> None:
        """For a dry run, in which a language model only counts."""
        for name in self.requests:
            list(self.made[name].answers(Texts(records), self.notes))

    def answered(self, runs: Iterable[list[Record]], spread: Spread | None = None) -> Iterator[list[Record]]:
        """The runs, with each source's answer, scope and kind added.

        Language models are always asked from here, so that their limits on requests and their cache hold.
        """
        if spread is None:
            yield from (self._label(run, {}) for run in runs)
            return
        tables = [
            replace(own, folder=os.path.abspath(own.folder)) for own in self._tables if own.name not in self.requests
        ]
        sent, kept = tee(runs)
        for (answers, notes), run in zip(spread(partial(_answerer, tables), sent), kept, strict=True):
            self.notes.add(notes)
            yield self._label(run, answers)

    def _label(self, records: list[Record], known: Answers) -> list[Record]:
        texts, notes = Texts(records), self.notes
        answers = known | {
            name: list(own.answers(texts, notes)) for name, own in self.made.items() if name not in known
        }
        for name in self.names:
            if name not in self.scopes:
                self.types.update(span[2] for labels in answers[name] if labels for span in labels.spans)
                check_type_count(self.types, f"source {quote(name)}")
            for record, placed, labels in zip(records, texts.records, answers[name], strict=True):
                if record.annotations.pop(name, None) or record.source_counts.pop(name, None):
                    notes.warn(f"the input has a source {quote(name)} too, whose answers are replaced", record.where)
                if labels is not None:
                    record.annotations[name] = labels if placed is record else self._on_tokens(labels, placed)
        for record in records:
            self._declare(record, "scopes", self.scopes)
            self._declare(record, "kinds", self.kinds)
        return records

    def _on_tokens(self, labels: Labels, placed: Record) -> Labels:
        if not (labels.spans or labels.gaps):
            return labels
        grid = TokenGrid(placed)
        self.notes.repair("span widened to whole words", placed.where, grid.cutting(labels.spans))
        return grid.placed(labels)

    def _declare(self, record: Record, field: str, new: Mapping[str, Any]) -> None:
        """In every record, so that any part of the output still has it."""
        known = getattr(record, field) if field in record.fields else {}
        if not known and record.fields.get(field):
            self.notes.warn(
                f'a field "{field}" of your own is kept, so the sources\' {field} are left out', record.where
            )
            return
        declared = {name: value for name, value in known.items() if name not in self.made}
        declared |= {name: value for name, value in new.items() if name in record.annotations}
        if declared or known:
            record.fields[field] = declared


def _answerer(tables: Sequence[Settings]) -> Callable[[list[Record]], tuple[Answers, Notes]]:
    """On a worker. What loading the sources has to say was noted where the run began."""
    made = Labellers(tables, Notes()).made

    def answer(records: list[Record]) -> tuple[Answers, Notes]:
        texts, notes = Texts(records), Notes()
        return {name: list(own.answers(texts, notes)) for name, own in made.items()}, notes

    return answer
