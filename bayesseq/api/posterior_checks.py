"""Posterior predictive checks: does the fitted model draw crowds that look like the real one?"""

from dataclasses import dataclass

import numpy as np
import torch
from pyro import poutine

from bayesseq.api.consensus import Consensus
from bayesseq.api.to_pyro import to_pyro
from bayesseq.core.arrays import Ints
from bayesseq.ppl.batch import Batch, drawn_labels
from bayesseq.support import progress
from bayesseq.support.devices import seeded
from bayesseq.support.options import instance, whole_number


@dataclass(frozen=True)
class Check:
    """One statistic of the real crowd, beside its values in simulated ones."""

    observed: float
    simulated: tuple[float, ...]

    @property
    def interval(self) -> tuple[float, float]:
        """The middle 90% of the simulated values."""
        low, high = np.quantile(self.simulated, [0.05, 0.95])
        return float(low), float(high)

    @property
    def p_value(self) -> float:
        """The share of simulated values above the observed one, ties counting half. Near 0 or 1 is a misfit."""
        return float(np.mean(np.sign(np.subtract(self.simulated, self.observed)) + 1) / 2)

    def __repr__(self) -> str:
        low, high = self.interval
        return f"<observed {self.observed:.3f}, simulated {low:.3f} to {high:.3f}, p {self.p_value:.2f}>"


def posterior_checks(
    consensus: Consensus, *, draws: int = 20, records: int = 2000, device: str = "auto", seed: int = 0
) -> dict[str, Check]:
    """Draw crowds from the fit, with the real one's record lengths, sources and gaps, and compare them.

    At most `records` records, picked at random, take part. The statistics are:

    - "span agreement": the F1 of exact spans between two sources on a record, pooled over all such pairs;
    - "token agreement": how often two sources give a token the same tag;
    - "span length": the mean, in tokens;
    - "span rate": spans for each token judged.
    """
    draws, records = whole_number("draws", draws), whole_number("records", records)
    fit = to_pyro(instance("consensus", consensus, Consensus, "what aggregate returned"), device=device)
    with seeded(seed, fit.priors.device), torch.no_grad(), poutine.block():
        batch = fit.batch(torch.randperm(len(consensus))[:records].tolist(), words=False)
        blank = batch.blank()
        observed = _statistics(np.asarray(batch.label.cpu() if batch.label is not None else 0), batch)
        simulated = []
        for _ in progress.track(range(draws), "Simulating crowds", draws):
            trace = poutine.trace(poutine.condition(fit.model, fit.guide(blank))).get_trace(blank)
            simulated.append(_statistics(drawn_labels(trace, blank), batch))
    return {name: Check(value, tuple(each[name] for each in simulated)) for name, value in observed.items()}


def _statistics(labels: Ints, batch: Batch) -> dict[str, float]:
    """From `labels`, [token, slot]. A stray I opens a span, as everywhere."""
    judged, position = batch.judged.cpu().numpy(), batch.position.cpu().numpy()
    others = judged.sum(axis=1) - 1
    kind = (labels + 1) // 2
    goes_on = (labels > 0) & (labels % 2 == 0) & (kind == np.roll(kind, 1, axis=0)) & (position[:, None] > 0)
    slot, start = np.nonzero(((labels > 0) & ~goes_on).T)
    _, last = np.nonzero(((labels > 0) & ~np.roll(goes_on, -1, axis=0)).T)

    def agreeing_pairs(*keys: Ints) -> int:
        counts = np.unique(np.stack(keys), axis=1, return_counts=True)[1]
        return int((counts * (counts - 1)).sum())

    token = np.nonzero(judged)[0]
    return {
        "span agreement": agreeing_pairs(start, last, kind[start, slot]) / max(1, int(others[start].sum())),
        "token agreement": agreeing_pairs(token, labels[judged]) / max(1, int(others[token].sum())),
        "span length": int((last - start + 1).sum()) / max(1, len(start)),
        "span rate": len(start) / max(1, len(token)),
    }
