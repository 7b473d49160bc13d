"""Where one layer's consensus may be wrong: its expected errors, and the spans that could stand in its place."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, span_ids
from bayesseq.core.labelling import Labelling
from bayesseq.dataset.blocks import Block
from bayesseq.dataset.codec import storable
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.page import Found
from bayesseq.inference.sweep import Tempered, infer, over_blocks
from bayesseq.kernels.chain import span_probabilities
from bayesseq.quality.usage import Usage

_SOURCES, _WORDS, _STEPS = 0.1, 0.7, 0.55
"""The powers of the sceptical posterior. Sources share their mistakes, which only the words elsewhere can show up."""
_SCEPTICISM = 0.2
_USAGE = 0.4
"""The errors expected of a mention that lacks a span which all the others have. One that has it alone counts half."""
_LEAST = 0.05


@storable
@dataclass(frozen=True, eq=False)
class Doubts:
    options: Labelling
    """Sorted, and may overlap: the consensus's spans, the sources', and any other of some probability."""
    usage: Usage
    """The mentions that go against most others of the same words. They are among the options."""


def find_doubts(layer: Found, referee: Assembly, usage: Usage) -> tuple[Floats, Doubts]:
    """With each record's expected number of false spans plus missed ones."""
    corpus, chosen, decoder, odd = layer.corpus, layer.labelling, layer.decoder, usage[usage.doubt >= 0.5]
    steps = _STEPS * referee.transitions.legal_steps()
    evidence = [Tempered([part], _WORDS if part.uses_words else _SOURCES) for part in referee.evidence]

    def on_block(block: Block) -> tuple[np.ndarray, ...]:
        inferred, sceptical = decoder.infer(block), infer(block, evidence, steps, spans=True).posterior
        mine = _inside(block, chosen.start, chosen.end, chosen.type, chosen.probability)
        own = _errors(block, decoder.tag_probabilities(inferred), mine[0], mine[3])
        doubted = _errors(block, sceptical.marginals, mine[0], span_probabilities(sceptical, *mine[:3]))
        marks = block.marks[(block.marks.label != OPEN) & (block.marks.label < len(corpus.schema.types))]
        others = (marks.start, marks.end, marks.label), _inside(block, *odd.spans), decoder.options(inferred, _LEAST)
        every = np.concatenate([mine[:3], *others], axis=1)
        first = np.unique(span_ids(*every)[0], return_index=True)[1]
        spans: Any = tuple(every.take(first, axis=1))
        probability = decoder.reported(inferred, spans, span_probabilities(inferred.posterior, *spans))
        probability[first < len(mine[0])] = mine[3][first[first < len(mine[0])]]
        errors, shift = (1 - _SCEPTICISM) * own + _SCEPTICISM * doubted, block.tokens.start
        return errors, spans[0] + shift, spans[1] + shift, spans[2], probability

    found = over_blocks(on_block, layer.layout.blocks, decoder.evidence)
    errors, *options = map(np.concatenate, zip(*found, strict=True))
    np.add.at(errors, corpus.record_of(usage.spans[0]), _USAGE * usage.doubt**2 / (1 + usage.is_labelled))
    return errors, Doubts(Labelling(*options), odd)


def _inside(block: Block, start: Ints, end: Ints, *more: np.ndarray) -> tuple[np.ndarray, ...]:
    within = slice(*np.searchsorted(start, [block.tokens.start, block.tokens.stop]))
    return start[within] - block.tokens.start, end[within] - block.tokens.start, *(column[within] for column in more)


def _errors(block: Block, marginals: Floats, starts: Ints, probabilities: Floats) -> Floats:
    """Each span is false with 1 - p, and the true spans less the sum of p are missed."""
    by_token = marginals[:, 1::2].sum(axis=1)
    by_token[starts] += 1 - 2 * probabilities
    lengths = np.diff(block.offsets)  # each record is added up by itself, so that equal ones tie in any block
    return np.maximum(np.bincount(np.repeat(np.arange(len(lengths)), lengths), by_token, len(lengths)), 0.0)
