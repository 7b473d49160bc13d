"""`inspect`: what was read, and what looks wrong with it, before any fit."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Unpack

import numpy as np
import scipy

from bayesseq.api.scoring_rules import GoldForRules
from bayesseq.core.alignment import answers_on_tokens, split_tokens
from bayesseq.core.arrays import sparse
from bayesseq.core.records import Record, scopes_of
from bayesseq.core.schema import warn_of_near_twins
from bayesseq.core.spans import Labels, flatten
from bayesseq.dataset.layers import Overlaps
from bayesseq.formats.choices import Choices, ReadOptions
from bayesseq.formats.reading import Inputs, files_in, load
from bayesseq.formats.tabular import Tabular
from bayesseq.quality.rule_table import RuleTable, RuleTally
from bayesseq.support.errors import quote, quote_some
from bayesseq.support.notes import Note, Notes

_MOST_PAIRS, _RUN = 5000, 2000


@dataclass(frozen=True)
class SourceFacts:
    records: int
    spans: int
    empty: int
    """Records in which it found nothing."""
    shared: int
    """Records that another source answered too."""
    labels: dict[str, int]


@dataclass(frozen=True)
class Inspection(Tabular):
    formats: dict[str, int]
    """How many files of each."""
    records: int
    documents: int
    tokens: int
    labelled: int
    """Records with labels of their own, such as gold."""
    counted: int
    """Records with counts of their own."""
    sources: dict[str, SourceFacts]
    answers: dict[int, int]
    """How many records have each number of sources."""
    overlap: list[tuple[str, str, int]]
    """The pairs of sources that share most records, with that number."""
    labels: dict[str, int]
    later_layers: list[list[str]]
    facts: list[str]
    repairs: list[Note]
    warnings: list[Note]
    table: RuleTable = field(default_factory=RuleTable)
    """What each source marks, and with gold how well."""

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"source": name, **vars(facts), "labels": ", ".join(facts.labels)} for name, facts in self.sources.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        return asdict(replace(self, table=RuleTable())) | {"table": self.table.to_dict()}


def inspect(
    inputs: Inputs, *, gold: Inputs | None = None, encoding: str | None = None, **reading: Unpack[ReadOptions]
) -> Inspection:
    """Read `inputs` as `aggregate` would, and describe them. With `gold`, each source is scored on that."""
    notes, choices = Notes(), Choices.of(encoding, reading).beside_gold(files_in(gold))
    loaded = load(inputs, notes, choices)
    records, overlaps = loaded.records, Overlaps()
    for record in records:
        overlaps.add(record.annotations.values() if record.annotations else filter(None, [record.labels]))
        split_tokens(record, None, notes)
        flat = {source: Labels(flatten(own.spans), own.gaps) for source, own in record.annotations.items()}
        answers_on_tokens(replace(record, annotations=flat), None, notes, split=False)  # for what it would repair
    sources = _source_facts(records)
    table = _rule_table(records, sources, None if gold is None else GoldForRules(gold, notes, choices), notes)
    table.input_files = files_in(inputs, gold)
    answers = Counter(len(record.annotations) + len(record.source_counts) for record in records)
    _point_out(records, sources, overlaps, notes)
    return Inspection(
        formats=dict(Counter(batch.format for batch in loaded.batches)),
        records=len(records),
        documents=len({record.doc for record in records} - {None}),
        tokens=sum(len(record.words()) for record in records),
        labelled=sum(record.labels is not None for record in records),
        counted=sum(record.counts is not None for record in records),
        sources=sources,
        answers=dict(sorted(answers.items())),
        overlap=_shared_records(records, list(sources)),
        labels=dict(overlaps.spans.most_common()),
        later_layers=overlaps.layers(),
        facts=notes.facts,
        repairs=notes.repairs,
        warnings=notes.warnings,
        table=table,
    )


def _rule_table(records: Sequence[Record], names: Iterable[str], gold: GoldForRules | None, notes: Notes) -> RuleTable:
    with_spans = {name for record in records for name in record.annotations}
    tally = RuleTally(name for name in names if name in with_spans)
    for start in range(0, len(records), _RUN):
        tally.add(records[start : start + _RUN])
    table = tally.table()
    if gold:
        found = gold.partners(records, gold.join)
        if missing := [own for own, partner in zip(gold.records, found, strict=True) if not partner]:
            notes.warn(
                f"{len(missing):,} of the gold's records are not in the input, and are not scored", missing[0].where
            )
        gold.score(table, found, scopes_of(records))
    return table


def _source_facts(records: Sequence[Record]) -> dict[str, SourceFacts]:
    answered, empty, shared = (Counter[str]() for _ in range(3))
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        names = [*record.annotations, *record.source_counts]
        answered.update(names)
        shared.update(names if len(names) > 1 else ())
        for source, given in record.annotations.items():
            labels[source].update(span[2] for span in given.spans)
            empty[source] += not given.spans
    return {
        name: SourceFacts(count, labels[name].total(), empty[name], shared[name], dict(labels[name].most_common()))
        for name, count in sorted(answered.items(), key=lambda item: (-item[1], item[0]))
    }


def _shared_records(records: Sequence[Record], sources: list[str]) -> list[tuple[str, str, int]]:
    number = {name: index for index, name in enumerate(sources)}
    cells = [(row, number[name]) for row, r in enumerate(records) for name in (*r.annotations, *r.source_counts)]
    rows, columns = np.array(cells, dtype=np.int64).reshape(-1, 2).T
    present = sparse(1, rows, columns, (len(records), len(sources)))
    both = scipy.sparse.triu(present.T @ present, k=1).tocoo()
    order = np.lexsort((both.col, both.row, -both.data))[:_MOST_PAIRS]
    return [(sources[both.row[k]], sources[both.col[k]], int(both.data[k])) for k in order]


def _point_out(records: Sequence[Record], sources: dict[str, SourceFacts], overlaps: Overlaps, notes: Notes) -> None:
    warn_of_near_twins(set(overlaps.spans), notes)
    if not sources:
        if not any(record.labels or record.counts for record in records):
            notes.warn("there are no labels at all; predict can add some")
        return
    if len(sources) == 1:
        notes.warn("there is one source, so aggregate can only pass its spans through; add another's file")
    elif alone := [name for name, facts in sources.items() if not facts.shared]:
        notes.warn(f"no other source answered the records of {quote_some(alone)}; have some labelled twice")
    if silent := [name for name, facts in sources.items() if facts.empty == facts.records]:
        notes.warn(f"{quote_some(silent)} marked nothing, and so vote against every span; --drop-source leaves one out")
    total = overlaps.spans.total()
    users = Counter(label for facts in sources.values() for label in facts.labels)
    rare = [
        name for name, n in overlaps.spans.items() if n <= 3 and n < total / 100 and users[name] == 1 < len(sources)
    ]
    if rare:
        notes.warn(
            f"one source alone uses {quote_some(sorted(rare))}, a few times; if that is a slip, "
            f"use --drop-label or --rename-label {quote(rare[0] + '=...')}"
        )
    if unanswered := sum(not (record.annotations or record.source_counts) for record in records):
        notes.warn(f"records that no source judged: {unanswered:,}; aggregate can only guess at them")
