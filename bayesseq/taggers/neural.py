"""What the neural taggers share: a network that scores tokens, a CRF on top, and their training."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from bayesseq.core.arrays import Floats, Ints, longest_first, offsets_of, on_token_before
from bayesseq.core.tags import any_legal, legal_steps, only_legal
from bayesseq.support import progress
from bayesseq.support.devices import low_precision, pick_device, seeded, to_numpy
from bayesseq.support.errors import BayesseqError
from bayesseq.support.json_lines import write_jsonl
from bayesseq.taggers import store
from bayesseq.taggers.protocol import ChainTagger, Sentences, shared_tags
from bayesseq.taggers.targets import Examples, chain_gradient, random_batches

CURVE = "learning-curve.jsonl"
_PREDICT_TOKENS = 4096
_Q_SHARPNESS = 50.0


class Schedule(NamedTuple):
    """How long and how fast a network trains, unless told its epochs."""

    epochs: float
    batch_tokens: int
    fewest_steps: int
    most_steps: int
    rate: float
    weight_decay: float
    mixed_on_cpu: bool = False


class Body(nn.Module):
    """Words in, one vector a word out."""

    width: int
    schedule: Schedule
    pads = True
    """Whether a batch is cheaper when its sentences are of like length."""

    def prepare(self, sentences: Sentences) -> Sequence[Any]:
        """For each sentence, none of them empty, what `forward` takes. It must slice like the sentence."""
        return sentences

    def forward(self, items: Sequence[Any]) -> Tensor:
        """[token, width], the items end to end."""
        raise NotImplementedError

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters())}]


class Network(nn.Module):
    """A body, a linear layer that scores each tag, and the CRF's steps.

    `mixing` lets tags share what they learn. `greedy` says that the scores are Q-values, read token by token.
    """

    mixing: Tensor
    greedy: Tensor

    def __init__(self, body: Body, n_tags: int) -> None:
        super().__init__()
        self.body, self.output = body, nn.Linear(body.width, n_tags)
        self.steps = nn.Parameter(torch.zeros(n_tags, n_tags))
        self.register_buffer("mixing", torch.eye(n_tags))
        self.register_buffer("greedy", torch.tensor([False]))
        with torch.no_grad():
            self.output.weight.zero_()
            self.output.bias.copy_(3 * torch.eye(1, n_tags)[0])

    def share_within_types(self) -> None:
        """Make each B score as its I does, plus a part of its own that learns slowly."""
        begin = torch.arange(1, len(self.mixing), 2)
        self.mixing[begin + 1, begin], self.mixing[begin, begin] = 1, 0.15

    def forward(self, items: Sequence[Any]) -> Tensor:
        device = self.steps.device
        precision = low_precision(device) if device.type != "cpu" or self.body.schedule.mixed_on_cpu else None
        with _autocast(device, precision):
            vectors = self.body(items)
        return self.output(vectors.float()) @ self.mixing


def _autocast(device: torch.device, precision: torch.dtype | None) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, precision or torch.bfloat16, enabled=precision is not None)


class Optimiser:
    """AdamW with a short warm-up and a linear decay, fed with gradients that the kernels worked out."""

    def __init__(self, network: Network, n_steps: int, *, rate: float | None = None, constant: bool = False) -> None:
        schedule, device = network.body.schedule, network.steps.device
        head = {"params": [*network.output.parameters()]}
        steps = {"params": [network.steps], "lr": 0.01, "weight_decay": 0.0}
        groups = [*network.body.parameter_groups(), head, steps]
        if constant:
            groups = [{"params": list(network.parameters())}]
        decay = 0.01 if constant else schedule.weight_decay
        self.adam = torch.optim.AdamW(groups, rate or schedule.rate, weight_decay=decay, fused=device.type != "mps")
        self.scaler = torch.amp.GradScaler(device.type, enabled=low_precision(device) == torch.float16)
        self.network, self.n_steps, self.constant, self.done = network, n_steps, constant, 0
        self.parameters = list(network.parameters())
        self.rates = [group["lr"] for group in self.adam.param_groups]

    def step(self, loss: Tensor | Iterable[Tensor]) -> None:
        """Descend on one loss, or on the sum of several, which are gone through one at a time."""
        share = 1 if self.constant else min(1, (self.done + 1) / (0.05 * self.n_steps)) * (1 - self.done / self.n_steps)
        for group, rate in zip(self.adam.param_groups, self.rates, strict=True):
            group["lr"] = rate * share
        self.adam.zero_grad()
        for part in [loss] if isinstance(loss, Tensor) else loss:
            self.scaler.scale(part).backward()
        self.scaler.unscale_(self.adam)
        if not self.constant:
            nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=self.parameters[0].device.type != "mps")
        self.scaler.step(self.adam)
        self.scaler.update()
        self.done += 1


def with_gradient(scores: Tensor, steps: Tensor, by_score: Floats, by_step: Floats) -> Tensor:
    """A stand-in loss for each token, whose gradients for `scores` and `steps` are the given ones."""
    total = (scores * scores.new_tensor(by_score)).sum() + (steps * steps.new_tensor(by_step)).sum()
    return total / len(scores)


class NeuralTagger(ChainTagger):
    """A second `fit` goes on from the first, and keeps what it knew about the tags that stay."""

    kind: str

    def __init__(self, *, epochs: float | None = None, device: str = "auto", seed: int = 0) -> None:
        self.epochs, self.device, self.seed = epochs, pick_device(device), seed
        self.network: Network | None = None
        self.curve: list[dict[str, float]] = []
        """One point a round, if it was trained on counts."""

    def new_body(self, sentences: Sentences) -> Body:
        """An untrained body for these training sentences."""
        raise NotImplementedError

    def ready_for(self, sentences: Sentences, tags: Sequence[str]) -> Network:
        """Make the network, or adapt the one there is, to learn `tags` from these sentences."""
        earlier = self.network
        network = Network(earlier.body if earlier else self.new_body(sentences), len(tags)).to(self.device)
        if earlier:
            old, new = shared_tags(self.tags, tags)
            with torch.no_grad():
                weight, bias = earlier.mixing.T @ earlier.output.weight, earlier.output.bias @ earlier.mixing
                network.output.weight[new], network.output.bias[new] = weight[old], bias[old]
                network.steps[np.ix_(new, new)] = earlier.steps[np.ix_(old, old)]
        self.network, self.tags, self.curve = network, list(tags), []
        return network

    def fit(self, sentences: Sentences, targets: Sequence[Floats], tags: Sequence[str]) -> Self:
        examples = Examples.of(sentences, targets, len(tags))
        used, slot = np.unique(examples.sentence, return_inverse=True)
        sentences = [sentences[number] for number in used.tolist()]
        with seeded(self.seed):
            network = self.ready_for(sentences, tags).train()
            prepared, schedule = network.body.prepare(sentences), network.body.schedule
            items = [prepared[k][start:end] for k, start, end in zip(slot, examples.start, examples.end, strict=True)]
            bounds = (1, 2**62) if self.epochs else (schedule.fewest_steps, schedule.most_steps)
            n_steps = examples.steps_for(self.epochs or schedule.epochs, schedule.batch_tokens, *bounds)
            optimiser, generator = Optimiser(network, n_steps), np.random.default_rng(self.seed)
            batches = random_batches(examples.lengths, schedule.batch_tokens, generator, alike=network.body.pads)
            for batch in progress.track(islice(batches, n_steps), f"Training the {self.kind} tagger", n_steps):
                scores = network([items[index] for index in batch])
                wanted = [examples.targets[index] for index in batch]
                gradients = chain_gradient(finite(to_numpy(scores)), to_numpy(network.steps), wanted)
                optimiser.step(with_gradient(scores, network.steps, *gradients))
        return self

    def chain(self, sentences: Sentences) -> tuple[Floats, Floats]:
        self.require_fitted()
        assert self.network is not None
        network, lengths = self.network.eval(), np.array([len(sentence) for sentence in sentences], dtype=np.int64)
        filled, offsets = np.flatnonzero(lengths), offsets_of(lengths)
        items = dict(zip(filled.tolist(), network.body.prepare([sentences[k] for k in filled.tolist()]), strict=True))
        scores = np.empty((offsets[-1], len(self.tags)))
        with torch.no_grad(), progress.task("Tagging", int(offsets[-1])) as advance:
            for batch in longest_first(lengths, _PREDICT_TOKENS):
                found = finite(to_numpy(network([items[number] for number in batch])))
                for number, part in zip(batch, np.split(found, np.cumsum(lengths[batch])), strict=False):
                    scores[offsets[number] : offsets[number + 1]] = part
                advance(len(found))
        if network.greedy:
            return _as_chosen(_Q_SHARPNESS * scores, offsets), any_legal(len(self.tags))
        return scores, only_legal(to_numpy(network.steps))

    def _save(
        self, folder: str | os.PathLike[str], content: dict[str, Any], add_files: Callable[[Path], None] | None = None
    ) -> None:
        """Save every weight but an encoder's, which Hugging Face's own files hold."""
        weights = self.network.state_dict() if self.network else {}
        arrays = {name: value.cpu().numpy() for name, value in weights.items() if not name.startswith("body.encoder.")}

        def add_all(draft: Path) -> None:
            if self.curve:
                write_jsonl(self.curve, draft / CURVE)
            if add_files:
                add_files(draft)

        store.save(self, folder, content, arrays, add_all)

    def _restore(self, body: Body, arrays: dict[str, np.ndarray]) -> None:
        network = Network(body, len(self.tags))
        own = {name: value for name, value in network.state_dict().items() if not name.startswith("body.encoder.")}
        if {name: tuple(value.shape) for name, value in own.items()} != {name: a.shape for name, a in arrays.items()}:
            raise ValueError("the arrays do not fit the network")
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()}, strict=False)
        self.network = network.to(self.device)


def _as_chosen(scores: Floats, offsets: Ints) -> Floats:
    """Scores whose best valid path has the spans of each token's best tag: a stray I trades places with its B."""
    chosen = scores.argmax(axis=1)
    stray = np.flatnonzero(~legal_steps(scores.shape[1])[on_token_before(chosen, offsets, 0), chosen])
    inside = chosen[stray]
    scores[stray, inside - 1], scores[stray, inside] = scores[stray, inside], scores[stray, inside - 1]
    return scores


def finite(scores: Floats) -> Floats:
    if not np.isfinite(scores).all():
        raise BayesseqError("the network's scores overflowed. Set BAYESSEQ_FLOAT32=1, or try another --seed.")
    return scores
