import numpy as np
import pyro
import pytest
import torch
from pyro.distributions import Bernoulli, Beta, Normal

import bayesseq
from bayesseq import ProgramError, aggregate, evaluate, simulate
from bayesseq.models import annotators
from bayesseq.models.bsc_seq import bsc_seq
from bayesseq.models.drifting_skill import drifting_skill
from bayesseq.ppl import Row, Table, markov_tags
from tests.benchmarks.pyro_engine import drifting_crowd, table_error
from tests.helpers import CROWD, MODELS, VARIANTS, load, ragged_crowd

SMALL = load(CROWD)[:40]


@pytest.mark.parametrize("model", MODELS)
def test_the_engines_agree(model):
    by_pyro = aggregate(CROWD, model=model, engine="pyro", max_iterations=60, batch_size=100)
    by_vb = aggregate(CROWD, model=model)
    assert evaluate(by_pyro, by_vb).f1 > 0.93
    assert by_pyro.summary.elbo == pytest.approx(by_vb.summary.elbo, rel=0.02)


@pytest.mark.parametrize(("model", "annotator"), VARIANTS)
def test_ragged_input_with_gold_is_fitted_saved_and_loaded(model, annotator, tmp_path):
    records, gold = ragged_crowd(0)
    records += [{"id": "empty", "tokens": []}, {"id": "unread", "tokens": ["new", "u"]}]
    consensus = aggregate(
        records, model=model, annotator=annotator, gold=gold, engine="pyro", max_iterations=3, batch_size=2
    )
    assert all(wanted in (None, tag) for wanted, tag in zip(gold[0]["tags"], consensus.tags[0], strict=True))
    consensus.model.save(tmp_path / "model")
    assert list(aggregate(records, gold=gold, load=tmp_path / "model")) == list(consensus)


def test_input_without_spans():
    assert aggregate({"tokens": ["a"], "annotations": {"k": []}}, engine="pyro", max_iterations=2).tags == [["O"]]


def test_the_seed_decides_and_nothing_global_is_touched():
    state = torch.get_rng_state()
    one, same, other = (list(aggregate(SMALL, engine="pyro", max_iterations=5, seed=seed)) for seed in (1, 1, 2))
    assert one == same != other
    assert torch.equal(state, torch.get_rng_state())
    assert not pyro.get_param_store().keys()


def test_a_vb_fit_can_start_a_pyro_fit():
    options = {"model": "bsc-seq", "engine": "pyro", "max_iterations": 1}
    by_vb = aggregate(CROWD, model="bsc-seq")
    from_vote, from_vb, from_model = (aggregate(CROWD, start=start, **options) for start in ("vote", "vb", by_vb.model))
    assert list(from_vb) == list(from_model)
    assert from_vb.summary.elbo > from_vote.summary.elbo + 100
    assert evaluate(from_vb, by_vb).f1 > 0.99


@pytest.mark.parametrize("engine", ["vb", "pyro"])
def test_known_tables_are_recovered_better_from_more_data(engine):
    few, many = (table_error(records, engine, 100) for records in (60, 1500))
    assert many < few / 2
    assert many < 0.04


def test_the_worked_example_beats_bsc_seq_on_its_own_data():
    simulation = drifting_crowd(600)
    own = aggregate(simulation.crowd, model=drifting_skill, max_iterations=120, batch_size=100)
    assert (
        evaluate(own, simulation.gold).f1
        > evaluate(aggregate(simulation.crowd, model="bsc-seq"), simulation.gold).f1 + 0.01
    )
    points = own.model.guide.points()
    drift, true_drift = points["last"] - points["first"], simulation.values["last"] - simulation.values["first"]
    assert (np.sign(drift.numpy()) == np.sign(true_drift)).all()


def difficult_records(batch, priors):
    transitions = pyro.sample("transitions", Table(priors.transitions))
    tables = pyro.sample("confusion", Table(priors.confusion))
    tables = torch.stack([tables, torch.full_like(tables, 1 / priors.n_tags)])
    rarity = pyro.param("rarity", priors.tensor(2.0), constraint=torch.distributions.constraints.positive)
    with batch.records:
        difficulty = pyro.sample("difficulty", Beta(1.0, rarity))
    for token, tag in markov_tags(batch, transitions):
        with token.sources:
            guesses = pyro.sample(
                f"guesses_{token}", Bernoulli(difficulty[token.row, 0]), infer={"enumerate": "parallel"}
            )
            token.label = pyro.sample(f"label_{token}", Row(tables, guesses.long(), token.source, tag), obs=token.label)


def test_a_latent_variable_for_each_record_and_a_parameter():
    records, generator = load(CROWD)[:60], np.random.default_rng(0)
    for record in records[:10]:
        names = ["O", "B-PER", "B-LOC", "B-ORG"]
        record["annotations"] = {
            k: generator.choice(names, len(record["tokens"])).tolist() for k in record["annotations"]
        }
    consensus = aggregate(records, model=difficult_records, max_iterations=100, batch_size=20)
    difficulty = consensus.model.guide.points()["difficulty"][:, 0]
    assert difficulty[:10].min() > difficulty[10:].max()
    assert consensus.summary.model == "difficult_records"
    assert set(bayesseq.posterior_checks(consensus, draws=2)) >= {"span agreement"}
    assert len(simulate(records=5, load=consensus.model).gold) == 5


