"""Invented data for the tests."""

import json
import random
from pathlib import Path

import numpy as np

from bayesseq.core.arrays import spell
from bayesseq.dataset.gathering import Request
from bayesseq.dataset.preparation import Target, prepare
from bayesseq.formats.native_writer import output_record
from bayesseq.tags import read_tags

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
CROWD, GOLD, COUNTS = (ROOT / "data" / f"{name}.jsonl" for name in ("crowd", "gold", "counts"))
PUBLISHED = ["mv", "ibcc", "hmm-crowd", "bsc-seq"]
MODELS = [*PUBLISHED, "auto"]
ANNOTATORS = ["seq", "cm", "cv", "acc", "spam"]
VARIANTS = [("mv", None)] + [(model, annotator) for model in PUBLISHED[1:] for annotator in ANNOTATORS]
VARIANTS += [("auto", annotator) for annotator in ANNOTATORS[:-1]]


def load(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").split("\n") if line]


def dump(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def spans_of(record):
    return [(span["start"], span["end"], span["label"]) for span in record["spans"]]


def repairs(consensus):
    return {note.what: note.count for note in consensus.summary.repairs}


def dataset_of(records, gold=(), types=None):
    return prepare(Request(records, gold or None), Target(types, flat=True)).layers[0]


def simple_votes(records):
    """Each token's commonest tag, with ties to the entity; and its commonest tag other than O."""
    corpus = dataset_of(records).whole().corpus
    votes, spans = np.zeros((corpus.n_tokens, corpus.schema.n_tags), dtype=np.int32), corpus.spans
    np.add.at(votes, spell(spans.start, spans.end, spans.label), 1)
    most, best, names = votes.max(axis=1), votes.argmax(axis=1), np.array(corpus.schema.tags, dtype=object)
    for path in (best * (most >= corpus.judges - votes.sum(axis=1)), best):
        found = (read_tags(tags.tolist())[0].spans for tags in np.split(names[path], corpus.offsets[1:-1]))
        yield [output_record(record, each, [1] * len(each)) for record, each in zip(corpus.records, found, strict=True)]


def valid_tags(chance, length, types):
    tags = []
    for _ in range(length):
        choices = ["O", "O", *(f"B-{name}" for name in types)]
        if tags and tags[-1] not in ("O", None):
            choices += [f"I{tags[-1][1:]}"] * 2
        tags.append(chance.choice(choices))
    return tags


def ragged_crowd(seed, n_records=6, longest=4, types="AB", sources="klm"):
    """Records with absent sources and unjudged tokens, and gold that decides some tokens."""
    chance = random.Random(seed)
    records, gold = [], []
    for number in range(n_records):
        length = chance.randint(1, longest)
        record = {"id": f"r{number}", "tokens": chance.choices("uvwx", k=length)}
        annotations = {}
        for source in chance.sample(sources, chance.randint(1, len(sources))):
            gap = chance.randrange(2 * length + 1)
            tags = valid_tags(chance, length, types)
            if 0 < gap < length:
                tags[gap:] = [None, *valid_tags(chance, length - gap - 1, types)]
            annotations[source] = tags
        records.append(record | {"annotations": annotations})
        if number % 3 == 0:
            gold.append(
                record | {"tags": [t if chance.random() < 0.6 else None for t in valid_tags(chance, length, types)]}
            )
    return records, gold


def relabelled(records, source, names):
    """`records` with one source's types renamed."""

    def rename(tag):
        return tag if tag in ("O", None) else tag[:2] + names.get(tag[2:], tag[2:])

    return [
        record
        | {
            "annotations": {
                k: list(map(rename, v)) if source in (k, None) else v for k, v in record["annotations"].items()
            }
        }
        for record in records
    ]
