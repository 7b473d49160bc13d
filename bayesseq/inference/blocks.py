"""The corpus cut into blocks that fit the processor's cache, with judgements stored sparsely.

Most judgements are "O after O". Each (record, source) pair is taken to say that everywhere, and only
the tokens where it does not are listed, as events. So the work follows the marked tokens.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bayesseq.corpus import OPEN, Corpus, Ints, expand, offsets_of, spell

_BLOCK_SCORES = 2**15


@dataclass(frozen=True, eq=False)
class Cells:
    """Distinct (source, its previous tag, its tag) triples. The previous tag is O at the start and after a gap."""

    source: Ints
    previous: Ints
    tag: Ints

    def __getitem__(self, index: Ints) -> Cells:
        return Cells(self.source[index], self.previous[index], self.tag[index])

    def __len__(self) -> int:
        return len(self.source)


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive whole records. Positions inside count from the block's start."""

    records: slice
    tokens: slice
    offsets: Ints
    words: NDArray[np.int32]
    pair_offsets: Ints
    pair_source: Ints
    event_token: NDArray[np.int32]
    event_cell: NDArray[np.int32]
    """A cell, or the number of cells plus the source where that source left the token unjudged."""
    unjudged: Ints
    """The tokens that no source judged."""
    gold_token: Ints
    gold_tag: Ints
    closed: Ints
    """The tokens, open in the gold, at which no span may go on."""

    @property
    def n_tokens(self) -> int:
        return len(self.words)

    def without(self, left_out: Ints, family: Ints, cells: Cells) -> Block:
        """The block without the answers of one family of sources in each record. `family` is [source]."""
        sizes = np.diff(self.pair_offsets)
        kept = family[self.pair_source] != np.repeat(left_out, sizes)
        of_event = np.concatenate([family[cells.source], family])[self.event_cell]
        events = of_event != np.repeat(left_out, np.diff(self.offsets))[self.event_token]
        return replace(
            self,
            pair_offsets=offsets_of(kept.astype(np.int64))[self.pair_offsets],
            pair_source=self.pair_source[kept],
            event_token=self.event_token[events],
            event_cell=self.event_cell[events],
        )


@dataclass(frozen=True, eq=False)
class Layout:
    """A corpus ready for inference. Cell k is "O after O" of source k; the other cells that occur follow."""

    corpus: Corpus
    cells: Cells
    blocks: list[Block]

    @cached_property
    def labelled(self) -> Layout:
        """The layout of the records that a fit learns from."""
        return lay_out(self.corpus.labelled()) if len(self.corpus.unlabelled) else self


def lay_out(corpus: Corpus) -> Layout:
    cells, event_token, event_cell = _events(corpus)
    size = max(1, _BLOCK_SCORES // corpus.schema.n_tags)
    cuts = np.searchsorted(corpus.offsets, np.arange(0, corpus.n_tokens, size))
    blocks = []
    for first, stop in pairwise(np.unique([0, *cuts, corpus.n_records]).tolist()):
        tokens = slice(int(corpus.offsets[first]), int(corpus.offsets[stop]))
        pair_offsets = corpus.pair_offsets[first : stop + 1]
        events = slice(*np.searchsorted(event_token, [tokens.start, tokens.stop]))
        gold_token = np.flatnonzero(corpus.gold[tokens] != OPEN)
        blocks.append(
            Block(
                records=slice(first, stop),
                tokens=tokens,
                offsets=corpus.offsets[first : stop + 1] - tokens.start,
                words=corpus.words[tokens],
                pair_offsets=pair_offsets - pair_offsets[0],
                pair_source=corpus.pair_source[pair_offsets[0] : pair_offsets[-1]],
                event_token=(event_token[events] - tokens.start).astype(np.int32),
                event_cell=event_cell[events].astype(np.int32),
                unjudged=np.flatnonzero(corpus.judges[tokens] == 0),
                gold_token=gold_token,
                gold_tag=corpus.gold[tokens][gold_token].astype(np.int64),
                closed=corpus.closed[slice(*np.searchsorted(corpus.closed, [tokens.start, tokens.stop]))]
                - tokens.start,
            )
        )
    return Layout(corpus, cells, blocks)


def _events(corpus: Corpus) -> tuple[Cells, Ints, Ints]:
    n_sources, radix = len(corpus.schema.sources), corpus.schema.n_source_tags
    marks = corpus.marks[np.lexsort((corpus.marks.start, corpus.marks.pair))]
    is_span = marks.label != OPEN
    length = marks.end - marks.start
    last_tag = np.where(is_span, 2 * marks.label + np.minimum(length, 2), 0)
    # touches[m]: mark m starts where mark m - 1 of the same pair ends.
    touches = np.zeros(len(marks) + 1, dtype=np.bool_)
    touches[1:-1] = (marks.pair[1:] == marks.pair[:-1]) & (marks.start[1:] == marks.end[:-1])
    source = corpus.pair_source[marks.pair]

    spans = marks[is_span]
    token, tag = spell(spans.start, spans.end, spans.label)
    previous = np.roll(tag, 1)
    previous[tag % 2 == 1] = np.where(touches[:-1], np.roll(last_tag, 1), 0)[is_span]
    keys = (np.repeat(source[is_span], length[is_span]) * radix + previous) * radix + tag

    closes = is_span & ~touches[1:] & (marks.end < corpus.offsets[corpus.pair_record[marks.pair] + 1])
    closing_keys = (source[closes] * radix + last_tag[closes]) * radix
    distinct, cell = np.unique(np.concatenate([keys, closing_keys]), return_inverse=True)
    distinct = np.concatenate([np.arange(n_sources) * radix**2, distinct])
    cells = Cells(distinct // radix**2, distinct // radix % radix, distinct % radix)

    gap_cell = len(cells) + np.repeat(source[~is_span], length[~is_span])
    event_token = np.concatenate([token, marks.end[closes], expand(marks.start[~is_span], marks.end[~is_span])])
    event_cell = np.concatenate([n_sources + cell, gap_cell])
    order = np.argsort(event_token, kind="stable")
    return cells, event_token[order], event_cell[order]
