"""The default model on every kind of source.

python -m tests.benchmarks.auto main | parts | left_out | subsets | robustness | tagger
"""

import random
import sys
from collections import Counter
from dataclasses import replace
from unittest import mock

import numpy as np

import bayesseq
from bayesseq.core.arrays import spell
from bayesseq.dataset.dataset import Dataset
from bayesseq.formats.choices import Choices
from bayesseq.formats.gold import read_labelled
from bayesseq.formats.native_writer import output_record
from bayesseq.inference.auto import parts as auto
from bayesseq.inference.model import fit
from bayesseq.inference.registry import make_settings
from bayesseq.support.notes import Notes
from bayesseq.tags import read_tags, write_tags
from tests.benchmarks.common import NER, PICO, SMALL_ENCODER, Corpus, header, row
from tests.helpers import dataset_of, load, spans_of

CORPORA = (NER, PICO, *(Corpus(f"rules-{name}", "test", "strict-f1") for name in ("conll", "bc5cdr", "wikigold")))
NAMES = [f"`{corpus.name}`" for corpus in CORPORA]


def simple_votes(records):
    """Each token's commonest tag, with ties to the entity; and its commonest tag other than O."""
    corpus = dataset_of(records).whole().corpus
    votes, spans = np.zeros((corpus.n_tokens, corpus.schema.n_tags), dtype=np.int32), corpus.spans
    np.add.at(votes, spell(spans.start, spans.end, spans.label), 1)
    most, best, names = votes.max(axis=1), votes.argmax(axis=1), np.array(corpus.schema.tags, dtype=object)
    for path in (best * (most >= corpus.judges - votes.sum(axis=1)), best):
        found = (read_tags(tags.tolist())[0].spans for tags in np.split(names[path], corpus.offsets[1:-1]))
        yield [output_record(record, each, [1] * len(each)) for record, each in zip(corpus.records, found, strict=True)]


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


def main():
    fits = [bayesseq.aggregate(corpus.crowd) for corpus in CORPORA]
    both = list(zip(CORPORA, fits, strict=True))
    header("", *NAMES)
    row("the better simple vote", *(max(map(corpus.f1, simple_votes(corpus.crowd))) for corpus in CORPORA))
    row("`bsc-seq`", *(corpus.f1(bayesseq.aggregate(corpus.crowd, model="bsc-seq")) for corpus in CORPORA))
    row("`auto`", *(corpus.f1(fit) for corpus, fit in both))
    row("its cross-entropy", *(f"{corpus.cross_entropy(fit):.2f}" for corpus, fit in both))
    row("its span calibration error", *(f"{calibration_error(fit, corpus.gold()):.2f}" for corpus, fit in both))
    kinds = (Counter(kind.split()[0] for kind in fit.summary.kinds.values()) for fit in fits)
    row("kinds found", *(", ".join(f"{n} {kind}" for kind, n in each.most_common()) for each in kinds))


def parts():
    off = {
        "nothing": {},
        "weights for likeness": {"likeness": (0, 0)},
        "silence by recall": {"recall_power": 0},
        "the vote as evidence": {"vote": (0, 0)},
        "the IBCC start": {"warm_up": 0},
        "the anchor": {"anchor": (0, 0)},
        "lower case and shape": {"words": (1.2, 1.4), "lower": (0, 0), "shape": (0, 0)},
        "those, and the powers": {"tables": (1, 1), "words": (1, 1), "lower": (0, 0), "shape": (0, 0)},
        "bias and opening cost": {"bias": (0, 0), "opening": (0, 0)},
    }
    pairs = {name: value for name, value in vars(auto.DEFAULTS).items() if isinstance(value, tuple)}
    off |= {
        f"kinds: all are {kind}s": {name: (pair[side],) * 2 for name, pair in pairs.items()}
        for side, kind in enumerate(["judge", "rule"])
    }
    scorers = [_scorer(corpus) for corpus in CORPORA]
    header("removed", *NAMES)
    for name, changes in off.items():
        with mock.patch.object(auto, "DEFAULTS", replace(auto.DEFAULTS, **changes)):
            row(name, *(score() for score in scorers))


def left_out():
    """Tune without each corpus in turn: of 20 settings drawn at random, take the best on the other four dev splits."""
    chance = random.Random(0)
    ranges = {
        "silence": (0.2, 1.2),
        "unmarked": (0.1, 0.7),
        "vote": (0, 0.5),
        "anchor": (0.1, 0.8),
        "likeness": (0, 1),
        "tables": (0.6, 1),
    }
    candidates = [
        replace(
            auto.DEFAULTS, **{name: (chance.uniform(*ends), chance.uniform(*ends)) for name, ends in ranges.items()}
        )
        for _ in range(20)
    ]

    def scores(scorer, settings):
        with mock.patch.object(auto, "DEFAULTS", settings):
            return scorer()

    dev = np.array(
        [[scores(scorer, each) for each in candidates] for scorer in (_scorer(corpus, "dev") for corpus in CORPORA)]
    )
    chosen = (dev.sum(axis=0) - dev).argmax(axis=1)
    header("", *NAMES)
    row(
        "tuned on the other four",
        *(scores(_scorer(corpus), candidates[best]) for corpus, best in zip(CORPORA, chosen, strict=True)),
    )


