"""What the consensus would have said on the audited records, had their gold not taught it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesseq.core.arrays import Floats, Ints, span_ids
from bayesseq.core.labelling import spans_of
from bayesseq.dataset.blocks import Layout, lay_out
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.decode import Decoder
from bayesseq.inference.model import Model
from bayesseq.support import progress

_FOLDS, _REFITS = 10, 3
"""The parts into which the audit is split: where only the lessons are learned again, and where the whole model is."""
RIGHT, GIVEN, TRUE = range(3)


@dataclass(frozen=True, eq=False)
class Tallies:
    """The first two count, on their last axis, the right spans, those that were given, and the true ones."""

    found: Floats
    """[audited record, type, 3]: by the gold."""
    expected: Floats
    """The same as the probabilities would have it, for those records and then for the ones that nobody reviewed."""
    tokens: Ints
    """The length of each record of `expected`."""
    is_corrected: np.ndarray
    """[audited record]: whether its gold differs from what a run without the audit suggests."""


def tally_audit(
    model: Model,
    decoder: Decoder,
    refit: Callable[[Dataset], Model] | None,
    audited: Ints,
    unreviewed: Ints,
    threshold: float | None,
) -> Tallies:
    """For one layer. `refit` fits its model to other data, and is `None` if the model has seen none of this."""
    layout = decoder.layout
    corpus = layout.corpus
    # A tagger that only stands in was trained on all of the gold, so it too must be trained again.
    is_quick = decoder.before_gold() is not None and (not model.tagging or model.heeds_tagger or corpus.judges.all())

    def unseen(records: Ints) -> Floats:
        hidden, own = corpus.without_gold(records), decoder
        if refit and is_quick:
            own = decoder.without_gold(records)
        elif refit:
            with progress.listening(None):
                own = refit(data := Dataset.holding(hidden)).decoder(data)
        return _tally(own, lay_out(hidden, own.data.cells), records, threshold, corpus.gold)

    n_folds = min(len(audited), 1 if not refit else _FOLDS if is_quick else _REFITS)
    counts = np.empty((2, len(audited), len(corpus.schema.types), 3))
    for fold in progress.track(range(n_folds), "Scoring the audit", n_folds):
        counts[:, fold::n_folds] = unseen(audited[fold::n_folds])
    before = counts[0] if n_folds == 1 else unseen(audited)[0]
    expected = np.concatenate([counts[1], _tally(decoder, layout, unreviewed, threshold, None)[1]])
    tokens = corpus.lengths[np.append(audited, unreviewed)]
    return Tallies(counts[0], expected, tokens, (before != before[..., :1]).any(axis=(1, 2)))


def _tally(decoder: Decoder, layout: Layout, records: Ints, threshold: float | None, gold: np.ndarray | None) -> Floats:
    """[(found, expected), record, type, 3] for these sorted `records`. Without `gold` nothing is found."""
    corpus = layout.corpus
    holds_some = (np.diff(records.searchsorted([block.records.start, block.records.stop])) for block in layout.blocks)
    layout = replace(layout, blocks=[block for block, some in zip(layout.blocks, holds_some, strict=True) if some])
    counts = np.zeros((2, len(records) + 1, len(corpus.schema.types), 3))
    row = np.full(corpus.n_records, len(records))  # the last row takes what is not wanted
    row[records] = np.arange(len(records))
    given = decoder.decode(layout, threshold)[0]
    cell = row[corpus.record_of(given.start)], given.type
    np.add.at(counts[1, :, :, RIGHT], cell, given.probability)
    np.add.at(counts[1, :, :, GIVEN], cell, 1)
    for inferred in decoder.posteriors(layout):
        own = np.repeat(row[inferred.block.records], np.diff(inferred.block.offsets))
        np.add.at(counts[1, :, :, TRUE], own, decoder.tag_probabilities(inferred)[:, 1::2])
    if gold is not None:
        true = spans_of(np.where(np.repeat(row, corpus.lengths) < len(records), gold, 0))
        ids = span_ids(*np.concatenate([(given.start, given.end, given.type), true], axis=1))[0]
        np.add.at(counts[0, :, :, RIGHT], cell, np.isin(ids[: len(given.start)], ids[len(given.start) :]))
        counts[0, :, :, GIVEN] = counts[1, :, :, GIVEN]
        np.add.at(counts[0, :, :, TRUE], (row[corpus.record_of(true[0])], true[2]), 1)
    return counts[:, :-1]
