"""Training in rounds, with a learning curve and a checkpoint after each."""

import hashlib
import json
import math
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bayesseq.core.arrays import Ints
from bayesseq.core.records import Record
from bayesseq.counts.data import CountData
from bayesseq.metrics.f1 import f1_score
from bayesseq.metrics.pairs import Pair
from bayesseq.support import progress
from bayesseq.support.devices import seeded, torch_threads
from bayesseq.support.folders import open_folder, save_folder
from bayesseq.support.json_lines import write_jsonl
from bayesseq.support.notes import Notes
from bayesseq.support.output import check_folder, saved_kind
from bayesseq.taggers.network import Network
from bayesseq.taggers.neural import CURVE, NeuralTagger
from bayesseq.taggers.optimiser import Gradient, Optimiser, widening
from bayesseq.taggers.tagging import tag_records

CHECKPOINT_VERSION = 2
SECONDS_BETWEEN_CHECKPOINTS = 5.0


class Trainer:
    """A way to train `tagger` on `data`. Each round has its own seed, so a resumed run ends as a whole one does."""

    network: Network
    optimiser: Optimiser
    default_rounds: int
    default_updates: int
    widens = True
    """Whether a GPU gets larger batches, and fewer."""

    def __init__(self, tagger: NeuralTagger, data: CountData) -> None:
        self.tagger, self.data, self.lengths = tagger, data, data.lengths

    def plan(self, rounds: int | None, updates: int | None, batch_tokens: float) -> None:
        """Settle the schedule. `updates` that the user chose are made as they are."""
        self.n_rounds, self.widening = rounds or self.default_rounds, 1
        if self.widens and not updates:
            self.widening = widening(self.tagger.device, batch_tokens, self.n_rounds * self.default_updates)
        self.updates = updates or math.ceil(self.default_updates / self.widening)

    def begin(self) -> None:
        """Make the network and the optimiser."""
        raise NotImplementedError

    def run_round(self, number: int, generator: np.random.Generator) -> Iterator[dict[str, float]]:
        """Make one round's `updates`, and yield figures about each."""
        raise NotImplementedError

    def new_network(self) -> Network:
        sentences = self.data.sentences
        self.tagger.network = None
        self.network = self.tagger.ready_for(sentences, self.data.tags)
        self.items = self.network.body.prepare(sentences)
        return self.network

    def new_optimiser(self, rate: float) -> None:
        n_steps = self.n_rounds * self.updates
        self.optimiser = Optimiser(self.network, n_steps, widening=self.widening, rate=rate, weight_decay=0.1)

    def update(self, batch: Ints, gradient: Gradient) -> None:
        self.optimiser.step([self.items[record] for record in batch], gradient)


def run_rounds(
    trainer: Trainer,
    settings: list[Any],
    dev: Sequence[Record],
    checkpoint: str | os.PathLike[str] | None,
    notes: Notes,
) -> None:
    """Train to the end, from `checkpoint` if that is of the same data and `settings`. `dev` is only watched."""
    tagger, seed = trainer.tagger, trainer.tagger.seed
    if checkpoint is not None:
        check_folder(checkpoint, "checkpoint")
    with seeded(seed, tagger.device):
        trainer.begin()
    identity = _identity(trainer.data, settings)
    curve = tagger.curve = [] if checkpoint is None else _resume(trainer, checkpoint, identity, notes)
    saved_at = time.monotonic()
    with progress.task("Training", (trainer.n_rounds - len(curve)) * trainer.updates) as advance:
        for number in range(len(curve), trainer.n_rounds):
            generator, figures = np.random.default_rng([seed, number]), defaultdict(list)
            with seeded(int(generator.integers(2**62)), tagger.device), torch_threads():
                trainer.network.train()
                for each in trainer.run_round(number, generator):
                    for name, value in each.items():
                        figures[name].append(value)
                    advance(1)
            point = {"round": number + 1, "updates": (number + 1) * trainer.updates}
            curve.append(
                point | {name: float(np.mean(values)) for name, values in figures.items()} | _watch(tagger, dev)
            )
            if checkpoint is not None and time.monotonic() >= saved_at + SECONDS_BETWEEN_CHECKPOINTS:
                _save(trainer, checkpoint, identity)
                saved_at = time.monotonic()


def remove_checkpoint(checkpoint: str | os.PathLike[str]) -> None:
    if saved_kind(checkpoint) == "checkpoint":
        check_folder(checkpoint, "checkpoint")
        shutil.rmtree(os.path.realpath(checkpoint))


def _watch(tagger: NeuralTagger, dev: Sequence[Record]) -> dict[str, float]:
    if not dev:
        return {}
    found = ([(s["start"], s["end"], s["label"]) for s in record["spans"]] for record in tag_records(tagger, dev))
    return {"dev_f1": f1_score([Pair.of(record, spans) for record, spans in zip(dev, found, strict=True)])}


def _identity(data: CountData, settings: list[Any]) -> str:
    labels = [None if tags is None else tags.tolist() for tags in data.labels]
    content = json.dumps(
        [CHECKPOINT_VERSION, settings, data.types, data.sentences, data.reports.tolist(), labels], default=str
    )
    return hashlib.sha256(content.encode()).hexdigest()


def _save(trainer: Trainer, folder: str | os.PathLike[str], identity: str) -> None:
    values, arrays = trainer.optimiser.state()
    content = {"identity": identity, "curve": trainer.tagger.curve, **values}

    def add_curve(draft: Path) -> None:
        write_jsonl(trainer.tagger.curve, draft / CURVE)

    save_folder(folder, "checkpoint", CHECKPOINT_VERSION, content, arrays, add_curve)


def _resume(trainer: Trainer, folder: str | os.PathLike[str], identity: str, notes: Notes) -> list[dict[str, float]]:
    if saved_kind(folder) is None:
        return []
    with open_folder(folder, "checkpoint", CHECKPOINT_VERSION) as (manifest, arrays):
        if manifest["identity"] != identity:
            notes.warn(f"the checkpoint in {folder} was of other data, settings or release, so training began afresh")
            return []
        trainer.optimiser.restore(manifest, arrays)
        notes.warn(f"training resumed after round {len(manifest['curve'])}, from {folder}")
        return list(manifest["curve"])
