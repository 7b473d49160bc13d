"""IBCC (Kim and Ghahramani 2012): every token on its own, and a confusion matrix for each source.

tag 0     tag 1     tag 2 ...        independent
  |         |         |
  v         v         v
label     label     label ...        for each source that read the record
"""

import pyro

from bayesseq.models import annotators
from bayesseq.ppl import Batch, PriorTables, Table, independent_tags


def ibcc(batch: Batch, priors: PriorTables, annotator: annotators.Annotator = annotators.cm) -> None:
    proportions = pyro.sample("proportions", Table(priors.proportions))  # [tag]
    answer = annotator(priors)  # samples each source's table

    for token, tag in independent_tags(batch, proportions):
        with token.sources:
            token.label = pyro.sample(f"label_{token}", answer(token, tag), obs=token.label)
