import json
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

from bayesseq import ProgramError, UsageError, aggregate, evaluate, predict, train
from bayesseq.inference.factors.soft_source import SoftSource
from bayesseq.taggers.crf import CrfTagger
from bayesseq.taggers.cross_fitting import FOLDS
from bayesseq.vcs import _lead
from tests.helpers import CROWD, FIXTURES, GOLD, dataset_of, dump, load, ragged_crowd
from tests.inference.auto import crowds

WEAK = [r | {"annotations": {k: v for k, v in r["annotations"].items() if "careful" not in k}} for r in load(CROWD)]
PARTLY = WEAK[:260] + [{key: record[key] for key in ("id", "tokens")} for record in WEAK[260:]]
GOOD_PARTLY = load(CROWD)[:260] + PARTLY[260:]
LABELLED, UNLABELLED = slice(260), slice(260, None)


def f1(predictions, part=slice(None)):
    return evaluate(predictions, load(GOLD)[part], resamples=0).f1


class Lookup:
    """A user's own tagger: each word gets the mean of its targets."""

    calls: ClassVar[list] = []

    def fit(self, sentences, targets, tags):
        self.tags, self.table, self.seen = list(tags), {}, set(map(tuple, sentences))
        for sentence, target in zip(sentences, targets, strict=True):
            for word, row in zip(sentence, target, strict=True):
                self.table[word] = self.table.get(word, 0.01) + row
        self.hard = set(np.vstack(targets).ravel()) <= {0, 1}

    def predict(self, sentences):
        self.calls.append((self.hard, {tuple(sentence) in self.seen for sentence in sentences}))
        rows = [
            np.array([self.table.get(word, np.ones(len(self.tags))) for word in sentence]) for sentence in sentences
        ]
        return [part / part.sum(axis=1, keepdims=True) for part in rows]

    def save(self, folder):
        (Path(folder) / "table.json").write_text(
            json.dumps([self.tags, {k: v.tolist() for k, v in self.table.items()}])
        )

    @classmethod
    def load(cls, folder):
        tagger = cls()
        tagger.tags, tagger.table = json.loads((Path(folder) / "table.json").read_text())
        tagger.seen, tagger.hard = set(), False
        return tagger


def test_the_tagger_improves_the_consensus():
    assert f1(aggregate(PARTLY, tagger="crf"), LABELLED) > f1(aggregate(PARTLY), LABELLED) + 0.01


def test_the_tagger_labels_what_nobody_did():
    """IBCC has no model of the words, so it cannot. `auto` has one, which gives way to the tagger."""
    assert f1(aggregate(GOOD_PARTLY, model="ibcc"), UNLABELLED) == 0
    assert f1(aggregate(GOOD_PARTLY, model="ibcc", tagger="crf"), UNLABELLED) > 0.85
    assert f1(aggregate(PARTLY, tagger="crf"), UNLABELLED) > 0.85
    assert f1(aggregate(PARTLY, tagger=Contrary(), rounds=1), UNLABELLED) == 0


def test_cross_fitting_never_predicts_its_training_records_and_the_papers_loop_always_does():
    distinct = list({tuple(record["tokens"]): record for record in WEAK}.values())
    for method, expected in (("cross-fit", (True, {False})), ("paper", (True, {True}))):
        Lookup.calls.clear()
        tagger = Lookup()
        aggregate(distinct, tagger=tagger, vcs=method, rounds=2)
        assert Lookup.calls
        assert all(call == expected for call in Lookup.calls)
        assert not vars(tagger)
        assert f1(aggregate(WEAK, tagger=tagger, vcs=method, rounds=2)) > f1(aggregate(WEAK)) + 0.005
        assert f1(aggregate(CROWD, tagger=tagger, vcs=method, rounds=2)) > 0.95


def test_equation_4_by_hand():
    layout = dataset_of(ragged_crowd(0)[0]).whole()
    (block,), generator = layout.blocks, np.random.default_rng(0)
    labels, marginals = generator.dirichlet(np.ones(5), size=(2, block.n_tokens))
    source = SoftSource(labels, {}, sequential=True)
    source.collect(block, marginals, counts := source.new_counts())
    source.update(counts)
    source.add_scores(block, scores := np.zeros_like(labels))
    previous = [np.eye(5)[0] if token in block.offsets else labels[token - 1] for token in range(block.n_tokens)]
    np.testing.assert_allclose(
        source.table.concentration.reshape(5, 5, 5), 1 + np.einsum("tm,tl,tj->mlj", previous, labels, marginals)
    )
    np.testing.assert_allclose(
        scores, np.einsum("tm,tl,mlj->tj", previous, labels, source.table.expected_log.reshape(5, 5, 5))
    )


