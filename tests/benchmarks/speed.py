"""bayesseq beside Crowd-Kit and skweak, on the same data in one run, on one core and on all.

python -m tests.benchmarks.speed [--environments FOLDER] [--skweak-on-pico]

Each peer is installed in an environment of its own, under build/ by default.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import venv
from dataclasses import replace
from pathlib import Path

import numpy as np

from bayesseq.core.alignment import on_tokens
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.recipe import BSC_SEQ
from bayesseq.inference.registry import RECIPES, make_settings
from bayesseq.support import threads
from bayesseq.support.notes import Notes
from tests.benchmarks.common import NER, PICO, command, header, measured, row, timed
from tests.helpers import CROWD, ROOT, dataset_of, dump

PEERS = {"Crowd-Kit": "crowd-kit==1.4.2", "skweak": "skweak==0.3.3"}
OURS = {"bsc-seq": {"max_iterations": 20, "tolerance": 0}, "auto": {}}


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


def fit_seconds(corpus, model, cores):
    """From the numbered corpus, as Crowd-Kit's is from its table. Laying it out and the start are included."""
    with threads.using(cores):
        times = [
            timed(lambda: RECIPES[model].fit(Dataset.holding(replace(corpus)), make_settings(model, **OURS[model])))[0]
            for _ in range(6)
        ]
    return statistics.median(times[1:])


def beside_peers(data, corpus, peers, scratch):
    header(f"`{data.name}`", "cores", "fit, s", "whole command, s", "peak MB", "F1")
    output, tokenised = scratch / "out", dump(scratch / "tokenised", for_peers(corpus))
    for cores in sorted({1, len(os.sched_getaffinity(0))}):
        for model, options in OURS.items():
            flags = [part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", value)]
            fit = fit_seconds(corpus, model, cores)
            runs = [
                command("aggregate", data.crowd, "-o", output, "--model", model, *flags, cores=cores) for _ in range(3)
            ]
            seconds, megabytes = np.median(runs, axis=0)
            row(f"`{model}`", cores, f"{fit:.2f}", seconds, f"{megabytes:.0f}", data.f1(output))
        for name, python in peers.items():
            line = [python, Path(__file__).with_name("peer.py"), name, tokenised, output]
            seconds, megabytes, fit = measured(line, cores=cores)
            row(name, cores, float(fit), seconds, f"{megabytes:.0f}", data.f1(output))


def against_bandwidth(corpora):
    """An iteration must at least read every block's arrays once, and read and write the tables a few times."""
    source = np.ones(2**26)
    target = source.copy()
    bandwidth = 2 * source.nbytes / min(timed(np.copyto, target, source)[0] for _ in range(5))
    header(
        f"one core, which copies {bandwidth / 1e9:.0f} GB/s",
        "an iteration, ms",
        "ns a token",
        "MB that it must move",
        "share of the bandwidth",
    )
    for name, corpus in corpora.items():
        data = Dataset.holding(corpus)
        with threads.using(1):
            assembly = BSC_SEQ.fit(data, BSC_SEQ.settings())[0]
            seconds = statistics.median(
                timed(lambda a=assembly: (a.update(), a.collect(), a.kl()))[0] for _ in range(9)
            )
        moved = sum(
            part.nbytes
            for block in data.whole().blocks
            for part in vars(block).values()
            if isinstance(part, np.ndarray)
        )
        moved += 4 * sum(table.counts.nbytes for table in assembly.tables().values())
        row(
            f"`{name}`",
            1e3 * seconds,
            f"{1e9 * seconds / corpus.n_tokens:.0f}",
            moved / 1e6,
            f"{moved / seconds / bandwidth:.1%}",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environments", type=Path, default=ROOT / "build")
    parser.add_argument("--skweak-on-pico", action="store_true", help="which takes very long")
    options = parser.parse_args()
    peers = {name: environment(options.environments, name) for name in PEERS}
    corpora = {data.name: dataset_of(data.crowd).whole().corpus for data in (NER, PICO)}
    with tempfile.TemporaryDirectory() as scratch:
        for data in (NER, PICO):
            chosen = {k: v for k, v in peers.items() if k != "skweak" or data is NER or options.skweak_on_pico}
            beside_peers(data, corpora[data.name], chosen, Path(scratch))
        against_bandwidth(corpora)
        header("command", "s", "peak MB")
        for name, line in {
            "`--help`": ["--help"],
            "`aggregate` on the sample": ["aggregate", CROWD, "-o", Path(scratch) / "out"],
        }.items():
            seconds, megabytes = np.median([command(*line) for _ in range(3)], axis=0)
            row(name, f"{seconds:.2f}", f"{megabytes:.0f}")


if __name__ == "__main__":
    main()
