"""What the chain asks of each kind of evidence, and the sweep that combines them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from bayesseq.core.arrays import Floats, Ints
from bayesseq.dataset.blocks import Block, Layout
from bayesseq.kernels.chain import Posterior, forward_backward
from bayesseq.support import threads

T = TypeVar("T")


class Evidence:
    """A likelihood for each token's hidden tag. Only `add_scores` is needed if it has nothing to learn."""

    def add_scores(self, block: Block, scores: Floats) -> None:
        """Add the expected log likelihood to `scores`, [token, tag]."""
        raise NotImplementedError

    def collect(self, block: Block, marginals: Floats) -> None:
        """Add the block's expected counts, given `marginals`, [token, tag], to those collected so far."""

    def begin(self) -> None:
        """Start collecting afresh, in new arrays."""

    def collected(self) -> Any:
        """The counts so far, as an array or a tuple of arrays that can be added to others."""
        return 0

    def absorb(self, statistics: Any) -> None:
        """Add what another copy `collected`."""

    def update(self) -> None:
        """Refit to the counts collected, and start collecting afresh."""

    def tables(self) -> dict[str, Any]:
        """The Dirichlets that are learned, by name."""
        return {}

    def arrays(self) -> dict[str, np.ndarray]:
        """What is learned besides the tables."""
        return {}

    def penalty(self) -> float:
        """What that costs the ELBO."""
        return 0.0


class RecordEvidence(Evidence):
    """Evidence about a record as a whole. It has no scores, and conditions the chain that the others give."""

    def add_scores(self, block: Block, scores: Floats) -> None:
        pass

    def condition(self, block: Block, scores: Floats, steps: Floats) -> Posterior:
        """The block's posterior given this evidence too. The next two methods are about the block last given."""
        raise NotImplementedError

    def conditioned_tokens(self) -> Iterable[slice]:
        """The tokens of each record that it bears on."""
        raise NotImplementedError

    def revise(self, scores: Floats, steps: Floats, spans: tuple[Ints, Ints, Ints], probabilities: Floats) -> None:
        """Overwrite the probabilities of those `spans` (starts, ends, types) that lie in such records."""
        raise NotImplementedError


def record_evidence(evidence: Iterable[Evidence]) -> RecordEvidence | None:
    return next((part for part in evidence if isinstance(part, RecordEvidence)), None)


def block_posterior(
    block: Block, evidence: Sequence[Evidence], steps: Floats, *, spans: bool = False
) -> tuple[Floats, Posterior]:
    """A block's scores, and its posterior under all the evidence."""
    scores, whole = block_scores(block, evidence, len(steps)), record_evidence(evidence)
    if whole:
        return scores, whole.condition(block, scores, steps)
    return scores, forward_backward(scores, steps, block.offsets, spans=spans)


class Gold(Evidence):
    """Known tags, as a hard constraint."""

    def add_scores(self, block: Block, scores: Floats) -> None:
        if len(block.gold_token):
            kept = scores[block.gold_token, block.gold_tag]
            scores[block.gold_token] = -np.inf
            scores[block.gold_token, block.gold_tag] = kept
            scores[block.closed, 2::2] = -np.inf


class FixedScores(Evidence):
    """Log likelihoods that were worked out elsewhere, [token, tag] for the whole corpus."""

    def __init__(self, scores: Floats) -> None:
        self.scores = scores

    def add_scores(self, block: Block, scores: Floats) -> None:
        scores += self.scores[block.tokens]


class Tempered(Evidence):
    """Other evidence, raised to a power."""

    def __init__(self, evidence: Sequence[Evidence], power: float) -> None:
        self.evidence, self.power = evidence, power

    def add_scores(self, block: Block, scores: Floats) -> None:
        own = block_scores(block, self.evidence, scores.shape[1])
        own *= self.power
        scores += own


def all_scores(layout: Layout, evidence: Sequence[Evidence]) -> Floats:
    """[token, tag]: the sum of every piece of evidence, for the whole corpus."""
    return np.concatenate([block_scores(block, evidence, layout.corpus.schema.n_tags) for block in layout.blocks])


def block_scores(block: Block, evidence: Iterable[Evidence], n_tags: int) -> Floats:
    """[token, tag]: the sum of every piece of evidence."""
    scores = np.zeros((block.n_tokens, n_tags))
    for part in evidence:
        part.add_scores(block, scores)
    return scores


@dataclass(frozen=True, eq=False)
class Sweep:
    """One pass of forward-backward on `evidence`, from which `learners` collect their counts.

    Tokens that are not gold count only `doubt` times.
    """

    steps: Floats
    evidence: Sequence[Evidence]
    learners: Sequence[Evidence]
    doubt: float = 1.0

    def __call__(self, blocks: Iterable[Block]) -> tuple[float, Floats]:
        """log Z and the expected step counts, [previous tag, tag]. Counts are added in the order of the blocks."""
        log_z, step_counts = 0.0, np.zeros_like(self.steps)
        for block, posterior in each_block(self._posterior, blocks, self.evidence):
            for learner in self.learners:
                learner.collect(block, posterior.marginals)
            log_z += float(posterior.log_z.sum())
            step_counts += posterior.step_counts
        return log_z, step_counts

    def _posterior(self, block: Block) -> tuple[Block, Posterior]:
        posterior = block_posterior(block, self.evidence, self.steps)[1]
        if self.doubt < 1:
            posterior.marginals[np.delete(np.arange(block.n_tokens), block.gold_token)] *= self.doubt
        return block, posterior

    def statistics(self, blocks: Iterable[Block]) -> tuple[Any, ...]:
        """The sufficient statistics of some of the blocks, which add up. Nothing here is changed."""
        copies = {part: copy.copy(part) for part in (*self.evidence, *self.learners)}
        learners = [copies[part] for part in self.learners]
        for learner in learners:
            learner.begin()
        totals = Sweep(self.steps, [copies[part] for part in self.evidence], learners, self.doubt)(blocks)
        return *totals, *(learner.collected() for learner in learners)

    def absorb(self, statistics: tuple[Any, ...]) -> tuple[float, Floats]:
        """Given those of all the blocks, do what the sweep itself would have done."""
        log_z, step_counts, *collected = statistics
        for learner, own in zip(self.learners, collected, strict=True):
            learner.absorb(own)
        return log_z, step_counts


def afresh(evidence: Iterable[Evidence]) -> list[Evidence]:
    """The same, for use beside other threads."""
    return [copy.copy(part) if isinstance(part, RecordEvidence) else part for part in evidence]


def each_block(work: Callable[[Block], T], blocks: Iterable[Block], evidence: Sequence[Evidence]) -> Iterator[T]:
    """On threads, unless there is evidence about whole records, which remembers the block that it last saw."""
    return map(work, blocks) if record_evidence(evidence) else threads.in_order(work, blocks)
