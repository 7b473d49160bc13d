"""The named models on the two real crowds, beside Table 4 of Simpson, Pfeiffer and Gurevych (2020).

python -m tests.benchmarks.accuracy
"""

from collections import defaultdict

import bayesseq
from tests.benchmarks.common import NER, PICO, header, row
from tests.helpers import MODELS, load

PAPER = {
    "best worker": ("67.3 / 17.1", "58.5 / 17.0"),
    "mv": ("65.4 / 6.24", "64.3 / 2.55"),
    "ibcc": ("74.4 / 0.49", "68.9 / 0.27"),
    "hmm-crowd": ("74.6 / 1.04", "71.0 / 0.79"),
    "bsc-seq": ("77.4 / 0.65", "72.8 / 0.53"),
}


def best_worker(corpus):
    """Each record as labelled by the best of its workers, who are ranked with the gold."""
    gold = {record["id"]: record for record in load(corpus.gold())}
    answers = defaultdict(list)
    for record in load(corpus.crowd):
        for worker, answer in record["annotations"].items() if record["id"] in gold else ():
            answers[worker].append(record | {"annotations": {worker: answer}})
    chosen, ranked = {}, []
    for worker, records in answers.items():
        own = bayesseq.aggregate(records, model="mv")
        score = bayesseq.evaluate(own, [gold[record["id"]] for record in records], metric=corpus.metric, resamples=0)
        ranked.append((score.f1, worker, list(own)))
    for _, _, records in sorted(ranked):
        chosen |= {record["id"]: record for record in records}
    blank = {key: {**record, "spans": []} for key, record in gold.items()}
    return corpus.f1(list((blank | chosen).values()))


def main():
    for column, corpus in enumerate((NER, PICO)):
        print(f"\n{corpus.name}, {corpus.metric} on gold-{corpus.split}; tuning on gold-dev, scored on gold-test")
        header("", "F1", "cross-entropy", "gold-test F1", "with --tune", "paper: F1 / cross-entropy")
        row("best worker", best_worker(corpus), "", "", "", PAPER["best worker"][column])
        for model in MODELS:
            consensus, tuned = bayesseq.aggregate(corpus.crowd, model=model), ""
            if model != "mv":
                options = {"tune": corpus.gold("dev"), "tune_metric": corpus.metric}
                tuned = corpus.f1(bayesseq.aggregate(corpus.crowd, model=model, **options), "test")
            entropy = f"{corpus.cross_entropy(consensus):.2f}"
            row(model, corpus.f1(consensus), entropy, corpus.f1(consensus, "test"), tuned, PAPER[model][column])


if __name__ == "__main__":
    main()
