"""A kind of evidence in one file: each tag has a distribution over the last two letters of a word."""

from dataclasses import replace

import numpy as np

from bayesseq.inference.dirichlet import Dirichlets
from bayesseq.inference.factors.base import Factor, saved
from bayesseq.inference.registry import RECIPES


class Suffixes(Factor):
    uses_words = True

    def __init__(self, setup):
        numbers = {}
        self.suffix = np.array([numbers.setdefault(word[-2:], len(numbers)) for word in setup.data.vocabulary])
        shape = (self.suffix[: setup.n_words].max() + 1, setup.data.schema.n_tags)
        self.table = Dirichlets(np.ones(shape), counts=saved(setup.learned, "suffixes.counts", *shape))

    @classmethod
    def of(cls, setup):
        return cls(setup) if setup.n_words else None

    def add_scores(self, block, scores):
        suffix = self.suffix[block.words]
        known = suffix < len(self.table.prior)
        scores[known] += self.table.expected_log[suffix[known]]

    def new_counts(self):
        return np.zeros(self.table.prior.shape)

    def collect(self, block, marginals, counts):
        np.add.at(counts, self.suffix[block.words], marginals)

    def update(self, totals):
        self.table.set_counts(totals)

    def tables(self):
        return {"suffixes": self.table}


RECIPES["ibcc-suffixes"] = replace(RECIPES["ibcc"], name="ibcc-suffixes", factors=(*RECIPES["ibcc"].factors, Suffixes))
