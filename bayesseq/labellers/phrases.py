"""The phrases of a word list, each with its type: from lines, from a table, or from the sources file itself."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from bayesseq.core.tags import check_type_count, clean_label
from bayesseq.formats import tables
from bayesseq.formats.files import ZIP_MARK, file_at
from bayesseq.formats.text import Opened, lines_of
from bayesseq.formats.values import plain_name
from bayesseq.labellers.settings import Settings, are_names, is_name, is_path
from bayesseq.support.errors import InputError, quote, quote_some
from bayesseq.support.notes import Notes

Entry = tuple[str, str]
"""A phrase and its type."""

_PHRASE = ("phrase", "phrases", "term", "terms", "word", "words", "name", "names", "entity", "text", "pattern")
_TYPE = ("type", "label", "tag", "category", "class", "entitytype")
_NO_TYPE = 'Add a line such as type = "LOC" to the source, or give each phrase its type in a second column.'
_FIRST_ROWS = 20


def phrases_of(settings: Settings, notes: Notes) -> tuple[list[str], list[str]]:
    """The phrases, and the type of each. The source's own `type` overrules those of a table."""
    given, label = settings.get("words"), settings.label()
    with settings.using("words"):
        if is_path(given):
            entries = list(_in_file(settings.path(given), label, settings.get("column"), notes))
        else:
            entries = list(_inline(given, label))
        if not entries:
            raise InputError("its list holds no phrases. Add some, or remove the source.")
        labels = [label] * len(entries) if label else [clean_label(own) for _, own in entries]
        if len(set(labels)) > max(2, len({phrase for phrase, _ in entries})):
            raise InputError("it has more types than phrases. Put the phrases first, or add the header type,phrase.")
        check_type_count(set(labels))
    return [phrase for phrase, _ in entries], labels


def _inline(given: Iterable[Any], label: str | None) -> Iterator[Entry]:
    """A list of phrases or of pairs; a table of phrase = type; or one of type = [phrases]."""
    for item in given.items() if isinstance(given, Mapping) else given:
        pair: Any = (item, label) if isinstance(item, str) else item
        if isinstance(item, str) and not label:
            raise InputError('its phrases have no type. Add a line such as type = "LOC".')
        if not (isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)):
            raise InputError(f"{quote(item)} is not a phrase. Put it in quotes.")
        if is_name(pair[1]):
            yield from [(pair[0], pair[1])] * is_name(pair[0])
        elif are_names(pair[1]) and is_name(pair[0]):
            yield from ((phrase, pair[0]) for phrase in pair[1])
        else:
            raise InputError(f'{quote(pair[0])} has neither a type nor phrases. Write it as in Oslo = "LOC".')


def _in_file(path: str, label: str | None, column: str | None, notes: Notes) -> Iterable[Entry]:
    opened = Opened(file := file_at(path), notes)
    if opened.first_bytes.startswith(ZIP_MARK):
        rows = tables.workbook_rows(opened.data(), path, None, lambda cells: True, notes)
        return _in_table(rows, path, label, column, notes)
    if opened.is_binary or file.suffix in (".json", ".jsonl"):
        raise InputError("this is no word list. Save one phrase a line, or a table of phrase and type.", path)
    first = [line for line in opened.head.splitlines() if line.strip()][: 10 * _FIRST_ROWS]
    # A comma may be part of a phrase, so where the source has a type it parts cells only in a .csv file.
    could_part = tables.SEPARATORS if file.suffix == ".csv" or column or not label else "\t"
    shares = {each: sum(each in line.strip() for line in first) for each in "\t|;," if each in could_part}
    separator = max(shares, key=lambda each: 2 * shares[each] >= len(first))
    if 2 * shares[separator] < len(first) and file.suffix not in (".csv", ".tsv") and not column:
        if not label:
            raise InputError(f"its phrases have no type. {_NO_TYPE}", path)
        return ((line, label) for line in lines_of([opened.text.replace("\ufeff", "")], path) if line.strip())
    rows = tables.split_rows(opened.text, separator if 2 * shares[separator] >= len(first) else "|", path)
    return _in_table(rows, path, label, column, notes)


def _in_table(
    rows: Iterable[tables.Row], path: str, label: str | None, column: str | None, notes: Notes
) -> Iterator[Entry]:
    """Without a header, the first column holds the phrases and the second their types."""
    filled = [(line, [cell.strip() for cell in cells]) for line, cells in rows if "".join(cells).strip()]
    width = Counter(sum(map(bool, cells)) for _, cells in filled).most_common(1)[0][0] if filled else 0
    while width > 1 and sum(map(bool, filled[0][1])) == 1:
        notes.repair("title or comment line skipped", f"{path}, line {filled.pop(0)[0]}")
    header = next((k for k, row in enumerate(filled[: _FIRST_ROWS if column else 1]) if _names(row[1], column)), None)
    if header is None and column:
        seen = quote_some(filled[0][1] if filled else [], 12)
        raise InputError(f"it has no column {quote(column)}; its first row has {seen}. Correct column.", path)
    headings = [] if header is None else list(map(plain_name, filled[header][1]))
    kind = _column(headings, _TYPE)
    others = [k for k, cell in enumerate(headings) if k != kind and not tables.is_index(filled[header or 0][1][k])]
    if (phrase := _column(headings, [plain_name(column)] if column else _PHRASE)) is None:
        if len(others) > 1 or (header is None and width > 2):
            raise InputError('several columns could hold the phrases. Name one, as in column = "name".', path)
        phrase = others[0] if others else 0
    kind = kind if kind is not None else next((k for k in others or [1] if k != phrase and len(others) < 3), None)
    for line, cells in filled[0 if header is None else header + 1 :]:
        text, own = (cells[k] if k is not None and k < len(cells) else "" for k in (phrase, kind))
        if text and not (own or label):
            raise InputError(f"{quote(text)} has no type. {_NO_TYPE}", f"{path}, line {line}")
        if len(cells) > max(2, len(headings), width) and not label and any(cells[max(2, len(headings)) :]):
            raise InputError(
                "the row has too many cells. Quote a phrase that holds the separator.", f"{path}, line {line}"
            )
        if text:
            yield text, own


def _names(cells: Sequence[str], column: str | None) -> bool:
    """Whether a row is a header."""
    return _column(list(map(plain_name, cells)), [plain_name(column)] if column else (*_PHRASE, *_TYPE)) is not None


def _column(headings: Sequence[str], names: Iterable[str]) -> int | None:
    return next((headings.index(name) for name in names if name in headings), None)
