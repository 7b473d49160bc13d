import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from bayesseq import aggregate, evaluate
from bayesseq.metrics.intervals import kappa_of
from tests.dataset.test_layers import nested_crowd
from tests.helpers import CROWD, load, ragged_crowd


def both(records, one, other):
    answers = (r["annotations"] for r in records if one in r["annotations"] and other in r["annotations"])
    return np.array([tags for own in answers for tags in zip(own[one], own[other], strict=True) if None not in tags]).T


@pytest.mark.parametrize("seed", range(5))
def test_cohens_kappa_is_scikit_learns_and_the_types_add_up(seed):
    records = ragged_crowd(seed, 30, 6)[0]
    agreement = aggregate(records).agreement
    for pair in agreement.pairs:
        assert pair.kappa == pytest.approx(cohen_kappa_score(*both(records, pair.one, pair.other)))
    for each in (agreement, *agreement.pairs):
        types = each.types.values()
        assert each.f1 == pytest.approx(np.average([t.f1 for t in types], weights=[t.spans for t in types]))
        assert each.f1_low <= each.f1 <= each.f1_high
        assert each.kappa_low < each.kappa < each.kappa_high


def test_fleisss_kappa_is_that_of_statsmodels():
    records = [r for r in ragged_crowd(0, 400, 6)[0] if len(r["annotations"]) == 3]
    records = [r for r in records if not any(None in tags for tags in r["annotations"].values())]
    tokens = [tags for r in records for tags in zip(*r["annotations"].values(), strict=True)]
    expected = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(np.array(tokens))[0])
    assert aggregate(records).agreement.kappa == pytest.approx(expected)


def test_with_one_token_a_record_the_interval_is_that_of_statsmodels():
    generator = np.random.default_rng(0)
    one = generator.choice(3, 2000, p=[0.7, 0.2, 0.1])
    other = np.where(generator.random(2000) < 0.7, one, generator.integers(3, size=2000))
    kappa = kappa_of(1.0 * (one == other), np.ones(2000), np.eye(3)[one], np.eye(3)[other])
    theirs = inter_rater.cohens_kappa(np.eye(3)[one].T @ np.eye(3)[other])
    assert (kappa.value, kappa.low, kappa.high) == pytest.approx(
        (theirs.kappa, theirs.kappa_low, theirs.kappa_upp), abs=1e-4
    )


@pytest.mark.parametrize("layered", [False, True])
def test_a_pairs_f1_by_type_and_its_interval_are_those_of_evaluate(layered):
    records = nested_crowd(200)[0] if layered else [record | {"doc": None} for record in load(CROWD)]
    pair = aggregate(records).agreement.pairs[0]
    shared = [record for record in records if {pair.one, pair.other} <= record["annotations"].keys()]

    def own(source):
        answers = ((r, r["annotations"][source]) for r in shared)
        return [r | {"annotations": {}, "tags" if a and isinstance(a[0], str) else "spans": a} for r, a in answers]

    scores = evaluate(own(pair.one), own(pair.other))
    assert {name: each.f1 for name, each in pair.types.items()} == pytest.approx(
        {k: v.f1 for k, v in scores.types.items()}
    )
    assert (pair.f1_low, pair.f1_high) == pytest.approx(scores.interval, abs=0.015)


def test_perfect_agreement_on_little_is_not_called_certain():
    pair = aggregate(
        [{"tokens": [f"w{k}", "x"], "annotations": {name: ["B-X", "O"] for name in "ab"}} for k in range(5)]
    ).agreement.pairs[0]
    assert (pair.f1, pair.kappa) == (1, 1)
    assert max(pair.f1_low, pair.kappa_low) < 0.8
