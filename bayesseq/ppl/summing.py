"""Summing the hidden tags out of a program with the compiled chain."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from itertools import accumulate
from typing import Any

import pyro
import torch
from pyro import poutine
from pyro.distributions.util import scale_and_mask
from pyro.poutine.messenger import Messenger
from torch import Tensor

from bayesseq.ppl import loop
from bayesseq.ppl.batch import Batch
from bayesseq.ppl.distributions import safe_log
from bayesseq.ppl.tag_chain import log_partition
from bayesseq.support.devices import seeded
from bayesseq.support.errors import ProgramError

_TAG_AXIS = -3
_MOST_PASSES = 12


@dataclass(frozen=True, eq=False)
class Potentials:
    """A program's chain on one batch, at the values that its latent variables took."""

    scores: Tensor
    """[token, tag]"""
    steps: Tensor
    """[previous tag, tag]"""


def sum_out_tags(program: Callable[..., Any]) -> Callable[..., Potentials]:
    """`program` with every site in its loop replaced by one factor, "tags": each record's log Z.

    The result has only the program's continuous latent variables, so any guide and ELBO will do.
    """

    @wraps(program)
    def summed(*arguments: Any, **options: Any) -> Potentials:
        started, found = [], []

        def all_at_once(batch: Batch, transitions: Tensor) -> loop.Loop:
            started.append(True)
            with _Sites(batch, len(transitions)) as sites:
                yield sites.token, sites.tag
            found.append(Potentials(sites.scores(), safe_log(transitions)))
            with batch.records:
                pyro.factor("tags", log_partition(found[0].scores, found[0].steps, batch.offsets)[:, None])

        handle = loop.replacement.set(all_at_once)
        try:
            program(*arguments, **options)
        except RuntimeError as error:
            if found or not started or "Boolean value of Tensor" not in str(error):
                raise
            raise ProgramError(
                "the model branches on `tag` or `token` in its loop, where each stands for all at once. "
                "Use torch.where in place of `if`."
            ) from error
        finally:
            loop.replacement.reset(handle)
        if len(started) != 1 or not found:
            problem = "has no" if not started else "has more than one" if len(started) > 1 else "breaks out of its"
            raise ProgramError(
                f"the model {problem} loop over hidden tags. It needs exactly one, run to its end: "
                "for token, tag in markov_tags(batch, transitions)."
            )
        return found[0]

    return summed


def check_stateless(
    program: Callable[[Batch], Any], batch: Batch, values: Mapping[str, Tensor], given: Sequence[Tensor]
) -> Callable[[], None]:
    """Refuse a program that remembers anything from one token, or one call, to the next.

    Summing out runs the body once for all tokens, so such a program would be fitted as another model. Here it is
    called twice at the same `values`, and its body runs several times with the tags in other orders. In between, the
    values that it was `given` earlier are changed in place, in case it kept one. The function that is returned
    calls it once more, for state that shows only during the fit.
    """
    calls: list[list[tuple[int, Tensor]]] = []
    sites: list[set[str]] = []

    def again_and_again(batch: Batch, transitions: Tensor) -> loop.Loop:
        for shift in accumulate(range(min(1 + len(transitions), _MOST_PASSES))):
            with seeded(0, batch.record.device), _Sites(batch, len(transitions), shift) as body:
                yield body.token, body.tag
            table = torch.cat([body.scores().roll(-shift, dims=1), transitions])
            calls[-1].append((sum(map(len, body.terms.values())), table))

    def same(one: tuple[int, Tensor], other: tuple[int, Tensor]) -> bool:
        return one[0] == other[0] and torch.allclose(one[1], other[1], equal_nan=True)

    def call(has_learned: bool = True) -> None:
        calls.append([])
        handle = loop.replacement.set(again_and_again)
        try:
            with seeded(0, batch.record.device), torch.no_grad(), poutine.block():
                trace = poutine.trace(poutine.condition(program, dict(values))).get_trace(batch)
        finally:
            loop.replacement.reset(handle)
        sites.append(set(trace.nodes))
        if not all(same(calls[-1][0], later) for later in calls[-1]):
            raise ProgramError(
                "the model carries something from one token to the next, so its tags cannot be summed out. Use "
                "token.previous for a source's last label, token.position, and the transitions for the last tag."
            )
        is_alike = calls[-1] and ((has_learned and trace.param_nodes) or same(calls[0][0], calls[-1][0]))
        if not (is_alike and values.keys() <= sites[-1] == sites[0]):
            raise ProgramError(
                "the model keeps state between calls: it gave two results for the same records and values. "
                "Sample every latent variable in each call, and keep what is learned in pyro.param."
            )

    call(has_learned=False)
    for value in given:
        value.detach().mul_(0.5)
    call(has_learned=False)
    return call


