"""What every fit of `auto` gives, whatever the size, the gold, the tagger and the store."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesseq import aggregate
from bayesseq.tags import read_tags
from tests.helpers import dump, ragged_crowd
from tests.inference.auto.crowds import TYPES, crowd, f1, found, gold_of, person

SEEDS, SIZES = st.integers(0, 10**6), st.sampled_from([1, 3, 20, 150, 600])
WAYS = ["plain", "gold", "shards", "tagger", "loaded"]


class Contrary:
    """A tagger that takes every capitalised word for O, and every other for a span."""

    def fit(self, sentences, targets, tags):
        self.rows = np.eye(len(tags))

    def predict(self, sentences):
        return [self.rows[[int(word.islower()) * (len(self.rows) > 1) for word in words]] for words in sentences]


def fitted(way, records, truth):
    """The gold is that of one more record, and the last token of the first five."""
    extra = [{"id": -1, "tokens": ["w1", "Per1"], "spans": [[1, 2, "PER"]]}]
    extra += [
        {"id": r["id"], "tokens": r["tokens"], "tags": [None] * (len(r["tokens"]) - 1) + ["O"]} for r in records[:5]
    ]
    options = {"gold": {"gold": extra}, "shards": {"memory": "1kB"}, "tagger": {"tagger": Contrary(), "rounds": 1}}
    with aggregate(records, **options.get(way, {})) as consensus:
        assert consensus.in_memory == (way != "shards")
        return found(aggregate(records, load=consensus.model) if way == "loaded" else consensus)


def given_by(records):
    return Counter((r["id"], *span) for r in records for spans in r["annotations"].values() for span in spans)


def mixed(chance, number, tokens, truth):
    """One to three of five workers, who all mark an ordinary word now and then."""
    odd = [(0, 1, "LOC")] * (number % 20 == 1)
    return {name: odd + person(chance, truth, 0.8, 0.1) for name in chance.sample("abcde", chance.randint(1, 3))}


@pytest.mark.parametrize("way", WAYS)
@settings(max_examples=10)
@given(SEEDS, SIZES, st.sampled_from([10, 3000]))
def test_a_unanimous_span_is_kept(way, seed, size, names):
    records, truth = crowd(size, mixed, seed=seed, names=names)
    agreed = {span for span, n in given_by(records).items() if n == len(records[span[0]]["annotations"])}
    assert agreed <= fitted(way, records, truth)


@given(SEEDS)
def test_so_is_one_that_others_abstained_on(seed):
    records, _ = ragged_crowd(seed, 12, 6)
    spans = found(aggregate(records))
    for record in records:
        answers = [(tags, read_tags(tags)[0].spans) for tags in record["annotations"].values()]
        for a, b, label in {span for _, own in answers for span in own}:
            if all((a, b, label) in own or not any(tags[a:b]) for tags, own in answers):
                assert (record["id"], a, b, label) in spans


def test_a_threshold_or_enough_gold_can_drop_a_unanimous_span():
    def answer(chance, number, tokens, truth):
        return {name: [(0, 1, "ODD"), *truth] for name in "ab"}

    records, truth = crowd(200, answer)
    odd = {(number, 0, 1, "ODD") for number in range(200)}
    assert found(aggregate(records, gold=gold_of(records[:1], truth))) >= odd - {(0, 0, 1, "ODD")}
    assert not found(aggregate(records, threshold=0.999)) & odd
    assert found(aggregate(records, gold=gold_of(records[:20], truth))) == truth


@pytest.mark.parametrize("way", WAYS)
@settings(max_examples=10)
@given(SEEDS, SIZES, st.sampled_from([10, 3000]))
def test_one_source_comes_out_unchanged(way, seed, size, names):
    records, truth = crowd(size, lambda chance, n, _, own: {"kim": person(chance, own, 0.6)}, seed=seed, names=names)
    assert fitted(way, records, truth) == set(given_by(records))


@pytest.mark.parametrize("way", [way for way in WAYS if way != "tagger"])
@settings(max_examples=10)
@given(SEEDS, SIZES)
def test_what_nobody_judged_gets_no_span(way, seed, size):
    def answer(chance, number, tokens, truth):
        unjudged = [{}, {"a": [None] * len(tokens)}, {"a": None}]
        return chance.choice(unjudged) if number % 4 == 1 else {k: person(chance, truth, 0.4) for k in "abc"}

    records, truth = crowd(size, answer, seed=seed, names=10)
    assert not [span for span in fitted(way, records, truth) if span[0] % 4 == 1]


@pytest.mark.parametrize("way", WAYS)
@settings(max_examples=10)
@given(SEEDS, SIZES)
def test_no_span_is_added_against_careful_sources(way, seed, size):
    def answer(chance, number, tokens, truth):
        tokens[0] = tokens[0] if number % 10 else "Per1"
        return {name: person(chance, truth, 0.97) for name in "abc"}

    records, truth = crowd(size, answer, seed=seed, names=10)
    assert fitted(way, records, truth) <= set(given_by(records))


def test_a_span_that_hasty_sources_all_missed_is_found_and_counted(run):
    records, truth = crowd(2000, lambda chance, n, _, own: {k: person(chance, own, 0.45, 0) for k in "abc"}, names=15)
    consensus = aggregate(records)
    added = found(consensus) - set(given_by(records))
    assert consensus.summary.unmarked == len(added) > 50
    assert len(added & truth) > 0.95 * len(added)
    assert f"{len(added)} of them given by no source" in run("aggregate", dump("in.jsonl", records)).stderr


@pytest.mark.parametrize("way", WAYS)
@settings(max_examples=6)
@given(SEEDS, SIZES, st.sampled_from([0.5, 0.9]), st.booleans())
def test_nested_spans_leave_no_fragment(way, seed, size, recall, both):
    def answer(chance, number, tokens, truth):
        k = len(tokens)
        tokens += ["Bank", "Of", f"Loc{chance.randrange(60)}", "."]
        habits = [[(k, k + 3, "ORG")], [(k + 2, k + 3, "LOC")]]
        habits += [habits[0] + habits[1]] * both
        return {name: person(chance, truth, recall, 0) + chance.choice(habits) for name in "abc"}

    records, truth = crowd(size, answer, seed=seed, names=60)
    for number, start, end, _ in fitted(way, records, truth):
        words = records[number]["tokens"][start:end]
        is_own = way == "tagger" and not any(span[1] == start for span in given_by(records[number : number + 1]))
        if {"Bank", "Of"} & set(words) and not is_own:
            assert (words[:2], len(words)) == (["Bank", "Of"], 3)


@settings(max_examples=15)
@given(SEEDS, st.sampled_from([30, 150, 600]))
def test_two_careful_people_are_two_votes(seed, size):
    def answer(chance, number, tokens, truth):
        careless = [(a, b, chance.choice(TYPES)) for a, b, _ in person(chance, truth, 0.7, 0.25)]
        alone = [{"kim": truth}, {"lee": truth}]
        return alone[number] if number < 2 else {"kim": truth, "lee": truth, "abe": careless}

    records, truth = crowd(size, answer, seed=seed)
    consensus = aggregate(records)
    assert found(consensus) == truth
    assert min(consensus.summary.voices["kim"], consensus.summary.voices["lee"]) > 0.6


@pytest.mark.parametrize(("careful", "careless"), [("ab", "yz"), ("abcde", "yz"), ("abcd", "y")])
@pytest.mark.parametrize("size", [3, 10, 30, 70, 150])
def test_people_who_agree_outvote_careless_ones_on_little_data(size, careful, careless):
    def answer(chance, number, tokens, truth):
        slips = {k: [(a, b, chance.choice(TYPES)) for a, b, _ in person(chance, truth, 0.7, 0.25)] for k in careless}
        return dict.fromkeys(careful, truth) | slips

    for seed in range(3):
        records, truth = crowd(size, answer, seed=seed)
        assert found(aggregate(records)) == truth


@pytest.mark.parametrize("more", ["counts", "gold"])
def test_nor_do_counts_or_partial_gold_leave_a_fragment(more):
    def answer(chance, number, tokens, truth):
        tokens[:] = ["Bank", "of", f"Loc{chance.randrange(60)}", "."]
        answers = {name: chance.choice([[(0, 3, "ORG")], [(2, 3, "LOC")]]) for name in "bc"} | {"a": [(0, 3, "ORG")]}
        return answers | {"n": {"counts": {"ORG": 1, "LOC": 1}} if more == "counts" else [(2, 3, "LOC")]}

    records, _ = crowd(60, answer)
    gold = [{"id": r["id"], "tokens": r["tokens"], "tags": ["B-ORG", None, None, None]} for r in records[:30]]
    spans = found(aggregate(records, gold=gold if more == "gold" else None))
    assert spans <= {(number, *span) for number in range(60) for span in [(0, 3, "ORG"), (2, 3, "LOC")]}
    assert more == "counts" or {(number, 0, 3, "ORG") for number in range(30)} <= spans


@settings(max_examples=15)
@given(SEEDS, SIZES)
def test_names_and_order_change_no_span(seed, size):
    (records, _), chance = crowd(size, mixed, seed=seed, names=40), random.Random(seed)
    names = dict(zip("abcde", chance.sample("vwxyz", 5), strict=True))
    changed = [r | {"annotations": {names[k]: v for k, v in reversed(r["annotations"].items())}} for r in records]
    assert found(aggregate(chance.sample(changed, size))) == found(aggregate(records))


def test_a_source_is_left_out_only_when_the_user_says_so():
    def answer(chance, number, tokens, truth):
        at_random = {"odd": [(k := chance.randrange(len(tokens)), k + 1, chance.choice(TYPES))]}
        return at_random | ({name: person(chance, truth) for name in "abc"} if number else {})

    records, truth = crowd(300, answer)
    plain, told = aggregate(records), aggregate(records, kinds={"odd": "noise"})
    assert plain.summary.kinds["odd"] == "noise"
    assert (len(plain[0]["spans"]), len(told[0]["spans"])) == (1, 0)
    assert f1(found(plain), truth) > f1(found(told), truth) - 0.01
