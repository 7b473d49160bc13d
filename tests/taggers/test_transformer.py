import sqlite3
from contextlib import closing

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from bayesseq import BayesseqError, aggregate, evaluate, predict, train
from bayesseq.support import cache
from bayesseq.taggers import encoder
from bayesseq.taggers.frozen import FrozenFeatures
from bayesseq.taggers.transformer import TransformerTagger
from tests.helpers import GOLD, load
from tests.tiny_bert import save_tiny_bert

SENTENCES = [record["tokens"] for record in load(GOLD)]


def features(name):
    return FrozenFeatures(encoder.Origin(name), torch.device("cpu"))


@given(st.lists(st.integers(1, 16), max_size=60), st.integers(16, 40))
def test_windows_fit_and_speak_for_every_word_once(sizes, room):
    windows = list(encoder.plan_windows(np.array(sizes, dtype=int), room))
    assert [word for _, _, first, stop in windows for word in range(first, stop)] == list(range(len(sizes)))
    assert all(start <= first < stop <= end and sum(sizes[start:end]) <= room for start, end, first, stop in windows)


def test_windows_overlap():
    assert list(encoder.plan_windows(np.ones(30, dtype=int), 16)) == [
        (0, 16, 0, 14),
        (12, 28, 14, 26),
        (14, 30, 26, 30),
    ]


def test_features_are_the_mean_of_a_words_pieces_and_every_word_keeps_its_place(tiny_encoder):
    found, _ = features(tiny_encoder)([["flew", "\u200b", "zzz", "to"], SENTENCES[0]])
    tokenizer, model = (
        kind.from_pretrained(tiny_encoder) for kind in (transformers.AutoTokenizer, transformers.AutoModel)
    )
    states = model(torch.tensor([tokenizer("flew [UNK] zzz to")["input_ids"]])).last_hidden_state[0].detach()
    np.testing.assert_allclose(found, torch.stack([states[1], states[2], states[3:6].mean(0), states[6]]), atol=3e-3)


def test_special_tokens_in_text_stay_text(tiny_encoder):
    (window,) = features(tiny_encoder).encoder.windows([["[SEP]"]])
    assert window.pieces.count(3) == 1


@pytest.fixture
def encoded(monkeypatch):
    """The sentences that went through an encoder. Past `limit` of them, the run is interrupted."""

    class Log(list):
        limit = np.inf

    log, original = Log(), encoder.Encoder.each_sentence

    def each_sentence(self, sentences, read):
        for number, vectors in original(self, sentences, read):
            if len(log) >= log.limit:
                raise KeyboardInterrupt
            log.append(sentences[number])
            yield number, vectors

    monkeypatch.setattr(encoder.Encoder, "each_sentence", each_sentence)
    return log


def test_an_interrupted_encoding_resumes_and_nothing_is_encoded_twice(tiny_encoder, encoded):
    encoded.limit = 100
    with pytest.raises(KeyboardInterrupt):
        features(tiny_encoder)(SENTENCES)
    encoded.limit = np.inf
    first, again = (features(tiny_encoder)(SENTENCES) for _ in range(2))
    assert sorted(encoded) == sorted(set(map(tuple, SENTENCES)))
    np.testing.assert_array_equal(np.vstack(first), np.vstack(again))


def test_a_changed_encoder_is_not_served_from_the_cache(tmp_path):
    widths = [features(save_tiny_bert(tmp_path, width=width))(SENTENCES[:1])[0].shape[1] for width in (8, 16)]
    assert widths == [8, 16]


def test_the_cache_keeps_to_its_limit_and_drops_the_least_recently_used(monkeypatch):
    monkeypatch.setenv("BAYESSEQ_CACHE_GB", "0.001")
    store, keys = cache.Cache("features"), [b"%d" % number for number in range(150)]
    for key in keys:
        store.put({key: bytes(10_000)})
        store.get(keys[:1])
    kept = store.get(keys)
    assert (keys[0] in kept, keys[1] in kept, keys[-1] in kept) == (True, False, True)
    assert 500_000 < sum(path.stat().st_size for path in store.folder.iterdir()) <= 1_000_000


