"""The programs against the kernels. On the Pyro side the tags are summed by Pyro's own enumeration."""

import numpy as np
import pyro
import pytest
import torch
from pyro import poutine
from pyro.infer import Predictive, TraceEnum_ELBO
from scipy.stats import dirichlet

import bayesseq
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.factors.source_tables import SourceTable
from bayesseq.inference.factors.sources import Sources
from bayesseq.inference.sweep import all_scores
from bayesseq.ppl import sum_out_tags
from bayesseq.ppl.priors import to_dense
from tests.helpers import CROWD, VARIANTS, load, ragged_crowd, relabelled

CASES = [(*variant, False) for variant in VARIANTS] + [("mv", None, True)]
CASES += [("bsc-seq", annotator, True) for annotator in ("seq", "cv", "spam")]


def fitted(model, annotator, other_tag_set, **options):
    records, gold = ragged_crowd(5, n_records=7)
    records.append({"id": "unread", "tokens": ["u", "v"]})
    records.append({"id": "skipped", "tokens": ["u", "v"], "annotations": {"k": [None, "B-A"]}})
    if other_tag_set:
        records = relabelled([{"annotations": {}} | r for r in records], "k", {"A": "x", "B": "x"})
    consensus = bayesseq.aggregate(records, model=model, annotator=annotator, gold=gold, types="A,B", **options)
    assert consensus.corpus.schema.foreign.any() == other_tag_set
    return consensus


def enumerated_log_joint(model, batch):
    return -TraceEnum_ELBO(max_plate_nesting=2, strict_enumeration_warning=False).loss(model, lambda batch: None, batch)


def kernels_at(consensus, fit, values):
    """The kernels' parts with each table's logs fixed, and the log prior density of those tables."""
    assembly = consensus.model.assemble(Dataset.holding(fit.corpus.labelled()))
    log_prior = 0
    for name, value in values.items():
        table = assembly.tables()["transitions" if name == "proportions" else name]
        numbered = {
            f"{'transitions' if name == 'proportions' else name}.counts": 1.0
            + np.arange(table.prior.size).reshape(table.prior.shape)
        }
        if isinstance(table, SourceTable):
            numbered[f"{name}.rows"] = table.rows
        places = to_dense(name, numbered, value).numpy().astype(int)
        logs = np.empty(table.prior.size)
        logs[places[places > 0] - 1] = value.log().numpy()[places > 0]
        table.expected_log = logs.reshape(table.prior.shape)
        rows = (tensor.reshape(-1, value.shape[-1]).numpy() for tensor in (fit.guide.sites[name].prior, value))
        log_prior += sum(dirichlet(a[a > 0]).logpdf(p[a > 0]) for a, p in zip(*rows, strict=True))
    if isinstance(assembly.evidence[0], Sources):
        assembly.evidence[0].refresh()
    return assembly, log_prior


@pytest.mark.parametrize(("model", "annotator", "other_tag_set"), CASES)
def test_the_log_joint_equals_the_kernels(model, annotator, other_tag_set):
    consensus = fitted(model, annotator, other_tag_set)
    fit = bayesseq.to_pyro(consensus)
    batch = fit.batch()
    torch.manual_seed(0)
    values = fit.guide(batch)
    assembly, log_prior = kernels_at(consensus, fit, values)
    at_values = poutine.condition(fit.model, values)

    expected = assembly.collect() + log_prior
    assert enumerated_log_joint(at_values, batch) == pytest.approx(expected, abs=1e-8)
    assert float(poutine.trace(sum_out_tags(at_values)).get_trace(batch).log_prob_sum()) == pytest.approx(
        expected, abs=1e-8
    )

    names, corpus = consensus.corpus.schema.tags, assembly.data.whole().corpus
    paths = [[names.index(tag) for tag in record["tags"]] for record in consensus if record["id"] != "unread"]
    path, previous = np.concatenate(paths), np.concatenate([[0, *tags[:-1]] for tags in paths])
    weight = all_scores(assembly.data.whole(), assembly.evidence)[np.arange(corpus.n_tokens), path].sum()
    weight += assembly.transitions.steps()[previous, path].sum()
    tags = {f"tag_{t}": column[:, None] for t, column in enumerate(batch.padded(torch.tensor(path)).T)}
    assert enumerated_log_joint(poutine.condition(at_values, tags), batch) == pytest.approx(
        weight + log_prior, abs=1e-8
    )


# Pyro judges dependence by the order of sites alone, and so suspects that tags depend on earlier spam switches.
@pytest.mark.filterwarnings("ignore:.*possibly invalid dependency")
@pytest.mark.parametrize(("model", "annotator", "other_tag_set"), CASES)
def test_the_elbo_under_the_vb_guide_equals_the_vb_engines(model, annotator, other_tag_set):
    # At VB's fixed point the drawn tables cancel out of the ELBO, so one draw gives it exactly.
    consensus = fitted(model, annotator, other_tag_set, max_iterations=400, tolerance=0)
    fit = bayesseq.to_pyro(consensus)
    torch.manual_seed(0)
    elbo = -TraceEnum_ELBO(max_plate_nesting=2).loss(fit.model, fit.guide_with_tags, fit.batch())
    assert elbo == pytest.approx(consensus.summary.elbo, abs=1e-8)


@pytest.mark.parametrize(("model", "annotator"), [("auto", "seq"), ("bsc-seq", "seq"), ("ibcc", "spam"), ("mv", None)])
def test_pyros_tools_work_on_a_vb_fit(model, annotator):
    fit = bayesseq.to_pyro(bayesseq.aggregate(load(CROWD)[:50], model=model, annotator=annotator))
    batch = fit.batch([0, 1, 2])
    for guide in (fit.guide, fit.guide_with_tags):
        draws = Predictive(fit.model, guide=guide, num_samples=4)(batch if guide != fit.guide else batch.blank())
        assert draws["label_0"].shape == (4, 3, 4)
    graph = pyro.render_model(fit.model, model_args=(batch,)).source
    assert "tag_0 -> label_0" in graph


def test_drawn_labels_follow_the_sources_own_previous_label():
    fit = bayesseq.to_pyro(bayesseq.aggregate(CROWD, model="bsc-seq"))
    torch.manual_seed(0)
    trace = poutine.trace(poutine.uncondition(fit.model)).get_trace(fit.batch())
    before, label = (trace.nodes[name]["value"] for name in ("label_0", "label_1"))
    inside = (label > 0) & (label % 2 == 0)
    assert inside.any()
    assert ((before + 1) // 2 == label // 2)[inside].all()
