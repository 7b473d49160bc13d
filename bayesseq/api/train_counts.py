"""`train_counts`: a tagger from counts of spans."""

from __future__ import annotations

import os
from typing import Unpack

from bayesseq.counts.data import count_data
from bayesseq.counts.health import faults
from bayesseq.counts.likelihood import LikelihoodTrainer
from bayesseq.counts.policy import PolicyLearner
from bayesseq.counts.q_learning import PaperLearner, QLearner
from bayesseq.counts.reinforcement import needs_only_counts
from bayesseq.counts.rewards import BASELINE, REWARDS, Scheme
from bayesseq.counts.rounds import Trainer, remove_checkpoint, run_rounds
from bayesseq.formats.choices import Choices, ReadOptions
from bayesseq.formats.gold import read_labelled
from bayesseq.formats.reading import Inputs, files_in, load
from bayesseq.support.errors import UsageError
from bayesseq.support.notes import Notes, alarm
from bayesseq.support.options import as_path, choose, number, whole_number
from bayesseq.support.output import check_folder
from bayesseq.support.threads import using
from bayesseq.taggers.transformer import TransformerTagger

_ENOUGH_FOR_EDGES = 1000


def train_counts(
    counts: Inputs,
    *,
    output: str | os.PathLike[str] | None = None,
    reward: str | None = None,
    scheme: str | None = None,
    learner: str | None = None,
    paper: bool = False,
    outside_runs: bool = True,
    noise: float = 0.0,
    dev: Inputs | None = None,
    rounds: int | None = None,
    updates: int | None = None,
    encoder: str | os.PathLike[str] | None = None,
    fine_tune: bool | None = None,
    device: str = "auto",
    threads: int | None = None,
    seed: int = 0,
    encoding: str | None = None,
    notes: Notes | None = None,
    **reading: Unpack[ReadOptions],
) -> TransformerTagger:
    """Train a tagger by the exact likelihood of counts or, given a `reward`, by reinforcement.

    The tagger's `curve` has one point for each round.

    Args:
        counts: Records with `counts`. Any with `tags` or `spans` may be mixed in.
        output: A folder to save the tagger in. Checkpoints are kept beside it, and the same call resumes from them.
        reward: "exact_match", "accuracy", "f1", "cosine", "counts", "counts_o", "counts_p" or "counts_op";
            or "cross-entropy" for the supervised baseline.
        scheme: "by-action", "by-region", "by-entity" or "K-grouped". The default is "1-grouped".
        learner: "policy" or "q". The default is "policy" for a count reward under a grouped scheme, and otherwise "q".
        paper: Use the Q-learner and recipe of Geromel and Cimiano (2024): BERT fine-tuned for 100,000 updates.
        outside_runs: Whether to use the records' `outside_runs`.
        noise: About the chance that a count is wrong. At 0 counts are exact.
        dev: Labels on which each round is scored for the curve. They choose nothing.
        rounds: How many, in place of the method's own number.
        updates: In each round, likewise.
        encoder: A Hugging Face model, by name or folder.
        fine_tune: Whether the encoder learns too. By default it does only with `paper`.
        device: "auto", "cpu", "cuda" or "mps".
        threads: How many cores to use; by default all.
        seed: Of everything random.
        encoding: Of the files that have no byte-order mark, such as "gbk".
        notes: Collects what was repaired or approximated, and a warning if the run seems to have failed.
        reading: How to read the input; see `ReadOptions`.
    """
    choices = Choices.of(encoding, reading)
    reward = None if reward is None else choose("reward", reward, REWARDS)
    noise = number("--noise", noise, lambda chance: 0 <= chance < 1, "a chance from 0 up to 1, such as 0.05")
    warn = alarm(notes)
    encoder, notes = None if encoder is None else as_path("encoder", encoder), Notes.given(notes)
    _check_options(reward, scheme, paper, outside_runs, noise, fine_tune)
    grouping, seed = Scheme.named(scheme or "1-grouped"), whole_number("--seed", seed, 0)
    learner = learner_for(reward, scheme, learner, paper)
    rounds = None if rounds is None else whole_number("--rounds", rounds)
    updates = None if updates is None else whole_number("--updates", updates)
    checkpoint = None
    if output is not None:
        check_folder(output, "tagger", files_in(counts, dev, encoder))
        checkpoint = f"{os.path.normpath(output)}.checkpoint"
    tagger = TransformerTagger(encoder, fine_tune=paper or bool(fine_tune), device=device, seed=seed)

    records = load(counts, notes, choices, "training").records
    data = count_data(records, notes, outside_runs=outside_runs, exact=not noise and not reward)
    if len(data.records) < _ENOUGH_FOR_EDGES and all(tags is None for tags in data.labels):
        notes.tell(
            f"under {_ENOUGH_FOR_EDGES:,} records of counts show little of where spans end; give a few their spans"
        )
    watched = [] if dev is None else read_labelled(dev, notes, choices.for_gold())
    trainer: Trainer
    if reward is None:
        trainer = LikelihoodTrainer(tagger, data, notes, noise=noise, rounds=rounds, updates=updates)
    else:
        kind = PaperLearner if paper else QLearner if learner == "q" else PolicyLearner
        trainer = kind(tagger, data, reward, grouping, rounds, updates)
    settings = [reward, grouping, learner, paper, noise, trainer.n_rounds, trainer.updates, trainer.widening, seed]
    with using(threads):
        run_rounds(
            trainer, [*settings, tagger.fine_tune, tagger.features.origin.identity()], watched, checkpoint, notes
        )
        for fault in faults(tagger, data):
            warn(f"the run seems to have failed: {fault}. {_remedy(reward, learner, paper, bool(rounds or updates))}")
    if output is not None and checkpoint is not None:
        tagger.save(output)
        remove_checkpoint(checkpoint)
    return tagger


