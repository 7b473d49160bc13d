"""Tables as people save them: any usual separator, a title above the header, blank rows, or a workbook."""

import ast
import csv
import io
import json
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from bayesseq.formats.files import open_archive
from bayesseq.formats.values import Object, plain_name
from bayesseq.support import limits
from bayesseq.support.errors import InputError, optional, quote, quote_some
from bayesseq.support.notes import Notes

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""
SEPARATORS = ",\t;|"
_MOST_TITLE_ROWS = 20
_BARE_QUOTE = re.compile(r'(?:^|\t)"(?:\t|\r?$)', re.MULTILINE)
_SPACED = {each: re.compile(rf'^[\w".]*(?:{re.escape(each)} [\w".]+){{2,}}\r?$', re.MULTILINE) for each in SEPARATORS}
"""A header with a space after each separator."""
_ELEMENT = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++"""
_ARRAY = re.compile(rf"\[\s*+(?:(?:{_ELEMENT})\s*+){{2,}}+\]")
_RULE = re.compile(r":?-{3,}:?")
_STRUCTURE = re.compile(r"""\s*(?:\[\s*(?:[\[{]|\])|\{\s*["'])""")


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str]
    rows: Iterator[Row]
    """Below the header, each as wide as it. Blank ones are empty lists."""

    def where(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def objects(self) -> Iterator[tuple[Object, str]]:
        """The rows as JSON objects, without their blank cells. Lists in cells are parsed."""
        for line, cells in self.rows:
            if cells:
                named = ((key.strip(), cell) for key, cell in zip(self.header, cells, strict=True))
                where = self.where(line)
                yield {k: parsed_cell(k, cell, where) for k, cell in named if cell.strip() and not is_index(k)}, where


def is_index(heading: str) -> bool:
    """Whether a column is the row number that pandas adds."""
    return not heading.strip() or heading.startswith("Unnamed: ")


def parsed_cell(key: str, cell: str, where: str) -> Any:
    if plain_name(key) == "text" or key.lower().startswith("input.") or not cell.lstrip().startswith(("[", "{")):
        return cell
    if cell.count("[") + cell.count("{") > limits.JSON_DEPTH and re.search(r"(?:[\[{]\s*){101}", cell):
        raise InputError(f"the JSON is nested more than {limits.JSON_DEPTH} deep, which is the limit.", where)
    if _ARRAY.fullmatch(cell.strip()):  # as NumPy prints one. Python would join its strings.
        cell = f"[{','.join(re.findall(_ELEMENT, cell))}]"
    for parse in (json.loads, ast.literal_eval):  # pandas saves a list as Python writes it
        try:
            with warnings.catch_warnings(action="ignore"):
                value = parse(cell.strip())
            return json.loads(json.dumps(value)) if parse is not json.loads else value
        except (ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            continue
    if _STRUCTURE.match(cell):
        raise InputError(
            f"the cell under {quote(key)} is broken JSON: {quote(cell)}. A spreadsheet cuts cells at 32,767 "
            "characters; use the export as it came.",
            where,
        )
    return cell


def split_rows(text: str, separator: str, name: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))
    unquoted = separator == "\t" and '"' in text and (_BARE_QUOTE.search(text) is not None or _swallows_rows(text))
    reader = csv.reader(
        io.StringIO(text.rstrip("\x1a\0"), newline=""),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
        strict=separator != "\t",
        skipinitialspace=_SPACED[separator].search(text, 0, 4096) is not None,
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"the row cannot be read ({error}). A cell with a quote in it must be quoted, with that quote doubled.",
            f"{name}, line {line}",
        ) from None


def _swallows_rows(text: str) -> bool:
    """Many programs write tab-separated text without quoting it, and then a quote may open a cell and never close."""
    try:
        deque(csv.reader(io.StringIO(text, newline=""), delimiter="\t", strict=True), 0)
    except csv.Error:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter="\t")
        return any("\t" in cell and "\n" in cell for row in rows for cell in row)
    return False


def separator_of(head: str, is_header: Callable[[Sequence[str]], bool]) -> str | None:
    """The separator under which one of the first rows is a header, if any."""
    best, widest = None, 0
    lines = [line for line in re.split(r"\r\n?|\n", head[: 2**16]) if line.strip()][:_MOST_TITLE_ROWS]
    for separator in SEPARATORS:
        for line in lines:
            cells = next(csv.reader([line.replace("\0", "")], delimiter=separator, skipinitialspace=True))
            if len(cells) > widest and is_header(cells):
                best, widest = separator, len(cells)
                break
    return best


def table_of(rows: Iterator[Row], name: str, is_header: Callable[[Sequence[str]], bool], notes: Notes) -> Table:
    seen: list[str] = []
    for line, cells in islice((row for row in rows if "".join(row[1]).strip()), _MOST_TITLE_ROWS):
        seen = max(seen, [cell for cell in cells if cell.strip()], key=len)
        if is_header(cells):
            named = [_heading(cell) for cell in cells if plain_name(cell)]
            if len(set(named)) < len(named):
                twice = [cell for cell in cells if named.count(_heading(cell)) > 1]
                raise InputError(f"two columns are named {quote(twice[0])}. Rename one.", f"{name}, line {line}")
            return Table(name, [cell.strip("\ufeff") for cell in cells], _below(rows, cells, name, notes))
        notes.repair("title or comment line skipped", f"{name}, line {line}")
    raise InputError(
        f"no header names a column of text or tokens; the widest of the first rows has {quote_some(seen, 8)}. "
        "Add a header, or name the columns as in --column text=Sentence.",
        name,
    )


def _heading(cell: str) -> str:
    return plain_name(cell) + "#" * ("#" in cell)


def _below(rows: Iterator[Row], header: list[str], name: str, notes: Notes) -> Iterator[Row]:
    width = len(header)
    for line, cells in rows:
        if not (content := "".join(cells).strip()):
            yield line, []
        elif content[0] in "`:-" and _is_markdown(cells):
            continue
        elif cells[1:] == header[1:] and cells[0].strip("\ufeff") == header[0]:
            notes.repair("repeated header skipped", f"{name}, line {line}")
        elif len(cells) > width and "".join(cells[width:]).strip():
            raise InputError(
                f"the row has {len(cells)} cells and the header {width}. Quote a cell that holds the separator.",
                f"{name}, line {line}",
            )
        else:
            yield line, cells if len(cells) == width else (cells + [""] * width)[:width]


def _is_markdown(cells: list[str]) -> bool:
    """The end of a code fence, or the rule under a header."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return filled == [cells[0].strip()] == ["```"] or (len(filled) > 1 and all(map(_RULE.fullmatch, filled)))


def workbook_rows(
    data: bytes, name: str, sheet_name: str | None, is_header: Callable[[Sequence[str]], bool], notes: Notes
) -> Iterator[Row]:
    """The rows of the sheet named, or else of the first that has a header."""
    with open_archive(io.BytesIO(data), name) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("this archive can be read only from a file of its own. Save or unpack it first.", name)
    openpyxl = optional("openpyxl", "excel", "reading a workbook")
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            tables = [
                sheet for sheet in book.worksheets if any(map(is_header, islice(_filled(sheet), _MOST_TITLE_ROWS)))
            ]
            sheet = book[sheet_name] if sheet_name in book.sheetnames else (tables or book.worksheets)[0]
            rows = list(_cells(sheet))
    except Exception as error:  # openpyxl lets its XML parser's errors through
        raise InputError(f"the workbook is damaged ({error}). Save it again.", name) from None
    if len(book.worksheets) > 1:
        say = notes.warn if len(tables) > 1 and sheet.title != sheet_name else notes.tell
        say(f"of the sheets in {name}, {quote(sheet.title)} was read (--layer names another)")
    return enumerate(rows, 1)


def _cells(sheet: Any) -> Iterator[list[str]]:
    """Excel writes a carriage return as _x000D_, and openpyxl leaves that as it is."""
    sheet.reset_dimensions()
    return (
        ["" if cell is None else str(cell).replace("_x000D_", "\r") for cell in row]
        for row in sheet.iter_rows(values_only=True)
    )


def _filled(sheet: Any) -> Iterator[list[str]]:
    return filter(any, _cells(sheet))
