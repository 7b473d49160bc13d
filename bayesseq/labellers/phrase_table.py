"""A word list that is a table: which row is its header, if any, and which columns hold the phrases and their types."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import mode

from bayesseq.formats.tables import Row
from bayesseq.formats.values import plain_name
from bayesseq.labellers.settings import Settings
from bayesseq.support.errors import InputError, quote, quote_some
from bayesseq.support.notes import Notes

Entry = tuple[str, str]
"""A phrase and its type."""

NO_TYPE = 'Add a line such as type = "LOC" to the source, or give each phrase its type in a column named type.'
_PHRASE = ("phrase", "phrases", "term", "terms", "word", "words", "name", "names", "entity", "text", "pattern")
_TYPE = ("type", "label", "tag", "category", "class", "entitytype")
_TITLE_ROWS = 5


def is_heading(cell: str) -> bool:
    return plain_name(cell) in (*_PHRASE, *_TYPE)


def in_table(given: Iterable[Row], path: str, settings: Settings, notes: Notes) -> Iterator[Entry]:
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in given if "".join(cells).strip(" \t`")]
    label, column = settings.label(), settings.get("column")
    header, body = _parted(rows, column if isinstance(column, str) else None, label)
    notes.repair("title or comment line skipped", path, len(rows) - len(body) - bool(header))
    if not body:
        return
    phrase, kind = _columns(header, _worded(body), label, column, path)
    if header or len(body[0][1]) > 1 + (not label):
        named = f"below the heading {quote(header[phrase])}" if phrase < len(header) else f"column {phrase + 1}"
        typed = (
            f", and its types from {quote(header[kind])}"
            if kind is not None and kind < len(header) and not label
            else ""
        )
        notes.tell(f"in {path}, {settings.who} takes its phrases from {named}{typed}")
    width = len(header) or mode(len(cells) for _, cells in body)
    for line, cells in body:
        text, own = (cells[k] if k is not None and k < len(cells) else "" for k in (phrase, kind))
        if any(cells[width:]):
            raise InputError(
                "the row has too many cells. Quote a phrase that holds the separator.", f"{path}, line {line}"
            )
        if text and not (own or label):
            raise InputError(f"{quote(text)} has no type. {NO_TYPE}", f"{path}, line {line}")
        yield text, own


def _parted(rows: list[Row], column: str | None, label: str | None) -> tuple[list[str], list[Row]]:
    """The header, which may be empty, and the rows below it. Any above it are titles."""

    def headings(number: int) -> int:
        cells = rows[number][1]
        if column:
            return plain_name(column) in map(plain_name, cells)
        known, below = sum(map(is_heading, cells)), rows[number + 1 :]
        has_titles_above = len(cells) > 1 and not any(any(row[1:]) for _, row in rows[:number])
        return known if known > 1 or ((has_titles_above or not number) and not _has_a_type(cells, below)) else 0

    if rows and headings(best := max(range(min(len(rows), _TITLE_ROWS)), key=headings)):
        return rows[best][1], [row for row in rows[best + 1 :] if row[1] != rows[best][1]]
    while not label and len(rows) > 2 and not any(rows[0][1][1:]) and any(rows[1][1][1:]):
        rows = rows[1:]  # it has no type, so it is no phrase
    return (rows[0][1], rows[1:]) if len(rows) > 1 and _stands_out(rows[0][1], rows[1:]) else ([], rows)


def _has_a_type(cells: Sequence[str], below: Sequence[Row]) -> bool:
    """Whether its last cell is a type and no heading: it is also further down, or is in capitals as those are."""
    others = [row[len(cells) - 1] for _, row in below if len(row) >= len(cells)]
    is_like_them = cells[-1] in others or all(map(str.isupper, [cells[-1], *others]))
    return len(cells) > 1 and not is_heading(cells[-1]) and is_like_them


def _stands_out(cells: Sequence[str], below: Sequence[Row]) -> bool:
    """Whether it has a word above numbers, or lower case above types in capitals."""
    for k, cell in enumerate(cells):
        others = [row[k] for _, row in below if k < len(row) and row[k]]
        if others and not _is_number(cell) and all(map(_is_number, others)) and len(cells) > 1:
            return True
        if others and k and cell and not cell.isupper() and all(map(str.isupper, others)):
            return cell.upper() not in others
    return False


def _is_number(cell: str) -> bool:
    return cell.lstrip("-").replace(".", "").replace(",", "").isdecimal()


def _worded(body: Sequence[Row]) -> dict[int, list[str]]:
    """The filled cells of each column that holds more than numbers; and of the first, if no other has phrases."""
    width = max(len(cells) for _, cells in body)
    columns = {k: [cells[k] for _, cells in body if k < len(cells) and cells[k]] for k in range(width)}
    usual = {
        k: cells for k, cells in columns.items() if 2 * len(cells) >= len(body) and not all(map(_is_number, cells))
    }
    has_only_types = list(usual) == [1] and len(set(usual[1])) < len(usual[1]) and all(map(str.isupper, usual[1]))
    return {0: columns[0]} | usual if has_only_types or not usual else usual


def _columns(
    header: list[str], worded: dict[int, list[str]], label: str | None, column: str | int | None, path: str
) -> tuple[int, int | None]:
    """That of the phrases, and that of the types."""

    def headed(names: Iterable[str]) -> int | None:
        headings = list(map(plain_name, header))
        return next((headings.index(name) for name in names if name in headings), None)

    def unclear(what: str, remedy: str) -> InputError:
        return InputError(f"{what}; its first row has {quote_some(first, 12)}. {remedy}", path)

    first = header or [cells[0] for cells in worded.values() if cells]
    phrase = column - 1 if isinstance(column, int) else headed([plain_name(column)] if column else _PHRASE)
    if phrase is None and column:
        raise unclear(f"it has no column {quote(column)}", "Correct column.")
    if (kind := headed(_TYPE)) is None and len(worded) == 2 and (last := max(worded)) != phrase:
        cells = worded[last]  # without a heading that says so, types are in capitals, or each is shared by several
        is_shared = not header and not label and 2 * len(set(cells)) <= len(cells)
        kind = last if is_shared or (all(map(str.isupper, cells)) and (not label or label in cells)) else None
    if label and phrase is None and kind is not None and not all(map(str.isupper, worded.get(kind, ()))):
        kind = None  # a column named "label" may as well hold the phrases
    others = [k for k in worded if k != kind]
    if phrase is None and len(others) != 1:
        remedy = 'Name it, as in column = "name" or column = 1, or add the header phrase,type.'
        raise unclear("several columns could hold the phrases", remedy)
    if kind is None and not label:
        raise unclear("no column holds types", NO_TYPE)
    return others[0] if phrase is None else phrase, kind
