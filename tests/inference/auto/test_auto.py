import itertools
import random

import numpy as np
import pytest

from bayesseq import UsageError, aggregate, evaluate, simulate
from bayesseq.core.tags import only_legal
from bayesseq.dataset.tag_sets import meanings
from bayesseq.inference.auto import overlaps
from bayesseq.kernels.chain import forward_backward
from bayesseq.kernels.thresholds import spans_above
from bayesseq.tags import read_tags
from tests import oracle
from tests.benchmarks.common import LARGE
from tests.helpers import CROWD, GOLD, dataset_of, load, ragged_crowd, relabelled, simple_votes, spans_of


def f1(found, gold=GOLD):
    return evaluate(found, gold, resamples=0).f1


def gazetteers():
    """Each knows a third of the names of one type, and says nothing about the rest."""

    def marks(record, label, salt):
        spans = read_tags(record["tags"])[0].spans
        return [s for s in spans if s[2] == label and random.Random(salt + record["tokens"][s[0]]).random() < 0.35]

    rules = list(itertools.product(("PER", "LOC", "ORG"), "abc"))
    return [
        {"id": r["id"], "tokens": r["tokens"], "annotations": {f"{t}-{s}": marks(r, t, s) for t, s in rules}}
        for r in load(GOLD)
    ]


def plus(records, extra):
    return [record | {"annotations": record["annotations"] | extra(record)} for record in records]


def test_rules_are_recognised_and_their_silence_is_not_held_against_a_mark():
    records = gazetteers()
    consensus = aggregate(records)
    assert set(consensus.summary.kinds.values()) == {"rule"}
    assert f1(consensus) >= max(map(f1, simple_votes(records)))


def test_workers_and_rules_in_one_file():
    mixed = [
        a | {"annotations": dict(list(a["annotations"].items())[:2]) | b["annotations"]}
        for a, b in zip(load(CROWD), gazetteers(), strict=True)
    ]
    consensus = aggregate(mixed)
    assert (consensus.summary.kinds["cutter"], consensus.summary.kinds["PER-a"]) == ("judge", "rule")
    assert f1(consensus) > max(map(f1, simple_votes(mixed)))


@pytest.mark.parametrize("size", [10, 20, 40, 300])
def test_a_small_crowd_is_not_behind_the_votes(size):
    records, gold = load(CROWD)[:size], load(GOLD)[:size]
    assert f1(aggregate(records), gold) >= max(f1(vote, gold) for vote in simple_votes(records)) - 0.025


@pytest.mark.parametrize("base", [gazetteers, lambda: load(CROWD)])
def test_copies_and_random_sources_are_named_and_change_almost_nothing(base):
    records, chance = base(), random.Random(0)
    original = "PER-a" if "PER-a" in records[0]["annotations"] else "muddled"
    plain = aggregate(records)
    copied = aggregate(plus(records, lambda r: {f"z{n}": r["annotations"].get(original) for n in range(5)}))
    noisy = aggregate(
        plus(
            records,
            lambda r: {f"z{n}": chance.choices(["O", "O", "B-PER", "B-LOC"], k=len(r["tokens"])) for n in range(5)},
        )
    )
    assert {copied.summary.kinds[f"z{n}"] for n in range(5)} == {f"copy of {original}"}
    assert {noisy.summary.kinds[f"z{n}"] for n in range(5)} == {"noise"}
    assert [f1(copied), f1(noisy)] == pytest.approx([f1(plain)] * 2, abs=0.01)


def test_many_sources_with_few_spans_each_do_not_learn_their_own_slips():
    world = simulate(records=600, sources=200, labels_per_record=5)
    vote = f1(aggregate(world.crowd, model="mv"), world.gold)
    assert f1(aggregate(world.crowd), world.gold) > 1.09 * vote


def test_careful_simulated_sources_are_judges():
    simulation = simulate(records=400, sources=4, labels_per_record=4, mix={"careful": 3, "spammer": 1})
    assert list(aggregate(simulation.crowd).summary.kinds.values()) == ["judge"] * 3 + ["noise"]


