import json
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics as seqeval

from bayesseq import InputError, aggregate, evaluate
from tests.helpers import CROWD, GOLD, dump, load


def tagged(*sequences):
    return [{"tokens": ["w"] * len(tags), "tags": list(tags)} for tags in sequences]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("prefixes", ["BI", "BIES"])
@given(data=st.data())
def test_strict_f1_is_seqevals_default_mode(prefixes, data):
    tag = st.sampled_from(["O", *(f"{prefix}-{name}" for prefix in prefixes for name in ("A", "B-c"))])
    rows = data.draw(st.lists(st.lists(st.tuples(tag, tag), min_size=1, max_size=8), min_size=1, max_size=4))
    gold, predicted = ([[pair[side] for pair in row] for row in rows] for side in (0, 1))
    scores = evaluate(tagged(*predicted), tagged(*gold), resamples=0)
    expected = [score(gold, predicted) for score in (seqeval.precision_score, seqeval.recall_score, seqeval.f1_score)]
    assert [scores.precision, scores.recall, scores.f1] == pytest.approx(expected)


def test_relaxed_f1_by_hand():
    record = {"tokens": ["w"] * 9}
    scores = evaluate(
        record | {"spans": [[2, 5, "X"], [7, 8, "X"]]}, record | {"spans": [[0, 4, "X"]]}, metric="relaxed-f1"
    )
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx((1 / 3, 1 / 2, 0.4))


SPANS = st.sets(st.tuples(st.integers(0, 5), st.integers(1, 4), st.sampled_from("AB")), min_size=1, max_size=5)


@given(SPANS, SPANS, st.randoms())
def test_relaxed_f1_counts_tokens_whatever_the_order_or_overlap(gold, predicted, chance):
    sides = [[(start, start + size, label) for start, size, label in sorted(side)] for side in (predicted, gold)]

    def mean_share(spans, others):
        covered = {(i, label) for start, end, label in others for i in range(start, end)}
        return sum(sum((i, label) in covered for i in range(a, b)) / (b - a) for a, b, label in spans) / len(spans)

    records = [{"tokens": ["w"] * 9, "spans": chance.sample(side, len(side))} for side in sides]
    scores = evaluate(*records, metric="relaxed-f1")
    assert (scores.precision, scores.recall) == pytest.approx((mean_share(*sides), mean_share(*sides[::-1])))


def test_text_is_scored_in_characters_and_on_the_golds_tokens():
    gold = {"text": "non-smoking men", "spans": [[0, 15, "P"]]}
    predicted = {"text": "non-smoking men", "tokens": ["non-smoking", "m", "en"], "tags": ["O", "B-P", "I-P"]}
    assert evaluate(predicted, gold).f1 == 0
    assert evaluate(predicted, gold, metric="relaxed-f1").recall == 1 / 4
    assert evaluate(predicted, {"tokens": ["non", "-", "smoking", "men"], "tags": ["O", "O", "O", "B-P"]}).f1 == 1


def test_open_gold_tokens_are_not_scored():
    text = {"text": "a b c d"}
    scores = evaluate(text | {"tags": ["B-X", "I-X", "B-Y", "O"]}, text | {"tags": ["B-X", None, None, "O"]})
    assert (scores.f1, scores.predicted) == (1, 1)


def test_cross_entropy_by_hand():
    rows = [{"B-X": 0.5, "O": 0.5}, {"O": 1.0}, {"O": 0.1}]
    predicted = tagged(["B-X", "O", "O"])[0] | {"probabilities": rows}
    scores = evaluate(predicted, tagged(["B-X", "I-X", None]), metric="cross-entropy")
    assert scores.cross_entropy == pytest.approx((math.log(2) - math.log(1e-15)) / 2)
    with pytest.raises(InputError, match="--probabilities"):
        evaluate(tagged(["O"]), tagged(["O"]), metric="cross-entropy")
    with pytest.raises(InputError, match="from 0 to 1"):
        evaluate(tagged(["O"])[0] | {"probabilities": [{"O": 2}]}, tagged(["O"]), metric="cross-entropy")


def test_cross_entropy_across_tokenisations():
    rows = [{"B-X": 0.5, "I-X": 0.0, "O": 0.5}]
    predicted = {"text": "a-b", "tokens": ["a-b"], "tags": ["B-X"], "probabilities": rows}
    scores = evaluate(predicted, {"text": "a-b", "spans": [[0, 3, "X"]]}, metric="cross-entropy")
    assert scores.cross_entropy == pytest.approx(math.log(2))


