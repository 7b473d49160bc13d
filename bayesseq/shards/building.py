"""Making shards: from lines to records to numbers of their own, and then to the numbers of the whole."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bayesseq.core.arrays import OPEN, Ints
from bayesseq.core.records import Record
from bayesseq.core.schema import Schema
from bayesseq.core.tags import check_type_count
from bayesseq.dataset.blocks import lay_out
from bayesseq.dataset.corpus import (
    AS_OUTSIDE,
    UNPLACED,
    Census,
    Corpus,
    Counted,
    Marks,
    build_corpus,
    counted_in,
    number_counts,
)
from bayesseq.dataset.layers import Overlaps
from bayesseq.dataset.preparation import Gathered, check_answers, in_layers
from bayesseq.dataset.spool import SPOOL, Lines, Origin, where_in
from bayesseq.dataset.workspace import load, once, save
from bayesseq.formats import editing
from bayesseq.formats.choices import Choices
from bayesseq.formats.gold import match_labelled
from bayesseq.formats.join import SUFFIXED, group_by_id, merge
from bayesseq.formats.json_stream import object_in
from bayesseq.formats.native import parse_record
from bayesseq.support.errors import InputError, quote
from bayesseq.support.memory import paused_collector
from bayesseq.support.notes import Notes


@dataclass
class Names:
    """What one layer of some shards calls things."""

    given: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    counted: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    gold: set[str] = field(default_factory=set)
    words: dict[str, None] = field(default_factory=dict)
    """Of labelled records, in the order in which they occur."""
    other_words: dict[str, None] = field(default_factory=dict)

    def add(self, other: Names) -> None:
        for mine, theirs in ((self.given, other.given), (self.counted, other.counted)):
            for source, labels in theirs.items():
                mine[source] |= labels
        self.gold |= other.gold
        self.words |= other.words
        self.other_words |= other.other_words


class Parsed(NamedTuple):
    """What the leading process needs to know of a shard."""

    layers: list[Names]
    overlaps: Overlaps
    notes: Notes
    editor: editing.Editor
    n_records: int
    n_nested: int


@dataclass(frozen=True)
class Parser:
    """A task: reads a shard's lines, and saves its texts and, for each layer, a corpus with its own numbers."""

    folder: Path
    origins: Sequence[Origin]
    choices: Choices
    later: Sequence[Sequence[str]] | None
    """The types of each layer after the first, or `None` if overlaps are dropped."""
    known: Sequence[str] | None

    def __call__(self, shard: int) -> Parsed:
        with paused_collector():
            return once(self.folder / f"parsed-{len(self.later or ())}-{shard}", lambda: self._parse(shard))

    def _parse(self, shard: int) -> Parsed:
        notes, overlaps = Notes(), Overlaps()
        editor = editing.Editor(self.choices, notes)
        records, labelled = self._records(load(self.folder / f"lines-{shard}"), editor, notes)
        check_answers(records, notes, needed=False)
        gold = {record.key: record for record in match_labelled(labelled, records, notes, "id")}
        gathered = Gathered(records or labelled, len(records), gold, [], notes)
        if self.later is not None:
            overlaps.add(gathered.answers())
        parts = in_layers(gathered, self.later, self.known, any_overlap=overlaps.found)
        layers = []
        for number, (part, _, split) in enumerate(parts):
            corpus = build_corpus(part.records, notes, gold=part.gold, split=split, warn=False)
            layers.append(_names(corpus, part))
            save(self.folder / f"own-{number}-{shard}", (_bare(corpus), counted_in(part.records)))
        texts = [(r.id, r.fields, r.text, r.words(), r.starts, r.ends) for r in records]
        save(self.folder / f"texts-{shard}", (texts, [nested for _, nested, _ in parts]))
        n_nested = sum(len(spans) for _, nested, _ in parts for spans in nested.values())
        return Parsed(layers, overlaps, notes, editor, len(records), n_nested)

    def _records(self, lines: Lines, editor: editing.Editor, notes: Notes) -> tuple[list[Record], list[Record]]:
        """Those of the input, joined, and those of the gold."""
        copies: dict[int, list[Record]] = defaultdict(list)
        gold: list[Record] = []
        firsts, labels = [origin.first for origin in self.origins], set[str]()
        with open(self.folder / SPOOL, "rb") as stream:
            for start, size, number, place, first, suffix in zip(*(column.tolist() for column in lines), strict=True):
                origin = self.origins[bisect_right(firsts, number) - 1]
                stream.seek(start)
                where, own_number = where_in(origin, place), number - origin.first + 1 if origin.name else place
                record = parse_record(object_in(stream.read(size), where), own_number, where, notes)
                if suffix > 1:
                    record.id = f"{record.key}#{suffix}"
                    notes.repair(SUFFIXED, where, first == number)
                editor.edit_labels(record)
                labels |= editing.labels_in(record)
                check_type_count(labels, where)
                (gold if origin.is_gold else copies[first]).append(record)
        groups = (group for own in copies.values() for group in ([own] if len(own) == 1 else group_by_id(own)))
        records = [merge(group, notes) for group in groups]
        for record in records:
            editor.edit_sources(record)
        return records, gold


