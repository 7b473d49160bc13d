"""From a shard as it was read to its texts, and a draft of each of its layers."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from bayesseq.core.arrays import counter
from bayesseq.core.tags import check_type_count
from bayesseq.dataset.budget import LONG_RECORD
from bayesseq.dataset.codec import storable
from bayesseq.dataset.gathering import Gathered, note_own_labels
from bayesseq.dataset.layers import Overlaps, in_layers, of_layer
from bayesseq.dataset.numbering import Names, Plain, draft
from bayesseq.dataset.scanning import scan
from bayesseq.dataset.sheets import Answers
from bayesseq.dataset.spool import Extract
from bayesseq.dataset.stores import Store
from bayesseq.formats.choices import Choices
from bayesseq.formats.editing import Editor
from bayesseq.support.memory import paused_collector
from bayesseq.support.notes import Notes


@storable
@dataclass
class Drafted:
    """What is known of some shards once they are drafted."""

    layers: list[Names] = field(default_factory=list)
    overlaps: Overlaps = field(default_factory=Overlaps)
    n_nested: int = 0
    notes: Notes = field(default_factory=Notes)
    labels: set[str] = field(default_factory=set)
    """These and the `sources` are the names that were met before any renaming."""
    sources: set[str] = field(default_factory=set)

    def add(self, other: Self) -> None:
        self.layers += [Names() for _ in other.layers[len(self.layers) :]]
        for mine, theirs in zip(self.layers, other.layers, strict=False):
            mine.add(theirs)
            check_type_count(mine.gold.union(*mine.given.values()))
        self.overlaps.absorb(other.overlaps)
        self.notes.add(other.notes)
        self.n_nested += other.n_nested
        self.labels |= other.labels
        self.sources |= other.sources


@dataclass(frozen=True)
class Drafter:
    """A task: saves a shard's texts, and a draft of each of its layers."""

    store: Store
    choices: Choices
    flat: bool
    types: Sequence[str] | None
    later: Sequence[Sequence[str]] | None
    """The types of each layer after the first. While that is `None`, a shard that would have layers is put off."""

    def __call__(self, shard: int) -> Drafted:
        name = f"drafted-{len(self.later or ())}-{self.later is None}-{shard}"
        with paused_collector(), _naming_long_records(lambda: self.store.get(f"read-{shard}")):
            return self.store.once(name, lambda: self._draft(shard))

    def _draft(self, shard: int) -> Drafted:
        store, found = self.store, Drafted()
        gathered, plain = self._opened(store.get(f"read-{shard}"), found)
        if not self.flat:
            found.overlaps.add(gathered.answers())
            labels = plain.answers.labels
            found.overlaps.spans += Counter(dict(zip(labels, np.bincount(plain.answers.marks.label).tolist())))  # noqa: B905
        if self.later is None and found.overlaps.layers(self.types):
            return Drafted(overlaps=found.overlaps)
        in_parts, others = bool(self.later or found.overlaps.found), plain.others.tolist()
        parts = in_layers(gathered, self.later or (), self.types, found.notes) if in_parts else [(gathered, {})]
        for layer, (part, nested) in enumerate(parts):
            own = plain._replace(answers=plain.answers.only(of_layer(self.later, layer))) if self.later else plain
            drafted, names, texts = draft(part.records, part.gold, found.notes, split=not in_parts, plain=own)
            store.put(f"draft-{layer}-{shard}", drafted)
            store.put(f"aside-{layer}-{shard}", ({others[k]: spans for k, spans in nested.items()}, part.dev))
            found.layers.append(names)
            found.n_nested += sum(map(len, nested.values()))
        store.put(f"texts-{shard}", texts if store.in_memory else texts.for_disk())
        store.put(f"answers-{shard}", (plain.answers, dict(zip(others, gathered.records, strict=True))))
        return found

    def _opened(self, shard: Extract | Gathered, found: Drafted) -> tuple[Gathered, Plain]:
        """Lines are scanned if they are plain, and otherwise parsed."""
        if isinstance(shard, Gathered):
            return shard, Plain.none_of(len(shard.records))
        editor, gold = Editor(self.choices, found.notes, found.labels, found.sources), {k.key: k for k in shard.gold}
        numbers = shard.record_numbers()
        is_parsed = np.ones(numbers[-1] + 1 + len(shard.more), np.bool_)
        spellings = counter()
        with self.store.spool() as spool:
            scanned = [] if editor.has_work else scan(shard.single_runs(spool), gold, spellings)
            for each in scanned:
                is_parsed[each.numbers] = False
            records = shard.lines(is_parsed[numbers]).records(spool, editor, found.notes)
        for what, count in sum((each.repairs for each in scanned), Counter[str]()).items():
            found.notes.repair(what, count=count)
        note_own_labels(records, found.notes)
        found.notes.add(shard.notes or Notes())
        answers = Answers.joined([(numbers[:0], Answers.of([])), *((each.numbers, each.answers) for each in scanned)])
        plain = Plain([(each.numbers, each.texts) for each in scanned], spellings, answers, np.flatnonzero(is_parsed))
        return Gathered([*records, *shard.more], gold), plain


@contextmanager
def _naming_long_records(read: Callable[[], Extract | Gathered]) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        if isinstance(shard := read(), Extract):
            long = shard.lines(shard.sizes > LONG_RECORD).wheres()
        else:
            long = [each.where for each in shard.records if len(each.text or each.tokens or ()) > LONG_RECORD]
        if long:
            error.add_note(f"The record at {long[0]} is such a one.")
        raise
