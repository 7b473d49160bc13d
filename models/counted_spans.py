"""A tagger that learns from counts: its tags are never seen, only how many spans they hold.

features --> scores --> tag 0 -- tag 1 -- tag 2 ...        a CRF
                           \\       |       /
                             reported counts
"""

import pyro
import torch
from pyro.distributions import Normal
from torch import Tensor

from bayesseq.ppl import SpanCounts, TagChain
from bayesseq.tags import legal_steps


def counted_spans(
    features: Tensor, lengths: Tensor, n_types: int, counts: Tensor | None = None, noise: float = 0.0
) -> Tensor:
    """`features` is [record, position, feature], and `counts` is [record, each type and then the runs of O]."""
    n_tags = 2 * n_types + 1
    weights = pyro.sample("weights", Normal(features.new_zeros(features.shape[-1], n_tags), 3.0).to_event(2))
    steps = features.new_zeros(n_tags, n_tags).masked_fill(
        ~torch.as_tensor(legal_steps(n_tags), device=features.device), -torch.inf
    )
    chain = TagChain(features @ weights.reshape(-1, n_tags), steps, lengths)

    with pyro.plate("records", len(features)):
        return pyro.sample("counts", SpanCounts(chain, noise / 2, noise / 2), obs=counts)
