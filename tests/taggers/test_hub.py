"""Encoders and token classifiers as the Hugging Face libraries really store them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from bayesseq import BayesseqError, Notes, UsageError, export, load_tagger, predict, train
from bayesseq.taggers.encoder import Encoder
from bayesseq.taggers.tuned import TunedBody
from tests.helpers import GOLD, load
from tests.tiny_bert import save_tiny_bert

RECORDS = load(GOLD)[:20]
SENTENCES = [record["tokens"] for record in RECORDS[:4]]


def answers(tagger):
    return np.vstack(tagger.predict(SENTENCES))


def save_two_part_model(kind, folder, tiny_encoder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_encoder)
    sizes = {
        "t5": {"d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2},
        "bart": {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16},
    }
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), d_model=16, **sizes[kind])
    for part in (tokenizer, transformers.AutoModel.from_config(config)):
        part.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("fine_tune", [True, False])
@pytest.mark.parametrize("kind", ["t5", "bart"])
def test_the_encoder_of_a_model_with_a_decoder_is_saved_whole(kind, fine_tune, tiny_encoder, tmp_path):
    encoder = save_two_part_model(kind, tmp_path / kind, tiny_encoder)
    tagger = train(RECORDS, encoder=encoder, fine_tune=fine_tune, epochs=8, output=tmp_path / "tagger")
    load_tagger(tmp_path / "tagger").save(tmp_path / "again")
    np.testing.assert_allclose(answers(load_tagger(tmp_path / "again")), answers(tagger), atol=1e-6)


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Put a model in a cache of the hub as the latest revision of team/model, with the network off."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    home = tmp_path / "hub" / "models--team--model"

    def publish(commit, width):
        folder = save_tiny_bert(home / "snapshots" / commit, width=width)
        (home / "refs").mkdir(exist_ok=True)
        (home / "refs" / "main").write_text(commit)
        return folder

    return publish


def test_a_tagger_keeps_to_the_revision_that_it_was_trained_on(publish, tmp_path, monkeypatch):
    monkeypatch.setenv("BAYESSEQ_CACHE_GB", "0")
    first = publish("a" * 40, width=8)
    before = answers(train(RECORDS, encoder="team/model", fine_tune=False, epochs=2, output=tmp_path / "tagger"))
    publish("b" * 40, width=16)
    assert json.loads((tmp_path / "tagger" / "manifest.json").read_text())["revision"] == "a" * 40
    np.testing.assert_allclose(answers(load_tagger(tmp_path / "tagger")), before, atol=1e-4)
    shutil.rmtree(first)
    with pytest.raises(BayesseqError, match=f"at revision {'a' * 40} could not be found"):
        answers(load_tagger(tmp_path / "tagger"))


@pytest.mark.parametrize(("adds_space", "spaced", "piece"), [(False, True, 1), (True, True, 1), (False, False, 0)])
def test_a_split_word_has_the_pieces_that_it_has_in_a_text(adds_space, spaced, piece, tiny_encoder):
    backend = Tokenizer(models.BPE({"a": 0, "Ġa": 1, "Ġ": 2}, [("Ġ", "a")]))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=adds_space)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, add_prefix_space=adds_space)
    encoder = Encoder(tokenizer, transformers.AutoModel.from_pretrained(tiny_encoder), spaced=spaced)
    assert encoder.windows([["a", "a"]])[0].pieces == [piece] * 2


def always(folder, labels, number):
    model = transformers.AutoModelForTokenClassification.from_pretrained(save_tiny_bert(folder, labels=labels))
    model.classifier.bias.data[number] = 9
    model.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("labels", "types"),
    [
        (["O", "PER-B", "PER-I", "E_MAIL_B"], ["E_MAIL", "PER"]),
        (["O", "B-PER", "I-PER", "B-HEPATITIS-B"], ["HEPATITIS-B", "PER"]),
    ],
)
def test_a_role_may_come_before_or_after_its_type(labels, types, tmp_path):
    found = predict(["Ana left"], always(tmp_path, labels, 1))
    assert (found[0]["tags"], list(found.span_counts[tmp_path.name])) == (["B-PER", "B-PER"], types)


def test_labels_that_are_only_numbered_must_be_named(run):
    folder = always("hub", ["LABEL_0", "LABEL_1", "LABEL_2"], 1)
    for tags in (None, "O,B-PER"):
        with pytest.raises(UsageError, match=r"its 3 labels.*--tagger-tags"):
            predict(["Ana left"], folder, tagger_tags=tags)
    Path("new.txt").write_text("Ana left")
    run("predict", "new.txt", "--tagger", folder, "--tagger-tags", "O,B-PER,I-PER")
    assert load("predictions.jsonl")[0]["tags"] == ["B-PER", "B-PER"]


def test_a_word_is_the_mean_of_its_pieces_with_or_without_the_head(tiny_encoder):
    tokenizer, model = (
        kind.from_pretrained(tiny_encoder) for kind in (transformers.AutoTokenizer, transformers.AutoModel)
    )
    states = model(torch.tensor([tokenizer("flew zzz")["input_ids"]])).last_hidden_state[0]
    body = TunedBody(Encoder(tokenizer, model))
    for has_head in (False, True):
        assert body.has_head == has_head
        torch.testing.assert_close(body.eval()([["flew", "zzz"]]), torch.stack([states[1], states[2:5].mean(0)]))
        body.expect(["O", "B-X", "I-X"])


def test_a_frozen_encoder_reads_a_text_in_capitals_as_ordinary_words(tiny_encoder, tmp_path):
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    pieces = ["[UNK]", "Oslo", "O", "##S", "##L", "##O", "IBM", "Ibm", "in"]
    backend = Tokenizer(models.WordPiece({piece: number for number, piece in enumerate(pieces)}, unk_token="[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend).save_pretrained(folder)

    def read_alike(tagger, *texts):
        return np.allclose(*tagger.features([text.split() for text in texts]), atol=2e-3)

    train(RECORDS, encoder=folder, fine_tune=False, epochs=1, output=tmp_path / "new")
    assert read_alike(tagger := load_tagger(tmp_path / "new"), "IBM OSLO", "IBM Oslo")
    assert not read_alike(tagger, "IBM OSLO", "Ibm Oslo")
    assert not read_alike(tagger, "in OSLO", "in Oslo")
    manifest = json.loads((path := tmp_path / "new" / "manifest.json").read_text())
    path.write_text(json.dumps({key: value for key, value in manifest.items() if key != "recases"}))
    assert not read_alike(load_tagger(tmp_path / "new"), "IBM OSLO", "IBM Oslo")


def test_saved_weights_are_as_readable_as_the_other_files(tiny_encoder, tmp_path):
    train(RECORDS, encoder=tiny_encoder, fine_tune=True, epochs=0.1, output=tmp_path / "tagger")
    assert len({path.stat().st_mode for path in (tmp_path / "tagger").rglob("*.*")}) == 1


def test_a_tagger_that_learned_nothing_is_said_to_have(tiny_encoder, caplog):
    for options, is_useless in (({"encoder": tiny_encoder, "epochs": 0.01}, True), ({"tagger": "crf"}, False)):
        train(RECORDS, notes=(notes := Notes()), **options)
        assert any("finds no span" in note.what for note in notes) == is_useless
    train(RECORDS, encoder=tiny_encoder, epochs=0.01)
    assert "finds no span" in caplog.text


def test_export_takes_the_names_of_numbered_labels(tmp_path):
    spacy = pytest.importorskip("spacy")
    folder = always(tmp_path / "numbered", ["LABEL_0", "LABEL_1", "LABEL_2"], 1)
    export(folder, tmp_path / "out", as_="spacy", tagger_tags="O,B-PER,I-PER")
    assert [ent.label_ for ent in spacy.load(tmp_path / "out")("Ana").ents] == ["PER"]
