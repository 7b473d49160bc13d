"""The plain answer: where sources agree, and there is nothing to overrule them with, their word stands."""

from __future__ import annotations

import numpy as np

from bayesseq.corpus import OPEN, Corpus, Ints, coverage, spell

VERY_FEW_SPANS = 100
FEW_SPANS = 500
"""With fewer spans than this from all sources together, the tables are mostly prior."""

RULES = ("judges", "several", "sources", "nobody")


def choose_rule(corpus: Corpus) -> str:
    """Whose agreement stands: that of a token's "judges", of "several" such, of all "sources", or "nobody"'s."""
    if len(corpus.spans) < VERY_FEW_SPANS:
        return "judges"
    if len(corpus.spans) < FEW_SPANS and len(corpus.schema.sources) > 1:
        return "several"
    return "nobody" if (corpus.gold != OPEN).any() else "sources"


def kept_tags(corpus: Corpus, rule: str, *, idle_dissent: bool = True) -> Ints | None:
    """[token]: the tag that the consensus must keep under `rule`, or `OPEN`.

    Without `idle_dissent`, "all sources" leaves out those that mark nothing anywhere.
    """
    n_sources = len(corpus.schema.sources)
    if not idle_dissent:
        n_sources = len(np.union1d(corpus.pair_source[corpus.spans.pair], corpus.counts.source))
    if rule == "nobody" or (rule == "sources" and corpus.judges.max(initial=0) < n_sources):
        return None
    spans = corpus.spans
    tags = np.full(corpus.n_tokens, OPEN)

    label, named_type = np.nonzero(corpus.schema.namesakes)
    type_of = np.full(len(corpus.schema.labels), OPEN)
    type_of[label] = named_type
    rows = np.stack([spans.start, spans.end, type_of[spans.label]], axis=1)
    rows, marked_by = np.unique(rows[rows[:, 2] != OPEN], axis=0, return_counts=True)
    token, tag = spell(*rows.T)
    span = np.repeat(np.arange(len(rows)), rows[:, 1] - rows[:, 0])
    needed = n_sources if rule == "sources" else corpus.judges[token]
    agreed = np.bincount(span, marked_by[span] < needed, len(rows))[span] == 0
    tags[token[agreed]] = tag[agreed]
    if rule != "sources" or agreed.all():
        tags[(coverage(spans.start, spans.end, corpus.n_tokens) == 0) & (corpus.judges > 0)] = 0
    if rule == "several":
        tags[corpus.judges < 2] = OPEN
    return tags
