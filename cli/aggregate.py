"""`bayesseq aggregate`."""

from __future__ import annotations

import gc
import os
from typing import Annotated

import click

import bayesseq
from bayesseq.cli.fit_summary import fit_rows
from bayesseq.cli.flags import (
    TAGGERS,
    Device,
    EncoderName,
    Epochs,
    FineTune,
    Quiet,
    Scheduler,
    Seed,
    Text,
    Texts,
    Threads,
    To,
    Vectors,
    flag,
    named_numbers,
)
from bayesseq.cli.quality import audit_rows, is_quick, quality_rows
from bayesseq.cli.running import call, check_distinct, output_for, running, without_logs
from bayesseq.cli.signatures import Argument, Option
from bayesseq.cli.summary import counted, note_rows, show_summary, written_to
from bayesseq.support.errors import UsageError
from bayesseq.support.options import choose, whole_number
from bayesseq.support.output import check_file, check_folder, is_stream
from bayesseq.support.user_code import file_in, has_run
from bayesseq.taggers.kinds import folders_among


def command(
    context: click.Context,
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="Files, folders or archives in any format; - is standard input.")
    ],
    output: Annotated[Text, flag("FILE", "Default: consensus.jsonl. - is standard output.", "--output", "-o")] = None,
    to: To = None,
    report: Annotated[Text, flag("FILE.html", "Write a page in which to rate and review.")] = None,
    review: Annotated[Text, flag("FILE", "Write the records, the most doubtful first.")] = None,
    review_only: Annotated[Text, flag("WHAT", "disagreements: list just the records on which sources differ.")] = None,
    review_to: Annotated[Text, flag("FORMAT", "Write the review and the sample for a tool, as --to does.")] = None,
    sample: Annotated[Text, flag("FILE", "Write random records, to be corrected for --audit.")] = None,
    sample_size: Annotated[int | None, flag("N", "How many. Default: 100.")] = None,
    audit: Annotated[Texts, flag("FILE", "A corrected sample: gold that also measures the rest. Repeatable.")] = None,
    quality: Annotated[Text, flag("FILE", "Write that measure, as .json or .csv.")] = None,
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
    scheduler: Scheduler = None,
    device: Device = "auto",
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Combine several sources' labels into one consensus."""
    from bayesseq.dataset.budget import Resources
    from bayesseq.formats.writing import check_token_probabilities, is_held_whole, target_named
    from bayesseq.support.threads import using

    # Dask logs tracebacks of failures that are then explained in one line.
    with running(quiet), using(threads if threads and threads > 0 else None), without_logs(bool(scheduler)):
        read = [
            *inputs,
            *filter(None, [*(gold or ()), *(audit or ()), tune, load, encoder, vectors, file_in(model)]),
            *folders_among(tagger),
        ]
        output = output_for(output, "consensus", to, read)
        check_token_probabilities(target_named(to), probabilities)
        if save is not None:
            check_folder(save, "model", read)
        for path in filter(None, (report, ratings, agreement, quality)):
            check_file(path, read)
        for records in (review, sample):
            if records is not None:
                output_for(records, "review", review_to, read)
        for given, needed, message in (
            (review_to, review or sample, "--review-to is the format of --review FILE or --sample FILE"),
            (review_only, review, "--review-only chooses the records of --review FILE"),
            (sample_size, sample, "--sample-size is the size of --sample FILE"),
            (quality, audit, "--quality is estimated from random records that were corrected, given as --audit FILE"),
        ):
            if given is not None and not needed:
                raise UsageError(f"{message}. Add that.")
        if review_only is not None:
            choose("value of --review-only", review_only, ["disagreements"])
        sample_size = whole_number("--sample-size", 100 if sample_size is None else sample_size)
        more = {"--review": review, "--sample": sample, "--report": report, "--ratings": ratings}
        more |= {"--agreement": agreement, "--quality": quality}
        check_distinct(
            {"--save": save, "--work": None if os.path.exists(work or ".") else work, "the output": output, **more}
        )
        written = (("--to", target_named(to), output), ("--review-to", target_named(review_to), review))
        Resources.of(threads, memory, work, scheduler).limit(
            [*inputs, *(gold or ())],
            {
                f"{flag} {name}{'' if is_held_whole('any.jsonl', name) else ', except into a .jsonl file,'}": True
                for flag, name, path in written
                if path and is_held_whole(path, name)
            },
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
            audit=audit or None,
            priors=named_numbers(prior or [], "--prior", "accuracy=10"),
        )
        if not has_run():  # a user's code may rely on its objects being collected
            gc.freeze()  # what is held now stays until the end, so the collector need not go through it
        with consensus:
            drawn = None if sample is None else consensus.sample(sample_size, seed=seed)
            if save is not None:
                consensus.model.save(save)
            consensus.write(output, probabilities=probabilities, to=to)
            if review is not None:
                (consensus.disagreements if review_only else consensus.review).write(review, to=review_to)
            if drawn and sample is not None:
                drawn.write(sample, to=review_to)
            if consensus.quality and quality is not None:
                consensus.quality.write(quality)
            if report is not None:
                consensus.write_report(report)
            if ratings is not None:
                consensus.ratings.write(ratings)
            if agreement is not None:
                consensus.agreement.write(agreement)
            rated = not quiet and (ratings or report or is_quick(consensus))
            unrated = [("Ratings", "not worked out unasked on this much input; give --ratings FILE.csv")]
            rows = [*fit_rows(consensus), *(quality_rows(consensus) if rated else unrated), *audit_rows(consensus)]
            if review_only:
                rows.append(("Review", f"the sources differ on {counted(len(consensus.disagreements), 'open record')}"))
            if drawn:
                rows.append(("Sample", f"{counted(len(drawn), 'random record')}; correct them all, for --audit"))
    wrote = ", ".join(map(written_to, filter(None, [output, *more.values()])))
    wrote += f", and the model to {save}" if save else ""
    show_summary([*rows, *note_rows(consensus.notes), ("Wrote", wrote)], quiet)
