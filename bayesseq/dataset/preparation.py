"""From a user's inputs to the corpus that is fitted, or to one for each layer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from bayesseq.core.alignment import split_tokens
from bayesseq.core.records import Record
from bayesseq.core.schema import Schema
from bayesseq.core.spans import Labels
from bayesseq.core.tags import clean_label
from bayesseq.dataset.corpus import Corpus, build_corpus
from bayesseq.dataset.layers import Nested, Overlaps, only_types, take_nested
from bayesseq.dataset.tag_sets import outside_labels
from bayesseq.formats.choices import Choices
from bayesseq.formats.gold import match_labelled, read_labelled
from bayesseq.formats.reading import Inputs, load
from bayesseq.inference.model import Model
from bayesseq.support.errors import InputError, quote_some
from bayesseq.support.memory import paused_collector
from bayesseq.support.notes import Notes
from bayesseq.support.options import as_names

NO_SPANS = (
    'Give each source\'s tags or spans, as in "annotations": {"kim": ["B-PER", "O"]}, '
    "or name another tool's format with --from."
)


@dataclass(frozen=True)
class Prepared:
    """A corpus whose first `n_records` are the input's. Those after come from the gold or `dev` alone."""

    corpus: Corpus
    n_records: int
    dev: list[Record]
    notes: Notes
    nested: Nested = field(default_factory=dict)
    """The spans that overlap others of their layer, and so are in no chain."""


@dataclass(frozen=True)
class Gathered:
    """All that was read for one run, with the gold by record key."""

    records: list[Record]
    n_records: int
    gold: dict[str, Record]
    dev: list[Record]
    notes: Notes

    def answers(self) -> list[Labels]:
        """The sources' and the gold's."""
        given = [labels for record in self.records for labels in record.annotations.values()]
        return given + [record.labels for record in self.gold.values() if record.labels]


def prepare(
    inputs: Inputs,
    *,
    gold: Inputs | None = None,
    dev: Inputs | None = None,
    types: Sequence[str] | str | None = None,
    model: Model | None = None,
    encoding: str | None = None,
) -> Prepared:
    """Read and number `inputs` as one flat layer, in the terms of `model` if one is given."""
    gathered = gather(inputs, gold, dev, Choices(encoding), needs_answers=model is None)
    return prepare_layers(gathered, types, [model] if model else [], flat=True)[0]


def gather(
    inputs: Inputs, gold: Inputs | None, dev: Inputs | None, choices: Choices, *, needs_answers: bool
) -> Gathered:
    notes = Notes()
    records = load(inputs, notes, choices).records
    n_records = len(records)
    check_answers(records, notes, needed=needs_answers)

    def matched(labelled: Inputs) -> list[Record]:
        return match_labelled(read_labelled(labelled, notes, choices.for_gold()), records, notes, choices.join)

    fixed = {}
    if gold is not None:
        fixed = {item.key: item for item in matched(gold)}
        extra = _not_among(list(fixed.values()), records)
        if extra:
            notes.warn(
                f"{len(extra):,} of the {len(fixed):,} gold records are not in the input; "
                "they inform the fit and are not written",
                extra[0].where,
            )
        records += extra
    scored = []
    if dev is not None:
        scored = _scorable(matched(dev), records, fixed, notes)
        records += _not_among(scored, records)
    return Gathered(records, n_records, fixed, scored, notes)


def target_types(types: Sequence[str] | str | None) -> list[str] | None:
    return None if types is None else list(map(clean_label, as_names("types", types)))


@paused_collector()
def prepare_layers(
    gathered: Gathered, types: Sequence[str] | str | None, models: Sequence[Model], *, flat: bool
) -> list[Prepared]:
    """`models`, if any, has a fitted one for each layer. With `flat`, overlapping spans are dropped."""
    overlaps, targets = Overlaps(), target_types(types)
    overlaps.add(() if flat else gathered.answers())
    later = later_layers(overlaps, targets, models)
    known = [name for model in models for name in model.schema.types] or targets
    prepared = [
        _numbered(part, types_of_layer(number, later, targets), models[number] if models else None, nested, split=split)
        for number, (part, nested, split) in enumerate(in_layers(gathered, later, known, any_overlap=overlaps.found))
    ]
    n_nested = sum(len(spans) for each in prepared for spans in each.nested.values())
    describe_layers([each.corpus.schema for each in prepared], n_nested, gathered.notes)
    return prepared


