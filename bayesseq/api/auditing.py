"""The part of `aggregate` that turns audited records into an estimate."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bayesseq.dataset.dataset import Dataset
from bayesseq.dataset.gathering import UNCORRECTED_AUDIT
from bayesseq.inference.model import Model
from bayesseq.inference.result import Result
from bayesseq.quality.audit import Quality, estimate_quality
from bayesseq.quality.held_out import tally_audit
from bayesseq.support.errors import InputError

_FEW = 30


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
    if all(each.is_uncorrected for each in layers):
        result.notes.warn(UNCORRECTED_AUDIT)
    if len(records) < _FEW:
        result.notes.warn(f"with under {_FEW} audited records the intervals are rough")
    return estimate_quality(layers, result.types, result.input_files)
