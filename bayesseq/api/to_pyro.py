"""`to_pyro`: a fit, from either engine, as a Pyro model and guide."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyro
import torch
from pyro import poutine
from torch import Tensor

from bayesseq.api.consensus import Consensus
from bayesseq.api.fitting import program_of
from bayesseq.inference.auto.legacy import is_legacy
from bayesseq.inference.auto.teaching import has_lessons
from bayesseq.inference.auto.trust import Trust
from bayesseq.inference.model import Model
from bayesseq.models import annotators, legacy
from bayesseq.ppl.batch import Batch
from bayesseq.ppl.bridge import PyroFit
from bayesseq.ppl.guides import Guide, TablePosterior
from bayesseq.ppl.own import FittedProgram
from bayesseq.ppl.priors import PriorTables, to_dense
from bayesseq.support.devices import pick_float64_device
from bayesseq.support.errors import UsageError
from bayesseq.support.options import instance


def to_pyro(fit: Consensus | Model, *, device: str = "cpu") -> PyroFit:
    """What `aggregate` fitted, as a Pyro model and its guide."""
    model, corpus = (fit.model, fit.corpus) if isinstance(fit, Consensus) else (fit, None)
    instance("the fit", model, Model, "what aggregate returned, or a Model")
    if isinstance(model, FittedProgram):
        return PyroFit(_with_params(model), model.guide, model.priors, model.corpus)
    if model.snapshot:
        raise UsageError("a saved program of your own keeps no whole posterior, and can only label. Fit it again.")
    if corpus is not None and has_lessons(model.learned):
        corpus = corpus.blind()  # as the fit saw it
    schema = model.schema if corpus is None else corpus.schema
    learned = model.learned_for(len(schema.sources))
    if isinstance(fit, Consensus) and "trust.weight" in learned:
        learned = {**learned, **Trust.read(learned, fit.decoder.data).arrays()}
    meanings, words, place = learned.get("meanings", np.zeros(0)), model.vocabulary, pick_float64_device(device)
    priors = PriorTables(model.settings.priors, schema, len(words), meanings, place, None, learned, words)
    program, sites = program_of(model.settings), {}
    if is_legacy(learned):
        program = partial(legacy.auto, annotator=annotators.BY_NAME[str(model.settings.annotator)])
    for name, prior in _sites(program, priors).items():
        sites[name] = TablePosterior.of(prior, to_dense(name, learned, prior) - priors.anchor(name, prior))
    return PyroFit(partial(program, priors=priors), Guide(sites), priors, corpus)


def _sites(program: Callable[..., Any], priors: PriorTables) -> dict[str, Tensor]:
    """The prior of each table that `program` samples, found by running it on no tokens."""
    nothing = torch.zeros((0, 1), dtype=torch.long, device=priors.device)
    empty = Batch(
        1, priors.n_tags, nothing.new_zeros(1), np.zeros(2, dtype=np.int64), nothing.new_zeros((1, 1)), nothing.bool()
    )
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
