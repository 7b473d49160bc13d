"""What the chain asks of each kind of evidence, and the sweep that combines them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from bayesseq.corpus import Floats, Ints
from bayesseq.inference.blocks import Block, Layout
from bayesseq.inference.chain import Posterior, forward_backward
from bayesseq.inference.dirichlet import Dirichlets


class Evidence:
    """A likelihood for each token's hidden tag. Only `add_scores` is needed if it has nothing to learn."""

    def add_scores(self, block: Block, scores: Floats) -> None:
        """Add the expected log likelihood to `scores`, [token, tag]."""
        raise NotImplementedError

    def collect(self, block: Block, marginals: Floats) -> None:
        """Add the block's expected counts, given `marginals`, [token, tag], to those collected so far."""

    def update(self) -> None:
        """Refit to the counts collected, and start collecting afresh."""

    def tables(self) -> dict[str, Dirichlets]:
        """What is learned, by name."""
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
        scores += self.power * block_scores(block, self.evidence, scores.shape[1])


def all_scores(layout: Layout, evidence: Sequence[Evidence]) -> Floats:
    """[token, tag]: the sum of every piece of evidence, for the whole corpus."""
    return np.concatenate([block_scores(block, evidence, layout.corpus.schema.n_tags) for block in layout.blocks])


def block_scores(block: Block, evidence: Iterable[Evidence], n_tags: int) -> Floats:
    """[token, tag]: the sum of every piece of evidence."""
    scores = np.zeros((block.n_tokens, n_tags))
    for part in evidence:
        part.add_scores(block, scores)
    return scores


def sweep(
    blocks: Iterable[Block],
    steps: Floats,
    evidence: Sequence[Evidence],
    learners: Sequence[Evidence],
    doubt: float = 1.0,
) -> tuple[float, Floats]:
    """One pass of forward-backward on `evidence`, from which `learners` collect their counts.

    Tokens that are not gold count only `doubt` times. Returns log Z and the expected step counts, [previous tag, tag].
    """
    log_z, step_counts = 0.0, np.zeros_like(steps)
    for block in blocks:
        posterior = block_posterior(block, evidence, steps)[1]
        if doubt < 1:
            posterior.marginals[np.delete(np.arange(block.n_tokens), block.gold_token)] *= doubt
        for learner in learners:
            learner.collect(block, posterior.marginals)
        log_z += float(posterior.log_z.sum())
        step_counts += posterior.step_counts
    return log_z, step_counts
