"""Learning from counts.

python -m tests.benchmarks.counts likelihood | reward [LEARNER] | full | grid [REWARD...] | source | cost
"""

import random
import sys
import tempfile

import bayesseq
from bayesseq.counts.rewards import BASELINE, COUNT_REWARDS, LABEL_REWARDS
from tests.benchmarks.common import NER, command, data, header, row, strict_f1
from tests.helpers import load

SPLITS = {"conll2003": ("dev", "test"), "bc5cdr": ("dev", "test"), "mit-movie": ("test",)}
SCHEMES = ("by-action", "by-region", "by-entity", "1-grouped", "2-grouped", "4-grouped")
PAPER = {  # Table 2 of Geromel and Cimiano (2024), CoNLL-2003: the mean of each run's best dev score
    "exact_match": (94.3, 93.8, 91.5, 4.4, 4.2, 4.4),
    "accuracy": (94.3, 93.9, 93.3, 87.4, 58.2, 47.7),
    "f1": (83.7, 92.2, 91.4, 84.9, 76.4, 61.2),
    "cosine": (93.2, 90.4, 87.2, 74.6, 68.1, 50.2),
    "counts": (87.4, 75.8, 33.8, 9.6, 9.2, 8.0),
    "counts_o": (87.4, 77.7, 74.3, 82.8, 74.5, 49.1),
    "counts_p": (87.4, 74.8, 50.3, 9.0, 14.2, 26.3),
    "counts_op": (87.4, 81.7, 72.6, 79.0, 79.8, 78.1),
    BASELINE: (94.2,),
}


def report(title, make, corpora=SPLITS, seeds=(0, 1, 2)):
    """One row: for each split, the F1 of each seed's final tagger."""
    for name in corpora:
        taggers = (make(name, seed) for seed in seeds)
        golds = [load(data(name, f"gold-{split}")) for split in SPLITS[name]]
        scores = zip(
            *([strict_f1(bayesseq.predict(gold, tagger), gold) for gold in golds] for tagger in taggers), strict=True
        )
        cells = [", ".join(f"{score:.1f}" for score in each) for each in scores]
        row(title, f"`{name}`", *[""] * (2 - len(cells)), *cells)


def from_counts(**options):
    return lambda name, seed: bayesseq.train_counts(data(name, "counts-train"), seed=seed, **options)


def likelihood():
    header("strict F1 of seeds 0, 1, 2", "corpus", "dev", "test")
    report("likelihood", from_counts())
    report("`--no-outside-runs`", from_counts(outside_runs=False))


def reward(learner="policy"):
    report(f"`--reward counts_op --learner {learner}`", from_counts(reward="counts_op", learner=learner))


def full():
    report("full labels", lambda name, seed: bayesseq.train(data(name, "gold-train")), seeds=[0])


def grid(*names):
    """The Q-learner under every scheme, for 5,000 updates in ten rounds. A star marks a run that said it had failed."""
    training, dev = (load(data("conll2003", f"gold-{split}")) for split in ("train", "dev"))
    header("best / final (paper)", *SCHEMES)
    for name in names or (*LABEL_REWARDS, *COUNT_REWARDS, BASELINE):
        cells = []
        for scheme, published in zip(SCHEMES, PAPER[name], strict=False):
            options = {"reward": name, "scheme": scheme, "learner": "q", "rounds": 10, "updates": 500}
            tagger = bayesseq.train_counts(training, dev=dev, notes=(notes := bayesseq.Notes()), **options)
            scores = [100 * point["dev_f1"] for point in tagger.curve]
            cells.append(f"{max(scores):.0f} / {scores[-1]:.0f}{'*' * bool(notes.warnings)} ({published:.0f})")
        row(f"`{name}`", *cells, *[""] * (len(SCHEMES) - len(cells)))


def source():
    """One worker's spans for each sentence, and then the other workers' labels as counts too."""
    chance, crowd = random.Random(0), load(NER.crowd)
    alone = [r | {"annotations": dict([chance.choice(sorted(r["annotations"].items()))])} for r in crowd]
    counted = bayesseq.convert(crowd, to="counts")
    both = [r | {"annotations": c["annotations"] | r["annotations"]} for r, c in zip(alone, counted, strict=True)]
    header("strict F1", "one span source", "with the others' counts")
    for model in ("bsc-seq", "auto"):
        row(f"`{model}`", *(NER.f1(bayesseq.aggregate(records, model=model)) for records in (alone, both)))


def cost():
    """Each trainer's whole command on conll2003. Run it twice, since the first run encodes."""
    for options in ((), ("--reward", "counts_op"), ("--reward", "counts_op", "--learner", "q")):
        with tempfile.TemporaryDirectory() as scratch:
            counts = data("conll2003", "counts-train")
            seconds, megabytes = command("train-counts", counts, *options, "-o", f"{scratch}/tagger", "-q")
        print(*options, f"{seconds:.0f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    {job.__name__: job for job in (likelihood, reward, full, grid, source, cost)}[sys.argv[1]](*sys.argv[2:])
