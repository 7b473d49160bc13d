"""A page's records as lines of JSON, made a column at a time. `native_writer.output_record` defines them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from bayesseq.core.arrays import Ints, expand, offsets_of, runs_of
from bayesseq.core.tags import tag_names
from bayesseq.dataset.sheets import texts_of
from bayesseq.dataset.strings import Pieces
from bayesseq.formats.native_writer import marked
from bayesseq.inference.page import Page
from bayesseq.support import threads
from bayesseq.support.json_lines import json_objects, json_scalars

_RUN_TOKENS = 2**17
_LINE = b'{"id": %b%b%b%b, "tokens": ["%b"], "tags": [%b], "spans": [%b]}\n'
_SPAN = b'{"start": %d, "end": %d, "label": %b, "text": "%b", "probability": %b}'


def lines_of(page: Page) -> Iterator[list[bytes]]:
    """In runs."""
    return threads.in_order(_Writer(page).lines, runs_of(page.corpus.offsets[: page.size + 1], _RUN_TOKENS))


def _members(fields: list[dict[str, Any]], is_reviewed: Sequence[bool]) -> tuple[list[bytes], list[bytes]]:
    """For each record, those before the text and those after it."""
    after = [b""] * len(fields)
    for k in [k for k, own in enumerate(fields) if is_reviewed[k] or "reviewed" in own]:
        if "reviewed" in fields[k]:
            fields[k] = marked(fields[k], is_reviewed[k])
        else:
            after[k] = b', "reviewed": true'
    written = iter(json_objects(list(filter(None, fields))))
    return [b", " + next(written)[1:-1] if own else b"" for own in fields], after


class _Writer:
    def __init__(self, page: Page) -> None:
        self.texts, self.is_reviewed = texts_of(page.corpus.records), page.is_reviewed
        self.spans, self.is_flat, labels = page.merged
        self.words = Pieces([each[1:-1] for each in json_scalars(self.texts.spellings)])
        self.labels, self.tags = json_scalars(labels), Pieces(json_scalars(tag_names(labels)))

    def lines(self, run: tuple[int, int]) -> list[bytes]:
        texts, records = self.texts, slice(*run)
        offsets = texts.offsets[run[0] : run[1] + 1]
        spans = slice(*self.spans.start.searchsorted(offsets[[0, -1]]))
        flat = self.spans[spans][self.is_flat[spans]].moved(-offsets[0])
        before, after = _members(texts.fields[records], self.is_reviewed[records])
        strings = (b"" if own == b"null" else b', "text": ' + own for own in json_scalars(texts.texts[records]))
        columns = zip(
            json_scalars(texts.ids[records]),
            before,
            strings,
            after,
            self.words.joined(b'", "', texts.spelled, offsets),
            self.tags.joined(b", ", flat.path(offsets[-1] - offsets[0]), offsets - offsets[0]),
            self._spans(spans, run[0], offsets),
            strict=True,
        )
        lines = list(map(_LINE.__mod__, columns))
        for empty in np.flatnonzero(offsets[1:] == offsets[:-1]).tolist():
            lines[empty] = b'"tokens": []'.join(lines[empty].rsplit(b'"tokens": [""]', 1))
        return lines

    def _spans(self, chosen: slice, first: int, offsets: Ints) -> list[bytes]:
        """For each record from the `first`, what its list of spans holds."""
        texts, own = self.texts, self.spans[chosen]
        record = offsets.searchsorted(own.start, side="right") - 1
        start, end = own.start - offsets[record], own.end - offsets[record]
        strings = self.words.joined(b" ", texts.spelled[expand(own.start, own.end)], offsets_of(end - start))
        if texts.edges.size:
            whole = [texts.texts[first + k] for k in record.tolist()]
            placed = np.flatnonzero([text is not None for text in whole])
            start[placed], end[placed] = texts.edges[0, own.start[placed]], texts.edges[1, own.end[placed] - 1]
            pieces = json_scalars([(whole[k] or "")[start[k] : end[k]] for k in placed.tolist()])
            for k, piece in zip(placed.tolist(), pieces, strict=True):
                strings[k] = piece[1:-1]
        labels, probabilities = map(self.labels.__getitem__, own.type.tolist()), json_scalars(own.probability.tolist())
        objects = list(
            map(_SPAN.__mod__, zip(start.tolist(), end.tolist(), labels, strings, probabilities, strict=True))
        )
        return [b", ".join(objects[a:b]) for a, b in pairwise(own.start.searchsorted(offsets).tolist())]
