"""The models as Pyro programs, one file each. A program is a function of a batch and the priors.

Copy one, change an assumption, and pass it to `bayesseq.aggregate` as `model`. docs/pyro.md shows how.
"""

from collections.abc import Callable
from functools import partial

from bayesseq.models import annotators, auto, bsc_seq, hmm_crowd, ibcc, mv

_PROGRAMS: dict[str, Callable[..., None]] = {
    "auto": auto.auto,
    "mv": mv.mv,
    "ibcc": ibcc.ibcc,
    "hmm-crowd": hmm_crowd.hmm_crowd,
    "bsc-seq": bsc_seq.bsc_seq,
}


def program(model: str, annotator: str | None = None) -> Callable[..., None]:
    """The program of a named model, with another annotator model if one is named."""
    return _PROGRAMS[model] if annotator is None else partial(_PROGRAMS[model], annotator=annotators.BY_NAME[annotator])
