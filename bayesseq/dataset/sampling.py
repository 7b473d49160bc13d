"""A part of a dataset that is small enough to hold, for what cannot be done a shard at a time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayesseq.core.arrays import Ints, offsets_of
from bayesseq.dataset.corpus import Corpus, Marks, Reports
from bayesseq.dataset.dataset import Dataset


def sample_of(data: Dataset, tokens: int, seed: int) -> tuple[Dataset, Ints]:
    """About so many tokens of the labelled records, in memory; and those records' numbers.

    Records with gold come first, up to half. The rest is one run from each shard, so documents mostly stay whole.
    """
    census = data.labelled().census
    shares = min(1.0, tokens / max(1, census.tokens)), min(1.0, tokens / 2 / max(1, census.gold_tokens))
    numbers, parts = zip(*data.store.map(partial(_drawn, data, shares, seed), data.shards), strict=True)
    return Dataset.holding(replace(_joined(parts), vocabulary=data.vocabulary)), np.concatenate(numbers)


def _drawn(data: Dataset, shares: tuple[float, float], seed: int, shard: int) -> tuple[Ints, Corpus]:
    corpus, place = data.layout(shard).corpus, np.random.default_rng([seed, shard]).random()

    def run(records: Ints, share: float) -> Ints:
        size = int(np.ceil(share * len(records)))
        return records[int(place * (len(records) - size + 1)) :][:size]

    labelled = np.delete(np.arange(corpus.n_records), corpus.unlabelled)
    chosen = np.union1d(run(labelled, shares[0]), run(np.flatnonzero(corpus.gold_tokens()), shares[1]))
    return data.starts[shard] + chosen, replace(corpus.select(chosen), vocabulary=())


def _joined(parts: Sequence[Corpus]) -> Corpus:
    sizes = ([own.n_records, own.n_tokens, len(own.pair_source)] for own in parts)
    columns: list[Any] = []
    for own, record, token, pair in zip(parts, *map(offsets_of, zip(*sizes, strict=True)), strict=False):
        marks, told = own.marks, own.counts
        plain = own.lengths, np.diff(own.pair_offsets), own.words, own.pair_source, own.gold, own.closed + token
        moved = marks.pair + pair, marks.start + token, marks.end + token, marks.label, marks.score
        columns.append((*plain, told.record + record, told.source, told.reports, *moved))
    lengths, answers, words, sources, gold, closed, *rest = map(np.concatenate, zip(*columns, strict=True))
    records, offsets = [each for own in parts for each in own.records], offsets_of(lengths)
    marks, told = Marks(*rest[3:]), Reports(*rest[:3])
    return Corpus(records, parts[0].schema, (), offsets, words, offsets_of(answers), sources, marks, gold, told, closed)
