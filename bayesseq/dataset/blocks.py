"""The corpus cut into blocks that fit the processor's cache, with judgements stored sparsely.

Most judgements are "O after O". Each (record, source) pair is taken to say that everywhere, and only
the tokens where it does not are listed, as events. So the work follows the marked tokens.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesseq.core.arrays import OPEN, InPlay, Ints, expand, offsets_of, ranked, runs_of, union
from bayesseq.core.schema import Schema
from bayesseq.dataset.codec import storable
from bayesseq.dataset.corpus import Corpus, Marks, Reports
from bayesseq.support import threads
from bayesseq.support.compiling import kernel

_BLOCK_SCORES = 2**18
_FEWEST_TOKENS = 1000


@dataclass(frozen=True, eq=False)
class Cells:
    """Distinct (source, its previous tag, its tag) triples. The previous tag is O at the start and after a gap.

    Cell k is "O after O" of source k. The others that occur follow, in the order of their keys.
    """

    source: Ints
    previous: Ints
    tag: Ints

    @classmethod
    def of(cls, keys: Ints, schema: Schema) -> Cells:
        radix = schema.n_source_tags
        every = np.concatenate([np.arange(len(schema.sources)) * radix**2, union(keys)])
        return cls(every // radix**2, every // radix % radix, every % radix)

    def keys(self, schema: Schema) -> Ints:
        """One number for each cell but the "O after O" ones."""
        radix = schema.n_source_tags
        return ((self.source * radix + self.previous) * radix + self.tag)[len(schema.sources) :]

    def __getitem__(self, index: Ints) -> Cells:
        return Cells(self.source[index], self.previous[index], self.tag[index])

    def __len__(self) -> int:
        return len(self.source)


@storable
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
    marks: Marks
    """The same judgements as whole spans and gaps."""
    unjudged: Ints
    """The tokens that no source judged."""
    gold_token: Ints
    gold_tag: Ints
    closed: Ints
    """The tokens, open in the gold, at which no span may go on."""
    counts: Reports
    in_play: InPlay | None = None
    """A model may set it. Scores of other types are then ignored, so they need not be worked out."""
    needs_every_type: bool = False
    """Whether no model may do so, since each tag's probability is wanted, however small."""

    @property
    def n_tokens(self) -> int:
        return len(self.words)

    @cached_property
    def mark_offsets(self) -> Ints:
        """[record + 1]: where each one's marks start."""
        return self.marks.pair.searchsorted(self.pair_offsets)

    def blind(self) -> Block:
        """The block without the gold on the tokens that some source judged."""
        kept, closed = np.isin(self.gold_token, self.unjudged), np.intersect1d(self.closed, self.unjudged)
        return replace(self, gold_token=self.gold_token[kept], gold_tag=self.gold_tag[kept], closed=closed)

    def leaving_out(self, pairs: Ints, family: Ints, of_cell: Ints) -> tuple[Block, Ints]:
        """A block with the record of each of these `pairs`, less that source's family; and its tokens' places here.

        `family` is [source], and `of_cell` is the same for each value of `event_cell`. Counts are left out too.
        """
        record, own = self.pair_offsets.searchsorted(pairs, side="right") - 1, family[self.pair_source[pairs]]
        first, stop = self.offsets[record], self.offsets[record + 1]
        tokens, offsets = expand(first, stop), offsets_of(stop - first)

        def of_others(bounds: Ints, families: Ints) -> tuple[Ints, Ints]:
            """The items that are kept, of which each record has those between its `bounds`; and the copy of each."""
            items = expand(bounds[record], bounds[record + 1])
            copy = np.repeat(np.arange(len(pairs)), np.diff(bounds)[record])
            return items[kept := families[items] != own[copy]], copy[kept]

        def among(places: Ints) -> Ints:
            return np.flatnonzero(np.isin(tokens, places)) if len(places) else places

        answers, copy = of_others(self.pair_offsets, family[self.pair_source])
        bounds = self.marks.pair.searchsorted(np.arange(len(self.pair_source) + 1))
        marks, pair = (
            self.marks[expand(bounds[answers], bounds[answers + 1])],
            np.repeat(np.arange(len(answers)), np.diff(bounds)[answers]),
        )
        shift = (offsets[:-1] - first).astype(np.int32)
        by_record = offsets_of(np.bincount(self.event_token, minlength=self.n_tokens))[self.offsets]
        events, of_event = of_others(by_record, of_cell[self.event_cell])
        gold, moved = among(self.gold_token), shift[copy[pair]]
        return replace(
            self,
            offsets=offsets,
            words=self.words[tokens],
            pair_offsets=offsets_of(np.bincount(copy, minlength=len(pairs))),
            pair_source=self.pair_source[answers],
            event_token=self.event_token[events] + shift[of_event],
            event_cell=self.event_cell[events],
            marks=Marks(pair.astype(np.int32), marks.start + moved, marks.end + moved, marks.label, marks.score),
            unjudged=among(self.unjudged),
            gold_token=gold,
            gold_tag=self.gold_tag[self.gold_token.searchsorted(tokens[gold])],
            closed=among(self.closed),
            counts=Reports(*(column[:0] for column in vars(self.counts).values())),
        ), tokens