def test_figures_by_type_and_the_interval():
    predicted, gold = list(aggregate(CROWD, model="mv")), load(GOLD)
    scores = evaluate(predicted, gold, metric="seqeval")
    report = seqeval.classification_report(*([r["tags"] for r in side] for side in (gold, predicted)), output_dict=True)
    for name, rates in scores.types.items():
        assert (rates.f1, rates.gold) == pytest.approx((report[name]["f1-score"], report[name]["support"]))
    assert f"{scores.f1:.4f}" in scores.report
    assert scores.interval[0] < scores.f1 < scores.interval[1]
    fewer = evaluate(predicted, gold[:50]).interval
    assert fewer[1] - fewer[0] > scores.interval[1] - scores.interval[0]
    random.Random(0).shuffle(gold)
    assert evaluate(predicted, gold).interval == scores.interval
    assert evaluate(predicted, gold, seed=1).interval != scores.interval


def test_the_file_that_lacks_a_prediction_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gold\.jsonl, line 2: .* has no prediction in .*short\.jsonl, nor have 298"):
        evaluate(dump(tmp_path / "short.jsonl", load(GOLD)[:1]), GOLD)


def test_a_missing_or_different_record_is_named():
    gold = [{"id": "a", "tokens": ["x"], "tags": ["O"]}, {"id": "b", "tokens": ["y"], "tags": ["O"]}]
    with pytest.raises(InputError, match='"b" has no prediction'):
        evaluate(gold[:1], gold)
    with pytest.raises(InputError, match='"b" has other text'):
        evaluate([gold[0], gold[1] | {"tokens": ["z"]}], gold)
    with pytest.raises(InputError, match="aggregate it first"):
        evaluate(CROWD, GOLD)
    assert evaluate(gold, gold[:1]).records == 1


def test_each_error_is_listed_once_and_the_types_that_are_confused_are_counted(run, tmp_path):
    text = "=Ana Lund left New York for Oslo on Monday"
    gold = [{"id": 1, "text": text, "spans": [[0, 9, "PER"], [15, 23, "LOC"], [28, 32, "LOC"]]}]
    given = [{"id": 1, "text": text, "spans": [[0, 4, "PER"], [15, 23, "ORG"], [36, 42, "ORG"]]}]
    scores = evaluate(given, gold, errors=True, confusions=True)
    assert {(each["kind"], each["gold_text"], each["predicted_text"]) for each in scores.errors} == {
        ("other edges", "=Ana Lund", "=Ana"),
        ("other type", "New York", "New York"),
        ("missed", "Oslo", None),
        ("invented", None, "Monday"),
    }
    pairs = [(each["gold"], each["predicted"]) for each in scores.confusions]
    assert set(pairs) == {("PER", "PER"), ("LOC", "ORG"), ("LOC", None), (None, "ORG")}
    files = dump(tmp_path / "given.jsonl", given), "--gold", dump(tmp_path / "gold.jsonl", gold)
    assert (
        "gold \\ predicted  LOC  ORG  PER  no span"
        in run("evaluate", *files, "--confusions", "--errors", "e.csv").stdout
    )
    assert '"\'=Ana Lund"' in (tmp_path / "e.csv").read_text()
    assert "overwrite" in run("evaluate", *files, "--errors", "gold.jsonl", status=1).stderr


def test_the_errors_add_up_to_the_scores():
    scores = evaluate(CROWD, GOLD, sources=True, errors=True)
    assert sum(each["gold_label"] is not None for each in scores.errors) == round(scores.gold * (1 - scores.recall))
    wrong = sum(each["predicted_label"] is not None for each in scores.errors)
    assert wrong == round(scores.predicted * (1 - scores.precision))


def test_each_source_is_scored_on_what_it_judged(run, tmp_path):
    gold = [{"id": k, "tokens": ["Ana", "left", name], "tags": ["B-PER", "O", "B-LOC"]} for k, name in enumerate("AB")]
    answers = [{"half": ["B-PER", "O", None], "all": ["B-PER", "O", "O"]}, {"all": ["O", "B-PER", "B-LOC"]}]
    records = [{"id": r["id"], "tokens": r["tokens"], "annotations": own} for r, own in zip(gold, answers, strict=True)]
    found = evaluate(records, gold, sources=True).sources
    assert [(name, own.records, own.precision, own.recall) for name, own in found.items()] == [
        ("half", 1, 1, 1),
        ("all", 2, 2 / 3, 1 / 2),
    ]
    shown = run("evaluate", dump(tmp_path / "in", records), "--gold", dump(tmp_path / "g", gold), "--sources", "--json")
    assert json.loads(shown.stdout)["sources"]["all"]["recall"] == 0.5
    run("evaluate", "g", "--gold", "g", "--sources", status=1)
