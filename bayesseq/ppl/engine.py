"""The Pyro engine: fitting a named model's program, or a user's own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pyro

from bayesseq.dataset import tag_sets
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.auto.recipe import AUTO
from bayesseq.inference.factors.base import Learned
from bayesseq.inference.model import Model, Sizes
from bayesseq.inference.recipe import BSC_SEQ
from bayesseq.inference.registry import RECIPES
from bayesseq.inference.settings import Settings
from bayesseq.inference.snapshot import Snapshot
from bayesseq.inference.sweep import all_scores
from bayesseq.inference.vb import History
from bayesseq.ppl import svi
from bayesseq.ppl.guides import guide_for
from bayesseq.ppl.own import FittedProgram, Program, learned_by
from bayesseq.ppl.priors import PriorTables, to_sparse
from bayesseq.ppl.summing import check_stateless, sum_out_tags
from bayesseq.support.devices import pick_float64_device, seeded, to_numpy, torch_threads


def fit(
    program: Program,
    settings: Settings,
    data: Dataset,
    first: Model,
    *,
    start: Model | None,
    default: Callable[[], Model] | None,
    annotator: str | None,
    batch_size: int | None,
    device: str,
    seed: int,
) -> Model:
    """Fit `program` from the posterior of `start`, or else from the `first` guess, which may also settle priors.

    A user's own program has a `default`, the first guess of `auto`. That takes over if it asks for `priors.default`.
    It may also have been given an `annotator`.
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
    with seeded(seed, place), torch_threads(), pyro.get_param_store().scope() as params:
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
        values = learned_by(summed, guide, batch) if default else {}

    common = (history, (AUTO if fixed else BSC_SEQ).agreement(data), Sizes.of(data))
    if default:
        snapshot = Snapshot(annotator, lent=fixed, lent_priors=first.settings.priors, **values)
        whole: Any = (program, place, priors, guide, params, corpus)
        return FittedProgram(settings, corpus.schema, corpus.vocabulary, {}, *common, *whole, snapshot=snapshot)
    learned = {name: array for name, array in fixed.items() if f"{name.split('.')[0]}.counts" not in fixed}
    for name, site in guide.tables().items():
        counts = site.counts + priors.anchor(name, site.counts)
        learned |= to_sparse(name, to_numpy(counts)[..., : n_words if name == "words" else None])
    vocabulary = corpus.vocabulary[: n_words if RECIPES[settings.model].uses_words else 0]
    return Model(settings, corpus.schema, vocabulary, learned, *common)
