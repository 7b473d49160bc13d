"""The whole default command beside Crowd-Kit and skweak, on the same data in one run.

python -m tests.benchmarks.speed [--environments FOLDER] [--skweak-on-pico]

Each peer is installed in an environment of its own, under build/ by default.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import venv
from dataclasses import replace
from pathlib import Path

import numpy as np

from bayesseq.core.alignment import on_tokens
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.registry import RECIPES, make_settings
from bayesseq.support.notes import Notes
from tests.benchmarks.common import NER, PICO, command, header, measured, row, timed
from tests.helpers import CROWD, ROOT, dataset_of, dump

PEERS = {"Crowd-Kit": "crowd-kit==1.4.2", "skweak": "skweak==0.3.3"}
TURNS = 3


def environment(folder, name):
    python = folder / name / "bin" / "python"
    if not python.exists():
        venv.create(python.parent.parent, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-q", PEERS[name]], check=True, capture_output=True)
    return python


def for_peers(corpus):
    """The peers get the records already tokenised, which bayesseq's command does itself."""
    for record in corpus.records:
        answers = {name: on_tokens(labels, record, Notes()).spans for name, labels in record.annotations.items()}
        yield {"id": record.id, "tokens": record.words(), "annotations": answers}


def fit_seconds(path):
    """From the numbered corpus, as Crowd-Kit's is from its table. Laying it out and the start are included."""
    corpus = dataset_of(path).whole().corpus
    times = [timed(RECIPES["auto"].fit, Dataset.holding(replace(corpus)), make_settings("auto"))[0] for _ in range(6)]
    return statistics.median(times[1:])


def beside_peers(data, peers, scratch):
    """Turn by turn, so that a change in the machine's load falls on all. Medians leave out a cold start."""
    tokenised = dump(scratch / "tokenised", for_peers(dataset_of(data.crowd).whole().corpus))
    ours = [Path(sys.executable).with_name("bayesseq"), "aggregate", data.crowd, "-o", scratch / "bayesseq"]
    lines = {"bayesseq": ours} | {
        name: [python, Path(__file__).with_name("peer.py"), name, tokenised, scratch / name]
        for name, python in peers.items()
    }
    runs = {name: [] for name in lines}
    for name in ["bayesseq", *peers, "bayesseq", "bayesseq"] * TURNS:
        runs[name].append(measured(lines[name]))
    header(f"`{data.name}`", "whole command, s", "times ours", "the fit alone, s", "peak MB", "F1")
    medians = {name: np.median([run[:2] for run in own], axis=0) for name, own in runs.items()}
    for name, (seconds, megabytes) in medians.items():
        fit = statistics.median(float(run[2]) for run in runs[name]) if name in peers else fit_seconds(data.crowd)
        slower = seconds / medians["bayesseq"][0]
        row(name, f"{seconds:.2f}", slower, f"{fit:.2f}", f"{megabytes:,.0f}", data.f1(scratch / name))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environments", type=Path, default=ROOT / "build")
    parser.add_argument("--skweak-on-pico", action="store_true", help="which takes very long")
    options = parser.parse_args()
    peers = {name: environment(options.environments, name) for name in PEERS}
    with tempfile.TemporaryDirectory() as scratch:
        for data in (NER, PICO):
            chosen = {k: v for k, v in peers.items() if k != "skweak" or data is NER or options.skweak_on_pico}
            beside_peers(data, chosen, Path(scratch))
        header("command", "s", "peak MB")
        for name, line in {
            "`--help`": ["--help"],
            "`aggregate` on the sample": ["aggregate", CROWD, "-o", Path(scratch) / "out"],
        }.items():
            seconds, megabytes = np.median([command(*line) for _ in range(3)], axis=0)
            row(name, f"{seconds:.2f}", f"{megabytes:.0f}")


if __name__ == "__main__":
    main()
