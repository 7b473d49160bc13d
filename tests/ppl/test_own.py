import json
import shutil
from pathlib import Path

import numpy as np
import pyro
import pytest
import torch
from pyro.distributions import Bernoulli, Beta, HalfCauchy, Normal

from bayesseq import InputError, Model, ProgramError, UsageError, aggregate, simulate, to_pyro
from bayesseq.models import annotators
from bayesseq.models.auto import auto
from bayesseq.models.bsc_seq import bsc_seq
from bayesseq.ppl import Row, Table, markov_tags
from tests.helpers import CROWD, FIXTURES, ROOT, dump, load

SEEN, NEW = load(CROWD)[:60], load(CROWD)[60:90]
BRIEF = {"max_iterations": 8}


def chances(consensus):
    return np.array([span["probability"] for record in consensus for span in record["spans"]])


def with_a_new_source(records):
    return [each | {"annotations": {**each["annotations"], "new": ["O"] * len(each["tokens"])}} for each in records]


@pytest.mark.parametrize(("program", "annotator"), [(bsc_seq, None), (bsc_seq, "cv"), (auto, None)])
def test_a_saved_program_labels_as_the_fitted_one_did(program, annotator, tmp_path):
    fitted = aggregate(SEEN, model=program, annotator=annotator, **BRIEF)
    fitted.model.save(tmp_path / "model")
    assert {path.name for path in (tmp_path / "model").iterdir()} == {"manifest.json", "arrays.safetensors"}
    Model.load(tmp_path / "model").save(tmp_path / "again")
    loaded = aggregate(SEEN, load=tmp_path / "again", model=program)
    assert loaded.tags == fitted.tags
    np.testing.assert_allclose(chances(loaded), chances(fitted), atol=1e-4)
    new = with_a_new_source(NEW)
    assert list(aggregate(new, load=tmp_path / "again", model=program)) == list(aggregate(new, load=fitted.model))


def test_on_new_words_it_agrees_with_the_named_model_of_the_same_fit():
    own, named = (aggregate(SEEN, model=model, engine="pyro", **BRIEF).model for model in (bsc_seq, "bsc-seq"))
    new = [each | {"tokens": ["Unheard", *each["tokens"][1:]]} for each in NEW]
    found, expected = aggregate(new, load=own), aggregate(new, load=named)
    assert found.tags == expected.tags
    np.testing.assert_allclose(chances(found), chances(expected), atol=1e-4)


def test_what_belongs_to_single_records_falls_back_to_its_prior(tmp_path):
    layer, seen = torch.nn.Linear(1, 1).double(), {}

    def mixed(batch, priors):
        transitions = pyro.sample("transitions", Table(priors.transitions))
        careful = pyro.sample("confusion", Table(priors.confusion))
        tables = torch.stack([careful, torch.full_like(careful, 1 / priors.n_tags)])
        with batch.records:
            seen["plated"] = pyro.sample("plated", Beta(priors.tensor(1.0), 19.0))
        seen["sized"] = pyro.sample("sized", Normal(priors.tensor(0.5), 1.0).expand([batch.size]).to_event(1))
        seen["spread"] = pyro.sample("spread", HalfCauchy(priors.tensor(1.0)))
        seen["skill"] = pyro.param("skill", priors.tensor(np.zeros(priors.n_sources)))
        seen["shift"] = pyro.module("layer", layer)(priors.tensor([1.0]))
        for token, tag in markov_tags(batch, transitions):
            with token.sources:
                odds = seen["plated"][token.row, 0].logit() + seen["spread"] * seen["sized"][token.record]
                chance = Bernoulli(logits=odds + seen["skill"][token.source] + seen["shift"])
                guesses = pyro.sample(f"guesses_{token}", chance, infer={"enumerate": "parallel"}).long()
                token.label = pyro.sample(f"label_{token}", Row(tables, guesses, token.source, tag), obs=token.label)

    aggregate(SEEN[:30], model=mixed, **BRIEF).model.save(tmp_path / "model")
    fitted = {name: value.detach().clone() for name, value in seen.items()}
    assert fitted["plated"].std() > 0 < fitted["sized"].std()
    layer.reset_parameters()
    aggregate(with_a_new_source(NEW), load=tmp_path / "model", model=mixed)
    assert seen["plated"].flatten().tolist() == pytest.approx([0.05] * 30)
    assert seen["sized"].tolist() == [0.5] * 30
    assert seen["skill"].tolist() == [*fitted["skill"].tolist(), 0]
    assert (seen["spread"].item(), seen["shift"].item()) == (fitted["spread"].item(), fitted["shift"].item())


