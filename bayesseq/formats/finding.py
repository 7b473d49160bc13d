"""Placing a model's items in their text: by their offsets where those hold the string, and otherwise by a search."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence

from bayesseq.core.spans import Labels, Range, Span
from bayesseq.core.tokens import tokenize, words_in
from bayesseq.formats.items import Item
from bayesseq.formats.offsets import CODE_POINTS, UTF_16, Placer, Ruler, bare, drawn, trimmed
from bayesseq.formats.strays import NOT_UNDERSTOOD
from bayesseq.formats.values import score_in
from bayesseq.support.errors import quote
from bayesseq.support.notes import Notes

_MOST_SLACK = 50
_LOOK_ALIKES = str.maketrans("\u2010\u2011\u2012\u2013\u2014\u2212\u2018\u2019\u201c\u201d", "------''\"\"")


def _loose(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().translate(_LOOK_ALIKES)


def _words_of(string: str) -> list[str]:
    return list(map(_loose, words_in(string)))


class Finder:
    """For one text. A search finds a string only on the edges of tokens."""

    def __init__(self, text: str, every: bool, placer: Placer, where: str) -> None:
        self.text, self.every, self.placer, self.where = text, every, placer, where
        self.rulers = [Ruler(text, unit) for unit in ([placer.unit] if placer.is_fixed else [CODE_POINTS, UTF_16])]
        words, starts, ends = tokenize(text)
        self.words, self.starts, self.ends = list(map(_loose, words)), starts.tolist(), ends.tolist()
        self._found: dict[str, tuple[list[Range], bool]] = {}
        self.places: dict[str, list[int]] = defaultdict(list)
        for number, word in enumerate(self.words):
            self.places[word].append(number)

    def _occurrences(self, string: str) -> tuple[list[Range], bool]:
        """Ranges of tokens, and whether they match exactly."""
        if string not in self._found:
            self._found[string] = self._find(string)
        return self._found[string]

    def _find(self, string: str) -> tuple[list[Range], bool]:
        words = _words_of(string)
        if not words:
            return [], False
        rarest = min(range(len(words)), key=lambda k: len(self.places.get(words[k], ())))
        firsts = (place - rarest for place in self.places.get(words[rarest], ()))
        loose = [(k, k + len(words)) for k in firsts if k >= 0 and self.words[k : k + len(words)] == words]
        exact = [(a, b) for a, b in loose if self.text[self.starts[a] : self.ends[b - 1]] == string]
        return exact or loose, bool(exact)

    def _at_its_offsets(self, item: Item) -> Range | None:
        """A program's offsets stand. A language model's only say which occurrence of the string it means."""
        wanted = bare(item.string.replace("##", ""))
        for ruler in self.rulers if item.place and wanted else ():
            start, end = map(ruler.inward, item.place or ())
            if start is None or end is None or end - start > _MOST_SLACK + 2 * len(item.string):
                continue
            if wanted not in bare(self.text[start:end]):
                continue
            if item.is_measured:
                return start, end
            first, stop, words = bisect_left(self.starts, start), bisect_right(self.ends, end), _words_of(item.string)
            for k in range(first, stop - len(words) + 1):
                if self.words[k : k + len(words)] == words:
                    return self.starts[k], self.ends[k + len(words) - 1]
            is_on_edges = (
                first < stop
                and not (self.text[start : self.starts[first]] + self.text[self.ends[stop - 1] : end]).strip()
            )
            if is_on_edges or not self._occurrences(item.string)[0]:
                return start, end
        return None

    def labels(self, items: Sequence[Item], who: str, notes: Notes) -> Labels:
        """An answer of which nothing could be placed is `NOT_UNDERSTOOD`."""
        spans: dict[Span, float | None] = {}
        by_string: dict[str, list[tuple[str, float | None]]] = defaultdict(list)
        unchecked = []
        for item in items:
            score = score_in(item.given, notes, self.where)
            place = self._at_its_offsets(item)
            if span := place and trimmed((*place, item.label), self.text, notes, self.where):
                spans.setdefault(span, score)
            elif item.place and (not item.string or (item.is_measured and not self._occurrences(item.string)[0])):
                unchecked.append(drawn(*item.place, item.label)._replace(score=score))
            else:
                notes.repair(f"{who}: string whose offsets miss it searched for", self.where, item.place is not None)
                by_string[item.string].append((item.label, score))
        placed = self.placer.labels(self.text, unchecked, self.where)
        spans |= dict.fromkeys(placed.spans) | dict(placed.scores or {})
        self._search(by_string, spans, who, notes)
        if items and not spans:
            return NOT_UNDERSTOOD
        return Labels(sorted(spans), scores={span: x for span, x in spans.items() if x is not None} or None)

    def _search(
        self,
        by_string: dict[str, list[tuple[str, float | None]]],
        spans: dict[Span, float | None],
        who: str,
        notes: Notes,
    ) -> None:
        """Adds to `spans`. Longer strings go first, so that a shorter one lies inside them only if nowhere else."""
        taken = bytearray(len(self.words))
        for start, end, _ in spans if by_string else ():
            first, stop = bisect_right(self.ends, start), bisect_left(self.starts, end)
            taken[first:stop] = b"\1" * (stop - first)
        for string in sorted(by_string, key=len, reverse=True):
            labels, (found, exact) = by_string[string], self._occurrences(string)
            if not found:
                cause = "that is only part of a word" if string in self.text[: 2**16] else "that is not in the text"
                notes.repair(f"{who}: string {cause} dropped", f"{self.where}, {quote(string, 40)}")
                continue
            notes.repair(f"{who}: string found by ignoring case and spacing", self.where, not exact)
            free: list[Range] = []
            for first, stop in found:
                if not any(taken[first:stop]) and not (free and first < free[-1][1]):
                    free.append((first, stop))
            places = free or found[:1]
            if len(places) > len(labels):
                outcome = "marked each time" if self.every else "marked in order"
                notes.repair(f"{who}: string that occurs more often than listed {outcome} (--strings)", self.where)
            size = max(len(labels), len(places) if self.every else 0)
            for number in range(size):
                first, stop = places[min(number, len(places) - 1)]
                label, score = labels[min(number, len(labels) - 1)]
                spans.setdefault((self.starts[first], self.ends[stop - 1], label), score)
                taken[first:stop] = b"\1" * (stop - first)