def later_layers(overlaps: Overlaps, types: Sequence[str] | None, models: Sequence[Model]) -> list[list[str]]:
    return [list(model.schema.types) for model in models[1:]] if models else overlaps.layers(types)


def types_of_layer(number: int, later: Sequence[Sequence[str]], types: Sequence[str] | None) -> Sequence[str] | None:
    if number:
        return later[number - 1]
    return None if types is None else [name for name in types if not any(name in own for own in later)]


def in_layers(
    gathered: Gathered, later: Sequence[Sequence[str]] | None, known: Sequence[str] | None, *, any_overlap: bool
) -> list[tuple[Gathered, Nested, bool]]:
    """For each layer: its records, the spans that overlap within it, and whether its tokens are still to be split."""
    if not (later or any_overlap):
        return [(gathered, {}, True)]
    layer_of = {name: number for number, own in enumerate(later or (), 1) for name in own}
    for record in gathered.records:
        split_tokens(record, gathered.gold[record.key].labels if record.key in gathered.gold else None, gathered.notes)
    parts = []
    for number in range(1 + len(later or ())):
        part = _layer(gathered, lambda label, own=number: layer_of.get(label, 0) == own) if later else _copied(gathered)  # type: ignore[misc]
        found = (take_nested(r, part.gold.get(r.key), lambda name: not known or name in known) for r in part.records)
        parts.append((part, {index: spans for index, spans in enumerate(found) if spans}, False))
    return parts


def describe_layers(schemas: Sequence[Schema], n_nested: int, notes: Notes) -> None:
    if len(schemas) > 1:
        listed = "; ".join(", ".join(schema.types) for schema in schemas)
        notes.tell(f"spans of different types overlap, so they are aggregated in {len(schemas)} layers: {listed}")
    if n_nested:
        notes.tell(f"spans that overlap others of their layer, kept because most sources marked them: {n_nested:,}")


def warn_of_unseen(schema: Schema, model: Model, notes: Notes) -> None:
    if unseen := schema.sources[len(model.schema.sources) :]:
        notes.warn(f"the model never saw {quote_some(unseen)}; such a source is trusted as its average one")


def _copied(gathered: Gathered) -> Gathered:
    return replace(gathered, records=[replace(record) for record in gathered.records])


def _layer(gathered: Gathered, wanted: Callable[[str], bool]) -> Gathered:
    return Gathered(
        [only_types(record, wanted) for record in gathered.records],
        gathered.n_records,
        {key: only_types(record, wanted) for key, record in gathered.gold.items()},
        [only_types(record, wanted) for record in gathered.dev],
        gathered.notes,
    )


def _numbered(
    gathered: Gathered, types: Sequence[str] | None, model: Model | None, nested: Nested, *, split: bool
) -> Prepared:
    records, gold, notes = gathered.records, gathered.gold, gathered.notes
    schema, vocabulary = (model.schema, model.vocabulary) if model else (None, ())
    corpus = build_corpus(records, notes, gold=gold, types=types, schema=schema, vocabulary=vocabulary, split=split)
    if model is None and (outside := outside_labels(corpus)):
        again = Notes()
        corpus = build_corpus(records, again, gold=gold, schema=corpus.schema.without(outside), split=False)
        notes.add_new_kinds(again)
    if model:
        warn_of_unseen(corpus.schema, model, notes)
    return Prepared(corpus, gathered.n_records, gathered.dev, notes, nested)


def _not_among(candidates: list[Record], records: list[Record]) -> list[Record]:
    keys = {record.key for record in records}
    return [record for record in candidates if record.key not in keys]


def check_answers(records: list[Record], notes: Notes, needed: bool) -> None:
    if needed and not any(record.annotations for record in records):
        cause = (
            "the sources give only counts, and at least one must give spans"
            if any(r.source_counts for r in records)
            else 'no record has "annotations"'
        )
        if any(record.imported for record in records) and not any(r.source_counts for r in records):
            raise InputError(
                "no source judged any record: all were skipped, are unlabelled or are marked as gold. "
                "bayesseq inspect shows what was read.",
                records[0].where,
            )
        raise InputError(f"{cause}. {NO_SPANS}", records[0].where)
    for record in records:
        if record.counts is not None:
            notes.repair('record\'s own counts not used (a source gives them under "annotations")', record.where)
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
