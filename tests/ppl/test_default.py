"""The default model as a program that a user copies and changes."""

import runpy

import pytest
import torch
from pyro import poutine

from bayesseq import aggregate, evaluate, simulate, to_pyro
from bayesseq.inference.auto.vote import Vote
from bayesseq.inference.sweep import all_scores
from bayesseq.models import legacy
from bayesseq.models.auto import span_vote
from bayesseq.ppl import sum_out_tags
from tests.helpers import CROWD, FIXTURES, GOLD, ROOT, ragged_crowd, relabelled

STEPS = {"max_iterations": 20, "batch_size": 100}


def copy_of_the_default(folder, old="", new=""):
    source = (ROOT / "models" / "auto.py").read_text()
    assert old in source
    (folder / "mine.py").write_text(source.replace(old, new))
    return runpy.run_path(str(folder / "mine.py"))["auto"]


def test_a_copy_has_the_priors_and_the_result_of_the_fast_fit(tmp_path):
    fast, own = aggregate(CROWD), aggregate(CROWD, model=copy_of_the_default(tmp_path), **STEPS)
    tables = to_pyro(fast).guide.tables()
    assert tables.keys() == own.model.guide.tables().keys()
    for name, table in own.model.guide.tables().items():
        torch.testing.assert_close(table.prior, tables[name].prior)
    assert evaluate(own, fast).f1 > 0.99
    assert own.tags == aggregate(CROWD, engine="pyro", **STEPS).tags


def test_a_change_to_the_copy_changes_the_result(tmp_path):
    changed = copy_of_the_default(tmp_path, "vote[token.row, token.position, tag]", "-1e4 * (tag > 4)")
    spans = aggregate(CROWD, model=changed, **STEPS).summary.spans
    assert spans["PER"] == 0 < min(spans["LOC"], spans["ORG"])


@pytest.mark.parametrize("seed", range(3))
def test_its_vote_is_the_kernels_with_gaps_scores_and_another_tag_set(seed):
    records = relabelled(ragged_crowd(seed, 20, 6)[0], "k", {"A": "x"})
    scored = [{"start": 0, "end": 2, "label": "B", "score": 0.3}]
    records.append({"tokens": list("uvw"), "annotations": {"l": scored, "m": [[1, 3, "B"]]}})
    consensus = aggregate(records, types="A,B")
    fit, decoder = to_pyro(consensus), consensus.decoder
    batch, expected = fit.batch(), torch.tensor(all_scores(decoder.layout, [Vote(decoder.trust)]))
    is_token = batch.padded(torch.ones(len(expected), dtype=torch.bool))
    torch.testing.assert_close(span_vote(batch, fit.priors)[is_token], expected)


def test_a_copy_of_the_earlier_program_still_runs():
    assert evaluate(aggregate(CROWD, model=legacy.auto, **STEPS), GOLD).f1 > 0.9
    for model in (FIXTURES / "model-v4", FIXTURES / "model-v1-auto"):
        fit = to_pyro(aggregate(simulate(load=model, records=20).crowd, load=model))
        trace = poutine.trace(sum_out_tags(legacy.auto)).get_trace(fit.batch(), fit.priors)
        assert trace.log_prob_sum().isfinite()


@pytest.mark.parametrize("name", ["model-v1-auto", "model-v4"])
def test_a_crowd_is_drawn_from_a_saved_default(name):
    drawn = simulate(load=FIXTURES / name, records=200)
    assert evaluate(aggregate(drawn.crowd), drawn.gold).f1 > 0.5
