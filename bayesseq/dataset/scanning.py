"""Plain lines of the record format, straight to columns.

A plain line has tokens or a text, and answers that are lists of tags or of [start, end, "label"] which neither overlap
nor cut a word. `formats/native.py` defines the format, and reads every other line: all that is here only does the same
faster. A line that is in any doubt is left to it.
"""

import json
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import compress, repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np

from bayesseq.core.arrays import OPEN, Ints, Small, counter, numbered, offsets_of
from bayesseq.core.records import key_of
from bayesseq.core.tags import clean_label, parse_tag
from bayesseq.core.tokens import Split, codes_of
from bayesseq.dataset.corpus import Marks
from bayesseq.dataset.lexing import IS_TAG, NO_TAGS, Lexed, lex
from bayesseq.dataset.sheets import Answers, Texts
from bayesseq.dataset.spool import Extract
from bayesseq.dataset.strings import Pieces
from bayesseq.formats.json_stream import object_in
from bayesseq.formats.native import KEYS, OPENS_WITH_I
from bayesseq.formats.offsets import TRIMMED
from bayesseq.support import limits, threads
from bayesseq.support.errors import InputError

_NO_FIELDS: dict[str, Any] = {}
_ABSENT = object()
_decode_lines = msgspec.json.Decoder(dict).decode_lines


class Scanned(NamedTuple):
    """The plain ones of some records."""

    numbers: Ints
    """Their places among all."""
    texts: Texts
    answers: Answers
    repairs: Counter[str]


def scan(runs: Iterable[tuple[Ints, Extract, bytes]], gold: Container[str], spellings: dict[str, int]) -> list[Scanned]:
    """Each run has some records' numbers, their lines and the bytes of those. A record with `gold` is not plain.

    The tokens get their numbers from `spellings`, which is a `counter`.
    """
    if not (found := list(threads.in_order(partial(_scan, gold), runs))):
        return []
    scanned, listed, split = zip(*found, strict=True)
    tables = _numbered(listed, _unescaped, spellings), _numbered(split, _decoded, spellings)
    for each, *own in zip(scanned, *tables, strict=True):
        each.texts.spelled[:] = np.concatenate(own).take(each.texts.spelled)
    return list(scanned)


def _numbered(runs: Sequence[Pieces], read: Callable[[Pieces], list[str]], spellings: dict[str, int]) -> list[Small]:
    """For each run, the numbers of its strings. One that several runs have is `read` only once."""
    numbers, strings = Pieces.chained(*runs).distinct()
    return np.split(numbered(read(strings), spellings)[numbers], offsets_of(list(map(len, runs)))[1:-1])


def _unescaped(strings: Pieces) -> list[str]:
    return json.loads(b'["%b"]' % strings.join(b'","')) if len(strings) else []


def _decoded(strings: Pieces) -> list[str]:
    return strings.join(codes_of(" ").tobytes()).decode("utf-32-le", "surrogatepass").split(" ") if len(strings) else []


def _scan(gold: Container[str], run: tuple[Ints, Extract, bytes]) -> tuple[Scanned, Pieces, Pieces]:
    """Its tokens are numbered among the run's own spellings: those that were listed, and then those found in texts."""
    numbers, extract, data = run[0], run[1], np.frombuffer(run[2], np.uint8)
    lexed = lex(data, offsets_of(extract.sizes))
    ids, fields, texts, is_plain = _heads(lexed, extract.numbers)
    if gold:
        is_plain &= [key_of(name) not in gold for name in ids]
    tokens, sources, labels = Pieces.within(data, lexed.tokens, lexed.answers[:, :2], lexed.items[:, :2])
    words = _Words(tokens, lexed, texts, is_plain)
    spans = _Spans(sources, labels, lexed, words, is_plain)
    for repaired in spans.repairs.values():  # the parser notes the first of each kind, and so its place
        is_plain[repaired[is_plain[repaired]][:1]] = False
    repairs = Counter({what: int(is_plain[records].sum()) for what, records in spans.repairs.items()})
    columns: Any = (list(compress(each, is_plain.tolist())) for each in (ids, extract.wheres(), fields, texts))
    own = Texts(*columns, *words.of(is_plain))  # type: ignore[call-arg]
    return Scanned(numbers[is_plain], own, spans.of(is_plain), repairs), *words.spellings


