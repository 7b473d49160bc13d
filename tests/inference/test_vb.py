import itertools

import numpy as np
import pytest
from scipy.special import digamma
from scipy.stats import dirichlet

import bayesseq
from bayesseq.dataset import blocks
from bayesseq.inference import vb
from bayesseq.inference.dirichlet import Dirichlets
from bayesseq.inference.model import fit
from bayesseq.inference.priors import Priors, confusion_prior, sequence_prior
from bayesseq.inference.recipe import BSC_SEQ, IBCC
from bayesseq.inference.registry import make_settings
from bayesseq.kernels.rows import spelled_out
from tests import oracle
from tests.helpers import CROWD, VARIANTS, dataset_of, load, ragged_crowd, relabelled


@pytest.mark.parametrize(("model", "annotator"), VARIANTS[1:])
@pytest.mark.parametrize("case", ["sample", "ragged", "other tag set"])
def test_the_elbo_never_falls(model, annotator, case):
    records, gold = (load(CROWD)[:60], ()) if case == "sample" else ragged_crowd(1, 30, 7)
    if case == "other tag set":
        data = dataset_of(relabelled(records, "k", {"A": "x", "B": "x"}), gold, ["A", "B"])
    else:
        data = dataset_of(records, gold)
    history = fit(data, make_settings(model, annotator=annotator, max_iterations=30, tolerance=0)).history
    assert (history.iterations, history.stopped) == (30, "iteration limit")
    assert np.diff(history.elbo).min() > -1e-9
    assert history.elbo[-1] > history.elbo[0]


def test_the_reason_for_stopping_is_true():
    data = dataset_of(CROWD)
    assert fit(data, make_settings("bsc-seq", max_iterations=2)).history.stopped == "iteration limit"
    history = fit(data, make_settings("bsc-seq", max_iterations=500, tolerance=1e-5)).history
    gains = np.diff(history.elbo) / data.census.tokens
    assert history.stopped == "converged"
    assert gains[-1] < 1e-5 <= gains[:-1].min()
    falling = vb.History([-10.0])
    assert not falling.record(-11.0, 1e-3)
    assert falling.stopped == "bound fell"


@pytest.mark.parametrize("seed", range(4))
def test_one_iteration_of_bsc_seq_equals_dense_enumeration(seed):
    records, gold = ragged_crowd(seed)
    data = dataset_of(records, gold)
    schema, priors = data.schema, Priors(2, 3, 1.5, 0.7, 0.4)
    n, number = schema.n_tags, {tag: i for i, tag in enumerate(schema.tags)}
    legal = np.array([[oracle.is_legal(a, b) for b in range(n)] for a in range(n)])
    previous, given = np.divmod(np.arange(n * n), n)
    table = sequence_prior(confusion_prior(priors, schema, schema.uses[0]), previous, given).reshape(n, n, n)
    prior = dict.fromkeys(schema.sources, table)
    prior |= {"steps": (0.7 * legal)[:, :, None], "words": np.full((1, len(data.vocabulary), n), 0.4)}

    def judgements(record, i):
        yield "words", 0, data.vocabulary.index(record["tokens"][i])
        for name, tags in record["annotations"].items():
            if tags[i] is not None:
                yield name, number[(tags[i - 1] if i else None) or "O"], number[tags[i]]

    def step(posterior):
        logs = {
            k: np.where(a > 0, digamma(a) - digamma(a.sum(axis=1, keepdims=True)), -np.inf)
            for k, a in posterior.items()
        }
        following, log_z = {k: a.copy() for k, a in prior.items()}, 0
        for record in records:
            length = len(record["tokens"])
            scores = np.array([sum(logs[k][a, b] for k, a, b in judgements(record, i)) for i in range(length)])
            for i, tag in enumerate(next((g["tags"] for g in gold if g["id"] == record["id"]), [])):
                if tag is not None:
                    scores[i, np.arange(n) != number[tag]] = -np.inf
            record_log_z, paths = oracle.posterior(scores, logs["steps"][:, :, 0])
            log_z += record_log_z
            following["steps"][:, :, 0] += oracle.step_counts(paths, n)
            for i, row in enumerate(oracle.marginals(paths, length, n)):
                for k, a, b in judgements(record, i):
                    following[k][a, b] += row
        return log_z, following

    first, posterior = step(prior)
    assembly = BSC_SEQ.assemble(data, BSC_SEQ.settings(priors=priors))
    assert assembly.collect() == pytest.approx(first, abs=1e-9)
    assembly.update()
    assert assembly.collect() == pytest.approx(step(posterior)[0], abs=1e-9)