@pytest.mark.parametrize("method", ["cross-fit", "paper"])
@pytest.mark.parametrize("annotations", [{"k": ["B-PER", "O"]}, {"k": []}])
def test_one_record_gets_the_plain_answer(method, annotations):
    records = [{"text": "Ana left", "annotations": annotations}, {"text": ""}]
    assert aggregate(records, tagger="crf", vcs=method).tags == aggregate(records).tags


class Contrary(Lookup):
    """It is sure that there are no spans."""

    def predict(self, sentences):
        return [np.eye(len(self.tags))[[0] * len(sentence)] for sentence in sentences]


@pytest.mark.parametrize("others", [{}, {"idle": []}], ids=["one source", "beside one that marks nothing"])
def test_a_tagger_does_not_change_which_agreed_spans_are_kept(others):
    records = [r | {"id": k, "annotations": {"kim": r["tags"], **others}} for k, r in enumerate(load(GOLD) * 3)]
    without, with_tagger = aggregate(records), aggregate(records, tagger=Contrary(), rounds=1)
    assert with_tagger.tags == without.tags == [record["tags"] for record in records]


def test_gold_stays_fixed():
    wrong = [record | {"tags": ["B-LOC"] * len(record["tokens"])} for record in load(GOLD)[:2]]
    assert aggregate(CROWD, tagger="crf", gold=wrong, rounds=1).tags[:2] == [record["tags"] for record in wrong]


def test_the_order_of_records_does_not_change_the_folds():
    forwards, backwards = (aggregate(records, tagger=Lookup()) for records in (WEAK, WEAK[::-1]))
    assert forwards.tags == backwards.tags[::-1] != aggregate(WEAK).tags


@pytest.mark.parametrize("kind", ["crf", "bilstm-crf", "transformer"])
def test_the_saved_model_serves_load_and_predict(kind, run, tiny_encoder):
    options = {"crf": [], "bilstm-crf": ["--epochs", 30], "transformer": ["--encoder", tiny_encoder, "--frozen"]}[kind]
    crowd = dump("crowd.jsonl", GOOD_PARTLY)
    fitted = run("aggregate", crowd, "--model", "ibcc", "--tagger", kind, *options, "--rounds", 1, "--save", "model")
    assert "and a tagger" in fitted.stderr
    run("aggregate", crowd, "--load", "model", "-o", "loaded.jsonl")
    run("predict", GOLD, "--tagger", "model")
    for name in ("consensus.jsonl", "loaded.jsonl", "predictions.jsonl"):
        assert f1(name) > 0.8
        assert f1(name, UNLABELLED) > 0.6  # where IBCC alone has 0
    options = ["--epochs", 20] if kind == "bilstm-crf" else options
    run("aggregate", CROWD, "--tagger", kind, *options, "--rounds", 1, "--save", "model")
    run("aggregate", CROWD, "--load", "model", "-o", "loaded.jsonl")
    run("predict", GOLD, "--tagger", "model")
    assert min(map(f1, ("consensus.jsonl", "loaded.jsonl", "predictions.jsonl"))) > 0.8


def test_a_model_saved_with_a_tagger_in_format_version_1_still_opens():
    consensus = aggregate(FIXTURES / "model-v1-input.jsonl", load=FIXTURES / "model-v1-tagged")
    for found, expected in zip(consensus, load(FIXTURES / "model-v1-tagged.jsonl"), strict=True):
        assert found["spans"] == [pytest.approx(span) for span in expected["spans"]]


def test_a_model_with_a_users_tagger_is_saved_and_needs_it_back(tmp_path):
    fitted = aggregate(CROWD, tagger=Lookup(), rounds=1)
    fitted.model.save(tmp_path / "model")
    with pytest.raises(UsageError, match="tagger of your own"):
        aggregate(CROWD, load=tmp_path / "model")
    own = Lookup.load(tmp_path / "model" / "tagger")
    assert aggregate(CROWD, load=tmp_path / "model", tagger=own).tags == aggregate(CROWD, load=fitted.model).tags
    assert predict({"text": "flew to Oslo"}, own)[0]["tags"] == ["O", "O", "B-LOC"]


