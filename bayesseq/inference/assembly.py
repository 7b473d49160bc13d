"""A model assembled from its parts for one corpus."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.core.tags import legal_steps
from bayesseq.dataset import tag_sets
from bayesseq.dataset.blocks import Fittable
from bayesseq.inference.auto.parts import Auto
from bayesseq.inference.auto.weighted_vote import WeightedVote
from bayesseq.inference.evidence import Evidence, Gold, Sweep
from bayesseq.inference.factors.annotators import Learned
from bayesseq.inference.factors.count_sources import CountSources
from bayesseq.inference.factors.source_tables import scaled
from bayesseq.inference.factors.sources import Sources, Votes
from bayesseq.inference.factors.words import Words, WordView
from bayesseq.inference.settings import Settings
from bayesseq.inference.transitions import Independent, Markov, Uniform

_TRANSITIONS = {"uniform": Uniform, "independent": Independent, "markov": Markov}


class Assembly:
    """The transitions and the evidence that `settings` call for, at their priors or at what was `learned`."""

    def __init__(self, layout: Fittable, settings: Settings, learned: Learned | None = None) -> None:
        self.layout, self.settings = layout, settings
        corpus, priors, learned = layout.corpus, settings.priors, learned or {}
        n_tags = corpus.schema.n_tags
        self.transitions = _TRANSITIONS[settings.recipe.tags](n_tags, priors)
        if self.transitions.table is not None and learned:
            self.transitions.table.set_counts(learned["transitions.counts"])
        self.meanings: Floats | None = None
        self.auto: Auto | None = None
        if settings.annotator is None or settings.model == "auto":
            self.meanings = learned["meanings"] if learned else tag_sets.meanings(corpus)
            if settings.model == "auto":
                self.auto = Auto.of(corpus, settings, self.meanings, learned)
        auto = self.auto
        self.sources: Votes | Sources
        if settings.annotator is not None:
            self.sources = Sources(layout, settings.annotator, priors, learned, auto.source_powers if auto else None)
        elif self.meanings is not None:
            self.sources = Votes(layout, self.meanings)
        self.evidence: list[Evidence] = [self.sources]
        if auto:
            self.evidence.append(WeightedVote(layout, auto.profiles, auto.meanings, auto.settings, kept=True))
        if settings.recipe.words:
            counts = learned.get("words.counts")
            n_known = corpus.n_words if counts is None else len(counts)
            self.evidence.append(Words(n_known, n_tags, priors.words, counts, auto.word_power if auto else 1.0))
            for name, power in auto.view_powers.items() if auto else ():
                known = learned.get(f"{name}.counts")
                self.evidence.append(WordView(name, corpus.vocabulary, n_known, n_tags, priors.words, known, power))
        if settings.annotator is not None and settings.engine == "vb" and corpus.census.counted.any():
            self.evidence.append(CountSources(corpus, learned))
        self.evidence.append(Gold())
        self._step_counts = np.zeros((n_tags, n_tags))

    @property
    def temperature(self) -> float:
        """The power to which the posterior is raised for the reported probabilities."""
        return self.auto.temperature if self.auto else 1.0

    def anchor(self, doubt: float = 1.0) -> None:
        """For `auto`: fit the tables to its start, and keep a share of those counts in the priors.

        The start is the weighted vote. Among judges, some iterations of IBCC then allow for each one's bias.
        """
        assert self.auto
        auto, layout = self.auto, self.layout
        evidence: list[Evidence] = [
            WeightedVote(layout, auto.profiles, auto.meanings, auto.settings, kept=False),
            Gold(),
        ]
        steps = np.where(legal_steps(self.transitions.n_tags), 0, -np.inf)
        if auto.warm_up:
            sources = Sources(layout, "cm", self.settings.priors, powers=auto.source_powers)
            proportions = Independent(len(steps), self.settings.priors)
            for _ in range(auto.warm_up):
                proportions.update(layout.run(Sweep(steps, evidence, [sources], doubt))[1])
                sources.update()
                evidence, steps = [sources, self.evidence[1], Gold()], proportions.legal_steps()
        self._step_counts = layout.run(Sweep(steps, evidence, self.evidence, doubt))[1]
        self.update()
        for table in self.tables().values():
            table.hold(scaled(table.counts, auto.anchor_share(table.rows[:, 0] if hasattr(table, "rows") else None)))

    def tables(self) -> dict[str, Any]:
        own = {} if self.transitions.table is None else {"transitions": self.transitions.table}
        return own | {name: table for part in self.evidence for name, table in part.tables().items()}

    def collect(self, start: Assembly | None = None, doubt: float = 1.0) -> float:
        """Collect expected counts under this model's posterior, or under `start`'s. Returns log Z."""
        origin = start or self
        needs_legal_paths = isinstance(self.transitions, Markov)
        steps = origin.transitions.legal_steps() if needs_legal_paths else origin.transitions.steps()
        log_z, self._step_counts = self.layout.run(Sweep(steps, origin.evidence, self.evidence, doubt))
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
        arrays |= self.auto.arrays() if self.auto else {}
        for part in self.evidence:
            arrays |= part.arrays()
        for name, table in self.tables().items():
            arrays[f"{name}.counts"] = table.counts
            if table.anchor is not None:
                arrays[f"{name}.anchor"] = table.anchor
            if hasattr(table, "rows"):
                arrays[f"{name}.rows"] = table.rows
        return arrays
