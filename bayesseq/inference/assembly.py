"""A model assembled from its parts for one corpus."""

from __future__ import annotations

import numpy as np

from bayesseq import tag_sets
from bayesseq.corpus import Floats
from bayesseq.inference.annotators import Learned, SourceTable
from bayesseq.inference.blocks import Layout
from bayesseq.inference.count_sources import CountSources
from bayesseq.inference.dirichlet import Dirichlets
from bayesseq.inference.evidence import Evidence, Gold, sweep
from bayesseq.inference.settings import Settings
from bayesseq.inference.sources import Sources, Votes
from bayesseq.inference.transitions import Independent, Markov, Uniform
from bayesseq.inference.words import Words

_TRANSITIONS = {"uniform": Uniform, "independent": Independent, "markov": Markov}


class Assembly:
    """The transitions and the evidence that `settings` call for, at their priors or at what was `learned`."""

    def __init__(self, layout: Layout, settings: Settings, learned: Learned | None = None) -> None:
        self.layout, self.settings = layout, settings
        corpus, priors, learned = layout.corpus, settings.priors, learned or {}
        n_tags = corpus.schema.n_tags
        self.transitions = _TRANSITIONS[settings.recipe.tags](n_tags, priors)
        if self.transitions.table is not None and learned:
            self.transitions.table.set_counts(learned["transitions.counts"])
        self.meanings: Floats | None = None
        self.sources: Votes | Sources
        if settings.annotator is None:
            self.meanings = learned["meanings"] if learned else tag_sets.meanings(corpus)
            self.sources = Votes(layout, self.meanings)
        else:
            self.sources = Sources(layout, settings.annotator, priors, learned)
        self.evidence: list[Evidence] = [self.sources]
        if settings.recipe.words:
            counts = learned.get("words.counts")
            n_known = int(corpus.words.max(initial=-1)) + 1 if counts is None else len(counts)
            self.evidence.append(Words(n_known, n_tags, priors.words, counts))
        if settings.annotator is not None and settings.engine == "vb" and len(corpus.counts.record):
            self.evidence.append(CountSources(corpus, learned))
        self.evidence.append(Gold())
        self._step_counts = np.zeros((n_tags, n_tags))

    def tables(self) -> dict[str, Dirichlets]:
        own = {} if self.transitions.table is None else {"transitions": self.transitions.table}
        return own | {name: table for part in self.evidence for name, table in part.tables().items()}

    def collect(self, start: Assembly | None = None, doubt: float = 1.0) -> float:
        """Collect expected counts under this model's posterior, or under `start`'s. Returns log Z."""
        origin = start or self
        needs_legal_paths = isinstance(self.transitions, Markov)
        steps = origin.transitions.legal_steps() if needs_legal_paths else origin.transitions.steps()
        log_z, self._step_counts = sweep(self.layout.blocks, steps, origin.evidence, self.evidence, doubt)
        return log_z

    def update(self) -> None:
        """Refit every table to the counts last collected."""
        self.transitions.update(self._step_counts)
        for part in self.evidence:
            part.update()

    def kl(self) -> float:
        return sum(table.kl() for table in self.tables().values()) + sum(part.penalty() for part in self.evidence)

    def learned(self) -> dict[str, np.ndarray]:
        """The arrays from which an equal assembly can be made, for this corpus or another."""
        arrays: dict[str, np.ndarray] = {} if self.meanings is None else {"meanings": self.meanings}
        for part in self.evidence:
            arrays |= part.arrays()
        for name, table in self.tables().items():
            arrays[f"{name}.counts"] = np.ascontiguousarray(table.counts)
            if isinstance(table, SourceTable):
                arrays[f"{name}.rows"] = table.rows
        return arrays
