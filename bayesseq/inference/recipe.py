"""A named model is a recipe: a chain, a list of factors, its defaults and its start. The paper's four are here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.core.schema import Schema
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference import vb
from bayesseq.inference.agreement import Keeper, choose_rule
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.decode import Decoder
from bayesseq.inference.factors.annotators import ANNOTATORS
from bayesseq.inference.factors.base import Factor, Learned, Setup
from bayesseq.inference.factors.count_sources import CountSources
from bayesseq.inference.factors.gold import Gold
from bayesseq.inference.factors.sources import Sources
from bayesseq.inference.factors.votes import Votes
from bayesseq.inference.factors.words import Words
from bayesseq.inference.priors import Priors
from bayesseq.inference.settings import Settings
from bayesseq.inference.tagging import Blend
from bayesseq.inference.transitions import Independent, Markov, Uniform
from bayesseq.support import progress
from bayesseq.support.errors import UsageError
from bayesseq.support.options import as_dict, choose, number, whole_number

TOLERANCE = 1e-6
PYRO_STEPS = 500


@dataclass(frozen=True)
class Recipe:
    name: str
    transitions: type[Uniform]
    factors: tuple[type[Factor], ...]
    """Each takes part where its `of` says that it applies."""
    annotator: str | None
    priors: Priors
    max_iterations: int
    warm_up: int = 0
    """Iterations of IBCC between the vote and the model itself."""
    idle_dissent: bool = True
    """Whether a source that marks nothing anywhere keeps the others from being unanimous."""
    with_tagger: Blend = field(default_factory=Blend)
    """How it is weighed against a tagger that has earned full trust."""

    def format_version(self, learned: Learned) -> int:
        """The lowest in which a model that `learned` these arrays can be saved."""
        return 1

    def behind(self, learned: Learned) -> "Recipe":
        """The recipe of a model of this name that `learned` these arrays. An earlier release's may be another."""
        return self

    def check(self, learned: Learned, schema: Schema) -> None:
        """Refuse damaged arrays that belong to no factor."""

    @property
    def uses_words(self) -> bool:
        return any(factor.uses_words for factor in self.factors)

    def settings(
        self,
        *,
        annotator: str | None = None,
        priors: Priors | Mapping[str, float] | None = None,
        max_iterations: int | None = None,
        tolerance: float | None = None,
        engine: str = "vb",
        kinds: Mapping[str, str] | None = None,
    ) -> Settings:
        """Check a user's choices, and fill in the defaults."""
        if as_dict("kinds", kinds, '{"kim": "judge"}'):
            raise UsageError("only auto tells kinds of source apart. Drop --kind, or use --model auto.")
        engine, chosen = choose("engine", engine, ["vb", "pyro"]), self.priors.updated(priors)
        if self.annotator is None and (annotator is not None or priors):
            raise UsageError("a vote has no annotator model and no priors. Drop that option, or choose another model.")
        iterations, least_gain = (self.max_iterations, TOLERANCE) if engine == "vb" else (PYRO_STEPS, 0.0)
        if max_iterations is not None:
            iterations = whole_number("--max-iterations", max_iterations)
        if tolerance is not None:
            least_gain = number("--tolerance", tolerance, lambda x: 0 <= x < math.inf, "a number, 0 or more")
        annotator = self.annotator if annotator is None else choose("annotator model", annotator, ANNOTATORS)
        return Settings(self.name, annotator, chosen, iterations, least_gain, engine)

    def evidence(self, setup: Setup) -> list[Factor]:
        return [factor for kind in self.factors if (factor := kind.of(setup)) is not None]

    def assemble(
        self, data: Dataset, settings: Settings, learned: Learned | None = None, n_words: int | None = None
    ) -> Assembly:
        """The parts at their priors, or at what a model `learned` of its `n_words` words and all else."""
        setup = Setup(data, settings, learned or {}, data.n_words if n_words is None else n_words)
        return Assembly(setup, self.transitions(data.schema.n_tags, settings.priors), self.evidence(setup))

    def first_guess(self, data: Dataset, settings: Settings) -> Assembly:
        """What a fit by any engine starts from."""
        return VOTE.assemble(data, VOTE.settings())

    def started(self, data: Dataset, settings: Settings, advance: progress.Advance) -> Assembly:
        """The parts, with the counts of the start collected."""
        start, doubt = self.first_guess(data, settings), vb.doubt_in(data)
        for turn in range(self.warm_up):
            ibcc = start if turn else IBCC.assemble(data, IBCC.settings(priors=settings.priors))
            ibcc.collect(start, doubt)
            ibcc.update()
            start = ibcc
            advance(1)
        assembly = self.assemble(data, settings)
        assembly.collect(start, doubt)
        return assembly

    def fit(self, data: Dataset, settings: Settings) -> tuple[Assembly, vb.History]:
        """By variational Bayes, on the labelled records."""
        data = data.labelled()
        if not settings.annotator:
            vote = self.assemble(data, self.settings())
            return vote, vb.History([vote.collect()], "nothing to fit")
        with progress.task(f"Fitting {self.name}", self.warm_up + settings.max_iterations) as advance:
            assembly = self.started(data, settings, advance)
            return assembly, vb.iterate(assembly, advance)

    def agreement(self, data: Dataset) -> str:
        """Whose agreement a fit to `data` always keeps."""
        return choose_rule(data)

    def decoder(
        self, model: Any, data: Dataset, steps: Floats, evidence: Sequence[Factor], temperature: float
    ) -> Decoder:
        keeper = Keeper.of(data, model.agreement, idle_dissent=self.idle_dissent)
        return Decoder(data, steps, evidence, keeper, temperature)

    def revised(self, model: Any, data: Dataset) -> Learned:
        """What `model` has learned, with whatever its tagger shows about the sources besides their tables."""
        return model.learned

    def learns_from_mistakes(self, data: Dataset) -> bool:
        """Whether it is fitted blind to the gold of `data` and then `taught` by it. If not, the fit sees the gold."""
        return False

    def taught(self, model: Any, data: Dataset) -> Learned:
        """What `model` has learned, with what the gold shows about its mistakes."""
        return model.learned

    def kinds(self, learned: Learned, data: Dataset) -> dict[str, str]:
        """What a fit took each source to be, if the model tells kinds apart."""
        return {}

    def witnesses(self, learned: Learned, data: Dataset) -> np.ndarray:
        """[source]: false for those that a fit took for copies or noise."""
        return np.ones(len(data.schema.sources), dtype=np.bool_)

    def voices(self, learned: Learned, data: Dataset) -> dict[str, float]:
        """Up to 1 for each source, if the model allows for sources that are not independent."""
        return {}


VOTE = Recipe("mv", Uniform, (Votes, Gold), None, Priors(), 0)
IBCC = Recipe("ibcc", Independent, (Sources, CountSources, Gold), "cm", Priors(), 20)
HMM_CROWD = Recipe("hmm-crowd", Markov, (Sources, Words, CountSources, Gold), "cv", Priors(words=0.1), 5, warm_up=10)
BSC_SEQ = Recipe("bsc-seq", Markov, (Sources, Words, CountSources, Gold), "seq", Priors(begin=3), 5, warm_up=2)
