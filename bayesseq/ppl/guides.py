"""Mean-field posteriors over a program's continuous latent variables."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Self

import pyro
import torch
from pyro import poutine
from pyro.distributions import Normal, TransformedDistribution
from pyro.infer.autoguide.initialization import InitMessenger, init_to_median
from pyro.poutine.util import prune_subsample_sites
from torch import Tensor
from torch.distributions import biject_to

from bayesseq.ppl.batch import Batch
from bayesseq.ppl.distributions import Table
from bayesseq.support.errors import ProgramError

_FIRST_SCALE = 0.1


@dataclass(frozen=True, eq=False)
class TablePosterior:
    """Dirichlets with concentration = prior + exp(log_counts), as in VB. Outcomes not `seen` keep their prior."""

    prior: Tensor
    seen: Tensor
    log_counts: Tensor
    plates: tuple[Any, ...] = ()
    for_each_record = False

    @classmethod
    def of(cls, prior: Tensor, counts: Tensor) -> Self:
        seen = (counts > 0) & (prior > 0)
        return cls(prior, seen, torch.where(seen, counts, 1.0).log())

    @property
    def counts(self) -> Tensor:
        return self.log_counts.exp() * self.seen

    def distribution(self, batch: Batch | None = None) -> Table:
        return Table(self.prior + self.counts)

    def mean(self) -> Tensor:
        return self.distribution().mean

    def point(self, batch: Batch | None = None) -> Tensor:
        """exp E[log p], under which the chain is the variational posterior of the tags."""
        return self.distribution().expected_log().exp()

    def with_values(self, value: Callable[[str, Tensor], Tensor]) -> Self:
        return replace(self, log_counts=value("log_counts", self.log_counts))


@dataclass(frozen=True, eq=False)
class NormalPosterior:
    """Independent normals, carried into the site's support by `transform`."""

    location: Tensor
    log_scale: Tensor
    transform: Any
    event_dim: int
    plates: tuple[Any, ...]

    @property
    def for_each_record(self) -> bool:
        return any(plate.name == "records" for plate in self.plates)

    def _for(self, values: Tensor, batch: Batch | None) -> Tensor:
        if batch is None or not self.for_each_record:
            return values
        return values.index_select(-2 - self.event_dim, batch.record)

    def distribution(self, batch: Batch | None = None) -> Any:
        normal = Normal(self._for(self.location, batch), self._for(self.log_scale, batch).exp())
        return TransformedDistribution(normal.to_event(self.event_dim), [self.transform.with_cache()])

    def point(self, batch: Batch | None = None) -> Tensor:
        """The median."""
        return self.transform(self._for(self.location, batch))

    def with_values(self, value: Callable[[str, Tensor], Tensor]) -> Self:
        return replace(self, location=value("location", self.location), log_scale=value("log_scale", self.log_scale))


@dataclass(frozen=True, eq=False)
class Guide:
    """A Pyro guide for every latent site but those in the loop over tags. Call it with a batch."""

    sites: Mapping[str, TablePosterior | NormalPosterior]

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        values, plates = {}, {}
        for name, site in self.sites.items():
            with ExitStack() as stack:
                for frame in site.plates:
                    if frame.name not in plates:
                        own = frame.name != "records"
                        plates[frame.name] = pyro.plate(frame.name, frame.size, dim=frame.dim) if own else batch.records
                    stack.enter_context(plates[frame.name])
                values[name] = pyro.sample(name, site.distribution(batch))
        return values

    def tables(self) -> dict[str, TablePosterior]:
        return {name: site for name, site in self.sites.items() if isinstance(site, TablePosterior)}

    def points(self, batch: Batch | None = None) -> dict[str, Tensor]:
        """One central value for each site: for all records, or for those of `batch`."""
        return {name: site.point(batch) for name, site in self.sites.items()}

    def in_param_store(self) -> Self:
        """This guide with its numbers as `pyro.param`s, which start from their values here."""

        def stored(name: str) -> Callable[[str, Tensor], Tensor]:
            return lambda part, value: pyro.param(f"guide.{name}.{part}", value.clone)

        return replace(self, sites={name: site.with_values(stored(name)) for name, site in self.sites.items()})

    def detached(self) -> Self:
        return type(self)({name: site.with_values(lambda _, x: x.detach()) for name, site in self.sites.items()})


def _central(site: Any) -> Tensor | None:
    return site["fn"].mean.detach() if isinstance(site["fn"], Table) else init_to_median(site, num_samples=201)


def guide_for(summed: Callable[[Batch], Any], batch: Batch) -> tuple[Guide, list[Tensor]]:
    """A guide at the prior's centre, for a program whose tags are summed out, and the values that it was given."""
    with poutine.block():
        trace = prune_subsample_sites(poutine.trace(InitMessenger(_central)(summed)).get_trace(batch))
    sites: dict[str, TablePosterior | NormalPosterior] = {}
    for name, site in trace.iter_stochastic_nodes():
        distribution: Any = site["fn"]
        if isinstance(distribution, Table):
            prior = distribution.concentration.detach()
            sites[name] = TablePosterior.of(prior, torch.zeros_like(prior))
        elif distribution.support.is_discrete:
            raise ProgramError(
                f'the site "{name}" is discrete and outside the loop over tags, so it cannot be summed out. '
                "Move it into the loop, or make it a probability that a site in the loop uses."
            )
        else:
            sites[name] = _normal_for(site, batch)
    return Guide(sites), [trace.nodes[name]["value"] for name in sites]


def _normal_for(site: Any, batch: Batch) -> NormalPosterior:
    transform = biject_to(site["fn"].support)
    location = transform.inv(site["value"]).detach().clone()
    event_dim = site["fn"].event_dim + location.dim() - site["value"].dim()
    plates = tuple(frame for frame in site["cond_indep_stack"] if frame.vectorized)
    if any(frame.name == "records" for frame in plates):
        shape = list(location.shape)
        shape[-2 - event_dim] = batch.size
        location = location.mean(-2 - event_dim, keepdim=True).expand(shape).clone()
    return NormalPosterior(location, torch.full_like(location, _FIRST_SCALE).log(), transform, event_dim, plates)
