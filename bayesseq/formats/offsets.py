"""The units in which tools count characters, and finding out which one a file uses."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesseq.core.spans import Labels, Span
from bayesseq.core.tokens import composed, squeezed, tokenize
from bayesseq.formats.strays import NOT_UNDERSTOOD, Strays, cuts_word
from bayesseq.formats.values import name_of, whole
from bayesseq.support.errors import quote
from bayesseq.support.notes import Notes

CODE_POINTS, UTF_16 = "code-points", "utf-16"
TRIMMED = "span trimmed of white space"
UNITS = (CODE_POINTS, UTF_16, "graphemes", "utf-8")
_SIDE_EFFECTS = (
    "code-points with CRLF as one",
    "utf-16 with CRLF as one",
    "code-points with LF as two",
    "code-points with accents composed",
    "utf-16 with accents composed",
    "code-points after a byte-order mark",
)
"""What a text's offsets turn into when the file is saved again in another way."""
ALL_UNITS = (*UNITS[:2], *_SIDE_EFFECTS, *UNITS[2:])
_NEAR, _JUST_PAST = 50, 2


class Drawn(NamedTuple):
    """A span as a tool wrote it, with the string that it says it covers."""

    start: int
    end: int
    label: str
    covered: str | None = None
    score: float | None = None
    fault: str = ""
    """Why it is no span at all, if so."""


def drawn(start: Any, end: Any, label: Any, covered: Any = None) -> Drawn:
    first, stop, name = whole(start), whole(end), name_of(label) if isinstance(label, str | int) else ""
    if first is None or stop is None or not name or not 0 <= first <= stop < 2**40:
        remedy = "It needs a label, and whole numbers from 0 with the end after the start."
        return Drawn(0, 0, "", fault=f"{quote([start, end, label])} is not a span. {remedy}")
    return Drawn(first, stop, name, covered if isinstance(covered, str) and covered else None)


def drawn_as_list(item: Any) -> Drawn:
    """From [start, end, label], with anything after those."""
    return drawn(*item[:3]) if isinstance(item, list | tuple) and len(item) > 2 else drawn(item, None, None)


class Ruler:
    """Positions in one text, between code points and another unit."""

    def __init__(self, text: str, unit: str) -> None:
        self.length = len(text)
        same = unit == CODE_POINTS or (unit in (UTF_16, "utf-8") and text.isascii())
        self.marks = None if same else _marks(text, unit)

    def inward(self, position: int) -> int | None:
        """The code point at `position`; `None` if that is inside a character or past the end."""
        if self.marks is None:
            return position if 0 <= position <= self.length else None
        index = int(self.marks.searchsorted(position, side="right")) - 1
        return index if index >= 0 and self.marks[index] == position else None

    def outward(self, index: int) -> int:
        return index if self.marks is None else int(self.marks[index])

    def spans(self, spans: Iterable[Drawn]) -> list[Span] | None:
        """`spans` in code points, if every one lies in the text."""
        result = []
        for span in spans:
            start, end = self.inward(span.start), self.inward(span.end)
            if start is None or end is None:
                return None
            result.append((start, end, span.label))
        return result


