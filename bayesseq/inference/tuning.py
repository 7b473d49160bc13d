"""A grid search of the priors on development labels, as in the 2020 paper."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from bayesseq.core.labelling import by_record, in_record_unit
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.model import fit
from bayesseq.inference.priors import Priors
from bayesseq.inference.registry import RECIPES
from bayesseq.inference.settings import Settings
from bayesseq.metrics.f1 import f1_score
from bayesseq.metrics.pairs import Pair
from bayesseq.support import progress

GRID = {"errors": (0.1, 1, 10), "accuracy": (1, 10, 100), "begin": (1, 3, 10), "words": (0.1, 1)}


@dataclass(frozen=True)
class Tuning:
    """The F1 on the development records of each set of priors tried. The first is the untuned one."""

    metric: str
    records: int
    trials: list[tuple[Priors, float]]

    @property
    def best(self) -> tuple[Priors, float]:
        """The first of the highest scoring trials."""
        return max(self.trials, key=lambda trial: trial[1])


def tune_priors(data: Dataset, settings: Settings, fixed: Collection[str], metric: str) -> Tuning:
    """Fit `data` under each set of priors, and score the records that have development labels.

    Those labels choose among the fits and enter none. Priors named in `fixed` are not varied.
    """
    corpus, by_key = data.whole("--tune").corpus, {record.key: record for record in data.aside(0)[1]}
    scored = corpus.select(np.flatnonzero([record.key in by_key for record in corpus.records]))
    part = Dataset.holding(scored)
    candidates = _candidates(settings, fixed)
    trials = []
    for priors in progress.track(candidates, "Tuning the priors", len(candidates)):
        with progress.listening(None):
            labelling, _ = fit(data, replace(settings, priors=priors)).decoder(part).decode(part.whole())
        found = by_record(labelling, scored.offsets, corpus.schema.types)
        pairs = [
            Pair.of(by_key[record.key], in_record_unit(spans, record))
            for record, (spans, _) in zip(scored.records, found, strict=True)
        ]
        trials.append((priors, f1_score(pairs, relaxed=metric == "relaxed-f1")))
    return Tuning(metric, len(by_key), trials)


def _candidates(settings: Settings, fixed: Collection[str]) -> list[Priors]:
    names = [name for name in GRID if name not in fixed and (name != "words" or RECIPES[settings.model].uses_words)]
    points = (dict(zip(names, values, strict=True)) for values in product(*(GRID[name] for name in names)))
    return list(dict.fromkeys([settings.priors, *map(settings.priors.updated, points)]))
