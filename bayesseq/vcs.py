"""Variational combined supervision: a tagger trained on the consensus joins the crowd as one more source.

The tagger is refitted as the loop runs, so the ELBO is no longer sure to rise from one round to the next.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, coverage, expand
from bayesseq.core.labelling import spans_of
from bayesseq.dataset.corpus import Corpus
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.factors.soft_source import SoftSource
from bayesseq.inference.model import Model
from bayesseq.inference.tagging import Blend, Tagging
from bayesseq.inference.vb import History
from bayesseq.kernels.chain import viterbi
from bayesseq.support import progress
from bayesseq.support.errors import ProgramError, UsageError
from bayesseq.support.options import choose, whole_number
from bayesseq.taggers.choosing import TaggerChoice, TaggerOptions, tagger_to_fit
from bayesseq.taggers.protocol import Opinion, flat_probabilities

METHODS = ("cross-fit", "paper")
FOLDS = 3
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

    def fit(self, model: Model, data: Dataset) -> Model:
        """Go on from `model`, which was fitted to `data` without a tagger."""
        rounds = self.rounds or _ROUNDS[self.method]
        loop = self._as_published if self.method == "paper" else self._cross_fitted
        with progress.task("Rounds with the tagger", rounds) as advance:
            return loop(model, data, rounds, advance)

    def _cross_fitted(self, model: Model, data: Dataset, rounds: int, advance: progress.Advance) -> Model:
        """A tagger that predicts its own training records echoes their errors, so others predict each fold.

        Each round has folds of its own, and its predictions are averaged with those before. The taggers learn
        tags and not their probabilities, which blur the edges of long spans.
        """
        corpus = data.whole().corpus
        current, blend, opinion = model, None, None
        history = History(list(model.history.elbo))
        for number in range(rounds):
            targets = training_targets(corpus, current.decoder(data).lesson())
            latest = self._out_of_fold(corpus, targets, folds(corpus, self.seed + number))
            opinion = latest if opinion is None else opinion.joined(latest)
            blend = blend or _blend_for(model, data, opinion)
            if blend.stands_in:
                return replace(model, tagging=Tagging(blend, self._final_tagger(model, data)))
            # Each round starts from the crowd's own fit, so that the rounds do not add up to a long, drifting one.
            learned = _refit(model, data, opinion.probabilities, history, sequential=False)
            current = replace(
                model, learned=learned, history=history, tagging=Tagging(blend, predicted=(corpus, opinion))
            )
            current = replace(current, learned=model.recipe.revised(current, data))
            advance(1)
        assert current.tagging is not None
        return replace(current, tagging=replace(current.tagging, make_tagger=self._final_tagger(current, data)))

    def _final_tagger(self, model: Model, data: Dataset) -> Callable[[], Any]:
        """What gives a tagger of the whole consensus. It is trained now only if some records wait for its labels."""
        corpus = data.whole().corpus

        @cache
        def trained() -> Any:
            targets = training_targets(corpus, model.decoder(data).lesson())
            return train_on(self._copy(), corpus, targets, np.arange(corpus.n_records))

        if corpus.is_unlabelled.any():
            trained()
        return trained

    def _out_of_fold(self, corpus: Corpus, targets: list[Floats], fold: Ints) -> Opinion:
        """The folds' taggers learn much the same steps, so their mean stands for all."""
        probabilities, scores = np.empty((2, corpus.n_tokens, corpus.schema.n_tags))
        steps = []
        for number in np.unique(fold).tolist():
            held_out, rest = np.flatnonzero(fold == number), np.flatnonzero(fold != number)
            tagger = train_on(self._copy(), corpus, targets, rest if _any(targets, rest) else held_out)
            opinion = Opinion.of(tagger, _words(corpus, held_out), corpus.schema.n_tags)
            tokens = expand(corpus.offsets[held_out], corpus.offsets[held_out + 1])
            probabilities[tokens], scores[tokens] = opinion.probabilities, opinion.scores
            steps.append(opinion.steps)
        return Opinion(probabilities, scores, np.mean(steps, axis=0))

    def _as_published(self, model: Model, data: Dataset, rounds: int, advance: progress.Advance) -> Model:
        """Algorithm 1 of the paper: one iteration, hard labels, one tagger that predicts what it was trained on."""
        corpus, n_tags = data.whole().corpus, data.schema.n_tags
        tagger, everything = self._copy(), np.arange(corpus.n_records)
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
            predicted = flat_probabilities(tagger, _words(corpus, everything), n_tags)
            advance(1)
        return current

    def _copy(self) -> Any:
        try:
            return copy.deepcopy(self.tagger)
        except (TypeError, copy.Error) as error:
            raise ProgramError(f"the tagger cannot be copied ({error}). Give it a __deepcopy__ method.") from None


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


def folds(corpus: Corpus, seed: int) -> Ints:
    """[record]: its fold. Documents stay whole if there are enough, and the order of the records plays no part."""
    names = [record.doc or record.key for record in corpus.records]
    if len(set(names)) < 2 * FOLDS:
        names = [record.key for record in corpus.records]
    distinct, unit = np.unique(np.array(names, dtype=object), return_inverse=True)
    return (np.random.default_rng(seed).permutation(len(distinct)) % FOLDS)[unit]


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


def training_targets(corpus: Corpus, path: Ints) -> list[Floats]:
    """For each record, [token, tag]. Tokens about which nobody said anything are left open."""
    probabilities = np.eye(corpus.schema.n_tags)[path]
    probabilities[(corpus.judges == 0) & (corpus.gold == OPEN)] = 0
    return [probabilities[start:end] for start, end in pairwise(corpus.offsets.tolist())]


def _any(targets: list[Floats], records: Ints) -> bool:
    return any(targets[record].any() for record in records)


def _words(corpus: Corpus, records: Ints) -> list[list[str]]:
    return [corpus.records[record].words() for record in records.tolist()]


def train_on(tagger: Any, corpus: Corpus, targets: list[Floats], records: Ints) -> Any:
    records = np.array([record for record in records if targets[record].any()], dtype=np.int64)
    tagger.fit(_words(corpus, records), [targets[record] for record in records], corpus.schema.tags)
    return tagger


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