def _strings(pieces: Pieces) -> tuple[np.ndarray, list[str]]:
    numbers, strings = pieces.distinct()
    return numbers, _unescaped(strings)


@lru_cache(maxsize=256)
def _are_plain(keys: tuple[str, ...]) -> bool:
    others = {key.strip().lower() for key in keys if key not in ("id", "doc", "text", "tokens", "annotations")}
    return ("text" in keys) != ("tokens" in keys) and others.isdisjoint(KEYS | {"reviewed"})


def _heads(lexed: Lexed, numbers: Ints) -> tuple[list[Any], list[dict[str, Any]], list[Any], np.ndarray]:
    """Each line's id, other fields and text, and whether those are plain."""
    try:
        heads = _decode_lines(lexed.heads.data)
    except ValueError:
        heads = [{} for _ in numbers]
    if len(unsure := np.flatnonzero(list(map(len, heads)) != lexed.lines[:, 2])):  # nested, or a key may be repeated
        lines = lexed.heads.tobytes().split(b"\n")
        for line in unsure.tolist():
            try:
                heads[line] = object_in(lines[line], "")
            except InputError:
                heads[line] = {}
    is_plain = np.fromiter(map(_are_plain, map(tuple, heads)), np.bool_)
    ids = list(map(dict.pop, heads, repeat("id"), repeat(_ABSENT)))
    if set(map(type, ids)) - {int, str} or "" in ids:
        ids = [str(number) if name is _ABSENT else name for name, number in zip(ids, numbers.tolist(), strict=True)]
        is_plain &= [type(name) is int or (type(name) is str and name != "") for name in ids]
    texts, _, _ = (list(map(dict.pop, heads, repeat(key), repeat(None))) for key in ("text", "tokens", "annotations"))
    return ids, [head or _NO_FIELDS for head in heads], [k if type(k) is str else None for k in texts], is_plain


class _Words:
    """The tokens of all the lines: first the listed ones, and then those found in the texts."""

    def __init__(self, tokens: Pieces, lexed: Lexed, texts: Sequence[str | None], is_plain: np.ndarray) -> None:
        """It marks the lines that turn out not to be plain."""
        self.split = split = Split([text or "" for text in texts])
        is_plain[split.unsure] = False
        self.listed, self.found = lexed.lines[:, 0], split.lengths
        is_plain &= self.listed + self.found > 0
        self._listed, listed = tokens.distinct()
        self._found, found = Pieces.within(split.codes, np.column_stack([split.starts, split.ends]))[0].distinct()
        self._found += len(listed)
        self.spellings = listed, found

    def of(self, is_plain: np.ndarray) -> tuple[Ints, list[str], np.ndarray, np.ndarray]:
        """The last four fields of `Texts`, but for the `spellings`."""
        lengths = (self.listed + self.found)[is_plain]
        spelled, edges = self._listed[np.repeat(is_plain, self.listed)], np.zeros((2, 0), np.int32)
        if (kept := np.repeat(is_plain, self.found)).any():
            split, found = self.split, self._found[kept]
            edges = np.stack([split.starts[kept], split.ends[kept]])
            edges -= np.repeat(split.bases[:-1].astype(np.int32), self.found * is_plain)
            if len(spelled):  # listed tokens, among the found ones
                places = np.repeat(offsets_of(self.found * is_plain)[:-1], self.listed * is_plain)
                found, edges = np.insert(found, places, spelled), np.insert(edges, places, 0, axis=1)
            spelled = found
        return offsets_of(lengths), [], spelled, edges


