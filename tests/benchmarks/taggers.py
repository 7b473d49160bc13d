"""Taggers in the loop and after it.

python -m tests.benchmarks.taggers headline | table-4 CORPUS TAGGER... | gain KIND CORPUS...
python -m tests.benchmarks.taggers curve | fine-tune | export [ENCODER [EVERY [EPOCHS]]]
"""

import os
import random
import sys
import tempfile
from pathlib import Path

import bayesseq
from tests.benchmarks.common import NER, PICO, SMALL_ENCODER, Corpus, command, data, header, row, strict_f1
from tests.helpers import load

VECTORS = "en_core_web_md"


def headline():
    """The whole command, with nothing cached, and the tagger that it saves."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BAYESSEQ_CACHE"], output, model = scratch, Path(scratch) / "out", Path(scratch) / "model"
        seconds, megabytes = command(
            "aggregate", NER.crowd, "--tagger", "transformer", "-o", output, "--save", model, "--probabilities", "-q"
        )
        test = data("conll2003", "gold-test")
        header("F1 on `gold-all`", "cross-entropy", "s", "peak MB", "its tagger on `conll2003/gold-test`")
        row(
            NER.f1(output, "all"),
            f"{NER.cross_entropy(output, 'all'):.2f}",
            round(seconds),
            round(megabytes),
            strict_f1(bayesseq.predict(test, model), test),
        )


def table_4(name, *kinds):
    corpus = {NER.name: NER, PICO.name: PICO}[name]
    scored = load(corpus.gold())
    header(name, "`hmm-crowd`, then train", "`bsc-seq`, then train", "VCS, `paper`", "VCS, `cross-fit`")
    for kind in kinds:
        options = {"tagger": kind, "encoder": SMALL_ENCODER if (corpus, kind) == (PICO, "transformer") else None}
        options["vectors"] = VECTORS if kind == "bilstm-crf" else None
        results = []
        for model in ("hmm-crowd", "bsc-seq"):
            tagger = bayesseq.train(bayesseq.aggregate(corpus.crowd, model=model), **options)
            results.append(bayesseq.predict(scored, tagger, probabilities=True))
        for method in ("paper", "cross-fit"):
            results.append(bayesseq.aggregate(corpus.crowd, model="bsc-seq", vcs=method, **options))
        row(f"`{kind}`", *(f"{corpus.f1(result):.1f} / {corpus.cross_entropy(result):.2f}" for result in results))


def gain(kind, *names):
    """The default model without a tagger and with one. KIND is a tagger, or an encoder for the transformer."""
    options = {"tagger": "transformer", "encoder": kind} if "/" in kind else {"tagger": kind}
    header(kind, "without", "with")
    for name in names:
        split = "all" if data(name, "gold-all").exists() else "test"
        corpus = Corpus(name, split, PICO.metric if name == PICO.name else "strict-f1")
        row(f"`{name}`", *(corpus.f1(bayesseq.aggregate(corpus.crowd, **each)) for each in ({}, options)))


def curve():
    chance = random.Random(0)
    shuffled = [
        (record, chance.sample(sorted(record["annotations"].items()), len(record["annotations"])))
        for record in load(NER.crowd)
    ]
    header("labels a record, at most", 1, 2, 3, 4, 5)
    for kind in (None, "crf", "transformer"):
        crowds = (
            [record | {"annotations": dict(answers[:most])} for record, answers in shuffled] for most in range(1, 6)
        )
        row(
            f"`{kind}`" if kind else "no tagger",
            *(NER.f1(bayesseq.aggregate(crowd, model="bsc-seq", tagger=kind)) for crowd in crowds),
        )


def fine_tune():
    consensus, test = bayesseq.aggregate(NER.crowd, model="bsc-seq"), data("conll2003", "gold-test")
    header("MiniLM on the consensus of `ner-crowd`", "F1 on `conll2003/gold-test`")
    for name, tuned in (("frozen", False), ("fine-tuned", True)):
        tagger = bayesseq.train(consensus, encoder=SMALL_ENCODER, fine_tune=tuned)
        row(name, strict_f1(bayesseq.predict(test, tagger), test))


def export(encoder=SMALL_ENCODER, every=1, epochs=None):
    """A tagger that was fine-tuned on one in `every` of CoNLL's sentences, and its export through the real pipeline."""
    import transformers

    sentences = load(data("conll2003", "gold-train"))[:: int(every)]
    tagger = bayesseq.train(sentences, encoder=encoder, fine_tune=True, epochs=epochs and float(epochs))
    gold = [{"text": " ".join(record["tokens"]), **record} for record in load(data("conll2003", "gold-dev"))]
    header(encoder, "F1 on `conll2003/gold-dev`")
    row("the tagger", strict_f1(bayesseq.predict(gold, tagger), gold))
    with tempfile.TemporaryDirectory() as scratch:
        bayesseq.export(tagger, scratch, as_="transformers")
        pipeline = transformers.pipeline("token-classification", scratch)
        for strategy in ("first", "simple"):
            found = pipeline([record["text"] for record in gold], aggregation_strategy=strategy, batch_size=8)
            spans = ([[each["start"], each["end"], each["entity_group"]] for each in entities] for entities in found)
            records = [{"id": r["id"], "text": r["text"], "spans": own} for r, own in zip(gold, spans, strict=True)]
            row(f"its export, with `aggregation_strategy={strategy!r}`", strict_f1(records, gold))


if __name__ == "__main__":
    jobs = {job.__name__.replace("_", "-"): job for job in (headline, table_4, gain, curve, fine_tune, export)}
    jobs[sys.argv[1]](*sys.argv[2:])