def _marks(text: str, unit: str) -> np.ndarray:
    """[code point + 1]: where each starts, in `unit`."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype=np.uint32)
    widths = np.ones(len(codes), dtype=np.int64)
    if unit.startswith(UTF_16):
        widths += codes > 0xFFFF
    elif unit == "utf-8":
        widths += np.searchsorted([0x7F, 0x7FF, 0xFFFF], codes)
    elif unit == "graphemes":
        import regex

        widths[:] = 0
        widths[[match.start() for match in regex.finditer(r"\X", text)]] = 1
    if unit.endswith("CRLF as one"):
        widths[1:][(codes[:-1] == 13) & (codes[1:] == 10)] = 0
    elif unit.endswith("LF as two"):
        widths[codes == 10] = 2
    elif unit.endswith("composed"):
        widths[[index for index, character in enumerate(text) if unicodedata.combining(character)]] = 0
    return np.concatenate([[0], widths.cumsum()]) + unit.endswith("mark")


def trimmed(span: Span, text: str, notes: Notes, where: str) -> Span | None:
    """`span` without white space at its edges. `None` if nothing else is in it."""
    start, end, label = span
    piece = text[start:end]
    inner = piece.strip()
    if not inner:
        notes.repair("span of white space alone dropped", where)
        return None
    if len(inner) < len(piece):
        notes.repair(TRIMMED, where)
        start += len(piece) - len(piece.lstrip())
    return start, start + len(inner), label


def bare(string: str) -> str:
    """Without case, spacing or accents, as an uncased model gives it back."""
    letters = unicodedata.normalize("NFKD", squeezed(string).casefold())
    return letters if letters.isascii() else "".join(each for each in letters if not unicodedata.combining(each))


def _covers(piece: str, covered: str | None) -> bool:
    if covered is None or piece == covered:
        return True
    # Label Studio writes a line break in the covered string as a backslash and an n.
    return bare(piece) in (bare(covered), bare(covered.replace("\\n", " ").replace("\\r", " ")))


class Placer:
    """Puts one file's spans on their texts. It keeps to one unit, until the covered strings prove that wrong."""

    def __init__(self, usual: str, chosen: str | None, strays: Strays, name: str) -> None:
        self.unit, self.strays, self.notes, self.name = chosen or usual, strays, strays.notes, name
        self._usual, self.is_fixed = self.unit, chosen is not None

    def learn(self, answers: Iterable[tuple[str, Sequence[Drawn]]]) -> None:
        """For files without covered strings: leave the usual unit only if another cuts far fewer words."""
        misfits = dict.fromkeys(
            [self.unit, CODE_POINTS, UTF_16, "graphemes", *_SIDE_EFFECTS[:2], *_SIDE_EFFECTS[3:5]], 0
        )
        for text, spans in () if self.is_fixed else answers:
            if not spans or spans[0].covered or (text.isascii() and "\r" not in text):
                continue
            edges = _edges_of(text)
            for unit in misfits:
                ruler = Ruler(text, unit)
                places = (ruler.inward(edge) for span in spans for edge in span[:2])
                misfits[unit] += sum(2 if place is None else place not in edges for place in places)
        best = min(misfits, key=misfits.__getitem__)
        if misfits[self.unit] >= max(2, 4 * misfits[best]):
            self.unit = best
            self.notes.tell(f"the offsets in {self.name} fit the words as {best} (--offsets names a unit)")

    def labels(self, text: str, given: Sequence[Drawn], where: str) -> Labels:
        """A span that cannot be placed is counted and left out. If all are so, the answer is `NOT_UNDERSTOOD`."""
        self.strays.spans += len(given)
        for span in given:
            if span.fault:
                self.strays.span(span.fault, where)
                self.strays.harmless += 1
        spans = [span for span in given if not span.fault]
        found: Sequence[Span | None] | None = self._fitting(text, spans, self.unit)
        if found is None and not self.is_fixed and any(span.covered for span in spans):
            for unit in ALL_UNITS:
                if (found := self._fitting(text, spans, unit)) is not None:
                    self.unit = unit
                    break
        if found is None:
            ruler = Ruler(text, self.unit)
            found = [self._nearest(text, span, ruler, where) for span in spans]
        elif self.unit != self._usual:
            moved = sum(a[:2] != b[:2] for a, b in zip(spans, found, strict=True) if b)
            self.notes.repair(f"span whose offsets count {self.unit} converted (--offsets names a unit)", where, moved)
        if given and not any(found):
            return NOT_UNDERSTOOD
        kept, scores = [], {}
        for own, place in zip(spans, found, strict=True):
            if place and own.covered is None:
                self.strays.watch_edges(text, *place[:2])
            elif place and own.covered and (piece := text[place[0] : place[1]]) != own.covered:
                differs = composed(piece).split() != composed(own.covered).split()
                self.notes.repair("span whose stored string differs a little read by its offsets", where, differs)
            if place := place and trimmed(place, text, self.notes, where):
                kept.append(place)
                if own.score is not None:
                    scores[place] = own.score
        distinct = sorted(set(kept))
        self.notes.repair("repeated span counted once", where, len(kept) - len(distinct))
        return Labels(distinct, scores=scores or None)

    def _fitting(self, text: str, spans: Sequence[Drawn], unit: str) -> list[Span] | None:
        found = Ruler(text, unit).spans(spans) if spans else []
        if found is None or not all(_covers(text[a:b], s.covered) for s, (a, b, _) in zip(spans, found, strict=True)):
            return None
        return found

    def _nearest(self, text: str, span: Drawn, ruler: Ruler, where: str) -> Span | None:
        placed, size = next(iter(ruler.spans([span]) or ()), None), ruler.outward(len(text))
        if placed and (_covers(text[placed[0] : placed[1]], span.covered) or _widens(text, placed, span.covered)):
            return placed
        if span.covered is None:
            cause = (
                f"the span {quote(span[:3])} does not lie within the text's {size:,} characters, counted as "
                f"{self.unit}. Name the unit with --offsets, or check the text."
            )
            if span.start < size < span.end <= size + _JUST_PAST and (cut := ruler.spans([span._replace(end=size)])):
                self.notes.repair("span that ends just past its text cut back", where)
                return cut[0]
            self.strays.span(cause, where)
            return None
        wanted, guess = span.covered.strip(), placed[0] if placed else min(span.start, len(text))
        before = text.rfind(wanted, max(0, guess - _NEAR), guess + len(wanted))
        after = text.find(wanted, guess, guess + _NEAR + len(wanted))
        if max(before, after) < 0:
            cause = (
                f"the span {quote(span[:3])} says it covers {quote(span.covered)}, but the text there is "
                f"{quote(text[span.start : span.end])}, in any unit. Was the text changed after it was labelled?"
            )
            self.strays.span(cause, where)
            return None
        start = min((place for place in (before, after) if place >= 0), key=lambda place: abs(place - guess))
        self.notes.repair("span moved to the string that it says it covers", where)
        return start, start + len(wanted), span.label


def _widens(text: str, span: Span, covered: str | None) -> bool:
    """A tool that widens a selection to whole words may store only what was dragged over."""
    wanted = bare(covered or "")
    return bool(wanted) and wanted in bare(text[span[0] : span[1]]) and not cuts_word(text, *span[:2])


def _edges_of(text: str) -> set[int]:
    _, starts, ends = tokenize(text)
    return {*starts.tolist(), *ends.tolist()}


def likeliest_text(texts: Mapping[str, Sequence[tuple[str, Sequence[Drawn]]]]) -> str:
    """Of several fields, each with its texts and the spans drawn, the one in whose words those lie best."""

    def fit(key: str) -> tuple[int, bool, int]:
        hits = 0
        for text, spans in texts[key]:
            edges = _edges_of(text)
            hits += sum(span.start in edges and span.end in edges for span in spans)
        return hits, "text" in key.lower(), sum(len(text) for text, _ in texts[key])

    return max(texts, key=fit)