def test_starting_from_a_saved_tagger(tmp_path):
    train(load(GOLD)[40:], tagger="crf").save(tmp_path / "tagger")
    records = WEAK[:15] + [{key: record[key] for key in ("id", "tokens")} for record in WEAK[15:40]]
    tuned, fresh = (aggregate(records, tagger=start) for start in (tmp_path / "tagger", "crf"))
    assert evaluate(tuned, load(GOLD)[:40]).f1 > evaluate(fresh, load(GOLD)[:40]).f1 + 0.1


def test_with_the_pyro_engine():
    without, with_tagger = (
        aggregate(PARTLY, engine="pyro", max_iterations=5, **options)
        for options in ({}, {"tagger": "crf", "rounds": 1})
    )
    assert f1(with_tagger) > f1(without) + 0.03
    assert f1(with_tagger) > 0.6


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"predict": None}, "has no method predict"),
        ({"predict": lambda self, s: [[1]] * len(s)}, "an array"),
        ({"predict": lambda self, s: [np.ones((len(x), 7)) for x in s]}, "add up to 1"),
    ],
)
def test_a_tagger_that_breaks_the_protocol_is_told_how(members, message):
    with pytest.raises(ProgramError, match=message):
        aggregate(CROWD, tagger=type("Broken", (Lookup,), members)())


@pytest.mark.parametrize(
    "options",
    [
        {"rounds": 2},
        {"encoder": "x"},
        {"tagger": "crf", "model": "mv"},
        {"tagger": "crf", "load": FIXTURES / "model-v1"},
    ],
)
def test_bad_options(options):
    with pytest.raises(UsageError):
        aggregate(CROWD, **options)


def test_one_round_labels_the_records_that_nobody_read():
    def answer(chance, number, tokens, truth):
        return {name: crowds.person(chance, truth, 0.97, 0) for name in "abc" if number < 240}

    records, truth = crowds.crowd(300, answer, names=20, seed=1)
    assert crowds.f1(crowds.found(aggregate(records, tagger="crf", rounds=1)), truth) > 0.98


def careful_team(n_read):
    def answer(chance, number, tokens, truth):
        return {name: crowds.person(chance, truth, 0.995, 0) for name in "abc" if number < n_read}

    return crowds.crowd(80, answer, names=60, seed=2)


@pytest.mark.parametrize("model", ["auto", "bsc-seq"])
def test_a_tagger_that_is_no_better_than_a_source_changes_only_what_nobody_judged(model, tmp_path):
    records, truth = careful_team(60)
    plain, tagged = (aggregate(records, model=model, tagger=kind) for kind in (None, "crf"))
    assert tagged.model.tagging.blend.stands_in
    assert list(tagged)[:60] == list(plain)[:60]
    assert crowds.f1(crowds.found(list(tagged)[60:]), {span for span in truth if span[0] >= 60}) > 0.8
    tagged.model.save(tmp_path / "model")
    assert list(aggregate(records, load=tmp_path / "model")) == list(tagged)


@pytest.mark.parametrize("model", ["auto", "bsc-seq"])
@pytest.mark.parametrize("is_heeded", [False, True])
def test_unlabelled_records_get_what_predict_gives(model, is_heeded):
    records, unread = (PARTLY, UNLABELLED) if is_heeded else (careful_team(60)[0], slice(60, None))
    consensus = aggregate(records, model=model, tagger="crf", rounds=1)
    assert consensus.model.heeds_tagger == is_heeded
    predicted = predict(records[unread], consensus.tagger, probabilities=True)
    assert crowds.found(predicted)
    for found, own in zip(list(consensus.records(probabilities=True))[unread], predicted, strict=True):
        assert found["spans"] == [pytest.approx(span) for span in own["spans"]]
        assert found["probabilities"] == [pytest.approx(row, abs=1e-6) for row in own["probabilities"]]
    sure = aggregate(records[unread], load=consensus.model, threshold=0.7)
    likely = [each | {"spans": [s for s in each["spans"] if s["probability"] >= 0.7]} for each in predicted]
    assert crowds.found(sure) == crowds.found(likely)