def test_a_program_gives_what_its_name_gives():
    options = {"annotator": "cm", "max_iterations": 5}
    by_name, by_program = (
        aggregate(SMALL, model="bsc-seq", engine="pyro", **options),
        aggregate(SMALL, model=bsc_seq, **options),
    )
    np.testing.assert_allclose(np.vstack(by_program.marginals), np.vstack(by_name.marginals), atol=1e-9)


def with_body(body, before=lambda priors: None):
    def program(batch, priors):
        before(priors)
        answer = annotators.cm(priors)
        for token, tag in markov_tags(batch, pyro.sample("transitions", Table(priors.transitions))):
            if body(token, answer(token, tag)) == "break":
                break

    return program


def forget_to_observe(token, answer):
    with token.sources:
        pyro.sample(f"label_{token}", answer)


def observe(token, answer):
    with token.sources:
        pyro.sample(f"label_{token}", answer, obs=token.label)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (lambda batch: None, r"function of \(batch, priors\)"),
        (lambda batch, priors: None, "has no loop over hidden tags"),
        (lambda batch, priors: list(markov_tags(batch, priors.proportions)), r"one \[tag, tag\] table"),
        (lambda batch, priors: list(markov_tags(batch, torch.eye(2))), "7 tags"),
        (with_body(lambda token, answer: None), "nothing that the model observes depends on the hidden tag"),
        (with_body(forget_to_observe), "nothing that the model observes"),
        (with_body(lambda token, answer: "break" if token.word == 0 else None), "branches on"),
        (with_body(lambda token, answer: "break"), "breaks out"),
        (
            with_body(lambda token, answer: pyro.sample("label", answer, obs=token.label).sum().item()),
            "with token.sources",
        ),
        (with_body(lambda token, answer: pyro.sample("noise", Normal(0.0, 1.0))), "neither observed nor discrete"),
        (with_body(observe, lambda priors: pyro.sample("coin", Bernoulli(0.5))), "discrete and outside the loop"),
    ],
)
def test_a_model_that_does_not_fit_the_interface_is_told_what_is_missing(program, message):
    with pytest.raises(ProgramError, match=message):
        aggregate(SMALL, model=program, max_iterations=1)
    assert not pyro.poutine.runtime._PYRO_STACK


def remembering(remember, weigh):
    def program(batch, priors):
        answer, last = annotators.cm(priors), None
        for token, tag in markov_tags(batch, pyro.sample("transitions", Table(priors.transitions))):
            observe(token, answer(token, tag))
            pyro.factor(f"memory_{token}", 0.0 * tag if last is None else weigh(last, tag).double())
            last = remember(token, tag)

    return program


@pytest.mark.parametrize(
    "program",
    [
        remembering(lambda token, tag: tag, lambda last, tag: -3 * (last != tag)),
        remembering(lambda token, tag: tag, lambda last, tag: (last == 0) & (tag == 5)),
        remembering(lambda token, tag: token.word, lambda last, tag: (last % 2) * (tag > 0)),
    ],
)
def test_a_model_that_carries_something_from_token_to_token_is_refused(program):
    with pytest.raises(ProgramError, match="from one token to the next"):
        aggregate(SMALL, model=program, max_iterations=1)


def test_a_model_that_keeps_state_between_calls_is_refused_unless_that_changes_nothing():
    calls, kept = [], {}

    def annealed(token, answer):
        observe(token, answer.tempered(1 + 1 / len(calls)))

    def sampled_once(priors):
        if not kept:
            kept["bias"] = pyro.sample("bias", Normal(priors.tensor(0.0), 1.0))

    for program in (with_body(annealed, calls.append), with_body(observe, sampled_once)):
        with pytest.raises(ProgramError, match="keeps state between calls"):
            aggregate(SMALL, model=program, max_iterations=1)
    counted, plain = (aggregate(SMALL, model=with_body(observe, f), max_iterations=2) for f in (calls.append, repr))
    assert list(counted) == list(plain)


def test_drawing_needs_the_labels_to_be_assigned():
    with pytest.raises(ProgramError, match=r"token\.label = "):
        simulate(records=2, model=with_body(observe))


def test_an_absent_device_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(bayesseq.BayesseqError, match="finds no such device"):
        aggregate(SMALL, engine="pyro", device="cuda")


def test_on_a_gpu(gpu):
    if gpu == "mps":
        pytest.skip("mps has no double precision")
    assert evaluate(aggregate(CROWD, engine="pyro", device=gpu, max_iterations=60), aggregate(CROWD)).f1 > 0.93


@pytest.mark.parametrize("state", ["a kept value", "a late change", "a late site"])
@pytest.mark.filterwarnings("ignore:Found vars in model")
def test_state_that_two_calls_in_a_row_do_not_show_is_refused_too(state):
    calls, kept = [], {}

    def program(batch, priors):
        calls.append(batch)
        confusion = pyro.sample("confusion", Table(priors.confusion))
        if state == "a kept value":
            confusion = kept.setdefault("confusion", confusion.detach())
        elif len(calls) > 6 and state == "a late change":
            confusion = confusion**2
        elif len(calls) > 6:
            pyro.sample("bias", Normal(priors.tensor(0.0), 1.0))
        for token, tag in markov_tags(batch, pyro.sample("transitions", Table(priors.transitions))):
            with token.sources:
                token.label = pyro.sample(f"label_{token}", Row(confusion, token.source, tag), obs=token.label)

    with pytest.raises(ProgramError, match="keeps state between calls"):
        aggregate(SMALL, model=program, max_iterations=8)
