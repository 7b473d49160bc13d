"""`aggregate`: many sources' labels in, one consensus out."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, Unpack

from bayesseq.api.consensus import Consensus
from bayesseq.api.fitting import Plan, make_plan
from bayesseq.core.tags import clean_label
from bayesseq.dataset.budget import Resources, tables_fit
from bayesseq.dataset.gathering import Request
from bayesseq.dataset.preparation import Target, open_store, prepare
from bayesseq.formats.choices import Choices, ReadOptions
from bayesseq.formats.reading import Inputs, files_in
from bayesseq.inference.auto.choosing import Chooser
from bayesseq.inference.model import Model
from bayesseq.inference.priors import Priors
from bayesseq.kernels.thresholds import LOWEST
from bayesseq.support.errors import UsageError
from bayesseq.support.notes import Notes
from bayesseq.support.options import as_dict, as_names, choose, instance, number
from bayesseq.taggers.choosing import TaggerChoice, TaggerOptions
from bayesseq.vcs import SAMPLE_TOKENS, make_vcs


def aggregate(
    inputs: Inputs,
    *,
    model: str | Callable[..., Any] = "auto",
    annotator: str | None = None,
    types: Sequence[str] | str | None = None,
    kinds: Mapping[str, str] | None = None,
    threshold: float | None = None,
    gold: Inputs | None = None,
    audit: Inputs | None = None,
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
        inputs: Files, folders and archives in any format; or records, as dicts or as the rows of a DataFrame.
        model: "auto", "bsc-seq", "hmm-crowd", "ibcc" or "mv"; or a Pyro program of your own, as a function or as
            "FILE.py:NAME".
        annotator: "seq", "cm", "cv", "acc" or "spam", in place of the model's own.
        types: The target types, if not every label that the sources use.
        kinds: For "auto", some sources' kinds by name. "judge" and "rule" are hints; "noise" leaves a source out.
        threshold: Keep the spans that have at least this probability, in place of the model's own choice.
        gold: Labels that are held fixed and teach the model about the rest.
        audit: More gold, on records that were drawn at random. The result's `quality` is estimated from them.
        priors: Priors to use in place of the model's defaults.
        tune: Development labels on which the other priors are chosen. They enter no fit.
        tune_metric: "strict-f1" or "relaxed-f1".
        max_iterations: The most iterations of the fit. The rounds that start it are not counted.
        tolerance: Stop once the ELBO gains less than this, in nats a token. 0 runs every iteration.
        load: A fitted model, or its folder, to label the records with. Nothing is refitted. One that was saved
            from your own program needs that `model` again.
        tagger: One to train in the loop: "crf", "bilstm-crf", "transformer", a saved one's folder, or your own.
        vcs: The loop: "cross-fit", or "paper" for Algorithm 1 of Simpson, Pfeiffer and Gurevych (2020).
        rounds: How many rounds that loop runs.
        encoder, fine_tune, vectors, epochs: The tagger's options, as for `train`.
        engine: "vb" or "pyro". The default is "vb", unless the model is a program.
        start: What a Pyro fit starts from: the "vote", a "vb" fit made for the purpose, or a fitted model.
        batch_size: Records in each of Pyro's minibatches. By default they hold about 4,000 tokens.
        device: Where torch runs: "auto", "cpu", "cuda" or "mps".
        seed: For a tagger and for the Pyro engine. The VB engine draws no random numbers.
        encoding: Of the files that have no byte-order mark, such as "gbk".
        flat: Keep no overlapping spans, even where sources use them.
        threads: How many cores to use; by default all. Only a neural tagger's last digits depend on it.
        memory: As in "2GB". Input that needs more is fitted from shards on disk.
        work: A new folder for those shards; by default a temporary one. `Consensus.close` removes it.
        scheduler: The address of a Dask scheduler whose workers are to do the work. They must see `work`.
        reading: How to read the input; see `ReadOptions`.

    Example:
        >>> crowd = [{"tokens": ["Ana", "left"], "annotations": {"kim": ["B-PER", "O"], "lee": [[0, 1, "PER"]]}}]
        >>> aggregate(crowd).tags
        [['B-PER', 'O']]
    """
    choices = Choices.of(encoding, reading).beside_gold(files_in(gold, tune, audit))
    chosen = {"max_iterations": max_iterations, "tolerance": tolerance, "engine": engine, "annotator": annotator}
    plan = make_plan(model, start, batch_size, device, seed, priors=priors, kinds=kinds, **chosen)
    if threshold is not None:
        threshold = number("--threshold", threshold, lambda p: LOWEST <= p <= 1, f"a probability from {LOWEST} to 1")
    priors = priors if isinstance(priors, Priors) else as_dict("priors", priors, '{"accuracy": 10}')
    resources = Resources.of(threads, memory, work, scheduler)
    types = None if types is None else list(map(clean_label, as_names("types", types)))
    tune_metric = choose("metric to tune", tune_metric, ["strict-f1", "relaxed-f1"])
    if tune is not None and (plan.settings.annotator is None or plan.program):
        raise UsageError("a vote and a program of your own have no priors to tune. Drop --tune.")
    fitted = None
    if load is not None:
        is_its_own = model == "auto" or plan.program
        others = {"model": None if is_its_own else model, "prior": priors or None, "kind": kinds or None}
        for name, value in (others | chosen | {"types": types, "tune": tune, "rounds": rounds}).items():
            if value is not None:
                flag = name.replace("_", "-")
                raise UsageError(f"--load uses a model as it was fitted, so --{flag} cannot apply. Drop one.")
        instance("load", load, Model | str | os.PathLike, "a saved model's folder, or a result's .model")
        fitted = load if isinstance(load, Model) else Model.load(load, device=device)
        fitted = plan.with_code(fitted if tagger is None else fitted.with_tagger(tagger))
    can_join = not plan.program and plan.settings.annotator is not None
    options = TaggerOptions(encoder, fine_tune, vectors, epochs, device, seed)
    loop = make_vcs(None if fitted else tagger, vcs, rounds, options, can_join=can_join)

    known = fitted or (start if isinstance(start, Model) else None)
    if known and known.snapshot and not fitted:
        raise UsageError("a fit cannot start from a program of your own. Start from a named model.")
    models = [known, *known.layers] if known else []
    request = Request(inputs, gold, tune, choices, needs_answers=known is None, audit=audit)
    target = Target(types, flat, [(each.schema, each.vocabulary) for each in models])
    in_memory_only = {
        "--audit": audit is not None,
        "--tune": tune is not None,
        "--engine pyro": plan.settings.engine != "vb" or (fitted and fitted.snapshot),
    }

    with open_store(request, resources, None if models else (plan.settings, target), in_memory_only) as store:
        layers, n_records, notes, audited = prepare(request, target, store)
        if not store.in_memory and (loop or (fitted and fitted.tagging)):
            store.keep_to_one_process()
        if not store.in_memory and loop and layers[0].labelled().census.tokens > SAMPLE_TOKENS:
            notes.tell(f"the tagger learned from a sample of about {SAMPLE_TOKENS:,} tokens")
        shared: dict[str, Any] = {"loaded": bool(fitted), "threshold": threshold, "n_records": n_records}
        shared["input_files"] = files_in(inputs, gold, tune, audit)
        plans: dict[int, Plan] = {}
        results: list[Consensus] = []  # the last layer comes first, since the first holds the others
        for data, given in reversed(list(zip_longest(layers, models))):
            own, tuning = given, None
            if not (own and fitted):
                plans[data.layer] = replace(plan, start=given or plan.start, loop=loop)
                if tune is not None:
                    plans[data.layer], tuning = plans[data.layer].tuned(data, priors, tune_metric)
                own = plans[data.layer].fit(data)
            rest = () if data.layer else results
            own = replace(own, layers=tuple(each.model for each in rest)) if rest and not fitted else own
            results = [Consensus(own.decoder(data), own, notes, tuning=tuning, later=rest, **shared), *results]
        _note_limits(results[0], notes)
        if audited:
            from bayesseq.api.auditing import audit_of

            results[0].quality = audit_of(results[0]._result, audited, {k: each.fit for k, each in plans.items()})
        return results[0]


def _note_limits(consensus: Consensus, notes: Notes) -> None:
    data = consensus.decoder.data
    if not consensus.decoder.by_record:
        unused = "answer in counts not used (a vote and the Pyro engine take spans alone)"
        notes.repair(unused, count=int(data.census.counted.sum()))
    if not isinstance(consensus.decoder.plain, Chooser):
        notes.repair("span's own score not used (only a new fit of auto weighs it)", count=data.census.scored)
        notes.repair('source\'s "scopes" not used (only a new fit of auto reads them)', count=len(data.schema.scopes))
    elif data.census.scored:
        notes.tell(f"{data.census.scored:,} spans have a score below 1, and count for that share of a vote")
    learned = consensus.model.learned
    tables = 8 * sum(table.size for name, table in learned.items() if name.endswith(".counts") or "lexicon" in name)
    if not tables_fit(tables, data.store.memory):
        notes.warn(
            f"the tables of {data.n_words:,} words may need more than --memory; a fit of ibcc needs no such tables"
        )
