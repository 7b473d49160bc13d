"""Training in rounds, with a learning curve and a checkpoint after each."""

import hashlib
import json
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bayesseq.core.arrays import Floats, Ints
from bayesseq.core.records import Record
from bayesseq.counts.data import CountData
from bayesseq.metrics.f1 import f1_score
from bayesseq.metrics.pairs import Pair
from bayesseq.support import progress
from bayesseq.support.devices import seeded, to_numpy
from bayesseq.support.folders import open_folder, save_folder
from bayesseq.support.json_lines import write_jsonl
from bayesseq.support.notes import Notes
from bayesseq.support.output import check_folder, saved_kind
from bayesseq.taggers.neural import CURVE, Network, NeuralTagger, Optimiser, finite, with_gradient
from bayesseq.taggers.tagging import tag_records

CHECKPOINT_VERSION = 1
SECONDS_BETWEEN_CHECKPOINTS = 5.0
_MOST_TOKENS_AT_ONCE, _PIECE = 4096, 512


class Trainer:
    """A way to train `tagger` on `data`. Each round has its own seed, so a resumed run ends as a whole one does."""

    network: Network
    optimiser: Optimiser
    updates: int

    def __init__(self, tagger: NeuralTagger, data: CountData, n_rounds: int) -> None:
        self.tagger, self.data, self.n_rounds = tagger, data, n_rounds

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

    def update(self, batch: Ints, gradient: Callable[[Floats], tuple[Floats, Floats]]) -> None:
        """One step. `gradient` takes the batch's scores, and gives a loss's gradient for them and for the steps."""
        network, items = self.network, [self.items[record] for record in batch]
        n_tokens = sum(map(len, items))
        if n_tokens <= _MOST_TOKENS_AT_ONCE:
            scores = network(items)
            self.optimiser.step(with_gradient(scores, network.steps, *gradient(finite(to_numpy(scores)))))
            return
        # Too long to keep every activation: score it all first, then go back through it piece by piece.
        pieces = [item[start : start + _PIECE] for item in items for start in range(0, len(item), _PIECE)]
        with torch.no_grad():
            by_score, by_step = gradient(finite(np.concatenate([to_numpy(network([piece])) for piece in pieces])))
        parts = zip(pieces, np.split(by_score, np.cumsum([len(piece) for piece in pieces])), strict=False)
        shares = (
            with_gradient(network([piece]), network.steps, part, by_step / len(pieces)) * len(piece) / n_tokens
            for piece, part in parts
        )
        self.optimiser.step(shares)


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
    with seeded(seed):
        trainer.begin()
    identity = _identity(trainer.data, settings)
    curve = tagger.curve = [] if checkpoint is None else _resume(trainer, checkpoint, identity, notes)
    saved_at = time.monotonic()
    with progress.task("Training", (trainer.n_rounds - len(curve)) * trainer.updates) as advance:
        for number in range(len(curve), trainer.n_rounds):
            generator, figures = np.random.default_rng([seed, number]), defaultdict(list)
            with seeded(int(generator.integers(2**62))):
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
    content = json.dumps([settings, data.types, data.sentences, data.reports.tolist(), labels], default=str)
    return hashlib.sha256(content.encode()).hexdigest()


def _save(trainer: Trainer, folder: str | os.PathLike[str], identity: str) -> None:
    arrays = {f"network.{name}": value.cpu().numpy() for name, value in trainer.network.state_dict().items()}
    for index, state in trainer.optimiser.adam.state_dict()["state"].items():
        arrays |= {f"adam.{index}.{name}": value.cpu().numpy() for name, value in state.items()}
    content = {"identity": identity, "curve": trainer.tagger.curve, "updates": trainer.optimiser.done}

    def add_curve(draft: Path) -> None:
        write_jsonl(trainer.tagger.curve, draft / CURVE)

    save_folder(folder, "checkpoint", CHECKPOINT_VERSION, content, arrays, add_curve)


def _resume(trainer: Trainer, folder: str | os.PathLike[str], identity: str, notes: Notes) -> list[dict[str, float]]:
    if saved_kind(folder) is None:
        return []
    with open_folder(folder, "checkpoint", CHECKPOINT_VERSION) as (manifest, arrays):
        if manifest["identity"] != identity:
            notes.warn(f"the checkpoint in {folder} was of other data or settings, so training began afresh")
            return []
        weights, adam = {}, trainer.optimiser.adam.state_dict()
        for key, array in arrays.items():
            kind, _, name = key.partition(".")
            if kind == "network":
                weights[name] = torch.tensor(array)
            else:
                index, _, name = name.partition(".")
                adam["state"].setdefault(int(index), {})[name] = torch.tensor(
                    array.reshape(()) if name == "step" else array
                )
        trainer.network.load_state_dict(weights)
        trainer.optimiser.adam.load_state_dict(adam)
        trainer.optimiser.done = manifest["updates"]
        notes.warn(f"training resumed after round {len(manifest['curve'])}, from {folder}")
        return list(manifest["curve"])