def test_kinds_can_be_declared(run):
    result = run("aggregate", CROWD, "--kind", "cutter=rule", "--kind", "careful-1=Noise")
    assert "mostly silence (1): cutter" in result.stderr
    assert "left out (1): careful-1" in result.stderr
    without = [
        r | {"annotations": {k: v for k, v in r["annotations"].items() if k != "careful-1"}} for r in load(CROWD)
    ]
    assert aggregate(without, kinds={"cutter": "rule"}).tags == [record["tags"] for record in load("consensus.jsonl")]
    for options in (
        {"kinds": {"nobody": "rule"}},
        {"kinds": {"cutter": "lazy"}},
        {"kinds": {"cutter": "rule"}, "model": "mv"},
    ):
        with pytest.raises(UsageError):
            aggregate(CROWD, **options)


@pytest.mark.parametrize("base", [gazetteers, lambda: load(CROWD)])
def test_names_and_order_change_no_span(base):
    records, names = base(), {"PER": "A", "LOC": "C", "ORG": "B"}
    as_tags = [
        r
        | {
            "annotations": {
                k: v if v and isinstance(v[0], str) else aggregate(r | {"annotations": {k: v}}, model="mv").tags[0]
                for k, v in r["annotations"].items()
            }
        }
        for r in records[:120]
    ]
    changed = [
        r | {"annotations": {k[::-1]: v for k, v in r["annotations"].items()}} for r in relabelled(as_tags, None, names)
    ][::-1]
    expected = [[(start, end, names[label]) for start, end, label in spans_of(record)] for record in aggregate(as_tags)]
    assert [spans_of(record) for record in aggregate(changed)][::-1] == expected


def test_running_longer_does_not_drift():
    for records in (gazetteers(), load(CROWD)):
        assert f1(aggregate(records, max_iterations=100, tolerance=0)) > f1(aggregate(records)) - 0.005


def test_overlaps_equal_counting_by_hand():
    records, _ = ragged_crowd(3, 12, 6)
    corpus = dataset_of(records)
    found = overlaps.measure(corpus, meanings(corpus))
    assert len(found.one) == 6
    for pair, (one, other) in enumerate(zip(found.one, found.other, strict=True)):
        answers = [[r["annotations"].get("klm"[k], [None] * len(r["tokens"])) for k in (one, other)] for r in records]
        both = [(a[2:], b[2:]) for tags in answers for a, b in zip(*tags, strict=True) if a and b]
        assert found.judged[pair] == len(both)
        assert found.both.toarray()[pair].tolist() == [both.count((name, name)) for name in "AB"]
        assert found.seen.toarray()[pair].tolist() == [sum(a == name for a, _ in both) for name in "AB"]


@pytest.mark.parametrize("threshold", [0.02, 0.15, 0.6])
@pytest.mark.parametrize("seed", range(5))
def test_spans_above_a_threshold_equal_enumeration(seed, threshold):
    scores, steps = 2 * np.random.default_rng(seed).normal(size=(5, 5)), only_legal(np.zeros((5, 5)))
    paths, expected = oracle.posterior(scores, steps)[1], {}
    every = [(*edges, kind) for edges in itertools.combinations(range(6), 2) for kind in (0, 1)]
    chances = {span: sum(p for path, p in paths.items() if oracle.has_span(path, *span)) for span in every}
    for span in sorted(every, key=chances.get, reverse=True):
        if chances[span] >= threshold and all(span[1] <= a or b <= span[0] for a, b, _ in expected):
            expected[span] = chances[span]
    *spans, probability = spans_above(forward_backward(scores, steps, np.array([0, 5]), spans=True), threshold)
    assert dict(zip(zip(*spans, strict=True), probability, strict=True)) == pytest.approx(expected)


def test_a_threshold_trades_precision_for_recall():
    simulation = simulate(records=500)
    low, plain, high = (evaluate(aggregate(simulation.crowd, threshold=p), simulation.gold) for p in (0.1, None, 0.9))
    assert low.recall > plain.recall > high.recall
    assert low.precision < plain.precision < high.precision
    with pytest.raises(UsageError):
        aggregate(CROWD, threshold=0)


@pytest.mark.parametrize(
    ("corpus", "target"),
    list(zip(LARGE, (78.3, 72.8, 68.45, 82, 63.3), strict=True)),
    ids=lambda value: getattr(value, "name", None),
)
def test_real_corpora(real_data, corpus, target):
    assert corpus.f1(aggregate(corpus.crowd)) >= target
