"""The program of an `auto` that was saved in format 1, 2 or 3: tempered BSC-seq, with a vote on each token."""

import pyro

from bayesseq.models import annotators
from bayesseq.ppl import Batch, PriorTables, Row, Table, markov_tags


def auto(batch: Batch, priors: PriorTables, annotator: annotators.Annotator = annotators.seq) -> None:
    transitions = pyro.sample("transitions", Table(priors.transitions))
    words = pyro.sample("words", Table(priors.words))
    views = {name: pyro.sample(name, Table(view.prior)) for name, view in priors.views.items()}  # lower case, shape
    answer = annotator(priors)
    trust = priors.trust

    for token, tag in markov_tags(batch, transitions):
        word = pyro.sample(f"word_{token}", Row(words, tag).tempered(trust.word_power), obs=token.word)
        for name, view in priors.views.items():
            pyro.sample(f"{name}_{token}", Row(views[name], tag).tempered(view.power), obs=view.classes[word])
        pyro.factor(f"bias_{token}", trust.bias[tag])
        with token.sources:
            labels = answer(token, tag).tempered(trust.source_power[token.source])
            token.label = pyro.sample(f"label_{token}", labels, obs=token.label)
            pyro.factor(f"vote_{token}", trust.vote[token.source, token.label, tag])
