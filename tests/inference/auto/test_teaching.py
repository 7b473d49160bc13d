import random
from itertools import combinations, pairwise, product

import numpy as np
import pytest

from bayesseq import InputError, Model, aggregate
from bayesseq.core.phrases import mentions, strings
from bayesseq.dataset import budget
from bayesseq.inference.auto.teaching.lessons import _most_probable
from bayesseq.inference.auto.teaching.taught import gold_sheets
from bayesseq.tags import read_tags
from tests.helpers import CROWD, FIXTURES, GOLD, load, ragged_crowd
from tests.inference.auto.crowds import crowd, f1, found, gold_of, person


def with_habit(habit, size=400):
    """Three simulated workers who all see the text as `habit(tokens, truth)` says, which may edit both."""

    def answer(chance, number, tokens, truth):
        seen = habit(tokens, truth) if number % 2 else truth
        return {name: person(chance, seen, 0.95, 0) for name in ("kim", "lee", "bo")}

    return crowd(size, answer)


def takes_in_a_title(tokens, truth):
    tokens += ["and", "Mr", f"Per{len(tokens) * 7 + truth[0][0]}", "left"]
    truth.append((len(tokens) - 2, len(tokens) - 1, "PER"))
    return [*truth[:-1], (len(tokens) - 3, len(tokens) - 1, "PER")]


def marks_a_weekday(tokens, truth):
    tokens += ["on", "Monday"]
    return [*truth, (len(tokens) - 1, len(tokens), "ORG")]


def misses_a_name(tokens, truth):
    tokens += ["in", "nice", "today"]
    truth.append((len(tokens) - 2, len(tokens) - 1, "LOC"))
    return truth[:-1]


def mistypes_a_name(tokens, truth):
    tokens += ["for", "Ajax"]
    truth.append((len(tokens) - 1, len(tokens), "ORG"))
    return [*truth[:-1], (len(tokens) - 1, len(tokens), "LOC")]


HABITS = [takes_in_a_title, marks_a_weekday, misses_a_name, mistypes_a_name]


def after(first, spans):
    return {span for span in spans if span[0] >= first}


@pytest.mark.parametrize("habit", HABITS)
def test_gold_corrects_a_habit_that_all_the_sources_share(habit):
    records, truth = with_habit(habit)
    plain, taught = aggregate(records), aggregate(records, gold=gold_of(records[:40], truth))
    before, now = after(40, found(plain)), after(40, found(taught))
    assert f1(before, after(40, truth)) < 0.91
    assert f1(now, after(40, truth)) > 0.99
    assert (taught.summary.added_by_gold, taught.summary.removed_by_gold) == (len(now - before), len(before - now))
    assert plain.summary.added_by_gold is None


def test_gold_that_the_queue_chose_teaches_and_harms_nothing():
    records, truth = with_habit(takes_in_a_title)
    first = [records[k] for k in aggregate(records).review.order[:60]]
    assert f1(found(aggregate(records, gold=gold_of(first, truth))), truth) > 0.99


def test_gold_on_a_few_tokens_teaches_about_those_alone():
    records, truth = with_habit(marks_a_weekday)
    gold = [r | {"annotations": {}, "tags": [None] * (len(r["tokens"]) - 1) + ["O"]} for r in records[1:60:2]]
    consensus = aggregate(records, gold=gold)
    assert f1(found(consensus), truth) > 0.99
    assert not any("reviewed" in record for record in consensus)


def test_gold_shows_which_of_two_sources_is_right():
    def answer(chance, number, tokens, truth):
        return {"kim": truth, "lee": [(a - (chance.random() < 0.5), b, label) for a, b, label in truth]}

    records, truth = crowd(200, answer, names=10**6)
    assert f1(found(aggregate(records, gold=gold_of(records[:30], truth))), truth) > 0.99


def test_probabilities_come_down_to_what_the_gold_shows():
    def answer(chance, number, tokens, truth):
        seen, truth[:] = list(truth), [span for span in truth if chance.random() < 0.6]
        return dict.fromkeys(["one", "two", "three"], seen)

    records, truth = crowd(400, answer)
    consensus = aggregate(records, gold=gold_of(records[:100], truth))
    assert np.mean([span["probability"] for r in consensus[100:] for span in r["spans"]]) == pytest.approx(
        0.6, abs=0.07
    )
    for record, marginals in zip(consensus, consensus.marginals, strict=True):
        assert marginals.sum(axis=1) == pytest.approx(1)
        assert all(marginals[span["start"], 1::2].sum() >= span["probability"] - 1e-9 for span in record["spans"])
    strict = aggregate(records, gold=gold_of(records[:100], truth), threshold=0.7)
    assert min(span["probability"] for record in strict for span in record["spans"]) >= 0.7


def test_the_lessons_are_saved_and_apply_to_new_records(tmp_path):
    records, truth = with_habit(takes_in_a_title)
    fitted = aggregate(records[:300], gold=gold_of(records[:40], truth))
    fitted.model.save(tmp_path / "model")
    for again, first in zip(aggregate(records[:300], load=tmp_path / "model")[40:], fitted[40:], strict=True):
        assert again["spans"] == [pytest.approx(span) for span in first["spans"]]
    assert f1(found(aggregate(records[300:], load=tmp_path / "model")), after(300, truth)) > 0.99


