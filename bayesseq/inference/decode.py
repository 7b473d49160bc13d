"""From evidence to the consensus: the most probable valid tags, and each span's probability."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats, Ints, normalised
from bayesseq.core.labelling import Labelling, Spans, spans_of
from bayesseq.core.tags import any_legal
from bayesseq.dataset.blocks import Block, Layout
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.agreement import Keeper
from bayesseq.inference.factors.base import Factor, Inferred
from bayesseq.inference.sweep import Tempered, infer, over_blocks, record_factor
from bayesseq.kernels.chain import span_probabilities, viterbi
from bayesseq.kernels.thresholds import candidates_above, spans_above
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


def with_ties_broken(scores: Floats) -> Floats:
    """A copy. Broadcasting over a few tags would take several times as long."""
    broken = np.tile(tie_breaker(scores.shape[1]), (len(scores), 1))
    broken += scores
    return broken


class Decoder:
    """The posterior that `evidence` and legal `steps` give on a dataset, worked out a block at a time.

    The `keeper` names tags that the consensus must keep unless gold forbids it. It changes no probability.
    """

    def __init__(
        self, data: Dataset, steps: Floats, evidence: Sequence[Factor], keeper: Keeper, temperature: float
    ) -> None:
        """The chain is raised to the power `temperature`, which changes its probabilities and not its best path."""
        self.data, self.steps, self.evidence, self.keeper = data, temperature * steps, evidence, keeper
        self.by_record = record_factor(evidence)
        if temperature != 1:
            self.evidence = [Tempered(evidence, temperature), *filter(None, [self.by_record])]

    @property
    def layout(self) -> Layout:
        return self.data.whole()

    def on(self, shard: int) -> "Decoder":
        """The one for this shard's blocks."""
        return self

    def posteriors(self, layout: Layout) -> Iterator[Inferred]:
        return over_blocks(self.infer, layout.blocks, self.evidence)

    def infer(self, block: Block) -> Inferred:
        return infer(block, self.evidence, self.steps, spans=True)

    def lesson(self) -> Ints:
        """[token]: what a tagger should learn of the whole corpus. Here it is the chain's best path."""
        return np.concatenate([self._path(each, None) for each in self.posteriors(self.layout)])

    def tag_probabilities(self, inferred: Inferred) -> Floats:
        """[token, tag]: what is reported for a block."""
        return normalised(inferred.posterior.marginals)

    def path(self) -> Ints:
        """[token]: the consensus tags of the whole corpus."""
        return self.decode(self.layout)[0].path(self.layout.corpus.n_tokens)

    def options(self, inferred: Inferred, least: float) -> Spans:
        """The spans, overlaps and all, to which it may give a probability of `least` or more though no source did."""
        return candidates_above(inferred.posterior, least)[:3]

    @property
    def plain(self) -> "Decoder":
        """The one that weighs the evidence, if this one only amends what that says."""
        return self

    def before_gold(self) -> "Decoder | None":
        """The same without what gold taught it, if that can be taken apart."""
        return None

    def without_gold(self, records: Ints) -> "Decoder":
        """The same without what the gold of these records taught it, for one that has a `before_gold`."""
        return self

    def reported(self, inferred: Inferred, spans: Spans, probability: Floats) -> Floats:
        """What is reported for `spans` (starts, ends, types) that have this `probability` in the posterior."""
        return probability

    def decode(self, layout: Layout, threshold: float | None = None) -> tuple[Labelling, set[tuple[int, str]]]:
        """A shard's best spans, or else those that reach `threshold`; and each repair with its record."""
        work = partial(self._spans, self.keeper.tags(layout.corpus), threshold)
        found = over_blocks(work, layout.blocks, self.evidence)
        *columns, repairs = zip(*progress.track(found, "Decoding", len(layout.blocks)), strict=True)
        return Labelling(*map(np.concatenate, columns)), set(chain.from_iterable(repairs))

    def _spans(self, kept: Ints | None, threshold: float | None, block: Block) -> tuple[Any, ...]:
        inferred = self.infer(block)
        (starts, ends, types), probability = self.choose(
            inferred, threshold, None if kept is None else kept[block.tokens]
        )
        repairs = [(block.records.start + record, what) for what, record in inferred.repairs()]
        return starts + block.tokens.start, ends + block.tokens.start, types, probability, repairs

    def choose(
        self, inferred: Inferred, threshold: float | None = None, kept: Ints | None = None
    ) -> tuple[Spans, Floats]:
        """A block's spans, with their probabilities. `kept` is what the keeper says of its tokens."""
        starts, ends, types = spans_of(self._path(inferred, kept))
        probability = span_probabilities(inferred.posterior, starts, ends, types)
        inferred.revise(self.steps, (starts, ends, types), probability)
        if threshold is not None:
            likely = probability >= threshold
            found = (starts[likely], ends[likely], types[likely], probability[likely])
            starts, ends, types, probability = found if self.by_record else spans_above(inferred.posterior, threshold)
        return (starts, ends, types), probability

    def _path(self, inferred: Inferred, kept: Ints | None) -> Ints:
        """Where evidence about a whole record leaves no chain, it is the valid path with the largest marginals."""
        block, scores = inferred.block, inferred.scores
        path = self._best(block, scores, self.steps, kept)
        if self.by_record:
            logs = np.where(np.isfinite(scores), np.log(np.maximum(inferred.posterior.marginals, 1e-300)), -np.inf)
            by_marginals = self._best(block, logs, any_legal(len(self.steps)), kept)
            for tokens in inferred.conditioned():
                path[tokens] = by_marginals[tokens]
        return path

    def _best(self, block: Block, scores: Floats, steps: Floats, kept: Ints | None) -> Ints:
        scores = with_ties_broken(scores)
        if kept is not None:
            kept = kept[:, None]
            held = np.flatnonzero(kept >= 0)
            scores[held] -= _OVERRULE * (kept[held] != np.arange(len(self.steps)))
            # A kept span must also end where it does: the token after it may not go on with it.
            last = np.flatnonzero((kept[:-1, 0] > 0) & (kept[1:, 0] < 0))
            scores[last + 1, kept[last, 0] + kept[last, 0] % 2] -= _OVERRULE
        return viterbi(scores, steps, block.offsets, block.in_play)
