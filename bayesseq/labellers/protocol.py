"""What every kind of source is given, and what it gives. docs/contributing.md shows how to add one."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from bayesseq.core.arrays import Ints, offsets_of
from bayesseq.core.records import Record
from bayesseq.core.spans import Labels, Span
from bayesseq.core.tokens import spaced_tokens
from bayesseq.formats.copies import with_text
from bayesseq.formats.offsets import trimmed
from bayesseq.support.errors import quote
from bayesseq.support.notes import Notes

Message = dict[str, str]
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_IN_A_WORD = re.compile(r"(?<=[A-Za-z])[a-z]")
_FEWEST = 2


class Tokens(NamedTuple):
    """Those of several records, end to end."""

    spaced: str
    """Their strings, with a space before each."""
    record: Ints
    paragraph: Ints
    """It changes at a blank line, and with the record."""
    starts: Ints
    ends: Ints
    """In code points of their own record."""
    opens: np.ndarray
    closes: np.ndarray
    """Whether a word begins with the token, and ends with it. Only a record's own tokens can say otherwise."""


class Texts:
    """Some records that are labelled together. One that has only tokens is given them, with spaces, as its text."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = [r if r.text is not None else with_text(Record(r.id, r.where, None, r.tokens)) for r in records]
        self.strings = [record.text or "" for record in self.records]

    def __iter__(self) -> Iterator[tuple[str, Record]]:
        return zip(self.strings, self.records, strict=True)

    @cached_property
    def tokens(self) -> Tokens:
        spaced, starts, ends = spaced_tokens(joined := "\n".join(self.strings))
        bases = offsets_of([len(string) + 1 for string in self.strings])
        record = np.repeat(np.arange(len(self.strings)), np.diff(np.searchsorted(starts, bases)))
        opens, closes = np.ones((2, bases[-1] + 1), dtype=np.bool_)
        for number, own in enumerate(self.records):
            if own.tokens is not None:
                for allowed, places in zip((opens, closes), own.offsets(), strict=True):
                    allowed[bases[number] : bases[number + 1]] = False
                    allowed[bases[number] + places] = True
        breaks = np.fromiter((match.start() for match in _BLANK_LINE.finditer(joined)), np.int64)
        base, paragraph = bases[record], record + np.searchsorted(breaks, starts)
        return Tokens(spaced, record, paragraph, starts - base, ends - base, opens[starts], closes[ends])


class Labeller(Protocol):
    """A kind of source. It is made from its `Settings`, and refuses those that it cannot use.

    One that sets `is_rule` tells `aggregate` to expect it to miss much.
    """

    @property
    def types(self) -> Collection[str] | None:
        """Those that it looks for, if that is known."""

    def answers(self, texts: Texts, notes: Notes) -> Iterable[Labels | None]:
        """One for each text, in code points. `None` is no judgement."""


@dataclass
class Requests:
    """What a language model was asked or, in a dry run, would be. A labeller that asks one has this as `requests`."""

    endpoint: str
    model: str
    new: int = 0
    """Requests that were not in the cache."""
    cached: int = 0
    characters: int = 0
    """In the prompts of the new requests."""
    abstained: int = 0
    """Refusals, cut-off replies and those that could not be used."""
    failed: int = 0
    prompt: list[Message] = field(default_factory=list)
    """The messages of the first request."""


def tidy(spans: Iterable[Span], text: str, notes: Notes, where: str) -> Labels:
    """An answer from spans in any order, which may repeat or have white space at their edges."""
    return Labels(sorted({kept for span in spans if (kept := trimmed(span, text, notes, where))}))


def note_cut_words(texts: Texts, answers: Sequence[Labels | None], what: str, notes: Notes) -> None:
    """Warn of `what` if most of a rule's spans begin or end inside a word."""
    spans = [
        (text, record, span) for (text, record), own in zip(texts, answers, strict=True) if own for span in own.spans
    ]
    cut = [each for each in spans if any(_IN_A_WORD.match(each[0], edge) for edge in each[2][:2])]
    if len(cut) >= _FEWEST and 2 * len(cut) > len(spans):
        text, record, (start, end, _) = cut[0]
        notes.warn(what, f"{record.where}, {quote(text[start:end], 40)}")
