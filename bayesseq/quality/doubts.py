"""Where one layer's consensus may be wrong: its expected errors, and the spans that could stand in its place."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats, Ints, span_ids
from bayesseq.core.labelling import Labelling
from bayesseq.dataset.blocks import Block
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.page import Found
from bayesseq.inference.sweep import Tempered, block_scores
from bayesseq.kernels.chain import forward_backward, span_probabilities
from bayesseq.quality.usage import Usage

_SOURCES, _WORDS, _STEPS = 0.1, 0.7, 0.55
"""The powers of the sceptical posterior. Sources share their mistakes, which only the words elsewhere can show up."""
_SCEPTICISM = 0.2
_USAGE = 0.4
"""The errors expected of a mention that lacks a span which all the others have. One that has it alone counts half."""
_LEAST = 0.05


@dataclass(frozen=True, eq=False)
class Doubts:
    errors: Floats
    """[record]: the expected number of false spans plus missed ones."""
    options: Labelling
    """Sorted, and may overlap: the consensus's spans, the sources', and any other of some probability."""
    usage: Usage
    """The mentions that go against most others of the same words. They are among the options."""


def find_doubts(layer: Found, referee: Assembly) -> Doubts:
    corpus, chosen = layer.corpus, layer.labelling
    own, parts, usage = np.zeros(corpus.n_records), [], Usage.of(corpus, (chosen.start, chosen.end, chosen.type))
    odd = usage[usage.doubt >= 0.5]
    marks = corpus.spans[corpus.spans.label < len(corpus.schema.types)]
    marks = marks[np.argsort(marks.start, kind="stable")]
    for inferred in layer.decoder.posteriors(layer.layout):
        block, posterior = inferred.block, inferred.posterior
        mine = _inside(block, chosen.start, chosen.end, chosen.type, chosen.probability)
        own[block.records] = _errors(block, layer.decoder.tag_probabilities(inferred), mine[0], mine[3])
        given = _inside(block, marks.start, marks.end, marks.label)
        theirs: Any = tuple(
            np.concatenate([given, _inside(block, *odd.spans), layer.decoder.options(inferred, _LEAST)], axis=1)
        )
        found: Any = zip(mine, (*theirs, span_probabilities(posterior, *theirs)), strict=True)
        start, end, kind, probability = (np.asarray(np.concatenate(column)) for column in found)
        own_end = len(mine[0])
        probability[own_end:] = layer.decoder.reported(inferred, (start, end, kind), probability)[own_end:]
        first = np.unique(span_ids(start, end, kind)[0], return_index=True)[1]
        parts.append(
            (start[first] + block.tokens.start, end[first] + block.tokens.start, kind[first], probability[first])
        )
    errors = (1 - _SCEPTICISM) * own + _SCEPTICISM * np.concatenate(list(_sceptical_errors(layer, referee)))
    np.add.at(errors, corpus.record_of(usage.spans[0]), _USAGE * usage.doubt**2 / (1 + usage.is_labelled))
    return Doubts(errors, Labelling(*map(np.concatenate, zip(*parts, strict=True))), odd)


def _inside(block: Block, start: Ints, end: Ints, *more: np.ndarray) -> tuple[np.ndarray, ...]:
    within = slice(*np.searchsorted(start, [block.tokens.start, block.tokens.stop]))
    return start[within] - block.tokens.start, end[within] - block.tokens.start, *(column[within] for column in more)


def _errors(block: Block, marginals: Floats, starts: Ints, probabilities: Floats) -> Floats:
    """Each span is false with 1 - p, and the true spans less the sum of p are missed."""
    by_token = marginals[:, 1::2].sum(axis=1)
    by_token[starts] += 1 - 2 * probabilities
    return np.maximum(np.diff(np.concatenate([[0], by_token.cumsum()])[block.offsets]), 0)


def _sceptical_errors(layer: Found, assembly: Assembly) -> Iterator[Floats]:
    steps = _STEPS * assembly.transitions.legal_steps()
    evidence = [Tempered([part], _WORDS if part.uses_words else _SOURCES) for part in assembly.evidence]
    for block in layer.layout.blocks:
        posterior = forward_backward(block_scores(block, evidence, len(steps)), steps, block.offsets, spans=True)
        start, end, kind = _inside(block, layer.labelling.start, layer.labelling.end, layer.labelling.type)
        yield _errors(block, posterior.marginals, start, span_probabilities(posterior, start, end, kind))
