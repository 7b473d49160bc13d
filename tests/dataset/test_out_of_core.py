import gc
import json
import shutil
import subprocess
import sys
import time
from collections import namedtuple
from dataclasses import replace

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesseq import InputError, OutputError, UsageError, aggregate
from bayesseq.dataset import budget, codec, drafting, stores
from bayesseq.inference.factors import sources
from bayesseq.kernels import lattice
from bayesseq.support import limits
from tests.dataset.cases import CASES, LITTLE, assert_same, said, with_counts
from tests.helpers import CROWD, GOLD, dump, load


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
        assert said(stored) == said(whole)
        stored.model.save(tmp_path / "model")
    assert not (tmp_path / "work").exists()
    options = {key: options[key] for key in options.keys() & {"gold", "threshold", "rename_labels", "join"}}
    loaded = aggregate(inputs, memory=LITTLE, load=tmp_path / "model", **options)
    assert_same(loaded.records(probabilities=True), whole.records(probabilities=True))


FILES = st.lists(
    st.lists(
        st.tuples(st.sampled_from([None, None, 1, 2, "2#2", "x"]), st.sampled_from("abc"), st.sampled_from("klm")),
        min_size=1,
        max_size=4,
    ),
    min_size=2,
    max_size=4,
)


@settings(max_examples=150)
@given(FILES, st.sampled_from(["auto", "id", "text"]), st.booleans())
def test_records_are_joined_as_in_memory_or_refused_alike(tmp_path_factory, files, join, last_is_gold):
    folder, labelled = tmp_path_factory.mktemp("files"), len(files) - 1 if last_is_gold else None

    def record(number, name, word, source):
        answer = {"tags": ["B-X"]} if number == labelled else {"annotations": {source: ["B-X"]}}
        return {"id": name, "tokens": [word], **answer}

    paths = [dump(folder / str(k), [record(k, *each) for each in own]) for k, own in enumerate(files)]

    def outcome(memory):
        try:
            with aggregate(
                paths[:labelled], gold=paths[-1] if last_is_gold else None, join=join, model="mv", memory=memory
            ) as found:
                return (
                    list(found),
                    {note.what: note.count for note in found.notes},
                    set(found.notes.facts[: len(found.notes.facts) - bool(memory)]),
                )
        except InputError as error:
            return str(error)

    assert outcome(LITTLE) == outcome(None)


def test_a_record_just_under_the_size_limit_is_read_and_gets_advice_that_fits(monkeypatch, tmp_path, run):
    monkeypatch.setattr(limits, "RECORD_BYTES", 3 * 2**19)
    record = {"text": ("é" * 99 + " ") * 7900, "annotations": {"k": [[0, 99, "X"]]}}
    (tmp_path / "long").write_text(json.dumps(record, ensure_ascii=False), encoding="utf-8")
    assert limits.RECORD_BYTES - 2000 < (tmp_path / "long").stat().st_size < limits.RECORD_BYTES
    summary = run("aggregate", "long", "--memory", "100MB").stderr
    assert "needs more than --memory by itself" in summary
    assert "cannot read this output" in summary

    def fail(*arguments, **options):
        raise MemoryError

    monkeypatch.setattr(drafting, "draft", fail)
    monkeypatch.setattr(drafting, "LONG_RECORD", 2**19)
    message = run("aggregate", "long", status=1).stderr
    assert ('share a "doc"' in message, "long, line 1" in message) == (True, True)


def test_the_work_folder_holds_no_pickle_and_odd_values_pass_through_it(tmp_path):
    odd = {
        "id": 10**30,
        "text": "Ana \ud800",
        "more": [{"a": -(10**30)}, None, 0.5],
        "annotations": {"\udc00": [[0, 3, "X"]]},
    }
    with aggregate([odd], memory=LITTLE, work=tmp_path / "work") as stored:
        assert list(stored) == list(aggregate([odd]))
        files = [path for path in (tmp_path / "work").iterdir() if path.name not in ("lock", "bayesseq-work")]
        assert len(files) > 10
        for path in files:
            msgpack.unpackb(path.read_bytes(), strict_map_key=False)
    with pytest.raises(UsageError, match="was closed"):
        stored[0]
    with pytest.raises(KeyError):
        codec.decode(msgpack.packb(msgpack.ExtType(0, msgpack.packb(["Popen", "true"]))))


def test_sparse_tables_and_other_processes_change_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(sources, "DENSE_ENTRIES", 0)
    monkeypatch.setattr(stores, "_WORTH_PROCESSES", 0)
    monkeypatch.setattr(budget, "most_processes", lambda memory: 2)
    aggregate(CROWD, memory=LITTLE, threads=2).write(tmp_path / "out", probabilities=True)
    assert_same(load(tmp_path / "out"), aggregate(CROWD).records(probabilities=True))


def test_an_approximation_inside_a_shard_is_reported(monkeypatch):
    monkeypatch.setattr(lattice, "LARGEST_LATTICE", 0)
    whole, stored = (aggregate(with_counts()[:9], max_iterations=1, memory=memory) for memory in (None, LITTLE))
    assert lattice.APPROXIMATED in [note.what for note in stored.notes]
    assert said(stored) == said(whole)


def test_it_switches_on_only_when_needed_and_cleans_up(run, tmp_path):
    assert "out of core" not in run("aggregate", CROWD, "--memory", "2GB").stderr
    expected = load(tmp_path / "consensus.jsonl")
    assert "out of core, from 4 shards" in run("aggregate", CROWD, "--memory", LITTLE).stderr
    piped = run("aggregate", "-", "-o", "-", "--memory", "2GB", stdin=CROWD.read_bytes())
    assert "out of core" in piped.stderr
    assert [json.loads(line)["tags"] for line in piped.stdout.splitlines()] == [record["tags"] for record in expected]
    for flags in (["--tune", GOLD], ["--audit", GOLD], ["--to", "spacy"], ["--engine", "pyro"]):
        assert "in memory" in run("aggregate", CROWD, "--memory", LITTLE, *flags, status=2).stderr
    assert "2GB" in run("aggregate", CROWD, "--memory", "2", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["consensus.jsonl"]
    consensus = aggregate(CROWD, memory=LITTLE, work="work")
    with pytest.raises(UsageError, match="in memory"):
        consensus.write("out.parquet", to="huggingface")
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
    for path in work.glob("draft-*"):  # a run that began again would need these
        path.unlink()
    (tmp_path / ".out.0123abcd.tmp").write_text("as a kill while writing leaves it")
    assert "resuming" in run(*command).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    run("aggregate", CROWD, *flags)
    assert_same(load(tmp_path / "out"), load(tmp_path / "consensus.jsonl"))


def test_a_damaged_shard_is_a_clear_error(tmp_path):
    with aggregate(CROWD, memory="1MB", work=tmp_path / "work") as consensus:
        (tmp_path / "work" / "texts-0").write_bytes(b"")
        with pytest.raises(OutputError, match="texts-0 is damaged"):
            list(consensus)
