"""`simulate`: a crowd and its gold, drawn from a Pyro program."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from pyro import poutine
from pyro.poutine.util import prune_subsample_sites
from torch import Tensor

from bayesseq import models
from bayesseq.api.fitting import bind
from bayesseq.api.to_pyro import to_pyro
from bayesseq.core.arrays import Floats, Ints, offsets_of
from bayesseq.core.schema import make_schema
from bayesseq.core.tags import read_tags, tag_names, write_tags
from bayesseq.inference.model import Model
from bayesseq.inference.priors import Priors
from bayesseq.ppl import invented
from bayesseq.ppl.batch import Batch, drawn, drawn_labels
from bayesseq.ppl.priors import PriorTables
from bayesseq.support import progress
from bayesseq.support.devices import pick_float64_device, seeded
from bayesseq.support.errors import ArgumentError, UsageError, quote
from bayesseq.support.notes import Notes
from bayesseq.support.options import as_dict, as_names, choose, number, whole_number

MIX = {"careful": 0.4, "careless": 0.3, "boundary": 0.2, "spammer": 0.1}
_CHUNK_TOKENS = 200_000
_CHUNK_CHOICES = 5_000_000


@dataclass(frozen=True)
class Simulation:
    """Simulated records, and the truth behind them."""

    crowd: list[dict[str, Any]]
    gold: list[dict[str, Any]]
    sources: tuple[str, ...]
    values: dict[str, np.ndarray]
    """Each latent variable that all the records share, by the name of its site."""


@dataclass(frozen=True)
class _World:
    program: Callable[[Batch], Any]
    priors: PriorTables
    values: dict[str, Tensor]
    vocabulary: Sequence[str]
    workloads: Floats
    length: float
    labels_per_record: int


def simulate(
    *,
    records: int = 1000,
    sources: int | None = None,
    labels_per_record: int | None = None,
    mix: Mapping[str, float] | None = None,
    types: Sequence[str] | str | None = None,
    length: int | None = None,
    load: Model | str | os.PathLike[str] | None = None,
    model: Callable[..., Any] | None = None,
    values: Mapping[str, Any] | None = None,
    device: str = "auto",
    seed: int = 0,
) -> Simulation:
    """Draw a crowd and its gold. With one seed, the gold is the same for any `labels_per_record`.

    Args:
        records: How many to draw.
        sources: How many there are; 10 by default.
        labels_per_record: How many sources answer each record; by default 3, or the loaded model's mean.
        mix: The shares of "careful", "careless", "boundary" and "spammer" sources.
        types: The span types; by default LOC, ORG and PER.
        length: The mean number of tokens a record; by default 15, or the loaded model's mean.
        load: A fitted model, or its folder, whose sources, words and types to use in place of invented ones.
        model: A Pyro program to draw from in place of BSC-seq.
        values: Values for the program's sites. The others are invented, or drawn from their priors.
        device: Where torch runs.
        seed: Of everything random.
    """
    records, seed = whole_number("--records", records), whole_number("--seed", seed, 0)
    if load is None:
        world = _invented_world(sources, mix, types, model, device)
    elif any(option is not None for option in (sources, mix, types, model)):
        raise UsageError("a loaded model brings its own sources and types. Drop --sources, --mix and --types.")
    else:
        world = _fitted_world(load if isinstance(load, Model) else Model.load(load), device)
    for name, value in as_dict("values", values, '{"transitions": table}').items():
        try:
            world.values[name] = world.priors.tensor(value)
        except (TypeError, ValueError):
            raise ArgumentError(f"the value of {quote(name)} is {quote(value)}. Give an array of numbers.") from None
    labels = (
        world.labels_per_record if labels_per_record is None else whole_number("--labels-per-record", labels_per_record)
    )
    if labels > len(world.workloads):
        raise UsageError(f"{labels} labels a record need as many sources, and there are {len(world.workloads)}.")
    mean_length = world.length if length is None else whole_number("--length", length)

    with torch.no_grad():
        pairs = progress.track(_draw(world, records, labels, mean_length, seed), "Simulating", records)
        crowd, gold = map(list, zip(*pairs, strict=True))
    shared = {name: value.cpu().numpy() for name, value in world.values.items()}
    return Simulation(crowd, gold, world.priors.schema.sources, shared)


def _invented_world(
    sources: int | None,
    mix: Mapping[str, float] | None,
    types: Sequence[str] | str | None,
    model: Callable[..., Any] | None,
    device: str,
) -> _World:
    kinds = _apportion(MIX if mix is None else mix, 10 if sources is None else whole_number("--sources", sources))
    names = {f"{kind}-{k + 1}": kind for kind, count in kinds.items() for k in range(count)}
    types = ["LOC", "ORG", "PER"] if types is None else as_names("types", types)
    schema = make_schema({name: set() for name in names}, set(), types, Notes())
    n_types = len(schema.types)
    vocabulary, words = invented.language(n_types)
    priors = PriorTables(
        Priors(), schema, len(vocabulary), np.zeros((len(names), 0, n_types)), pick_float64_device(device)
    )
    sequence = torch.empty_like(priors.sequence)
    tables = {kind: priors.tensor(invented.source_table(invented.KINDS[kind], n_types)) for kind in kinds}
    for k, name in enumerate(schema.sources):
        sequence[k] = tables[names[name]]
    values = {"transitions": priors.tensor(invented.transitions(n_types)), "words": priors.tensor(words)}
    values["sequence"] = sequence
    program = partial(models.program("bsc-seq") if model is None else bind(model, None), priors=priors)
    return _World(program, priors, values, vocabulary, np.ones(len(names)), 15, min(3, len(names)))


def _apportion(mix: Mapping[str, float], total: int) -> dict[str, int]:
    """Whole numbers in these proportions, by largest remainder."""
    shares = {
        choose("kind of source", kind, invented.KINDS): number("--mix", x, lambda x: 0 <= x < math.inf, "0 or more")
        for kind, x in as_dict("mix", mix, '{"careful": 3}').items()
    }
    if not sum(shares.values()):
        raise UsageError(f"--mix is {quote(shares)}. Give shares of 0 or more, as in careful=3,spammer=1.")
    exact = {kind: total * share / sum(shares.values()) for kind, share in sorted(shares.items())}
    counts = {kind: int(value) for kind, value in exact.items()}
    for kind in sorted(exact, key=lambda kind: counts[kind] - exact[kind])[: total - sum(counts.values())]:
        counts[kind] += 1
    return counts


def _fitted_world(model: Model, device: str) -> _World:
    fit, sizes = to_pyro(model, device=device), model.sizes
    means = {name: site.mean() for name, site in fit.guide.tables().items()}
    shared = {name: site.point() for name, site in fit.guide.sites.items() if not site.for_each_record}
    n_records = max(1, sizes.records)
    labels = max(1, round(sum(sizes.answers) / n_records))
    workloads = np.maximum(sizes.answers, 0.5)
    return _World(
        fit.model, fit.priors, shared | means, model.vocabulary, workloads, max(1, sizes.tokens / n_records), labels
    )


def _draw(
    world: _World, n_records: int, n_labels: int, length: float, seed: int
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    generator = np.random.default_rng(seed)
    size = max(1, min(int(_CHUNK_TOKENS / length), _CHUNK_CHOICES // len(world.workloads)))
    tensor = partial(torch.as_tensor, device=world.priors.device)
    for first in range(0, n_records, size):
        numbers = np.arange(first, min(n_records, first + size))
        offsets = offsets_of(1 + generator.poisson(length - 1, len(numbers)))
        # Ranking noisy log workloads draws without replacement, and more labels only add to fewer.
        keenness = np.log(world.workloads) + generator.gumbel(size=(len(numbers), len(world.workloads)))
        source = np.sort(np.argpartition(-keenness, n_labels - 1)[:, :n_labels])
        judged = np.ones((offsets[-1], n_labels), dtype=np.bool_)
        unread = Batch(
            n_records, world.priors.n_tags, tensor(numbers), offsets, tensor(0 * source[:, :1]), tensor(~judged[:, :1])
        )
        batch = Batch(n_records, world.priors.n_tags, tensor(numbers), offsets, tensor(source), tensor(judged))
        with seeded(int(generator.integers(2**62)), world.priors.device), poutine.block():
            truth = _truth(world, unread)
            trace = poutine.trace(poutine.condition(world.program, truth)).get_trace(batch)
        yield from _records(world, batch, trace, source)


def _truth(world: _World, unread: Batch) -> dict[str, Tensor]:
    """Everything but the sources' answers. What all the records share is drawn once, and kept in `world`."""
    trace = prune_subsample_sites(poutine.trace(poutine.condition(world.program, world.values)).get_trace(unread))
    truth = {}
    for name, site in trace.nodes.items():
        plates = {frame.name for frame in site.get("cond_indep_stack", ())}
        if site["type"] == "sample" and (name in world.values or not site["is_observed"]):
            if "records" not in plates:
                world.values[name] = truth[name] = site["value"]
            elif "sources" not in plates:
                truth[name] = site["value"]
    return truth


def _records(world: _World, batch: Batch, trace: Any, source: Ints) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    schema = world.priors.schema
    names = np.array(tag_names(schema.labels), dtype=object)
    labels, tags, words = names[drawn_labels(trace, batch).T], drawn(trace, "tag", batch), drawn(trace, "word", batch)
    spelled = ["_"] * len(batch.judged) if words is None else [world.vocabulary[word] for word in words[:, 0].tolist()]
    true_tags = names[np.ravel(tags if tags is not None else [])].tolist()
    for index, sources, (start, end) in zip(
        batch.record.tolist(), source.tolist(), pairwise(batch.offsets.tolist()), strict=True
    ):
        record = {"id": f"r{index + 1}", "tokens": spelled[start:end]}
        answers = dict(zip((schema.sources[k] for k in sources), labels[:, start:end].tolist(), strict=True))
        valid = write_tags(read_tags(true_tags[start:end])[0].spans, end - start)
        yield record | {"annotations": answers}, record | {"tags": valid}
