from pathlib import Path

import pytest

from bayesseq import evaluate
from tests.helpers import CROWD, FIXTURES, GOLD, dump, load

CRF = FIXTURES / "tagger-v1-crf"


@pytest.mark.parametrize(
    "saved",
    [
        lambda t: t.encode(),
        lambda t: t.replace("\n", "\r\n").encode("utf-16"),
        lambda t: t.replace("\n", "\r").encode("utf-8-sig"),
    ],
)
def test_train_and_predict_on_plain_text(run, saved):
    assert "LOC, ORG, PER" in run("train", GOLD, "--tagger", "crf").stderr
    Path("new.txt").write_bytes(saved("Ana flew to Oslo on Monday.\n\n{Omar} grew up in Peru.\n"))
    run("predict", "new.txt", "--tagger", "tagger")
    first, second = load("predictions.jsonl")
    assert (first["id"], second["id"], second["text"]) == ("1", "3", "{Omar} grew up in Peru.")
    assert [(span["text"], span["label"], span["probability"] > 0.5) for span in first["spans"]] == [
        ("Ana", "PER", True),
        ("Oslo", "LOC", True),
    ]


def test_transfer_between_tag_sets(run):
    gold = load(GOLD)
    for name, part, rename in (
        ("a", gold[:60], str),
        ("b", gold[60:120], str),
        ("c", gold[120:180], lambda t: t.replace("LOC", "place")),
    ):
        dump(f"{name}.jsonl", [record | {"tags": list(map(rename, record["tags"]))} for record in part])
        run("train", f"{name}.jsonl", "--tagger", "crf", "-o", name)
    run("predict", dump("new.jsonl", gold[180:]), "--tagger", "a", "--tagger", "b", "--tagger", "c")
    assert set(load("predictions.jsonl")[0]) == {"id", "doc", "tokens", "annotations"}
    run("aggregate", "predictions.jsonl", "--types", "PER,LOC,ORG")
    assert evaluate("consensus.jsonl", gold[180:]).f1 > 0.9


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["train", CROWD, "--tagger", "crf"], 1, "aggregate it first"),
        (["train", GOLD, "--tagger", CRF, "-o", CRF], 1, "overwrite the input"),
        (["predict", GOLD, "--tagger", "absent"], 1, "no such folder"),
        (["predict", GOLD, "--tagger", FIXTURES / "model-v1"], 1, "without a built-in tagger"),
        (["predict", GOLD, "--tagger", CRF, "--as-source", "--probabilities"], 2, "Drop --probabilities"),
    ],
)
def test_failures(run, arguments, status, words):
    assert words in run(*arguments, status=status).stderr


def test_no_command_writes_over_or_into_what_another_saved(run):
    run("aggregate", CROWD, "--tagger", "crf", "--rounds", 1, "--save", "m")
    before = {path: path.read_bytes() for path in Path("m").rglob("*.*")}
    for place in ("m", "m/tagger"):
        run("train", GOLD, "--tagger", "crf", "-o", place, status=1)
    run("predict", GOLD, "--tagger", CRF, "-o", "m/manifest.json", status=1)
    run("aggregate", CROWD, "--tagger", "m/tagger", "--save", "m", status=1)
    assert {path: path.read_bytes() for path in Path("m").rglob("*.*")} == before
    manifest = Path("m/tagger/manifest.json")
    manifest.write_text(manifest.read_text().replace("-LOC", "-CITY"))
    assert "not those of the model" in run("aggregate", CROWD, "--load", "m", status=1).stderr


def test_text_files_with_one_name_or_a_line_of_json(run):
    for folder in "abc":
        Path(folder).mkdir()
        Path(folder, "x.txt").write_text(f'in {folder}\n{{"a": 1}}\n')
    run("predict", "a/x.txt", "b/x.txt", "c/x.txt", "--tagger", CRF)
    assert len(load("predictions.jsonl")) == 6
