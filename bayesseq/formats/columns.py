"""Telling columns apart by what they hold: tags, numbering, or the layers of one annotation."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate

from bayesseq.core.records import Record
from bayesseq.core.tags import parse_tag
from bayesseq.formats.batch import UNNAMED, Batch
from bayesseq.support.errors import InputError, quote, quote_some
from bayesseq.support.notes import Notes

UNJUDGED = frozenset({"?", "_", "-", ""})
_OUTSIDE = frozenset({"0", "other", "others", "none", "out", "outside", "null", "nil", "no"})
_CHUNKS = frozenset({"", "NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"})
_REVERSED = re.compile(r"(.+)[-_]([BIES])")
_LAYER = re.compile(r"(?<![a-z])(?:coarse|fine|nested|inner)(?![a-z])", re.IGNORECASE)
_NUMBERING = re.compile(r"\d+(?:[-.:_]\d+)*")
_FEWEST_SPANS, _NEARLY_ALL = 4, 0.95


@lru_cache(maxsize=4096)
def is_tag(cell: str) -> bool:
    try:
        parse_tag(cell)
    except InputError:
        return False
    return True


def is_numbering(cells: Collection[str]) -> bool:
    """Such as 7 or 2-5, all but a heading."""
    return sum(_NUMBERING.fullmatch(cell) is None for cell in cells) <= (len(cells) > 2)


def outside_mark(counts: Counter[str]) -> str:
    """What a column has for O. That may be a word such as OTHER, where it is the commonest cell and no cell is O."""
    commonest = next((cell for cell, _ in counts.most_common() if cell not in UNJUDGED), "")
    return commonest if commonest.lower() in _OUTSIDE and not (counts["O"] or counts["o"]) else "O"


def tag_columns(columns: Mapping[int, Sequence[str]]) -> list[int]:
    """Those of `columns` that hold tags, or types with O between them. Syntactic chunks count only if alone."""
    found = []
    for number, cells in columns.items():
        counts = Counter(cells)
        judged = len(cells) - sum(counts[mark] for mark in UNJUDGED)
        tags = sum(count for cell, count in counts.items() if is_tag(cell) or _REVERSED.fullmatch(cell))
        if tags > 1 or counts["O"] or any(len(cell) > 2 and is_tag(cell) for cell in counts):
            tags += counts[mark] if (mark := outside_mark(counts)) != "O" else 0
        if (tags >= 0.7 * judged or counts["O"] > judged / 2) and (judged or counts["?"]):
            found.append(number)
    others = [k for k in found if not are_chunks(set(columns[k]))]
    return others if len(found) < len(columns) and others else found


def are_chunks(tags: Iterable[str]) -> bool:
    types = {parse_tag(tag)[1] for tag in tags if is_tag(tag)}
    return "NP" in types and types <= _CHUNKS


class Scheme:
    """How one column writes its tags. With bare types, a run of cells such as PER is one span."""

    def __init__(self, cells: Iterable[str]) -> None:
        counts = Counter(cells)
        self.outside = outside_mark(counts)
        marks = Counter({cell: n for cell, n in counts.items() if cell not in (*UNJUDGED, "O", "o", self.outside)})
        self._is_reversed = 2 * sum(n for cell, n in marks.items() if _REVERSED.fullmatch(cell)) > marks.total()
        others = sum(count for cell, count in marks.items() if not is_tag(cell))
        self._is_reversed &= 2 * others > marks.total()
        self.is_bare = 2 * others > marks.total() and not self._is_reversed
        label, count = next(iter(marks.most_common(1)), ("", 0))
        self._suspect = label if self.is_bare and not counts[self.outside] and 2 * count > marks.total() else None

    def tag(self, cell: str) -> str | None:
        if cell in UNJUDGED:
            return None
        if self._is_reversed and (match := _REVERSED.fullmatch(cell)):
            return f"{match[2]}-{match[1]}"
        return "O" if cell in ("O", "o", self.outside) else f"I-{cell}" if self.is_bare else cell

    def explain(self, notes: Notes) -> None:
        if self.outside != "O":
            notes.tell(f"the label {quote(self.outside)} is read as O")
        elif self._suspect:
            notes.warn(f"most tokens are {quote(self._suspect)}. If that means no entity, name it with --drop-label")


def picked(names: Mapping[int, str], batch: Batch) -> list[int]:
    """The columns that `--layer` lists by number or by name, or else all. The gold's is that of `--gold-source`."""
    choices = batch.choices
    if choices.layer is None or len(names) < 2 or (choices.beside_input and choices.gold_source in names.values()):
        return list(names)
    wanted = {name.strip().casefold() for name in (choices.layer, *choices.layer.split(","))}
    found = [k for k, name in names.items() if wanted & {str(k + 1), name.casefold()}]
    if not found and not choices.beside_input and batch.file.suffix != ".xlsx":
        batch.notes.warn(f"--layer names none of the columns {quote_some(list(names.values()))}", batch.file.name)
    return found or list(names)


def choose_columns(batch: Batch, role: str) -> None:
    """Where a file's columns are the layers of one annotation, keep the first, so that they do not vote."""
    records, choices = batch.records, batch.choices
    present = {source for record in records for source in record.annotations} if len(batch.columns) > 1 else set()
    columns = [name for name in batch.columns if name in present]
    if len(columns) < 2 or choices.layer or not {choices.gold_source, *choices.drop_sources}.isdisjoint(columns):
        return
    outer = columns[0]
    if all(map(_LAYER.search, columns[1:])) or _holds_the_others(outer, columns, records):
        batch.notes.warn(
            f"the columns {quote_some(columns, 3)} look like layers of one annotation, so only {quote(outer)} is read. "
            "--layer names another, or several with commas to have them vote",
            batch.file.name,
        )
        for record in records:
            record.annotations = {UNNAMED: record.annotations[outer]} if outer in record.annotations else {}
        batch.listed -= set(columns)
    elif role == "sources" and len(columns) == 2 and columns[0].startswith("column-"):
        batch.notes.tell(
            f"{quote_some(columns)} vote; if one is gold, as in conlleval's files, --gold-source names it for evaluate"
        )


def _holds_the_others(outer: str, columns: Sequence[str], records: Iterable[Record]) -> bool:
    """Sources agree here and there, and each marks what another lacks. Finer or nested tags do neither."""
    own, inner, inside, same, finer = 0, 0, 0, Counter[str](), set[str]()
    for record in records:
        spans = record.annotations[outer].spans if outer in record.annotations else ()
        starts, reach = [a for a, _, _ in spans], list(accumulate((b for _, b, _ in spans), max))
        own, labels = own + len(spans), {span[:2]: span[2] for span in spans}
        for name in (set(columns) - {outer}) & record.annotations.keys():
            for start, end, label in record.annotations[name].spans:
                inner += 1
                inside += (k := bisect_right(starts, start)) > 0 and end <= reach[k - 1]
                same[name] += label == labels.get((start, end))
                if label.startswith(tuple(f"{labels.get((start, end))}{mark}" for mark in "._-/:")):
                    finer.add(name)  # it repeats the types that have no subtype
    agreed = sum(count for name, count in same.items() if name not in finer)
    return own >= _FEWEST_SPANS and inner > 0 and inside - agreed >= _NEARLY_ALL * inner
