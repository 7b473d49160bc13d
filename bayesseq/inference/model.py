"""A fitted model, apart from the data that it was fitted to."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy

from bayesseq.core.arrays import Floats
from bayesseq.core.schema import Schema
from bayesseq.dataset.blocks import Layout
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference import saving
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.by_shard import ByShard
from bayesseq.inference.decode import Decoder
from bayesseq.inference.deferring import Deferring
from bayesseq.inference.dirichlet import sum_by
from bayesseq.inference.factors.base import Factor
from bayesseq.inference.recipe import BSC_SEQ, Recipe
from bayesseq.inference.registry import RECIPES
from bayesseq.inference.settings import Settings
from bayesseq.inference.snapshot import Snapshot, needs_program
from bayesseq.inference.tagging import Tagging
from bayesseq.inference.vb import History
from bayesseq.support.errors import InputError, UsageError


@dataclass(frozen=True)
class Sizes:
    """How much a model was fitted to."""

    records: int
    tokens: int
    answers: Sequence[int]
    """[source]: the number of records that it answered."""

    @classmethod
    def of(cls, data: Dataset) -> Sizes:
        census = data.labelled().census
        return cls(census.records, census.tokens, census.answers.tolist())


@dataclass(frozen=True, eq=False)
class Model:
    """What a fit learned. It labels new records without refitting: pass it to `aggregate` as `load`."""

    settings: Settings
    schema: Schema
    vocabulary: Sequence[str]
    learned: Mapping[str, Any]
    """Each table's expected counts; a posterior is its prior plus these. Very large tables are sparse arrays."""
    history: History
    """The course of the fit: the `elbo` after each iteration, and why it `stopped`."""
    agreement: str
    """Whose agreement the consensus always keeps; see `inference.agreement`."""
    sizes: Sizes
    layers: tuple[Model, ...] = field(default=(), kw_only=True)
    """Where spans of different types overlap: the models of the layers after this one."""
    tagging: Tagging | None = field(default=None, kw_only=True)
    """Its tagger and that one's weight, if the fit had one in the loop."""
    snapshot: Snapshot | None = field(default=None, kw_only=True)
    """What it learned, in place of `learned`, if it is a user's own program."""

    @classmethod
    def of(cls, assembly: Assembly, history: History) -> Model:
        data, uses_words = assembly.data, any(factor.uses_words for factor in assembly.evidence)
        vocabulary = data.vocabulary[: assembly.n_words * uses_words]
        rule, sizes = RECIPES[assembly.settings.model].agreement(data), Sizes.of(data)
        return cls(assembly.settings, data.schema, vocabulary, assembly.learned(), history, rule, sizes)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model to a folder that is new, empty or an earlier model's."""
        saving.save(self, folder)

    @staticmethod
    def load(folder: str | os.PathLike[str], *, device: str = "auto") -> Model:
        """Read a model that `save` wrote. `device` is for its tagger, if it has one."""
        with saving.opened(folder) as (parts, later):
            model = Model(sizes=Sizes(**parts.pop("sizes")), **parts)
            if not model.snapshot:
                model.assemble(Dataset.empty(model.schema, model.vocabulary))  # each factor checks its own arrays
                model.recipe.check(model.learned, model.schema)
        model = replace(model, layers=tuple(Model.load(each, device=device) for each in later))
        tagger = model.tagging and saving.saved_tagger(folder, device)
        return model if tagger is None else model.with_tagger(tagger)

    @property
    def recipe(self) -> Recipe:
        """A user's program borrows that of BSC-seq, as it does its priors."""
        return BSC_SEQ if self.snapshot else RECIPES[self.settings.model].behind(self.learned)

    @property
    def tagger(self) -> Any:
        """The tagger, if the fit had one in the loop."""
        return self.tagging and self.tagging.make_tagger()

    @property
    def heeds_tagger(self) -> bool:
        """Whether its tagger can change the consensus on tokens that sources judged, and not only label the others."""
        return self.tagging is not None and not self.tagging.blend.stands_in

    @property
    def tagger_trust(self) -> float:
        """From 0 to 1: the share of its full power that the tagger of a cross-fitted loop has earned."""
        return self.tagging.blend.tagger / self.recipe.with_tagger.tagger if self.tagging else 0.0

    def with_tagger(self, tagger: Any) -> Model:
        """The model that was saved with `tagger`, holding it again."""
        if self.tagging is None or isinstance(tagger, str | os.PathLike):
            raise UsageError("--load uses a model as it was fitted, with its own tagger if any. Drop --tagger.")
        if list(getattr(tagger, "tags", self.schema.tags)) != self.schema.tags:
            raise InputError(
                "the tagger's tags are not those of the model, so it is not the one that was saved with it."
            )
        return replace(self, tagging=replace(self.tagging, make_tagger=lambda: tagger))

    def taught(self, data: Dataset) -> Model:
        """This model, which was fitted blind to the gold of `data`, with what that shows about its mistakes."""
        return replace(self, learned=self.recipe.taught(self, data))

    def assemble(self, layout: Dataset | Layout) -> Assembly:
        """The model's parts for records that were numbered with its schema and vocabulary."""
        if self.snapshot:
            raise needs_program(self.settings.model)
        data = _as_dataset(layout)
        learned = self.learned_for(len(data.schema.sources))
        return self.recipe.assemble(data, self.settings, learned, len(self.vocabulary))

    def weigh(self, data: Dataset) -> tuple[Floats, list[Factor], float]:
        """The legal steps and the evidence on such a dataset, and the temperature of their probabilities."""
        assembly = self.assemble(data)
        if self.tagging:
            return self.tagging.blended(assembly, self.learned)
        return assembly.transitions.legal_steps(), assembly.evidence, assembly.temperature

    def decoder(self, layout: Dataset | Layout) -> Decoder:
        """The only way from evidence to spans, whatever the engine, the store or the tagger."""
        if (data := _as_dataset(layout)).is_in_parts and self.tagging:
            return ByShard(self, data)
        decoder, tagging = self._decoder(data), self.tagging
        if tagging and not tagging.blend.sequential and data.whole().corpus.is_unlabelled.any():
            return Deferring(decoder, lambda: tagging.opinion(data.whole().corpus))
        return decoder

    def _decoder(self, data: Dataset) -> Decoder:
        return self.recipe.decoder(self, data, *self.weigh(data))

    def learned_for(self, n_sources: int) -> Mapping[str, Any]:
        """`learned` for more sources. An unseen one gets the mean counts of those with the target's tags."""
        new = np.arange(len(self.schema.sources), n_sources)
        if not len(new):
            return self.learned
        anchors = {name.replace(".counts", ".anchor") for name in self.learned if name.endswith(".counts")}
        learned = {name: array for name, array in self.learned.items() if name not in anchors}
        if "meanings" in learned:
            learned["meanings"] = np.pad(learned["meanings"], ((0, len(new)), (0, 0), (0, 0)))
        native = ~self.schema.foreign
        for name in [key.removesuffix(".rows") for key in learned if key.endswith(".rows")]:
            rows, counts = learned[f"{name}.rows"], learned[f"{name}.counts"]
            usable = native[rows[:, 0]]
            kinds, kind = np.unique(rows[usable, 1:], axis=0, return_inverse=True)
            added = np.column_stack([np.repeat(new, len(kinds)), np.tile(kinds, (len(new), 1))])
            learned[f"{name}.rows"] = np.vstack([rows, added])
            mean = sum_by(kind.ravel(), counts[np.flatnonzero(usable)], len(kinds)) / max(1, native.sum())
            if isinstance(counts, np.ndarray):
                learned[f"{name}.counts"] = np.vstack([counts, np.tile(mean, (len(new), 1))])
            else:
                learned[f"{name}.counts"] = scipy.sparse.vstack(
                    [counts, *[type(counts)(mean)] * len(new)], format="csr"
                )
        return learned


def _as_dataset(layout: Dataset | Layout) -> Dataset:
    return Dataset.holding(layout.corpus) if isinstance(layout, Layout) else layout


def fit(data: Dataset, settings: Settings) -> Model:
    """A named model, fitted by variational Bayes."""
    return Model.of(*RECIPES[settings.model].fit(data, settings))
