"""The decoder of a model that gold has taught, and the passes over the data in which it learns."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, coverage, spell
from bayesseq.core.labelling import Spans
from bayesseq.dataset.blocks import Block
from bayesseq.inference.auto.choosing import Chooser
from bayesseq.inference.auto.teaching.lessons import Lessons, Verdict
from bayesseq.inference.auto.teaching.sheet import Sheet
from bayesseq.inference.auto.teaching.spelling import Spelling
from bayesseq.inference.auto.unanimity import keys_of, most, spans_with
from bayesseq.inference.decode import Decoder
from bayesseq.inference.factors.base import Inferred
from bayesseq.inference.sweep import over_blocks
from bayesseq.kernels.chain import span_probabilities
from bayesseq.kernels.thresholds import candidates_above

_POSSIBLE = 0.05


def sheet_of(chooser: Chooser, inferred: Inferred, chosen: Spans, gold: Block) -> Sheet:
    """With the gold of that block, which `inferred` need not have seen."""
    block, poll, keys = inferred.block, chooser.poll(inferred), partial(keys_of, inferred.block, chooser.n_types)
    given, possible = keys(poll.given), keys(candidates_above(inferred.posterior, _POSSIBLE)[:3])
    every = np.unique(np.concatenate([given, keys(chosen), possible]))
    spans = spans_with(block, chooser.n_types, every)
    chain, tags = span_probabilities(inferred.posterior, *spans), np.full(block.n_tokens, OPEN)
    tags[gold.gold_token] = gold.gold_tag
    return Sheet(
        offsets=block.offsets,
        number=np.arange(block.records.start, block.records.stop),
        readers=np.diff(block.pair_offsets),
        words=block.words.astype(np.int64),
        gold=tags,
        is_closed=np.isin(np.arange(block.n_tokens), gold.closed),
        is_free=~poll.is_decided,
        spans=spans,
        probability=poll.of_spans(spans, chain),
        chain=chain,
        is_chosen=np.isin(every, keys(chosen)),
        voted_for=np.searchsorted(every, given),
        voter=poll.voter,
        voice=poll.voice,
    )


def gold_sheets(chooser: Chooser, shard: int) -> list[Sheet]:
    """A shard's records with gold, as `chooser` labels them without it."""

    def sheet(block: Block) -> Sheet:
        inferred = chooser.infer(block.blind())
        whole = sheet_of(chooser, inferred, chooser.choose(inferred)[0], block)
        return whole.select(np.unique(whole.record_of(block.gold_token)))

    blocks = [block for block in chooser.data.layout(shard).blocks if len(block.gold_token)]
    return list(over_blocks(sheet, blocks, chooser.evidence))


def learn(chooser: Chooser, spelling: Spelling) -> Lessons:
    data = chooser.data
    sheets = [each for own in data.store.map(partial(gold_sheets, chooser), data.shards) for each in own]
    taught = Taught(chooser, Lessons.fitted(sheets, spelling), spelling)
    return taught.lessons.with_cut(*sum(data.store.map(taught.expectations, data.shards), np.zeros(2)))


@dataclass(frozen=True, eq=False)
class _Judged:
    """A block's spans: the `settled` ones, which the lessons leave alone, and their `verdict` on the free tokens."""

    settled: tuple[np.ndarray, ...]
    verdict: Verdict
    is_free: np.ndarray


class Taught(Decoder):
    """Where gold or counts speak, or no source judged, it gives what `untaught` does."""

    def __init__(self, untaught: Chooser, lessons: Lessons, spelling: Spelling) -> None:
        super().__init__(untaught.data, untaught.steps, untaught.evidence, untaught.keeper, 1.0)
        self.untaught, self.lessons, self.spelling = untaught, lessons, spelling

    def _judge(self, inferred: Inferred, threshold: float | None = None) -> _Judged:
        chosen, probability = self.untaught.choose(inferred)
        sheet = sheet_of(self.untaught, inferred, chosen, inferred.block)
        if threshold is not None:
            chosen, probability = self.untaught.choose(inferred, threshold)
        settled = tuple(column[most(~sheet.is_free, chosen)] for column in (*chosen, probability))
        is_free = sheet.is_free & (coverage(settled[0], settled[1], len(sheet.words)) == 0)
        return _Judged(settled, self.lessons.verdict(replace(sheet, is_free=is_free), self.spelling), is_free)

    def _judged(self, inferred: Inferred) -> _Judged:
        if self not in inferred.memo:
            inferred.memo[self] = self._judge(inferred)
        return inferred.memo[self]

    def expectations(self, shard: int) -> Floats:
        def of(block: Block) -> Floats:
            return self._judge(self.infer(block)).verdict.expectations()

        return sum(over_blocks(of, self.data.layout(shard).blocks, self.evidence), np.zeros(2))

    def choose(
        self, inferred: Inferred, threshold: float | None = None, kept: Ints | None = None
    ) -> tuple[Spans, Floats]:
        verdict = (judged := self._judge(inferred, threshold)).verdict
        chosen = verdict.chosen(self.lessons.cut) if threshold is None else verdict.chosen(threshold, 1)
        pairs = zip(judged.settled, (*verdict.spans, verdict.probability), strict=True)
        columns = [np.concatenate([settled, own[chosen]]) for settled, own in pairs]
        start, end, kind, probability = (column[np.argsort(columns[0])] for column in columns)
        return (start, end, kind), probability

    def tag_probabilities(self, inferred: Inferred) -> Floats:
        judged, plain = self._judged(inferred), self.untaught.tag_probabilities(inferred)
        (spans, probability, _), own = judged.verdict, np.zeros_like(plain)
        np.add.at(own, spell(*spans), np.repeat(probability, spans[1] - spans[0]))
        own[:, 0] = np.maximum(1 - own.sum(axis=1), 0)
        return np.where(judged.is_free[:, None], own, plain)

    def options(self, inferred: Inferred, least: float) -> Spans:
        (spans, probability, _), plain = self._judged(inferred).verdict, self.untaught.options(inferred, least)
        start, end, kind = (np.append(a, b[probability >= least]) for a, b in zip(plain, spans, strict=True))
        return start, end, kind

    def reported(self, inferred: Inferred, spans: Spans, probability: Floats) -> Floats:
        judged, keys = self._judged(inferred), partial(keys_of, inferred.block, self.untaught.n_types)
        known, wanted = np.append(keys(judged.verdict.spans), np.iinfo(np.int64).max), keys(spans)
        place = np.searchsorted(known, wanted)
        own = np.append(judged.verdict.probability, 0)[place] * (known[place] == wanted)
        return np.where(most(~judged.is_free, spans), self.untaught.reported(inferred, spans, probability), own)

    def lesson(self) -> Ints:
        return self.path()

    @property
    def plain(self) -> Decoder:
        return self.untaught

    @cached_property
    def _sheets(self) -> list[Sheet]:
        return gold_sheets(self.untaught, 0)

    def without_gold(self, records: Ints) -> Decoder:
        sheets = [sheet.select(np.flatnonzero(~np.isin(sheet.number, records))) for sheet in self._sheets]
        if not any(len(sheet.number) for sheet in sheets):
            return self.untaught
        lessons = replace(Lessons.fitted(sheets, self.spelling), cut=self.lessons.cut)
        return Taught(self.untaught, lessons, self.spelling)

    def before_gold(self) -> Decoder:
        return self.untaught
