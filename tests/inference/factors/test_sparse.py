"""The tables for very many sources and tags, against the dense ones."""

import json

import numpy as np
import pytest
from scipy.special import digamma, gammaln

from bayesseq import aggregate, evaluate, to_pyro
from bayesseq.dataset import blocks
from bayesseq.inference.auto import start
from bayesseq.inference.factors import cell_counts, sources
from bayesseq.kernels.gamma import digamma_and_log_gamma
from tests.helpers import CROWD, FIXTURES, GOLD, VARIANTS, load, ragged_crowd, relabelled


@pytest.mark.parametrize("other_tag_set", [False, True])
@pytest.mark.parametrize(("model", "annotator"), VARIANTS)
def test_with_nothing_pruned_they_give_the_dense_fit(model, annotator, other_tag_set, monkeypatch):
    records, gold = ragged_crowd(1, 30, 6)
    records = relabelled(records, "k", {"A": "X"}) if other_tag_set else records
    options = {"model": model, "annotator": annotator, "gold": gold, "types": "A,B", "tolerance": 0}
    dense = aggregate(records, **options)
    monkeypatch.setattr(sources, "DENSE_ENTRIES", 0)
    monkeypatch.setattr(cell_counts, "LEAST_COUNT", 1e-300)
    monkeypatch.setattr(start, "_NEGLIGIBLE", 0)
    sparse = aggregate(records, **options)
    assert sparse.model.history.elbo == pytest.approx(dense.model.history.elbo, abs=1e-8)
    np.testing.assert_allclose(np.vstack(sparse.marginals), np.vstack(dense.marginals), atol=1e-9)


def test_pruned_counts_label_as_well_and_are_saved_sparse(monkeypatch, tmp_path):
    dense = aggregate(CROWD)
    monkeypatch.setattr(sources, "DENSE_ENTRIES", 0)
    sparse = aggregate(CROWD)
    monkeypatch.undo()
    counts = sparse.model.learned["sequence.counts"]
    assert counts.nnz < 0.7 * np.prod(counts.shape)
    assert evaluate(sparse, dense).f1 > 0.995
    sparse.model.save(tmp_path / "model")
    assert list(aggregate(CROWD, load=tmp_path / "model")) == list(sparse)
    assert to_pyro(sparse).guide.sites.keys() == to_pyro(dense).guide.sites.keys()


def test_a_saved_model_of_version_3_opens_and_takes_a_new_source():
    assert json.loads((FIXTURES / "model-v3" / "manifest.json").read_bytes())["format_version"] == 3
    records = [
        r | {"annotations": {k.replace("careful-1", "new"): v for k, v in r["annotations"].items()}}
        for r in load(CROWD)
    ]
    assert evaluate(aggregate(records, load=FIXTURES / "model-v3"), GOLD).f1 > 0.85


def test_digamma_and_log_gamma_are_scipys():
    values = np.append(10 ** np.random.default_rng(0).uniform(-7, 11, 20_000), 0)
    found, total = digamma_and_log_gamma(values)
    np.testing.assert_allclose(found, digamma(values), rtol=1e-13, atol=1e-13)
    assert total == pytest.approx(gammaln(values[:-1]).sum(), rel=1e-13)
    assert [digamma_and_log_gamma(x)[1] for x in values[:200, None]] == pytest.approx(
        gammaln(values[:200]), rel=1e-12, abs=1e-12
    )


@pytest.mark.parametrize("model", ["auto", "bsc-seq"])
def test_the_number_of_threads_changes_no_bit(model, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_SCORES", 500)
    one, three = (list(aggregate(CROWD, model=model, threads=n).records(probabilities=True)) for n in (1, 3))
    assert one == three
