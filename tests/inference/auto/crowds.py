"""Invented crowds whose truth is known."""

import random

from tests.helpers import spans_of

TYPES = ("PER", "LOC", "ORG")


def sentence(chance, types, names):
    tokens, truth = [], []
    for _ in range(chance.randint(1, 3)):
        tokens += [f"w{chance.randrange(200)}" for _ in range(chance.randint(2, 5))]
        label, length = chance.choice(types), chance.randint(1, 2)
        truth.append((len(tokens), len(tokens) + length, label))
        tokens += [f"{label.title()}{chance.randrange(names)}" for _ in range(length)]
    return [*tokens, "."], truth


def person(chance, truth, recall=0.9, slips=0.05):
    """A simulated worker's answer: it misses some spans, and starts a few a word early."""
    return [(a - (chance.random() < slips), b, label) for a, b, label in truth if chance.random() < recall]


def crowd(size, answer, *, seed=0, types=TYPES, names=3000):
    """The records and the true spans. `answer(chance, number, tokens, truth)` may edit the last two."""
    chance, records, true = random.Random(seed), [], set()
    for number in range(size):
        tokens, truth = sentence(chance, types, names)
        records.append({"id": number, "tokens": tokens, "annotations": answer(chance, number, tokens, truth)})
        true |= {(number, *span) for span in truth}
    return records, true


def found(consensus):
    return {(record["id"], *span) for record in consensus for span in spans_of(record)}


def f1(spans, truth):
    return 2 * len(spans & truth) / (len(spans) + len(truth))


def gold_of(records, truth):
    return [
        {"id": r["id"], "tokens": r["tokens"], "spans": [span[1:] for span in sorted(truth) if span[0] == r["id"]]}
        for r in records
    ]
