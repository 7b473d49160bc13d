"""The loop over hidden tags that every program is built around.

On its own it is a `pyro.markov` loop with one enumerable site for each position, so all of Pyro works on it.
Under `sum_out_tags` its body runs just once, for all tokens and all tags together.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import pyro
import torch
from pyro import poutine
from torch import Tensor

from bayesseq.ppl.batch import Batch
from bayesseq.ppl.distributions import IMPOSSIBLE, Row
from bayesseq.support.errors import ProgramError


@dataclass(eq=False)
class Token:
    """What is known at a token. Tensors are [row, 1], or [row, slot] where they are a source's.

    In a site's name, as in f"word_{token}", it prints as its position.
    """

    name: str
    row: Tensor
    """Indexes whatever was sampled in `batch.records`."""
    record: Tensor
    """The record's number in the corpus."""
    position: Tensor
    word: Tensor | None
    source: Tensor
    judged: Tensor
    previous: Tensor
    """The source's label on the token before: O at the start and after a gap."""
    label: Tensor | None
    """Assign what `pyro.sample` returns to this, so that drawn labels become the next `previous`."""
    sources: AbstractContextManager[object]
    """The plate over the sources that judged the token."""

    def __str__(self) -> str:
        return self.name


Loop = Iterator[tuple[Token, Tensor]]
replacement: ContextVar[Callable[[Batch, Tensor], Loop] | None] = ContextVar("bayesseq_loop", default=None)


def markov_tags(batch: Batch, transitions: Tensor) -> Loop:
    """Yield each token with its hidden tag, drawn from `transitions`, [previous tag, tag], starting after O."""
    if transitions.shape[-2:] != (batch.n_tags,) * 2 or transitions.numel() != batch.n_tags**2:
        raise ProgramError(
            f"the transitions must be one [tag, tag] table for {batch.n_tags} tags, not {list(transitions.shape)}."
        )
    transitions = transitions.reshape(transitions.shape[-2:])
    if (other := replacement.get()) is not None:
        return other(batch, transitions)
    return positions(batch, lambda position, previous: Row(transitions, previous))


def independent_tags(batch: Batch, proportions: Tensor) -> Loop:
    """Yield each token with its hidden tag, drawn from `proportions`, [tag], whatever came before."""
    return markov_tags(batch, proportions.reshape(1, -1).expand(proportions.numel(), -1))


def gold_scores(gold: Tensor, tag: Tensor) -> Tensor:
    """0 for a tag that the gold allows, and `IMPOSSIBLE` for any other."""
    return IMPOSSIBLE * ((gold >= 0) & (gold != tag)).double()


def positions(batch: Batch, next_tag: Callable[[int, Tensor], Row], *, in_guide: bool = False) -> Loop:
    """The loop written out: sites tag_0, tag_1 and so on, with records that have ended masked."""
    records = batch.records
    slots = pyro.plate("sources", batch.source.shape[1], dim=-1, device=str(batch.record.device))
    judged = batch.padded(batch.judged)
    word, label, gold = (None if part is None else batch.padded(part) for part in (batch.word, batch.label, batch.gold))
    row = torch.arange(len(batch.record), device=batch.record.device)[:, None]
    tag, previous = torch.zeros_like(row), torch.zeros_like(batch.source)

    @contextmanager
    def sources(mask: Tensor) -> Iterator[None]:
        with slots, poutine.mask(mask=mask):
            yield

    for position in pyro.markov(range(judged.shape[1])):
        with records, poutine.mask(mask=position < batch.lengths[:, None]):
            tag = pyro.sample(f"tag_{position}", next_tag(position, tag), infer={"enumerate": "parallel"})
            if gold is not None and not in_guide:
                pyro.factor(f"gold_{position}", gold_scores(gold[:, position, None], tag))
            token = Token(
                name=str(position),
                row=row,
                record=batch.record[:, None],
                position=torch.full_like(row, position),
                word=None if word is None else word[:, position, None],
                source=batch.source,
                judged=judged[:, position],
                previous=previous,
                label=None if label is None else label[:, position],
                sources=sources(judged[:, position]),
            )
            yield token, tag
            if token.label is not None:
                previous = token.label * token.judged
            elif not in_guide and batch.judged.any():
                raise ProgramError("no labels were drawn. Assign them: token.label = pyro.sample(...).")
