"""`aggregate`: many sources' labels in, one consensus out."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Unpack

from bayesseq.api.consensus import Consensus
from bayesseq.api.fitting import Plan, make_plan
from bayesseq.core.records import Record
from bayesseq.dataset import budget
from bayesseq.dataset.blocks import lay_out
from bayesseq.dataset.preparation import Prepared, gather, prepare_layers, target_types
from bayesseq.formats.choices import Choices, ReadOptions
from bayesseq.formats.reading import Inputs, files_in
from bayesseq.inference.decode import Decoder
from bayesseq.inference.evidence import record_evidence
from bayesseq.inference.factors.count_sources import COUNTS_UNUSED, CountSources
from bayesseq.inference.model import Model
from bayesseq.inference.priors import Priors
from bayesseq.inference.tagged_model import TaggedModel
from bayesseq.inference.tuning import Tuning, tune_priors
from bayesseq.kernels.lattice import APPROXIMATED
from bayesseq.kernels.thresholds import LOWEST
from bayesseq.support.errors import UsageError
from bayesseq.support.options import as_dict, as_path, choose, instance, number, whole_number
from bayesseq.support.threads import using
from bayesseq.taggers.choosing import TaggerChoice, TaggerOptions
from bayesseq.vcs import Vcs, make_vcs


def aggregate(
    inputs: Inputs,
    *,
    model: str | Callable[..., Any] = "auto",
    annotator: str | None = None,
    types: Sequence[str] | str | None = None,
    kinds: Mapping[str, str] | None = None,
    threshold: float | None = None,
    gold: Inputs | None = None,
    priors: Priors | Mapping[str, float] | None = None,
    tune: Inputs | None = None,
    tune_metric: str = "strict-f1",
    max_iterations: int | None = None,
    tolerance: float | None = None,
    load: Model | str | os.PathLike[str] | None = None,
    tagger: TaggerChoice | None = None,
    vcs: str = "cross-fit",
    rounds: int | None = None,
    encoder: str | os.PathLike[str] | None = None,
    fine_tune: bool | None = None,
    vectors: str | os.PathLike[str] | None = None,
    epochs: float | None = None,
    engine: str | None = None,
    start: str | Model = "vote",
    batch_size: int | None = None,
    device: str = "auto",
    seed: int = 0,
    encoding: str | None = None,
    flat: bool = False,
    threads: int | None = None,
    memory: str | float | None = None,
    work: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Consensus:
    """Combine several sources' span labels into one set, with probabilities.

    Args:
        inputs: Files, folders and archives in any format, or records as dicts. They are joined by id or by text.
        model: "auto", "bsc-seq", "hmm-crowd", "ibcc" or "mv"; or a Pyro program of your own.
        annotator: "seq", "cm", "cv", "acc" or "spam", in place of the model's own.
        types: The target types, if not every label that the sources use.
        kinds: For "auto", some sources' kinds by name: "judge", "rule" or "noise". It works out the others.
        threshold: Keep the spans that have at least this probability, in place of the most probable tagging.
        gold: Labels that are held fixed and inform the rest.
        priors: Priors to use in place of the model's defaults.
        tune: Development labels on which the other priors are chosen. They enter no fit.
        tune_metric: "strict-f1" or "relaxed-f1".
        max_iterations: Of the model itself; its start is not counted.
        tolerance: Stop once the ELBO gains less than this, in nats a token. 0 runs every iteration.
        load: A fitted model, or its folder, to label the records with. Nothing is refitted.
        tagger: One to train in the loop: "crf", "bilstm-crf", "transformer", a saved one's folder, or your own.
        vcs: The loop: "cross-fit", or "paper" for Algorithm 1 of the 2020 paper.
        rounds: Of that loop.
        encoder, fine_tune, vectors, epochs: The tagger's options, as for `train`.
        engine: "vb" or "pyro". The default is "vb", unless the model is a program.
        start: What a Pyro fit starts from: the "vote", a "vb" fit made for the purpose, or a fitted model.
        batch_size: Records in each of Pyro's minibatches. By default they hold about 4,000 tokens.
        device: Where torch runs: "auto", "cpu", "cuda" or "mps".
        seed: Of everything random. The VB engine has nothing.
        encoding: Of files that are neither UTF-8 nor marked.
        flat: Keep no overlapping spans, even where sources use them.
        threads: How many cores to use; by default all. The result does not depend on it.
        memory: As in "2GB". Input that needs more is fitted from shards on disk.
        work: A new folder for those shards; by default a temporary one. `Consensus.close` removes it.
        scheduler: The address of a Dask scheduler whose workers are to do the work. They must see `work`.
        reading: How to read the input; see `ReadOptions`.

    Example:
        >>> crowd = [{"tokens": ["Ana", "left"], "annotations": {"kim": ["B-PER", "O"], "lee": [[0, 1, "PER"]]}}]
        >>> aggregate(crowd).tags
        [['B-PER', 'O']]
    """
    choices = Choices.of(encoding, reading).beside_gold(files_in(gold, tune))
    plan = make_plan(
        model, annotator, priors, max_iterations, tolerance, engine, start, batch_size, device, seed, kinds
    )
    if threshold is not None:
        threshold = number("--threshold", threshold, lambda p: LOWEST <= p <= 1, f"a probability from {LOWEST} to 1")
    priors = priors if isinstance(priors, Priors) else as_dict("priors", priors, '{"accuracy": 10}')
    work, types = None if work is None else as_path("work", work), target_types(types)
    scheduler = None if scheduler is None else instance("scheduler", scheduler, str, "its address")
    tune_metric = choose("metric to tune", tune_metric, ["strict-f1", "relaxed-f1"])
    if tune is not None and (plan.settings.annotator is None or plan.program):
        raise UsageError("a vote and a program of your own have no priors to tune. Drop --tune.")
    fitted = None
    if load is not None:
        _refuse_with_load(
            model=None if model == "auto" else model,
            annotator=annotator,
            types=types,
            prior=priors or None,
            tune=tune,
            max_iterations=max_iterations,
            tolerance=tolerance,
            engine=engine,
            rounds=rounds,
            kind=kinds or None,
        )
        fitted = load if isinstance(load, Model) else Model.load(load, device=device)
        if tagger is not None:
            fitted = _with_own_tagger(fitted, tagger)
    loop = make_vcs(
        None if fitted else tagger, vcs, rounds, TaggerOptions(encoder, fine_tune, vectors, epochs, device, seed), plan
    )

    known = fitted or (start if isinstance(start, Model) else None)
    if known and not known.learned:
        raise UsageError("a model of your own labels only the records that it was fitted to. Fit it again.")
    models = [known, *known.layers] if known else []
    needs_memory = [
        flag
        for flag, used in (
            ("--tagger", loop or isinstance(fitted, TaggedModel)),
            ("--tune", tune is not None),
            ("--join text", choices.join == "text"),
            ("--engine pyro", plan.settings.engine != "vb"),
        )
        if used
    ]
    with using(None if threads is None else whole_number("--threads", threads)):
        if limit := budget.limit_for_shards(
            files_in(inputs, gold), memory, scheduler, needs_memory, isinstance(inputs, Iterator)
        ):
            from bayesseq.shards.aggregation import Job, aggregate_in_shards

            job = Job(inputs, gold, choices, plan, target_types(types), models, flat, threshold, limit)
            return aggregate_in_shards(job, work, scheduler)
        gathered = gather(inputs, gold, tune, choices, needs_answers=known is None)
        fitting = _Fitting(
            plan, loop, bool(fitted), asdict(priors) if isinstance(priors, Priors) else priors or {}, tune_metric
        )
        layers = prepare_layers(gathered, types, models, flat=flat)
        return fitting.consensus(layers, models, gathered.records, threshold, files_in(inputs, gold, tune))


@dataclass(frozen=True)
class _Fitting:
    """How each layer is fitted in memory."""

    plan: Plan
    loop: Vcs | None
    loaded: bool
    fixed_priors: Collection[str]
    tune_metric: str

    def layer(self, prepared: Prepared, given: Model | None) -> tuple[Model, Decoder, Tuning | None]:
        layout, plan, tuning = lay_out(prepared.corpus), replace(self.plan, start=given or self.plan.start), None
        if given and self.loaded:
            return given, given.decoder(layout), None
        if prepared.dev:
            tuning = tune_priors(
                layout.labelled, layout.corpus, prepared.dev, plan.vb_settings, self.fixed_priors, self.tune_metric
            )
            plan = replace(plan, settings=replace(plan.settings, priors=tuning.best[0]))
        model = self.loop.fit(plan.fit(layout), layout) if self.loop else plan.fit(layout)
        return model, model.decoder(layout), tuning

    def consensus(
        self,
        layers: Sequence[Prepared],
        models: Sequence[Model],
        records: Sequence[Record],
        threshold: float | None,
        files: Sequence[str],
    ) -> Consensus:
        later: list[Consensus] = []
        for index, prepared in reversed(list(enumerate(layers))):
            model, decoder, tuning = self.layer(prepared, models[index] if models else None)
            if later and not index and not self.loaded:
                model = replace(model, layers=tuple(layer.model for layer in later))
            consensus = Consensus(
                decoder,
                model,
                prepared.notes,
                n_records=prepared.n_records,
                loaded=self.loaded,
                tuning=tuning,
                threshold=threshold,
                input_files=files,
                nested=prepared.nested,
                inputs=records,
                later=() if index else later,
            )
            later = [consensus, *later]
        _note_counts(later[0])
        return later[0]


def _note_counts(consensus: Consensus) -> None:
    corpus, counting = consensus.corpus, record_evidence(consensus.decoder.evidence)
    if counting is None:
        consensus.notes.repair(COUNTS_UNUSED, count=len(corpus.counts.record))
    for record in sorted(counting.approximated) if isinstance(counting, CountSources) else ():
        consensus.notes.repair(APPROXIMATED, corpus.records[record].where)


def _with_own_tagger(model: Model, tagger: TaggerChoice) -> Model:
    if not isinstance(model, TaggedModel) or isinstance(tagger, str | os.PathLike):
        raise UsageError("--load uses a model as it was fitted, with its own tagger if any. Drop --tagger.")
    return model.with_tagger(tagger)


def _refuse_with_load(**options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise UsageError(
                f"--load uses a model as it was fitted, so --{name.replace('_', '-')} cannot apply. Drop one."
            )
