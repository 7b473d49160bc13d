"""`bayesseq aggregate`."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import bayesseq
from bayesseq.cli.flags import (
    TAGGERS,
    Device,
    EncoderName,
    Epochs,
    FineTune,
    Quiet,
    Seed,
    Text,
    Texts,
    Threads,
    To,
    Vectors,
    flag,
    named_numbers,
)
from bayesseq.cli.quality import is_quick, quality_rows
from bayesseq.cli.running import call, check_distinct, output_for, running, without_logs
from bayesseq.cli.summary import counted, note_rows, show_summary, span_counts, written_to
from bayesseq.formats.registry import OWN
from bayesseq.support.errors import UsageError
from bayesseq.support.output import check_file, check_folder, is_stream
from bayesseq.support.user_code import file_in
from bayesseq.taggers.kinds import folders_among

if TYPE_CHECKING:
    from bayesseq.api.consensus import Consensus
    from bayesseq.inference.result import Summary

_KINDS = {
    "judge": "judges, whose O counts",
    "rule": "rules, whose O is mostly silence",
    "copy": "copies, which share their original's voice",
    "noise": "random, with almost no voice",
    "out": "left out",
    "alike": "much like others, so with part of a voice",
}
_SHARED_ERRORS = "probabilities rest on agreement, so they are too high where the sources make the same mistakes"


def command(
    context: typer.Context,
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="INPUT...", help="Files, folders or archives in any format; - is standard input."),
    ],
    output: Annotated[Text, flag("FILE", "Default: consensus.jsonl. - is standard output.", "--output", "-o")] = None,
    to: To = None,
    report: Annotated[Text, flag("FILE.html", "Write a page in which to rate and review.")] = None,
    review: Annotated[Text, flag("FILE", "Write the records, the most doubtful first.")] = None,
    review_to: Annotated[Text, flag("FORMAT", "Write those for a tool, as --to does.")] = None,
    ratings: Annotated[Text, flag("FILE", "Write the sources' ratings, as .csv or .json.")] = None,
    agreement: Annotated[Text, flag("FILE", "Write their agreement, as .csv or .json.")] = None,
    model: Annotated[
        str, flag("NAME", "auto, bsc-seq, hmm-crowd, ibcc, mv, or a Pyro program as FILE.py:NAME.")
    ] = "auto",
    annotator: Annotated[Text, flag("NAME", "seq, cm, cv, acc or spam, in place of the model's own.")] = None,
    types: Annotated[Texts, flag("A,B", "The target types, if some sources use other labels.")] = None,
    kind: Annotated[Texts, flag("SOURCE=KIND", "Declare a source a judge, a rule or noise. Repeatable.")] = None,
    threshold: Annotated[float | None, flag("P", "Keep the spans with at least this probability.")] = None,
    flat: Annotated[bool, Option("--flat", help="Keep no overlapping spans, even where sources use them.")] = False,
    gold: Annotated[Texts, flag("FILE", "Labels to hold fixed and learn from. Repeatable.")] = None,
    prior: Annotated[
        Texts, flag("NAME=X", "Set a prior: errors, accuracy, begin, transitions or words. Repeatable.")
    ] = None,
    tune: Annotated[Text, flag("FILE", "Choose the priors on these labels.")] = None,
    tune_metric: Annotated[str, flag("NAME", "strict-f1 or relaxed-f1.")] = "strict-f1",
    max_iterations: Annotated[
        int | None, flag("N", "Most iterations, not counting the start. Default: the model's.")
    ] = None,
    tolerance: Annotated[float | None, flag("X", "Stop when the ELBO gains less a token; 0 never stops early.")] = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add each token's tag probabilities.")] = False,
    save: Annotated[Text, flag("DIR", "Save the fitted model.")] = None,
    load: Annotated[Text, flag("DIR", "Label with a saved model, without refitting.")] = None,
    tagger: Annotated[Text, flag("NAME|DIR", f"Train {TAGGERS} or a saved tagger in the loop.")] = None,
    vcs: Annotated[str, flag("NAME", "That loop: cross-fit, or paper for the 2020 paper's.")] = "cross-fit",
    rounds: Annotated[int | None, flag("N", "Of that loop. Default: 3, or 5 for paper.")] = None,
    encoder: EncoderName = None,
    fine_tune: FineTune = None,
    vectors: Vectors = None,
    epochs: Epochs = None,
    engine: Annotated[Text, flag("NAME", "vb (the default) or pyro.")] = None,
    start: Annotated[str, flag("NAME", "What a Pyro fit starts from: vote or vb.")] = "vote",
    batch_size: Annotated[int | None, flag("N", "Records in each of Pyro's minibatches.")] = None,
    threads: Threads = None,
    memory: Annotated[Text, flag("SIZE", "As in 2GB. Input that needs more is streamed from disk.")] = None,
    work: Annotated[Text, flag("DIR", "Where its shards lie meanwhile. Default: OUTPUT.work.")] = None,
    scheduler: Annotated[Text, flag("ADDRESS", "A Dask scheduler whose workers do the work.")] = None,
    device: Device = "auto",
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Combine several sources' labels into one consensus."""
    from bayesseq.dataset.budget import Resources
    from bayesseq.formats.writing import check_token_probabilities, target_named
    from bayesseq.support.threads import using

    # Dask logs tracebacks of failures that are then explained in one line.
    with running(quiet), using(threads if threads and threads > 0 else None), without_logs(bool(scheduler)):
        read = [
            *inputs,
            *filter(None, [*(gold or ()), tune, load, encoder, vectors, file_in(model)]),
            *folders_among(tagger),
        ]
        output = output_for(output, "consensus", to, read)
        check_token_probabilities(target_named(to), probabilities)
        if save is not None:
            check_folder(save, "model", read)
        for path in filter(None, (report, ratings, agreement)):
            check_file(path, read)
        if review is not None:
            output_for(review, "review", review_to, read)
        elif review_to is not None:
            raise UsageError("--review-to is the format of --review FILE. Add that.")
        more = {"--review": review, "--report": report, "--ratings": ratings, "--agreement": agreement}
        check_distinct(
            {"--save": save, "--work": None if os.path.exists(work or ".") else work, "the output": output, **more}
        )
        Resources.of(threads, memory, work, scheduler).limit(
            [*inputs, *(gold or ())], more | {"--to": target_named(to) != OWN}
        )
        is_file = not is_stream(output)
        consensus = call(
            bayesseq.aggregate,
            context,
            inputs,
            types=",".join(types) if types else None,
            kinds={name: value for name, _, value in (each.rpartition("=") for each in kind or [])},
            work=f"{output}.work" if work is None and is_file else work,
            gold=gold or None,
            priors=named_numbers(prior or [], "--prior", "accuracy=10"),
        )
        gc.freeze()  # what is held now stays until the end, so the collector need not go through it
        with consensus:
            if save is not None:
                consensus.model.save(save)
            consensus.write(output, probabilities=probabilities, to=to)
            if review is not None:
                consensus.review.write(review, to=review_to)
            if report is not None:
                consensus.write_report(report)
            if ratings is not None:
                consensus.ratings.write(ratings)
            if agreement is not None:
                consensus.agreement.write(agreement)
            rated = not quiet and (ratings or report or is_quick(consensus))
            unrated = [("Ratings", "not worked out unasked on this much input; give --ratings FILE.csv")]
            unrated *= consensus.in_memory
            quality = list(quality_rows(consensus)) if rated else unrated
            rows = list(_summary(consensus))
    wrote = ", ".join(map(written_to, filter(None, [output, *more.values()])))
    wrote += f", and the model to {save}" if save else ""
    show_summary([*rows, *quality, *note_rows(consensus.notes), ("Wrote", wrote)], quiet)


