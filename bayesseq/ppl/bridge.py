"""A fit, from either engine, as a Pyro model and guide."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyro
import torch
from pyro import poutine
from torch import Tensor

from bayesseq import models
from bayesseq.consensus import Consensus
from bayesseq.corpus import Corpus
from bayesseq.devices import pick_float64_device
from bayesseq.errors import UsageError
from bayesseq.inference.auto import Auto
from bayesseq.model import Model
from bayesseq.options import instance
from bayesseq.ppl import loop
from bayesseq.ppl.batch import Batch
from bayesseq.ppl.distributions import Row
from bayesseq.ppl.engine import FittedProgram
from bayesseq.ppl.guides import Guide, TablePosterior
from bayesseq.ppl.priors import PriorTables, to_dense
from bayesseq.ppl.summing import sum_out_tags
from bayesseq.ppl.tag_chain import TagChain


@dataclass(frozen=True, eq=False)
class PyroFit:
    """`model`, `guide` and `guide_with_tags` each take one `Batch`, as Pyro's tools expect."""

    model: Callable[[Batch], Any]
    guide: Guide
    priors: PriorTables
    corpus: Corpus | None = None

    def batch(self, records: Sequence[int] | None = None, *, words: bool = True) -> Batch:
        """These records of the fit's input, by number, or all of them. One that nobody labelled has no tokens.

        Without `words`, they are left to be drawn.
        """
        if self.corpus is None:
            raise UsageError("a model alone has no records. Pass to_pyro what aggregate returned.")
        numbers = np.arange(self.corpus.n_records)
        chosen = numbers if records is None else np.unique(numbers[list(records)])
        batch = Batch.of(self.corpus, chosen, self.priors.device, skipping=self.corpus.unlabelled)
        if not words:
            return replace(batch, word=None)
        if batch.word is not None and self.priors.n_words and bool((batch.word >= self.priors.n_words).any()):
            raise UsageError("these records hold words that the loaded model never saw. Fit a model to them first.")
        return batch

    def guide_with_tags(self, batch: Batch) -> None:
        """The whole variational posterior: the tables, and the chain of tags that exp E[log table] gives.

        Its tag sites are marked for enumeration. With `TraceEnum_ELBO` it gives the ELBO of the VB engine.
        """
        points = self.guide.points(batch)
        with poutine.block():
            found = poutine.condition(sum_out_tags(self.model), points)(batch)
        conditionals = TagChain(batch.padded(found.scores), found.steps, batch.lengths).conditionals()
        rows = torch.arange(len(batch.record), device=batch.record.device)[:, None]

        def next_tag(position: int, previous: Tensor) -> Row:
            return Row(conditionals[:, position], rows, previous)

        self.guide(batch)
        for token, tag in loop.positions(batch, next_tag, in_guide=True):
            if "habit" in points and "accuracy" in points:
                self._guess_spam(points, token, tag)

    def _guess_spam(self, points: dict[str, Tensor], token: loop.Token, tag: Tensor) -> None:
        """q(spams | tag, label), which the VB engine keeps inside its `spam` likelihood."""
        accuracy, habit = points["accuracy"][..., None, :], points["habit"]
        weights = accuracy * torch.stack(torch.broadcast_tensors(self.priors.same, habit), dim=-1)
        label = torch.zeros_like(token.source) if token.label is None else token.label
        label = label.clamp(max=self.priors.n_tags - 1)
        with token.sources, poutine.mask(mask=~self.priors.own_tag_set[token.source]):
            guess = Row(weights / weights.sum(-1, keepdim=True), token.source, tag, label)
            pyro.sample(f"spams_{token}", guess, infer={"enumerate": "parallel"})


def to_pyro(fit: Consensus | Model, *, device: str = "cpu") -> PyroFit:
    """What `aggregate` fitted, as a Pyro model and its guide."""
    model, corpus = (fit.model, fit.corpus) if isinstance(fit, Consensus) else (fit, None)
    instance("the fit", model, Model, "what aggregate returned, or a Model")
    if isinstance(model, FittedProgram):
        return PyroFit(_with_params(model), model.guide, model.priors, model.corpus)
    schema = model.schema if corpus is None else corpus.schema
    learned = model.learned_for(len(schema.sources))
    meanings = learned.get("meanings", np.zeros(0))
    auto = Auto.stored(learned, len(schema.sources)) if model.settings.model == "auto" else None
    priors = PriorTables(
        model.settings.priors,
        schema,
        len(model.vocabulary),
        meanings,
        pick_float64_device(device),
        auto,
        learned,
        model.vocabulary,
    )
    sites = {}
    for name, prior in _sites(model, priors).items():
        sites[name] = TablePosterior.of(prior, to_dense(name, learned, prior) - priors.anchor(name, prior))
    program = partial(models.program(model.settings.model, model.settings.annotator), priors=priors)
    return PyroFit(program, Guide(sites), priors, corpus)


def _sites(model: Model, priors: PriorTables) -> dict[str, Tensor]:
    """The prior of each table that the model's program samples, found by running it on no tokens."""
    nothing = torch.zeros((0, 1), dtype=torch.long, device=priors.device)
    empty = Batch(
        1, priors.n_tags, nothing.new_zeros(1), np.zeros(2, dtype=np.int64), nothing.new_zeros((1, 1)), nothing.bool()
    )
    program = models.program(model.settings.model, model.settings.annotator)
    with poutine.block(), torch.random.fork_rng(devices=[]):
        trace: Any = poutine.trace(program).get_trace(empty, priors)
    return {
        name: site["fn"].concentration
        for name, site in trace.iter_stochastic_nodes()
        if hasattr(site["fn"], "concentration")
    }


def _with_params(fitted: FittedProgram) -> Callable[[Batch], Any]:
    def model(batch: Batch) -> Any:
        with pyro.get_param_store().scope(fitted.params):
            return fitted.program(batch, priors=fitted.priors)

    return model
