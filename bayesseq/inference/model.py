"""A fitted model, apart from the data that it was fitted to."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesseq.core.schema import Schema
from bayesseq.dataset.blocks import Fittable, Layout
from bayesseq.dataset.corpus import Whole
from bayesseq.inference.agreement import choose_rule, kept_tags
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.decode import Decoder
from bayesseq.inference.dirichlet import sum_by
from bayesseq.inference.settings import Settings
from bayesseq.inference.vb import History


@dataclass(frozen=True)
class Sizes:
    """How much a model was fitted to."""

    records: int
    tokens: int
    answers: Sequence[int]
    """[source]: the number of records that it answered."""

    @classmethod
    def of(cls, corpus: Whole) -> Sizes:
        census = corpus.labelled().census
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
    agreement: str
    """Whose agreement the consensus always keeps; see `inference.agreement`."""
    sizes: Sizes
    layers: tuple[Model, ...] = field(default=(), kw_only=True)
    """Where spans of different types overlap: the models of the layers after this one."""

    @classmethod
    def of(cls, assembly: Assembly, history: History) -> Model:
        corpus, learned = assembly.layout.corpus, assembly.learned()
        vocabulary = corpus.vocabulary[: len(learned.get("words.counts", ()))]
        return cls(
            assembly.settings, corpus.schema, vocabulary, learned, history, choose_rule(corpus), Sizes.of(corpus)
        )

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model to a folder that is new, empty or an earlier model's."""
        from bayesseq.inference.saving import save_model

        save_model(self, folder)

    @staticmethod
    def load(folder: str | os.PathLike[str], *, device: str = "auto") -> Model:
        """Read a model that `save` wrote. `device` is for its tagger, if it has one."""
        from bayesseq.inference.saving import load_model

        return load_model(folder, device)

    @property
    def tagger(self) -> Any:
        """The tagger, if the fit had one in the loop."""
        return None

    def assemble(self, layout: Fittable) -> Assembly:
        """The model's parts for a corpus that was numbered with its schema and vocabulary."""
        return Assembly(layout, self.settings, self.learned_for(len(layout.corpus.schema.sources)))

    def decoder(self, layout: Layout) -> Decoder:
        assembly = self.assemble(layout)
        kept = kept_tags(layout.corpus, self.agreement, idle_dissent=assembly.auto is None)
        return Decoder(layout, assembly.transitions.legal_steps(), assembly.evidence, kept, assembly.temperature)

    def learned_for(self, n_sources: int) -> Mapping[str, Any]:
        """`learned` for more sources. An unseen one gets the mean counts of those with the target's tags."""
        new = np.arange(len(self.schema.sources), n_sources)
        if not len(new):
            return self.learned
        learned = {name: array for name, array in self.learned.items() if not name.endswith(".anchor")}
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
                from scipy.sparse import vstack

                learned[f"{name}.counts"] = vstack([counts, *[type(counts)(mean)] * len(new)], format="csr")
        return learned
