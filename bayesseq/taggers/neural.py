"""What the neural taggers share: fitting a network to labels, tagging with it, and saving it."""

import math
import os
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from bayesseq.core.arrays import Floats, Ints, longest_first, offsets_of, on_token_before
from bayesseq.core.tags import any_legal, legal_steps, only_legal
from bayesseq.support import progress
from bayesseq.support.devices import pick_device, seeded, to_numpy, torch_threads
from bayesseq.support.json_lines import write_jsonl
from bayesseq.taggers import store
from bayesseq.taggers.network import Body, Network
from bayesseq.taggers.optimiser import Optimiser, finite, room_on, widening
from bayesseq.taggers.protocol import ChainTagger, Sentences, shared_tags
from bayesseq.taggers.targets import Examples, chain_gradient, random_batches

CURVE = "learning-curve.jsonl"
_PREDICT_TOKENS = 4096
_TOKENS_AT_FULL_DECAY = 100_000
"""Weight decay is a prior, so beyond this many tokens its share of each step falls as the data grows."""
_Q_SHARPNESS = 50.0


class NeuralTagger(ChainTagger):
    """A second `fit` goes on from the first, and keeps what it knew about the tags that stay."""

    kind: str

    def __init__(self, *, epochs: float | None = None, device: str = "auto", seed: int = 0) -> None:
        self.epochs, self.device, self.seed = epochs, pick_device(device), seed
        self.network: Network | None = None
        self.curve: list[dict[str, float]] = []
        """One point a round, if it was trained on counts."""
        self.is_one_of_many = False
        """Whether its opinion is to be averaged with others'. On little data it may then train for less."""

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
        with seeded(self.seed, self.device), torch_threads():
            network = self.ready_for(sentences, tags)
            network.body.expect(tags)
            network.train()
            prepared, schedule = network.body.prepare(sentences), network.body.schedule
            items = [prepared[k][start:end] for k, start, end in zip(slot, examples.start, examples.end, strict=True)]
            bounds = (1, 2**62) if self.epochs else (schedule.fewest_steps, schedule.most_steps)
            n_steps = examples.steps_for(self.epochs or schedule.epochs, schedule.batch_tokens, *bounds)
            decay = schedule.weight_decay * min(1, _TOKENS_AT_FULL_DECAY / int(examples.lengths.sum()))
            if self.is_one_of_many and schedule.brief and n_steps == bounds[0] > 1:
                n_steps = examples.steps_for(schedule.brief[0], schedule.batch_tokens, schedule.brief[1], n_steps)
                decay *= math.sqrt(bounds[0] / n_steps)
            wide = widening(self.device, schedule.batch_tokens, n_steps)
            n_steps, generator = n_steps // wide, np.random.default_rng(self.seed)
            optimiser = Optimiser(network, n_steps, widening=wide, weight_decay=decay)
            batches = random_batches(examples.lengths, schedule.batch_tokens * wide, generator, alike=network.body.pads)
            for batch in progress.track(islice(batches, n_steps), f"Training the {self.kind} tagger", n_steps):
                wanted = [examples.targets[index] for index in batch]
                optimiser.step([items[index] for index in batch], partial(chain_gradient, targets=wanted), wanted)
        return self

    def chain(self, sentences: Sentences) -> tuple[Floats, Floats]:
        self.require_fitted()
        assert self.network is not None
        network, lengths = self.network.eval(), np.array([len(sentence) for sentence in sentences], dtype=np.int64)
        filled, offsets = np.flatnonzero(lengths), offsets_of(lengths)
        items = dict(zip(filled.tolist(), network.body.prepare([sentences[k] for k in filled.tolist()]), strict=True))
        scores = np.empty((offsets[-1], len(self.tags)))
        with torch.no_grad(), torch_threads(), progress.task("Tagging", int(offsets[-1])) as advance:
            for batch in longest_first(lengths, max(_PREDICT_TOKENS, 2 * room_on(self.device))):
                found = finite(to_numpy(network([items[number] for number in batch])))
                for number, part in zip(batch, np.split(found, np.cumsum(lengths[batch])), strict=False):
                    scores[offsets[number] : offsets[number + 1]] = part
                advance(len(found))
        if network.greedy:
            return _as_chosen(_Q_SHARPNESS * scores, offsets), any_legal(len(self.tags))
        return scores, only_legal(to_numpy(network.steps))

    def between(self, earlier: Self, share: float) -> Self:
        mean = deepcopy(earlier)
        assert self.network is not None
        with torch.no_grad():
            for own, later in zip(mean.ready_for([], self.tags).parameters(), self.network.parameters(), strict=True):
                own.lerp_(later, share)
        return mean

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
