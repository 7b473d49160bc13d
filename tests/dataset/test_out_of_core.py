import gc
import json
import shutil
import subprocess
import sys
import time
from collections import namedtuple
from dataclasses import replace

import pytest

from bayesseq import InputError, OutputError, UsageError, aggregate
from bayesseq.dataset import budget
from bayesseq.inference.factors import sources
from bayesseq.shards import aggregation
from tests.dataset.cases import CASES, LITTLE, assert_same
from tests.helpers import CROWD, dump, load


@pytest.mark.parametrize("case", CASES)
def test_shards_give_what_memory_does(case, tmp_path):
    inputs, options = CASES[case](tmp_path)
    whole = aggregate(inputs, **options)
    with aggregate(inputs, memory=LITTLE, work=tmp_path / "work", **options) as stored:
        assert any("out of core" in fact for fact in stored.notes.facts)
        stored.write(tmp_path / "out", probabilities=True)
        assert_same(load(tmp_path / "out"), whole.records(probabilities=True))
        assert (stored.tags, stored[-1]["id"]) == (whole.tags, whole[-1]["id"])
        assert stored.model.history.elbo == pytest.approx(whole.model.history.elbo, rel=1e-12)
        assert replace(stored.summary, elbo=0, repairs=[], warnings=[]) == replace(
            whole.summary, elbo=0, repairs=[], warnings=[]
        )
        stored.model.save(tmp_path / "model")
    assert not (tmp_path / "work").exists()
    options = {key: options[key] for key in options.keys() & {"gold", "threshold", "rename_labels"}}
    loaded = aggregate(inputs, memory=LITTLE, load=tmp_path / "model", **options)
    assert_same(loaded.records(probabilities=True), whole.records(probabilities=True))


def test_sparse_tables_and_other_processes_change_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(sources, "DENSE_ENTRIES", 0)
    monkeypatch.setattr(aggregation, "_WORTH_PROCESSES", 0)
    monkeypatch.setattr(budget, "most_processes", lambda memory: 2)
    aggregate(CROWD, memory=LITTLE, threads=2).write(tmp_path / "out", probabilities=True)
    assert_same(load(tmp_path / "out"), aggregate(CROWD).records(probabilities=True))


def test_it_switches_on_only_when_needed_and_cleans_up(run, tmp_path):
    assert "out of core" not in run("aggregate", CROWD, "--memory", "2GB").stderr
    expected = load(tmp_path / "consensus.jsonl")
    assert "out of core, from 4 shards" in run("aggregate", CROWD, "--memory", LITTLE).stderr
    piped = run("aggregate", "-", "-o", "-", "--memory", "2GB", stdin=CROWD.read_bytes())
    assert "out of core" in piped.stderr
    assert [json.loads(line)["tags"] for line in piped.stdout.splitlines()] == [record["tags"] for record in expected]
    for flags in (["--report", "r.html"], ["--tagger", "crf"], ["--to", "conll"], ["--engine", "pyro"]):
        assert "in memory" in run("aggregate", CROWD, "--memory", LITTLE, *flags, status=2).stderr
    assert "2GB" in run("aggregate", CROWD, "--memory", "2", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["consensus.jsonl"]
    consensus = aggregate(CROWD, memory=LITTLE, work="work")
    with pytest.raises(UsageError, match="in memory"):
        consensus.ratings  # noqa: B018
    with pytest.raises(OutputError, match="among the shards"):
        consensus.write("work/out")
    with pytest.raises(OutputError, match="another run"):
        aggregate(CROWD, memory=LITTLE, work="work")
    del consensus
    gc.collect()
    assert not (tmp_path / "work").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"id": "x", "tokens": ["a"], "annotations": {"k": ["O", "O"]}}', "2 tags for 1"),
        ('{"id": "x", "tokens": ["a"], "annotations": {"k": [], "k": []}}', "occurs twice"),
        ('{"id": "s1", "tokens": ["a"]}', "has other text"),
        ('{"id": "x", "tokens": ["a"', "ends in the middle"),
    ],
)
def test_bad_input_names_its_line_and_leaves_nothing(line, cause, tmp_path):
    path = dump(tmp_path / "in", [record | {"id": f"s{k}"} for k, record in enumerate(load(CROWD) * 4)])
    path.write_text(path.read_text() + line + "\n")
    with pytest.raises(InputError, match=f"in, line 1201: .*{cause}"):
        aggregate(path, memory=LITTLE, work=tmp_path / "work")
    assert list(tmp_path.iterdir()) == [path]


def test_a_users_folder_is_left_as_it_was_and_a_full_disk_is_refused_at_once(monkeypatch, tmp_path):
    (tmp_path / "mine.txt").write_text("kept")
    aggregate(CROWD, memory=LITTLE, work=tmp_path).close()
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(1000))
    with pytest.raises(OutputError, match="MB are free"):
        aggregate(CROWD, memory=LITTLE, work=tmp_path / "work")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_a_killed_fit_resumes(run, tmp_path):
    flags = ["--max-iterations", 400, "--tolerance", 0, "--probabilities"]
    command = ["aggregate", CROWD, "--memory", LITTLE, "-o", "out", *flags]
    process, work = subprocess.Popen([sys.executable, "-m", "bayesseq", *map(str, command)]), tmp_path / "out.work"
    while not (work / "step-30").exists():
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert not (tmp_path / "out").exists()
    for path in work.glob("own-*"):  # a run that began again would need these
        path.unlink()
    (tmp_path / ".out.0123abcd.tmp").write_text("as a kill while writing leaves it")
    assert "resuming" in run(*command).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    run("aggregate", CROWD, *flags)
    assert_same(load(tmp_path / "out"), load(tmp_path / "consensus.jsonl"))