def learner_for(reward: str | None, scheme: str | None, learner: str | None, paper: bool) -> str | None:
    """The learner that these options choose. The likelihood has none."""
    if learner is None:
        suits_policy = reward and not paper and needs_only_counts(reward, Scheme.named(scheme or "1-grouped"))
        return reward and ("policy" if suits_policy else "q")
    learner = choose("learner", learner, ["q", "policy"])
    if reward is None:
        raise UsageError("--learner is for reinforcement. Add --reward, as in --reward counts_op.")
    if learner == "policy" and (paper or reward == BASELINE):
        raise UsageError(f"{'--paper' if paper else f'--reward {reward}'} has no policy learner. Drop --learner.")
    return learner


def _remedy(reward: str | None, learner: str | None, paper: bool, has_own_schedule: bool) -> str:
    if has_own_schedule:
        return "Try more --rounds and --updates, or leave them out."
    if reward is None:
        return "Add more records, a few of them with spans; or try more --rounds."
    if paper:
        return "Try another --seed, or drop --paper."
    return f"Try {'--learner policy, ' * (learner == 'q' and reward != BASELINE)}another --seed, or no --reward."


def _check_options(
    reward: str | None, scheme: str | None, paper: bool, outside_runs: bool, noise: float, fine_tune: bool | None
) -> None:
    if reward is None and (scheme is not None or paper):
        raise UsageError("--scheme and --paper are for reinforcement. Add --reward, as in --reward counts_op.")
    if reward is not None and noise:
        raise UsageError("--noise is part of the exact likelihood. Drop it, or drop --reward.")
    if reward in ("counts_o", "counts_op") and not outside_runs:
        raise UsageError(f"--reward {reward} uses the runs of O. With --no-outside-runs, use counts or counts_p.")
    if paper and fine_tune is False:
        raise UsageError("the paper's recipe fine-tunes the encoder. Drop --frozen or --paper.")
