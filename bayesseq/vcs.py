"""Variational combined supervision: a tagger trained on the consensus joins the crowd as one more source.

The tagger is refitted as the loop runs, so the ELBO is no longer sure to rise from one round to the next.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats, coverage
from bayesseq.core.labelling import spans_of
from bayesseq.dataset.corpus import Corpus
from bayesseq.dataset.dataset import Dataset
from bayesseq.dataset.sampling import sample_of
from bayesseq.inference.factors.soft_source import SoftSource
from bayesseq.inference.model import Model
from bayesseq.inference.tagging import Blend, Tagging
from bayesseq.inference.vb import History
from bayesseq.kernels.chain import viterbi
from bayesseq.support import progress
from bayesseq.support.errors import UsageError
from bayesseq.support.options import choose, whole_number
from bayesseq.taggers.choosing import TaggerChoice, TaggerOptions, tagger_to_fit
from bayesseq.taggers.cross_fitting import (
    copy_of,
    folds,
    one_of_many,
    out_of_fold,
    train_on,
    training_targets,
    words_of,
)
from bayesseq.taggers.protocol import Opinion, flat_probabilities, forget

METHODS = ("cross-fit", "paper")
SAMPLE_TOKENS = 250_000
"""What the taggers learn from where the input lies on disk."""
_ROUNDS = {"cross-fit": 3, "paper": 5}
_AGREEMENTS = (0.5, 0.8)
"""A tagger's trust rises between these two values of its F1 against the sources' consensus, on unseen records."""
_LEADS = (1.0, 1.1)
"""And between these values of `_lead`. One that is no better than another source would only bring their errors back."""
_HEAD_START = 10
"""Marks that count as foreseen by the tagger and missed by the sources, so that a few shared records decide nothing."""
_LEAST_TRUST = 0.05
"""Less counts as none, since it would not repay the time of more rounds."""
_CROWD_ALONE = 0.3
_SETTLED = 1e-3
"""The paper's loop has converged when fewer than this share of the tags change."""


@dataclass(frozen=True)
class Vcs:
    """How to run the loop. `tagger` itself is never changed: copies of it are trained."""

    tagger: Any
    method: str
    rounds: int | None
    seed: int

    def fit(self, model: Model, data: Dataset, *, teach: bool = False) -> Model:
        """Go on from `model`, which was fitted to `data` without a tagger; and blind, if gold is to `teach` it."""
        if not data.store.in_memory:
            return self._on_a_sample(model, data, teach)
        rounds = self.rounds or _ROUNDS[self.method]
        with progress.task("Rounds with the tagger", rounds) as advance:
            if self.method == "paper":
                return self._as_published(model, data, rounds, advance)
            model, tagging = self._cross_fitted(model, data, rounds, advance)
            model = model.taught(data) if teach else model
            return replace(model, tagging=replace(tagging, make_tagger=self._final_tagger(model, data)))

    def _on_a_sample(self, model: Model, data: Dataset, teach: bool) -> Model:
        """The loop runs on a part of the shards. The sources' tables stay those of the whole."""
        sample, records = sample_of(data, SAMPLE_TOKENS, self.seed)
        looped = self.fit(model, sample, teach=teach)
        assert looped.tagging is not None
        tables = {name: own for name, own in model.learned.items() if name.endswith((".rows", ".counts", ".anchor"))}
        forget(tagger := looped.tagging.make_tagger())
        tagging = replace(looped.tagging, make_tagger=lambda: tagger, sampled=(data.name, records))
        return replace(model, learned={**looped.learned, **tables}, tagging=tagging)

    def _cross_fitted(
        self, model: Model, data: Dataset, rounds: int, advance: progress.Advance
    ) -> tuple[Model, Tagging]:
        """The model with the folds' opinion, unless that earned no trust; and how its tagger is to be weighed.

        Each round has folds of its own, and its predictions are averaged with those before. The taggers learn
        tags and not their probabilities, which blur the edges of long spans.
        """
        corpus = data.whole().corpus
        current, blend, opinion = model, None, None
        history = History(list(model.history.elbo))
        for number in range(rounds):
            targets = training_targets(corpus, current.decoder(data).lesson())
            latest = out_of_fold(one_of_many(self.tagger), corpus, targets, folds(corpus, self.seed + number))
            opinion = latest if opinion is None else opinion.joined(latest)
            blend = blend or _blend_for(model, data, opinion)
            if blend.stands_in:
                return model, Tagging(blend)
            # Each round starts from the crowd's own fit, so that the rounds do not add up to a long, drifting one.
            learned = _refit(model, data, opinion.probabilities, history, sequential=False)
            current = replace(
                model, learned=learned, history=history, tagging=Tagging(blend, predicted=(corpus, opinion))
            )
            current = replace(current, learned=model.recipe.revised(current, data))
            advance(1)
        assert current.tagging is not None
        return current, current.tagging

    def _final_tagger(self, model: Model, data: Dataset) -> Callable[[], Any]:
        """What gives a tagger of the whole consensus. It is trained now only if some records wait for its labels."""
        corpus = data.whole().corpus

        @cache
        def trained() -> Any:
            targets = training_targets(corpus, model.decoder(data).lesson())
            return train_on(copy_of(self.tagger), corpus, targets, np.arange(corpus.n_records))

        if corpus.is_unlabelled.any():
            trained()
        return trained

    def _as_published(self, model: Model, data: Dataset, rounds: int, advance: progress.Advance) -> Model:
        """Algorithm 1 of the paper: one iteration, hard labels, one tagger that predicts what it was trained on."""
        corpus, n_tags = data.whole().corpus, data.schema.n_tags
        tagger, everything = copy_of(self.tagger), np.arange(corpus.n_records)
        history, blend = History(list(model.history.elbo)), Blend(crowd=1, tagger=0, sequential=True)
        predicted = np.full((corpus.n_tokens, n_tags), 1 / n_tags)
        current, path = model, None
        for _ in range(rounds + 1):
            learned = _refit(current, data, predicted, history, sequential=True)
            tagging = Tagging(blend, lambda: tagger, (corpus, Opinion.from_probabilities(predicted)))
            current = replace(model, learned=learned, history=history, tagging=tagging)
            path, before = current.decoder(data).path(), path
            if before is not None and (path != before).sum() <= _SETTLED * len(path):
                history.stopped = "converged"
            if history.stopped == "converged" or history.iterations > model.history.iterations + rounds:
                break
            train_on(tagger, corpus, training_targets(corpus, path), everything)
            predicted = flat_probabilities(tagger, words_of(corpus, everything), n_tags)
            advance(1)
        return current


