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
LARGE = (NER, PICO, *(Corpus(f"rules-{name}", "test", "strict-f1") for name in ("conll", "bc5cdr", "wikigold")))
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
import os, resource, subprocess, sys, time
import psutil
cores, cap = int(sys.argv[1]), int(sys.argv[2])
def limit():
    if cores: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    if cap: resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
start, peak = time.perf_counter(), 0
process = psutil.Popen(sys.argv[3:], stdout=subprocess.PIPE, preexec_fn=limit)
while True:
    try:
        printed = process.communicate(timeout=0.5)[0]
        break
    except subprocess.TimeoutExpired:
        try: peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        except psutil.Error: pass
peak = max(peak, 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
print(time.perf_counter() - start, peak / 1e6, printed.decode().strip().rpartition("\\n")[2])
sys.exit(process.returncode)
"""


def measured(line, cores=0, cap=0):
    """Seconds, peak MB over all its processes, and the last line printed. A small process starts it, so that none of
    ours is counted. `cores` and `cap`, in bytes of address space for each process, are limits unless they are 0."""
    result = subprocess.run(
        [sys.executable, "-c", _MEASURE, *map(str, [cores, cap, *line])], check=True, stdout=subprocess.PIPE
    )
    seconds, megabytes, printed = result.stdout.decode().split(" ", 2)
    return float(seconds), float(megabytes), printed.strip()


def command(*arguments, **limits):
    """Seconds and peak MB of one bayesseq command."""
    return measured([sys.executable, "-m", "bayesseq", *arguments], **limits)[:2]
