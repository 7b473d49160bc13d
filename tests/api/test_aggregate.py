import copy
import pickle
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesseq import InputError, Priors, UsageError, aggregate, evaluate
from bayesseq.inference.sweep import block_scores
from tests import oracle
from tests.helpers import CROWD, GOLD, MODELS, PUBLISHED, VARIANTS, load, ragged_crowd, relabelled, repairs, spans_of

TYPES = ["PER", "LOC", "ORG"]


def f1(consensus, gold=GOLD):
    return evaluate(consensus, gold, resamples=0).f1


def test_learned_models_beat_the_vote_on_the_sample():
    vote, *learned = (f1(aggregate(CROWD, model=model)) for model in MODELS)
    assert min(learned) > vote + 0.03
    assert learned[-1] > 0.95


@pytest.mark.parametrize(("model", "annotator"), [each for each in VARIANTS if each[0] != "auto"])
def test_output_is_valid_and_its_probabilities_equal_enumeration(model, annotator):
    records, gold = ragged_crowd(3)
    consensus = aggregate(records, model=model, annotator=annotator, gold=gold)
    decoder, tags = consensus.decoder, consensus.corpus.schema.tags
    (block,) = decoder.layout.blocks
    scores = block_scores(block, decoder.evidence, len(tags))
    for number, record in enumerate(consensus.records(probabilities=True)):
        _, paths = oracle.posterior(scores[block.offsets[number] : block.offsets[number + 1]], decoder.steps)
        assert paths[tuple(map(tags.index, record["tags"]))] > 0
        expected = oracle.marginals(paths, len(record["tokens"]), len(tags))
        np.testing.assert_allclose([list(row.values()) for row in record["probabilities"]], expected, atol=1e-10)
        for span in record["spans"]:
            where = span["start"], span["end"], consensus.types.index(span["label"])
            assert span["probability"] == pytest.approx(sum(p for t, p in paths.items() if oracle.has_span(t, *where)))


@pytest.mark.parametrize(("model", "annotator"), VARIANTS)
@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        ({"a": [[0, 2, "X"]]}, ["B-X", "I-X", "O"]),
        ({"a": [[2, 3, "X"], [1, 2, "X"]], "b": ["O", "B-X", "B-X"]}, ["O", "B-X", "B-X"]),
        ({"a": [], "b": []}, ["O", "O", "O"]),
        ({"a": [None, None, None]}, ["O", "O", "O"]),
        ({"a": ["B-X", None, None], "b": [None, None, "B-Y"], "c": [None, "O", None]}, ["B-X", "O", "B-Y"]),
    ],
)
def test_tiny_input_gets_the_plain_answer(model, annotator, annotations, expected):
    records = [{"tokens": ["u", "v", "w"], "annotations": annotations}, {"tokens": [], "annotations": {"a": []}}]
    consensus = aggregate(records, model=model, annotator=annotator)
    assert consensus.tags == [expected, []]
    assert np.isfinite(consensus.summary.elbo)
    assert np.isfinite(consensus.marginals[0]).all()


@given(st.integers(0, 10**6), st.sampled_from(VARIANTS))
def test_a_span_that_every_source_marks_is_kept(seed, variant):
    records, _ = ragged_crowd(seed)
    records.append({"tokens": list("uvw"), "annotations": {s: [[0, 2, "RARE"]] for s in "kl"}})
    records[-1]["annotations"]["l"].append([2, 3, "A"])
    assert (0, 2, "RARE") in spans_of(aggregate(records, model=variant[0], annotator=variant[1])[-1])


@pytest.mark.parametrize("model", MODELS)
def test_a_single_source_comes_through_unchanged(model):
    records = [r | {"annotations": {"only": min(r["annotations"].items())[1]}} for r in load(CROWD) * 2]
    records = [record | {"id": number} for number, record in enumerate(records)]
    expected = aggregate(records, model="mv").tags
    consensus = aggregate(records, model=model)
    assert consensus.model.agreement == ("judges" if model == "auto" else "sources")
    assert consensus.tags == expected


def test_absent_is_not_empty():
    marked = {"tokens": ["Oslo"], "annotations": {"a": ["B-LOC"]}}
    others = {"tokens": ["x"], "annotations": {"b": [], "c": []}}
    assert aggregate([marked, others], model="mv").tags[0] == ["B-LOC"]
    marked["annotations"] |= {"b": None, "c": [None]}
    assert aggregate([marked, others], model="mv").tags[0] == ["B-LOC"]
    marked["annotations"] |= {"b": [], "c": []}
    assert aggregate([marked, others], model="mv").tags[0] == ["O"]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (["O", "O"], ["B-X", "O"], ["B-X", "O"]),
        (["B-Y", "O"], ["B-X", "O"], ["B-X", "O"]),
        (["B-X", "B-X"], ["B-X", "I-X"], ["B-X", "I-X"]),
    ],
)
def test_ties_follow_the_stated_rule(one, other, expected):
    for annotations in ({"a": one, "b": other}, {"a": other, "b": one}):
        assert aggregate({"tokens": ["u", "v"], "annotations": annotations}, model="mv").tags == [expected]


