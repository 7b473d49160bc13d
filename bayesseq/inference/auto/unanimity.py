"""The spans that all the sources that judged them gave, and what the gold makes of such spans."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy

from bayesseq.core.arrays import OPEN, Floats, Ints, spell
from bayesseq.core.labelling import Spans
from bayesseq.core.schema import Schema
from bayesseq.dataset.blocks import Block
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.auto.trust import Trust
from bayesseq.inference.auto.vote import ballots_of
from bayesseq.kernels.vote import largest, readers

_SURE = 0.99


def keys_of(block: Block, n_types: int, spans: Spans) -> Ints:
    """One number for each span. They sort by start."""
    return (spans[0].astype(np.int64) * (block.n_tokens + 1) + spans[1]) * n_types + spans[2]


def spans_with(block: Block, n_types: int, keys: Ints) -> Spans:
    edges, kind = np.divmod(keys, max(1, n_types))
    return *np.divmod(edges, block.n_tokens + 1), kind


def most(table: np.ndarray, spans: Spans) -> np.ndarray:
    """[span]: the largest entry of `table`, [token, type] or [token], on its tokens."""
    start, end, kind = (np.ascontiguousarray(column, np.int64) for column in spans)
    columns = table if table.ndim > 1 else table[:, None]
    return largest(np.ascontiguousarray(columns, np.float64), start, end, kind * (table.ndim - 1)).astype(table.dtype)


def unanimous(block: Block, trust: Trust, schema: Schema) -> Ints:
    """Their keys. A label counts only for the type whose name it has. Under declared scopes they may overlap."""
    marks, n_types, spans = block.marks, len(schema.types), np.flatnonzero(block.marks.label != OPEN)
    label, source = marks.label[spans], block.pair_source.take(marks.pair[spans])
    is_given = schema.namesakes.take(label, axis=0) & trust.judges.take(source, axis=0)
    span, kind = np.divmod(np.flatnonzero(is_given), max(1, n_types))
    row = spans[span]
    keys, givers = np.unique(keys_of(block, n_types, (marks.start[row], marks.end[row], kind)), return_counts=True)
    judges = readers(ballots_of(block, trust.meanings), 1.0 * trust.judges)
    return keys[givers >= most(judges, spans_with(block, n_types, keys))]


def upheld_by_gold(data: Dataset, trust: Trust) -> Floats:
    """[type]: 1; but where the gold makes it 99% sure that most unanimous spans are wrong, the share that is right."""
    if not data.census.gold_tokens:
        return np.ones(len(trust.firm))
    right, wrong = data.sweep(partial(_against_gold, trust, data.schema))
    return np.where(scipy.special.betainc(right + 1, wrong + 1, 0.5) < _SURE, 1, (right + 1) / (right + wrong + 2))


def discounted(trust: Trust, upheld: Floats) -> Trust:
    """The votes for each type count only as far as the gold has `upheld` them."""
    return replace(trust, mark=trust.mark * upheld, unseen=trust.unseen * upheld, firm=upheld == 1)


def _against_gold(trust: Trust, schema: Schema, blocks: Iterable[Block]) -> Floats:
    """[right or wrong, type]: the unanimous spans on whose every token there is gold."""
    tallies = np.zeros((2, len(schema.types)))
    for block in (block for block in blocks if len(block.gold_token)):
        gold = np.full(block.n_tokens + 1, OPEN)
        gold[block.gold_token] = block.gold_tag
        start, end, kind = spans = spans_with(block, len(schema.types), unanimous(block, trust, schema))
        (token, tag), span = spell(start, end, kind), np.repeat(np.arange(len(start)), end - start)
        wrong = (np.bincount(span, gold[token] != tag, len(start)) > 0) | (gold[end] == 2 * kind + 2)
        np.add.at(tallies, (wrong.astype(np.int64), kind), ~most(gold == OPEN, spans))
    return tallies
