"""The scoreboard's 25 corpora, read once and held, so that a change to `auto` is scored on all of them in seconds.

The votes, the scorer and the small draws are those of `scoreboard.py`, which lies beside the folder of corpora.
"""

import importlib.util
import sys
from collections import defaultdict
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from bayesseq.core.labelling import by_record
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.auto.constants import CONSTANTS
from bayesseq.inference.auto.recipe import AUTO
from bayesseq.inference.model import Model
from tests.benchmarks.common import data
from tests.helpers import dataset_of

_found = importlib.util.spec_from_file_location("scoreboard", data("any", "crowd").parents[2] / "scoreboard.py")
scoreboard = sys.modules["scoreboard"] = importlib.util.module_from_spec(_found)
_found.loader.exec_module(scoreboard)


class Score(NamedTuple):
    family: str
    name: str
    vote: float
    f1: float
    error: float

    @property
    def gain(self):
        return self.f1 - self.vote


class Run:
    """A fit to all of `cases`, as with `--flat`, scored on those that have gold."""

    def __init__(self, family, name, cases):
        self.family, self.name, self.relaxed = family, name, name == "pico-crowd"
        self.data = dataset_of([case.record for case in cases])
        chosen = [index for index, case in enumerate(cases) if case.gold is not None]
        self.scored = Dataset.holding(self.data.whole().corpus.select(np.array(chosen)))
        self.gold, votes = [cases[k].gold for k in chosen], zip(*(cases[k].votes() for k in chosen), strict=True)
        self.vote = max(map(self.f1, votes))

    def f1(self, found):
        return scoreboard.f1([(set(spans), gold) for spans, gold in zip(found, self.gold, strict=True)], self.relaxed)

    def fit(self, constants=CONSTANTS, **options):
        return Model.of(*replace(AUTO, constants=constants).fit(self.data, AUTO.settings(**options)))

    def spans(self, model):
        """For each scored record, its spans with their probabilities."""
        layout = self.scored.whole()
        found = by_record(model.decoder(self.scored).decode(layout)[0], layout.corpus.offsets, self.data.schema.types)
        return [dict(zip(*each, strict=True)) for each in found]

    def score(self, constants=CONSTANTS, **options):
        found = self.spans(self.fit(constants, **options))
        pairs = [(p, span in gold) for spans, gold in zip(found, self.gold, strict=True) for span, p in spans.items()]
        probability, right = np.array(pairs or [(0.0, False)]).T
        gaps = np.bincount(np.minimum(9, 10 * probability).astype(int), probability - right)
        return Score(self.family, self.name, self.vote, self.f1(found), abs(gaps).sum() / len(right))


def corpora(*, dev):
    """Family, name and cases. With `dev`, a corpus that has a dev split is scored on that."""
    for family, name, crowd, gold in scoreboard.open_corpora():
        if dev and data(name, "gold-dev").exists():
            gold = scoreboard.read(data(name, "gold-dev"))
        by_id = {str(record["id"]): record for record in gold}
        yield family, name, [scoreboard.Case(record, by_id.get(str(record["id"]))) for record in crowd]


def runs(*, dev):
    return [Run(*corpus) for corpus in corpora(dev=dev)]


def mean(scores, what="gain"):
    """With the same weight for each family."""
    families = defaultdict(list)
    for score in scores:
        families[score.family].append(getattr(score, what))
    return fmean(map(fmean, families.values()))
