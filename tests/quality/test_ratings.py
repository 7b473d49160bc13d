import csv
import json
import random
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import spearmanr

from bayesseq import aggregate, convert, evaluate, simulate
from tests.dataset.test_layers import nested_crowd
from tests.helpers import CROWD, GOLD, dump, load, ragged_crowd
from tests.inference.auto.crowds import crowd, gold_of, person


def true_f1(records, gold, source):
    own = [r | {"annotations": {}, "spans": r["annotations"][source]} for r in records if source in r["annotations"]]
    ids = {record["id"] for record in own}
    return evaluate(own, [record for record in gold if record["id"] in ids], resamples=0).f1


@pytest.mark.parametrize("model", ["auto", "mv"])
def test_the_samples_sources_are_rated_and_their_faults_named(model):
    ratings, records = aggregate(CROWD, model=model).ratings, convert(CROWD, to="jsonl")
    for name, rating in ratings.items():
        truth = true_f1(records, load(GOLD), name)
        assert rating.f1.low <= truth <= rating.f1.high
        assert rating.f1.value == pytest.approx(truth, abs=0.04)
    assert {name: rating.faults for name, rating in ratings.items()} == {
        "careful-1": [],
        "careful-2": [],
        "hasty-1": ["misses spans"],
        "hasty-2": ["misses spans"],
        "muddled": ["confuses ORG and PER"],
        "cutter": ["cuts spans short"],
        "spammer": ["answers at random"],
    }


def test_little_data_gives_a_wide_interval():
    records = load(CROWD)
    for record in records[:2]:
        record["annotations"]["new"] = next(iter(record["annotations"].values()))
    ratings = aggregate(records).ratings
    assert ratings["new"].f1.high - ratings["new"].f1.low > 2 * (ratings["cutter"].f1.high - ratings["cutter"].f1.low)


def test_a_source_is_not_scored_on_what_it_alone_decided():
    records = load(CROWD)
    alone = [{"id": k, "tokens": [f"w{k}", "x"], "annotations": {"alone": ["B-PER", "O"]}} for k in range(50)]
    for record in alone:
        records += [
            record,
            record | {"id": f"twin{record['id']}", "annotations": {"a": ["O", "B-LOC"], "b": ["O", "B-LOC"]}},
        ]
    ratings = aggregate(records).ratings
    assert (ratings["alone"].f1.value, ratings["alone"].f1.low, ratings["alone"].f1.high) == (None, 0, 1)
    assert ratings["a"].f1.value == pytest.approx(ratings["b"].f1.value, abs=0.01)  # each is the other's witness
    assert ratings["a"].f1.value > 0.8


@pytest.mark.parametrize(
    ("seed", "original", "own_work"), [(0, "careless-1", 0), (1, "careful-1", 0), (2, "careless-2", 0.1)]
)
def test_simulated_spammers_and_copiers_are_named_and_careful_sources_are_not(seed, original, own_work):
    world, chance = simulate(records=700, labels_per_record=5, seed=seed), random.Random(seed)
    for record, truth in zip(world.crowd, world.gold, strict=True):
        answers = record["annotations"]
        if original in answers and chance.random() < 0.9:
            answers["copier"] = truth["tags"] if chance.random() < own_work else answers[original]
    ratings = aggregate(world.crowd).ratings
    assert {name: each.copies for name, each in ratings.items() if each.copies} == {"copier": original}
    assert [name for name, each in ratings.items() if "answers at random" in each.faults] == ["spammer-1"]
    assert not any(each.faults for name, each in ratings.items() if name.startswith("careful"))
    assert ratings["copier"].f1.value < ratings[original].f1.value + 0.1


def test_flawless_twins_are_no_copies_and_an_inventor_is_named():
    records = load(CROWD)
    for number, (record, truth) in enumerate(zip(records, load(GOLD), strict=True)):
        invented = [*truth["tags"][:-1], "B-LOC" if number % 2 else truth["tags"][-1]]
        record["annotations"] |= {"one": truth["tags"], "two": truth["tags"], "eager": invented}
    ratings = aggregate(records).ratings
    assert [ratings[name].faults for name in ("one", "two", "eager")] == [[], [], ["invents spans"]]