def _names(corpus: Corpus, part: Gathered) -> Names:
    schema, names, n_known = corpus.schema, Names(), corpus.labelled().n_words
    for source, used in zip(schema.sources, corpus.census.spans > 0, strict=True):
        names.given[source] = {schema.labels[label] for label in np.flatnonzero(used)}
    for record in part.records:
        for source, counts in record.source_counts.items():
            names.counted[source].update(label for label, count in counts.by_type.items() if count)
    names.gold = {schema.types[(tag - 1) // 2] for tag in np.unique(corpus.gold[corpus.gold > 0]).tolist()}
    names.words, names.other_words = map(dict.fromkeys, (corpus.vocabulary[:n_known], corpus.vocabulary[n_known:]))
    return names


def _bare(corpus: Corpus) -> Corpus:
    """Without its records or anything cached, and with its marks in half the space."""
    marks = Marks(*(column.astype(np.int32) for column in vars(corpus.marks).values()))
    return replace(corpus, records=(), marks=marks)


class Renumbered(NamedTuple):
    cells: Ints
    """Their keys."""
    census: Census
    labelled: Census
    notes: Notes


@dataclass(frozen=True)
class Renumberer:
    """A task: saves one layer of a shard in the numbers of the whole, and its blocks for the fit."""

    folder: Path
    layer: int
    schema: Schema
    words: dict[str, int]

    def __call__(self, shard: int) -> Renumbered:
        name = f"{self.layer}-{shard}"
        notes = Notes()
        own, counted = load(self.folder / f"own-{name}")
        corpus = self._renumbered(own, counted, notes)
        save(self.folder / f"corpus-{name}", _bare(replace(corpus, schema=None)))  # type: ignore[arg-type]
        whole = lay_out(corpus)
        fitted = lay_out(corpus.labelled(), whole.cells) if len(corpus.unlabelled) else whole
        keys = whole.cells.keys(self.schema)
        save(self.folder / f"blocks-{name}", (keys, fitted.blocks))
        return Renumbered(keys, corpus.census, fitted.corpus.census, notes)

    def _renumbered(self, own: Corpus, counted: Counted, notes: Notes) -> Corpus:
        """As `build_corpus` would have made it under the schema of the whole."""
        schema, old = self.schema, own.schema
        sources = _numbers(old.sources, schema.sources)
        pair_source, marks = sources[own.pair_source], Marks(*(x.astype(np.int64) for x in vars(own.marks).values()))
        label = np.append(_numbers(old.labels, schema.labels), OPEN)[marks.label]
        outside = np.isin(marks.label, [k for k, name in enumerate(old.labels) if name in schema.outside])
        placed = label != OPEN
        placed[placed] = schema.uses[pair_source[marks.pair[placed]], label[placed]]
        for chosen, what in ((outside, AS_OUTSIDE), (~placed & ~outside & (marks.label != OPEN), UNPLACED)):
            for number, count in enumerate(np.bincount(marks.label[chosen]).tolist()):
                notes.repair(what.format(quote(old.labels[number])), None, count)
        types = _numbers(old.types, schema.types)
        if lacking := [old.types[k] for k in np.unique((own.gold[own.gold > 0] - 1) // 2) if types[k] == OPEN]:
            raise InputError(
                f"the gold has the type {quote(lacking[0])}, which the model lacks. Fit a new model with it."
            )
        tags = np.array([0, *(2 * k + edge for k in types.tolist() for edge in (1, 2)), OPEN], dtype=np.int16)
        return replace(
            own,
            schema=schema,
            vocabulary=(),
            words=np.array([self.words[word] for word in own.vocabulary], dtype=np.int32)[own.words],
            pair_source=pair_source,
            marks=replace(marks, label=np.where(placed, label, OPEN))[~outside],
            gold=tags[own.gold],
            counts=number_counts(counted, schema, notes),
        )


def _numbers(names: Sequence[str], among: Sequence[str]) -> Ints:
    number = {name: index for index, name in enumerate(among)}
    return np.array([number.get(name, OPEN) for name in names], dtype=np.int64)
