"""Kernels that move rows of tags between tables and tokens. They trust their indices."""

from typing import Any, NamedTuple

import numpy as np

from bayesseq.core.arrays import Floats, Ints
from bayesseq.kernels.jit import Width, add_multiple, size, vector
from bayesseq.support.compiling import kernel


class Term(NamedTuple):
    """One summand of a table that is too large to spell out: cell k has `weight[k]` times row `row[k]` of `table`."""

    table: Any
    """[row, tag], dense or in compressed sparse rows."""
    row: Ints
    weight: Floats

    def add(self, cells: np.ndarray, tokens: np.ndarray, scores: Floats) -> None:
        table, rest = self.table, (self.row[cells], self.weight[cells], tokens, scores)
        if isinstance(table, np.ndarray):
            _add_weighted(table, *rest)
        else:
            _add_sparse(table.data, table.indices, table.indptr, *rest)


def spelled_out(terms: list[Term], n_cells: int, n_tags: int) -> Floats:
    """[cell, tag] for the first `n_cells`."""
    cells, scores = np.arange(n_cells, dtype=np.int32), np.zeros((n_cells, n_tags))
    for term in terms:
        term.add(cells, cells, scores)
    return scores


@kernel
def _add_weighted(table: Floats, rows: Ints, weights: Floats, tokens: np.ndarray, scores: Floats) -> None:
    for index in range(len(rows)):
        if weights[index] != 0.0:
            add_multiple(table.shape[1], scores, tokens[index], weights[index], table, rows[index])


@kernel
def _add_sparse(
    values: Floats, tags: Ints, starts: Ints, rows: Ints, weights: Floats, tokens: np.ndarray, scores: Floats
) -> None:
    for index in range(len(rows)):
        if weights[index] != 0.0:
            for entry in range(starts[rows[index]], starts[rows[index] + 1]):
                scores[tokens[index], tags[entry]] += weights[index] * values[entry]


@kernel
def add_rows(width: Width, values: Floats, taken: np.ndarray, placed: np.ndarray, totals: Floats) -> None:
    """totals[placed] += values[taken], with repeats."""
    for index in range(len(taken)):
        add_multiple(width, totals, placed[index], 1.0, values, taken[index])


@kernel
def add_by_record(width: Width, table: Floats, offsets: Ints, pair_offsets: Ints, rows: Ints, scores: Floats) -> None:
    """Give every token of a record the sum of the rows of its pairs."""
    total = vector(width)
    for record in range(len(offsets) - 1):
        for tag in range(size(width)):
            total[tag] = 0.0
        for pair in range(pair_offsets[record], pair_offsets[record + 1]):
            add_multiple(width, total, 0, 1.0, table, rows[pair])
        for token in range(np.uint64(offsets[record]), np.uint64(offsets[record + 1])):
            add_multiple(width, scores, token, 1.0, total, 0)


@kernel
def count_by_record(
    width: Width, marginals: Floats, offsets: Ints, pair_offsets: Ints, rows: Ints, table: Floats
) -> None:
    """Give the row of every pair the sum over its record's tokens."""
    total = vector(width)
    for record in range(len(offsets) - 1):
        for tag in range(size(width)):
            total[tag] = 0.0
        for token in range(np.uint64(offsets[record]), np.uint64(offsets[record + 1])):
            add_multiple(width, total, 0, 1.0, marginals, token)
        for pair in range(pair_offsets[record], pair_offsets[record + 1]):
            add_multiple(width, table, rows[pair], 1.0, total, 0)


@kernel
def look_up(width: Width, table: Floats, power: float, words: np.ndarray, scores: Floats) -> None:
    """A word past the table's end says nothing."""
    for token in range(len(words)):
        word = np.uint32(words[token])
        if word < len(table):
            add_multiple(width, scores, token, power, table, word)


@kernel
def count_words(width: Width, marginals: Floats, words: np.ndarray, counts: Floats) -> None:
    for token in range(len(words)):
        word = np.uint32(words[token])
        if word < len(counts):
            add_multiple(width, counts, word, 1.0, marginals, token)
