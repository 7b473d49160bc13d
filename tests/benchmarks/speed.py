"""Fit time beside Crowd-Kit's, and the time and memory of whole commands.

python -m tests.benchmarks.speed [--peer-python PATH]

Without --peer-python, Crowd-Kit is installed in an environment of its own under build/.
"""

import argparse
import statistics
import subprocess
import tempfile
import venv
from pathlib import Path

import numpy as np

from bayesseq.corpus import expand, spell
from bayesseq.inference import vb
from bayesseq.inference.blocks import lay_out
from bayesseq.inference.settings import make_settings
from bayesseq.preparation import prepare
from tests.benchmarks.common import NER, PICO, command, header, row, timed
from tests.helpers import CROWD, ROOT


def peer_environment():
    python = ROOT / "build" / "crowd-kit" / "bin" / "python"
    if not python.exists():
        venv.create(python.parent.parent, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "crowd-kit==1.4.2"], check=True)
    return python


def judgements(corpus):
    """[judgement, (token, source, tag)] for a corpus without unjudged tokens."""
    starts, lengths = corpus.offsets[corpus.pair_record], corpus.lengths[corpus.pair_record]
    table = np.zeros((lengths.sum(), 3), dtype=np.int32)
    table[:, 0], table[:, 1] = expand(starts, starts + lengths), np.repeat(corpus.pair_source, lengths)
    spans = corpus.spans
    shift = (np.cumsum(lengths) - lengths - starts)[spans.pair]
    rows, tags = spell(spans.start + shift, spans.end + shift, spans.label)
    table[rows, 2] = tags
    return table


def fit(corpus):
    return vb.fit(lay_out(corpus), make_settings("bsc-seq", max_iterations=20, tolerance=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", help="a Python that has crowd-kit")
    peer = parser.parse_args().peer_python or peer_environment()
    with tempfile.TemporaryDirectory() as scratch:
        header("20 iterations", "BSC-seq fit, s", "Crowd-Kit Dawid-Skene fit, s", "ratio")
        for data in (NER, PICO):
            corpus = prepare(data.crowd).corpus
            fit(corpus)
            ours = statistics.median(timed(fit, corpus)[0] for _ in range(3))
            np.save(table := Path(scratch) / "table.npy", judgements(corpus))
            script = Path(__file__).with_name("crowd_kit_peer.py")
            theirs, iterations = subprocess.run(
                [peer, script, table], check=True, stdout=subprocess.PIPE
            ).stdout.split()
            assert int(iterations) == 20
            row(data.name, f"{ours:.2f}", float(theirs), float(theirs) / ours)

        header("command", "s", "peak MB")
        output = ["-q", "-o", Path(scratch) / "out"]
        inputs = {"the sample": CROWD, NER.name: NER.crowd, PICO.name: PICO.crowd}
        lines = {"`--help`": ["--help"]} | {f"`aggregate` on {k}": ["aggregate", v, *output] for k, v in inputs.items()}
        for name, arguments in lines.items():
            seconds, megabytes = zip(*(command(*arguments) for _ in range(3)), strict=True)
            row(name, f"{statistics.median(seconds):.2f}", round(max(megabytes)))


if __name__ == "__main__":
    main()
