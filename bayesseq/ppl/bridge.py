"""A fit as Pyro's tools take it: a model and its guides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyro
import torch
from pyro import poutine
from torch import Tensor

from bayesseq.dataset.corpus import Corpus
from bayesseq.ppl import loop
from bayesseq.ppl.batch import Batch
from bayesseq.ppl.distributions import Row
from bayesseq.ppl.guides import Guide
from bayesseq.ppl.priors import PriorTables
from bayesseq.ppl.summing import sum_out_tags
from bayesseq.ppl.tag_chain import TagChain
from bayesseq.support.errors import UsageError


@dataclass(frozen=True, eq=False)
class PyroFit:
    """`model`, `guide` and `guide_with_tags` each take one `Batch`, as Pyro's tools expect."""

    model: Callable[[Batch], Any]
    guide: Guide
    priors: PriorTables
    corpus: Corpus | None = None

    def batch(self, records: Sequence[int] | None = None, *, words: bool = True) -> Batch:
        """These records of the fit's input, by number, or all of them. One that nobody labelled has no tokens.

        Without `words`, they are left to be drawn.
        """
        if self.corpus is None:
            raise UsageError("a model alone has no records. Pass to_pyro what aggregate returned.")
        numbers = np.arange(self.corpus.n_records)
        chosen = numbers if records is None else np.unique(numbers[list(records)])
        batch = Batch.of(self.corpus, chosen, self.priors.device, skipping=self.corpus.unlabelled)
        if not words:
            return replace(batch, word=None)
        if batch.word is not None and self.priors.n_words and bool((batch.word >= self.priors.n_words).any()):
            raise UsageError("these records hold words that the loaded model never saw. Fit a model to them first.")
        return batch

    def guide_with_tags(self, batch: Batch) -> None:
        """The whole variational posterior: the tables, and the chain of tags that exp E[log table] gives.

        Its tag sites are marked for enumeration. With `TraceEnum_ELBO` it gives the ELBO of the VB engine.
        """
        points = self.guide.points(batch)
        with poutine.block():
            found = poutine.condition(sum_out_tags(self.model), points)(batch)
        conditionals = TagChain(batch.padded(found.scores), found.steps, batch.lengths).conditionals()
        rows = torch.arange(len(batch.record), device=batch.record.device)[:, None]

        def next_tag(position: int, previous: Tensor) -> Row:
            return Row(conditionals[:, position], rows, previous)

        self.guide(batch)
        for token, tag in loop.positions(batch, next_tag, in_guide=True):
            if "habit" in points and "accuracy" in points:
                self._guess_spam(points, token, tag)

    def _guess_spam(self, points: dict[str, Tensor], token: loop.Token, tag: Tensor) -> None:
        """q(spams | tag, label), which the VB engine keeps inside its `spam` likelihood."""
        accuracy, habit = points["accuracy"][..., None, :], points["habit"]
        weights = accuracy * torch.stack(torch.broadcast_tensors(self.priors.same, habit), dim=-1)
        label = torch.zeros_like(token.source) if token.label is None else token.label
        label = label.clamp(max=self.priors.n_tags - 1)
        with token.sources, poutine.mask(mask=~self.priors.own_tag_set[token.source]):
            guess = Row(weights / weights.sum(-1, keepdim=True), token.source, tag, label)
            pyro.sample(f"spams_{token}", guess, infer={"enumerate": "parallel"})