def _scorer(corpus, split=None):
    """Refits without reading again."""
    data, gold = dataset_of(corpus.crowd), load(corpus.gold(split))
    whole, wanted = data.whole().corpus, {record["id"] for record in gold}
    scored = Dataset.holding(whole.select(np.flatnonzero([record.id in wanted for record in whole.records])))

    def score(**options):
        model = fit(data, make_settings(**options))
        return corpus.f1(bayesseq.Consensus(model.decoder(scored), model, Notes(), n_records=len(gold)), split)

    return score


def subsets(split=None):
    """Random subsets of the sources, and tenths of the scored records, against the better simple vote."""
    chance, losses = random.Random(7), []
    header("`auto` minus the better vote", "3 sources", "5 sources", "half the sources", "a tenth of the records")
    for corpus in CORPORA:
        gold = {record["id"]: record for record in load(corpus.gold(split))}
        records, cells = [record for record in load(corpus.crowd) if record["id"] in gold], []
        workloads = Counter(name for record in records for name in record["annotations"])
        for size in (3, 5, len(workloads) // 2, None):
            margins = []
            for _ in range(3):
                # A worker who labelled a handful of records makes no corpus, so few sources are drawn from the busiest.
                kept = set(
                    chance.sample([name for name, _ in workloads.most_common(max(16, 2 * size))], size)
                    if size
                    else workloads
                )
                part = [r | {"annotations": {k: v for k, v in r["annotations"].items() if k in kept}} for r in records]
                part = [r for r in part if r["annotations"]] if size else chance.sample(part, len(part) // 10)
                truth = [gold[record["id"]] for record in part]
                ours, *votes = (
                    100 * bayesseq.evaluate(found, truth, metric=corpus.metric, resamples=0).f1
                    for found in (bayesseq.aggregate(part), *simple_votes(part))
                )
                margins.append(f"{ours - max(votes):+.1f}")
                losses.append(ours < max(votes) - 0.05)
            cells.append(", ".join(margins))
        row(f"`{corpus.name}`", *cells)
    print(f"\nA vote wins {sum(losses)} of {len(losses)}.")


def robustness():
    changes = {"five copies of one source": [], "five random sources": [], "ten times the iterations": []}
    for corpus in CORPORA:
        chance, plain = np.random.default_rng(0), bayesseq.aggregate(corpus.crowd)
        base, records = corpus.f1(plain), load(corpus.crowd)
        marks = np.bincount(plain.corpus.pair_source[plain.corpus.spans.pair])
        busiest = plain.corpus.schema.sources[marks.argmax()]
        copied = [
            r | {"annotations": r["annotations"] | {f"copy-{n}": r["annotations"].get(busiest) for n in range(5)}}
            for r in records
        ]

        def at_random(record, found, chance=chance, types=plain.types):
            """Spans of one to three tokens, on about a sixth of the tokens."""
            length = len(found["tokens"])
            starts = np.flatnonzero(chance.random(length) < 0.08).tolist()
            spans = [
                (s, min(length, s + int(chance.integers(1, 4))), types[chance.integers(len(types))]) for s in starts
            ]
            return write_tags(spans, length)

        noisy = [
            r
            | {
                "tokens": found["tokens"],
                "annotations": r["annotations"] | {f"random-{n}": at_random(r, found) for n in range(5)},
            }
            for r, found in zip(records, plain, strict=True)
        ]
        longer = bayesseq.aggregate(corpus.crowd, max_iterations=10 * make_settings().max_iterations, tolerance=0)
        for cells, found in zip(
            changes.values(), (bayesseq.aggregate(copied), bayesseq.aggregate(noisy), longer), strict=True
        ):
            cells.append(f"{corpus.f1(found) - base:+.1f}")
    header("change in F1", *NAMES)
    for name, cells in changes.items():
        row(name, *cells)


def tagger(*names):
    header("`--tagger transformer`", "F1", "cross-entropy", "span calibration error")
    for corpus in (corpus for corpus in CORPORA if not names or corpus.name in names):
        fit = bayesseq.aggregate(corpus.crowd, tagger="transformer", encoder=SMALL_ENCODER if corpus is PICO else None)
        split = "all" if corpus is NER else None
        error = calibration_error(fit, corpus.gold(split))
        row(f"`{corpus.name}`", corpus.f1(fit, split), f"{corpus.cross_entropy(fit, split):.2f}", f"{error:.2f}")


if __name__ == "__main__":
    {job.__name__: job for job in (main, parts, left_out, subsets, robustness, tagger)}[sys.argv[1]](*sys.argv[2:])
