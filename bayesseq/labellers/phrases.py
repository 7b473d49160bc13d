"""The phrases of a word list, each with its type: from lines, from a table, or from the sources file itself."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from bayesseq.core.tags import check_type_count, clean_label
from bayesseq.formats import tables
from bayesseq.formats.files import ZIP_MARK, file_at
from bayesseq.formats.text import Opened, lines_of
from bayesseq.labellers.phrase_table import NO_TYPE, Entry, in_table, is_heading
from bayesseq.labellers.settings import Settings, are_names, is_name, is_path
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes

_UNSEEN = "\ufeff\u200b\u200e\u200f\u202a\u202b\u202c\u2060\u00ad"
"""Characters that come along when text is copied from a page."""
_DECORATED = re.compile(r'(?:[-*\u2022]\s+)?(?:["\u201c](.+)["\u201d]|(.+?))[,;]?')
_SAMPLE = 200


def phrases_of(settings: Settings, notes: Notes) -> tuple[list[str], list[str]]:
    """The phrases, and the type of each. The source's own `type` overrules those of a table."""
    given, label = settings.get("words"), settings.label()
    with settings.using("words"):
        found = _in_file(settings.path(given), settings, notes) if is_path(given) else _inline(given, label)
        entries = [(bare, own) for phrase, own in found if (bare := phrase.strip().strip(_UNSEEN).strip())]
        if not entries:
            raise InputError("its list holds no phrases. Add some, or remove the source.")
        labels = [label] * len(entries) if label else [clean_label(own) for _, own in entries]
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
            yield pair[0], pair[1]
        elif are_names(pair[1]) and is_name(pair[0]):
            yield from ((phrase, pair[0]) for phrase in pair[1])
        else:
            raise InputError(f'{quote(pair[0])} has neither a type nor phrases. Write it as in Oslo = "LOC".')


def _in_file(path: str, settings: Settings, notes: Notes) -> Iterable[Entry]:
    opened, label = Opened(file := file_at(path), notes, settings.choices.encoding), settings.label()
    if opened.first_bytes.startswith(ZIP_MARK):
        rows = tables.workbook_rows(opened.data(), path, settings.choices.layer, lambda cells: True, notes)
        return in_table(rows, path, settings, notes)
    if opened.is_binary or file.suffix in (".json", ".jsonl"):
        raise InputError("this is no word list. Save one phrase a line, or a table of phrase and type.", path)
    is_table = file.suffix in (".csv", ".tsv") or "column" in settings.values
    if separator := _separator(opened.head, any_will_do=is_table or not label):
        return in_table(tables.split_rows(opened.text, separator, path), path, settings, notes)
    if is_table:  # of one column
        return in_table(tables.split_rows(opened.text, "\t", path), path, settings, notes)
    if not label and opened.head.strip():
        raise InputError(f"its phrases have no type. {NO_TYPE}", path)
    return ((phrase, label or "") for phrase in _undecorated(lines_of(opened.pieces(), path), path, notes))


def _separator(head: str, *, any_will_do: bool) -> str | None:
    """One that most lines have. A comma may be part of a phrase, so in a plain list it takes a header to count."""
    lines = [line for line in head.splitlines() if line.strip()][:_SAMPLE]
    usual = [each for each in "\t|;," if 2 * sum(each in line.strip() for line in lines) >= len(lines) > 0]
    headed = [each for each in usual if each in lines[0] and any(map(is_heading, lines[0].split(each)))]
    return next((each for each in (*headed, *usual) if headed or any_will_do or each == "\t"), None)


def _undecorated(lines: Iterable[str], path: str, notes: Notes) -> Iterator[str]:
    for number, line in enumerate(map(str.strip, lines), 1):
        is_plain = line[:1].isalnum() and line[-1] not in ",;"
        if not is_plain and (match := _DECORATED.fullmatch(line)) and line != (line := match[1] or match[2]):
            notes.repair("bullet, quotes or closing comma taken off a phrase", f"{path}, line {number}")
        yield line
