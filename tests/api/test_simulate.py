from collections import Counter

import numpy as np
import pytest

from bayesseq import UsageError, aggregate, evaluate, posterior_checks, simulate
from bayesseq.ppl import invented
from tests.helpers import CROWD, GOLD, MODELS, load


def test_the_asked_for_crowd_is_drawn():
    simulation = simulate(
        records=200, sources=8, labels_per_record=2, mix={"careful": 3, "spammer": 1}, types="A,B", length=9
    )
    assert Counter(name.split("-")[0] for name in simulation.sources) == {"careful": 6, "spammer": 2}
    assert {len(record["annotations"]) for record in simulation.crowd} == {2}
    assert np.mean([len(record["tokens"]) for record in simulation.gold]) == pytest.approx(9, abs=0.7)
    consensus = aggregate(simulation.crowd)
    assert (consensus.types, consensus.summary.repairs) == (("A", "B"), [])


def test_each_kind_makes_its_own_mistakes():
    scores = {}
    for kind, table in invented.KINDS.items():
        np.testing.assert_allclose(invented.source_table(table, 3).sum(-1), 1)
        simulation = simulate(records=400, sources=1, mix={kind: 1})
        own = aggregate(simulation.crowd, model="mv")
        scores[kind] = evaluate(own, simulation.gold), evaluate(own, simulation.gold, metric="relaxed-f1")
    assert scores["careful"][0].f1 > 0.85
    assert scores["careless"][0].recall < 0.6
    assert scores["boundary"][1].f1 > scores["boundary"][0].f1 + 0.2
    assert scores["spammer"][0].f1 < 0.1


def test_more_labels_of_the_same_records_from_a_saved_model(run):
    run("aggregate", CROWD, "--save", "model")
    scores, golds = [], []
    for labels in (1, 3):
        run("simulate", "--load", "model", "--labels-per-record", labels, "--records", 300)
        golds.append(load("simulated-gold.jsonl"))
        scores.append(evaluate(aggregate("simulated-crowd.jsonl"), golds[-1]).f1)
    assert golds[0] == golds[1]
    assert scores[1] > scores[0] + 0.1
    assert {token for r in golds[0] for token in r["tokens"]} <= {token for r in load(GOLD) for token in r["tokens"]}


@pytest.mark.parametrize("model", MODELS)
def test_every_saved_model_draws_valid_gold(model):
    simulation = simulate(records=20, load=aggregate(load(CROWD)[:30], model=model).model)
    assert not evaluate(simulation.gold, simulation.gold).notes


def test_the_seed_decides():
    assert simulate(records=5).crowd == simulate(records=5).crowd != simulate(records=5, seed=1).crowd


@pytest.mark.parametrize(
    "options",
    [
        {"records": 0},
        {"sources": 2, "labels_per_record": 3},
        {"mix": {"lazy": 1}},
        {"mix": {"careful": 0}},
        {"load": "m", "sources": 3},
    ],
)
def test_bad_options(options):
    with pytest.raises(UsageError):
        simulate(**options)


def test_checks_pass_the_true_model_and_catch_one_without_spans():
    crowd = simulate(records=1500, sources=4).crowd
    good, bad = (posterior_checks(aggregate(crowd, model=model), draws=5) for model in ("bsc-seq", "ibcc"))
    for check in good.values():
        assert np.mean(check.simulated) == pytest.approx(check.observed, rel=0.1)
    assert bad["span length"].p_value == 0
    assert bad["span length"].interval[1] < 0.85 * bad["span length"].observed


def test_the_observed_statistics_by_hand():
    annotations = {"a": ["B-X", "I-X", "O", "B-Y"], "b": ["B-X", "I-X", "O", "O"], "c": ["B-X", "O", None, None]}
    checks = posterior_checks(aggregate({"tokens": list("uvwx"), "annotations": annotations}), draws=1)
    expected = {"span agreement": 2 / 7, "token agreement": 10 / 16, "span length": 6 / 4, "span rate": 4 / 10}
    assert {name: check.observed for name, check in checks.items()} == pytest.approx(expected)
