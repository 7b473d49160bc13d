"""A page's records as lines of JSON, made a column at a time. `native_writer.output_record` defines them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayesseq.core.arrays import Ints, expand, offsets_of, runs_of
from bayesseq.core.tags import tag_names
from bayesseq.dataset.sheets import texts_of
from bayesseq.dataset.strings import Pieces
from bayesseq.formats.native_writer import marked
from bayesseq.inference.page import Page
from bayesseq.support import threads
from bayesseq.support.json_lines import json_objects, scalar_lines

_RUN_TOKENS = 2**17
_LINE = b'{"id": %b%b%b%b%b, "tokens": [%b], "tags": [%b], "spans": [%b]}\n'
_SPAN = b'{"start": %b, "end": %b, "label": %b, "text": "%b", "probability": %b}'


def lines_of(page: Page) -> Iterator[tuple[memoryview, Ints]]:
    """In runs, each with the sizes of its lines."""
    return threads.in_order(_Writer(page).lines, runs_of(page.corpus.offsets[: page.size + 1], _RUN_TOKENS))


def _json(values: Sequence[Any]) -> Pieces:
    return Pieces.of_lines(scalar_lines(values))


def _members(fields: list[dict[str, Any]], is_reviewed: Sequence[bool]) -> tuple[Pieces, Pieces]:
    """For each record, those before the text and those after it."""
    is_added = np.array(is_reviewed, np.int64)
    for k in [k for k, own in enumerate(fields) if "reviewed" in own]:
        fields[k], is_added[k] = marked(fields[k], is_reviewed[k]), False
    written = iter(json_objects(list(filter(None, fields))))
    before = [b", " + next(written)[1:-1] if own else b"" for own in fields]
    return Pieces.of(before), Pieces.of([b"", b', "reviewed": true'])[is_added]


class _Writer:
    def __init__(self, page: Page) -> None:
        self.texts, self.is_reviewed = texts_of(page.corpus.records), page.is_reviewed
        self.spans, self.is_flat, labels = page.merged
        self.words, self.labels, self.tags = map(_json, (self.texts.spellings, labels, tag_names(labels)))
        self.bare_words = self.words.unquoted()

    def lines(self, run: tuple[int, int]) -> tuple[memoryview, Ints]:
        texts, records = self.texts, slice(*run)
        offsets = texts.offsets[run[0] : run[1] + 1]
        tokens, within = slice(offsets[0], offsets[-1]), offsets - offsets[0]
        spans = slice(*self.spans.start.searchsorted(offsets[[0, -1]]))
        flat = self.spans[spans][self.is_flat[spans]].moved(-offsets[0])
        before, after = _members(texts.fields[records], self.is_reviewed[records])
        has_text = np.array([own is not None for own in texts.texts[records]], np.int64)
        lines = Pieces.filled(
            _LINE,
            _json(texts.ids[records]),
            before,
            Pieces.of([b"", b', "text": '])[has_text],
            _json(texts.texts[records]).joined(b"", offsets_of(has_text), np.flatnonzero(has_text)),
            after,
            self.words.joined(b", ", within, texts.spelled[tokens]),
            self.tags.joined(b", ", within, flat.path(within[-1])),
            self._spans(spans, run[0], offsets, has_text),
        )
        return lines.together(), np.diff(lines.edges).ravel()

    def _spans(self, chosen: slice, first: int, offsets: Ints, has_text: Ints) -> Pieces:
        """For each record from the `first`, what its list of spans holds."""
        texts, own = self.texts, self.spans[chosen]
        record = offsets.searchsorted(own.start, side="right") - 1
        start, end = own.start - offsets[record], own.end - offsets[record]
        strings = self.bare_words.joined(b" ", offsets_of(end - start), texts.spelled[expand(own.start, own.end)])
        if len(placed := np.flatnonzero(has_text[record])):
            start[placed], end[placed] = texts.edges[0, own.start[placed]], texts.edges[1, own.end[placed] - 1]
            places = np.column_stack([first + record, start, end])[placed].tolist()
            covered, numbers = _json([(texts.texts[k] or "")[a:b] for k, a, b in places]), np.arange(len(strings))
            numbers[placed] = len(strings) + np.arange(len(placed))
            strings = Pieces.chained(strings, covered.unquoted())[numbers]
        starts, ends, probabilities = (_json(each.tolist()) for each in (start, end, own.probability))
        objects = Pieces.filled(_SPAN, starts, ends, self.labels[own.type], strings, probabilities)
        return objects.joined(b", ", own.start.searchsorted(offsets))
