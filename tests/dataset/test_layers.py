import json
import random

import pytest

from bayesseq import aggregate, evaluate, predict
from tests.helpers import CROWD, FIXTURES, load, spans_of


def nested_crowd(size=60):
    """Each of three sources misses one span in ten."""
    chance, records, gold = random.Random(0), [], []
    for number in range(size):
        city = chance.choice(["Oslo", "Lyon", "Pune"])
        record = {"id": number, "text": f"the Bank of {city} hired Ana"}
        spans = [[4, 16, "ORG"], [12, 16, "LOC"], [23, 26, "PER"]]
        records.append(record | {"annotations": {k: [s for s in spans if chance.random() > 0.1] for k in "abc"}})
        gold.append(record | {"spans": spans})
    return records, gold


@pytest.mark.parametrize("model", ["auto", "bsc-seq", "mv"])
def test_nested_types_are_aggregated_in_layers(model, tmp_path):
    records, gold = nested_crowd()
    consensus = aggregate(records, model=model)
    assert evaluate(consensus, gold).f1 > 0.96
    assert evaluate(aggregate(records, model=model, flat=True), gold).recall <= 2 / 3
    assert "in 2 layers" in consensus.notes.facts[0]
    for record in consensus.records(probabilities=True):
        assert [sum(row.values()) for row in record["probabilities"]] == pytest.approx([1] * 6)
    consensus.model.save(tmp_path / "model")
    assert list(aggregate(records, load=tmp_path / "model")) == list(consensus)


def test_using_one_tagger_of_several_layers_warns_of_the_others(tmp_path, caplog):
    consensus = aggregate(nested_crowd()[0], tagger="crf")
    consensus.model.save(tmp_path / "model")
    for model in (consensus, consensus.model, tmp_path / "model"):
        caplog.clear()
        first = predict(["the Bank of Oslo hired Ana"], model)[0]["spans"]
        assert "layer-2" in caplog.text
    caplog.clear()
    second = predict(["the Bank of Oslo hired Ana"], tmp_path / "model" / "layer-2")[0]["spans"]
    assert {span["label"] for span in first + second} == {"ORG", "LOC", "PER"}
    assert not caplog.text


def test_gold_is_held_in_every_layer():
    records, _ = nested_crowd()
    spans = [(0, 16, "ORG"), (4, 8, "LOC"), (9, 16, "ORG")]
    assert spans_of(aggregate(records, gold=[{"id": 0, "text": records[0]["text"], "spans": spans}])[0]) == spans


def test_one_sources_slip_makes_no_layer():
    records = load(CROWD)
    records[0]["annotations"]["sloppy"] = [[0, 2, "PER"], [1, 2, "LOC"]]
    assert len(aggregate(records).layers) == 1


@pytest.mark.parametrize("seed", range(20))
def test_a_single_sources_spans_come_through_whatever_their_overlaps(seed):
    chance, records = random.Random(seed), []
    for _ in range(chance.choice([1, 5, 150])):
        spans = {(*sorted(chance.sample(range(13), 2)), chance.choice("ABC")) for _ in range(chance.randint(0, 6))}
        records.append({"text": "ab-cde.fg,hi", "annotations": {"k": sorted(spans)}})
    assert [spans_of(record) for record in aggregate(records)] == [record["annotations"]["k"] for record in records]


def test_a_saved_model_of_version_2_opens():
    assert json.loads((FIXTURES / "model-v2" / "manifest.json").read_bytes())["format_version"] == 2
    records, gold = nested_crowd(10)
    assert evaluate(aggregate(records, load=FIXTURES / "model-v2"), gold).f1 > 0.9


def test_gold_by_layer_holds_when_the_types_are_divided_otherwise():
    records = [
        record | {"annotations": dict.fromkeys("abc", truth["spans"])}
        for record, truth in zip(*nested_crowd(20), strict=True)
    ]
    rejected, undecided = [None, "O", "O", "O", None, None], [None] * 6
    for others in (["LOC"], ["LOC", "PER"]):
        layers = [
            {"types": sorted({"ORG", "PER"} - set(others)), "tags": rejected},
            {"types": others, "tags": undecided},
        ]
        gold = {"id": 0, "text": records[0]["text"], "tags": rejected, "tags_by_layer": layers}
        extra = [{"id": "x", "text": "a b", "annotations": {"a": [[0, 1, "ORG"]]}}]
        assert spans_of(aggregate(records + extra, gold=gold, model="mv")[0]) == [(12, 16, "LOC"), (23, 26, "PER")]
