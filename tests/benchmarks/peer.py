"""Aggregate with Crowd-Kit or skweak, from a file of records to a file of tags. It prints the seconds of the fit.

speed.py runs this in the peer's own environment: python peer.py NAME RECORDS OUTPUT
The records have tokens, and spans that count those.
"""

import json
import sys
import time
from contextlib import redirect_stdout
from functools import partial

import numpy as np


def crowd_kit(records):
    import pandas as pd
    from crowdkit.aggregation import DawidSkene

    names, workers, parts, base = {"O": 0}, {}, [], 0
    for record in records:
        for worker, spans in record["annotations"].items():
            part = np.zeros((len(record["tokens"]), 3), dtype=np.int32)
            part[:, 0], part[:, 1] = base + np.arange(len(part)), workers.setdefault(worker, len(workers))
            for start, end, label in spans:
                part[start:end, 2] = names.setdefault(f"I-{label}", len(names))
                part[start, 2] = names.setdefault(f"B-{label}", len(names))
            parts.append(part)
        base += len(record["tokens"])
    table = pd.DataFrame(np.concatenate(parts), columns=["task", "worker", "label"])
    del parts
    start = time.perf_counter()
    model = DawidSkene(n_iter=20, tol=-np.inf).fit(table)
    seconds = time.perf_counter() - start
    assert len(model.loss_history_) == 20
    tags = iter(np.array(list(names))[model.labels_.reindex(range(base), fill_value=0).to_numpy()].tolist())
    return seconds, [{"tags": [next(tags) for _ in record["tokens"]]} for record in records]


def skweak(records, vote=False):
    from skweak.generative import HMM
    from skweak.voting import SequentialMajorityVoter
    from spacy.tokens import Doc, Span
    from spacy.vocab import Vocab

    vocabulary, docs, labels = Vocab(), [], set()
    for record in records:
        docs.append(doc := Doc(vocabulary, record["tokens"]))
        for worker, spans in record["annotations"].items():
            doc.spans[worker] = [Span(doc, *span) for span in spans]
            labels.update(span[2] for span in spans)
    model = (SequentialMajorityVoter if vote else HMM)("hmm", sorted(labels))
    start = time.perf_counter()
    if not vote:
        model.fit(docs)
    seconds = time.perf_counter() - start
    return seconds, [{"spans": [[s.start, s.end, s.label_] for s in doc.spans["hmm"]]} for doc in model.pipe(docs)]


if __name__ == "__main__":
    name, source, target = sys.argv[1:]
    with open(source) as stream:
        given = [json.loads(line) for line in stream]
    with redirect_stdout(sys.stderr):
        peers = {"Crowd-Kit": crowd_kit, "skweak": skweak, "skweak-vote": partial(skweak, vote=True)}
        fit_seconds, found = peers[name](given)
    with open(target, "w") as stream:
        for each, labelled in zip(given, found, strict=True):
            print(json.dumps({"id": each["id"], "tokens": each["tokens"], **labelled}), file=stream)
    print(fit_seconds)
