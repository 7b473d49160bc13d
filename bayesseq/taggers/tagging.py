"""Labelling sentences and records with a tagger."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from bayesseq.core.arrays import Floats, normalised, offsets_of, runs_of
from bayesseq.core.labelling import Labelling, by_record, spans_of
from bayesseq.core.records import Record
from bayesseq.core.spans import Span
from bayesseq.core.tags import types_of
from bayesseq.formats.native_writer import output_record, token_probabilities
from bayesseq.kernels.chain import forward_backward, span_probabilities, viterbi
from bayesseq.taggers.protocol import Sentences, chain_of, forget

_CHUNK_TOKENS = 200_000


def spans_in(tagger: Any, sentences: Sentences) -> Iterator[tuple[list[Span], list[float], Floats]]:
    """For each sentence: the spans of its most probable valid tags, their probabilities, and [token, tag]."""
    all_offsets = offsets_of([len(sentence) for sentence in sentences])
    for first, stop in runs_of(all_offsets, _CHUNK_TOKENS):
        offsets = all_offsets[first : stop + 1] - all_offsets[first]
        scores, steps = chain_of(tagger, sentences[first:stop])
        forget(tagger)
        posterior = forward_backward(scores, steps, offsets, spans=True)
        found = spans_of(viterbi(scores, steps, offsets))
        each = by_record(Labelling(*found, span_probabilities(posterior, *found)), offsets, types_of(tagger.tags))
        for (spans, probabilities), (start, end) in zip(each, pairwise(offsets.tolist()), strict=True):
            yield spans, probabilities, posterior.marginals[start:end]


def tag_records(tagger: Any, records: Sequence[Record], *, probabilities: bool = False) -> Iterator[dict[str, Any]]:
    """Each record in the output format."""
    found = spans_in(tagger, [record.words() for record in records])
    for record, (spans, chances, marginals) in zip(records, found, strict=True):
        output = output_record(record, spans, chances)
        if probabilities:
            output["probabilities"] = token_probabilities(normalised(marginals), tagger.tags)
        yield output
