"""CoNLL-U, with the tags of its names in MISC. A file with a column of plain tags is read as CoNLL."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from bayesseq.core.records import Record
from bayesseq.core.tokens import spell
from bayesseq.formats.batch import UNNAMED, Batch
from bayesseq.formats.columns import Scheme, is_tag, tag_columns
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.native import tags_on
from bayesseq.formats.text import Opened, lines_of
from bayesseq.support.errors import InputError, located, optional, quote_some
from bayesseq.support.notes import Notes

_ROW = re.compile(r"^\d+(?:[-.]\d+)?(?:\t[^\t\n]*){9}$", re.MULTILINE)
_SPACE_IN_MISC = re.compile(r" (?=\w+=[^\t]*$)")
"""Some treebanks have one between two attributes."""
_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_NAMES = ("name", "ne", "ner")
_BARE = "MISC"
"""The key of a tag that stands in MISC without one."""


def looks_like(head: str) -> bool:
    lines = [line for line in head.split("\n")[:500] if line.strip() and not line.startswith("#")]
    rows = [line.split("\t") for line in lines if _ROW.match(line)]
    if 2 * len(rows) <= len(lines) or not all(row[6] == "_" or row[6].isdecimal() for row in rows):
        return False
    plain = tag_columns({k: [row[k] for row in rows if "|" not in row[k] and "=" not in row[k]] for k in range(2, 9)})
    return not plain and (any("=" in row[9] for row in rows) or not any(is_tag(row[9]) for row in rows))


def read(opened: Opened, batch: Batch) -> Iterator[Record]:
    sentences = list(_sentences(opened, batch))
    key = _key([word["misc"] or {} for _, words, _ in sentences for word in words], batch)
    cells = [[_cell(word["misc"] or {}, key) for word in words] for _, words, _ in sentences]
    scheme, document = Scheme(cell for own in cells for cell in own), None
    for (about, words, where), own in zip(sentences, cells, strict=True):
        document, tokens = about.get("newdoc id", document), [word["form"] for word in words]
        # The words of a contraction, such as "de" and "el" for "del", are not in the text.
        text = about.get("text") if spell(tokens, about.get("text", "")) else None
        with located(where):
            record = batch.record(about.get("sent_id"), where, text, tokens, {"doc": document} if document else {})
            tags = [scheme.tag(cell) for cell in own]
            record.annotations[UNNAMED] = tags_on(tags, record, Notes() if scheme.is_bare else batch.notes)
        yield record


def _sentences(opened: Opened, batch: Batch) -> Iterator[tuple[Any, list[Any], str]]:
    """Each one's comments, words and place."""
    conllu, name, started = optional("conllu", "conllu", "reading CoNLL-U"), opened.file.name, False
    numbered = enumerate((line.strip("\ufeff\x1a") for line in lines_of(opened.pieces(), name)), 1)
    for is_filled, block in groupby(numbered, lambda pair: bool(pair[1].strip())):
        lines = []
        for number, line in block if is_filled else ():
            if line.startswith("#") or _ROW.match(line):
                started = started or not line.startswith("#")
                lines.append((number, line if line.startswith("#") else _SPACE_IN_MISC.sub("|", line)))
            elif started:
                raise InputError("the line does not have CoNLL-U's ten columns. Mend it.", f"{name}, line {number}")
            else:
                batch.notes.repair("title or comment line skipped", f"{name}, line {number}")
        where = f"{name}, line {lines[0][0]}" if lines else name
        try:
            sentence = conllu.parse_token_and_metadata("\n".join(line for _, line in lines) or "#", _FIELDS)
        except (conllu.exceptions.ParseException, ValueError) as error:
            raise InputError(f"the sentence is not valid CoNLL-U ({error}). Mend it.", where) from None
        if words := [{"misc": None} | word for word in sentence if isinstance(word["id"], int) and word.get("form")]:
            yield {key: value for key, value in sentence.metadata.items() if value}, words, where


def _cell(misc: dict[str, str | None], key: str) -> str:
    """Treebanks leave the attribute out on words outside the names."""
    given = next((name for name in misc if is_tag(name) and not misc[name]), None) if key == _BARE else misc.get(key)
    return given or "O"


def _key(attributes: list[dict[str, str | None]], batch: Batch) -> str:
    values: dict[str, list[str]] = defaultdict(list)
    for name, value in (pair for misc in attributes for pair in misc.items()):
        values[name if value else _BARE].append(value or name)
    if batch.choices.layer in values:
        return str(batch.choices.layer)
    tagged = [
        key for key, own in values.items() if 2 * sum(is_tag(x) and (len(x) > 2 or x == "O") for x in own) > len(own)
    ]
    keys = [key for key in values if key.lower() in _NAMES] or tagged
    if len(keys) != 1:
        cause = (
            f"several attributes hold tags, {quote_some(keys)}"
            if keys
            else "no attribute in MISC holds tags such as B-PER"
        )
        raise InputError(
            f"{cause}; it has {quote_some(list(values), 10) or 'none'}. Name one with --layer.", batch.file.name
        )
    return keys[0]


FORMAT = Format(text=Reader(looks_like, read))
