"""What a Pyro program over hidden tags is written with. docs/pyro.md shows how."""

from bayesseq.ppl.batch import Batch
from bayesseq.ppl.distributions import Row, Table
from bayesseq.ppl.loop import Token, independent_tags, markov_tags
from bayesseq.ppl.priors import PriorTables
from bayesseq.ppl.span_counts import SpanCounts
from bayesseq.ppl.summing import sum_out_tags
from bayesseq.ppl.tag_chain import TagChain

__all__ = [
    "Batch",
    "PriorTables",
    "Row",
    "SpanCounts",
    "Table",
    "TagChain",
    "Token",
    "independent_tags",
    "markov_tags",
    "sum_out_tags",
]
