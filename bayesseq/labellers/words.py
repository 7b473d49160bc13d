"""A word list, or gazetteer.

Text and phrases alike are written as their tokens with a space on each side, and Aho-Corasick finds one in the other.
So a match lies on token boundaries, and is placed by counting spaces, whatever folding did to the lengths.
"""

import unicodedata
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import ClassVar

import numpy as np
from ahocorasick_rs import BytesAhoCorasick, Implementation

from bayesseq.core.arrays import Ints
from bayesseq.core.spans import Labels, Span
from bayesseq.core.tokens import words_in
from bayesseq.labellers.phrases import phrases_of
from bayesseq.labellers.protocol import Texts
from bayesseq.labellers.settings import SWITCH, TYPE, Key, Settings, is_name, is_path
from bayesseq.support.errors import quote
from bayesseq.support.memory import paused_collector
from bayesseq.support.notes import Notes


class WordList:
    is_rule = True
    KEYS: ClassVar = {
        "words": Key(
            lambda value: is_path(value) or (isinstance(value, Iterable) and not isinstance(value, str | bytes)),
            'a file\'s name, or a list of phrases, as in ["Oslo", "New York"]',
        ),
        "type": TYPE,
        "ignore_case": SWITCH,
        "column": Key(
            lambda value: is_name(value) or (type(value) is int and value > 0),
            'the heading of the phrases\' column, as in "name", or its number from 1',
        ),
    }

    def __init__(self, settings: Settings, notes: Notes) -> None:
        self.ignore_case = settings.get("ignore_case", False)
        phrases, labels = phrases_of(settings, notes)
        keys = self._folded("\n".join([f" {' '.join(words_in(phrase))} " for phrase in phrases])).split(b"\n")
        first: Mapping[bytes, str] = dict(zip(reversed(keys), reversed(labels), strict=True))
        if twice := [phrase for phrase, key, own in zip(phrases, keys, labels, strict=True) if first[key] != own]:
            what = f"{settings.who}: phrase that is listed with two types given the first"
            notes.repair(what, quote(twice[0]), len(twice))
        keys = sorted(first)  # the automaton is then built a third sooner
        self.types, self.labels = set(labels), [first[key] for key in keys]
        self.automaton = BytesAhoCorasick(keys, implementation=Implementation.ContiguousNFA)

    def _folded(self, text: str) -> bytes:
        """The same for both encodings of an accent, both apostrophes, and with or without soft hyphens. Spaces stay."""
        text = unicodedata.normalize("NFD", text).replace("\u2019", "'").replace("\u00ad", "")
        if self.ignore_case:  # Turkish has an I with a dot and an i without, which `casefold` keeps apart from i
            text = unicodedata.normalize("NFD", text.casefold()).replace("i\u0307", "i").replace("\u0131", "i")
        return text.encode(errors="surrogatepass")

    @paused_collector()
    def answers(self, texts: Texts, notes: Notes) -> list[Labels]:
        tokens = texts.tokens
        spaced = self._folded(f"{tokens.spaced} ")
        matches = self.automaton.find_matches_as_indexes(spaced, overlapping=True)
        phrase, start, end = np.fromiter(chain.from_iterable(matches), np.int64, 3 * len(matches)).reshape(-1, 3).T
        spaces = np.flatnonzero(np.frombuffer(spaced, np.uint8) == ord(" "))
        first, last = spaces.searchsorted(start), spaces.searchsorted(end) - 2
        whole = np.flatnonzero(
            (tokens.paragraph[first] == tokens.paragraph[last]) & tokens.opens[first] & tokens.closes[last]
        )
        kept = whole[_leftmost_longest(first[whole], last[whole])]
        columns = tokens.record[first[kept]], tokens.starts[first[kept]], tokens.ends[last[kept]], phrase[kept]
        spans: list[list[Span]] = [[] for _ in texts.records]
        for record, begin, stop, number in zip(*(column.tolist() for column in columns), strict=True):
            spans[record].append((begin, stop, self.labels[number]))
        return list(map(Labels, spans))


def _leftmost_longest(first: Ints, last: Ints) -> list[int]:
    """The matches to keep: from the left, the longest that overlaps none before it."""
    order, kept, reached = np.lexsort((-last, first)), [], -1
    for number, start, end in zip(order.tolist(), first[order].tolist(), last[order].tolist(), strict=True):
        if start > reached:
            kept.append(number)
            reached = end
    return kept
