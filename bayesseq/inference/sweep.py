"""The one routine that combines the factors on a block, and the pass that a fit makes with it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from bayesseq.core.arrays import Floats, InPlay
from bayesseq.dataset.blocks import Block, Layout
from bayesseq.inference.factors.base import Factor, Inferred, RecordFactor
from bayesseq.kernels.chain import forward_backward
from bayesseq.support import threads

T = TypeVar("T")


def record_factor(factors: Iterable[Factor]) -> RecordFactor | None:
    return next((factor for factor in factors if isinstance(factor, RecordFactor)), None)


def over_blocks(work: Callable[[Block], T], blocks: Iterable[Block], factors: Iterable[Factor]) -> Iterator[T]:
    """On threads, unless a factor goes record by record. That holds the interpreter's lock, and threads slow it."""
    return map(work, blocks) if record_factor(factors) else threads.in_order(work, blocks)


def narrowed(block: Block, factors: Iterable[Factor]) -> Block:
    """The block with the types that a factor leaves in play."""
    in_play = _in_play(block, factors)
    return block if in_play is block.in_play else replace(block, in_play=in_play)


def _in_play(block: Block, factors: Iterable[Factor]) -> InPlay | None:
    return next(filter(None, (factor.in_play(block) for factor in factors)), None)


def block_scores(block: Block, factors: Iterable[Factor], n_tags: int) -> Floats:
    """[token, tag]: the sum of every factor's scores."""
    scores = np.zeros((block.n_tokens, n_tags))
    for factor in factors:
        factor.add_scores(block, scores)
    return scores


def all_scores(layout: Layout, factors: Sequence[Factor]) -> Floats:
    """The same for a whole shard."""
    return np.concatenate([block_scores(block, factors, layout.corpus.schema.n_tags) for block in layout.blocks])


def infer(
    block: Block, factors: Sequence[Factor], steps: Floats, *, spans: bool = False, counting: bool = False
) -> Inferred:
    """`spans` and `counting` ask for what span probabilities and the transitions' update need."""
    if whole := record_factor(factors):
        return whole.condition(block, block_scores(block, factors, len(steps)), steps)
    scores = block_scores(block := narrowed(block, factors), factors, len(steps))
    posterior = forward_backward(scores, steps, block.offsets, spans=spans, counting=counting, in_play=block.in_play)
    return Inferred(block, scores, posterior)


class FixedScores(Factor):
    """Log likelihoods that were worked out elsewhere, [token, tag] for the whole corpus."""

    def __init__(self, scores: Floats) -> None:
        self.scores = scores

    def add_scores(self, block: Block, scores: Floats) -> None:
        scores += self.scores[block.tokens]


class Tempered(Factor):
    """Other evidence, raised to a power."""

    def __init__(self, evidence: Sequence[Factor], power: float) -> None:
        self.evidence, self.power = evidence, power

    def in_play(self, block: Block) -> InPlay | None:
        return _in_play(block, self.evidence)

    def add_scores(self, block: Block, scores: Floats) -> None:
        own = block_scores(block, self.evidence, scores.shape[1])
        own *= self.power
        scores += own


@dataclass(frozen=True, eq=False)
class Sweep:
    """One pass of forward-backward on `evidence`, from which `learners` collect their counts. It changes neither.

    Tokens that are not gold count only `doubt` times.
    """

    steps: Floats
    evidence: Sequence[Factor]
    learners: Sequence[Factor]
    doubt: float = 1.0
    counts_steps: bool = True

    def __call__(self, blocks: Iterable[Block]) -> tuple[Any, ...]:
        """log Z, the expected step counts, and each learner's totals. They are added in the order of the blocks."""
        log_z, step_counts, whole = 0.0, np.zeros_like(self.steps), record_factor(self.evidence)
        counts = [(learner, learner.new_counts()) for learner in self.learners]
        for inferred in over_blocks(self._infer, blocks, self.evidence):
            for learner, own in counts:
                learner.collect(inferred.block, inferred.posterior.marginals, own)
                if whole and learner is whole:
                    whole.collect_conditioned(inferred, own)
            log_z += float(inferred.posterior.log_z.sum())
            step_counts += inferred.posterior.step_counts
        return log_z, step_counts, *(learner.totals(own) for learner, own in counts)

    def _infer(self, block: Block) -> Inferred:
        inferred = infer(block, self.evidence, self.steps, counting=self.counts_steps)
        if self.doubt < 1:
            inferred.posterior.marginals[np.delete(np.arange(block.n_tokens), block.gold_token)] *= self.doubt
        return inferred
