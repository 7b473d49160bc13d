import json
import shutil

import numpy as np
import pytest

from bayesseq import BayesseqError, InputError, UsageError, aggregate, evaluate, load_tagger, predict, train
from bayesseq.core.tags import only_legal
from bayesseq.kernels.chain import forward_backward
from bayesseq.taggers import vectors
from bayesseq.taggers.targets import chain_gradient, implied_steps
from tests import oracle
from tests.helpers import CROWD, FIXTURES, GOLD, load

SEEN, UNSEEN = load(GOLD)[:240], load(GOLD)[240:]


@pytest.fixture(params=["crf", "bilstm-crf", "frozen", "fine-tuned"])
def options(request):
    if request.param in ("crf", "bilstm-crf"):
        return {"tagger": request.param}
    return {"encoder": request.getfixturevalue("tiny_encoder"), "fine_tune": request.param == "fine-tuned"}


def test_a_tagger_learns_and_predicts_the_same_after_loading(options, tmp_path):
    tagger = train(SEEN, device="cpu", **options)
    predictions = predict(
        [*UNSEEN, {"text": ""}, {"tokens": ["", "\u200b", "\ud800", "x" * 999]}], tagger, probabilities=True
    )
    assert evaluate(predictions, UNSEEN).f1 > 0.75
    tagger.save(tmp_path / "tagger")
    assert {path.suffix for path in (tmp_path / "tagger").rglob("*.*")} == {".json", ".safetensors"}
    moved = (tmp_path / "tagger").rename(tmp_path / "moved")
    for again, first in zip(predict(predictions, moved, probabilities=True, device="cpu"), predictions, strict=True):
        assert again["spans"] == [pytest.approx(span, abs=1e-4) for span in first["spans"]]


def test_the_seed_decides(options):
    one, same, other = (
        predict(UNSEEN[:3], train(SEEN[:30], epochs=9, seed=seed, device="cpu", **options), probabilities=True)
        for seed in (1, 1, 2)
    )
    assert one == same != other


def test_going_on_from_a_saved_tagger_keeps_what_it_knew_and_adds_types(options, tmp_path):
    train(SEEN, device="cpu", **options).save(tmp_path / "old")
    new = [*SEEN[:12], {"tokens": ["On", "Monday"], "tags": ["O", "B-DAY"]}]
    tuned, fresh = train(new, tagger=tmp_path / "old", epochs=2), train(new, epochs=2, **options)
    assert tuned.tags[1] == "B-DAY"
    assert evaluate(predict(UNSEEN, tuned), UNSEEN).f1 > evaluate(predict(UNSEEN, fresh), UNSEEN).f1 + 0.3


@pytest.mark.parametrize("name", ["v1-crf", "v1-bilstm-crf", "v1-frozen", "v1-tuned", "v2-frozen", "v2-tuned"])
def test_every_format_version_still_opens(name):
    expected = load(FIXTURES / f"tagger-{name}.jsonl")
    for found, record in zip(predict(expected, FIXTURES / f"tagger-{name}"), expected, strict=True):
        assert record["spans"]
        assert found["spans"] == [pytest.approx(span, abs=1e-2) for span in record["spans"]]


@pytest.mark.parametrize(
    "change", [{"tags": ["O"]}, {"tags": ["O", "x", "y"]}, {"tagger": "other"}, {"features": [], "words": []}]
)
@pytest.mark.parametrize("kind", ["crf", "bilstm-crf"])
def test_a_damaged_tagger_is_refused(kind, change, tmp_path):
    manifest = shutil.copytree(FIXTURES / f"tagger-v1-{kind}", tmp_path / "tagger") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(InputError, match="damaged"):
        load_tagger(tmp_path / "tagger")


