"""The vote and the poll against their definitions, written out span by span."""

import itertools
import math

import numpy as np
import pytest

from bayesseq import aggregate
from bayesseq.inference.auto.vote import Vote
from bayesseq.inference.sweep import block_scores
from bayesseq.tags import read_tags
from tests import oracle
from tests.helpers import ANNOTATORS, ragged_crowd


def answers_of(record, consensus):
    """For each source, its number, its tags and its spans with numbered types."""
    for name, tags in record["annotations"].items():
        spans = [(a, b, consensus.types.index(label)) for a, b, label in read_tags(tags)[0].spans]
        yield consensus.corpus.schema.sources.index(name), tags, spans


@pytest.mark.parametrize("seed", range(4))
def test_the_vote_is_a_walk_that_opens_continues_and_ends_spans(seed):
    records = ragged_crowd(seed, 8, 4)[0]
    for record in records:
        record["annotations"] = {k: [tag or "O" for tag in tags] for k, tags in record["annotations"].items()}
    consensus = aggregate(records)
    trust, (block,) = consensus.decoder.trust, consensus.decoder.layout.blocks
    scores = np.split(block_scores(block, [Vote(trust)], 5), block.offsets[1:-1])
    for record, own in zip(records, scores, strict=True):
        answers = list(answers_of(record, consensus))

        def votes(kind, test, answers=answers):
            return sum(trust.mark[s, kind] for s, _, spans in answers for a, b, t in spans if t == kind and test(a, b))

        def chance(k, before, tag, answers=answers, votes=votes):
            silent = sum(trust.silence[s] for s, tags, _ in answers if tags[k] == "O") + np.zeros(2)
            odds = (trust.unseen + [votes(t, lambda a, b: a == k) for t in (0, 1)]) / (trust.doubt + silent)
            opens = (odds[tag // 2] if tag % 2 else 1) / (1 + odds.sum())
            if not before:
                return opens
            kind = (before - 1) // 2
            ending, going_on = votes(kind, lambda a, b: b == k), votes(kind, lambda a, b: a < k < b)
            goes_on = (trust.edge + going_on) / (2 * trust.edge + going_on + ending)
            return goes_on if tag and tag % 2 == 0 else (1 - goes_on) * opens

        gaps, length = [], len(own)
        for path in itertools.product(range(5), repeat=length):
            steps = list(itertools.pairwise((0, *path)))
            if all(oracle.is_legal(*step) for step in steps):
                walk = math.prod(chance(k, *step) for k, step in enumerate(steps))
                if path[-1]:
                    ending = votes((path[-1] - 1) // 2, lambda a, b, length=length: b == length)
                    walk *= (trust.edge + ending) / (2 * trust.edge + ending)
                gaps.append(own[range(length), path].sum() - trust.power * math.log(walk))
        assert np.ptp(gaps) < 1e-9


@pytest.mark.parametrize("annotator", ANNOTATORS[:-1])
def test_probabilities_are_shares_of_the_sources_votes_and_the_enumerated_chains(annotator):
    records, gold = ragged_crowd(3, 12)
    consensus = aggregate(records, load=aggregate(records, annotator=annotator).model, gold=gold)  # held, not taught
    decoder, trust, names = consensus.decoder, consensus.decoder.trust, consensus.corpus.schema.tags
    (block,), known = decoder.layout.blocks, {record["id"]: record["tags"] for record in gold}
    scores = np.split(block_scores(block, decoder.evidence, 5), block.offsets[1:-1])
    for record, result, own in zip(records, consensus.records(probabilities=True), scores, strict=True):
        paths, answers = oracle.posterior(own, decoder.steps)[1], list(answers_of(record, consensus))
        assert paths[tuple(map(names.index, result["tags"]))] > 0
        expected, votes = oracle.marginals(paths, len(own), 5), np.zeros((len(own), 5))
        turnout = np.full((len(own), 2), trust.doubt + trust.seats)
        for source, tags, _ in answers:
            for k, tag in enumerate(tags):
                if tag == "O":
                    turnout[k] += trust.silence[source]
                elif tag:
                    votes[k, names.index(tag)] += (mark := trust.mark[source, consensus.types.index(tag[2:])])
                    turnout[k] += mark
        is_polled = [
            any(tags[k] for _, tags, _ in answers) and not known.get(record["id"], [None] * len(own))[k]
            for k in range(len(own))
        ]
        for span in result["spans"]:
            a, b, kind = place = span["start"], span["end"], consensus.types.index(span["label"])
            share = sum(p for path, p in paths.items() if oracle.has_span(path, *place))
            if all(is_polled[a:b]):
                given = sum(trust.mark[source, kind] for source, _, spans in answers if place in spans)
                share = (given + trust.seats * share) / turnout[a:b, kind].max()
            assert span["probability"] == pytest.approx(share)
        polled = (votes + trust.seats * expected)[:, 1:] / turnout.repeat(2, axis=1)
        expected[is_polled] = np.c_[1 - polled.sum(axis=1), polled][is_polled]
        np.testing.assert_allclose([list(row.values()) for row in result["probabilities"]], expected, atol=1e-9)
