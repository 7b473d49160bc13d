"""Warnings for a consensus that is far from what the sources gave. They change no span."""

from collections.abc import Iterator

from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.page import Tally
from bayesseq.support.errors import quote_some

_FEWEST = 10
"""With fewer spans than this, a large change may be chance."""


def surprises(tally: Tally, data: Dataset, threshold: float | None, *, knows_more: bool) -> Iterator[str]:
    """A model `knows_more` than the sources' spans if it has a tagger or counts."""
    given, total = data.census.spans, tally.spans.total()
    own, by_type = given.sum(axis=1), (given @ data.schema.namesakes).sum(axis=0)
    remedy = "a lower --threshold keeps more" if threshold else "--report shows the spans that were dropped"
    if own.sum() >= _FEWEST and (2 * tally.beside < own)[own > 0].all():
        yield f"the consensus has under half as many spans as each source gave on the same text; {remedy}"
    elif lost := [
        name for name, n in zip(data.schema.types, by_type, strict=True) if n >= _FEWEST and not tally.spans[name]
    ]:
        yield f"the consensus has no span of {quote_some(lost)}, though the sources gave {_FEWEST} or more; {remedy}"
    if not knows_more and tally.unmarked >= max(_FEWEST, total / 4):
        yield f"no source gave {tally.unmarked:,} of the {total:,} spans of the consensus; check some with --report"
