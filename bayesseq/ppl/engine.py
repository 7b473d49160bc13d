"""The Pyro engine: fitting a named model's program, or a user's own."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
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
from bayesseq.inference.auto.choosing import Chooser
from bayesseq.inference.auto.recipe import AUTO
from bayesseq.inference.auto.trust import Trust
from bayesseq.inference.decode import Decoder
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


_RULED_OUT = 1e-100


@dataclass(frozen=True, eq=False)
class FittedProgram(Model):
    """A user's own program with its posterior. It is code, so it cannot be saved, and it labels only its own corpus."""

    program: Program
    priors: PriorTables
    guide: Guide
    params: Any
    """The state of the param store, with any `pyro.param` of the program's."""
    corpus: Corpus
    trust: Trust | None = None
    """If it took the priors of `auto`. Its spans are then chosen as that model's are."""

    def save(self, folder: str | os.PathLike[str]) -> None:
        raise UsageError("a model of your own is code, and is not saved. Keep its guide.points() instead.")

    @property
    def recipe(self) -> Recipe:
        return BSC_SEQ  # it lent its priors

    def _decoder(self, data: Dataset) -> Decoder:
        if self.trust is None:
            return super()._decoder(data)
        steps, evidence, _ = self.weigh(data)
        return Chooser(data, steps, evidence, self.trust.temperature, self.trust, tagged=False, least=_RULED_OUT)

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
    data: Dataset,
    first: Model,
    *,
    start: Model | None,
    default: Callable[[], Model] | None,
    batch_size: int | None,
    device: str,
    seed: int,
) -> Model:
    """Fit `program` from the posterior of `start`, or else from the `first` guess, which may also settle priors.

    A user's own program has a `default`, the first guess of `auto`. That takes over if it asks for `priors.default`.
    """
    layout, meanings, place = data.whole("--engine pyro"), tag_sets.meanings(data), pick_float64_device(device)
    corpus, n_words = layout.corpus, len(data.vocabulary) if default else data.n_words
    fixed: Learned = first.learned if first.settings.model == settings.model and not default else {}

    def of_default() -> PriorTables:
        nonlocal first, fixed
        first = default() if default else first
        fixed = first.learned
        return replace(priors, values=first.settings.priors, auto=None, anchors=fixed)

    lend = of_default if default else None
    priors = PriorTables(settings.priors, data.schema, n_words, meanings, place, lend, fixed, data.vocabulary)
    summed = sum_out_tags(partial(program, priors=priors))
    batches = svi.Batches(corpus, priors.device)
    with seeded(seed), pyro.get_param_store().scope() as params:
        guide, given = guide_for(summed, batch := next(batches.in_order(labelled_only=True)))
        own = partial(program, priors=priors)
        check_again = check_stateless(own, batch, guide.points(batch), given) if default else lambda: None
        guess = (start or first).assemble(data)
        guide = svi.started(guide, summed, batches, all_scores(layout, guess.evidence), guess.transitions.legal_steps())
        history = History([0.0], "nothing to fit")
        if guide.sites or len(pyro.get_param_store().keys()):
            try:
                guide, history = svi.optimise(guide, summed, batches, settings, batch_size)
            finally:
                check_again()  # also after a failure, of which state may be the cause
        history.elbo[-1] = svi.estimate_elbo(guide, summed, batches)

    common = (history, (AUTO if fixed else BSC_SEQ).agreement(data), Sizes.of(data))
    if default:
        trust = Trust.read(fixed, data) if fixed else None
        return FittedProgram(
            settings, corpus.schema, corpus.vocabulary, {}, *common, program, priors, guide, params, corpus, trust
        )
    learned = {name: array for name, array in fixed.items() if f"{name.split('.')[0]}.counts" not in fixed}
    for name, site in guide.tables().items():
        counts = site.counts + priors.anchor(name, site.counts)
        learned |= to_sparse(name, to_numpy(counts)[..., : n_words if name == "words" else None])
    vocabulary = corpus.vocabulary[: n_words if RECIPES[settings.model].uses_words else 0]
    return Model(settings, corpus.schema, vocabulary, learned, *common)
