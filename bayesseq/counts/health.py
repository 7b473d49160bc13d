"""Whether a run has failed, as far as its own training counts can show."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayesseq.core.spans import Span
from bayesseq.counts.data import CountData
from bayesseq.kernels.lattice import UNCOUNTED
from bayesseq.support.errors import quote_some
from bayesseq.taggers.tagging import spans_in

_MOST_TOKENS = 50_000
_ENOUGH_SPANS = 20
_LEAST_MATCH, _LEAST_FOUND, _MOST_ORDINARY = 0.7, 0.25, 0.25


def faults(tagger: Any, data: CountData) -> Iterator[str]:
    """What is plainly wrong with the tagger's spans on a sample of the training records."""
    order = np.random.default_rng(0).permutation(len(data.records))
    sample = order[: 1 + np.searchsorted(data.lengths[order].cumsum(), _MOST_TOKENS)]
    sentences = [data.records[number].words() for number in sample]
    spans = [found for found, _, _ in spans_in(tagger, sentences)]
    found, counted = np.zeros((len(sample), len(data.types))), np.maximum(data.reports[sample, :-1], 0)
    for row, each in zip(found, spans, strict=True):
        np.add.at(row, [data.types.index(label) for _, _, label in each], 1)
    found *= data.reports[sample, :-1] != UNCOUNTED
    if not (found.any() or counted.any()):
        return
    if (match := 2 * np.minimum(found, counted).sum() / max(1, found.sum() + counted.sum())) < _LEAST_MATCH:
        yield f"it finds {found.sum():,.0f} spans where {counted.sum():,} are counted, and only {match:.0%} match up"
        return
    is_lost = (counted.sum(axis=0) >= _ENOUGH_SPANS) & (found.sum(axis=0) < _LEAST_FOUND * counted.sum(axis=0))
    if is_lost.any():
        yield f"it hardly ever finds {quote_some([data.types[k] for k in np.flatnonzero(is_lost)])}"
    ordinary = _ordinary_spans(sentences, spans, data)
    if len(ordinary) >= _ENOUGH_SPANS and len(ordinary) > _MOST_ORDINARY * sum(map(len, spans)):
        examples = [text for text, _ in Counter(ordinary).most_common(3)]
        yield (
            f"{len(ordinary) / sum(map(len, spans)):.0%} of its spans, such as {quote_some(examples)}, are words that "
            "are common where their type is counted 0, so it seems to mark the words beside the true spans"
        )


def _ordinary_spans(sentences: Sequence[Sequence[str]], spans: Sequence[list[Span]], data: CountData) -> list[str]:
    """The text of each span whose every word is at least half as common in records without its type as in all."""
    holding = defaultdict(list)
    for number, words in enumerate(data.sentences):
        for word in set(words):
            holding[word].append(number)
    is_absent = data.reports[:, :-1] == 0
    usual = np.maximum(is_absent.mean(axis=0), 1e-9)
    marked = {word for words, each in zip(sentences, spans, strict=True) for a, b, _ in each for word in words[a:b]}
    is_ordinary = {word: is_absent[holding[word]].mean(axis=0) > usual / 2 for word in marked}
    return [
        " ".join(words[start:end])
        for words, each in zip(sentences, spans, strict=True)
        for start, end, label in each
        if all(is_ordinary[word][data.types.index(label)] for word in words[start:end])
    ]
