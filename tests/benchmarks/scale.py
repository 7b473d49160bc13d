"""Time and memory on large simulated crowds.

python -m tests.benchmarks.scale growth | types | huge [MILLIONS OF TOKENS] | modes

`bayesseq simulate` draws from Pyro programs with dense tables, so these crowds are drawn here, in arrays.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

import msgspec
import numpy as np

from tests.benchmarks.common import command, header, row, strict_f1
from tests.dataset.test_dask import free_address

LENGTH, LABELS, WORDS, CHUNK = 25, 5, 200_000, 4000
"""Tokens and labels a record, words in the language, and records drawn at a time."""
SLOT = 5


def chunk(number, n_sources, n_types):
    """Every five tokens have a span of one to three in them, or not. Sources miss, mistype, shorten and invent."""
    chance, slots = np.random.default_rng(number), (CHUNK, LENGTH // SLOT)
    skill = np.random.default_rng(0).uniform(0.5, 0.98, n_sources)
    present, kind, size = chance.random(slots) < 0.4, chance.integers(n_types, size=slots), chance.integers(1, 4, slots)
    inside = (present[..., None] & (np.arange(SLOT) < size[..., None])).reshape(CHUNK, LENGTH)
    rank = (WORDS ** chance.random((CHUNK, LENGTH))).astype(int)
    named = WORDS // 2 + (rank // 2 // n_types * n_types + np.repeat(kind, SLOT, axis=1))
    words = np.where(inside & (chance.random(rank.shape) < 0.8), named, rank // 2).tolist()
    sources = (
        chance.integers(n_sources, size=(CHUNK, 1))
        + chance.integers(1, n_sources // LABELS + 1, (CHUNK, LABELS)).cumsum(axis=1)
    ) % n_sources

    def spans(present, kind, size):
        record, slot = np.nonzero(present)
        found = list(
            zip(
                (slot * SLOT).tolist(),
                (slot * SLOT + size[present]).tolist(),
                (f"T{k}" for k in kind[present].tolist()),
                strict=True,
            )
        )
        return [found[a:b] for a, b in pairwise(np.searchsorted(record, np.arange(CHUNK + 1)).tolist())]

    answers = []
    for slip in 1 - skill[sources.T][..., None]:
        draws = chance.random((3, *slots))
        marked = np.where(present, draws[0] > 0.7 * slip, draws[0] < 0.15 * slip)
        given = np.where(draws[1] < 0.4 * slip, chance.integers(n_types, size=slots), kind)
        answers.append(spans(marked, given, np.maximum(1, size - (draws[2] < 0.4 * slip))))
    records = [{"id": number * CHUNK + k, "tokens": [f"w{word}" for word in own]} for k, own in enumerate(words)]
    crowd = (
        record | {"annotations": {f"s{source}": own for source, own in zip(who, each, strict=True)}}
        for record, who, *each in zip(records, sources.tolist(), *answers, strict=True)
    )
    gold = [record | {"spans": own} for record, own in zip(records, spans(present, kind, size), strict=True)]
    return msgspec.json.Encoder().encode_lines(list(crowd)), gold if number == 0 else None


def simulate(path, tokens, n_sources=100, n_types=4):
    """Write the crowd, and return the gold of its first records."""
    gold = None
    with open(path, "wb") as stream, ProcessPoolExecutor() as pool:
        for lines, own in pool.map(
            partial(chunk, n_sources=n_sources, n_types=n_types), range(int(tokens) // (CHUNK * LENGTH))
        ):
            stream.write(lines)
            gold = gold or own
    return gold


def first_records(path):
    with open(path, "rb") as stream:
        return list(map(msgspec.json.decode, islice(stream, CHUNK)))


def run(folder, gold, *flags, **limits):
    seconds, megabytes = command("aggregate", folder / "crowd", "-o", folder / "out", *flags, **limits)
    return seconds, f"{megabytes:,.0f}", strict_f1(first_records(folder / "out"), gold)


def growth(folder):
    header("tokens", "s", "peak MB", "F1", "with `--report`: s", "peak MB")
    for tokens in (10**5, 10**6, 10**7):
        gold = simulate(folder / "crowd", tokens)
        row(f"{tokens:,}", *run(folder, gold), *run(folder, gold, "--report", folder / "report.html")[:2])


def types(folder):
    """The places of the spans are the same at every number of types."""
    header("types, on 100,000 tokens", "s", "peak MB", "F1", "with `--ratings` and `--review`: s")
    for n_types in (20, 200):
        gold = simulate(folder / "crowd", 10**5, 100, n_types)
        rated = ["--ratings", folder / "ratings.csv", "--review", folder / "queue"]
        plain, more = (sorted(run(folder, gold, *flags) for _ in range(3))[1] for flags in ([], rated))
        row(n_types, f"{plain[0]:.2f}", *plain[1:], f"{more[0]:.2f}")


def huge(folder, millions=100):
    header("tokens, with `--ratings` and `--review`", "input MB", "s", "peak MB", "F1")
    gold = simulate(folder / "crowd", int(millions) * 10**6)
    rated = ["--ratings", folder / "ratings.csv", "--review", folder / "queue"]
    size = f"{(folder / 'crowd').stat().st_size / 1e6:,.0f}"
    row(f"{millions} million", size, *run(folder, gold, "--memory", "2GB", *rated, cap=2 * 10**9))


def modes(folder):
    """The cluster is one scheduler and two workers of one thread, on this machine."""
    header("10 million tokens", "s", "peak MB", "F1")
    gold, address = simulate(folder / "crowd", 10**7), free_address()
    row("in memory", *run(folder, gold))
    row("out of core", *run(folder, gold, "--memory", "2GB"))
    lines = [
        ["scheduler", "--port", address.rpartition(":")[2]],
        *[["worker", address, "--nthreads", "1", "--no-nanny"]] * 2,
    ]
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    cluster = [
        subprocess.Popen([sys.executable, "-m", "dask", *line, *common], stderr=subprocess.DEVNULL) for line in lines
    ]
    try:
        time.sleep(5)
        row("on Dask, memory without its workers'", *run(folder, gold, "--memory", "2GB", "--scheduler", address))
    finally:
        for process in cluster:
            process.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {each.__name__: each for each in (growth, types, huge, modes)}[sys.argv[1]](Path(scratch), *sys.argv[2:])