class _Spans:
    """The answers of all the lines."""

    def __init__(self, sources: Pieces, labels: Pieces, lexed: Lexed, words: _Words, is_plain: np.ndarray) -> None:
        """It marks the lines that turn out not to be plain."""
        self._is_plain, self._sources, self._labels = is_plain, counter(), counter()
        self.repairs: dict[str, Ints] = {}
        """By its kind, the line of each repair."""
        self._line = line = np.repeat(np.arange(len(lexed.lines)), lexed.lines[:, 1])
        named, names = _strings(sources)
        self._source = numbered(map(clean_label, names), self._sources)[named]
        pairs = np.sort(line * len(names) + self._source)
        is_plain[pairs[1:][pairs[1:] == pairs[:-1]] // max(1, len(names))] = False
        n_tags = lexed.answers[:, 2]
        is_plain[line[(n_tags != NO_TAGS) & (n_tags != words.listed[line])]] = False

        (string, strings), (pair, start, end) = _strings(labels), lexed.items[:, 2:].T
        tags, spans = np.flatnonzero(end == IS_TAG), np.flatnonzero(end != IS_TAG)
        of_tags = self._of_tags(pair[tags], start[tags], string[tags], strings)
        of_spans = self._of_spans(pair[spans], start[spans], end[spans], string[spans], strings, words)
        rows = np.concatenate([of_tags, of_spans], axis=1, dtype=np.int32)
        self._rows = pair, start, end, _ = rows.take(np.argsort(rows[0] * np.int64(2**31) + rows[1], kind="stable"), 1)
        self._doubt(pair[1:][(pair[1:] == pair[:-1]) & (start[1:] < end[:-1])])
        is_plain &= len(self._labels) <= limits.SPAN_TYPES

    def _doubt(self, pairs: Ints) -> None:
        self._is_plain[self._line[pairs]] = False

    def _of_tags(self, pair: Ints, token: Ints, string: Ints, strings: list[str]) -> Any:
        """[(pair, start, end, label), span], as `read_tags` finds them."""
        labels, is_inside, is_open = np.full(len(strings), OPEN), *np.zeros((2, len(strings)), np.bool_)
        for k in np.flatnonzero(np.bincount(string)).tolist():
            with suppress(InputError):
                role, name = parse_tag(strings[k])
                labels[k], is_inside[k], is_open[k] = self._labels[name] if name else OPEN, role in "IE", role in "BI"
        self._doubt(pair[(label := labels[string]) == OPEN])
        goes_on = np.zeros(len(pair) + 1, np.bool_)
        follows = (pair[1:] == pair[:-1]) & (token[1:] == token[:-1] + 1) & (label[1:] == label[:-1])
        goes_on[1:-1] = follows & is_open[string[:-1]] & is_inside[string[1:]]
        first, last = np.flatnonzero(~goes_on[:-1]), np.flatnonzero(~goes_on[1:])
        self.repairs[OPENS_WITH_I] = self._line[pair[first[is_inside[string[first]]]]]
        return pair[first], token[first], token[last] + 1, label[first]

    def _of_spans(self, pair: Ints, start: Ints, end: Ints, string: Ints, strings: list[str], words: _Words) -> Any:
        """The same. A span on a text gets the tokens that it covers."""
        labels, line, split = np.full(len(strings), OPEN), self._line[pair], words.split
        sizes = np.diff(split.bases) - 1
        for k in np.flatnonzero(np.bincount(string)).tolist():
            labels[k] = self._labels[name] if (name := clean_label(strings[k])) else OPEN
        self._doubt(pair[(labels[string] == OPEN) | (start >= end) | (end > (words.listed + sizes)[line])])
        own = np.flatnonzero(words.found[line])
        base = split.bases[line[own]]
        left, right = base + start[own], base + end[own]
        first, stop = split.ends.searchsorted(left, side="right"), split.starts.searchsorted(right)
        starts, ends = split.starts.take(first, mode="clip"), split.ends.take(stop - 1, mode="clip")
        self._doubt(pair[own[(first >= stop) | (starts < left) | (ends > right)]])
        self.repairs[TRIMMED] = line[own[(starts > left) | (ends < right)]]
        before = offsets_of(words.found)[line[own]]
        start[own], end[own] = first - before, stop - before
        return pair, start, end, labels[string]

    def of(self, is_plain: np.ndarray) -> Answers:
        kept = is_plain[self._line]
        rows: Any = self._rows.compress(kept[self._rows[0]], axis=1)
        pair, start, end, label = rows
        pair = offsets_of(kept).astype(np.int32)[pair]
        marks = Marks(pair, start, end, label, np.ones(len(pair), np.float32))
        record = offsets_of(is_plain)[self._line[kept]].astype(np.int32)
        return Answers(list(self._sources), list(self._labels), record, self._source[kept], marks)
