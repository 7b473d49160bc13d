"""The plain answer: where sources agree, and there is nothing to overrule them with, their word stands."""

from __future__ import annotations

import numpy as np

from bayesseq.corpus import OPEN, Corpus, Ints, coverage, spell

FEW_SPANS = 500
"""With fewer spans than this from all sources together, the tables are mostly prior."""

RULES = ("judges", "sources", "nobody")


def choose_rule(corpus: Corpus) -> str:
    """Whose agreement stands: that of a token's "judges", of all "sources" in the input, or "nobody"'s."""
    if len(corpus.spans) < FEW_SPANS:
        return "judges"
    return "nobody" if (corpus.gold != OPEN).any() else "sources"


def kept_tags(corpus: Corpus, rule: str) -> Ints | None:
    """[token]: the tag that the consensus must keep under `rule`, or `OPEN`."""
    n_sources = len(corpus.schema.sources)
    if rule == "nobody" or (rule == "sources" and corpus.judges.max(initial=0) < n_sources):
        return None
    spans = corpus.spans
    tags = np.full(corpus.n_tokens, OPEN)
    if rule == "judges" or n_sources == 1:
        tags[(coverage(spans.start, spans.end, corpus.n_tokens) == 0) & (corpus.judges > 0)] = 0

    label, named_type = np.nonzero(corpus.schema.namesakes)
    type_of = np.full(len(corpus.schema.labels), OPEN)
    type_of[label] = named_type
    rows = np.stack([spans.start, spans.end, type_of[spans.label]], axis=1)
    rows, marked_by = np.unique(rows[rows[:, 2] != OPEN], axis=0, return_counts=True)
    token, tag = spell(*rows.T)
    span = np.repeat(np.arange(len(rows)), rows[:, 1] - rows[:, 0])
    needed = corpus.judges[token] if rule == "judges" else n_sources
    agreed = np.bincount(span, marked_by[span] < needed, len(rows))[span] == 0
    tags[token[agreed]] = tag[agreed]
    return tags
