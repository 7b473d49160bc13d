"""Runs that must give the same in memory, out of core and on Dask."""

import base64
import gzip
import json
import math
import random
import re

import numpy as np

from bayesseq import convert
from tests.dataset.test_layers import nested_crowd
from tests.helpers import CROWD, GOLD, MODELS, dump, load, ragged_crowd, relabelled, spans_of

LITTLE = "1MB"


def a_file_for_each_source(folder):
    """Backwards in every other file, and with some records in none but the last."""
    records, names = load(CROWD), sorted({name for record in load(CROWD) for name in record["annotations"]})
    own = [[r | {"annotations": {k: r["annotations"][k]}} for r in records if k in r["annotations"]] for k in names]
    own.append([{"id": f"extra{k}", "text": f"Ana unseen{k} left"} for k in range(5)])
    return [dump(folder / f"{k}.jsonl", part[:: (-1) ** k]) for k, part in enumerate(own)]


def with_counts():
    counts = convert(CROWD, to="counts")
    return [
        r | {"annotations": r["annotations"] | {"c": c["annotations"].get("careful-1")}}
        for r, c in zip(load(CROWD), counts, strict=True)
    ]


def without_ids(folder):
    records = [{key: value for key, value in record.items() if key != "id"} for record in load(CROWD)]
    again = [record | {"annotations": {"late": []}} for record in records[:20]]
    return [dump(folder / f"{k}.jsonl", part) for k, part in enumerate([records[:9], records[9:18], again[:9]])]


def by_text(folder, ids):
    """A file for each source, in an order of its own, with ids that only it has or with none."""
    records, paths = load(CROWD), []
    for name in sorted({name for record in records for name in record["annotations"]}):
        own = [
            {
                "id": f"{name}-{r['id']}" if ids else None,
                "tokens": r["tokens"],
                "annotations": {name: r["annotations"].get(name, [])},
            }
            for r in records
        ]
        paths.append(dump(folder / f"{name}.jsonl", random.Random(name).sample(own, len(own))))
    return paths


def needing_repairs(folder):
    answers = {
        "kim": [[0, 4, "PER"], [0, 4, "PER"], [5, 7, "per"]],
        "Kim": [[1, 3, "PER"], [9, 13, "GPE"]],
        "gold": [None, "I-PER", "O"],
    }
    odd = [{"id": f"odd{k}", "text": f"Ana left Oslo{k}", "annotations": answers, "spans": []} for k in range(3)]
    unread = {"id": "unread", "tokens": ["novel"], "annotations": {"kim": [None]}}
    return dump(folder / "odd.jsonl", [*load(CROWD)[:200], *odd[:2], unread, *load(CROWD)[200:], odd[2]])


def many_types(n_records=300, n_types=20):
    """Each type has words of its own, and the sources miss and mistype some."""
    chance, records = random.Random(0), []
    for number in range(n_records):
        kinds = [chance.randrange(n_types) for _ in range(2)]
        names = [f"name{kind}-{chance.randrange(3)}" for kind in kinds]
        answers = {
            source: [
                [start, start + 1, f"T{kind if chance.random() < 0.85 else chance.randrange(n_types)}"]
                for start, kind in zip((0, 3), kinds, strict=True)
                if chance.random() < 0.85
            ]
            for source in chance.sample(["ana", "bo", "cy", "di", "ed"], 3)
        }
        records.append({"id": number, "tokens": [names[0], "met", "with", names[1], "."], "annotations": answers})
    return records


