"""A tagger that predicts its own training records echoes their errors, so copies of it predict each other's."""

import copy
from itertools import pairwise
from typing import Any

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, expand
from bayesseq.dataset.corpus import Corpus
from bayesseq.dataset.sheets import words_in
from bayesseq.support.errors import ProgramError
from bayesseq.taggers.protocol import Opinion

FOLDS = 3


def folds(corpus: Corpus, seed: int) -> Ints:
    """[record]: its fold. Documents stay whole if there are enough, and the order of the records plays no part."""
    names = [record.doc or record.key for record in corpus.records]
    if len(set(names)) < 2 * FOLDS:
        names = [record.key for record in corpus.records]
    distinct, unit = np.unique(np.array(names, dtype=object), return_inverse=True)
    return (np.random.default_rng(seed).permutation(len(distinct)) % FOLDS)[unit]


def out_of_fold(untrained: Any, corpus: Corpus, targets: list[Floats], fold: Ints) -> Opinion:
    """The folds' taggers learn much the same steps, so their mean stands for all."""
    probabilities, scores = np.empty((2, corpus.n_tokens, corpus.schema.n_tags))
    steps = []
    for number in np.unique(fold).tolist():
        held_out, rest = np.flatnonzero(fold == number), np.flatnonzero(fold != number)
        tagger = train_on(copy_of(untrained), corpus, targets, rest if _any(targets, rest) else held_out)
        opinion = Opinion.of(tagger, words_of(corpus, held_out), corpus.schema.n_tags)
        tokens = expand(corpus.offsets[held_out], corpus.offsets[held_out + 1])
        probabilities[tokens], scores[tokens] = opinion.probabilities, opinion.scores
        steps.append(opinion.steps)
    return Opinion(probabilities, scores, np.mean(steps, axis=0))


def one_of_many(tagger: Any) -> Any:
    """A copy that knows that its opinion will be averaged over several rounds of folds, if it can make use of that."""
    if hasattr(own := copy_of(tagger), "is_one_of_many"):
        own.is_one_of_many = True
    return own


def copy_of(tagger: Any) -> Any:
    try:
        return copy.deepcopy(tagger)
    except (TypeError, copy.Error) as error:
        raise ProgramError(f"the tagger cannot be copied ({error}). Give it a __deepcopy__ method.") from None


def training_targets(corpus: Corpus, path: Ints) -> list[Floats]:
    """For each record, [token, tag]. Tokens about which nobody said anything are left open."""
    probabilities = np.eye(corpus.schema.n_tags)[path]
    probabilities[(corpus.judges == 0) & (corpus.gold == OPEN)] = 0
    return [probabilities[start:end] for start, end in pairwise(corpus.offsets.tolist())]


def _any(targets: list[Floats], records: Ints) -> bool:
    return any(targets[record].any() for record in records)


def words_of(corpus: Corpus, records: Ints) -> list[list[str]]:
    return list(map(words_in(corpus.records), records.tolist()))


def train_on(tagger: Any, corpus: Corpus, targets: list[Floats], records: Ints) -> Any:
    records = np.array([record for record in records if targets[record].any()], dtype=np.int64)
    tagger.fit(words_of(corpus, records), [targets[record] for record in records], corpus.schema.tags)
    return tagger
