"""The Pyro engine: fitting a named model's program, or a user's own."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyro
import torch
from pyro import poutine

from bayesseq import models
from bayesseq.core.tags import legal_steps
from bayesseq.dataset import tag_sets
from bayesseq.dataset.blocks import Layout
from bayesseq.dataset.corpus import Corpus
from bayesseq.inference.agreement import choose_rule, kept_tags
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.decode import Decoder
from bayesseq.inference.evidence import FixedScores, Gold, all_scores
from bayesseq.inference.model import Model, Sizes
from bayesseq.inference.settings import Settings
from bayesseq.inference.vb import History
from bayesseq.ppl import svi
from bayesseq.ppl.guides import Guide, guide_for
from bayesseq.ppl.priors import PriorTables, to_sparse
from bayesseq.ppl.summing import check_stateless, sum_out_tags
from bayesseq.ppl.tag_chain import as_array
from bayesseq.support.devices import pick_float64_device, seeded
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

    def decoder(self, layout: Layout) -> Decoder:
        summed, parts = sum_out_tags(partial(self.program, priors=self.priors)), []
        with torch.no_grad(), pyro.get_param_store().scope(self.params), poutine.block():
            for batch in svi.Batches(layout.corpus, self.priors.device).in_order(labelled_only=False):
                parts.append(poutine.condition(summed, self.guide.points(batch))(batch))
        scores = np.concatenate([as_array(part.scores) for part in parts])
        steps = np.where(legal_steps(self.schema.n_tags), as_array(parts[0].steps), -np.inf)
        return Decoder(layout, steps, [FixedScores(scores), Gold()], kept_tags(layout.corpus, self.agreement))


def fit(
    start: Assembly, settings: Settings, program: Program | None, *, batch_size: int | None, device: str, seed: int
) -> Model:
    """Fit `program`, or else the named model, to the corpus of `start`, whose posterior is the first guess."""
    layout = start.layout
    assert isinstance(layout, Layout)
    corpus = layout.corpus
    meanings = tag_sets.meanings(corpus)
    n_words = len(corpus.vocabulary) if program else corpus.labelled().n_words
    auto, fixed = None, {"meanings": meanings} if settings.annotator is None else {}
    if settings.model == "auto" and not program:
        anchored = Assembly(layout.labelled, settings)
        anchored.anchor()
        auto, fixed = anchored.auto, anchored.learned()
    priors = PriorTables(
        settings.priors, corpus.schema, n_words, meanings, pick_float64_device(device), auto, fixed, corpus.vocabulary
    )
    summed = sum_out_tags(partial(program or models.program(settings.model, settings.annotator), priors=priors))
    batches = svi.Batches(corpus, priors.device)
    with seeded(seed), pyro.get_param_store().scope() as params:
        guide = guide_for(summed, first := next(batches.in_order(labelled_only=True)))
        if program:
            check_stateless(partial(program, priors=priors), first, guide.points(first))
        guide = svi.started(guide, summed, batches, all_scores(layout, start.evidence), start.transitions.legal_steps())
        history = History([0.0], "nothing to fit")
        if guide.sites or len(pyro.get_param_store().keys()):
            guide, history = svi.optimise(guide, summed, batches, settings, batch_size)
        history.elbo[-1] = svi.estimate_elbo(guide, summed, batches)

    common = (history, choose_rule(corpus), Sizes.of(corpus))
    if program:
        return FittedProgram(
            settings, corpus.schema, corpus.vocabulary, {}, *common, program, priors, guide, params, corpus
        )
    learned = {"meanings": meanings, **auto.arrays()} if auto else dict(fixed)
    for name, site in guide.tables().items():
        counts = site.counts + priors.anchor(name, site.counts)
        learned |= to_sparse(name, as_array(counts)[..., : n_words if name == "words" else None])
    vocabulary = corpus.vocabulary[: n_words if settings.recipe.words else 0]
    return Model(settings, corpus.schema, vocabulary, learned, *common)