CASES = {
    "by text": lambda folder: (by_text(folder, ids=True), {}),
    "by text, without ids": lambda folder: (by_text(folder, ids=False), {"join": "text"}),
    "repairs": lambda folder: (needing_repairs(folder), {"types": "PER,LOC", "drop_sources": "nobody"}),
    **{model: lambda folder, model=model: (CROWD, {"model": model}) for model in MODELS},
    "spam": lambda folder: (CROWD, {"annotator": "spam", "threshold": 0.3}),
    "files": lambda folder: (a_file_for_each_source(folder), {"rename_labels": {"PER": "ORG", "ORG": "PER"}}),
    "no ids": lambda folder: (without_ids(folder), {}),
    "gold": lambda folder: (load(CROWD)[:250], {"gold": load(GOLD)[230:270]}),
    "gold without ids": lambda folder: (
        CROWD,
        {"gold": [{"tokens": r["tokens"], "tags": r["tags"]} for r in load(GOLD)[:40]]},
    ),
    "gold with answers": lambda folder: (
        load(CROWD)[:250],
        {"gold": [a | b for a, b in zip(load(CROWD), load(GOLD), strict=True)][250:]},
    ),
    "gaps": lambda folder: (ragged_crowd(0, 900)[0], {"gold": ragged_crowd(0, 900)[1], "model": "bsc-seq"}),
    "tag sets": lambda folder: (relabelled(load(CROWD), "cutter", {"PER": "who"}), {"types": "PER,LOC"}),
    "counts": lambda folder: (with_counts(), {"max_iterations": 2}),
    "layers": lambda folder: (
        nested_crowd(400)[0],
        {"gold": [{"id": 0, "text": nested_crowd()[0][0]["text"], "spans": [[0, 16, "ORG"], [4, 8, "ORG"]]}]},
    ),
    "many types": lambda folder: (many_types(n_types=120), {}),
    "a tool's": lambda folder: (dump(folder / "p.jsonl", convert(CROWD, to="prodigy")), {}),
}


def assert_same(found, expected):
    def bare(record):
        return record | {"spans": spans_of(record), "probabilities": None}

    def numbers(records):
        return [
            p
            for r in records
            for p in (*(s["probability"] for s in r["spans"]), *(p for t in r["probabilities"] for p in t.values()))
        ]

    found, expected = list(found), list(expected)
    assert list(map(bare, found)) == list(map(bare, expected))
    np.testing.assert_allclose(numbers(found), numbers(expected), rtol=0, atol=1e-9)


def said(consensus):
    """Its notes, but for those that only say where the work was done."""
    notes = {note.what: (note.count, note.first) for note in consensus.notes}
    return notes, [fact for fact in consensus.notes.facts if not fact.startswith("fitted ")]


def assessed(consensus, folder):
    """All that is said of the sources and the doubts, as it is written."""
    consensus.write_report(folder / "report.html")
    packed = max(re.findall(r"[\w+/=]{200,}", (folder / "report.html").read_text()), key=len)
    report = json.loads(gzip.decompress(base64.b64decode(packed)))
    for name, to, records in (("tasks.json", "label-studio", consensus.review), ("all.conll", "conll", consensus)):
        records.write(folder / name, to=to)
    review, tasks = list(consensus.review), json.loads((folder / "tasks.json").read_text())
    assert [consensus.review[-1], *consensus.review[3:1:-1]] == [review[-1], review[3], review[2]]
    assert [record["rank"] for record in review] == [task["data"].pop("rank") for task in tasks]

    def in_any_order(records):
        """Records whose expected errors agree to nine digits may change places."""
        return sorted((record | {"rank": None} for record in records), key=lambda record: str(record["id"]))

    return {
        "ratings": consensus.ratings.to_dict(),
        "agreement": consensus.agreement.to_dict(),
        "errors": [[record["expected_errors"] for record in own] for own in (review, consensus.disagreements)],
        "queues": [in_any_order(own) for own in (review, consensus.disagreements, tasks, report.pop("records"))],
        "sample": list(consensus.sample(30, seed=1)),
        "report": {key: report[key] for key in report.keys() - {"report", "facts", "repairs", "warnings"}},
        "conll": (folder / "all.conll").read_text(),
    }


def assert_close(found, expected):
    """Equal JSON values, but for the last digits of their numbers."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        assert_close([found[key] for key in expected], list(expected.values()))
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair)
    else:
        assert found == expected or (isinstance(expected, float) and math.isclose(found, expected, abs_tol=1e-7))