def test_a_saved_program_needs_its_own_code_again():
    folder = FIXTURES / "model-v5"
    with pytest.raises(UsageError, match=r"--model FILE\.py:bsc_seq"):
        aggregate(NEW, load=folder)
    with pytest.raises(UsageError, match='fitted with "bsc_seq", not "auto"'):
        aggregate(NEW, load=folder, model=auto)
    with pytest.raises(UsageError, match="--model cannot apply"):
        aggregate(NEW, load=FIXTURES / "model-v1", model=auto)

    def edited(batch, priors, annotator):
        bsc_seq(batch, priors, annotators.cm)

    edited.__name__ = "bsc_seq"
    with pytest.raises(ProgramError, match=r'not the one that was fitted.*"confusion"'):
        aggregate(NEW, load=folder, model=edited)
    for use in (lambda: simulate(load=folder), lambda: to_pyro(Model.load(folder))):
        with pytest.raises(UsageError, match="can only label"):
            use()


def test_format_version_5_still_opens():
    expected = load(FIXTURES / "model-v5.jsonl")
    found = aggregate(FIXTURES / "model-v1-input.jsonl", load=FIXTURES / "model-v5", model=bsc_seq)
    assert [each["spans"] for each in found] == [[pytest.approx(span) for span in each["spans"]] for each in expected]
    assert json.loads((FIXTURES / "model-v5" / "manifest.json").read_text())["format_version"] == 5


def test_the_command_fits_saves_and_applies_a_program_in_a_file(run):
    Path("code").mkdir()
    shutil.copy(ROOT / "models" / "drifting_skill.py", "code/neighbour.py")
    Path("code/mine.py").write_text("from neighbour import drifting_skill as mine\n")
    options = ["--model", "code/mine.py:mine"]
    run("aggregate", dump("seen.jsonl", SEEN), *options, "--max-iterations", 5, "--save", "model")
    result = run("aggregate", dump("new.jsonl", NEW), *options, "--load", "model", "--report", "report.html")
    assert "drifting_skill, loaded and not refitted" in result.stderr
    assert sum(len(record["spans"]) for record in load("consensus.jsonl")) > 20
    assert "would overwrite the input" in run("aggregate", "new.jsonl", *options, "-o", "code/mine.py", status=1).stderr


def test_a_program_may_import_its_neighbour_when_it_runs(tmp_path):
    shutil.copy(ROOT / "models" / "ibcc.py", tmp_path / "late_neighbour.py")
    code = "def mine(batch, priors):\n    from late_neighbour import ibcc\n    ibcc(batch, priors)\n"
    (tmp_path / "mine.py").write_text(code)
    assert chances(aggregate(SEEN, model=f"{tmp_path / 'mine.py'}:mine", max_iterations=1)).size > 40


@pytest.mark.parametrize(
    ("code", "name", "error", "message"),
    [
        (None, ":f", InputError, "no such file"),
        ("def g(batch, priors): pass", ":f", UsageError, 'no function "f".*"g"'),
        ("def g(batch, priors): pass", "", UsageError, r'mine\.py:NAME, with one of "g"'),
        ("\n1 / 0", ":f", ProgramError, r"mine\.py, line 2: .*ZeroDivisionError"),
        ("def f(:", ":f", ProgramError, "SyntaxError.*line 1"),
        ("def f(): pass", ":f", ProgramError, r"function of \(batch, priors\)"),
    ],
)
def test_a_file_that_gives_no_program_is_a_clear_error(code, name, error, message, tmp_path):
    if code:
        (tmp_path / "mine.py").write_text(code)
    with pytest.raises(error, match=message):
        aggregate(SEEN, model=f"{tmp_path / 'mine.py'}{name}")
