"""The default model on every kind of source.

python -m tests.benchmarks.auto main | worth | left_out | robustness | tagger [CORPUS...]
"""

import random
import sys
from collections import Counter
from dataclasses import asdict, replace

import numpy as np

import bayesseq
from bayesseq.formats.choices import Choices
from bayesseq.formats.gold import read_labelled
from bayesseq.inference.auto.constants import CONSTANTS
from bayesseq.inference.auto.recipe import AUTO
from bayesseq.support.notes import Notes
from tests.benchmarks import board
from tests.benchmarks.common import LARGE, NER, PICO, SMALL_ENCODER, header, row
from tests.helpers import spans_of

PLAIN = {
    "vote": 0,
    "tables": 1,
    "words": 0,
    "against": 0,
    "precision": 0,
    "prior": 1,
    "edge": 1,
    "first_silence": 1,
    "likeness": 1e4,
    "steady": 1e4,
    "spans": 0.01,
    "data": 1e9,
    "seats": 1e-3,
    "cut": 0.5,
    "temperature": 1,
}
"""For each constant, a value that turns its part off, or that one would take without tuning."""


def _behind(scores):
    return f"{sum(score.gain < -1 for score in scores)} of {len(scores)}"


def main():
    """Through the installed command."""
    whole, small = [], []
    for family, name, cases in board.corpora(dev=False):
        parts = [cases, *board.scoreboard.subsets(cases)]
        own, *drawn = (board.scoreboard.against_votes(part, name == PICO.name, ()) for part in parts)
        whole.append(board.Score(family, name, *own))
        small += [board.Score(family, name, *each) for each in drawn]
    header("corpus", "best vote", "`auto`", "gain", "calibration error", "gain on three small draws")
    for score in whole:
        draws = ", ".join(f"{each.gain:+.1f}" for each in small if each.name == score.name)
        row(f"`{score.name}`", score.vote, score.f1, f"{score.gain:+.1f}", f"{score.error:.2f}", draws)
    vote, f1, gain, error = (board.mean(whole, what) for what in ("vote", "f1", "gain", "error"))
    row("mean of the families", vote, f1, f"{gain:+.1f}", f"{error:.2f}", f"{board.mean(small):+.1f}")
    row("more than 1 behind", "", "", _behind(whole), "", _behind(small))


def worth():
    runs = board.runs(dev=True)
    base = [run.score() for run in runs]
    header("constant", "value", "set to", "mean F1", "worst corpus", "calibration error", "F1 at half", "at double")
    for name, value in asdict(CONSTANTS).items():
        plain, *near = (
            [run.score(replace(CONSTANTS, **{name: x})) for run in runs] for x in (PLAIN[name], value / 2, 2 * value)
        )
        worst = min(new.f1 - old.f1 for new, old in zip(plain, base, strict=True))
        error = board.mean(plain, "error") - board.mean(base, "error")
        change, *others = (f"{board.mean(scores) - board.mean(base):+.1f}" for scores in (plain, *near))
        row(f"`{name}`", f"{value:g}", f"{PLAIN[name]:g}", change, f"{worst:+.1f}", f"{error:+.2f}", *others)


def left_out(size=100):
    """Each family is scored with the one of `size` random settings that is best on the other families."""
    chance, dev = random.Random(0), board.runs(dev=True)

    def drawn():
        values = {name: value * 2 ** chance.uniform(-1, 1) for name, value in asdict(CONSTANTS).items()}
        return replace(CONSTANTS, **values | {"cut": chance.uniform(0.3, 0.5)})

    tried = {each: [run.score(each) for run in dev] for each in [drawn() for _ in range(int(size))]}

    def chosen(family):
        return max(tried, key=lambda each: board.mean([score for score in tried[each] if score.family != family]))

    scores = [run.score(chosen(run.family)) for run in board.runs(dev=False)]
    header("", "mean gain", "more than 1 behind", "worst")
    row("families left out", f"{board.mean(scores):+.1f}", _behind(scores), min(score.gain for score in scores))
    print(
        f"\nOn dev, the median of the settings gains {np.median([board.mean(each) for each in tried.values()]):+.1f}."
    )


def robustness():
    changes = {}
    for family, name, cases in board.corpora(dev=False):
        plain, chance = board.Run(family, name, cases), random.Random(0)
        marks, base = Counter(), plain.score().f1
        for case in cases:
            marks.update({source: len(case.spans(own)) for source, own in case.record["annotations"].items()})
        ((busiest, _),), types = marks.most_common(1), plain.data.schema.types

        def copy(case, busiest=busiest):
            return case.record["annotations"].get(busiest)

        def at_random(case, chance=chance, types=types):
            """Spans of one to three tokens, on about a sixth of the tokens."""
            starts, ends = case.edges or (range(case.length), range(1, case.length + 1))
            firsts = [k for k in range(0, case.length - 2, 3) if chance.random() < 0.25]
            return [[starts[k], ends[k + chance.randrange(3)], chance.choice(types)] for k in firsts]

        for what, n, answer in (("one copy", 1, copy), ("five copies", 5, copy), ("five random sources", 5, at_random)):
            more = [{f"new-{k}": own for k in range(n) if (own := answer(case)) is not None} for case in cases]
            changed = [
                board.scoreboard.Case(case.record | {"annotations": case.record["annotations"] | own}, case.gold_record)
                for case, own in zip(cases, more, strict=True)
            ]
            changes.setdefault(what, {})[name] = board.Run(family, name, changed).score().f1 - base
        longer = plain.score(max_iterations=10 * AUTO.settings().max_iterations, tolerance=0)
        changes.setdefault("ten times the iterations", {})[name] = longer.f1 - base
    header("change in F1", "mean", "the worst three")
    for what, each in changes.items():
        worst = ", ".join(f"`{name}` {each[name]:+.1f}" for name in sorted(each, key=each.get)[:3])
        row(what, f"{np.mean(list(each.values())):+.2f}", worst)


def calibration_error(consensus, gold):
    """Over ten bins of probability, the mean gap between a span's probability and how often it is exactly right."""
    truth = {record.key: set(record.labels.spans) for record in read_labelled(gold, Notes(), Choices())}
    scored = [
        (span["probability"], found in truth[str(record["id"])])
        for record in consensus
        if str(record["id"]) in truth
        for span, found in zip(record["spans"], spans_of(record), strict=True)
    ]
    probability, right = np.array(scored).T
    return abs(np.bincount(np.minimum(9, 10 * probability).astype(int), probability - right)).sum() / len(scored)


def tagger(*names):
    header("`--tagger transformer`", "F1", "cross-entropy", "span calibration error")
    for corpus in (corpus for corpus in LARGE if not names or corpus.name in names):
        fit = bayesseq.aggregate(corpus.crowd, tagger="transformer", encoder=SMALL_ENCODER if corpus is PICO else None)
        split = "all" if corpus is NER else None
        error = calibration_error(fit, corpus.gold(split))
        row(f"`{corpus.name}`", corpus.f1(fit, split), f"{corpus.cross_entropy(fit, split):.2f}", f"{error:.2f}")


if __name__ == "__main__":
    {job.__name__: job for job in (main, worth, left_out, robustness, tagger)}[sys.argv[1]](*sys.argv[2:])
