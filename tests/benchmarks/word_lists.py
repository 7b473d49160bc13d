"""A word list of 100,000 phrases on a million tokens, beside skweak's gazetteer, and on ten times the text.

python -m tests.benchmarks.word_lists [--environments FOLDER]

The text is the sentences of `pico-crowd`. The phrases are runs of one to four words, drawn from those of `bc5cdr`.
"""

import argparse
import random
import re
import statistics
import tempfile
from pathlib import Path

from bayesseq.core.records import Record
from bayesseq.core.tokens import words_in
from bayesseq.labellers.protocol import Texts
from bayesseq.labellers.running import Labellers, in_runs
from bayesseq.labellers.sources_file import settings_in
from bayesseq.support.notes import Notes
from tests.benchmarks.common import PICO, command, data, header, measured, row, timed
from tests.benchmarks.speed import environment
from tests.helpers import ROOT, load

PHRASES, TOKENS, RUNS = 100_000, 1_000_000, 3


def sentences():
    size = 0
    for record in load(PICO.crowd):
        for sentence in re.split(r"(?<=\.) (?=[A-Z])", " ".join(record["text"].split())):
            if size < TOKENS:
                size += len(words_in(sentence))
                yield sentence


def phrases():
    """Of letters alone, since skweak begins no match at a punctuation mark."""
    records = (
        record["tokens"] for split in ("train", "dev", "test") for record in load(data("bc5cdr", f"gold-{split}"))
    )
    runs = (tokens[k : k + n] for tokens in records for n in range(1, 5) for k in range(len(tokens) - n + 1))
    return random.Random(0).sample(sorted({" ".join(run) for run in runs if "".join(run).isalpha()}), PHRASES)


def written(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def matching_seconds(sources, lines):
    """From raw text, so unlike skweak's this includes the tokenising."""
    (made,) = Labellers(settings_in(sources, Notes()), Notes()).made.values()
    runs = list(in_runs(Record(0, "", line) for line in lines))
    return timed(lambda: sum(len(answer.spans) for run in runs for answer in made.answers(Texts(run), Notes())))[0]


def spans_in(path):
    return {(k, *span) for k, record in enumerate(load(path)) for span in record["annotations"]["list"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environments", type=Path, default=ROOT / "build")
    peer = [environment(parser.parse_args().environments, "skweak"), Path(__file__).with_name("peer_gazetteer.py")]
    with tempfile.TemporaryDirectory() as name:
        folder, lines = Path(name), list(sentences())
        texts, listed = written(folder / "texts.txt", lines), written(folder / "list.txt", phrases())
        sources = written(folder / "sources.toml", ["[list]", 'words = "list.txt"', 'type = "TERM"'])
        ours, theirs = folder / "ours.jsonl", folder / "theirs.jsonl"

        def label(path):
            return command("label", path, "--sources", sources, "-o", ours, "-q")

        runs = [
            (*label(texts), matching_seconds(sources, lines), *measured([*peer, texts, listed, theirs]))
            for _ in range(RUNS)
        ]
        whole, memory, alone, *skweak = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
        header(f"{len(lines):,} sentences", "bayesseq", "skweak", "times as fast")
        row("the whole command, s", f"{whole:.2f}", f"{skweak[0]:.2f}", skweak[0] / whole)
        row("the matching alone, s", f"{alone:.2f}", f"{skweak[2]:.2f}", skweak[2] / alone)
        row("peak MB", f"{memory:.0f}", f"{skweak[1]:.0f}", "")

        header("spans", "both", "only bayesseq", "only skweak")
        spaced = written(folder / "spaced.txt", (" ".join(words_in(line)) for line in lines))
        for what, path, flags in (("each with its own tokens", texts, []), ("on the same tokens", spaced, ["spaced"])):
            label(path)
            measured([*peer, path, listed, theirs, *flags])
            mine, other = spans_in(ours), spans_in(theirs)
            row(what, *(f"{len(part):,}" for part in (mine & other, mine - other, other - mine)))

        header("tokens", "s", "peak MB")
        row("1 million", whole, f"{memory:.0f}")
        seconds, megabytes = label(written(folder / "more.txt", lines * 10))
        row("10 million", seconds, f"{megabytes:.0f}")


if __name__ == "__main__":
    main()
