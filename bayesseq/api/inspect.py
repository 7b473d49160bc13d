"""`inspect`: what was read, and what looks wrong with it, before any fit."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Unpack

import numpy as np
import scipy

from bayesseq.api.scoring_rules import GoldForRules
from bayesseq.api.survey import Survey
from bayesseq.core.marked import Marked
from bayesseq.core.records import Record, scopes_of
from bayesseq.core.schema import warn_of_near_twins
from bayesseq.formats.choices import Choices, ReadOptions
from bayesseq.formats.reading import Inputs, Loaded, files_in, load
from bayesseq.formats.tabular import Tabular
from bayesseq.quality.rule_table import RuleTable, RuleTally
from bayesseq.support.errors import quote, quote_some
from bayesseq.support.memory import paused_collector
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


@paused_collector()
def inspect(
    inputs: Inputs, *, gold: Inputs | None = None, encoding: str | None = None, **reading: Unpack[ReadOptions]
) -> Inspection:
    """Read `inputs` as `aggregate` would, and describe them. With `gold`, each source is scored on that."""
    notes, choices = Notes(), Choices.of(encoding, reading).beside_gold(files_in(gold))
    loaded = load(inputs, notes, choices)
    survey, tally, kept = Survey(notes), RuleTally(), [] if gold is None else loaded.records
    for run in _used_up(loaded):
        survey.add(marked := Marked(run))
        tally.add(marked)
    names, present = survey.presence()
    sources, overlaps, facts = _source_facts(survey, names, present), survey.overlaps, tally.table()
    table = RuleTable({name: facts[name] for name in sources if name in facts})
    if gold is not None:
        _score(table, kept, GoldForRules(gold, notes, choices), notes)
    table.input_files = files_in(inputs, gold)
    answers = Counter(np.diff(present.indptr).tolist())
    _point_out(survey, sources, answers[0], notes)
    return Inspection(
        formats=dict(Counter(batch.format for batch in loaded.batches)),
        records=survey.n_records,
        documents=len(survey.documents - {None}),
        tokens=survey.tokens,
        labelled=survey.labelled,
        counted=survey.counted,
        sources=sources,
        answers=dict(sorted(answers.items())),
        overlap=_shared_records(present, names),
        labels=dict(overlaps.spans.most_common()),
        later_layers=overlaps.layers(),
        facts=notes.facts,
        repairs=notes.repairs,
        warnings=notes.warnings,
        table=table,
    )


def _used_up(loaded: Loaded) -> Iterator[list[Record]]:
    """The records in runs. Each is let go of while it is still in the processor's cache, where that is cheap."""
    runs = deque(loaded.records[k : k + _RUN] for k in range(0, len(loaded.records), _RUN))
    loaded.records = []
    for batch in loaded.batches:
        batch.records = []
    while runs:
        yield runs.popleft()


def _score(table: RuleTable, records: Sequence[Record], gold: GoldForRules, notes: Notes) -> None:
    found = gold.partners(records, gold.join)
    if missing := [own for own, partner in zip(gold.records, found, strict=True) if not partner]:
        notes.warn(f"{len(missing):,} of the gold's records are not in the input, and are not scored", missing[0].where)
    gold.score(table, found, scopes_of(records))


def _source_facts(survey: Survey, names: list[str], present: Any) -> dict[str, SourceFacts]:
    answered, shared = (own.sum(axis=0).astype(int).tolist() for own in (present, present[np.diff(present.indptr) > 1]))
    return {
        name: SourceFacts(
            n, survey.labels[name].total(), survey.empty[name], both, dict(survey.labels[name].most_common())
        )
        for name, n, both in zip(names, answered, shared, strict=True)
    }


def _shared_records(present: Any, sources: list[str]) -> list[tuple[str, str, int]]:
    both = scipy.sparse.triu(present.T @ present, k=1).tocoo()
    order = np.lexsort((both.col, both.row, -both.data))[:_MOST_PAIRS]
    return [(sources[both.row[k]], sources[both.col[k]], int(both.data[k])) for k in order]


def _point_out(survey: Survey, sources: dict[str, SourceFacts], unanswered: int, notes: Notes) -> None:
    overlaps = survey.overlaps
    warn_of_near_twins(set(overlaps.spans), notes)
    if not sources:
        if not survey.labelled and not survey.counted:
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
    if unanswered:
        notes.warn(f"records that no source judged: {unanswered:,}; by default aggregate gives them no spans")
