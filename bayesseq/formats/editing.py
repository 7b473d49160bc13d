"""Changes to what was read: labels and sources renamed or dropped, and sources that did no work taken out."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from bayesseq.core.records import Counts, Record, sources_in
from bayesseq.core.spans import Labels, merge_ranges
from bayesseq.formats.batch import GOLD_NAME, UNNAMED, Batch
from bayesseq.formats.choices import Choices
from bayesseq.formats.copies import relabel
from bayesseq.formats.outgoing import CONSENSUS
from bayesseq.formats.registry import OWN
from bayesseq.support.errors import InputError, quote, quote_some
from bayesseq.support.notes import Notes

_MANY_EMPTY = 3
_NO_TYPE = re.compile(r"^O$|(?:^|[,|#])[BI]-\w|\w-[BI]$|^LABEL_\d+$")
_SURELY_IDLE = 20


def labels_in(record: Record) -> set[str]:
    found = {span[2] for labels in record.annotations.values() for span in labels.spans}
    if record.labels:
        found.update(span[2] for span in record.labels.spans)
    if record.source_counts or record.counts:
        found.update(*(counts.by_type for counts in (*record.source_counts.values(), record.counts) if counts))
    return found


@dataclass
class Editor:
    """Applies the flags that rename and drop, and keeps the names that it met."""

    choices: Choices
    notes: Notes
    labels: set[str] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)

    @property
    def has_work(self) -> bool:
        own = self.choices
        return bool(own.rename_labels or own.drop_labels or own.rename_sources or own.drop_sources)

    def edit_labels(self, record: Record) -> None:
        names, dropped = self.choices.rename_labels, self.choices.drop_labels
        if not (names or dropped):
            return
        self.labels |= labels_in(record)

        def spans(labels: Labels) -> Labels:
            kept = {(start, end, names.get(label, label)) for start, end, label in labels.spans if label not in dropped}
            scores = labels.scores_after(lambda span: (*span[:2], names.get(span[2], span[2])))
            return replace(labels, spans=sorted(kept), scores=scores)

        def counts(given: Counts) -> Counts:
            by_type: dict[str, int | None] = {}
            for label, count in given.by_type.items():
                if label not in dropped:
                    before = by_type.get(name := names.get(label, label), 0)
                    by_type[name] = None if count is None or before is None else before + count
            runs_hold = all(given.by_type.get(label, 0) == 0 for label in dropped)
            return Counts(by_type, given.outside_runs if runs_hold else None)

        relabel(record, spans)
        if scopes := record.scopes:
            kept = {source: [label for label in own if label not in dropped] for source, own in scopes.items()}
            record.fields["scopes"] = {source: [names.get(x, x) for x in own] for source, own in kept.items()}
        record.source_counts = {source: counts(given) for source, given in record.source_counts.items()}
        record.counts = record.counts and counts(record.counts)
        if isinstance(record.probabilities, list):
            record.probabilities = [self._row(row) for row in record.probabilities]

    def _row(self, row: dict[str, float]) -> dict[str, float]:
        if not (isinstance(row, dict) and all(isinstance(p, int | float) for p in row.values())):
            return row
        result: dict[str, float] = {}
        for tag, probability in row.items():
            label = str(tag)[2:]
            renamed = str(tag)[:2] + self.choices.rename_labels.get(label, label)
            tag = "O" if label in self.choices.drop_labels else renamed
            result[tag] = result.get(tag, 0) + probability
        return result

    def edit_sources(self, record: Record) -> None:
        """Two sources that are merged give, on a record that both answered, the spans of either."""
        names, dropped = self.choices.rename_sources, self.choices.drop_sources
        if not (names or dropped):
            return
        self.sources.update(record.annotations, record.source_counts)
        answers: dict[str, Labels] = {}
        for source, labels in record.annotations.items():
            if source in dropped:
                continue
            if known := answers.get(name := names.get(source, source)):
                self.notes.repair("answers of two merged sources to one record united", record.where)
                labels = _united(known, labels)
            answers[name] = labels
        if kinds := record.kinds:
            renamed = {names.get(k, k): kind for k, kind in kinds.items() if k not in dropped}
            parts = (k for k in record.annotations if k not in dropped)
            mixed = {names.get(k, k) for k in parts if kinds.get(k) != renamed.get(names.get(k, k))}
            record.fields["kinds"] = {name: kind for name, kind in renamed.items() if name not in mixed}
        record.annotations = answers
        if given := record.scopes:
            scopes = record.fields["scopes"] = {}
            for source in (source for source in given if source not in dropped):
                scopes.setdefault(names.get(source, source), []).extend(given[source])
        record.source_counts = {
            names.get(k, k): counts for k, counts in record.source_counts.items() if k not in dropped
        }

    def check_names(self) -> None:
        """Point out a flag that names nothing in the input."""
        choices = self.choices
        # A label that is renamed to one of the input's may be the gold's.
        renamed = {old for old, new in choices.rename_labels.items() if not (choices.gold_paths and new in self.labels)}
        for kind, named, met in (
            ("label", {*renamed, *choices.drop_labels}, self.labels),
            ("source", {*choices.rename_sources, *choices.drop_sources}, self.sources),
        ):
            if (unknown := sorted(named - met)) and not choices.beside_input:
                self.notes.warn(
                    f"the input has no {kind} {quote_some(unknown)} to rename or drop; "
                    f"it has {quote_some(sorted(met), 10) or 'none'}"
                )


def _united(one: Labels, other: Labels) -> Labels:
    gaps, mine, theirs = [], list(one.gaps), list(other.gaps)
    while mine and theirs:
        start, end = max(mine[-1][0], theirs[-1][0]), min(mine[-1][1], theirs[-1][1])
        gaps += [(start, end)] * (start < end)
        (mine if mine[-1][0] == start else theirs).pop()
    spans = sorted({*one.spans, *other.spans})
    scores = {s: max((own.scores or {}).get(s, 1.0) for own in (one, other) if s in own.spans) for s in spans}
    return Labels(spans, merge_ranges(gaps), (), {span: x for span, x in scores.items() if x < 1} or None)


def set_gold_aside(batch: Batch) -> None:
    """A column that a file itself calls gold is that record's own labels, and no source."""
    names = sources_in(batch.records) if batch.format != OWN else ()
    for record in batch.records if (gold := set(filter(GOLD_NAME.search, names))) else ():
        for source in [name for name in record.annotations if name in gold]:
            record.labels = record.annotations.pop(source)
            batch.listed.discard(source)
            batch.notes.tell(f"{quote(source)} is read as gold, and not as a source")


