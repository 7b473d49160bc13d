import math

import numpy as np
import pytest

from bayesseq import aggregate, convert, evaluate, simulate
from bayesseq.inference.sweep import block_scores
from bayesseq.kernels import lattice
from tests import oracle
from tests.helpers import CROWD, GOLD, load, ragged_crowd, repairs


def with_counts(records, counted, name="counter"):
    return [
        record
        | {"annotations": record["annotations"] | {name: {key: other[key] for key in ("counts", "outside_runs")}}}
        for record, other in zip(records, counted, strict=True)
    ]


def small_case():
    records, _ = ragged_crowd(4, 8)
    for number, record in enumerate(records[:6]):
        record["annotations"] |= {"c": {"counts": {"A": number % 2, "B": None}}, "d": {"counts": {}, "outside_runs": 1}}
    return records


@pytest.mark.parametrize("model", ["ibcc", "bsc-seq"])
def test_the_elbo_never_falls(model):
    elbo = aggregate(small_case(), model=model, max_iterations=30, tolerance=0).model.history.elbo
    assert np.diff(elbo).min() > -1e-9


def test_probabilities_equal_enumeration():
    consensus = aggregate(small_case(), model="bsc-seq")
    decoder, counts, rates = consensus.decoder, consensus.corpus.counts, consensus.model.learned["count_rates"]
    (block,) = decoder.layout.blocks
    scores = block_scores(block, decoder.evidence, 5)
    for number, record in enumerate(consensus):
        _, paths = oracle.posterior(scores[block.offsets[number] : block.offsets[number + 1]], decoder.steps)
        for source, report in zip(
            counts.source[counts.record == number], counts.reports[counts.record == number], strict=True
        ):
            for path in paths:
                pairs = enumerate(zip(report, oracle.counts_of(path, 2), strict=True))
                paths[path] *= math.prod(
                    oracle.report_chance(r, n, *rates[source, axis // 2]) for axis, (r, n) in pairs if r >= 0
                )
        total = sum(paths.values())
        np.testing.assert_allclose(
            consensus.marginals[number], oracle.marginals(paths, len(record["tokens"]), 5) / total, atol=1e-9
        )
        for span in record["spans"]:
            where = span["start"], span["end"], "AB".index(span["label"])
            assert span["probability"] == pytest.approx(
                sum(p for t, p in paths.items() if oracle.has_span(t, *where)) / total
            )


def test_good_counts_help_and_each_counters_reliability_is_learned(tmp_path):
    simulation = simulate(records=500, sources=4, labels_per_record=2, mix={"careless": 1})
    true = convert(simulation.gold, to="counts")
    blind = [record | {"counts": {}} for record in true]
    records = with_counts(with_counts(simulation.crowd, true, "good"), blind, "blind")
    consensus = aggregate(records, model="bsc-seq")
    assert (
        evaluate(consensus, simulation.gold).f1
        > evaluate(aggregate(simulation.crowd, model="bsc-seq"), simulation.gold).f1 + 0.03
    )
    under = dict(zip(consensus.model.schema.sources, consensus.model.learned["count_rates"][:, 0, 0], strict=True))
    assert under["good"] < 0.2 < 0.8 < under["blind"]
    consensus.model.save(tmp_path / "model")
    assert list(aggregate(records, load=tmp_path / "model")) == list(consensus)


def test_every_model_takes_counts_or_says_that_it_does_not():
    records = with_counts(load(CROWD), convert(GOLD, to="counts"))
    assert list(repairs(aggregate(records, model="mv")).values()) == [300]
    for options in ({}, {"tagger": "crf", "rounds": 1}, {"gold": load(GOLD)[:5]}):
        consensus = aggregate(records, **options)
        assert (repairs(consensus), evaluate(consensus, GOLD).f1 > 0.97) == ({}, True)


def test_a_lattice_past_the_limit_is_approximated_and_reported(monkeypatch):
    monkeypatch.setattr(lattice, "LARGEST_LATTICE", 0)
    consensus = aggregate(with_counts(load(CROWD)[:20], convert(load(GOLD)[:20], to="counts")))
    assert repairs(consensus) == {lattice.APPROXIMATED: 20}
    assert evaluate(consensus, load(GOLD)[:20]).f1 > 0.85


def test_counts_can_overrule_a_lone_source():
    lone = [r | {"annotations": dict([list(r["annotations"].items())[n % 4]])} for n, r in enumerate(load(CROWD))]
    assert (
        evaluate(aggregate(with_counts(lone, convert(GOLD, to="counts"))), GOLD).f1
        > evaluate(aggregate(lone), GOLD).f1 + 0.1
    )
