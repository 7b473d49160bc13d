"""The 2020 paper's transfer experiment, on CrossNER.

python -m tests.benchmarks.transfer [SPLIT]
"""

import random
import statistics
import sys

import bayesseq
from tests.benchmarks.common import data, header, row, strict_f1
from tests.helpers import load

DOMAINS = ("ai", "literature", "music", "politics", "science")
COMBINERS = ("mv", "ibcc", "bsc-seq")
GOLD_SIZES = (0, 10, 25, 50, 100)


def types_in(records):
    return {tag[2:] for record in records for tag in record["tags"]} - {""}


def only(types, predictions):
    """Spans of other types are dropped, as a user who names the target types would drop them."""
    return [record | {"spans": [s for s in record["spans"] if s["label"] in types]} for record in predictions]


def left_open(gold, shared):
    return [r | {"tags": [tag if tag == "O" or tag[2:] in shared else None for tag in r["tags"]]} for r in gold]


def main(split="test"):
    training = {domain: load(data("crossner", f"{domain}-train")) for domain in DOMAINS}
    taggers = {domain: bayesseq.train(records) for domain, records in training.items()}
    everything = bayesseq.train([record for records in training.values() for record in records])
    tables, curves = {"unshared types left open": [], "unshared types count as missed": []}, []
    for domain in DOMAINS:
        test, types = load(data("crossner", f"{domain}-{split}")), sorted(types_in(training[domain]))
        others = {name: tagger for name, tagger in taggers.items() if name != domain}
        gold = random.Random(0).sample(training[domain], max(GOLD_SIZES))
        sources = bayesseq.predict(test + gold, others)
        combined = [
            [
                bayesseq.aggregate(sources[: len(test) + n], model=model, types=types, gold=gold[:n] or None)
                for n in GOLD_SIZES
            ]
            for model in COMBINERS
        ]
        curves.append([[strict_f1(consensus, test) for consensus in each] for each in combined])
        alone = [
            only(types, bayesseq.predict(test, tagger)) for tagger in (*others.values(), taggers[domain], everything)
        ]
        shared = set().union(*(types_in(training[name]) for name in others))
        for rows, truth in zip(tables.values(), (left_open(test, shared), test), strict=True):
            *singles, own, pooled = (strict_f1(predictions, truth) for predictions in alone)
            together = (strict_f1(each[0], truth) for each in combined)
            rows.append((domain, statistics.mean(singles), max(singles), *together, own, pooled))
    for title, rows in tables.items():
        header(title, "mean single", "best single", *(f"`{name}`" for name in COMBINERS), "in-domain", "all-domain")
        for cells in rows:
            row(*cells)
    header("gold sentences", *GOLD_SIZES)
    for model, scores in zip(COMBINERS, zip(*curves, strict=True), strict=True):
        row(f"`{model}`", *map(statistics.mean, zip(*scores, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
