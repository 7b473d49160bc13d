import math

import numpy as np
import pytest

from bayesseq import aggregate, convert, evaluate, simulate
from bayesseq.inference.sweep import block_scores
from bayesseq.kernels import lattice
from tests import oracle
from tests.helpers import CROWD, GOLD, MODELS, load, ragged_crowd, repairs


def with_counts(records, counted, name="counter"):
    return [
        record
        | {"annotations": record["annotations"] | {name: {key: other[key] for key in ("counts", "outside_runs")}}}
        for record, other in zip(records, counted, strict=True)
    ]


LONE = [r | {"annotations": dict([list(r["annotations"].items())[n % 4]])} for n, r in enumerate(load(CROWD))]


def gain_from_counts(**options):
    """The consensus of one source a record and true counts, and how much F1 those add."""
    consensus = aggregate(with_counts(LONE, convert(GOLD, to="counts")), **options)
    return consensus, evaluate(consensus, GOLD).f1 - evaluate(aggregate(LONE, **options), GOLD).f1


def small_case():
    records, _ = ragged_crowd(4, 8)
    for number, record in enumerate(records[:6]):
        record["annotations"] |= {"c": {"counts": {"A": number % 2, "B": None}}, "d": {"counts": {}, "outside_runs": 1}}
    return records


@pytest.mark.parametrize("model", MODELS[1:])
def test_the_elbo_never_falls(model):
    fitted = aggregate(small_case(), model=model, max_iterations=30, tolerance=0).model
    assert np.diff(fitted.history.elbo).min() > -1e-9
    assert len(np.unique(fitted.learned["count_rates"].round(6))) > 2  # they have left their prior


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


@pytest.mark.parametrize(
    "options", [*({"model": name} for name in MODELS[1:]), {"tagger": "crf", "rounds": 1}, {"gold": load(GOLD)[:5]}]
)
def test_counts_can_overrule_a_lone_source(options):
    consensus, gain = gain_from_counts(**options)
    assert (repairs(consensus), gain > 0.1) == ({}, True)


def test_the_vote_says_that_it_does_not_use_counts():
    consensus, gain = gain_from_counts(model="mv")
    assert (list(repairs(consensus).values()), gain) == ([300], 0)


def test_a_lattice_past_the_limit_is_approximated_and_reported(monkeypatch):
    monkeypatch.setattr(lattice, "LARGEST_LATTICE", 0)
    consensus, gain = gain_from_counts()
    assert repairs(consensus) == {lattice.APPROXIMATED: 300}
    assert gain > 0.1


def test_counts_do_not_spoil_a_good_crowd(monkeypatch):
    records = with_counts(load(CROWD), convert(GOLD, to="counts"))
    for options in ({}, {"tagger": "crf", "rounds": 1}, {"gold": load(GOLD)[:5]}):
        consensus = aggregate(records, **options)
        assert (repairs(consensus), evaluate(consensus, GOLD).f1 > 0.97) == ({}, True)
    monkeypatch.setattr(lattice, "LARGEST_LATTICE", 0)
    assert evaluate(aggregate(records[:20]), load(GOLD)[:20]).f1 > 0.85
