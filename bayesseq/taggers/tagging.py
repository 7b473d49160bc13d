"""Labelling records with a tagger."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from bayesseq.core.arrays import normalised, offsets_of, runs_of
from bayesseq.core.labelling import Labelling, by_record, spans_of
from bayesseq.core.records import Record
from bayesseq.core.tags import types_of
from bayesseq.formats.native_writer import output_record, token_probabilities
from bayesseq.kernels.chain import forward_backward, span_probabilities, viterbi
from bayesseq.taggers.protocol import chain_of

_CHUNK_TOKENS = 200_000


def tag_records(tagger: Any, records: Sequence[Record], *, probabilities: bool = False) -> Iterator[dict[str, Any]]:
    """Each record in the output format, with the tagger's most probable valid tags."""
    all_offsets = offsets_of([len(record.words()) for record in records])
    for first, stop in runs_of(all_offsets, _CHUNK_TOKENS):
        chunk, offsets = records[first:stop], all_offsets[first : stop + 1] - all_offsets[first]
        scores, steps = chain_of(tagger, [record.words() for record in chunk])
        posterior = forward_backward(scores, steps, offsets, spans=True)
        found = spans_of(viterbi(scores, steps, offsets))
        labelling = Labelling(*found, span_probabilities(posterior, *found))
        each = zip(chunk, by_record(labelling, offsets, types_of(tagger.tags)), pairwise(offsets.tolist()), strict=True)
        for record, spans, (start, end) in each:
            output = output_record(record, *spans)
            if probabilities:
                output["probabilities"] = token_probabilities(normalised(posterior.marginals[start:end]), tagger.tags)
            yield output
