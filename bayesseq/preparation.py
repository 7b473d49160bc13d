"""From a user's inputs to the corpus that is fitted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bayesseq.corpus import Corpus, build_corpus
from bayesseq.errors import InputError, quote_some
from bayesseq.formats.reading import Inputs, read_records
from bayesseq.gold import match_labelled, read_labelled
from bayesseq.model import Model
from bayesseq.notes import Notes
from bayesseq.records import Record
from bayesseq.tag_sets import outside_labels


@dataclass(frozen=True)
class Prepared:
    """A corpus whose first `n_records` are the input's. Those after come from the gold or `dev` alone."""

    corpus: Corpus
    n_records: int
    dev: list[Record]
    notes: Notes


def prepare(
    inputs: Inputs,
    *,
    gold: Inputs | None = None,
    dev: Inputs | None = None,
    types: Sequence[str] | str | None = None,
    model: Model | None = None,
    encoding: str | None = None,
) -> Prepared:
    """Read and number `inputs`, in the terms of `model` if one is given."""
    notes = Notes()
    records = read_records(inputs, notes, encoding=encoding)
    n_records = len(records)
    _check_answers(records, notes, needed=model is None)

    fixed = {}
    if gold is not None:
        fixed = {item.key: item for item in match_labelled(read_labelled(gold, notes, encoding), records, notes)}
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
        scored = _scorable(match_labelled(read_labelled(dev, notes, encoding), records, notes), records, fixed, notes)
        records += _not_among(scored, records)

    corpus = build_corpus(
        records,
        notes,
        gold=fixed,
        types=types.split(",") if isinstance(types, str) else types,
        schema=model.schema if model else None,
        vocabulary=model.vocabulary if model else (),
    )
    if model is None and (outside := outside_labels(corpus)):
        again = Notes()
        corpus = build_corpus(records, again, gold=fixed, schema=corpus.schema.without(outside))
        notes.add_new_kinds(again)
    if model and (unseen := corpus.schema.sources[len(model.schema.sources) :]):
        notes.warn(f"the model never saw {quote_some(unseen)}; such a source is trusted as its average one")
    return Prepared(corpus, n_records, scored, notes)


def _not_among(candidates: list[Record], records: list[Record]) -> list[Record]:
    keys = {record.key for record in records}
    return [record for record in candidates if record.key not in keys]


def _check_answers(records: list[Record], notes: Notes, needed: bool) -> None:
    if needed and not any(record.annotations for record in records):
        cause = (
            "the sources give only counts, and at least one must give spans"
            if any(r.source_counts for r in records)
            else 'no record has "annotations"'
        )
        raise InputError(
            f'{cause}. Give each source\'s tags or spans, as in "annotations": {{"kim": ["B-PER", "O"]}}.',
            records[0].where,
        )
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