@pytest.mark.parametrize("damage", ["zeroblob(length(value))", "substr(value, 1, 70)", "'text'", "NULL", "x''"])
def test_a_damaged_entry_is_encoded_again_and_mended(damage, tiny_encoder, encoded):
    first = features(tiny_encoder)(SENTENCES[:2])
    with closing(sqlite3.connect(cache.Cache("features").folder / "cache.db")) as connection, connection:
        connection.execute(f"UPDATE Cache SET value = {damage}, mode = 4")  # 4 marks a pickle
    for _ in range(2):
        np.testing.assert_array_equal(np.vstack(features(tiny_encoder)(SENTENCES[:2])), np.vstack(first))
    assert len(encoded) == 4


def test_a_broken_cache_is_done_without(tiny_encoder, caplog):
    cache.Cache("features").folder.mkdir()
    (cache.Cache("features").folder / "cache.db").write_text("not a database")
    assert len(features(tiny_encoder)(SENTENCES[:2])) == 2
    assert "not cached" in caplog.text


def test_it_is_frozen_on_a_cpu_and_fine_tuned_on_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert [TransformerTagger(device=device).fine_tune for device in ("cpu", "auto")] == [False, True]


def test_an_encoder_that_cannot_be_had_is_a_clear_error(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(BayesseqError, match=r'"nobody/nothing" could not be found as a folder or downloaded'):
        train(GOLD, encoder="nobody/nothing", device="cpu")
    with pytest.raises(BayesseqError, match="could not be loaded"):
        train(GOLD, encoder=tmp_path, device="cpu")


def test_a_token_classifier_is_a_source(tmp_path, tiny_encoder):
    folder = save_tiny_bert(tmp_path / "hub", labels=["I-city", "O", "S-city", "person"])
    model = transformers.AutoModelForTokenClassification.from_pretrained(folder)
    model.classifier.bias.data[2] = 9
    model.save_pretrained(folder)
    records = predict({"text": "Ana left Oslo"}, [folder, train(GOLD, tagger="crf")])
    assert [(span["text"], span["label"]) for span in records[0]["annotations"]["hub"]] == [
        (word, "city") for word in ("Ana", "left", "Oslo")
    ]
    assert aggregate(records, types="PER,LOC,ORG").summary.sources == 2
    with pytest.raises(BayesseqError, match="no token-classification model"):
        predict({"text": "Ana"}, tiny_encoder)


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_downloaded_encoder(small_encoder, fine_tune, tmp_path, monkeypatch):
    monkeypatch.delenv("BAYESSEQ_FLOAT32")
    records = load(GOLD)
    train(records[:240], encoder=small_encoder, fine_tune=fine_tune, epochs=6 if fine_tune else None).save(
        tmp_path / "tagger"
    )
    assert evaluate(predict(records[240:], tmp_path / "tagger"), records[240:]).f1 > 0.85


def test_a_full_cache_stays_nearly_full(monkeypatch):
    monkeypatch.setenv("BAYESSEQ_CACHE_GB", "0.003")
    store, keys = cache.Cache("features"), [b"%d" % number for number in range(800)]
    for stop in range(100, 900, 100):
        store.put(dict.fromkeys(keys[stop - 100 : stop], bytes(10_000)))
        assert set(keys[max(0, stop - 200) : stop]) <= store.get(keys[max(0, stop - 200) : stop]).keys()


def test_a_user_without_a_name_or_a_home_does_without_the_cache(tiny_encoder, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    for name in ("BAYESSEQ_CACHE", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert len(features(tiny_encoder)(SENTENCES[:2])) == 2
    assert ("no home folder" in caplog.text, list(tmp_path.iterdir())) == (True, [])
