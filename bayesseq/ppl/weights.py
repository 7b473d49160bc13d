"""What `auto` settles before its fit, as tensors."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from bayesseq.core.schema import Schema
from bayesseq.inference.auto.legacy import Saved, is_legacy
from bayesseq.inference.factors.base import Learned
from bayesseq.inference.priors import vote_shares

ToTensor = Callable[[object], Tensor]


class Weights(NamedTuple):
    """What each source's word is worth. `inference.auto.trust.Trust` explains the fields that it shares."""

    table_power: Tensor
    """[source]"""
    mark: Tensor
    """[source, type]"""
    silence: Tensor
    """[source, type]"""
    unseen: Tensor
    """[type]"""
    doubt: Tensor
    edge: Tensor
    power: Tensor
    meaning: Tensor
    """[source, label, type]: the share of a vote that a label gives to each type."""

    @classmethod
    def of(cls, learned: Learned, schema: Schema, tensor: ToTensor) -> Self:
        shape = len(schema.sources), schema.n_source_tags
        source, label = np.indices(shape).reshape(2, -1)
        shares = vote_shares(source, label, learned["meanings"])
        meaning = (shares[:, 1::2] + shares[:, 2::2]).reshape(*shape, len(schema.types))
        return cls(**{name: tensor(learned[f"trust.{name}"]) for name in cls._fields[:-1]}, meaning=tensor(meaning))


class View(NamedTuple):
    """For `models.legacy`: a coarser view of a word."""

    prior: Tensor
    """[tag, class]"""
    classes: Tensor
    """[word]"""
    power: float


class Trust(NamedTuple):
    """For `models.legacy`: its powers, and its vote on each token."""

    source_power: Tensor
    """[source]"""
    word_power: float
    vote: Tensor
    """[source, label, tag]: log weights."""
    bias: Tensor
    """[tag]: log weights."""

    @classmethod
    def of(cls, learned: Learned, schema: Schema, tensor: ToTensor) -> Self:
        """A fit of today has no vote on tokens, so it lends only its powers."""
        shape = len(schema.sources), schema.n_source_tags, schema.n_tags
        if not is_legacy(learned):
            return cls(tensor(learned["trust.table_power"]), 1.0, tensor(np.zeros(shape)), tensor(np.zeros(shape[2])))
        model = Saved(learned, schema)
        vote = model.votes(*np.indices(shape[:2]).reshape(2, -1)).reshape(shape)
        return cls(tensor(model.source_powers), model.word_power, tensor(vote), tensor(model.bias()))
