"""The Pyro engine: fitting a named model's program, or a user's own."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyro
import torch
from pyro import poutine

from bayesseq.core.arrays import Floats
from bayesseq.core.tags import only_legal
from bayesseq.dataset import tag_sets
from bayesseq.dataset.corpus import Corpus
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.agreement import choose_rule
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.parts import Auto
from bayesseq.inference.factors.base import Factor, Learned
from bayesseq.inference.factors.gold import Gold
from bayesseq.inference.model import Model, Sizes
from bayesseq.inference.recipe import BSC_SEQ, Recipe
from bayesseq.inference.registry import RECIPES
from bayesseq.inference.settings import Settings
from bayesseq.inference.sweep import FixedScores, all_scores
from bayesseq.inference.vb import History
from bayesseq.ppl import svi
from bayesseq.ppl.guides import Guide, guide_for
from bayesseq.ppl.priors import PriorTables, to_sparse
from bayesseq.ppl.summing import check_stateless, sum_out_tags
from bayesseq.support.devices import pick_float64_device, seeded, to_numpy
from bayesseq.support.errors import UsageError

Program = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class FittedProgram(Model):
    """A user's own program with its posterior. It is code, so it cannot be saved, and it labels only its own corpus."""

    program: Program
    priors: PriorTables
    guide: Guide
    params: Any
    """The state of the param store, with any `pyro.param` of the program's."""
    corpus: Corpus

    def save(self, folder: str | os.PathLike[str]) -> None:
        raise UsageError("a model of your own is code, and is not saved. Keep its guide.points() instead.")

    @property
    def recipe(self) -> Recipe:
        return BSC_SEQ  # it lent its priors

    def weigh(self, data: Dataset) -> tuple[Floats, list[Factor], float]:
        summed, parts = sum_out_tags(partial(self.program, priors=self.priors)), []
        with torch.no_grad(), pyro.get_param_store().scope(self.params), poutine.block():
            for batch in svi.Batches(data.whole().corpus, self.priors.device).in_order(labelled_only=False):
                parts.append(poutine.condition(summed, self.guide.points(batch))(batch))
        scores = np.concatenate([to_numpy(part.scores) for part in parts])
        return only_legal(to_numpy(parts[0].steps)), [FixedScores(scores), Gold()], 1.0


def fit(
    program: Program,
    settings: Settings,
    start: Assembly,
    fixed: Learned | None,
    *,
    batch_size: int | None,
    device: str,
    seed: int,
) -> Model:
    """Fit `program` to the dataset of `start`, whose posterior is the first guess.

    `fixed` has the arrays that a named model settles before its fit. It is `None` for a user's own program.
    """
    data, layout = start.data, start.data.whole("--engine pyro")
    corpus, n_words = layout.corpus, len(data.vocabulary) if fixed is None else data.n_words
    meanings, auto, place = tag_sets.meanings(data), Auto.stored(fixed or {}, data.schema), pick_float64_device(device)
    priors = PriorTables(settings.priors, data.schema, n_words, meanings, place, auto, fixed or {}, data.vocabulary)
    summed = sum_out_tags(partial(program, priors=priors))
    batches = svi.Batches(corpus, priors.device)
    with seeded(seed), pyro.get_param_store().scope() as params:
        guide, given = guide_for(summed, first := next(batches.in_order(labelled_only=True)))
        own = partial(program, priors=priors)
        check_again = check_stateless(own, first, guide.points(first), given) if fixed is None else lambda: None
        guide = svi.started(guide, summed, batches, all_scores(layout, start.evidence), start.transitions.legal_steps())
        history = History([0.0], "nothing to fit")
        if guide.sites or len(pyro.get_param_store().keys()):
            try:
                guide, history = svi.optimise(guide, summed, batches, settings, batch_size)
            finally:
                check_again()  # also after a failure, of which state may be the cause
        history.elbo[-1] = svi.estimate_elbo(guide, summed, batches)

    common = (history, choose_rule(data), Sizes.of(data))
    if fixed is None:
        return FittedProgram(
            settings, corpus.schema, corpus.vocabulary, {}, *common, program, priors, guide, params, corpus
        )
    learned = {name: array for name, array in fixed.items() if f"{name.split('.')[0]}.counts" not in fixed}
    for name, site in guide.tables().items():
        counts = site.counts + priors.anchor(name, site.counts)
        learned |= to_sparse(name, to_numpy(counts)[..., : n_words if name == "words" else None])
    vocabulary = corpus.vocabulary[: n_words if RECIPES[settings.model].uses_words else 0]
    return Model(settings, corpus.schema, vocabulary, learned, *common)
