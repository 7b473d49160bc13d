import json
import shutil

import pytest

from bayesseq import InputError, Model, OutputError, aggregate, evaluate
from tests.helpers import CROWD, FIXTURES, GOLD, MODELS, VARIANTS, load, relabelled, repairs


@pytest.mark.parametrize(("model", "annotator"), VARIANTS)
def test_a_loaded_model_repeats_its_fit(model, annotator, tmp_path):
    records = relabelled(load(CROWD)[:40], "cutter", {"PER": "who"})
    fitted = aggregate(records, model=model, annotator=annotator, types="PER,LOC,ORG")
    fitted.model.save(tmp_path / "model")
    assert list(aggregate(records, load=tmp_path / "model")) == list(fitted)
    for alone, together in zip(
        aggregate(records[7], load=tmp_path / "model").marginals, fitted.marginals[7:8], strict=True
    ):
        assert alone == pytest.approx(together)


@pytest.mark.parametrize("model", MODELS)
def test_unseen_words_sources_and_labels(model):
    fitted = aggregate(load(CROWD)[:200], model=model).model
    new = {"tokens": ["Ulla", "Vey", "sang", "loudly"], "annotations": {s: [[0, 2, "PER"]] for s in ("new-1", "new-2")}}
    new["annotations"]["new-1"].append([3, 4, "MOOD"])
    consensus = aggregate(new, load=fitted)
    assert consensus.tags == [["B-PER", "I-PER", "O", "O"]]
    assert "never saw" in str(consensus.summary.warnings[0])
    assert list(repairs(consensus).values()) == [1]
    assert evaluate(aggregate(load(CROWD)[200:], load=fitted), load(GOLD)[200:]).f1 > 0.7


@pytest.mark.parametrize("model", ["model-v1", "model-v1-auto", "model-v4", "model-v6", "model-v7"])
def test_a_saved_model_gives_the_labels_that_it_gave_and_is_saved_in_its_own_version(model, tmp_path):
    Model.load(FIXTURES / model).save(tmp_path / "again")
    output = load(FIXTURES / f"{'model-v1-output' if model == 'model-v1' else model}.jsonl")
    for folder in (FIXTURES / model, tmp_path / "again"):
        assert json.loads((folder / "manifest.json").read_bytes())["format_version"] == int(model[7])
        for found, expected in zip(aggregate(FIXTURES / "model-v1-input.jsonl", load=folder), output, strict=True):
            assert found["spans"] == [pytest.approx(span) for span in expected["spans"]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "Upgrade bayesseq"),
        ({"types": ["LOC"]}, "damaged"),
        ({"vocabulary": ["a"]}, "damaged"),
        ({"sources": 3}, "damaged"),
        ({"settings": {"model": "x", "annotator": "seq"}}, "damaged"),
        ({"arrays_sha256": "0"}, "has changed"),
        ({"format": "bayesseq-tagger"}, "this is a saved tagger"),
    ],
)
def test_a_damaged_model_is_refused(change, message, tmp_path):
    manifest = shutil.copytree(FIXTURES / "model-v1", tmp_path / "model") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(InputError, match=message):
        Model.load(tmp_path / "model")


def test_only_a_folder_that_holds_a_model_and_nothing_else_is_replaced(tmp_path):
    model = Model.load(FIXTURES / "model-v1")
    model.save(tmp_path / "model")
    model.save(tmp_path / "model")
    (tmp_path / "model" / "notes.txt").write_text("mine")
    with pytest.raises(OutputError, match=r"notes\.txt"):
        model.save(tmp_path / "model")
    assert (tmp_path / "model" / "notes.txt").read_text() == "mine"
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
