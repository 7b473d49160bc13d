"""A user's own program as a model: on the records that it was fitted to, and on new ones."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyro
import torch
from pyro import poutine
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample
from torch import Tensor

from bayesseq.core.arrays import Floats
from bayesseq.core.tags import only_legal
from bayesseq.dataset import tag_sets
from bayesseq.dataset.corpus import Corpus
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.auto.choosing import Chooser
from bayesseq.inference.auto.trust import Trust
from bayesseq.inference.decode import Decoder
from bayesseq.inference.factors.base import Factor
from bayesseq.inference.factors.gold import Gold
from bayesseq.inference.model import Model
from bayesseq.inference.snapshot import Snapshot
from bayesseq.inference.sweep import FixedScores
from bayesseq.ppl.batch import Batch
from bayesseq.ppl.guides import Guide
from bayesseq.ppl.priors import PriorTables
from bayesseq.ppl.summing import Potentials, sum_out_tags
from bayesseq.ppl.svi import Batches, Summed
from bayesseq.support.devices import pick_float64_device, seeded, to_numpy
from bayesseq.support.errors import ProgramError, UsageError, quote, quote_some

Program = Callable[..., Any]

_RULED_OUT = 1e-100


@dataclass(frozen=True, eq=False)
class OwnProgram(Model):
    """A program with the `snapshot` of its fit, which labels any records."""

    snapshot: Snapshot = field(kw_only=True)
    program: Program
    device: torch.device

    @classmethod
    def joining(cls, model: Model, program: Program, name: str, device: str) -> Self:
        """A loaded `model` with its code, which the user named `name`."""
        if name != model.settings.model:
            raise UsageError(f"this model was fitted with {quote(model.settings.model)}, not {quote(name)}. Name that.")
        parts = {each.name: getattr(model, each.name) for each in fields(Model)}
        parts["layers"] = tuple(cls.joining(layer, program, name, device) for layer in model.layers)
        return cls(**parts, program=program, device=pick_float64_device(device))

    def _decoder(self, data: Dataset) -> Decoder:
        """If it took the priors of `auto`, its spans are chosen as that model's are."""
        if not self.snapshot.lent:
            return super()._decoder(data)
        (steps, evidence, _), trust = self.weigh(data), self._trust(data)
        return Chooser(data, steps, evidence, trust.temperature, trust, least=_RULED_OUT)

    def _trust(self, data: Dataset) -> Trust:
        return Trust.read(replace(self, learned=self.snapshot.lent).learned_for(len(data.schema.sources)), data)

    def weigh(self, data: Dataset) -> tuple[Floats, list[Factor], float]:
        batches = Batches(data.whole("a Pyro program").corpus, self.device).in_order(labelled_only=False)
        with torch.no_grad(), poutine.block():
            parts = list(map(self._at_its_values(data), batches))
        scores = np.concatenate([to_numpy(part.scores) for part in parts])
        return only_legal(to_numpy(parts[0].steps)), [FixedScores(scores), Gold()], 1.0

    def _at_its_values(self, data: Dataset) -> Summed:
        snapshot, meanings, words = self.snapshot, tag_sets.meanings(data), data.vocabulary
        priors = PriorTables(self.settings.priors, data.schema, len(words), meanings, self.device, vocabulary=words)
        if snapshot.lent:
            anchors = {**snapshot.lent, **self._trust(data).arrays()}
            default = replace(priors, values=snapshot.lent_priors, anchors=anchors)
            priors = replace(priors, auto=lambda: default)
        summed = sum_out_tags(partial(self.program, priors=priors))

        def recalled(batch: Batch) -> Potentials:
            with pyro.get_param_store().scope(), seeded(0, self.device), _Recall(snapshot) as recall:
                found = summed(batch)
            if changed := recall.met ^ {*snapshot.sites, *snapshot.params, *snapshot.local}:
                raise _changed(f"only one of them has {quote_some(sorted(changed))}")
            return found

        return recalled


@dataclass(frozen=True, eq=False)
class FittedProgram(OwnProgram):
    """One that was just fitted, and so also has the whole posterior on its own corpus."""

    priors: PriorTables
    guide: Guide
    params: Any
    """The state of the param store, with any `pyro.param` of the program's."""
    corpus: Corpus

    def _at_its_values(self, data: Dataset) -> Summed:
        if data.whole("a Pyro program").corpus is not self.corpus:
            return super()._at_its_values(data)
        summed = sum_out_tags(partial(self.program, priors=self.priors))

        def fitted(batch: Batch) -> Potentials:
            with pyro.get_param_store().scope(self.params):
                return poutine.condition(summed, self.guide.points(batch))(batch)

        return fitted


def learned_by(summed: Summed, guide: Guide, batch: Batch) -> dict[str, Any]:
    """The `local`, `sites` and `params` of a snapshot, from `guide` and the current param store.

    A variable is a record's own if it is in the plate of records, or if its shape follows their number.
    """
    points, store = guide.points(), pyro.get_param_store()
    params = {name: store[name] for name in store.keys() if not name.startswith("guide.")}  # noqa: SIM118
    with torch.no_grad(), store.scope(), poutine.block(), seeded(0, batch.record.device):
        nodes = poutine.trace(summed).get_trace(replace(batch, size=batch.size + 1)).nodes
    local = {name for name, site in guide.sites.items() if site.for_each_record}
    local |= {name for name, value in (points | params).items() if nodes[name]["value"].shape != value.shape}
    kept = (
        {k: v.detach().cpu().numpy().copy() for k, v in each.items() if k not in local} for each in (points, params)
    )
    return dict(zip(("sites", "params"), kept, strict=True)) | {"local": sorted(local)}


class _Recall(Messenger):
    """Gives each variable its saved value. That of a new record, source or word is the centre of its prior."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__()
        self.snapshot, self.met = snapshot, set[str]()

    def _pyro_sample(self, msg: Any) -> None:
        if not (msg["is_observed"] or site_is_subsample(msg)):
            msg["value"] = self._over(msg["name"], _centre(msg["fn"]), self.snapshot.sites)

    def _pyro_post_param(self, msg: Any) -> None:
        value = self._over(msg["name"], msg["value"], self.snapshot.params)
        # A torch module does not read its weights back from Pyro.
        msg["value"] = msg["value"].copy_(value) if isinstance(msg["value"], torch.nn.Parameter) else value

    def _over(self, name: str, fresh: Tensor, saved: Mapping[str, np.ndarray]) -> Tensor:
        """New sources and words are numbered after the known ones, so the saved value is a corner of the `fresh`."""
        self.met.add(name)
        if name not in saved:
            return fresh
        known, value = fresh.new_tensor(saved[name]), fresh.reshape(fresh.shape or 1).clone()
        known = known.reshape(known.shape or 1)
        if known.dim() != value.dim() or any(old > new for old, new in zip(known.shape, value.shape, strict=True)):
            raise _changed(f"{quote(name)} had the shape {list(known.shape)}, and now has {list(value.shape)}")
        value[tuple(map(slice, known.shape))] = known
        return value.reshape(fresh.shape)


def _centre(prior: Any) -> Tensor:
    """Its mean or, where it has none, the median of some draws."""
    try:
        if prior.mean.isfinite().all():
            return prior.mean
    except NotImplementedError:
        pass
    return prior.sample((201,)).median(dim=0).values


def _changed(how: str) -> ProgramError:
    return ProgramError(f"the program is not the one that was fitted: {how}. Name that one, or fit again.")
