"""The queue of records to review, from the one with the most expected errors down."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats, Ints
from bayesseq.core.labelling import Spans
from bayesseq.core.records import Record
from bayesseq.core.spans import Span, first_come
from bayesseq.dataset.corpus import Corpus
from bayesseq.dataset.stores import Store, unique_name
from bayesseq.formats.native_writer import answers_of, output_record, span_objects
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.page import Page
from bayesseq.inference.result import Result
from bayesseq.quality.answers import answers_in, sources_differ
from bayesseq.quality.doubts import Doubts, find_doubts
from bayesseq.quality.reasons import Reasons
from bayesseq.quality.usage import Phrases, Usage, counted

_SURE, _WORTH_A_LOOK, _MOST_ALTERNATIVES = 0.9, 0.1, 5
_SURE_IF_UNOPPOSED = 0.75
"""A span of one or two sources never reaches `_SURE` without gold, however careful they are."""


class Queue:
    def __init__(self, result: Result, referees: Sequence[Assembly], reasons: Sequence[Reasons]) -> None:
        """There are `referees` and `reasons` for each layer."""
        store, name, self.reasons = result.data.store, unique_name("queue"), reasons
        for layer in range(len(referees)):
            _count_phrases(result, layer, f"{name}-{layer}")
        self.rank_by(np.concatenate(list(result.map(partial(_doubt, name, referees), "Finding the doubts"))))
        self.on: Callable[[Page], Doubted] = partial(_opened, store, name, reasons)
        """Gives a page with its doubts. It may be sent to other processes."""

    def rank_by(self, errors: Floats) -> None:
        self.expected_errors = np.round(errors, 9)
        """For each record, in the input's order."""
        self.order = np.argsort(-self.expected_errors, kind="stable")
        """The number of each record of the queue in the input."""


def _count_phrases(result: Result, layer: int, name: str) -> None:
    """Keep each page's mentions of the strings that are labelled anywhere, and their counts over all the pages."""
    store = result.data.store
    phrases = Phrases.joined(result.map(lambda page: Phrases.of(*_labelled(page, layer)), "Listing the labelled words"))
    store.put(f"{name}-phrases", phrases)
    found = result.map(partial(_mentions, layer, name), "Finding their other mentions")
    store.put(f"{name}-counts", counted(len(phrases.string), found))
    store.discard(f"{name}-phrases")


def _labelled(page: Page, layer: int) -> tuple[Corpus, Spans]:
    own = page.layers[layer]
    return own.corpus, (own.labelling.start, own.labelling.end, own.labelling.type)


def _mentions(layer: int, name: str, page: Page) -> tuple[Ints, np.ndarray]:
    store = page.layers[0].data.store
    store.put(f"{name}-mentions-{page.shard}", found := store.get(f"{name}-phrases").mentions(*_labelled(page, layer)))
    return found[1:]


def _doubt(name: str, referees: Sequence[Assembly], page: Page) -> Floats:
    """Keep a page's doubts, and give its records' expected errors."""
    store, found = page.layers[0].data.store, []
    for number, (layer, referee) in enumerate(zip(page.layers, referees, strict=True)):
        mentions, counts = (store.get(f"{name}-{number}-{what}") for what in (f"mentions-{page.shard}", "counts"))
        found.append(find_doubts(layer, referee, Usage.among(layer.corpus, mentions, counts)))
    store.put(f"{name}-doubts-{page.shard}", [doubts for _, doubts in found])
    return np.sum([errors for errors, _ in found], axis=0)[: page.size]


def _opened(store: Store, name: str, reasons: Sequence[Reasons], page: Page) -> "Doubted":
    return Doubted(page, store.get(f"{name}-doubts-{page.shard}"), reasons)


class Doubted:
    """One page of the queue. Records have their numbers in the page."""

    def __init__(self, page: Page, doubts: Sequence[Doubts], reasons: Sequence[Reasons]) -> None:
        self.page, self._doubts, self.reasons = page, doubts, reasons

    def record(self, index: int) -> dict[str, Any]:
        record, found = self.page.corpus.records[index], self.page.spans_in(index)
        output = output_record(record, *found, reviewed=self.page.is_reviewed[index])
        return output | {"doubtful": self._doubtful(index, record, set(found[0])), "annotations": answers_of(record)}

    def disputed(self) -> np.ndarray:
        """[record]: whether the sources differ on it, and gold has not decided it."""
        page, scopes = self.page, self.page.corpus.schema.scopes

        @cache
        def meaning(source: str, label: str) -> str | None:
            return next(filter(None, (each.meaning(source, label) for each in self.reasons)), None)

        records, is_reviewed = page.corpus.records, page.is_reviewed
        differ = (not is_reviewed[k] and sources_differ(records[k], scopes, meaning) for k in range(page.size))
        return np.fromiter(differ, np.bool_)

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

    def _doubtful(self, index: int, record: Record, chosen: set[Span]) -> list[dict[str, Any]]:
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
