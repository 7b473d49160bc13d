"""Reading all of a run's input at once: the records, the gold and the development labels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.dataset.codec import storable
from bayesseq.formats import strangers
from bayesseq.formats.batch import Batch
from bayesseq.formats.choices import Choices
from bayesseq.formats.gold import NOT_CORRECTED, match_labelled, note_cut_words, note_slips, read_labelled
from bayesseq.formats.join import Lines
from bayesseq.formats.reading import Inputs, Keep, load_batches
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes

_NO_FIELD = 'no record has "annotations"'
UNCORRECTED_AUDIT = NOT_CORRECTED.format("audited records", "the estimate means nothing")
_REMEDY = (
    'Give each source\'s tags or spans, as in "annotations": {"kim": ["B-PER", "O"]}, '
    "or name another tool's format with --from."
)


@dataclass(frozen=True)
class Request:
    """What a run reads."""

    inputs: Inputs
    gold: Inputs | None = None
    dev: Inputs | None = None
    choices: Choices = field(default_factory=Choices)
    needs_answers: bool = True
    audit: Inputs | None = None
    """More gold, which was drawn at random."""


@storable
@dataclass(frozen=True)
class Gathered:
    """Joined records, with the gold by record key."""

    records: list[Record]
    gold: dict[str, Record]
    dev: list[Record] = field(default_factory=list)
    audited: list[int] = field(default_factory=list)
    """The records whose gold is the audit's."""

    def answers(self) -> list[Labels]:
        """The sources' and the gold's."""
        given = [labels for record in self.records for labels in record.annotations.values()]
        return given + [record.labels for record in self.gold.values() if record.labels]

    def in_shards(self, size: int) -> Iterator[Gathered]:
        """Parts that would each take about `size` bytes as JSON."""
        records, end = list[Record](), 0
        for record in self.records:
            before, end = end, end + _weight(record)
            if records and end // size > before // size:
                yield self._part(records)
                records = []
            records.append(record)
        yield from [self._part(records)] if records else ()

    def _part(self, records: list[Record]) -> Gathered:
        return Gathered(records, {each.key: self.gold[each.key] for each in records if each.key in self.gold})


def _weight(record: Record) -> int:
    spans = sum(1 + len(labels.spans) for labels in record.annotations.values())
    return len(record.text or "") + 8 * len(record.tokens or ()) + 20 * (1 + spans)


def gather(request: Request, batches: Iterable[Batch], notes: Notes, keep: Keep = list) -> tuple[Gathered, int]:
    """All the records, and how many are the input's. Those after them come from the gold or `dev` alone."""
    records = load_batches(batches, notes, request.choices, keep=keep).records
    n_records, choices = len(records), request.choices
    if request.needs_answers and not any(record.annotations for record in records):
        raise no_answers(records[0], any(r.source_counts for r in records), any(r.imported for r in records))
    note_own_labels(records, notes)
    gold: list[Record] = []
    dev: list[Record] = []
    if request.gold is not None:
        gold, lines = read_gold(request, Lines.of(records), notes)
        records.extend(record for record, line in zip(gold, lines, strict=True) if line is None)
    fixed = {record.key: record for record in gold}
    audited = {} if request.audit is None else _read_audit(request, records[:n_records], fixed, notes)
    fixed |= {record.key: record for record in audited.values()}
    if request.dev is not None:
        dev = read_labelled(request.dev, notes, choices.for_gold())
        match_labelled(dev, Lines.of(records), notes, choices.join)
        dev, keys = _scorable(dev, records, fixed, notes), {record.key for record in records}
        records += [record for record in dev if record.key not in keys]
    return Gathered(records, fixed, dev, list(audited)), n_records


def read_gold(request: Request, known: Lines, notes: Notes) -> tuple[list[Record], list[int | None]]:
    """The gold records, and the line of each among the joined records `known`."""
    assert request.gold is not None
    gold = read_labelled(request.gold, notes, request.choices.for_gold())
    lines = match_labelled(gold, known, notes, request.choices.join)
    note_slips(gold, len(known.ids), notes)
    if None in lines:
        notes.warn(
            f"{lines.count(None):,} of the {len(gold):,} gold records are not in the input; "
            "they inform the fit and are not written. Only records that sources labelled can show their mistakes. "
            "If they are in it under other ids, add --join text",
            gold[lines.index(None)].where,
        )
    return gold, lines


def _read_audit(request: Request, records: list[Record], fixed: dict[str, Record], notes: Notes) -> dict[int, Record]:
    """By the number of each record. One that is also in `fixed` is left out, so the others sample what is not."""
    assert request.audit is not None
    audit = read_labelled(request.audit, notes, request.choices.for_gold())
    lines = match_labelled(audit, Lines.of(records), notes, request.choices.join)
    drawn = {}
    by_file = groupby(audit, lambda record: record.where.rpartition(", line ")[0])
    for own in (list(records) for _, records in by_file):
        if all(record.is_as_written for record in own):
            notes.warn(UNCORRECTED_AUDIT, own[0].where)
    note_cut_words(audit, notes)
    for record, line in zip(audit, lines, strict=True):
        if fault := _unfit_for_audit(record, line):
            raise InputError(f"{fault}. Give it to --gold, and draw records for --audit with --sample.", record.where)
        if record.key in fixed:
            notes.repair("audited record that is also in --gold used as gold alone", record.where)
        elif line is not None:
            drawn[line] = record
    if not drawn:
        raise InputError("every audited record is in --gold too. Give them to --audit alone.", audit[0].where)
    return drawn


def _unfit_for_audit(record: Record, line: int | None) -> str | None:
    if "expected_errors" in record.fields:
        return "this record comes from a review queue, which puts the worst first, so it would mislead an audit"
    if line is None:
        return f"the audited record {quote(record.id)} is not in the input"
    if record.labels and record.labels.gaps:
        return f"the audited record {quote(record.id)} is only partly decided, so it cannot be scored"
    return None


def no_answers(first: Record, has_counts: bool, imported: bool = False) -> InputError:
    if imported and not has_counts:
        return InputError(
            "no source judged any record: all were skipped, are unlabelled or are marked as gold. "
            "bayesseq inspect shows what was read.",
            first.where,
        )
    if not has_counts and strangers.unread_field(sample := [{"text": first.text, **first.fields}]):
        return InputError(f"{_NO_FIELD}; {strangers.advice(sample)}.", first.where)
    cause = "the sources give only counts, and at least one must give spans"
    return InputError(f"{cause if has_counts else _NO_FIELD}. {_REMEDY}", first.where)


def note_own_labels(records: list[Record], notes: Notes) -> None:
    for record in records:
        if record.counts is not None:
            notes.repair('record\'s own counts not used (a source gives them under "annotations")', record.where)
        if record.is_reviewed:
            notes.repair('record\'s own "reviewed": true kept only where --gold decides it', record.where)
        if record.labels is not None:
            notes.repair("record's own tags or spans not used (--gold holds labels fixed)", record.where)


def _scorable(dev: list[Record], records: list[Record], fixed: dict[str, Record], notes: Notes) -> list[Record]:
    """The development records that some source labelled and that the gold does not give away."""
    by_key = {record.key: record for record in records}
    kept = []
    for record in dev:
        if record.key in fixed:
            notes.repair("development record that is also gold not scored", record.where)
        elif by_key.get(record.key, record).annotations:
            kept.append(record)
        else:
            notes.repair("development record that no source labelled not scored", record.where)
    if not kept:
        raise InputError(
            "no development record can be scored. Each needs the id of an input record that sources "
            "labelled, and must not be in --gold too.",
            dev[0].where,
        )
    return kept
