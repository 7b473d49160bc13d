import shutil
from pathlib import Path

import pytest

from bayesseq import InputError, Notes, UsageError, convert, evaluate, predict, train_counts
from bayesseq.counts import rounds
from bayesseq.counts.rewards import BASELINE, COUNT_REWARDS, LABEL_REWARDS
from bayesseq.kernels.lattice import APPROXIMATED
from bayesseq.taggers import hub
from tests.helpers import COUNTS, CROWD, GOLD, dump, load

SEEN, UNSEEN = load(COUNTS)[:240], load(GOLD)[240:]
MANY = SEEN + load(COUNTS)[300:]
BRIEF = {"rounds": 2, "updates": 3}


@pytest.fixture
def fit(tiny_encoder):
    return lambda records, **options: train_counts(records, encoder=tiny_encoder, device="cpu", **options)


def f1(tagger, metric="strict-f1"):
    return evaluate(predict(UNSEEN, tagger), UNSEEN, metric=metric).f1


def outputs(tagger):
    return predict(UNSEEN[:5], tagger, probabilities=True)


def test_convert_derives_the_samples_counts(run):
    run("convert", GOLD, "--to", "counts", "-o", "counts.jsonl")
    assert load("counts.jsonl") == load(COUNTS)[:300]
    record = {"text": "Ana Berg", "annotations": {"a": ["B-PER", "B-PER"], "b": ["O", None], "c": []}}
    assert convert(record, to="counts")[0]["annotations"] == {
        "a": {"counts": {"PER": 2}, "outside_runs": 0},
        "c": {"counts": {}, "outside_runs": 1},
    }


@pytest.mark.parametrize(("outside_runs", "metric", "least"), [(True, "strict-f1", 0.8), (False, "relaxed-f1", 0.6)])
def test_the_likelihood_learns_a_tagger(small_encoder, outside_runs, metric, least):
    assert f1(train_counts(MANY, encoder=small_encoder, outside_runs=outside_runs), metric) > least


def test_the_curve_follows_the_loss_and_the_dev_score(fit):
    tagger = fit(MANY, dev=UNSEEN)
    assert tagger.curve[-1]["dev_f1"] == pytest.approx(f1(tagger))
    assert tagger.curve[-1]["loss"] < tagger.curve[0]["loss"]


def test_a_few_labelled_sentences_help(fit):
    options = {"outside_runs": False, "rounds": 2}
    assert f1(fit(SEEN[40:] + load(GOLD)[:40], **options)) > f1(fit(SEEN, **options)) + 0.05


def test_counts_that_no_tagging_meets_name_their_record_unless_noise_allows_them(fit):
    wrong = [*SEEN, {"id": "odd", "tokens": list("abcdef"), "counts": {"PER": 1}, "outside_runs": 4}]
    with pytest.raises(InputError, match=r'record "odd".*--noise'):
        fit(wrong)
    assert fit(wrong, noise=0.05, **BRIEF).curve[-1]["loss"] < 100


def test_with_noise_a_wrong_count_costs_little(fit):
    wrong = {"tokens": SEEN[0]["tokens"], "counts": {"ORG": 6}}
    exact, noisy = (fit(wrong, noise=noise, rounds=1, updates=1).curve[0]["loss"] for noise in (0, 0.5))
    assert noisy < exact / 2


def test_counts_for_a_whole_document_are_approximated_and_reported(fit):
    gold, notes = load(GOLD) * 2, Notes()
    document = convert(
        {key: [item for record in gold for item in record[key]] for key in ("tokens", "tags")}, to="counts"
    )
    tagger = fit(document, rounds=2, updates=10, notes=notes)
    assert [note.what for note in notes.repairs] == [APPROXIMATED]
    assert tagger.curve[1]["loss"] < tagger.curve[0]["loss"]


@pytest.mark.parametrize("scheme", ["by-action", "by-region", "by-entity", "1-grouped", "3-grouped"])
@pytest.mark.parametrize("reward", [*LABEL_REWARDS, *COUNT_REWARDS])
def test_every_reward_runs_under_every_scheme(fit, reward, scheme):
    for learner in ("q", "policy"):
        tagger = fit(load(GOLD)[:10], reward=reward, scheme=scheme, learner=learner, **BRIEF)
        assert 0 <= tagger.curve[-1]["reward"] <= 1 + 1e-9


@pytest.mark.parametrize(("learner", "least"), [("policy", 0.75), ("q", 0.5)])
def test_both_learners_learn_from_counts(small_encoder, learner, least):
    options = {"reward": "counts_op", "learner": learner, "rounds": 4, "updates": 100, "notes": (notes := Notes())}
    assert f1(train_counts(MANY, encoder=small_encoder, **options)) > least
    assert not notes.warnings


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--reward counts_op --scheme 2-grouped", "the policy learner"),
        ("--reward counts_op --learner Q", "the Q-learner"),
        ("--reward counts_op --paper", "the Q-learner"),
        ("--reward counts_op --scheme by-entity", "the Q-learner"),
        ("--reward f1", "the Q-learner"),
    ],
)
def test_the_summary_names_the_learner_and_a_failure(run, tiny_encoder, options, named):
    brief = ["--encoder", tiny_encoder, "--rounds", 1, "--updates", 1]
    printed = run("train-counts", dump("c.jsonl", load(GOLD)[:20]), *brief, *options.split()).stderr
    assert named in printed
    assert "the run seems to have failed" in printed


def test_a_failure_is_logged_where_no_notes_are_kept(tiny_encoder, caplog):
    train_counts(load(GOLD)[:20], encoder=tiny_encoder, rounds=1, updates=1)
    assert "the run seems to have failed" in caplog.text


