"""Majority vote: the mode of IBCC's graph when tags are uniform and every source has one fixed accuracy."""

import pyro

from bayesseq.ppl import Batch, PriorTables, Row, independent_tags


def mv(batch: Batch, priors: PriorTables) -> None:
    uniform = priors.tensor([1 / priors.n_tags] * priors.n_tags)

    for token, tag in independent_tags(batch, uniform):
        with token.sources:
            token.label = pyro.sample(f"label_{token}", Row(priors.vote, token.source, tag), obs=token.label)
        # A token that nobody judged gets one vote for O.
        pyro.factor(f"unjudged_{token}", priors.no_vote[tag] * ~token.judged.any(-1, keepdim=True))
