"""Stochastic variational inference on minibatches, with the hidden tags summed out."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from pyro import poutine
from pyro.infer import SVI, TraceMeanField_ELBO
from pyro.optim import ClippedAdam

from bayesseq.core.arrays import Floats, runs_of
from bayesseq.dataset.corpus import Corpus
from bayesseq.inference.settings import Settings
from bayesseq.inference.vb import History
from bayesseq.kernels.chain import forward_backward
from bayesseq.ppl.batch import Batch
from bayesseq.ppl.guides import Guide, TablePosterior
from bayesseq.ppl.summing import Potentials
from bayesseq.support import progress
from bayesseq.support.devices import to_numpy
from bayesseq.support.errors import ProgramError

BATCH_TOKENS = 4096
_FIRST_RATE, _LAST_RATE = 0.1, 0.005
_WINDOW = 50

Summed = Callable[[Batch], Potentials]


@dataclass(frozen=True, eq=False)
class Batches:
    """Ways to go through a corpus."""

    corpus: Corpus
    device: torch.device

    def in_order(self, *, labelled_only: bool) -> Iterator[Batch]:
        skipping = self.corpus.unlabelled if labelled_only else None
        for first, stop in runs_of(self.corpus.offsets, BATCH_TOKENS):
            yield Batch.of(self.corpus, np.arange(first, stop), self.device, skipping=skipping)

    def at_random(self, size: int | None) -> Iterator[Batch]:
        """Batches of `size` records, without end. By default they hold about `BATCH_TOKENS` labelled tokens."""
        corpus = self.corpus
        labelled = corpus.n_tokens - corpus.lengths[corpus.unlabelled].sum()
        size = min(corpus.n_records, size or math.ceil(corpus.n_records * BATCH_TOKENS / max(1, labelled)))
        while True:
            order = torch.randperm(corpus.n_records).numpy()
            for first in range(0, corpus.n_records - size + 1, size):
                yield Batch.of(corpus, np.sort(order[first : first + size]), self.device, skipping=corpus.unlabelled)


def started(guide: Guide, summed: Summed, batches: Batches, scores: Floats, steps: Floats) -> Guide:
    """`guide` with each table's counts set to those expected under the chain of `scores` and `steps`.

    If a likelihood is a product of a table's entries, entry x d(log likelihood)/d(entry) is how often the entry
    is used. So the counts come from one backward pass, whatever the program does with its tables.
    """
    tables = guide.tables()
    means = {name: site.mean().requires_grad_() for name, site in tables.items()}
    counts = {name: torch.zeros_like(mean) for name, mean in means.items()}
    for batch in batches.in_order(labelled_only=True) if tables else ():
        tokens = (
            batches.corpus.offsets[to_numpy(batch.record[batch.row]).astype(np.int64)] + batch.position.cpu().numpy()
        )
        start = forward_backward(scores[tokens], steps, batch.offsets)
        found = poutine.block(poutine.condition(summed, guide.points(batch) | means))(batch)
        expected = (found.scores * found.scores.new_tensor(start.marginals)).sum()
        expected = expected + (found.steps * found.steps.new_tensor(start.step_counts)).sum()
        gradients = torch.autograd.grad(expected, list(means.values()), allow_unused=True, materialize_grads=True)
        for (name, mean), gradient in zip(means.items(), gradients, strict=True):
            counts[name] += (mean * gradient).detach()
    # A count too small or negative to start from is raised, so that the optimiser can still move it.
    fitted = {
        name: TablePosterior.of(tables[name].prior, count.clamp(min=1e-3) * (count != 0))
        for name, count in counts.items()
    }
    return Guide({**guide.sites, **fitted})


def optimise(
    guide: Guide, summed: Summed, batches: Batches, settings: Settings, batch_size: int | None
) -> tuple[Guide, History]:
    """Run Adam on the ELBO, in the current param store. Each entry of the history is a minibatch's estimate."""
    n_steps = settings.max_iterations
    adam = ClippedAdam({"lr": _FIRST_RATE, "lrd": (_LAST_RATE / _FIRST_RATE) ** (1 / n_steps), "clip_norm": math.inf})
    svi = SVI(summed, lambda batch: guide.in_param_store()(batch), adam, TraceMeanField_ELBO())
    history = History()
    least_gain = settings.tolerance * batches.corpus.n_tokens * _WINDOW
    for batch in progress.track(islice(batches.at_random(batch_size), n_steps), f"Fitting {settings.model}", n_steps):
        history.elbo.append(-svi.step(batch))
        if not math.isfinite(history.elbo[-1]):
            raise ProgramError(
                f"the ELBO is not finite at step {history.iterations}. Look for a log of zero in the model."
            )
        if least_gain and history.iterations % _WINDOW == 0 and history.iterations > _WINDOW:
            before, now = np.reshape(history.elbo[-2 * _WINDOW :], (2, _WINDOW)).mean(axis=1)
            if abs(now - before) < least_gain:
                history.stopped = "converged"
                break
    return guide.in_param_store().detached(), history


@torch.no_grad()
def estimate_elbo(guide: Guide, summed: Summed, batches: Batches) -> float:
    """The ELBO on all labelled records, from one draw of the guide for each batch."""
    elbo = TraceMeanField_ELBO()
    shares = (
        -elbo.loss(summed, guide, batch) * len(batch.record) / batch.size
        for batch in batches.in_order(labelled_only=True)
    )
    return float(sum(shares))