def test_soft_labels_are_learned_as_they_are():
    rows = [{"B-X": 0.7, "O": 0.3}, {"I-X": 0.4, "O": 0.6}]
    records = [{"tokens": ["a", "b"], "tags": ["B-X", "O"], "probabilities": rows}] * 500
    soft, hard = (train(records, tagger="crf", hard=hard).predict([["a", "b"]])[0] for hard in (False, True))
    np.testing.assert_allclose(soft, [[0.3, 0.7, 0], [0.6, 0, 0.4]], atol=0.06)
    assert hard[0, 1] > 0.95


def test_open_tokens_teach_nothing():
    records = [{"tokens": ["a", "b"], "tags": ["B-X", None]}] * 200 + [
        {"tokens": ["a", "b"], "tags": ["B-X", "I-X"]}
    ] * 20
    assert predict({"text": "a b"}, train(records, tagger="crf"))[0]["tags"] == ["B-X", "I-X"]


def test_the_gradient_equals_that_of_the_enumerated_likelihood():
    generator = np.random.default_rng(0)
    scores, steps = generator.normal(size=(6, 3)), generator.normal(size=(3, 3))
    wanted = [(1, 2, 0), (None, 2, None)]

    def loss(scores, steps):
        total = 0
        for start, tags in zip((0, 3), wanted, strict=True):
            paths = oracle.posterior(scores[start : start + 3], only_legal(steps))[1]
            total -= np.log(
                sum(p for path, p in paths.items() if all(t in (None, u) for t, u in zip(tags, path, strict=True)))
            )
        return total

    targets = [np.eye(4, 3)[[3 if tag is None else tag for tag in tags]] for tags in wanted]
    for which, gradient in enumerate(chain_gradient(scores, steps, targets)):
        for index in np.ndindex(gradient.shape):
            moved = [scores.copy(), steps.copy()]
            moved[which][index] += 1e-6
            assert gradient[index] == pytest.approx((loss(*moved) - loss(scores, steps)) / 1e-6, abs=1e-4)


def test_implied_steps_have_the_given_marginals():
    offsets = np.array([0, 4, 9])
    marginals = forward_backward(
        np.random.default_rng(0).normal(size=(9, 5)), only_legal(np.zeros((5, 5))), offsets
    ).marginals
    counts = implied_steps(marginals, offsets)
    np.testing.assert_allclose(counts.sum(axis=0), marginals.sum(axis=0))
    np.testing.assert_allclose(counts.sum(axis=1), np.delete(marginals, [3, 8], axis=0).sum(axis=0) + 2 * np.eye(5)[0])


def test_a_long_record_is_trained_on_and_tagged_whole(options):
    long = {key: [item for record in SEEN for item in record[key]] for key in ("tokens", "tags")}
    assert evaluate(predict(long, train(long, epochs=25, device="cpu", **options)), long).f1 > 0.75


def test_the_pipeline_from_a_consensus():
    assert evaluate(predict(UNSEEN, train(aggregate(load(CROWD)[:240]), tagger="crf")), UNSEEN).f1 > 0.9


@pytest.mark.parametrize("form", ["{}", "2 2\n{}", "\ufeff{}\n\n"])
@pytest.mark.parametrize("line_end", ["\n", " \r\n", "\r"])
def test_vector_files(form, line_end, tmp_path):
    (tmp_path / "v").write_text(
        form.format("the 0.5 -1\n. . . 1e-1 2\n").replace("\n", line_end), encoding="utf-8", newline=""
    )
    found = vectors.read_vectors(str(tmp_path / "v"), set())
    assert {word: vector.tolist() for word, vector in found.items()} == {
        "the": [0.5, -1],
        ". . .": pytest.approx([0.1, 2]),
    }


@pytest.mark.parametrize("content", ["a 1 2\nb 1\n", "a 1 2\nb 1 x\n", "a 1 2\nb 1 nan\n"])
def test_a_bad_vector_names_its_line(content, tmp_path):
    (tmp_path / "v").write_text(content)
    with pytest.raises(InputError, match="line 2"):
        vectors.read_vectors(str(tmp_path / "v"), set())