def _summary(consensus: Consensus) -> Iterator[tuple[str, str]]:
    summary = consensus.summary
    sources = f"{counted(summary.sources, 'source')} ({summary.answers_per_record:.1f} a record)"
    yield "Read", f"{counted(summary.records, 'record')}, {counted(summary.tokens, 'token')}, {sources}"
    if summary.unlabelled_records:
        yield "Read", f"{counted(summary.unlabelled_records, 'record')} that no source labelled"
    if summary.gold_tokens:
        yield "Gold", f"{counted(summary.gold_tokens, 'token')} held fixed"
    if tuning := consensus.tuning:
        priors, score = tuning.best
        gain = f"{tuning.metric} {100 * tuning.trials[0][1]:.1f} -> {100 * score:.1f}"
        yield "Tuned", f"{gain} on {counted(tuning.records, 'record')}, the best of {len(tuning.trials)} fits"
        yield "Tuned", "--prior " + ",".join(f"{name}={value:g}" for name, value in asdict(priors).items())
    name = summary.model + (f" with {summary.annotator} annotators" if summary.annotator else "")
    name += " and a tagger" if consensus.model.tagging else ""
    yield "Model", name + (", loaded and not refitted" if summary.loaded else f", fitted by {summary.engine}")
    if (model := consensus.model).tagging and not any(each.heeds_tagger for each in (model, *model.layers)):
        yield "Model", "the tagger was too weak to correct the sources, so it labels only what none of them judged"
    elif model.tagger_trust:
        yield "Model", f"the tagger's trust is {model.tagger_trust:.2f} of 1"
    if not summary.loaded:
        yield "Fit", f"{counted(summary.iterations, 'iteration')}, ELBO {summary.elbo:,.2f}, stopped: {summary.stopped}"
    if consensus.model.agreement in ("judges", "several") and summary.annotator and not summary.voices:
        yield "Fit", "few spans to learn from, so whatever a record's sources agree on is kept"
    yield from (("Sources", line) for line in _sources(summary))
    yield "Spans", span_counts(summary.spans)
    if summary.unmarked:
        yield "Spans", f"{summary.unmarked:,} of them given by no source"
    yield "Caution", _SHARED_ERRORS + ("" if summary.gold_tokens else "; only gold can show that")


def _sources(summary: Summary) -> Iterator[str]:
    groups: dict[str, list[str]] = {kind: [] for kind in _KINDS}
    for name, own in summary.kinds.items():
        kind, _, original = own.partition(" of ")
        is_heard = kind in ("judge", "rule")
        voice = summary.voices.get(name, is_heard)  # a model of format 3 or lower left out all the others
        groups[kind if voice else "out"].append(f"{name} = {original}" if original else name)
        if is_heard and voice < 0.75 and f"copy of {name}" not in summary.kinds.values():
            groups["alike"].append(name)
    for kind, names in groups.items():
        if names:
            more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
            yield f"{_KINDS[kind]} ({len(names):,}): {', '.join(names[:8])}{more}"