class _Sites(Messenger):
    """Takes the sites of a loop's body away from Pyro, and adds up their log probabilities.

    Tensors are [tag, token, slot]. Each discrete latent variable in the body gets one more axis on the left.
    """

    def __init__(self, batch: Batch, n_tags: int, shift: int = 0) -> None:
        """The tags lie along their axis rolled by `shift`."""
        super().__init__()
        if batch.word is None or batch.label is None:
            raise ProgramError("tags cannot be summed out of a blank batch. Run the program itself to draw data.")
        self.batch = batch
        self.tag = torch.arange(n_tags, device=batch.record.device).roll(shift).reshape(-1, 1, 1)
        self.for_sources = self.observes = False
        self.terms: dict[bool, list[Tensor]] = {False: [], True: []}
        self.axes: dict[bool, list[int]] = {False: [], True: []}
        row, position = batch.row[:, None], batch.position[:, None]
        previous = batch.label.roll(1, dims=0) * (position > 0)
        self.token = loop.Token(
            name="all",
            row=row,
            record=batch.record[row],
            position=position,
            word=batch.word[:, None],
            source=batch.source[batch.row],
            judged=batch.judged,
            previous=previous,
            label=batch.label,
            sources=self._sources(),
        )

    @contextmanager
    def _sources(self) -> Iterator[None]:
        self.for_sources = True
        try:
            yield
        finally:
            self.for_sources = False

    def _pyro_sample(self, msg: Any) -> None:
        name, distribution = msg["name"], msg["fn"]
        msg["stop"] = msg["done"] = True
        if msg["infer"].get("_deterministic"):
            return
        if not msg["is_observed"]:
            if not getattr(distribution, "has_enumerate_support", False):
                raise ProgramError(
                    f'the site "{name}" in the loop is neither observed nor discrete. Give it obs=, or sample it '
                    "before the loop, in batch.records if each record has its own."
                )
            axis = _TAG_AXIS - 1 - len(self.axes[False]) - len(self.axes[True])
            self.axes[self.for_sources].append(axis)
            values = distribution.enumerate_support(expand=False)
            msg["value"] = values.reshape(len(values), *(1,) * (-axis - 1), *distribution.event_shape)
        term = distribution.log_prob(msg["value"])
        if msg["is_observed"]:  # a masked latent variable must still sum to one
            term, self.observes = scale_and_mask(term, msg["scale"], msg["mask"]), True
        n_tokens, n_slots = self.batch.judged.shape
        allowed = (len(self.tag), n_tokens, n_slots if self.for_sources else 1)
        if any(size not in (1, most) for size, most in zip(reversed(term.shape), reversed(allowed), strict=False)):
            raise ProgramError(
                f'the site "{name}" has shape {list(term.shape)}, which does not broadcast to [tag, token, slot] = '
                f"{list(allowed)}. A site about sources belongs inside `with token.sources`."
            )
        self.terms[self.for_sources].append(term)

    def scores(self) -> Tensor:
        """[token, tag], with the body's own discrete variables summed out."""
        terms = self.terms[False] + self.terms[True]
        uses_tag = any(term.dim() >= 3 and term.shape[_TAG_AXIS] > 1 for term in terms)
        if len(self.tag) > 1 and not (self.observes and uses_tag):
            raise ProgramError(
                "nothing that the model observes depends on the hidden tag. In the loop, observe the sources: "
                'with token.sources: token.label = pyro.sample(f"label_{token}", ..., obs=token.label).'
            )
        judged, gold = self.batch.judged, self.batch.gold
        total = terms[0].new_zeros((len(self.tag), len(judged), 1)) if terms else judged[None, :, :1].double() * 0
        by_source = _log_sum(sum(self.terms[True], total), self.axes[True])
        total = torch.where(judged, by_source, 0.0).sum(-1, keepdim=True)
        total = _log_sum(sum(self.terms[False], total), self.axes[False])
        if gold is not None:
            total = total + loop.gold_scores(gold[:, None], self.tag)
        return total.reshape(len(self.tag), len(judged)).T


def _log_sum(terms: Tensor, axes: list[int]) -> Tensor:
    return terms.logsumexp(axes, keepdim=True) if axes else terms
