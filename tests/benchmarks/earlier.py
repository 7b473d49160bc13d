"""The whole command beside that of an earlier commit, turn by turn, with default flags and warm caches.

python -m tests.benchmarks.earlier COMMIT [large] [wide] [inspect] [tagger]
"""

import io
import subprocess
import sys
import tarfile
import tempfile
from itertools import accumulate
from pathlib import Path

import numpy as np

from tests.benchmarks.common import NER, header, measured, row, strict_f1
from tests.benchmarks.reading import write_export
from tests.benchmarks.scale import first_records, simulate
from tests.helpers import ROOT, dump, load


def large(folder):
    gold = simulate(folder / "crowd", 10**7)
    simulate(folder / "little", 10**5)
    return "10 million tokens", ["aggregate", "-o", "out"], gold, 2


def wide(folder):
    gold = simulate(folder / "crowd", 10**6, 5000, 50)
    simulate(folder / "little", 10**5, 5000, 50)
    return "a million tokens, 5,000 sources, 50 types", ["aggregate", "-o", "out"], gold, 1


def inspect(folder):
    write_export(folder / "crowd", 100)
    write_export(folder / "little", 1)
    return "`inspect` on 100 MB of Label Studio JSON", ["inspect"], None, 9


def tagger(folder):
    """The first 10,000 tokens of the development split. The first run fills the cache of features."""
    gold = {record["id"]: record for record in load(NER.gold("dev"))}
    records = [record for record in load(NER.crowd) if record["id"] in gold]
    records = records[: sum(size <= 10**4 for size in accumulate(len(record["tokens"]) for record in records))]
    for name in ("crowd", "little"):
        dump(folder / name, records)
    flags = ["aggregate", "--tagger", "transformer", "-o", "out"]
    return "`--tagger transformer` on 10,000 tokens", flags, [gold[record["id"]] for record in records], 2


def main(commit, *names):
    header("", "then: s", "MB", "F1", "now: s", "MB", "F1", "times as fast", "share of the memory")
    with tempfile.TemporaryDirectory() as scratch:
        folder, archive = Path(scratch), subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder / "earlier", filter="tar")
        starts = [
            ["env", "-C", folder, f"PYTHONPATH={own}", sys.executable, "-m", "bayesseq"]
            for own in (folder / "earlier", ROOT)
        ]
        for case in (each for each in (large, wide, inspect, tagger) if each.__name__ in names or not names):
            title, flags, gold, repeats = case(folder)
            runs, scores = [[], []], ["", ""]
            for name in ("little", *["crowd"] * repeats):
                for side, start in enumerate(starts):
                    runs[side].append(measured([*start, *flags, name])[:2])
                    if gold and name == "crowd":
                        scores[side] = strict_f1(first_records(folder / "out"), gold)
            (then, before), (now, after) = (np.median(own[1:], axis=0) for own in runs)
            sides = then, f"{before:,.0f}", scores[0], now, f"{after:,.0f}", scores[1]
            row(title, *sides, f"{then / now:.2f}", f"{after / before:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