def test_the_kl_of_stored_outcomes_is_that_of_the_whole_dirichlet():
    prior, counts = np.array([2.0, 0.5, 3.0, 1.0]), np.array([4.0, 1.5, 0, 0])
    stored = Dirichlets(prior[:2, None], prior_total=np.array([[prior.sum()]]))
    stored.set_counts(counts[:2, None])
    posterior, point = prior + counts, np.full(4, 0.25)
    log_norm = dirichlet(prior).logpdf(point) - (prior - 1) @ np.log(point)
    cross = log_norm + (prior - 1) @ (digamma(posterior) - digamma(posterior.sum()))
    assert stored.kl() == pytest.approx(-dirichlet(posterior).entropy() - cross)


def test_the_seq_prior_moves_illegal_mass_as_published():
    schema = dataset_of(ragged_crowd(0)[0]).schema
    confusion = confusion_prior(Priors(errors=4, accuracy=2, begin=3), schema, schema.uses[0])
    assert confusion[:, 0].tolist() == [6, 1, 1, 1, 1]
    assert confusion[:, 1].tolist() == [1, 18, 1, 1, 1]
    true_inside_a = [
        sequence_prior(confusion, np.full(5, previous), np.arange(5))[:, 2].tolist() for previous in (0, 1, 4)
    ]
    assert true_inside_a == [[1, 7, 0, 2, 0], [1, 1, 7, 1, 0], [1, 1, 0, 1, 7]]


def test_a_table_stores_only_the_rows_that_occur():
    records = [{"tokens": ["a", "b"], "annotations": {f"s{i}": [f"B-T{i}", "O"]}} for i in range(50)]
    assert len(bayesseq.aggregate(records).model.learned["sequence.rows"]) == 50 * 3


def test_the_size_of_blocks_changes_nothing(monkeypatch):
    records, gold = ragged_crowd(2, 40, 9)
    whole = bayesseq.aggregate(records, gold=gold)
    monkeypatch.setattr(blocks, "_block_tokens", lambda corpus: 8)
    cut = bayesseq.aggregate(records, gold=gold)
    assert len(cut.decoder.layout.blocks) > 10
    assert cut.tags == whole.tags
    np.testing.assert_allclose(np.vstack(cut.marginals), np.vstack(whole.marginals), atol=1e-10)


@pytest.mark.parametrize("annotator", ["acc", "cv", "cm", "spam"])
def test_known_accuracies_are_recovered(annotator):
    generator = np.random.default_rng(0)
    accuracies, names = [0.95, 0.85, 0.7, 0.6, 0.5], np.array(["O", "B-A", "B-B", "B-C"])
    truth = generator.integers(4, size=6000)
    given = [
        np.where(generator.random(6000) < a, truth, (truth + generator.integers(1, 4, 6000)) % 4) for a in accuracies
    ]
    record = {"tokens": ["w"] * 6000, "annotations": {f"s{k}": names[tags].tolist() for k, tags in enumerate(given)}}
    assembly, _ = IBCC.fit(dataset_of([record]), IBCC.settings(annotator=annotator))
    cells, used = assembly.data.cells, [0, 1, 3, 5]
    scores = spelled_out(assembly.evidence[0].parts[0][1].terms(), len(cells), 7)
    for (source, accuracy), tag in itertools.product(enumerate(accuracies), used):
        cell = np.flatnonzero((cells.source == source) & (cells.tag == tag))[0]
        assert np.exp(scores[cell, tag]) == pytest.approx(accuracy, abs=0.05)
