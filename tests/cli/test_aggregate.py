import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import CROWD, GOLD, dump, load


def test_the_two_commands_work_with_their_default_files(run):
    shutil.copy(GOLD, "gold.jsonl")
    result = run("aggregate", CROWD, "--probabilities")
    assert result.stdout == ""
    for words in ("300 records", "7 sources", "ELBO", "stopped: ", "PER "):
        assert words in result.stderr
    assert "Relaxed F1 9" in run("evaluate", "--metric", "relaxed-f1").stdout
    assert "micro avg" in run("evaluate", "--metric", "seqeval").stdout
    assert "Cross-entropy 0.0" in run("evaluate", "--metric", "cross-entropy").stdout
    figures = json.loads(run("evaluate", "--json").stdout)
    assert 0.9 < min(figures["precision"], figures["recall"], figures["f1"], figures["types"]["PER"]["f1"]) <= 1


def test_standard_input_and_output(run):
    result = run("aggregate", "-", "-o", "-", "-q", stdin=CROWD.read_bytes())
    assert (len(result.stdout.splitlines()), result.stderr) == (300, "")
    assert "Strict F1" in run("evaluate", "-", "--gold", GOLD, stdin=result.stdout).stdout


def test_save_load_priors_and_tuning(run):
    small = dump("small.jsonl", load(CROWD)[:30])
    result = run("aggregate", small, "--tune", GOLD, "--prior", "words=2,begin=1", "--save", "model")
    assert "words=2" in result.stderr
    assert "not refitted" in run("aggregate", small, "--load", "model", "-o", "again.jsonl").stderr
    assert load("again.jsonl") == load("consensus.jsonl")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["absent.jsonl"], 1, "absent.jsonl: there is no such file"),
        ([GOLD], 1, 'no record has "annotations"'),
        ([CROWD, "--load", CROWD.parent, "-o", "-"], 1, "no manifest.json"),
        ([CROWD, "--save", ".."], 1, "did not write"),
        ([CROWD, "--save", "."], 1, "folder of its own"),
        ([CROWD, "-o", "."], 1, "is a folder"),
        ([CROWD, "--gold", "consensus.jsonl"], 1, "overwrite the input"),
        ([CROWD, "--save", "m", "-o", "m/out.jsonl"], 2, "place of --save"),
        ([CROWD, "--model", "best"], 2, "Choose from"),
        ([CROWD, "--prior", "errors"], 2, "accuracy=10"),
        ([CROWD, "--encoding", "hex"], 2, "not an encoding"),
    ],
)
def test_a_failure_is_one_message_and_loses_nothing(run, arguments, status, words):
    Path("consensus.jsonl").write_text("old")
    (message,) = run("aggregate", *arguments, status=status).stderr.splitlines()
    assert words in message
    assert Path("consensus.jsonl").read_text() == "old"


def test_markup_and_control_codes_stay_text(run):
    label = "[bold]\x1b[31m:smile:"
    dump("gold.jsonl", [{"tokens": ["a"], "spans": [[0, 1, label]], "annotations": {"k": [[0, 1, label]]}}])
    for shown in (
        run("aggregate", "gold.jsonl").stderr,
        run("evaluate").stdout,
        run("evaluate", "--metric", "seqeval").stdout,
    ):
        assert "[bold]\\x1b[31m:smile:" in shown
