"""The part of `aggregate` that turns audited records into an estimate."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bayesseq.core.records import Record
from bayesseq.dataset.dataset import Dataset
from bayesseq.dataset.gathering import UNCORRECTED_AUDIT
from bayesseq.inference.model import Model
from bayesseq.inference.result import Result
from bayesseq.quality.audit import Quality, estimate_quality
from bayesseq.quality.held_out import Tallies, tally_audit
from bayesseq.support.errors import InputError
from bayesseq.support.notes import Notes

_FEW, _TOO_MANY_FOR_CHANCE, _LARGE_SHARE = 30, 10, 0.15
_ERRORS = np.array([-2, 1, 1])
"""A record's wrong and missed spans, from its right, given and true ones."""


def audit_of(result: Result, audited: Sequence[int], refits: Mapping[int, Callable[[Dataset], Model]]) -> Quality:
    """`audited` are the numbers of the records. `refits` fit each layer's model again, unless it was loaded."""
    page, records = result.whole("--audit"), np.array(sorted(audited))
    unreviewed = np.setdiff1d(page.unreviewed(), records)
    if not len(unreviewed):
        raise InputError("every record was reviewed, so an audit has nothing left to estimate. Give them to --gold.")
    result.is_gold_random = len(records) + len(unreviewed) == page.size
    layers = [
        tally_audit(model, decoder, refits.get(k), records, unreviewed, result.threshold)
        for k, (model, decoder) in enumerate(result.layers)
    ]
    if result.loaded and any(decoder.before_gold() for _, decoder in result.layers):
        result.notes.warn("gold taught the loaded model. If it held the audited records, the estimate is too high")
    _note_unfair_draw(layers, [page.corpus.records[k] for k in unreviewed.tolist()], result.notes)
    if len(records) < _FEW:
        result.notes.warn(f"with under {_FEW} audited records the intervals are rough")
    return estimate_quality(layers, result.types, result.input_files)


def _note_unfair_draw(layers: Sequence[Tallies], rest: Sequence[Record], notes: Notes) -> None:
    is_corrected = np.any([own.is_corrected for own in layers], axis=0)
    errors = np.sum([own.expected[len(is_corrected) :].sum(axis=1) @ _ERRORS for own in layers], axis=0)
    if not is_corrected.any():
        notes.warn(UNCORRECTED_AUDIT)
    elif is_corrected.all() and len(is_corrected) >= _TOO_MANY_FOR_CHANCE and np.median(errors) < 0.5:
        notes.warn("every audited record was corrected. If you left out those that were right, put them back")
    tokens = layers[0].tokens[len(is_corrected) :]
    if len(rest) >= _FEW and tokens.max() > _LARGE_SHARE * tokens.sum():
        share = f"{tokens.max() / tokens.sum():.0%} of the unreviewed text"
        where = rest[int(tokens.argmax())].where
        notes.warn(f"one record holds {share}, and a sample cannot speak for it. Review it for --gold", where)
