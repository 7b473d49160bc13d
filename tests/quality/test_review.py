import json
from itertools import product

import numpy as np
import pytest

from bayesseq import aggregate, convert, evaluate
from bayesseq.inference.sweep import all_scores
from bayesseq.kernels.chain import span_probabilities
from bayesseq.quality import doubts
from bayesseq.tags import read_tags
from tests.helpers import CROWD, GOLD, dump, load, ragged_crowd, relabelled, spans_of
from tests.inference.auto.crowds import crowd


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


def test_disagreements_are_just_the_open_records_on_which_sources_differ(run, tmp_path):
    answers = {
        "same": {"a": ["B-X", "O"], "b": [[0, 1, "X"]]},
        "alone": {"a": ["B-X", "O"]},
        "unjudged": {"a": ["B-X", "I-X"], "b": ["B-X", None]},
        "out of scope": {"a": ["B-X", "B-Y"], "rule": ["O", "B-Y"]},
        "counted alike": {"a": ["B-X", "O"], "c": {"counts": {"X": 1}}},
        "decided": {"a": ["B-X", "O"], "b": ["O", "O"]},
        "edge": {"a": ["B-X", "O"], "b": ["B-X", "I-X"]},
        "type": {"a": ["B-X", "O"], "b": ["B-Y", "O"]},
        "missed": {"a": ["O", "B-Y"], "rule": ["O", "O"]},
        "count": {"a": ["B-X", "O"], "c": {"counts": {"X": 2}}},
    }
    records = [
        {"id": k, "tokens": [k, "b"], "annotations": own, "scopes": {"rule": ["Y"]}} for k, own in answers.items()
    ]
    gold = dump(tmp_path / "gold.jsonl", [{"id": "decided", "tokens": ["decided", "b"], "spans": []}])
    run(
        "aggregate",
        dump(tmp_path / "in.jsonl", records),
        "--gold",
        gold,
        "--review",
        "r",
        "--review-only",
        "disagreements",
    )
    assert {record["id"] for record in load(tmp_path / "r")} == {"edge", "type", "missed", "count"}
    assert [record["rank"] for record in load(tmp_path / "r")] == [1, 2, 3, 4]
    run("aggregate", "in.jsonl", "--review", "r", "--review-only", "doubts", status=2)


def test_the_weights_for_and_against_are_those_that_give_the_probability():
    consensus = aggregate(CROWD)
    trust, (inferred,) = consensus.decoder.trust, consensus.decoder.posteriors(consensus.decoder.layout)
    doubts = [
        (k, doubt) for k, r in zip(consensus.review.order, consensus.review, strict=True) for doubt in r["doubtful"]
    ]
    single = [(k, doubt) for k, doubt in doubts if doubt["end"] == doubt["start"] + 1]
    assert len(single) > 50
    for index, doubt in single:
        start, kind = consensus.corpus.offsets[index] + doubt["start"], consensus.types.index(doubt["label"])
        chain = span_probabilities(inferred.posterior, *np.array([[start], [start + 1], [kind]]))[0]
        backing, opposing = sum(doubt["for"].values()), sum(doubt["against"].values())
        share = (backing + trust.seats * chain) / (backing + opposing + trust.seats + trust.doubt)
        assert doubt["probability"] == pytest.approx(share, abs=0.02)
        assert sorted(doubt["for"]) == sorted(doubt["sources"])
        assert doubt["reason"].startswith("Kept. For: " if doubt["in_consensus"] else "Dropped. For: ")


def test_one_sources_lapses_come_first_and_say_why():
    records, _ = crowd(300, lambda chance, n, tokens, truth: {"kim": truth[n % 30 == 7 :]}, names=8)
    queue = aggregate(records).review
    lapses = [record for record in queue[:30] if record["id"] % 30 == 7]
    assert len(lapses) >= 5
    assert sum("other mentions" in doubt["reason"] for record in lapses for doubt in record["doubtful"]) >= 5
    assert not any(record["doubtful"] for record in queue[-100:])


def test_sources_that_mean_the_same_do_not_differ():
    records = [r | {"annotations": {k: [*r["tags"]] for k in "abc"}, "tags": None} for r in load(GOLD)[:60]]
    for record in records:
        record["annotations"]["b"][-1] = "B-STOP"
    assert not aggregate(relabelled(records, "c", {"PER": "who", "LOC": "where"}), types="PER,LOC,ORG").disagreements
