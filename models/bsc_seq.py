"""BSC-seq (Simpson and Gurevych 2019; Simpson, Pfeiffer and Gurevych 2020).

    O --> tag 0 --> tag 1 --> tag 2 ...        a Markov chain
           | \\       | \\       | \\
           |  word   |  word   |  word
           v         v         v
         label --> label --> label ...         for each source that read the record
"""

import pyro

from bayesseq.models import annotators
from bayesseq.ppl import Batch, PriorTables, Row, Table, markov_tags


def bsc_seq(batch: Batch, priors: PriorTables, annotator: annotators.Annotator = annotators.seq) -> None:
    transitions = pyro.sample("transitions", Table(priors.transitions))  # [previous tag, tag]
    words = pyro.sample("words", Table(priors.words))  # [tag, word]
    answer = annotator(priors)  # samples each source's table

    for token, tag in markov_tags(batch, transitions):
        pyro.sample(f"word_{token}", Row(words, tag), obs=token.word)
        with token.sources:
            token.label = pyro.sample(f"label_{token}", answer(token, tag), obs=token.label)
