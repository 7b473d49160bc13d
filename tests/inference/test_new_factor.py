"""A kind of evidence is added from one file, without editing the package."""

import random
import subprocess
import sys

import numpy as np
import pytest

from bayesseq import UsageError, aggregate, evaluate
from bayesseq.dataset import budget, stores
from tests.dataset.cases import LITTLE, assert_same
from tests.helpers import ROOT, dump, load
from tests.inference import suffixes_factor  # noqa: F401

MODEL = "ibcc-suffixes"


def crowd(seed):
    """No word recurs, places end in -by, and the sources miss them often."""
    chance, records, gold = random.Random(seed), [], []
    for number in range(500):
        tags = chance.choices(["O", "B-LOC"], [3, 1], k=6)
        tokens = [f"w{chance.random()}{'ed' if tag == 'O' else 'by'}" for tag in tags]
        answers = {name: [tag if chance.random() < 0.5 else "O" for tag in tags] for name in "klm"}
        records.append({"id": number, "tokens": tokens, "annotations": answers})
        gold.append({"id": number, "tokens": tokens, "tags": tags})
    return records, gold


def test_it_is_fitted_and_helps():
    records, gold = crowd(0)
    consensus = aggregate(records, model=MODEL, tolerance=0)
    assert np.diff(consensus.model.history.elbo).min() > -1e-9
    assert evaluate(consensus, gold).f1 > 0.99 > 0.95 > evaluate(aggregate(records, model="ibcc"), gold).f1
    with pytest.raises(UsageError, match="no Pyro program"):
        aggregate(records, model=MODEL, engine="pyro")


def test_it_is_saved_and_loaded_and_is_missed_where_its_file_was_not_imported(tmp_path):
    (records, _), (new, gold) = crowd(0), crowd(1)
    fitted = aggregate(records, model=MODEL)
    fitted.model.save(tmp_path / "model")
    assert list(aggregate(records, load=tmp_path / "model")) == list(fitted)
    assert evaluate(aggregate(new, load=tmp_path / "model"), gold).f1 > 0.99
    command = [sys.executable, "-m", "bayesseq", "aggregate", dump(tmp_path / "in", new), "--load", "model"]
    assert "was not imported" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr


def test_it_runs_out_of_core_on_other_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "_WORTH_PROCESSES", 0)
    monkeypatch.setattr(budget, "most_processes", lambda memory: 2)
    monkeypatch.syspath_prepend(ROOT)
    records, _ = crowd(0)
    with aggregate(records, model=MODEL, memory=LITTLE, threads=2) as stored:
        assert len(stored.decoder.data.shards) > 2
        stored.write(tmp_path / "out", probabilities=True)
    assert_same(load(tmp_path / "out"), aggregate(records, model=MODEL).records(probabilities=True))
