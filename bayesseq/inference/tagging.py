"""A tagger as a part of a model: how what it says is weighed against the other factors."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats, Ints, expand
from bayesseq.dataset.blocks import Block
from bayesseq.dataset.corpus import Corpus
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.factors.base import Factor, Learned
from bayesseq.inference.factors.gold import Gold
from bayesseq.inference.factors.soft_source import SoftSource
from bayesseq.inference.sweep import block_scores, record_factor
from bayesseq.support.errors import UsageError
from bayesseq.support.memory import Last
from bayesseq.taggers.cross_fitting import words_of
from bayesseq.taggers.protocol import Opinion, forget, safe_log

_TAGGING = threading.RLock()
"""The threads of a Dask worker share one tagger, which need not be safe for that."""


@dataclass(frozen=True)
class Blend:
    """The consensus is the model's posterior to the power `crowd`, times the tagger's to the power `tagger`."""

    crowd: float = 0.3
    tagger: float = 0.7
    sequential: bool = False
    """Whether the tagger's table is `seq`, as in the paper's loop, or `cm`."""

    @property
    def stands_in(self) -> bool:
        """Whether the tagger earned no trust, and so speaks only where no source judged."""
        return not (self.tagger or self.sequential)


class StandIn(Factor):
    """On tokens that no source judged, its scores replace those of the factors before it, but for tags ruled out.

    There the model's word counts would only blur a tagger.
    """

    def __init__(self, scores: Floats) -> None:
        self.scores = scores

    def add_scores(self, block: Block, scores: Floats) -> None:
        is_ruled_out = np.isinf(scores[block.unjudged])
        scores[block.unjudged] = np.where(is_ruled_out, -np.inf, self.scores[block.tokens][block.unjudged])


class Whole(Factor):
    """Other evidence with every type in play, since a tagger may find any."""

    def __init__(self, evidence: list[Factor]) -> None:
        self.evidence = evidence

    def add_scores(self, block: Block, scores: Floats) -> None:
        scores += block_scores(block, self.evidence, scores.shape[1])


class Blended(Factor):
    def __init__(self, evidence: list[Factor], opinion: Opinion, blend: Blend) -> None:
        self.evidence, self.opinion, self.blend = evidence, opinion, blend

    def add_scores(self, block: Block, scores: Floats) -> None:
        scores += self.blend.crowd * block_scores(block, self.evidence, scores.shape[1])
        if self.blend.tagger:
            scores += self.blend.tagger * self.opinion.scores[block.tokens]


def _no_tagger() -> Any:
    raise UsageError("this model was saved with a tagger of your own. Load that, and pass it as tagger=.")


@dataclass(frozen=True, eq=False)
class Tagging:
    blend: Blend
    make_tagger: Callable[[], Any] = _no_tagger
    """Gives the same tagger each time. A fit's is trained on the whole consensus when it is first asked for."""
    predicted: tuple[Corpus, Opinion] | None = None
    """The corpus of the fit, with what the taggers in the loop said about it."""
    sampled: tuple[str, Ints] | None = None
    """If that corpus was a sample: the `name` of its dataset, and its records' numbers there."""
    _last: Last[Opinion] = field(default_factory=Last, init=False)

    def opinion(self, corpus: Corpus) -> Opinion:
        """The tagger's, on the records where it has a say and those in the loop gave none. The rest is flat."""

        def predict() -> Opinion:
            records, n_tags = np.arange(corpus.n_records), corpus.schema.n_tags
            if self.blend.stands_in:
                records = np.unique(corpus.record_of(np.flatnonzero(corpus.judges == 0)))
            elif self._in_loop(corpus):
                records = corpus.unlabelled
            tagger = self.make_tagger()
            with _TAGGING:
                said = Opinion.of(tagger, words_of(corpus, records), n_tags)
                forget(tagger)
            flat = np.full((corpus.n_tokens, n_tags), 1 / n_tags)
            whole = Opinion(flat, np.zeros_like(flat), said.steps)
            tokens = expand(corpus.offsets[records], corpus.offsets[records + 1])
            whole.probabilities[tokens], whole.scores[tokens] = said.probabilities, said.scores
            return whole

        return self._last.get(corpus, predict)

    def _in_loop(self, corpus: Corpus) -> Opinion | None:
        return self.predicted[1] if self.predicted and self.predicted[0] is corpus else None

    def blended(self, assembly: Assembly, learned: Learned) -> tuple[Floats, list[Factor], float]:
        """The steps and the evidence of `assembly` and the tagger together, and their temperature."""
        corpus, blend = assembly.data.whole("a tagger").corpus, self.blend
        plain = assembly.transitions.legal_steps()
        if blend.stands_in and corpus.judges.all():
            return plain, assembly.evidence, assembly.temperature
        opinion = self._in_loop(corpus) or self.opinion(corpus)
        if blend.stands_in:
            stand_in = StandIn(safe_log(opinion.probabilities) / assembly.temperature)
            return (
                plain,
                [Whole(assembly.evidence), *filter(None, [record_factor(assembly.evidence)]), stand_in],
                assembly.temperature,
            )
        source = SoftSource(opinion.probabilities, learned, sequential=blend.sequential)
        steps = blend.crowd * plain + (blend.tagger * opinion.steps if blend.tagger else 0)
        alone = None if blend.sequential else StandIn(safe_log(opinion.probabilities))
        unblended = filter(None, [alone, Gold(), record_factor(assembly.evidence)])
        return steps, [Blended([source, *assembly.evidence], opinion, blend), *unblended], 1.0
