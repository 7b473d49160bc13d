"""A regular expression, run by the `regex` library, which can stop one that takes too long."""

import re
from collections.abc import Iterator
from typing import ClassVar

import regex

from bayesseq.core.spans import Labels
from bayesseq.labellers.protocol import Texts, note_cut_words, tidy
from bayesseq.labellers.settings import SWITCH, TYPE, Key, Settings, is_name
from bayesseq.support.errors import quote
from bayesseq.support.notes import Notes

_SECONDS, _SECONDS_A_CHARACTER = 2.0, 2e-5
"""The time for one text. A pattern that does not backtrack needs under a hundredth of it."""
_FLAGS = ("ASCII", "IGNORECASE", "MULTILINE", "DOTALL", "VERBOSE")


class Pattern:
    is_rule = True
    KEYS: ClassVar = {
        "regex": Key(
            lambda value: is_name(value) or isinstance(value, re.Pattern | regex.Pattern),
            r"a pattern in single quotes, as in '\d{4}'",
        ),
        "type": TYPE,
        "group": Key(lambda value: type(value) is int or is_name(value), "the number or the name of a group"),
        "ignore_case": SWITCH,
    }

    def __init__(self, settings: Settings, notes: Notes) -> None:
        self.settings, self.label = settings, settings.label("DATE") or ""
        self.types, self.pattern, group = [self.label], _compiled(settings), settings.get("group", 0)
        self.group = int(group) if str(group).isdecimal() else group
        if self.group not in (groups := [*range(self.pattern.groups + 1), *self.pattern.groupindex]):
            remedy = f"Choose from {', '.join(map(quote, groups[1:]))}." if groups[1:] else "Put that part in ( )."
            raise settings.fault("group", f"the pattern has no group {quote(self.group)}. {remedy}")

    def answers(self, texts: Texts, notes: Notes) -> list[Labels]:
        answers = list(self._matches(texts, notes))
        remedy = r"\b marks a word's edge, and \w* takes in its rest"
        note_cut_words(texts, answers, f"most spans of {self.settings.who} cut a word; {remedy}", notes)
        return answers

    def _matches(self, texts: Texts, notes: Notes) -> Iterator[Labels]:
        for text, record in texts:
            seconds = _SECONDS + _SECONDS_A_CHARACTER * len(text)
            try:
                places = [match.span(self.group) for match in self.pattern.finditer(text, timeout=seconds)]
            except TimeoutError:
                raise self.settings.fault(
                    "regex",
                    f"the pattern was stopped after {seconds:.0f} seconds on record {quote(record.id)} "
                    f"({record.where}). It backtracks too much: look for a repeat inside a repeat, as in (a+)+, "
                    "or for alternatives that match the same text.",
                ) from None
            yield tidy(((start, end, self.label) for start, end in places if start < end), text, notes, record.where)


def _compiled(settings: Settings) -> regex.Pattern:
    given, flags = settings.get("regex"), regex.IGNORECASE * settings.get("ignore_case", False)
    if not isinstance(given, str):
        library = re if isinstance(given, re.Pattern) else regex
        flags |= sum(getattr(regex, name) for name in _FLAGS if given.flags & getattr(library, name))
        given = given.pattern
    if not isinstance(given, str) or "\b" in given:
        remedy = "Put the pattern in single quotes, or in Python write r'...'."
        raise settings.fault("regex", rf"in these quotes \b is a backspace, and no word boundary. {remedy}")
    try:
        return regex.compile(given, flags)
    except (regex.error, ValueError, RecursionError, OverflowError) as error:
        remedy = "Correct it. A bracket, dot or star that is meant as itself needs a backslash before it."
        raise settings.fault("regex", f"the pattern cannot be read ({error}). {remedy}") from None
