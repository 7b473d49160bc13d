"""`auto`: a chain of tags that explains the sources' labels and the words, held near a weighted vote on spans.

    O --> tag 0 --> tag 1 --> tag 2 ...        the vote weighs each span that the tags make
           | \\       | \\       | \\
           |  word   |  word   |  word
           v         v         v
         label --> label --> label ...         for each source that read the record

docs/auto.md gives the reasons. The vote and the powers weigh evidence and are no part of the story that data is
drawn from.
"""

import pyro
import torch
from torch import Tensor
from torch.nn.functional import pad

from bayesseq.models import annotators
from bayesseq.ppl import Batch, PriorTables, Row, Table, markov_tags


def auto(batch: Batch, priors: PriorTables, annotator: annotators.Annotator = annotators.seq) -> None:
    priors = priors.default  # each source's prior is what all of them do, and `weights` says whom to trust
    transitions = pyro.sample("transitions", Table(priors.transitions))  # [previous tag, tag]
    answer = annotator(priors)  # samples each source's table
    vote = span_vote(batch, priors)

    for token, tag in markov_tags(batch, transitions):
        pyro.sample(f"word_{token}", Row(priors.lexicon, tag), obs=token.word)
        pyro.factor(f"vote_{token}", vote[token.row, token.position, tag])
        with token.sources:
            labels = answer(token, tag).tempered(priors.weights.table_power[token.source])
            token.label = pyro.sample(f"label_{token}", labels, obs=token.label)


def span_vote(batch: Batch, priors: PriorTables) -> Tensor:
    """[row, position, tag]: the log weights of a walk that opens, continues and ends spans as the sources vote to.

    A span's weights multiply up to one term, so a long span is not counted once for each token.
    """
    if batch.label is None or batch.n_tags == 1:  # the labels are being drawn, or there is no type to vote on
        return batch.padded(priors.tensor(0.0).expand(len(batch.judged), batch.n_tags))
    weights, source = priors.weights, batch.source[batch.row]

    def votes(each: Tensor) -> Tensor:
        """From [token, slot, type] to [row, position, type]."""
        return batch.padded(each.sum(dim=1))

    def rise(values: Tensor) -> Tensor:
        return values.diff(dim=1, prepend=values[:, :1])

    given = weights.meaning[source, batch.label] * (1 if batch.score is None else batch.score[..., None])
    marks, silence = weights.mark[source] * given, weights.silence[source] * batch.judged[..., None]
    covering, continuing = votes(marks), votes(marks * (batch.label % 2 == 0)[..., None])
    silent = votes(silence * (1 - given.sum(dim=-1, keepdim=True)))
    ending = covering - pad(continuing, (0, 0, 0, 1))[:, 1:]
    vetoes = torch.minimum(rise(votes(silence)), rise(silent)).clamp(min=0)  # O from one who had abstained

    opens = (weights.unseen + covering - continuing) / (weights.doubt + silent)
    ends = (weights.edge + ending) / (2 * weights.edge + covering)
    goes_on = (weights.edge + continuing) / (weights.edge + pad(ending, (0, 0, 1, 0))[:, :-1])
    goes_on = goes_on / (1 + vetoes / (weights.doubt + silent - rise(silent)))
    begin, inside = opens * ends, goes_on * ends * (1 + opens.sum(dim=-1, keepdim=True))
    was_read = batch.padded(batch.judged).flatten(1).any(dim=1)[:, None, None]
    return was_read * weights.power * pad(torch.stack([begin, inside], dim=-1).flatten(2).log(), (1, 0))
