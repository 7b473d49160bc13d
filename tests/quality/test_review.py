import json
from itertools import product

import numpy as np
import pytest

from bayesseq import aggregate, convert, evaluate
from bayesseq.inference.sweep import all_scores
from bayesseq.quality import doubts
from bayesseq.tags import read_tags
from tests.helpers import CROWD, GOLD, dump, load, ragged_crowd, spans_of


def share_of_errors_in_the_first_tenth(consensus, gold):
    truth = {record["id"]: set(spans_of(record)) for record in convert(gold, to="jsonl")}
    errors = [len(set(spans_of(record)) ^ truth[record["id"]]) for record in consensus.review]
    return sum(errors[: len(errors) // 10]) / sum(errors)


def test_the_queue_finds_the_errors_of_a_real_crowd(real_data):
    folder = real_data / "ner-crowd"
    assert share_of_errors_in_the_first_tenth(aggregate(folder / "crowd.jsonl"), folder / "gold-all.jsonl") >= 0.3


@pytest.mark.parametrize("seed", range(3))
def test_expected_errors_are_those_of_enumeration(seed, monkeypatch):
    monkeypatch.setattr(doubts, "_SCEPTICISM", 0)
    monkeypatch.setattr(doubts, "_USAGE", 0)
    consensus = aggregate(ragged_crowd(seed)[0], model="bsc-seq")
    decoder, tags = consensus.decoder, consensus.corpus.schema.tags
    scores = np.split(all_scores(decoder.layout, decoder.evidence), consensus.corpus.offsets[1:-1])
    for record, own, expected in zip(consensus, scores, consensus.review.expected_errors, strict=True):
        paths = list(product(range(len(tags)), repeat=len(own)))
        weights = [
            np.exp(own[range(len(own)), path].sum() + decoder.steps[(0, *path[:-1]), path].sum()) for path in paths
        ]
        errors = [len(set(read_tags([tags[k] for k in path])[0].spans) ^ set(spans_of(record))) for path in paths]
        assert expected == pytest.approx(np.average(errors, weights=weights), abs=1e-8)


def test_a_doubt_shows_its_alternatives_and_who_said_what():
    text = "New York fell"
    records = [
        {"id": "sure", "text": text, "annotations": {k: [[0, 8, "LOC"]] for k in "abc"}},
        {"id": "split", "text": text, "annotations": {"a": [[0, 8, "LOC"]], "c": [[0, 8, "ORG"]]}},
    ]
    first, second = aggregate(records, model="mv").review
    assert (first["id"], first["rank"], second["doubtful"]) == ("split", 1, [])
    assert first["annotations"] == records[1]["annotations"]
    (doubt,) = first["doubtful"]
    assert (doubt["text"], doubt["sources"], doubt["in_consensus"]) == ("New York", ["a"], True)
    assert [(each["label"], each["sources"]) for each in doubt["alternatives"] if each["sources"]] == [("ORG", ["c"])]


def test_reviewed_records_go_back_in_and_stay(run, tmp_path):
    run("aggregate", CROWD, "--review", "review.jsonl")
    queue, truth = load(tmp_path / "review.jsonl"), {record["id"]: record for record in convert(GOLD, to="jsonl")}
    assert [r["expected_errors"] for r in queue] == sorted((r["expected_errors"] for r in queue), reverse=True)
    reviewed = [record | {"spans": truth[record["id"]]["spans"]} for record in queue[:30]]
    reviewed[0]["spans"] = [{"start": 0, "end": 2, "label": "ORG"}]
    dump(tmp_path / "review.jsonl", reviewed)
    assert "overwrite" in run("aggregate", CROWD, "--gold", "review.jsonl", "--review", "review.jsonl", status=1).stderr
    run("aggregate", CROWD, "--gold", "review.jsonl", "--review", "next.jsonl")
    assert evaluate("consensus.jsonl", "review.jsonl").f1 == 1
    assert {r["id"] for r in load(tmp_path / "next.jsonl")[-30:]} == {r["id"] for r in reviewed}


def test_the_queue_for_a_tool_is_in_order_and_not_yet_answered(run, tmp_path):
    run("aggregate", CROWD, "--review", "r.jsonl", "--review-to", "prodigy")
    tasks = load(tmp_path / "r.jsonl")
    assert [task["id"] for task in tasks] == [record["id"] for record in aggregate(CROWD).review]
    assert not any("answer" in task for task in tasks)
    assert "nobody has answered" in run("aggregate", CROWD, "--gold", "r.jsonl", status=1).stderr
    assert "Add that" in run("aggregate", CROWD, "--review-to", "prodigy", status=2).stderr
    assert "place of its own" in run("aggregate", CROWD, "--review", "x", "--report", "x", status=2).stderr


def test_a_whole_span_of_partial_gold_does_not_grow():
    records = [{"id": 1, "tokens": list("abc"), "annotations": {k: ["B-X", "I-X", "I-X"] for k in "kl"}}]
    gold = {"id": 1, "tokens": list("abc"), "tags": ["B-X", "I-X", None]}
    assert spans_of(aggregate(records, gold=gold)[0]) == [(0, 3, "X")]
    assert spans_of(aggregate(records, gold=gold | {"whole_spans": True})[0])[0] == (0, 2, "X")


@pytest.mark.parametrize("model", ["auto", "mv"])
@pytest.mark.parametrize(
    "records",
    [
        [{"text": "", "annotations": {"k": []}}],
        [{"text": "a", "annotations": {"k": []}}, {"text": "b"}, {"text": ""}],
        [{"text": "a", "annotations": {"k": [[0, 1, "X"]], "c": {"counts": {"X": 1}}}}],
    ],
)
def test_the_smallest_inputs_have_every_output(records, model, tmp_path):
    consensus = aggregate(records, model=model)
    consensus.write_report(tmp_path / "r.html")
    assert len(consensus.review[:]) == len(records)
    assert json.dumps([consensus.ratings.to_dict(), consensus.agreement.to_dict()], allow_nan=False)
