"""From raw text to a tagger: each source, the votes, the consensus, skweak on the same sources, and the tagger.

python -m tests.benchmarks.raw_text [CORPUS...] [--split train] [--no-tagger] [--environments FOLDER]

The raw text is the training and test splits, without their labels. The word lists hold the dev split's entities, and
the patterns are in sources/. The tagger learns the consensus of the training split alone.
"""

import argparse
import shutil
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import bayesseq
from bayesseq.tags import read_tags
from tests.benchmarks.common import data, header, row
from tests.benchmarks.speed import environment, for_peers
from tests.helpers import ROOT, dataset_of, dump, load, simple_votes


def write_lists(corpus, folder):
    """Each string goes under its commonest type, if it is an entity in at least half of its mentions."""
    records, types = load(data(corpus, "gold-dev")), defaultdict(Counter)
    for record in records:
        for start, end, label in read_tags(record["tags"])[0].spans:
            types[" ".join(record["tokens"][start:end])][label] += 1
    found = bayesseq.label(texts_of(records), {"all": {"words": list(types), "type": "ANY"}})
    mentions = Counter(each["text"][start:end] for each in found for start, end, _ in each["annotations"]["all"])
    for string, own in types.items():
        if 2 * own.total() >= mentions[string]:
            with open(folder / f"{own.most_common(1)[0][0]}.txt", "a", encoding="utf-8") as stream:
                print(string, file=stream)


def texts_of(records):
    return [{"id": record["id"], "text": " ".join(record["tokens"])} for record in records]


def measure(corpus, options, folder):
    write_lists(corpus, folder)
    sources = shutil.copy(Path(__file__).parent / "sources" / f"{corpus}.toml", folder)
    train, test = (texts_of(load(data(corpus, f"gold-{split}"))) for split in ("train", "test"))
    gold, labelled = data(corpus, f"gold-{options.split}"), folder / "sources.jsonl"
    table = bayesseq.label(dump(folder / "texts.jsonl", train + test), sources, output=labelled, gold=gold).table

    def report(name, predictions):
        scores = bayesseq.evaluate(predictions, gold, resamples=0)
        row(name, 100 * scores.precision, 100 * scores.recall, 100 * scores.f1)

    header(f"`{corpus}`", "precision", "recall", "F1")
    for name, facts in table.items():
        f1 = 2 * facts.precision * facts.recall / (facts.precision + facts.recall)
        row(f"`{name}`", 100 * facts.precision, 100 * facts.recall, 100 * f1)
    for name, vote in zip(("the majority vote", "the vote that ignores O"), simple_votes(labelled), strict=True):
        report(name, vote)
    tokenised = dump(folder / "tokenised", for_peers(dataset_of(labelled).whole().corpus))
    peer = [environment(options.environments, "skweak"), Path(__file__).with_name("peer.py")]
    for name, what in (("skweak", "skweak's HMM"), ("skweak-vote", "skweak's vote")):
        subprocess.run([*peer, name, tokenised, folder / "peer.jsonl"], check=True, capture_output=True)
        report(what, folder / "peer.jsonl")
    report("the consensus", bayesseq.aggregate(labelled))
    if not options.no_tagger:
        consensus = bayesseq.aggregate(load(labelled)[: len(train)])
        for kind in ("crf", "transformer"):
            tagger = bayesseq.train(consensus, tagger=kind)
            report(f"the `{kind}` tagger", bayesseq.predict(test if options.split == "test" else train, tagger))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=["bc5cdr", "conll2003"])
    parser.add_argument("--split", choices=["train", "test"], default="test", help="whose gold scores the rows")
    parser.add_argument("--no-tagger", action="store_true")
    parser.add_argument("--environments", type=Path, default=ROOT / "build")
    options = parser.parse_args()
    for corpus in options.corpora:
        with tempfile.TemporaryDirectory() as folder:
            measure(corpus, options, Path(folder))


if __name__ == "__main__":
    main()
