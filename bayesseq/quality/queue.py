"""The queue of records to review, from the one with the most expected errors down."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.core.spans import Span, first_come
from bayesseq.formats.native_writer import as_object, span_objects
from bayesseq.inference.page import Page
from bayesseq.quality.answers import answers_in, sources_differ
from bayesseq.quality.doubts import Doubts
from bayesseq.quality.reasons import Reasons

_SURE, _WORTH_A_LOOK, _MOST_ALTERNATIVES = 0.9, 0.1, 5
_SURE_IF_UNOPPOSED = 0.75
"""A span of one or two sources never reaches `_SURE` without gold, however careful they are."""


class Queue:
    def __init__(self, page: Page, doubts: Sequence[Doubts], reasons: Sequence[Reasons]) -> None:
        """There are `doubts` and `reasons` for each layer."""
        self.page, self._doubts, self.reasons = page, doubts, reasons
        self.rank_by(np.sum([each.errors for each in doubts], axis=0))

    def rank_by(self, errors: Floats) -> None:
        self.expected_errors = np.round(errors, 9)[: self.page.size]
        """For each record, in the input's order."""
        self.order: list[int] = np.argsort(-self.expected_errors, kind="stable").tolist()
        """The number of each record of the queue in the input."""

    def record(self, index: int) -> dict[str, Any]:
        answers = as_object(self.page.corpus.records[index]).get("annotations", {})
        return self.page.record(index) | {"doubtful": self._doubtful(index), "annotations": answers}

    def disputed(self) -> list[int]:
        """The part of `order` on which sources differ, and which gold has not decided."""
        page, scopes = self.page, self.page.corpus.schema.scopes

        def meaning(source: str, label: str) -> str | None:
            return next(filter(None, (each.meaning(source, label) for each in self.reasons)), None)

        return [
            k for k in self.order if not page.is_reviewed[k] and sources_differ(page.corpus.records[k], scopes, meaning)
        ]

    def options(self, index: int) -> list[dict[Span, float]]:
        """For each layer, the spans in token indices that this record of the input may have, with probabilities."""
        first, stop = self.page.corpus.offsets[index : index + 2].tolist()
        layers = zip(self._doubts, self.reasons, strict=True)
        return [
            dict(zip(*own.options.within(first, stop, reasons.schema.types), strict=True)) for own, reasons in layers
        ]

    def odd(self, index: int) -> list[dict[Span, tuple[int, int]]]:
        """For each layer, the spans that go against their other mentions: how many of how many have their label."""
        first, stop = self.page.corpus.offsets[index : index + 2].tolist()
        layers = zip(self._doubts, self.reasons, strict=True)
        return [doubts.usage.within(first, stop, reasons.schema.types) for doubts, reasons in layers]

    def _doubtful(self, index: int) -> list[dict[str, Any]]:
        record, chosen = self.page.corpus.records[index], set(self.page.spans_in(index)[0])
        answers, doubtful = answers_in(record), []
        marked_by: dict[Span, list[str]] = defaultdict(list)
        for source, answer in answers.items():
            for span in answer.spans:
                marked_by[span].append(source)

        def shown(span: Span, probability: float) -> dict[str, Any]:
            return span_objects(record, [span], [probability])[0] | {"sources": marked_by.get(span, [])}

        for options, odd, reasons in zip(self.options(index), self.odd(index), self.reasons, strict=True):
            for span, rivals in _with_rivals(options, chosen, odd, len(record.words())):
                probability, is_kept = options[span], span in chosen
                if not (probability < _SURE if is_kept else probability >= _WORTH_A_LOOK) and span not in odd:
                    continue
                backing, opposing = reasons.votes(answers, span)
                if is_kept and not opposing and probability >= _SURE_IF_UNOPPOSED and span not in odd:
                    continue
                doubt: dict[str, Any] = shown(span, probability) | {
                    "in_consensus": is_kept,
                    "for": backing,
                    "against": opposing,
                }
                doubt["reason"] = reasons.in_words(doubt, odd.get(span))
                others = [shown(other, options[other]) | {"for": reasons.votes(answers, other)[0]} for other in rivals]
                doubtful.append(doubt | {"alternatives": others})
        return sorted(doubtful, key=lambda each: (each["start"], each["end"]))


def _with_rivals(
    options: dict[Span, float], chosen: Container[Span], odd: Container[Span], length: int
) -> Iterator[tuple[Span, list[Span]]]:
    """One of the sorted `options` for each place, a chosen one if it can, with the likeliest that overlap it."""
    ordered, longest = list(options), max((end - start for start, end, _ in options), default=0)
    in_turn = sorted(options, key=lambda span: (span not in chosen, -max(options[span], _WORTH_A_LOOK * (span in odd))))
    for span in first_come(in_turn, length):
        near = ordered[bisect_left(ordered, (span[0] - longest,)) : bisect_left(ordered, (span[1],))]
        others = sorted((other for other in near if other[1] > span[0] and other != span), key=lambda s: -options[s])
        yield span, others[:_MOST_ALTERNATIVES]
