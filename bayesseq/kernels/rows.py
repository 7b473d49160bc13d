"""Kernels that move rows of tags between tables and tokens. They trust their indices."""

from typing import Any, NamedTuple

import numpy as np

from bayesseq.core.arrays import Floats, InPlay, Ints
from bayesseq.kernels.jit import Columns, add_at, fetch_ahead
from bayesseq.support.compiling import kernel


class Term(NamedTuple):
    """One summand of a table that is too large to spell out: cell k has `weight[k]` times row `row[k]` of `table`."""

    table: Any
    """[row, tag], dense or in compressed sparse rows."""
    row: Ints
    weight: Floats

    def add(self, cells: np.ndarray, tokens: np.ndarray, scores: Floats, in_play: InPlay | None = None) -> None:
        table, rest = self.table, (self.row, self.weight, cells, tokens, scores)
        if isinstance(table, np.ndarray):
            _add_weighted(in_play or table.shape[1], table, *rest)
        else:
            _add_sparse(table.data, table.indices, table.indptr, *rest)


def spelled_out(terms: list[Term], n_cells: int, n_tags: int) -> Floats:
    """[cell, tag] for the first `n_cells`."""
    cells, scores = np.arange(n_cells, dtype=np.int32), np.zeros((n_cells, n_tags))
    for term in terms:
        term.add(cells, cells, scores)
    return scores


@kernel
def _add_weighted(
    columns: Columns, table: Floats, rows: Ints, weights: Floats, cells: np.ndarray, tokens: np.ndarray, scores: Floats
) -> None:
    own_rows, own_weights = rows[cells], weights[cells]  # in a loop of their own, the fetches from memory overlap
    for index in range(len(cells)):
        if own_weights[index] != 0.0:
            add_at(columns, tokens[index], scores, tokens[index], own_weights[index], table, own_rows[index])


@kernel
def _add_sparse(
    values: Floats,
    tags: Ints,
    starts: Ints,
    rows: Ints,
    weights: Floats,
    cells: np.ndarray,
    tokens: np.ndarray,
    scores: Floats,
) -> None:
    own_rows, own_weights = rows[cells], weights[cells]
    firsts, stops = starts[own_rows], starts[own_rows + 1]
    for index in range(len(cells)):
        weight, token = own_weights[index], np.uint64(tokens[index])
        if weight != 0.0:
            for entry in range(np.uint64(firsts[index]), np.uint64(stops[index])):
                scores[token, np.uint64(tags[entry])] += weight * values[entry]


@kernel
def add_rows(columns: Columns, table: Floats, rows: np.ndarray, tokens: np.ndarray, scores: Floats) -> None:
    """scores[tokens] += table[rows], with repeats."""
    for index in range(len(rows)):
        add_at(columns, tokens[index], scores, tokens[index], 1.0, table, rows[index])


@kernel
def count_rows(
    columns: Columns, marginals: Floats, tokens: np.ndarray, rows: np.ndarray, factor: float, table: Floats
) -> None:
    """table[rows] += factor * marginals[tokens], with repeats."""
    for index in range(len(rows)):
        add_at(columns, tokens[index], table, rows[index], factor, marginals, tokens[index])


@kernel
def add_by_record(
    columns: Columns, table: Floats, offsets: Ints, pair_offsets: Ints, rows: Ints, scores: Floats
) -> None:
    """Give every token of a record the sum of the rows of its pairs."""
    total = np.empty((1, table.shape[1]))
    for record in range(len(offsets) - 1):
        first, stop = np.uint64(offsets[record]), np.uint64(offsets[record + 1])
        total[:] = 0.0
        for pair in range(pair_offsets[record], pair_offsets[record + 1] if first < stop else 0):
            add_at(columns, first, total, 0, 1.0, table, rows[pair])
        for token in range(first, stop):
            add_at(columns, first, scores, token, 1.0, total, 0)


@kernel
def count_by_record(
    columns: Columns, marginals: Floats, offsets: Ints, pair_offsets: Ints, rows: Ints, table: Floats
) -> None:
    """Give the row of every pair the sum over its record's tokens."""
    total = np.empty((1, table.shape[1]))
    for record in range(len(offsets) - 1):
        first, stop = np.uint64(offsets[record]), np.uint64(offsets[record + 1])
        total[:] = 0.0
        for token in range(first, stop):
            add_at(columns, first, total, 0, 1.0, marginals, token)
        for pair in range(pair_offsets[record], pair_offsets[record + 1] if first < stop else 0):
            add_at(columns, first, table, rows[pair], 1.0, total, 0)


@kernel
def large_counts(
    in_play: InPlay, marginals: Floats, tokens: np.ndarray, least: float, found: np.ndarray, values: Floats
) -> int:
    """List the marginals of these `tokens` that reach `least`. `found` is [(index into tokens, tag), entry]."""
    count = 0
    for index in range(len(tokens)):
        first = in_play.first[tokens[index]]
        for slot in range(1 + 2 * (in_play.stop[tokens[index]] - first)):
            tag = 2 * in_play.types[first + (slot - 1) // 2] + 2 - slot % 2 if slot else 0
            if marginals[tokens[index], tag] >= least:
                found[0, count], found[1, count], values[count] = index, tag, marginals[tokens[index], tag]
                count += 1
    return count


@kernel
def look_up(columns: Columns, table: Floats, power: float, words: np.ndarray, scores: Floats) -> None:
    """A word past the table's end says nothing."""
    for token in range(len(words)):
        fetch_ahead(table, words, token)
        word = np.uint32(words[token])
        if word < len(table):
            add_at(columns, token, scores, token, power, table, word)


@kernel
def count_words(columns: Columns, marginals: Floats, words: np.ndarray, counts: Floats) -> None:
    for token in range(len(words)):
        fetch_ahead(counts, words, token)
        word = np.uint32(words[token])
        if word < len(counts):
            add_at(columns, token, counts, word, 1.0, marginals, token)
