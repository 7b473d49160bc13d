"""The Pyro engine beside the VB engine, and the worked example.

python -m tests.benchmarks.pyro_engine
"""

import tempfile
from pathlib import Path

import numpy as np

import bayesseq
from bayesseq.models.drifting_skill import drifting_skill
from bayesseq.ppl import invented
from tests.benchmarks.common import NER, command, header, row
from tests.helpers import MODELS, load


def table_error(records, engine, steps=None):
    """The total variation distance between fitted and true source tables, over rows weighted by their use."""
    simulation = bayesseq.simulate(records=records, sources=5, labels_per_record=4, types="A,B")
    consensus = bayesseq.aggregate(simulation.crowd, model="bsc-seq", engine=engine, max_iterations=steps)
    tags, sources = consensus.corpus.schema.tags, simulation.sources
    fitted = bayesseq.to_pyro(consensus).guide.sites["sequence"].mean().numpy()
    use = np.zeros(fitted.shape[:-1])
    for record, gold in zip(simulation.crowd, simulation.gold, strict=True):
        for source, labels in record["annotations"].items():
            for previous, tag in zip(["O", *labels], gold["tags"], strict=False):
                use[sources.index(source), tags.index(previous), tags.index(tag)] += 1
    return float(np.average(abs(fitted - simulation.values["sequence"]).sum(-1) / 2, weights=use))


def drifting_crowd(records, seed=0):
    """Six careful simulated sources, of which three tire and three warm up. Inattentive, they answer at random."""
    habit = np.tile(invented.transitions(3)[:, None], (6, 1, 1, 1))
    values = {"first": [8, -8] * 3, "last": [-8, 8] * 3, "habit": habit}
    return bayesseq.simulate(
        records=records, sources=6, mix={"careful": 1}, model=drifting_skill, values=values, seed=seed
    )


def main():
    first = load(NER.crowd)[:500]
    header("first 500 records", *MODELS)
    fits = [[bayesseq.aggregate(first, model=model, engine=engine) for engine in ("pyro", "vb")] for model in MODELS]
    row("strict F1 between the engines", *(100 * bayesseq.evaluate(*both).f1 for both in fits))

    header("`bsc-seq` on all of `ner-crowd`", "F1", "s", "peak MB")
    with tempfile.TemporaryDirectory() as scratch:
        for engine in ("vb", "pyro"):
            output = Path(scratch) / "out"
            seconds, megabytes = command(
                "aggregate", NER.crowd, "--model", "bsc-seq", "--engine", engine, "-q", "-o", output
            )
            row(f"`--engine {engine}`", NER.f1(output), seconds, round(megabytes))

    sizes = (100, 1000, 10_000)
    header("error of the tables, records", *sizes)
    for engine in ("vb", "pyro"):
        row(engine, *(f"{table_error(size, engine):.3f}" for size in sizes))

    simulation = drifting_crowd(2000)
    header("strict F1", "simulated drift", "`ner-crowd`")
    for name, options in {
        "`bsc-seq`, VB": {"model": "bsc-seq"},
        "`bsc-seq`, Pyro": {"model": "bsc-seq", "engine": "pyro"},
        "`drifting_skill`": {"model": drifting_skill},
    }.items():
        own = bayesseq.evaluate(bayesseq.aggregate(simulation.crowd, **options), simulation.gold)
        row(name, 100 * own.f1, NER.f1(bayesseq.aggregate(NER.crowd, **options)))

    header("posterior check on `ner-crowd`", "observed", "simulated by `bsc-seq`", "by `ibcc`")
    checks = [bayesseq.posterior_checks(bayesseq.aggregate(NER.crowd, model=model)) for model in ("bsc-seq", "ibcc")]
    for name, check in checks[0].items():
        row(name, f"{check.observed:.3f}", *("{:.3f} to {:.3f}".format(*each[name].interval) for each in checks))


if __name__ == "__main__":
    main()
