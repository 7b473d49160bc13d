import json

import numpy as np
import pytest

from bayesseq import InputError, Model, aggregate
from bayesseq.inference.auto import narrowing
from bayesseq.inference.auto.narrowing import MUCH_WORK
from bayesseq.inference.factors.base import Setup
from bayesseq.inference.registry import make_settings
from tests.dataset.cases import CASES, assert_same, many_types
from tests.helpers import dataset_of


@pytest.fixture(autouse=True)
def at_any_size(monkeypatch):
    monkeypatch.setattr(narrowing, "MUCH_WORK", 0)


def types_with_probability(consensus, index):
    """In the chain from which spans are chosen."""
    inferred = next(consensus.decoder.posteriors(consensus.decoder.layout))
    marginals = inferred.posterior.marginals[slice(*inferred.block.offsets[index : index + 2])]
    return {consensus.types[(tag - 1) // 2] for tag in np.flatnonzero(marginals.any(axis=0)) if tag}


def test_it_gives_nearly_what_the_whole_chain_does(monkeypatch):
    narrow = aggregate(many_types())
    monkeypatch.setattr(narrowing, "MANY_TYPES", 20)
    whole = aggregate(many_types())
    assert len(types_with_probability(whole, 0)) == 20 > 5 > len(types_with_probability(narrow, 0))
    assert np.mean([one == other for one, other in zip(narrow.tags, whole.tags, strict=True)]) > 0.98
    assert np.abs(np.vstack(narrow.marginals) - np.vstack(whole.marginals)).max(axis=1).mean() < 0.005


def test_only_a_chain_that_would_be_slow_is_narrowed(monkeypatch):
    monkeypatch.setattr(narrowing, "MUCH_WORK", MUCH_WORK)
    assert not narrowing.is_narrowed(aggregate(many_types()).model.learned)
    assert narrowing.is_narrowed(aggregate(CASES["many types"](None)[0]).model.learned)


def test_no_tag_is_reported_as_impossible_for_being_out_of_play():
    assert (np.vstack(aggregate(many_types()).marginals)[:, 1::2] > 0).all()


def test_rounding_does_not_choose_between_a_words_types():
    setup, counts = Setup(dataset_of(many_types()), make_settings("auto"), {}, 2), np.zeros((2, 41))
    counts[0, [1, 5]], counts[1, [0, 3]] = 0.5, (0.9, 0.1)
    for error in (-1e-12, 1e-12):
        rounded = counts * (1 + error * np.isin(np.arange(41), [1, 3]))
        assert narrowing.Narrowing.counted(setup, np.zeros((0, 0, 20)), rounded)[0].usual.tolist() == [2, 1]


def test_marks_gold_and_words_bring_a_type_into_play():
    odd = [
        {"id": "marked", "tokens": ["met"], "annotations": {"ana": [[0, 1, "T3"]], "bo": []}},
        {"id": "word", "tokens": ["name7-1"], "annotations": {"ana": [], "bo": []}},
        {"id": "gold", "tokens": ["new", "with"], "annotations": {"ana": []}},
        {"id": "none", "tokens": ["met"], "annotations": {"ana": []}},
        {"id": "unread", "tokens": ["met"]},
        {"id": "empty", "tokens": [], "annotations": {"ana": []}},
    ]
    found = aggregate(odd + many_types(), gold=[{"id": "gold", "tokens": ["new", "with"], "tags": ["B-T9", "O"]}])
    assert [types_with_probability(found, index) for index in range(4)] == [{"T3"}, {"T7"}, {"T9"}, set()]
    assert len(types_with_probability(found, 4)) == 20
    assert len(found.review) == len(found)
    assert all(each.f1.value > 0.5 for each in found.ratings.values())


def test_a_tagger_may_find_any_type():
    found = aggregate([{"id": "unread", "tokens": ["name7-1", "met"]}, *many_types()], tagger="crf")
    assert found.tags[0] == ["B-T7", "O"]


def test_a_model_keeps_to_the_chain_with_which_it_was_fitted(monkeypatch, tmp_path):
    fitted = {"narrow": aggregate(many_types())}
    with monkeypatch.context() as patch:
        patch.setattr(narrowing, "MANY_TYPES", 20)
        fitted["whole"] = aggregate(many_types())
    for (name, own), version in zip(fitted.items(), (7, 4), strict=True):
        own.model.save(tmp_path / name)
        assert json.loads(next((tmp_path / name).glob("*.json")).read_text())["format_version"] == version
        assert_same(
            aggregate(many_types(), load=tmp_path / name).records(probabilities=True), own.records(probabilities=True)
        )
    fitted["narrow"].model.learned["narrowing.usual"][0] = 20
    fitted["narrow"].model.save(tmp_path / "damaged")
    with pytest.raises(InputError, match="damaged"):
        Model.load(tmp_path / "damaged")
