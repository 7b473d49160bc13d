"""A worked example that conjugate VB cannot fit: BSC-seq with sources whose attention drifts with time.

Records are taken to be in the order in which they were labelled. A source's log-odds of attending to a token
move in a straight line from its first record to its last. When it does not attend, it answers from habit.
"""

import pyro
import torch
from pyro.distributions import Bernoulli, Normal

from bayesseq.ppl import Batch, PriorTables, Row, Table, markov_tags


def drifting_skill(batch: Batch, priors: PriorTables) -> None:
    transitions = pyro.sample("transitions", Table(priors.transitions))
    words = pyro.sample("words", Table(priors.words))
    careful = pyro.sample("sequence", Table(priors.sequence))  # [source, previous label, tag, label]
    habit = pyro.sample("habit", Table(priors.sequence.mean(-2, keepdim=True) / 10))  # the same for every tag
    tables = torch.stack(torch.broadcast_tensors(habit, careful), dim=-5)
    log_odds = Normal(priors.tensor(2.0), 3.0).expand([priors.n_sources]).to_event(1)
    first, last = pyro.sample("first", log_odds).flatten(), pyro.sample("last", log_odds).flatten()

    for token, tag in markov_tags(batch, transitions):
        pyro.sample(f"word_{token}", Row(words, tag), obs=token.word)
        time = token.record / batch.size
        with token.sources:
            attention = Bernoulli(logits=(1 - time) * first[token.source] + time * last[token.source])
            attends = pyro.sample(f"attends_{token}", attention, infer={"enumerate": "parallel"}).long()
            answer = Row(tables, attends, token.source, token.previous, tag)
            token.label = pyro.sample(f"label_{token}", answer, obs=token.label)