def test_vectors_tell_the_bilstm_about_words_that_it_never_saw(tmp_path):
    generator = np.random.default_rng(0)
    words = ["".join(generator.choice(list("abcdef"), 8)) for _ in range(300)]
    (tmp_path / "v").write_text("".join(f"{word} {number % 2} {1 - number % 2}\n" for number, word in enumerate(words)))
    records = [{"tokens": [word], "tags": ["B-X" if number % 2 else "O"]} for number, word in enumerate(words)]
    train(records[:200], tagger="bilstm-crf", vectors=tmp_path / "v", epochs=150).save(tmp_path / "tagger")
    (tmp_path / "v").unlink()
    assert evaluate(predict(records[200:], tmp_path / "tagger"), records[200:]).f1 > 0.9


@pytest.mark.parametrize(
    "options",
    [{"tagger": "svm"}, {"tagger": "crf", "encoder": "x"}, {"vectors": "v"}, {"epochs": 0}, {"device": "tpu"}],
)
def test_bad_options(options):
    with pytest.raises(UsageError):
        train(SEEN, **options)


def test_labels_without_spans():
    with pytest.raises(BayesseqError, match="nothing to learn"):
        train({"text": "a", "spans": []}, tagger="crf")


def test_on_a_gpu(gpu, options, monkeypatch):
    monkeypatch.delenv("BAYESSEQ_FLOAT32")
    assert evaluate(predict(UNSEEN, train(SEEN, device=gpu, **options)), UNSEEN).f1 > 0.75


def test_corrected_tags_win_over_stale_probabilities():
    record = {"tokens": ["a", "b"], "tags": ["B-FIX", "O"], "probabilities": [{"B-X": 0.99, "O": 0.01}, {"O": 1}]}
    assert predict({"text": "a b"}, train([record] * 20, tagger="crf"))[0]["tags"] == ["B-FIX", "O"]


def test_predictions_as_a_data_frame():
    tagger, text = train(GOLD, tagger="crf"), {"id": "a", "text": "We flew to Oslo"}
    for taggers, names in ((tagger, ["crf"]), ({"one": tagger, "two": tagger}, ["one", "two"])):
        frame = predict([text, {"text": ""}], taggers).to_frame()
        assert frame[["id", "tagger", "text"]].to_numpy().tolist() == [["a", name, "Oslo"] for name in names]


def test_predict_takes_texts_and_still_misses_a_file(tmp_path):
    tagger = train(SEEN, tagger="crf", output=tmp_path / "tagger")
    texts = ["Ana Kessler flew to Oslo.", "Oslo", "她去了奥斯陆"]
    assert predict(texts, tmp_path / "tagger") == predict([{"text": text} for text in texts], tagger)
    assert predict(texts[0], tagger)[0]["spans"]
    for name in ("corpus", "my texts/new.txt", "../data"):
        with pytest.raises(InputError, match="no such"):
            predict([name], tagger)


def test_the_command_takes_no_argument_for_a_text(run):
    assert "no such" in run("predict", "my corpus", "--tagger", FIXTURES / "tagger-v1-crf", status=1).stderr


def test_vectors_come_from_a_spacy_pipeline_too(tmp_path):
    import spacy

    nlp = spacy.blank("xx")
    nlp.to_disk(tmp_path / "empty")
    for word, vector in {"Oslo": [1, 0], "Bergen": [1, 1]}.items():
        nlp.vocab.set_vector(word, np.array(vector, dtype=np.float32))
    nlp.to_disk(tmp_path / "pipeline")
    (tmp_path / "vectors.txt").write_text("Oslo 1 0\nBergen 1 1\n")
    own, text = (
        train(SEEN[:9], tagger="bilstm-crf", epochs=2, vectors=tmp_path / n) for n in ("pipeline", "vectors.txt")
    )
    np.testing.assert_array_equal(own.predict([["Bergen", "Oslo"]]), text.predict([["Bergen", "Oslo"]]))
    with pytest.raises(InputError, match="has no word vectors"):
        train(SEEN[:9], tagger="bilstm-crf", vectors=tmp_path / "empty")
