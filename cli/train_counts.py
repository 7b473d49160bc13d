"""`bayesseq train-counts`."""

from typing import Annotated

import click

import bayesseq
from bayesseq.cli.flags import Device, EncoderName, Quiet, Seed, TaggerFolder, Text, Texts, Threads, flag
from bayesseq.cli.running import call, running
from bayesseq.cli.signatures import Argument, Option
from bayesseq.cli.summary import counted, describe, note_rows, show_summary
from bayesseq.support.notes import Notes
from bayesseq.support.options import choose


def command(
    context: click.Context,
    counts: Annotated[
        Texts, Argument(metavar="[FILE]...", help="Records with counts, or labels. Default: counts.jsonl.")
    ] = None,
    output: TaggerFolder = "tagger",
    outside_runs: Annotated[
        bool, Option("--outside-runs/--no-outside-runs", help="Use the number of runs of O, where it is given.")
    ] = True,
    noise: Annotated[float, flag("X", "About the chance that a count is wrong.")] = 0.0,
    reward: Annotated[
        Text,
        flag(
            "NAME",
            "Train by reinforcement: counts_op, counts_o, counts_p, counts, exact_match, accuracy, f1 or cosine. "
            "cross-entropy is the supervised baseline.",
        ),
    ] = None,
    scheme: Annotated[Text, flag("NAME", "by-action, by-region, by-entity or K-grouped. Default: 1-grouped.")] = None,
    learner: Annotated[
        Text, flag("NAME", "policy or q. Default: policy for a count reward under a K-grouped scheme, otherwise q.")
    ] = None,
    paper: Annotated[bool, Option("--paper", help="The 2024 paper's Q-learner and recipe. It needs a GPU.")] = False,
    dev: Annotated[Text, flag("FILE", "Labels to score each round on. They choose nothing.")] = None,
    rounds: Annotated[int | None, flag("N", "Rounds of training. Default: the method's.")] = None,
    updates: Annotated[int | None, flag("N", "Updates in a round. Default: the method's.")] = None,
    encoder: EncoderName = None,
    fine_tune: Annotated[
        bool | None, Option("--fine-tune/--frozen", help="Whether the encoder learns too. Default: frozen.")
    ] = None,
    device: Device = "auto",
    threads: Threads = None,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Train a tagger from counts of spans. An interrupted run resumes when it is repeated."""
    from bayesseq.api.train_counts import learner_for
    from bayesseq.core.tags import types_of
    from bayesseq.counts.rewards import BASELINE, REWARDS

    notes = Notes()
    with running(quiet):
        tagger = call(bayesseq.train_counts, context, counts or ["counts.jsonl"], notes=notes)
    last = tagger.curve[-1]
    method = "the exact likelihood"
    if reward is not None:
        reward = choose("reward", reward, REWARDS)
        named = {"q": "the Q-learner", "policy": "the policy learner"}[str(learner_for(reward, scheme, learner, paper))]
        method = f"{reward} on the labels" if reward == BASELINE else f"{named} on {reward}, {scheme or '1-grouped'}"
    done = f"{counted(len(tagger.curve), 'round')}, {counted(int(last['updates']), 'update')}"
    rows = [("Trained", f"{describe(tagger)}, by {method}"), ("Trained", f"{done}, last loss {last['loss']:.4f}")]
    rows.append(("Types", ", ".join(types_of(tagger.tags))))
    if "dev_f1" in last:
        best = max(tagger.curve, key=lambda point: point["dev_f1"])
        at_best = f"the best was {100 * best['dev_f1']:.1f}, in round {best['round']}"
        rows.append(("Dev", f"strict F1 {100 * last['dev_f1']:.1f}; {at_best}"))
    show_summary([*rows, *note_rows(notes), ("Wrote", f"{output}, with learning-curve.jsonl in it")], quiet)
