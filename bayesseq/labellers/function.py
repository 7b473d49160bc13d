"""A labelling function: the user's own Python, which takes a text and yields its spans."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from numbers import Integral
from typing import Any, ClassVar

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels, Span
from bayesseq.core.tags import clean_label
from bayesseq.labellers.protocol import Texts, note_cut_words, tidy
from bayesseq.labellers.settings import TYPE, TYPES, Key, Settings, is_name, is_path
from bayesseq.support.errors import ProgramError, quote, quote_some
from bayesseq.support.notes import Notes
from bayesseq.support.user_code import file_in, function_at


class Function:
    KEYS: ClassVar = {
        "function": Key(
            lambda value: callable(value) or (is_path(value) and file_in(value) is not None),
            'a Python file and a function in it, as in "rules.py:after_title"',
        ),
        "type": TYPE,
        "types": TYPES,
    }

    def __init__(self, settings: Settings, notes: Notes) -> None:
        self.who, self.label, given = settings.who, settings.label(), settings.get("function")
        self.types = [*map(clean_label, settings.get("types", ())), *filter(None, [self.label])] or None
        with settings.using("function"), redirect_stdout(sys.stderr):
            self.function = given if callable(given) else function_at(settings.path(given))

    def answers(self, texts: Texts, notes: Notes) -> list[Labels | None]:
        with redirect_stdout(sys.stderr):  # what it prints must stay out of the records, which may be going there
            answers = [self._answer(text, record, notes) for text, record in texts]
        remedy = "count characters and not tokens, with the end exclusive"
        note_cut_words(texts, answers, f"most spans of {self.who} cut a word; {remedy}", notes)
        return answers

    def _answer(self, text: str, record: Record, notes: Notes) -> Labels | None:
        try:
            given = self.function(text)
            items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        except (Exception, SystemExit) as error:  # the function is the user's, and may raise anything
            file = getattr(getattr(self.function, "__code__", None), "co_filename", None)
            own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
            place = f" at {file}, line {own[-1].lineno}" if own else ""
            raise self._fault(record, f"raised {type(error).__name__}{place}: {error}") from error
        if given is None:
            notes.repair(f"{self.who}: record for which it returned None left unjudged", record.where)
            return None
        if isinstance(given, tuple) and given and isinstance(given[0], Integral):
            items = [given]
        return tidy(self._spans(items, text, record), text, notes, record.where)

    def _spans(self, items: list[Any], text: str, record: Record) -> Iterator[Span]:
        for item in items:
            parts = (*item, self.label)[:3] if isinstance(item, tuple | list) and len(item) in (2, 3) else [None] * 3
            start, end, label = parts
            if not (isinstance(start, Integral) and isinstance(end, Integral) and is_name(label)):
                raise self._fault(record, f'gave {quote(item)}. Yield each span as (start, end, "TYPE").')
            if not 0 <= int(start) <= int(end) <= len(text):
                raise self._fault(
                    record,
                    f"gave the span {quote(item)}, which does not lie within the text's {len(text):,} characters. "
                    "Count from 0, with the end exclusive.",
                )
            if self.types and clean_label(label) not in self.types:
                raise self._fault(
                    record, f"gave the type {quote(label)}. Add it to its types, {quote_some(self.types)}."
                )
            yield int(start), int(end), clean_label(label)

    def _fault(self, record: Record, what: str) -> ProgramError:
        return ProgramError(f"{record.where}: on record {quote(record.id)}, {self.who} {what}")
