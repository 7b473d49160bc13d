"""The plain answer: where sources agree, and there is nothing to overrule them with, their word stands."""

from typing import NamedTuple, Self

import numpy as np

from bayesseq.core.arrays import OPEN, Ints, coverage, span_ids, spell
from bayesseq.dataset.corpus import Corpus
from bayesseq.dataset.dataset import Dataset

VERY_FEW_SPANS = 100
FEW_SPANS = 500
"""With fewer spans than this from all sources together, the tables are mostly prior."""

RULES = ("judges", "several", "sources", "nobody")


def choose_rule(corpus: Dataset) -> str:
    """Whose agreement stands: that of a token's "judges", of "several" such, of all "sources", or "nobody"'s."""
    n_spans = corpus.census.spans.sum()
    if n_spans < VERY_FEW_SPANS:
        return "judges"
    if n_spans < FEW_SPANS and len(corpus.schema.sources) > 1:
        return "several"
    return "nobody" if corpus.census.gold_tokens else "sources"


class Keeper(NamedTuple):
    """A rule, with what it needs to know of the whole corpus."""

    rule: str
    n_sources: int = 0
    unanimous: bool = True
    """Whether no span is disputed, so that what nobody marked stands too."""

    @classmethod
    def of(cls, corpus: Dataset, rule: str, *, idle_dissent: bool) -> Self:
        """Without `idle_dissent`, "all sources" leaves out those that mark nothing anywhere."""
        if rule != "sources":
            return cls(rule)
        census = corpus.census
        is_active = census.spans.any(axis=1) | (census.counted > 0)
        n_sources = len(is_active) if idle_dissent else int(is_active.sum())
        if not census.judges[n_sources:].any():
            return cls("nobody")
        return cls(rule, n_sources, not corpus.total(cls(rule, n_sources).disputed))

    def disputed(self, corpus: Corpus) -> int:
        return int((~self._agreed(corpus)[2]).sum())

    def _agreed(self, corpus: Corpus) -> tuple[Ints, Ints, np.ndarray]:
        """For each token of each distinct span: its position, its tag, and whether enough sources marked that span."""
        label, named_type = np.nonzero(corpus.schema.namesakes)
        type_of = np.full(len(corpus.schema.labels), OPEN)
        type_of[label] = named_type
        spans = corpus.spans[type_of[corpus.spans.label] != OPEN]
        ids, size = span_ids(spans.start, spans.end, type_of[spans.label])
        first = np.zeros(size, dtype=np.int64)
        first[ids] = np.arange(len(ids))
        token, tag = spell(spans.start[first], spans.end[first], type_of[spans.label[first]])
        span = np.repeat(np.arange(size), (spans.end - spans.start)[first])
        needed = self.n_sources if self.rule == "sources" else corpus.judges[token]
        return token, tag, np.bincount(span, np.bincount(ids)[span] < needed, size)[span] == 0

    def tags(self, corpus: Corpus) -> Ints | None:
        """[token]: the tag that the consensus must keep, or `OPEN`."""
        if self.rule == "nobody":
            return None
        tags, (token, tag, agreed) = np.full(corpus.n_tokens, OPEN), self._agreed(corpus)
        tags[token[agreed]] = tag[agreed]
        if self.unanimous:
            tags[(coverage(corpus.spans.start, corpus.spans.end, corpus.n_tokens) == 0) & (corpus.judges > 0)] = 0
        if self.rule == "several":
            tags[corpus.judges < 2] = OPEN
        return tags
