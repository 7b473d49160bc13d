import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import spacy
import transformers
from huggingface_hub import ModelCard
from hypothesis import given
from hypothesis import strategies as st

from bayesseq import BayesseqError, OutputError, UsageError, evaluate, export, predict, train, train_counts
from bayesseq.core.tokens import tokenize
from bayesseq.exports.for_spacy import Tokenizer
from tests.helpers import COUNTS, FIXTURES, GOLD, dump, load
from tests.tiny_bert import save_tiny_bert

RECORDS = load(GOLD)
TEXTS = ["Ana Kessler  flew to Oslo,\non Monday. ", "", " \n", " ".join(RECORDS[0]["tokens"])]


@pytest.fixture(scope="module")
def tuned(tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned") / "tagger"
    train(RECORDS[:240], encoder=tiny_encoder, fine_tune=True, epochs=25, device="cpu", output=folder)
    return folder


def test_the_pipeline_scores_as_the_tagger_does(tuned, run):
    run("export", tuned, "--as", "transformers", "-o", "out")
    card = ModelCard.load("out/README.md")
    assert card.data.pipeline_tag == "token-classification"
    assert "auto_map" not in json.loads(Path("out/config.json").read_text())
    example = card.text.split("```python")[1].split("```")[0].replace("path/to/this/folder", "out")
    exec(example, names := {})
    gold = [{"text": " ".join(record["tokens"]), **record} for record in RECORDS[:100]]
    own = predict(gold, tuned)
    found = [
        {"id": each["id"], "text": each["text"], "spans": [[e["start"], e["end"], e["entity_group"]] for e in ents]}
        for each, ents in zip(gold, names["tag"]([each["text"] for each in gold]), strict=True)
    ]
    assert evaluate(found, gold).f1 > evaluate(own, gold).f1 - 0.05 > 0.7
    assert names["tag"](long := " ".join([gold[0]["text"]] * 20))[-1]["end"] > 0.9 * len(long)


def test_every_weight_of_the_export_is_its_own_after_more_training_with_new_types(tuned, tmp_path):
    more = train([*RECORDS[:5], {"tokens": ["Monday"], "tags": ["B-DAY"]}], tagger=tuned, epochs=1)
    export(more, tmp_path / "out", as_="transformers")
    model, loading = transformers.AutoModelForTokenClassification.from_pretrained(
        tmp_path / "out", output_loading_info=True
    )
    assert list(model.config.id2label.values()) == more.tags
    assert not any(loading.values())


@pytest.mark.parametrize("kind", ["crf", "bilstm-crf", "frozen", "tuned"])
def test_a_tagger_that_transformers_cannot_hold_is_told_the_command_for_one(kind, run, tiny_encoder):
    message = run("export", FIXTURES / f"tagger-v1-{kind}", "--as", "transformers", status=1).stderr
    assert not Path("exported").exists()
    dump("LABELS", RECORDS[:3])
    run(*shlex.split(message.split(": bayesseq ")[1].split(". ")[0]), "--encoder", tiny_encoder, "--epochs", 1)
    run("export", "tuned", "--as", "transformers")


def test_a_tagger_from_counts_has_no_head_to_export(tiny_encoder, tmp_path):
    tagger = train_counts(load(COUNTS)[:5], encoder=tiny_encoder, fine_tune=True, rounds=1, updates=1)
    with pytest.raises(BayesseqError, match=r"learned from counts.*what this tagger predicts"):
        export(tagger, tmp_path / "out", as_="transformers")


@pytest.mark.parametrize("kind", ["crf", "bilstm-crf", "frozen", "tuned", "model", "hub"])
def test_spacy_gives_the_spans_of_predict(kind, tmp_path):
    folder = FIXTURES / ("model-v1-tagged" if kind == "model" else f"tagger-v1-{kind}")
    if kind == "hub":
        folder = save_tiny_bert(tmp_path / "hub", labels=["O", "B-X", "I-X"])
    export(folder, tmp_path / "out", as_="spacy")
    spacy.load(tmp_path / "out").to_disk(tmp_path / "again")
    docs, expected = list(spacy.load(tmp_path / "again").pipe(TEXTS)), predict(TEXTS, folder)
    assert [doc.text for doc in docs] == TEXTS
    assert docs[-1].ents
    for doc, record in zip(docs, expected, strict=True):
        found = zip(doc.ents, doc.spans["bayesseq"].attrs["scores"], strict=True)
        assert [(ent.start_char, ent.end_char, ent.label_, score) for ent, score in found] == [
            (span["start"], span["end"], span["label"], pytest.approx(span["probability"], abs=1e-3))
            for span in record["spans"]
        ]


def test_spacy_needs_no_import_of_bayesseq_and_loads_nothing_heavy_for_it(run):
    run("export", FIXTURES / "tagger-v1-crf", "--as", "spacy")
    program = (
        "import spacy, sys; spacy.blank('en'); assert 'numba' not in sys.modules;"
        "print([ent.label_ for ent in spacy.load('exported')(sys.argv[1]).ents])"
    )
    printed = subprocess.run([sys.executable, "-c", program, TEXTS[-1]], capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == str(
        [s["label"] for s in predict(TEXTS[-1], FIXTURES / "tagger-v1-crf")[0]["spans"]]
    )


@given(st.text(" \n\t\u00a0a,中\u0301\u200b"))
def test_the_tokenizer_keeps_the_text_and_splits_as_predict_does(text):
    doc = Tokenizer(spacy.language.Language())(text)
    assert (doc.text, [token.text for token in doc if not token.is_space]) == (text, tokenize(text)[0])


def test_an_export_loses_nothing_of_the_users(tmp_path):
    tagger = train(RECORDS[:5], tagger="crf", output=tmp_path / "tagger")
    with pytest.raises(OutputError, match="holds a saved tagger"):
        export(tmp_path / "tagger", tmp_path / "tagger", as_="spacy")
    with pytest.raises(UsageError, match="transformers, spacy"):
        export(tagger, tmp_path / "out", as_="onnx")
    for _ in range(2):
        export(tagger, tmp_path / "out", as_="spacy")
    (tmp_path / "out" / "meta.json").write_text("{}")
    with pytest.raises(OutputError, match=r"meta\.json was changed"):
        export(tagger, tmp_path / "out", as_="spacy")