def make_vcs(
    tagger: TaggerChoice | None, method: str, rounds: int | None, options: TaggerOptions, *, can_join: bool
) -> Vcs | None:
    """Check a user's choices. Without a tagger there is no loop, and none of its options may be given."""
    method = choose("VCS method", method, METHODS)
    if tagger is None:
        options.only((), "a fit without --tagger")
        if method != METHODS[0] or rounds is not None:
            raise UsageError("--vcs and --rounds are for a tagger in the loop. Add --tagger.")
        return None
    if not can_join:
        raise UsageError(
            "a tagger can join a named model that learns its sources, not a vote or a program of your own. "
            "Aggregate without it, and then run `bayesseq train` on the consensus."
        )
    rounds = None if rounds is None else whole_number("--rounds", rounds)
    return Vcs(tagger_to_fit(tagger, options), method, rounds, options.seed)


def _blend_for(model: Model, data: Dataset, opinion: Opinion) -> Blend:
    """The weights for a tagger whose first `opinion` this is. Later ones depart from the sources on purpose."""
    corpus, full = data.whole().corpus, model.recipe.with_tagger
    paths = model.decoder(data).path(), viterbi(opinion.scores, opinion.steps, corpus.offsets)
    found = (zip(*spans_of(path), strict=True) for path in paths)
    theirs, its = ({span for span in spans if corpus.judges[span[0]]} for spans in found)
    agreement = 2 * len(theirs & its) / max(1, len(theirs) + len(its))
    lead = _lead(corpus, model.recipe.witnesses(model.learned, data), paths[1] > 0)
    trust = float(np.interp(agreement, _AGREEMENTS, (0, 1)) * np.interp(lead, _LEADS, (0, 1)))
    trust *= trust >= _LEAST_TRUST
    return Blend(_CROWD_ALONE + trust * (full.crowd - _CROWD_ALONE), trust * full.tagger)


def _lead(corpus: Corpus, is_heard: np.ndarray, is_marked: np.ndarray) -> float:
    """How well a tagger that marked these tokens foresees a source's marks, over how well another source does.

    Both are an F1 on the tokens that several heard sources judged, whatever the type, as tag sets may differ.
    """
    heard = is_heard[corpus.pair_source]
    marks, gaps = (
        coverage(each.start[heard[each.pair]], each.end[heard[each.pair]], corpus.n_tokens)
        for each in (corpus.spans, corpus.gaps)
    )
    judges = np.repeat(np.bincount(corpus.pair_record[heard], minlength=corpus.n_records), corpus.lengths) - gaps
    marks, judges, is_marked = (each[judges > 1] for each in (marks, judges, is_marked))
    its = (2 * (marks @ is_marked) + _HEAD_START) / (marks.sum() + judges @ is_marked + _HEAD_START)
    return its * (marks @ (judges - 1) + _HEAD_START) / max(1, marks @ (marks - 1))


def _refit(
    model: Model, data: Dataset, predicted: Floats, history: History, *, sequential: bool
) -> dict[str, np.ndarray]:
    """The tables after one iteration from `model`'s, with `predicted` as one more source."""
    assembly = model.assemble(data.labelled())
    source = SoftSource(predicted[~data.whole().corpus.is_unlabelled], model.learned, sequential=sequential)
    for name, table in assembly.tables().items():
        if f"{name}.anchor" in model.learned:
            table.hold(model.learned[f"{name}.anchor"])
    assembly.evidence.insert(0, source)
    assembly.collect()
    assembly.update()
    history.elbo.append(assembly.collect() - assembly.kl())
    return assembly.learned()
