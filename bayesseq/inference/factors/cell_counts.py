"""How often each cell is expected with each true tag, added up over blocks.

"O after O" has no events. Its count is that of all the tokens of a source's records, less those of its events.
"""

from typing import Any

import numpy as np
import scipy

from bayesseq.core.arrays import Floats, InPlay, Ints
from bayesseq.dataset.blocks import Block
from bayesseq.inference.dirichlet import sum_by
from bayesseq.kernels import rows
from bayesseq.kernels.jit import width_of

LEAST_COUNT = 0.005
"""In sparse counts, a token's share of a tag is left out below this."""
_MOST_WAITING = 2**21


class DenseCounts:
    def __init__(self, event_source: Ints, n_sources: int, n_tags: int) -> None:
        """`event_source` has the source of each cell, and then each source again for its unjudged tokens."""
        self.width, self.counts = width_of(n_tags), np.zeros((len(event_source), n_tags))

    def collect(self, block: Block, marginals: Floats) -> None:
        columns = block.in_play or self.width
        rows.count_by_record(columns, marginals, block.offsets, block.pair_offsets, block.pair_source, self.counts)
        rows.count_rows(columns, marginals, block.event_token, block.event_cell, 1.0, self.counts)

    def totals(self) -> Any:
        return self.counts

    @staticmethod
    def by_cell(counts: Any, event_source: Ints, n: int) -> Any:
        """[cell, tag], from the totals of all the shards. `n` is the number of sources."""
        counts[:n] = np.maximum(counts[:n] - sum_by(event_source[n:], counts[n:], n), 0)
        return counts[: len(counts) - n]


class SparseCounts:
    def __init__(self, event_source: Ints, n_sources: int, n_tags: int) -> None:
        self.event_source, self.width = event_source, width_of(n_tags)
        self.plain = np.zeros((n_sources, n_tags))
        self.events = scipy.sparse.csr_array((len(event_source), n_tags))
        self._waiting: list[tuple[Floats, np.ndarray, np.ndarray]] = []
        self._n_waiting = 0

    def collect(self, block: Block, marginals: Floats) -> None:
        columns, tokens = block.in_play or self.width, block.event_token
        rows.count_by_record(columns, marginals, block.offsets, block.pair_offsets, block.pair_source, self.plain)
        sources = self.event_source[block.event_cell].astype(np.int32)
        rows.count_rows(columns, marginals, tokens, sources, -1.0, self.plain)
        most = len(tokens) * min(marginals.shape[1], round(1 / LEAST_COUNT))
        found, values = np.empty((2, most), np.int32), np.empty(most)
        in_play = block.in_play or InPlay.every(block.n_tokens, marginals.shape[1] // 2)
        size = rows.large_counts(in_play, marginals, tokens, LEAST_COUNT, found, values)
        self._waiting.append((values[:size].copy(), block.event_cell[found[0, :size]], found[1, :size].copy()))
        self._n_waiting += size
        if self._n_waiting > _MOST_WAITING:
            self.totals()

    def totals(self) -> Any:
        if self._waiting:
            values, cells, tags = map(np.concatenate, zip(*self._waiting, strict=True))
            self._waiting, self._n_waiting = [], 0
            self.events = self.events + type(self.events)((values, (cells, tags)), shape=self.events.shape)
        return self.plain, self.events

    @staticmethod
    def by_cell(totals: Any, event_source: Ints, n: int) -> Any:
        plain, events = totals
        return scipy.sparse.vstack(
            [scipy.sparse.csr_array(np.maximum(plain, 0)), events[n : len(event_source) - n]], format="csr"
        )