@dataclass(frozen=True, eq=False)
class Layout:
    """One shard's corpus, ready for inference."""

    corpus: Corpus
    cells: Cells
    blocks: list[Block]


def lay_out(corpus: Corpus, cells: Cells | None = None) -> Layout:
    """`cells`, if given, are those of a larger corpus of which this is a part."""
    schema, size = corpus.schema, _block_tokens(corpus)
    parts = zip(runs_of(corpus.offsets, size), corpus.parts(size), strict=True)
    drafts = list(threads.in_order(lambda each: _block(corpus.offsets, *each), parts))
    if cells is None:
        every = np.concatenate([np.zeros(0, np.int64), *(keys for _, keys in drafts)])
        cells = Cells.of(every[every % schema.n_source_tags**2 > 0], schema)
    known = cells.keys(schema)

    def number_cells(draft: tuple[Block, Ints]) -> Block:
        block, keys = draft
        source, tags = np.divmod(keys, schema.n_source_tags**2)
        cell = np.where(tags == 0, len(cells) + source, len(schema.sources) + known.searchsorted(keys))
        block.event_cell[:] = cell.astype(np.int32).take(block.event_cell)
        return block

    return Layout(corpus, cells, list(threads.in_order(number_cells, drafts)))


def _block_tokens(corpus: Corpus) -> int:
    """Large enough for the kernels to outweigh Python, and few enough for several threads to share a small corpus."""
    most = max(_FEWEST_TOKENS, _BLOCK_SCORES // corpus.schema.n_tags)
    return min(most, max(most // 4, corpus.n_tokens // 4 + 1))


def _block(offsets: Ints, records: tuple[int, int], part: Corpus) -> tuple[Block, Ints]:
    """The block of one `part` of a corpus, and the keys of its events. Its `event_cell` still indexes those."""
    own, gold = part.marks, np.flatnonzero(part.gold != OPEN)
    columns: list[Any] = [column.astype(np.int32) for column in (own.pair, own.start, own.end, own.label)]
    event_token, event_key = _events(part)
    keys, index = ranked(event_key)
    return Block(
        records=slice(*records),
        tokens=slice(*offsets[list(records)].tolist()),
        offsets=part.offsets,
        words=part.words,
        pair_offsets=part.pair_offsets,
        pair_source=part.pair_source,
        event_token=event_token,
        event_cell=index.astype(np.int32, copy=False),
        marks=Marks(*columns, own.score),  # type: ignore[call-arg]
        unjudged=np.flatnonzero(part.judges == 0),
        gold_token=gold,
        gold_tag=part.gold[gold].astype(np.int64),
        closed=part.closed,
        counts=part.counts,
    ), keys


def _events(corpus: Corpus) -> tuple[NDArray[np.int32], Ints]:
    """Each one's token, and the key of its cell."""
    marks = corpus.marks[np.lexsort((corpus.marks.start, corpus.marks.pair))] if len(corpus.gaps) else corpus.marks
    most = (marks.end - marks.start).sum() + len(marks)
    token, key = np.empty(most, np.int32), np.empty(most, np.int64)
    columns = corpus.offsets, corpus.pair_offsets, corpus.pair_source, marks.pair, marks.start, marks.end, marks.label
    count = _list_events(*columns, corpus.schema.n_source_tags, token, key)
    return token[:count], key[:count]


@kernel
def _list_events(
    offsets: Ints,
    pair_offsets: Ints,
    pair_source: Ints,
    pair: Ints,
    start: Ints,
    end: Ints,
    label: Ints,
    radix: int,
    tokens: NDArray[np.int32],
    keys: Ints,
) -> int:
    """An event is a token in a mark, or the O after a span. An unjudged token gets the key of "O after O"."""
    mark = count = previous = 0
    for record in range(len(offsets) - 1):
        while mark < len(pair) and pair[mark] < pair_offsets[record + 1]:
            row = pair_source[pair[mark]] * radix
            for token in range(start[mark], end[mark]):
                tag = 0 if label[mark] == OPEN else 2 * label[mark] + 1 + (token > start[mark])
                tokens[count], keys[count] = token, (row + (previous if tag else 0)) * radix + tag
                count, previous = count + 1, tag
            mark += 1
            if mark == len(pair) or pair[mark] != pair[mark - 1] or start[mark] != end[mark - 1]:
                if previous and end[mark - 1] < offsets[record + 1]:
                    tokens[count], keys[count] = end[mark - 1], (row + previous) * radix
                    count += 1
                previous = 0
    return count
