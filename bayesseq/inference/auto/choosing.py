"""Which spans `auto` gives: the plain answer first, and then the likeliest of those that the sources allow."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, coverage, expand, spell, union
from bayesseq.core.labelling import Spans, spans_of
from bayesseq.dataset.blocks import Block
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.agreement import Keeper
from bayesseq.inference.auto.poll import Poll
from bayesseq.inference.auto.trust import Trust
from bayesseq.inference.auto.unanimity import keys_of, most, spans_with, unanimous
from bayesseq.inference.decode import Decoder
from bayesseq.inference.factors.base import Factor, Inferred
from bayesseq.inference.tagging import Blend
from bayesseq.kernels.chain import forward_backward, span_probabilities
from bayesseq.kernels.thresholds import best_first, candidates_above
from bayesseq.kernels.vote import Ballots, readers

TAGGER_SEATS = 2
"""The votes that a fully trusted tagger brings the chain in the poll."""


class Chooser(Decoder):
    def __init__(
        self,
        data: Dataset,
        steps: Floats,
        evidence: Sequence[Factor],
        temperature: float,
        trust: Trust,
        *,
        blend: Blend | None = None,
        least: float = 0.0,
    ) -> None:
        """`blend` is that of the model's tagger, if it has one. A tagger may also give spans where no source judged.

        A span to which the chain gives less than `least` is ruled out, whatever the votes.
        """
        self.least, self.has_tagger = least, blend is not None
        self.tagged = blend is not None and not blend.stands_in
        """Whether a tagger has a say where the sources judged."""
        self.is_as_published = blend is not None and blend.sequential
        """In the paper's loop the tagger is only a source of the chain, and no poll follows."""
        self.floor = blend.tagger / 2 if blend else 0
        """The least probability of a span. A trusted tagger knows edges, so its doubt of them is believed."""
        super().__init__(data, steps, evidence, Keeper("nobody"), temperature)
        self.temperature, self.trust, self.n_types = temperature, trust, len(data.schema.types)

    def reported(self, inferred: Inferred, spans: Spans, probability: Floats) -> Floats:
        return self.poll(inferred).of_spans(spans, probability)

    def tag_probabilities(self, inferred: Inferred) -> Floats:
        return self.poll(inferred).of_tags(super().tag_probabilities(inferred))

    def lesson(self) -> Ints:
        """The consensus with more seats for the chain, or a tagger would learn to miss what most sources miss.

        A chain without the vote, as with other tag sets, may follow the words far from the sources, and gets none.
        """
        bolder = copy(self)
        bolder.trust = replace(self.trust, seats=self.trust.seats + TAGGER_SEATS * (self.trust.power > 0))
        return bolder.path()

    def poll(self, inferred: Inferred, *, decisive: bool = False) -> Poll:
        """If `decisive`, a label that may mean several types votes for the likeliest alone."""
        lean, marginals = None, inferred.posterior.marginals
        if self.trust.meanings.shape[1] and self.n_types:
            lean = marginals[:, 1::2] + marginals[:, 2::2]
            lean = np.eye(self.n_types)[lean.argmax(axis=1)] if decisive else lean
        is_decided = _under_gold_or_counts(inferred)[0] | self.is_as_published
        is_decided[inferred.block.unjudged] = True
        return Poll(inferred.block, self.trust, is_decided, lean)

    def choose(
        self, inferred: Inferred, threshold: float | None = None, kept: Ints | None = None
    ) -> tuple[Spans, Floats]:
        block, poll = inferred.block, self.poll(inferred)
        keys, is_settled = self._candidates(inferred, poll, threshold)
        spans = spans_with(block, self.n_types, keys)
        probability = span_probabilities(inferred.posterior, *spans)
        inferred.revise(self.steps, spans, probability)
        is_possible, probability = probability >= self.least, poll.of_spans(spans, probability)
        if threshold is None:
            decisive = self.poll(inferred, decisive=True) if self.trust.meanings.shape[1] else poll
            merit = decisive.of_spans(spans, self._conviction(inferred, keys))
            needs_less = _among(keys, union(keys_of(block, self.n_types, poll.given))) | self.tagged
            is_likely = probability >= np.where(needs_less, self.floor, self.trust.cut)
            is_wanted = is_settled | (merit > self.trust.cut) & is_likely
        else:
            merit, is_wanted = probability, probability >= threshold
        chosen = best_first(*spans[:2], merit + 2 * is_settled, is_wanted & is_possible)
        start, end, kind = (column[chosen] for column in spans)
        return (start, end, kind), probability[chosen]

    def _conviction(self, inferred: Inferred, keys: Ints) -> Floats:
        """[span]: the share of the chain's votes that each gets, which is its probability without the temperature.

        A tagger spreads that over a long span's many edges, so with one the best path's spans get all the votes.
        """
        block, spans = inferred.block, spans_with(inferred.block, self.n_types, keys)
        scores, steps = inferred.scores / self.temperature, self.steps / self.temperature
        posterior = forward_backward(scores, steps, block.offsets, spans=True, counting=0, in_play=block.in_play)
        shares = span_probabilities(posterior, *spans)
        if self.has_tagger:
            is_best = np.isin(keys, keys_of(block, self.n_types, spans_of(self._path(inferred, None))))
            shares[is_best & (self.tagged | np.isin(spans[0], block.unjudged))] = 1
        return shares

    def _candidates(self, inferred: Inferred, poll: Poll, threshold: float | None) -> tuple[Ints, np.ndarray]:
        """The sorted keys of the spans that may be given, and which of them are settled.

        The best tagging that keeps the unanimous spans settles those, what touches gold, and each record with counts.
        Where it would give a piece of a source's span there, it keeps the whole, if the gold allows that.
        """
        block, trust, n_types = inferred.block, self.trust, self.n_types
        agreed = unanimous(block, trust, self.data.schema)
        agreed = agreed[trust.firm[spans_with(block, n_types, agreed)[2]]]
        (is_either, is_counted), ballots, given = _under_gold_or_counts(inferred), poll.ballots, poll.given

        def best_with(keys: Ints) -> Spans:
            return spans_of(self._path(inferred, self._tags_to_keep(inferred, spans_with(block, n_types, keys))))

        best = best_with(agreed)
        if is_either.any() and (is_piece := most(is_either, best) & ~_has_given_edges(given, best)).any():
            pieces = np.zeros((block.n_tokens, n_types), dtype=np.bool_)
            pieces[expand(best[0], best[1]), np.repeat(best[2], best[1] - best[0])] = np.repeat(
                is_piece, best[1] - best[0]
            )
            is_whole = most(pieces, given) & (span_probabilities(inferred.posterior, *given) > 0)
            is_whole &= ~most(coverage(*spans_with(block, n_types, agreed)[:2], block.n_tokens) > 0, given)
            best = best_with(union(agreed, keys_of(block, n_types, given)[is_whole]))
        path = keys_of(block, n_types, best)
        settled = path[_among(path, agreed) | most(is_either, best)]

        keys = union(keys_of(block, n_types, given))
        above = (
            [] if threshold is None else [keys_of(block, n_types, candidates_above(inferred.posterior, threshold)[:3])]
        )
        if len(others := (every := union(path, *above))[~_among(every, keys)]):
            keys = union(keys, others[self._may_add(block, ballots, given, spans_with(block, n_types, others))])
        keys = union(keys[~is_counted[spans_with(block, n_types, keys)[0]]], settled)
        return keys, _among(keys, settled)

    def _tags_to_keep(self, inferred: Inferred, agreed: Spans) -> Ints:
        """[token], or `OPEN`: those of the `agreed` spans that gold allows.

        A token that nobody judged is kept at O, unless a tagger or counts can speak there.
        """
        block = inferred.block
        tags, (token, tag) = np.full(block.n_tokens, OPEN), spell(*agreed)
        if not self.has_tagger:
            tags[block.unjudged] = 0
            for tokens in inferred.conditioned():
                tags[tokens] = OPEN
        span = np.repeat(np.arange(len(agreed[0])), agreed[1] - agreed[0])
        possible = np.bincount(span, np.isinf(inferred.scores[token, tag]), len(agreed[0])) == 0
        kept = best_first(*agreed[:2], span_probabilities(inferred.posterior, *agreed), possible)[span]
        tags[token[kept]] = tag[kept]
        return tags

    def _may_add(self, block: Block, ballots: Ballots, given: Spans, spans: Spans) -> np.ndarray:
        """Of `spans` that nobody gave: those that no careful source read, and that cut no mark at a new place.

        A tagger may move an edge, but not to where another mark begins or ends, which would leave a fragment.
        """
        is_whole = _has_given_edges(given, spans)
        if self.tagged:
            is_whole |= ~np.isin(spans[1], given[0]) & ~np.isin(spans[0], given[1])
        is_read = self.tagged or most(readers(ballots, 1.0 * self.trust.judges), spans) > 0
        if self.has_tagger:
            is_read |= np.isin(spans[0], block.unjudged)
        return is_whole & is_read & (most(readers(ballots, 1.0 * self.trust.careful), spans) == 0)


def _among(keys: Ints, ordered: Ints) -> np.ndarray:
    """`np.isin`, several times as fast since the second is sorted."""
    return np.append(ordered, -1)[ordered.searchsorted(keys)] == keys


def _has_given_edges(given: Spans, spans: Spans) -> np.ndarray:
    """[span]: whether each of its edges is one of the `given` spans', or lies outside them."""
    starts, ends = np.sort(given[0]), np.sort(given[1])
    opens, closes = (
        starts.searchsorted(at, "right") == ends.searchsorted(at, "right") for at in (spans[0], spans[1] - 1)
    )
    return (opens | _among(spans[0], starts)) & (closes | _among(spans[1], ends))


def _under_gold_or_counts(inferred: Inferred) -> np.ndarray:
    """[2, token]: whether either bears on it, and whether counts do."""
    found = np.zeros((2, inferred.block.n_tokens), dtype=np.bool_)
    found[0, inferred.block.gold_token] = True
    for tokens in inferred.conditioned():
        found[:, tokens] = True
    return found