def test_damaged_lessons_are_refused(tmp_path):
    model = Model.load(FIXTURES / "model-v6")
    model.learned["lessons.names"] = model.learned["lessons.names"] + [0, 0, 0, 99, 0]
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match="bad lessons"):
        Model.load(tmp_path / "model")


def test_neither_the_order_of_the_records_nor_shards_change_what_is_taught(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "_SHARD_BYTES", (20_000, 20_000))
    records, gold = load(CROWD), load(GOLD)[::7]
    expected = aggregate(records, gold=gold)
    assert found(aggregate(random.Random(0).sample(records, len(records)), gold=gold[::-1])) == found(expected)
    with aggregate(iter(records), gold=gold, memory="400MB", work=tmp_path / "work") as sharded:
        assert len(sharded.decoder.data.shards) > 3
        assert found(sharded) == found(expected)
        assert sharded.summary.added_by_gold == expected.summary.added_by_gold > 0


@pytest.mark.parametrize("seed", range(12))
def test_the_output_keeps_any_partial_gold(seed):
    records, gold = ragged_crowd(seed, 12, 6)
    output = {record["id"]: record for record in aggregate(records, gold=gold)}
    for record in gold:
        assert all(tag in (None, own) for tag, own in zip(record["tags"], output[record["id"]]["tags"], strict=True))
        assert output[record["id"]].get("reviewed", False) == (None not in record["tags"])


def test_reviewed_marks_what_gold_decided_and_leaves_a_users_own_field():
    own = [{"reviewed": value} for value in (True, False, "kim", True, False, "kim")] + [{}, {}]
    records = [{"id": k, "tokens": [f"w{k}"], "annotations": {"a": ["B-X"]}} | each for k, each in enumerate(own)]
    gold = [{"id": k, "tokens": [f"w{k}"], "spans": []} for k in (0, 1, 2, 6)]
    expected = [True, True, "kim", None, False, "kim", True, None]
    assert [record.get("reviewed") for record in aggregate(records, gold=gold)] == expected


@pytest.mark.parametrize("seed", range(6))
def test_the_gold_allows_just_the_spans_of_the_taggings_that_keep_it(seed):
    records, gold = ragged_crowd(seed, 9)
    consensus = aggregate(records, gold=gold)
    tags = consensus.corpus.schema.tags
    for whole in gold_sheets(consensus.decoder.plain, 0):
        for sheet in (whole.select(np.array([k])) for k in range(len(whole.number))):
            paths = product(*([tags[tag]] if tag >= 0 else tags for tag in sheet.gold))
            valid = (p for p in paths if all(b[0] != "I" or a[1:] == b[1:] for a, b in pairwise(("O", *p))))
            possible = {span for path in valid for span in read_tags(list(path))[0].spans}
            given = [(a, b, tags[2 * kind + 1][2:]) for a, b, kind in zip(*sheet.spans, strict=True)]
            allowed = sheet.against_gold(sheet.spans)[0]
            assert all(is_allowed for span, is_allowed in zip(given, allowed, strict=True) if span in possible)
            for (a, b, label), is_allowed in zip(given, allowed, strict=True):
                own = [f"B-{label}", *[f"I-{label}"] * (b - a - 1)]
                assert not is_allowed or all(t < 0 or tags[t] == x for t, x in zip(sheet.gold[a:b], own, strict=True))


def test_the_weights_maximise_the_enumerated_posterior():
    from scipy.optimize import minimize
    from scipy.sparse import csr_array

    generator = np.random.default_rng(0)
    start, end = np.array([0, 0, 1, 3, 3, 5]), np.array([1, 2, 3, 4, 6, 6])
    table, offset = generator.normal(size=(6, 3)), generator.normal(size=6)
    subsets = (list(each) for n in range(7) for each in combinations(range(6), n))
    flat = [each for each in subsets if all(end[a] <= start[b] for a, b in pairwise(each))]
    right = [each for each in flat if 1 in each and 4 not in each]

    def loss(weights):
        total = lambda sets: sum(np.exp((offset + table @ weights)[each].sum()) for each in sets)  # noqa: E731
        return np.log(total(flat) / total(right)) + weights @ weights / 2

    demand = np.array([-np.inf, 100, -np.inf, 0, -np.inf, 0])
    assert _most_probable(csr_array(table), start, end, offset, demand) == pytest.approx(
        minimize(loss, [0] * 3).x, abs=1e-3
    )


def test_mentions_are_those_of_a_plain_search():
    words, offsets = np.random.default_rng(0).integers(3, size=60), np.array([0, 7, 7, 30, 60])
    start, end = np.array([0, 8, 31]), np.array([1, 10, 34])
    phrases = np.column_stack([words[start], end - start, strings(words, start, end)])
    expected = {
        (k, k + b - a, row)
        for row, (a, b) in enumerate(zip(start, end, strict=True))
        for first, stop in pairwise(offsets)
        for k in range(first, stop - (b - a) + 1)
        if list(words[k : k + b - a]) == list(words[a:b])
    }
    assert set(zip(*mentions(words, offsets, phrases), strict=True)) == expected
