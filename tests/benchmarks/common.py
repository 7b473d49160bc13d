"""What the measuring scripts share. They read the corpora in the folder named by BAYESSEQ_DATA."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import bayesseq


class Corpus(NamedTuple):
    name: str
    split: str
    metric: str

    @property
    def crowd(self):
        return data(self.name, "crowd")

    def gold(self, split=None):
        return data(self.name, f"gold-{split or self.split}")

    def f1(self, predictions, split=None):
        return 100 * bayesseq.evaluate(predictions, self.gold(split), metric=self.metric, resamples=0).f1

    def cross_entropy(self, predictions, split=None):
        return bayesseq.evaluate(predictions, self.gold(split), metric="cross-entropy", resamples=0).cross_entropy


NER = Corpus("ner-crowd", "test", "strict-f1")
PICO = Corpus("pico-crowd", "all", "relaxed-f1")
SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def strict_f1(predictions, gold):
    return 100 * bayesseq.evaluate(predictions, gold, resamples=0).f1


def data(folder, name):
    if "BAYESSEQ_DATA" not in os.environ:
        sys.exit("Set BAYESSEQ_DATA to the folder of corpora; docs/benchmarks.md lists them.")
    return Path(os.environ["BAYESSEQ_DATA"]) / folder / f"{name}.jsonl"


def row(*cells):
    """Print one row of a Markdown table."""
    print(
        "| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def timed(function, *arguments, **options):
    """Seconds, and the result."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def command(*arguments):
    """Seconds and peak MB of one bayesseq command. A small process starts it, so that none of ours is counted."""
    line = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "bayesseq", *map(str, arguments)]
    return tuple(map(float, subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout.split()))