def test_gold_holds_where_a_weak_tagger_stands_in():
    records, _ = careful_team(60)
    gold = [{"id": record["id"], "tokens": record["tokens"], "spans": []} for record in records[60:63]]
    consensus = aggregate(records, tagger="crf")
    assert consensus.model.tagging.blend.stands_in
    assert crowds.found(list(consensus)[60:63])
    assert not crowds.found(list(aggregate(records, load=consensus.model, gold=gold))[60:63])


def test_a_saved_model_whose_tagger_stands_in_still_opens():
    expected = load(FIXTURES / "model-v5-stand-in.jsonl")
    unread = [{key: record[key] for key in ("id", "tokens")} for record in expected]
    found = aggregate(unread, load=FIXTURES / "model-v5-stand-in")
    assert crowds.found(found)
    assert [each["spans"] for each in found] == [[pytest.approx(span) for span in each["spans"]] for each in expected]


def test_a_weak_tagger_leaves_the_queue_of_judged_records_as_it_was():
    records, _ = careful_team(80)
    plain, tagged = (aggregate(records, tagger=kind) for kind in (None, "crf"))
    assert not tagged.model.heeds_tagger
    assert list(tagged.review) == list(plain.review)


def test_a_weak_tagger_with_nothing_to_label_is_trained_only_when_it_is_asked_for(monkeypatch):
    fits, fit = [], CrfTagger.fit
    monkeypatch.setattr(CrfTagger, "fit", lambda self, *given: fits.append(len(given[0])) or fit(self, *given))
    consensus = aggregate(careful_team(80)[0], tagger="crf")
    assert crowds.found(consensus)
    assert len(fits) == FOLDS
    assert consensus.tagger is consensus.tagger
    assert fits[FOLDS:] == [80]


def test_the_summary_says_when_the_tagger_was_too_weak(run, tmp_path):
    crowd = dump(tmp_path / "crowd.jsonl", careful_team(80)[0])
    assert "too weak" in run("aggregate", crowd, "--tagger", "crf", "-o", tmp_path / "out.jsonl").stderr


def test_the_summary_gives_the_trust_of_a_good_tagger(run, tmp_path):
    said = run("aggregate", dump("crowd.jsonl", WEAK), "--tagger", "crf", "--rounds", 1).stderr
    trust = aggregate(WEAK, tagger="crf", rounds=1).model.tagging.blend.tagger / 0.6
    assert 0 < trust < 1
    assert f"the tagger's trust is {trust:.2f} of 1" in said


def test_the_lead_by_hand():
    answers = {"a": ["B-X", "B-X", "O", "O"], "b": ["B-Y", "O", "O", "O"], "noise": ["O", "O", "O", "B-X"]}
    alone = {"id": "alone", "tokens": ["v"], "annotations": {"a": ["B-X"]}}
    corpus = dataset_of([{"id": "both", "tokens": list("wxyz"), "annotations": answers}, alone]).whole().corpus
    lead = _lead(corpus, np.array([True, True, False]), np.array([True, True, False, False, False]))
    # The tagger's two marks meet both of a's and b's one, and a and b meet once. The head start is 10.
    assert lead == pytest.approx((2 * 3 + 10) / (3 + 2 * 2 + 10) / (2 / (3 + 10)))


def test_one_record_that_was_labelled_twice_does_not_silence_the_tagger():
    def answer(chance, number, tokens, truth):
        return {f"w{number % 5}": crowds.person(chance, truth, 0.8, 0.05)}

    records, _ = crowds.crowd(200, answer, names=20, seed=3)
    twice = next(record for record in records[::5] if record["annotations"]["w0"])["annotations"]
    twice["w1"] = twice["w0"]
    assert aggregate(records, model="bsc-seq", tagger="crf", rounds=1).model.tagging.blend.tagger > 0.3


def test_the_tagger_learns_the_consensus_of_sources_with_another_tag_set():
    def answer(chance, number, tokens, truth):
        people = [span for span in truth if span[2] == "PER"]
        return {name: [(a, b, "K1") for a, b, _ in crowds.person(chance, people, 0.7, 0)] for name in "abc"}

    records, truth = crowds.crowd(300, answer, names=30, seed=3)
    people = {span for span in truth if span[3] == "PER"}
    tagger = aggregate(records, types="PER", gold=crowds.gold_of(records[:20], people), tagger="crf", rounds=1).tagger
    assert crowds.f1(crowds.found(predict(records, tagger)), people) > 0.85
