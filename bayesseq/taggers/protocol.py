"""What bayesseq asks of a tagger, and how it holds a user's own to that."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from bayesseq.core.arrays import Floats, normalised, offsets_of
from bayesseq.core.tags import any_legal
from bayesseq.kernels.chain import forward_backward
from bayesseq.support.errors import ProgramError

Sentences = Sequence[Sequence[str]]

_FLOOR = 1e-12


class Tagger(Protocol):
    """Any object with these members is a tagger. To be cross-fitted it must also survive `copy.deepcopy`."""

    tags: Sequence[str]
    """The tags that it was last fitted to: O, and then B and I of each type."""

    def fit(self, sentences: Sentences, targets: Sequence[Floats], tags: Sequence[str]) -> object:
        """Learn from `targets`: for each sentence, [token, tag].

        A row is one-hot for a hard label, a distribution for a soft one, and all zero for an open token.
        """

    def predict(self, sentences: Sentences) -> Sequence[Floats]:
        """For each sentence, [token, tag]: the probability of each tag."""

    def save(self, folder: str | os.PathLike[str]) -> object: ...

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self: ...


class ChainTagger:
    """The base of the built-in taggers, which give a whole distribution over tag sequences."""

    tags: Sequence[str] = ()
    seed = 0
    format_version = 1

    def chain(self, sentences: Sentences) -> tuple[Floats, Floats]:
        """Scores, [token, tag] with the sentences end to end, and legal steps, [previous tag, tag]."""
        raise NotImplementedError

    def predict(self, sentences: Sentences) -> list[Floats]:
        offsets = offsets_of([len(sentence) for sentence in sentences])
        return np.split(Opinion.of(self, sentences, len(self.tags)).probabilities, offsets[1:])[:-1]

    def forget(self) -> None:
        """Free what is held of the texts that were read."""

    def require_fitted(self) -> None:
        if not self.tags:
            raise ProgramError("the tagger has not been fitted. Train it, or load a saved one.")


def require_methods(tagger: object, *names: str) -> None:
    if isinstance(tagger, type):
        raise ProgramError(f"{tagger.__name__} is a class. Pass an instance of it.")
    if missing := [name for name in names if not callable(getattr(tagger, name, None))]:
        raise ProgramError(
            f"the tagger, a {type(tagger).__name__}, has no method {' or '.join(missing)}. It needs "
            "fit(sentences, targets, tags), predict(sentences), save(folder) and load(folder)."
        )


def flat_probabilities(tagger: Any, sentences: Sentences, n_tags: int) -> Floats:
    """[token, tag]: what `tagger` predicts, checked, with the sentences end to end."""
    filled = [sentence for sentence in sentences if len(sentence)]
    parts = [np.asarray(part, dtype=np.float64) for part in (tagger.predict(filled) if filled else ())]
    if [part.shape for part in parts] != [(len(sentence), n_tags) for sentence in filled]:
        raise ProgramError(f"the tagger's predict must give, for each sentence, an array [tokens, {n_tags} tags].")
    flat = np.concatenate([np.zeros((0, n_tags)), *parts])
    if not (np.isfinite(flat).all() and (flat >= 0).all() and np.allclose(flat.sum(axis=1), 1, atol=1e-2)):
        raise ProgramError("the tagger's predict must give probabilities: each token's must add up to 1.")
    return normalised(flat)


def chain_of(tagger: Any, sentences: Sentences) -> tuple[Floats, Floats]:
    """Any tagger's scores and steps. One that gives only token probabilities is held to valid IOB2."""
    if isinstance(tagger, ChainTagger):
        return tagger.chain(sentences)
    opinion = Opinion.of(tagger, sentences, len(tagger.tags))
    return opinion.scores, opinion.steps


@dataclass(frozen=True, eq=False)
class Opinion:
    """What a tagger says about sentences laid end to end."""

    probabilities: Floats
    """[token, tag]"""
    scores: Floats
    steps: Floats

    @classmethod
    def of(cls, tagger: Any, sentences: Sentences, n_tags: int) -> Self:
        if not isinstance(tagger, ChainTagger):
            return cls.from_probabilities(flat_probabilities(tagger, sentences, n_tags))
        scores, steps = tagger.chain(sentences)
        posterior = forward_backward(scores, steps, offsets_of([len(sentence) for sentence in sentences]))
        return cls(normalised(posterior.marginals), scores, steps)

    @classmethod
    def from_probabilities(cls, probabilities: Floats) -> Self:
        return cls(probabilities, safe_log(probabilities), any_legal(probabilities.shape[1]))

    def joined(self, other: Self) -> Self:
        """The mean of the two."""
        mine, theirs = vars(self).values(), vars(other).values()
        return type(self)(*((one + two) / 2 for one, two in zip(mine, theirs, strict=True)))


def forget(tagger: Any) -> None:
    """Have it free what it holds of the texts that it has read, if it holds any."""
    if isinstance(tagger, ChainTagger):
        tagger.forget()


def safe_log(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, _FLOOR))


def shared_tags(old: Sequence[str], new: Sequence[str]) -> tuple[list[int], list[int]]:
    """The numbers, in `old` and in `new`, of the tags that both have. A refitted tagger keeps their weights."""
    names = [name for name in new if name in old]
    return [list(old).index(name) for name in names], [list(new).index(name) for name in names]
