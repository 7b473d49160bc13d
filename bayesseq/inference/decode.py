"""From evidence to the consensus: the most probable valid tags, and each span's probability."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from bayesseq.core.arrays import Floats, Ints, normalised
from bayesseq.core.labelling import Labelling, spans_of
from bayesseq.dataset.blocks import Block, Layout
from bayesseq.inference.evidence import Evidence, Tempered, block_posterior, each_block, record_evidence
from bayesseq.kernels.chain import Posterior, span_probabilities, viterbi
from bayesseq.kernels.thresholds import spans_above
from bayesseq.support import progress

_TIE = 1e-7
_OVERRULE = 1e5


def tie_breaker(n_tags: int) -> Floats:
    """[tag]: a bonus too small to beat a real difference.

    Of equally good taggings it picks an entity over O, going on with a span over opening a new one,
    and then the type that is first by name.
    """
    rank = (np.arange(n_tags) - 1) // 2 / n_tags
    bonus = _TIE * (2 - np.arange(n_tags) % 2 - rank / 2)
    bonus[0] = 0
    return bonus


class Decoder:
    """The posterior that `evidence` and legal `steps` give on a corpus, worked out a block at a time.

    `kept` is [token]: a tag that the consensus must keep unless gold forbids it, or -1. It does not
    change any probability.
    """

    def __init__(
        self,
        layout: Layout,
        steps: Floats,
        evidence: Sequence[Evidence],
        kept: Ints | None = None,
        temperature: float = 1.0,
    ) -> None:
        """The chain is raised to the power `temperature`, which changes its probabilities and not its best path."""
        self.layout, self.steps, self.evidence, self.kept = layout, temperature * steps, evidence, kept
        if temperature != 1:
            self.evidence = [Tempered(evidence, temperature), *filter(None, [record_evidence(evidence)])]

    def posteriors(self) -> Iterator[tuple[Block, Floats, Posterior]]:
        """Each block, with its scores and its posterior."""
        return each_block(self._posterior, self.layout.blocks, self.evidence)

    def _posterior(self, block: Block) -> tuple[Block, Floats, Posterior]:
        return block, *block_posterior(block, self.evidence, self.steps, spans=True)

    def marginals(self) -> Floats:
        """[token, tag] for the whole corpus."""
        result = np.empty((self.layout.corpus.n_tokens, len(self.steps)))
        for block, _, posterior in self.posteriors():
            result[block.tokens] = normalised(posterior.marginals)
        return result

    def path(self) -> Ints:
        """[token]: the consensus tags of the whole corpus."""
        return np.concatenate([self._path(*each) for each in self.posteriors()])

    def decode(self, threshold: float | None = None) -> Labelling:
        """The spans of the best path, or else those whose probability reaches `threshold`."""
        blocks = self.layout.blocks
        found = each_block(partial(self._spans, threshold=threshold), blocks, self.evidence)
        parts = list(progress.track(found, "Decoding", len(blocks)))
        return Labelling(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def _spans(self, block: Block, threshold: float | None) -> tuple[Ints, Ints, Ints, Floats]:
        _, scores, posterior = self._posterior(block)
        starts, ends, types = spans_of(self._path(block, scores, posterior))
        probability = span_probabilities(posterior, starts, ends, types)
        if whole := record_evidence(self.evidence):
            whole.revise(scores, self.steps, (starts, ends, types), probability)
        if threshold is not None:
            likely = probability >= threshold
            found = (starts[likely], ends[likely], types[likely], probability[likely])
            starts, ends, types, probability = found if whole else spans_above(posterior, threshold)
        return starts + block.tokens.start, ends + block.tokens.start, types, probability

    def _path(self, block: Block, scores: Floats, posterior: Posterior) -> Ints:
        """Where evidence about a whole record leaves no chain, it is the valid path with the largest marginals."""
        path = self._best(block, scores, self.steps)
        if whole := record_evidence(self.evidence):
            logs = np.where(np.isfinite(scores), np.log(np.maximum(posterior.marginals, 1e-300)), -np.inf)
            by_marginals = self._best(block, logs, np.where(np.isfinite(self.steps), 0, -np.inf))
            for tokens in whole.conditioned_tokens():
                path[tokens] = by_marginals[tokens]
        return path

    def _best(self, block: Block, scores: Floats, steps: Floats) -> Ints:
        scores = scores + tie_breaker(len(self.steps))
        if self.kept is not None:
            kept = self.kept[block.tokens, None]
            held = np.flatnonzero(kept >= 0)
            scores[held] -= _OVERRULE * (kept[held] != np.arange(len(self.steps)))
            # A kept span must also end where it does: the token after it may not go on with it.
            last = np.flatnonzero((kept[:-1, 0] > 0) & (kept[1:, 0] < 0))
            scores[last + 1, kept[last, 0] + kept[last, 0] % 2] -= _OVERRULE
        return viterbi(scores, steps, block.offsets)
