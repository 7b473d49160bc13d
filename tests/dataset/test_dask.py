"""A real scheduler and real worker processes, on loopback."""

import logging
import socket
import subprocess
import sys
import threading
import time

import pytest

from bayesseq import aggregate, label, predict, train
from tests.dataset.cases import CASES, LITTLE, assert_close, assert_same, assessed
from tests.helpers import CROWD, GOLD, MODELS, load

distributed = pytest.importorskip("distributed")


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def cluster(tmp_path):
    def start(*arguments):
        line = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        return subprocess.Popen(line, stderr=subprocess.DEVNULL, cwd=tmp_path)

    address = free_address()
    processes = [start("scheduler", "--port", address.rpartition(":")[2])]
    processes += [start("worker", address, "--no-nanny", "--nthreads", "2") for _ in range(2)]
    try:
        with distributed.Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_dask_gives_what_memory_does_even_if_a_worker_is_killed(cluster, tmp_path):
    address, workers = cluster
    remote = {"scheduler": address, "memory": LITTLE, "work": tmp_path / "work"}

    def check(inputs, options):
        with aggregate(inputs, **remote, **options) as stored:
            stored.write(tmp_path / "out", probabilities=True)
        assert_same(load(tmp_path / "out"), aggregate(inputs, **options).records(probabilities=True))

    for case in (*MODELS, "counts", "layers", "tag sets", "by text", "a tool's"):
        check(*CASES[case](tmp_path))

    for case in ("gold", "layers"):
        inputs, options = CASES[case](tmp_path)
        with aggregate(inputs, **remote, **options) as stored:
            assert_close(assessed(stored, tmp_path), assessed(aggregate(inputs, **options), tmp_path))

    tagger = train(GOLD, tagger="crf")
    tagger.save(tmp_path / "tagger")
    texts = [f"{' '.join(record['tokens'])} {copy}" for copy in range(8) for record in load(CROWD)]
    assert predict(texts, tmp_path / "tagger", scheduler=address) == predict(texts, tagger)
    sources = {
        "names": {"words": ["Oslo", "Ana"], "type": "X"},
        "own": lambda text: [(0, 2, "Y")],
        "crf": {"tagger": tagger},
    }
    there, here = label(texts, sources, scheduler=address), label(texts, sources)
    assert (there, there.table, list(there.notes)) == (here, here.table, list(here.notes))
    with aggregate(CROWD, tagger="crf", **remote) as stored:
        stored.write(tmp_path / "out", probabilities=True)
    assert_same(
        load(tmp_path / "out"),
        aggregate(CROWD, tagger="crf", memory=LITTLE, work=tmp_path / "here").records(probabilities=True),
    )

    def kill_in_mid_fit():
        while not (tmp_path / "work" / "step-12").exists():
            time.sleep(0.002)
        workers[0].kill()

    threading.Thread(target=kill_in_mid_fit, daemon=True).start()
    check(CROWD, {"max_iterations": 30, "tolerance": 0})
    assert workers[0].poll() is not None


def test_a_scheduler_that_is_not_there_is_a_clear_error(run, tmp_path):
    message = run("aggregate", CROWD, "--scheduler", free_address(), status=1).stderr
    assert "no Dask scheduler answers" in message
    assert logging.getLogger("bayesseq").isEnabledFor(logging.WARNING)
    assert list(tmp_path.iterdir()) == []
