"""The tally of everything that a run repaired, dropped or found suspicious."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Self

from bayesseq.support.options import instance


@dataclass
class Note:
    """One kind of repair or warning: what it is, how often it happened, and where first."""

    what: str
    count: int = 0
    first: str | None = None
    warning: bool = False

    def __str__(self) -> str:
        place = f" (first: {self.first})" if self.first else ""
        return f"{self.what}{place}" if self.warning else f"{self.count:,} x {self.what}{place}"


@dataclass
class Notes:
    """Repairs and warnings, in the order in which each kind was first met."""

    _notes: dict[str, Note] = field(default_factory=dict)
    facts: list[str] = field(default_factory=list)
    """How the input was read: its formats, how much of it overlapped, and what was chosen for the user."""

    @classmethod
    def given(cls, notes: Self | None) -> Self:
        """A function's argument `notes`, or new ones."""
        return cls() if notes is None else instance("notes", notes, cls, "a bayesseq.Notes")

    def tell(self, fact: str) -> None:
        if fact not in self.facts:
            self.facts.append(fact)

    def repair(self, what: str, where: str | None = None, count: int = 1) -> None:
        """Count `count` more things that were changed or left out."""
        if count:
            self._note(what, where, warning=False).count += count

    def warn(self, what: str, where: str | None = None) -> None:
        """Point out something that was left as it is, but is probably not what the user meant."""
        self._note(what, where, warning=True).count += 1

    def add(self, other: Self) -> None:
        """Take in the notes on another part of the input."""
        for note in other:
            self._note(note.what, note.first, note.warning).count += note.count
        for fact in other.facts:
            self.tell(fact)

    def add_new_kinds(self, other: Self) -> None:
        """Take from `other`, a second pass over the same input, what the first did not meet."""
        for note in other:
            self._notes.setdefault(note.what, note)

    def _note(self, what: str, where: str | None, warning: bool) -> Note:
        if what not in self._notes:
            self._notes[what] = Note(what, 0, where, warning)
        return self._notes[what]

    @property
    def repairs(self) -> list[Note]:
        return [note for note in self if not note.warning]

    @property
    def warnings(self) -> list[Note]:
        return [note for note in self if note.warning]

    def __iter__(self) -> Iterator[Note]:
        return iter(self._notes.values())


def alarm(notes: Notes | None) -> Callable[[str], None]:
    """How to give a warning that must not be lost: in a function's argument `notes`, or else in the log."""
    return logging.getLogger("bayesseq").warning if notes is None else Notes.given(notes).warn