def check_types(types: Iterable[str], notes: Notes) -> None:
    if odd := sorted(filter(_NO_TYPE.search, types)):
        notes.warn(
            f"{quote_some(odd)} look like tags and not types, yet count as types; see --rename-label and --drop-label"
        )


def check_sources(records: Sequence[Record], batches: Sequence[Batch], notes: Notes) -> None:
    """An earlier consensus must not vote again, and some names suggest a mistake."""
    listed = {source for batch in batches for source in batch.listed}
    if CONSENSUS in listed and len(listed) > 1:
        for record in records:
            notes.repair(
                "earlier consensus left out", record.where, record.annotations.pop(CONSENSUS, None) is not None
            )
    check_source_names(sorted(sources_in(records)), notes)


def check_source_names(sources: Sequence[str], notes: Notes) -> None:
    if len(sources) > 1 and (gold := [name for name in sources if GOLD_NAME.search(name)]):
        notes.warn(f"{quote_some(gold)} counts as an ordinary source; if it is gold, use --drop-source and --gold")
    first: dict[str, str] = {}
    for name in sources:
        twin = first.setdefault(" ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip("."), name)
        if twin != name:
            notes.warn(f"{quote(twin)} and {quote(name)} count as two sources; --rename-source merges them")


def drop_idle(records: Sequence[Record], batches: Sequence[Batch], choices: Choices, notes: Notes) -> None:
    """Take out the answers of tools' users that are no judgements. bayesseq's own format says what it means."""
    tools = [batch for batch in batches if batch.format != OWN]
    if not tools:
        return
    listed = {source for batch in tools for source in batch.listed} - {UNNAMED}
    unsure = {source for batch in tools if batch.unsure_empty for source in batch.listed}
    if not unsure and _all_mark(listed, records):
        return
    answered, marked, missed, could = (Counter[str]() for _ in range(4))
    tallies: dict[tuple[str, bool, bool], int] = defaultdict(int)
    for record in records:
        marking = sum([bool(labels.spans) for labels in record.annotations.values()])
        for source, labels in record.annotations.items():
            tallies[source, bool(labels.spans), marking > bool(labels.spans)] += 1
    answered.update(source for record in records for source in record.source_counts)
    for (source, has_spans, others_have), count in tallies.items():
        answered[source] += count
        marked[source] += count * has_spans
        could[source] += count * others_have
        missed[source] += count * (others_have and not has_spans)
    idle = {source for source in listed if not answered[source]}
    if marked.total() and choices.empty != "nothing":
        idle |= {s for s in listed if not marked[s] and (s in unsure or missed[s] >= _SURELY_IDLE)}
    if idle:
        notes.warn(f"left out as idle, having marked nothing: {quote_some(sorted(idle))} ({len(idle):,} in all)")
    unsure = {source for source in unsure - idle if answered[source] > marked[source]}
    unread = unsure if choices.empty == "unread" else set()
    if choices.empty == "auto":
        unread = {source for source in unsure if missed[source] >= max(_MANY_EMPTY, could[source] / 3)}
        _explain_empty(unread, "left many records empty that others marked, so those count as unread", "nothing", notes)
        doubtful = {s for s in unsure - unread if missed[s] or (not could[s] and 2 * marked[s] < answered[s])}
        _explain_empty(doubtful, 'left some records empty, which count as "found nothing"', "unread", notes)
    for record in records if idle or unread else ():
        for source in [
            s for s, labels in record.annotations.items() if s in idle or (s in unread and not labels.spans)
        ]:
            del record.annotations[source]
            notes.repair("empty answer read as never judged", record.where, source not in idle)


def _all_mark(sources: set[str], records: Iterable[Record]) -> bool:
    """Usually the first few records show that."""
    left = set(sources)
    for record in takewhile(lambda _: left, records):
        left.difference_update(source for source, labels in record.annotations.items() if labels.spans)
    return not left


def _explain_empty(sources: Iterable[str], what: str, other: str, notes: Notes) -> None:
    if names := sorted(sources):
        notes.warn(f"{quote_some(names)} {what}; the export does not say which is right, and --empty {other} overrules")


def adopt_answers(records: list[Record], models: set[str], choices: Choices, notes: Notes, role: str) -> list[Record]:
    """Records with labels of their own, from tools that only know sources. Those that nobody judged are left out.

    The labels are those of `--gold-source`; or else those that the export marks as gold, if it has any; or else the
    one answer that people gave. In the `role` "predicted", an answer comes before the export's gold. For "training",
    an answer serves wherever the export has no gold.
    """
    predicted = role == "predicted"
    wanted = None if predicted else choices.gold_source
    if wanted is not None and not any(wanted in record.annotations for record in records):
        names = sorted({source for record in records for source in record.annotations})
        if names:
            raise InputError(f"--gold-source is {quote(wanted)}, but the sources are {quote_some(names, 10)}.")
        wanted = None
    imported = [record for record in records if record.imported]
    has_gold = any(record.labels is not None for record in imported)
    has_people = any(source not in models for record in imported for source in record.annotations)
    has_answers = any(record.annotations for record in imported)
    if role == "labels" and has_answers and not (has_people or has_gold or wanted):
        if all("expected_errors" in record.fields for record in imported):
            raise InputError("nobody has answered a task of this review. Export it once some are.", imported[0].where)
        notes.warn("the gold holds only a model's suggestions, which are taken as right", imported[0].where)
    kept = []
    for record in records:
        if wanted is not None:
            record.labels = record.annotations.get(wanted)
        elif not record.imported:
            kept.append(record)
            continue
        elif has_answers if predicted else record.labels is None and (role == "training" or not has_gold):
            if predicted and len(record.annotations) > 1:  # the gold may be a column beside the predictions
                record.annotations.pop(choices.gold_source or "", None)
            is_beside_gold = predicted and choices.gold_source is not None and record.annotations.keys() <= models
            record.labels = _sole_answer(record, models if has_people and not is_beside_gold else set(), predicted)
        if record.labels is None and record.counts is None:
            cause = "that the export does not mark as gold" if record.annotations and not wanted else "without labels"
            notes.repair(f"record {cause} left out", record.where)
        else:
            kept.append(record)
    if not kept:
        raise InputError("no record in it was labelled. Export the labels too.", records[0].where)
    return kept


def _sole_answer(record: Record, ignored: set[str], predicted: bool) -> Labels | None:
    answers = {source: labels for source, labels in record.annotations.items() if source not in ignored}
    if len({tuple(labels.spans) for labels in answers.values()}) > 1:
        remedy = "name one with --gold-source"
        remedy += " if it is the gold, and leave any others out with --drop-source" * predicted
        raise InputError(
            f"record {quote(record.id)} has different labels from {quote_some(sorted(answers))}. "
            f"Aggregate it first, or {remedy}.",
            record.where,
        )
    return next(iter(answers.values()), None)