@pytest.mark.parametrize("model", MODELS)
def test_the_order_of_sources_changes_nothing(model):
    records, chance = load(CROWD)[:100], random.Random(0)
    shuffled = [r | {"annotations": dict(chance.sample(list(r["annotations"].items()), 4))} for r in records]
    assert list(aggregate(shuffled, model=model)) == list(aggregate(records, model=model))


def test_a_long_document_and_a_source_that_marks_nothing():
    sample = load(GOLD) * 32
    tokens, tags = ([item for record in sample for item in record[key]] for key in ("tokens", "tags"))
    assert len(tokens) > 100_000
    consensus = aggregate({"tokens": tokens, "annotations": {"a": tags, "b": tags, "idle": []}})
    assert consensus.tags == [tags]
    assert all(0 < span["probability"] <= 1 for span in consensus[0]["spans"])


@pytest.mark.parametrize("model", MODELS)
def test_gold_holds_against_a_thousand_sources(model):
    record = {"id": 1, "tokens": ["u", "v", "w"], "annotations": {f"s{k}": [] for k in range(1000)}}
    consensus = aggregate(record, model=model, gold={"id": "1", "tokens": ["u", "v", "w"], "tags": [None, "I-X", None]})
    assert consensus.tags == [["B-X", "I-X", "O"]]
    assert consensus.marginals[0][1].tolist() == [0, 0, 1]


def test_gold_informs_the_other_records():
    gold = load(GOLD)
    swapped = relabelled([r | {"annotations": {"x": r["tags"]}} for r in gold], "x", {"PER": "LOC", "LOC": "PER"})
    records = [
        {
            "id": r["id"],
            "tokens": r["tokens"],
            "annotations": {"good": r["tags"]} | dict.fromkeys("ab", s["annotations"]["x"]),
        }
        for r, s in zip(gold, swapped, strict=True)
    ]
    assert f1(aggregate(records, model="ibcc"), gold[200:]) < 0.5
    informed = aggregate(records, model="ibcc", gold=gold[:200], max_iterations=100)
    assert informed.tags[:200] == [record["tags"] for record in gold[:200]]
    assert f1(informed, gold[200:]) > 0.95


def test_a_records_own_tags_never_reach_the_fit():
    leaky = [record | {"tags": truth["tags"]} for record, truth in zip(load(CROWD), load(GOLD), strict=True)]
    assert list(aggregate(leaky)) == list(aggregate(CROWD))


def test_gold_in_another_unit_and_beyond_the_input():
    record = {"id": "a", "tokens": ["Ana", "left", "Oslo"], "annotations": {"k": []}}
    gold = [
        {"id": "a", "text": "Ana left Oslo", "spans": [[9, 13, "LOC"]]},
        {"id": "b", "tokens": ["x"], "tags": ["O"]},
    ]
    consensus = aggregate(record, gold=gold)
    assert [spans_of(record) for record in consensus] == [[(2, 3, "LOC")]]
    assert "1 of the 2 gold records" in str(consensus.summary.warnings[0])


def test_records_that_nobody_labelled_do_not_change_the_fit():
    unlabelled = {"id": "new", "tokens": ["Ana", "flew", "to", "Oslo", "yesterday"]}
    fits = {model: aggregate([unlabelled, *load(CROWD)], model=model) for model in ("auto", "bsc-seq", "mv")}
    for model, consensus in fits.items():
        assert consensus.summary.elbo == pytest.approx(aggregate(CROWD, model=model).summary.elbo)
    assert fits["bsc-seq"].tags[0][:4] == ["B-PER", "O", "O", "B-LOC"]
    assert fits["auto"].tags[0] == fits["mv"].tags[0] == ["O"] * 5


@pytest.mark.parametrize(("model", "annotator"), [(model, None) for model in MODELS] + [("ibcc", "spam")])
def test_a_renamed_tag_set_is_as_good_as_the_targets(model, annotator):
    renamed = relabelled(load(CROWD), "careful-1", {"PER": "who", "LOC": "where", "ORG": "firm"})
    consensus = aggregate(renamed, model=model, annotator=annotator, types=TYPES)
    assert consensus.types == ("LOC", "ORG", "PER")
    assert f1(consensus) > f1(aggregate(CROWD, model=model, annotator=annotator)) - 0.02


@pytest.mark.parametrize("kind", ["coarser", "finer"])
def test_a_source_with_another_tag_set_helps(kind):
    def theirs(number, tag):
        return tag if tag == "O" else tag[:2] + ("thing" if kind == "coarser" else f"{tag[2:][::-1]}{number % 2}")

    weak = [r | {"annotations": {k: v for k, v in r["annotations"].items() if "careful" not in k}} for r in load(CROWD)]
    helped = copy.deepcopy(weak)
    for number, (record, truth) in enumerate(zip(helped, load(GOLD), strict=True)):
        record["annotations"]["other"] = [theirs(number, tag) for tag in truth["tags"]]
    assert f1(aggregate(helped, types=TYPES)) > f1(aggregate(weak)) + 0.02