@pytest.mark.parametrize(("reward", "scheme"), [("accuracy", "by-action"), (BASELINE, None)])
def test_the_q_learner_and_the_baseline_learn(small_encoder, reward, scheme):
    options = {"reward": reward, "scheme": scheme, "rounds": 6, "updates": 60}
    assert f1(train_counts(load(GOLD)[:240], encoder=small_encoder, **options)) > 0.6


def test_a_grouped_count_reward_sees_only_the_counts_of_labels(fit):
    options = {"reward": "counts_op", "scheme": "2-grouped", **BRIEF}
    miscounted = [record | {"counts": SEEN[k - 1]["counts"]} for k, record in enumerate(SEEN)]
    from_labels, from_counts, from_others = (outputs(fit(r, **options)) for r in (load(GOLD)[:240], SEEN, miscounted))
    assert from_labels == from_counts != from_others


def test_the_papers_recipe_fine_tunes(fit, tiny_encoder, tmp_path):
    tagger = fit(SEEN, reward="counts_op", paper=True, output=tmp_path / "tagger", **BRIEF)
    before, after = (hub.load(str(name))[1].state_dict() for name in (tiny_encoder, tmp_path / "tagger" / "encoder"))
    assert any((before[name] != after[name]).any() for name in before)
    assert [record["tags"] for record in outputs(tmp_path / "tagger")] == [record["tags"] for record in outputs(tagger)]


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        (SEEN, {"reward": "f1"}, "needs a tag for every token.*counts_op"),
        (SEEN, {"reward": "counts", "scheme": "by-entity"}, "by-entity needs a tag"),
        ([{"text": "a", "counts": {"X": 1}}], {"reward": "counts_o"}, 'needs "outside_runs".*counts or counts_p'),
        (CROWD, {}, "Aggregate it first"),
        ([{"text": "a", "counts": {}}], {}, "nothing to learn"),
    ],
)
def test_data_that_lacks_what_is_needed_is_told_what_would_work(fit, records, options, message):
    with pytest.raises(InputError, match=message):
        fit(records, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"scheme": "1-grouped"},
        {"reward": "f1", "scheme": "0-grouped"},
        {"noise": 1},
        {"learner": "q"},
        {"reward": "counts", "learner": "sarsa"},
        {"reward": "counts", "learner": "policy", "paper": True},
        {"reward": BASELINE, "learner": "policy"},
        {"reward": "counts_op", "outside_runs": False},
    ],
)
def test_bad_options(fit, options):
    with pytest.raises(UsageError):
        fit(SEEN, **options)


@pytest.mark.parametrize(("reward", "learner"), [(None, None), ("counts_op", "q"), ("counts_op", "policy")])
def test_an_interrupted_run_resumes_to_the_same_end(fit, reward, learner, tmp_path, monkeypatch):
    options = {"reward": reward, "learner": learner, "rounds": 4, "updates": 5, "output": tmp_path / "tagger"}
    whole, save = fit(SEEN, **options), rounds._save
    monkeypatch.setattr(rounds, "SECONDS_BETWEEN_CHECKPOINTS", 0)

    def save_and_stop(trainer, *arguments):
        save(trainer, *arguments)
        if len(trainer.tagger.curve) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(rounds, "_save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        fit(SEEN, **options)
    resumed = fit(SEEN, notes=(notes := Notes()), **options)
    assert "resumed after round 2" in str(notes.warnings[0])
    assert (outputs(resumed), resumed.curve) == (outputs(whole), whole.curve)
    assert outputs(whole) != outputs(fit(SEEN, reward=reward, learner=learner, rounds=2, updates=5))
    assert [path.name for path in tmp_path.iterdir()] == ["tagger"]
    assert load(tmp_path / "tagger" / "learning-curve.jsonl") == whole.curve


def test_the_command_on_the_sample(run, small_encoder):
    shutil.copy(COUNTS, "counts.jsonl")
    run("train-counts", "--reward", "counts_op", "--encoder", small_encoder, "--rounds", 10, "--updates", 80)
    Path("new.txt").write_text("Ana Kessler flew to Oslo on Monday .\n")
    run("predict", "new.txt", "--tagger", "tagger")
    assert load("predictions.jsonl")[0]["spans"]


def test_the_summary(run, tiny_encoder):
    result = run(
        "train-counts", dump("c.jsonl", SEEN), "--encoder", tiny_encoder, "--dev", GOLD, "--rounds", 2, "--updates", 2
    )
    assert "2 rounds, 4 updates" in result.stderr
    assert "strict F1" in result.stderr


def test_on_a_gpu(gpu, tiny_encoder):
    assert f1(train_counts(SEEN, encoder=tiny_encoder, device=gpu)) > 0.5


def test_partial_labels_and_counts_are_used_together(fit):
    record = {"tokens": ["Ana", "met", "Omar"], "tags": ["B-PER", None, None]}
    assert len({fit(record | {"counts": {"PER": n}}, **BRIEF).curve[0]["loss"] for n in (1, 2)}) == 2
    fit([*SEEN, {"text": "a b", "tags": ["O", "O"], "counts": {"PER": 1}}], notes=(notes := Notes()), **BRIEF)
    assert "contradict" in notes.repairs[0].what


def test_a_sources_count_does_not_depend_on_the_others():
    annotations = {"a": [[0, 3, "PER"], [3, 6, "PER"]], "b": [[0, 6, "PER"]], "c": [[0, 6, "PER"]]}
    assert convert({"text": "AnaBob x", "annotations": annotations}, to="counts")[0]["annotations"]["a"]["counts"] == {
        "PER": 2
    }