def test_every_layer_is_rated():
    rating = aggregate(nested_crowd(200)[0]).ratings["a"]
    assert [rates.recall.value for rates in rating.types.values()] == pytest.approx([0.9] * 3, abs=0.07)


@pytest.mark.parametrize("seed", range(8))
def test_agreement_is_what_plain_counting_and_another_library_give(seed):
    krippendorff = pytest.importorskip("krippendorff")
    records = [record | {"doc": f"d{k % 2}"} for k, record in enumerate(ragged_crowd(seed, 14, 6)[0])]
    consensus = aggregate(records)
    agreement, names = consensus.agreement, ["O", "B-A", "I-A", "B-B", "I-B"]
    assert all(0 <= r.f1.low <= (r.f1.value or r.f1.low) <= r.f1.high <= 1 for r in consensus.ratings.values())

    def alpha(chosen, value=names.index):
        rows = [[t for r in chosen for t in r["annotations"].get(k, [None] * len(r["tokens"]))] for k in "klm"]
        data = [[np.nan if tag is None else value(tag) for tag in row] for row in rows]
        return pytest.approx(krippendorff.alpha(data, level_of_measurement="nominal"))

    assert agreement.alpha == alpha(records)
    assert agreement.alpha_on_types == alpha(records, lambda tag: (names.index(tag) + 1) // 2)
    assert [each.alpha for each in agreement.documents] == [alpha(records[k::2]) for k in range(2)]

    def spans(one, other, width):
        both = [r for r in consensus.inputs if one in r.annotations and other in r.annotations]
        return {
            (r.key, *span[:width])
            for r in both
            for span in r.annotations[one].spans
            if not any(a < span[1] and span[0] < b for a, b in r.annotations[other].gaps)
        }

    pairs = {(pair.one, pair.other): pair for pair in agreement.pairs}
    for one, other in combinations("klm", 2):
        for width, found in ((3, pairs[one, other].f1), (2, pairs[one, other].boundary_f1)):
            mine, theirs = spans(one, other, width), spans(other, one, width)
            assert found == pytest.approx(2 * len(mine & theirs) / (len(mine) + len(theirs)))
    assert agreement.f1 == pytest.approx(
        np.average([p.f1 for p in pairs.values()], weights=[p.spans for p in pairs.values()])
    )


def test_names_stay_text_in_files_the_terminal_and_a_notebook(run, tmp_path):
    names = ["=1+1", "[bold]\x1b[31m<img src=x>"]
    records = [{"text": "<b>Ana</b>", "doc": "@d", "annotations": {name: [[3, 6, "-<i>"]] for name in names}}]
    shown = run("aggregate", dump(tmp_path / "in", records), "--ratings", "r.csv", "--agreement", "a.csv").stderr
    assert "[bold]\\x1b[31m<img src=x>  " in shown
    assert "\x1b" not in shown
    cells = {
        cell
        for name in ("r.csv", "a.csv")
        for row in csv.reader((tmp_path / name).read_text().splitlines())
        for cell in row
    }
    assert {"'=1+1", "'-<i>", "'@d"} <= cells
    run("aggregate", "in", "--ratings", "r.json")
    assert {each["source"] for each in json.loads((tmp_path / "r.json").read_bytes())["sources"]} == set(names)
    consensus = aggregate(records)
    for result in (consensus, consensus.ratings, consensus.agreement, consensus.review, evaluate(consensus, consensus)):
        page = result._repr_html_()
        assert "&lt;" in page
        assert not any(markup in page for markup in ("<img", "<i>", "<b>Ana"))
        assert len(result.to_frame()) >= 1


def test_real_workers_are_ranked_as_their_true_f1_ranks_them(real_data):
    records, gold = (
        convert(real_data / "ner-crowd" / "crowd.jsonl", to="jsonl"),
        load(real_data / "ner-crowd" / "gold-all.jsonl"),
    )
    ratings = aggregate(records).ratings
    assert spearmanr([(each.f1.value, true_f1(records, gold, name)) for name, each in ratings.items()]).statistic >= 0.9


def test_two_careful_people_are_rated_as_such():
    records, _ = crowd(400, lambda chance, n, tokens, truth: {k: person(chance, truth, 0.99, 0.005) for k in "ab"})
    for rating in aggregate(records).ratings.values():
        assert rating.f1.value == pytest.approx(0.99, abs=0.01)
        assert rating.f1.low > 0.95


def a_rule_beside_two_people(chance, number, tokens, truth):
    codes = [span for span in truth if span[2] == "CODE"] + [(1, 2, "CODE")] * (chance.random() < 0.2)
    return {k: [span for span in person(chance, truth) if span[2] != "CODE"] for k in ("kim", "lee")} | {"regex": codes}


def test_of_a_rule_that_overlaps_nobody_only_gold_can_tell(run, tmp_path):
    records, truth = crowd(400, a_rule_beside_two_people, types=("PER", "CODE"), names=10**6)
    records[0]["scopes"] = {"regex": ["CODE"]}
    rating = aggregate(records).ratings["regex"]
    assert (rating.precision.value, rating.f1.value, rating.faults) == (None, None, [])
    assert "cannot tell" in run("aggregate", dump(tmp_path / "in.jsonl", records)).stderr
    rating = aggregate(records, audit=gold_of(records[:60], truth)).ratings["regex"]
    assert rating.precision.low < 5 / 6 < rating.precision.high < rating.precision.low + 0.25
    assert rating.recall.value > 0.95


def test_two_word_lists_that_never_meet_are_not_called_wrong():
    def answer(chance, number, tokens, truth):
        return {f"list-{k}": [span for span in truth if int(tokens[span[0]][3:]) % 2 == k] for k in range(2)}

    ratings = aggregate(crowd(300, answer, types=("LOC",), names=20)[0]).ratings
    assert [(each.precision.value, "invents spans" in each.faults) for each in ratings.values()] == [(None, False)] * 2


def test_gold_reveals_shared_mistakes_and_the_hardest_records_do_not_mislead():
    def answer(chance, number, tokens, truth):
        return {k: person(chance, truth + [(0, 1, "LOC")] * (number % 2), 0.97, 0) for k in "ab"}

    records, truth = crowd(500, answer)
    true = true_f1(records, gold_of(records, truth), "a")
    assert aggregate(records).ratings["a"].f1.low > true
    f1 = aggregate(records, gold=gold_of(records[:80], truth)).ratings["a"].f1
    assert f1.low < true < f1.high < f1.low + 0.1

    records, truth = crowd(500, lambda chance, n, tokens, truth: {k: person(chance, truth, 0.97, 0) for k in "ab"})
    disputed = [records[k] for k in aggregate(records).disagreements.order]
    f1 = aggregate(records, gold=gold_of(disputed, truth)).ratings["a"].f1
    assert f1.value == pytest.approx(true_f1(records, gold_of(records, truth), "a"), abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_sources_interval_allows_for_gold_that_the_queue_chose(seed):
    records, truth = crowd(400, lambda chance, n, tokens, truth: {"kim": person(chance, truth)}, seed=seed, names=20)
    hardest = [records[k] for k in aggregate(records).review.order[:30]]
    f1 = aggregate(records, gold=gold_of(hardest, truth)).ratings["kim"].f1
    assert f1.low < true_f1(records, gold_of(records, truth), "kim") < f1.high


def test_two_identical_sources_alone_do_not_vouch_for_each_other():
    cut = [(record["tokens"], ["O" if tag[0] == "I" else tag for tag in record["tags"]]) for record in load(GOLD)]
    ratings = aggregate([{"tokens": tokens, "annotations": {"x": tags, "y": tags}} for tokens, tags in cut]).ratings
    assert [rating.f1.value for rating in ratings.values()] == [None, None]