def test_gold_or_names_alone_can_show_what_labels_mean():
    opaque = relabelled(load(CROWD), None, {"PER": "x", "LOC": "y", "ORG": "z"})
    with pytest.raises(InputError, match="no source uses any of the target types"):
        aggregate(opaque, types=TYPES)
    assert f1(aggregate(opaque, types=TYPES, gold=load(GOLD)[:15])) > 0.93
    spelled = relabelled(load(CROWD), None, {"PER": "person", "LOC": "Location", "ORG": "org"})
    assert f1(aggregate(spelled, types=TYPES)) > 0.93


def test_a_type_that_is_left_out_becomes_outside():
    scores = evaluate(aggregate(CROWD, types="PER"), GOLD)
    assert scores.predicted == scores.types["PER"].predicted
    assert scores.types["PER"].f1 > 0.9


def test_tuning_picks_the_best_priors_and_holds_nothing_fixed():
    records, dev = load(CROWD)[:80], load(GOLD)[:40]
    tuned = aggregate(records, tune=dev, priors={"begin": 2})
    priors, score = tuned.tuning.best
    assert {trial.begin for trial, _ in tuned.tuning.trials} == {2}
    assert len({score for _, score in tuned.tuning.trials}) > 1
    assert f1(tuned, dev) == pytest.approx(score)
    assert list(tuned) == list(aggregate(records, priors=priors))
    with pytest.raises(InputError, match="no development record"):
        aggregate(records, tune=dev, gold=dev)


def test_output_keeps_order_and_fields_and_leaves_the_input_alone():
    records = [
        {
            "id": 9,
            "meta": {"a": [1]},
            "text": "Ana left",
            "annotations": {"k": [[0, 3, "PER"]], "c": {"counts": {"PER": 1}}},
        },
        {"doc": "d", "tokens": ["x"], "annotations": {"k": []}},
    ]
    before = copy.deepcopy(records)
    consensus = aggregate(records)
    first, second = consensus
    assert records == before
    assert 0.5 < first["spans"][0].pop("probability") <= 1
    span = {"start": 0, "end": 3, "label": "PER", "text": "Ana"}
    assert first == {
        "id": 9,
        "meta": {"a": [1]},
        "text": "Ana left",
        "tokens": ["Ana", "left"],
        "tags": ["B-PER", "O"],
        "spans": [span],
    }
    assert second == {"id": "2", "doc": "d", "tokens": ["x"], "tags": ["O"], "spans": []}
    assert (repairs(consensus), consensus.summary.sources) == ({}, 2)
    assert aggregate(records, gold=consensus).tags == consensus.tags


@pytest.mark.parametrize(
    "options",
    [
        {"model": "best"},
        {"annotator": "x"},
        {"model": "mv", "annotator": "cm"},
        {"model": "mv", "tune": GOLD},
        {"priors": {"errors": 0}},
        {"priors": {"errors": float("nan")}},
        {"priors": {"alpha": 1}},
        {"max_iterations": 0},
        {"tolerance": -1},
        {"types": []},
        {"load": "model", "priors": Priors()},
    ],
)
def test_bad_options_are_usage_errors(options):
    with pytest.raises(UsageError):
        aggregate(CROWD, **options)


@pytest.mark.parametrize("size", [1e-6, 1e9])
def test_extreme_priors_give_numbers(size):
    priors = Priors(size, size, 1, size, size)
    consensus = aggregate(ragged_crowd(0)[0], priors=priors)
    assert np.isfinite(np.vstack(consensus.marginals)).all()


@pytest.mark.parametrize(
    ("name", "gold", "metric", "targets"),
    [("ner-crowd", "test", "strict-f1", [63, 73, 73.5, 77]), ("pico-crowd", "all", "relaxed-f1", [60, 68, 70, 71])],
)
def test_real_crowds(real_data, name, gold, metric, targets):
    for model, target in zip(PUBLISHED, targets, strict=True):
        consensus = aggregate(real_data / name / "crowd.jsonl", model=model)
        assert 100 * evaluate(consensus, real_data / name / f"gold-{gold}.jsonl", metric=metric).f1 >= target


@pytest.mark.parametrize("options", [{}, {"memory": "1MB"}], ids=["in memory", "out of core"])
def test_a_consensus_is_a_sequence_wherever_it_lies(options):
    with aggregate(CROWD, **options) as consensus:
        records = list(consensus)
        assert consensus[290:2:-7] == records[290:2:-7]
        assert consensus[-1] == records[-1]
        assert len(consensus.spans_in(-1)[0]) == len(records[-1]["spans"])
        assert repr(consensus) == f"<Consensus by auto: 300 records, {consensus.span_counts().total()} spans>"
        with pytest.raises(IndexError):
            consensus[300]


def test_a_consensus_in_memory_can_be_pickled():
    consensus = aggregate(CROWD)
    assert list(pickle.loads(pickle.dumps(consensus))) == list(consensus)
