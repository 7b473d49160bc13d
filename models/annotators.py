"""The five annotator models, as interchangeable parts of a program.

Each samples its tables, and returns a function that gives the distribution of the sources' labels at a token.
"""

from collections.abc import Callable

import pyro
import torch
from pyro import poutine
from torch import Tensor

from bayesseq.ppl import PriorTables, Row, Table, Token

Answer = Callable[[Token, Tensor], Row]
Annotator = Callable[[PriorTables], Answer]


def seq(priors: PriorTables) -> Answer:
    """A label depends on the true tag and on the source's own previous label."""
    table = pyro.sample("sequence", Table(priors.sequence))  # [source, previous label, tag, label]
    return lambda token, tag: Row(table, token.source, token.previous, tag)


def cm(priors: PriorTables) -> Answer:
    """A label depends on the true tag, through a confusion matrix."""
    table = pyro.sample("confusion", Table(priors.confusion))  # [source, tag, label]
    return lambda token, tag: Row(table, token.source, tag)


def cv(priors: PriorTables) -> Answer:
    """A source has one accuracy for each true tag, and spreads its errors evenly."""
    return _even_errors(priors, pyro.sample("accuracy", Table(priors.tag_accuracy)))


def acc(priors: PriorTables) -> Answer:
    """A source has one accuracy, and spreads its errors evenly."""
    return _even_errors(priors, pyro.sample("accuracy", Table(priors.accuracy)))


def spam(priors: PriorTables) -> Answer:
    """At each token a source copies the truth, or else draws from a habit of its own (MACE)."""
    accuracy = pyro.sample("accuracy", Table(priors.accuracy))[..., 0, :]  # [source, copies or spams]
    habit = pyro.sample("habit", Table(priors.habit))  # [source, 1, label]
    table = _or_own_tag_set(priors, torch.stack(torch.broadcast_tensors(priors.same, habit), dim=-4))

    def answer(token: Token, tag: Tensor) -> Row:
        with poutine.mask(mask=~priors.own_tag_set[token.source]):
            spams = pyro.sample(f"spams_{token}", Row(accuracy, token.source), infer={"enumerate": "parallel"})
        return Row(table, spams, token.source, tag)

    return answer


def _even_errors(priors: PriorTables, accuracy: Tensor) -> Answer:
    right, wrong = accuracy[..., :1], accuracy[..., 1:]
    table = _or_own_tag_set(priors, right * priors.same + wrong * (1 - priors.same) / max(1, priors.n_tags - 1))
    return lambda token, tag: Row(table, token.source, tag)


def _or_own_tag_set(priors: PriorTables, table: Tensor) -> Tensor:
    """A source with its own tag set may have no right label, so it gets a confusion matrix instead."""
    if not priors.own_tag_set.any():
        return table
    confusion = pyro.sample("confusion", Table(priors.confusion))
    widened = torch.nn.functional.pad(table, (0, confusion.shape[-1] - table.shape[-1]))
    return torch.where(priors.own_tag_set[:, None, None], confusion, widened)


BY_NAME: dict[str, Annotator] = {"seq": seq, "cm": cm, "cv": cv, "acc": acc, "spam": spam}
