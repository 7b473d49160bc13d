"""The named models, and the settings of one fit."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bayesseq.core.tokens import composed
from bayesseq.inference.priors import Priors
from bayesseq.support.errors import UsageError
from bayesseq.support.options import as_dict, choose, number, whole_number


class Recipe(NamedTuple):
    """What a model's name stands for, and its defaults."""

    tags: str
    """"uniform", "independent" or "markov"."""
    words: bool
    annotator: str | None
    priors: Priors
    max_iterations: int
    start_iterations: int
    """Of IBCC, between the vote and the model itself."""


RECIPES = {
    "auto": Recipe("markov", True, "seq", Priors(errors=15, begin=3), 10, 0),
    "mv": Recipe("uniform", False, None, Priors(), 0, 0),
    "ibcc": Recipe("independent", False, "cm", Priors(), 20, 0),
    "hmm-crowd": Recipe("markov", True, "cv", Priors(words=0.1), 5, 10),
    "bsc-seq": Recipe("markov", True, "seq", Priors(begin=3), 5, 2),
}
ANNOTATOR_NAMES = ("seq", "cm", "cv", "acc", "spam")
DECLARABLE = ("judge", "rule", "noise")
ENGINES = ("vb", "pyro")
TOLERANCE = 1e-6
PYRO_STEPS = 500


@dataclass(frozen=True)
class Settings:
    """Everything that decides a fit, besides the data."""

    model: str
    annotator: str | None
    priors: Priors
    max_iterations: int
    tolerance: float
    """The fit has converged once the ELBO gains less than this, in nats a token. Zero never stops."""
    engine: str = "vb"
    kinds: tuple[tuple[str, str], ...] = ()
    """The sources whose kind the user declared, each with that kind."""

    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.model]


def make_settings(
    model: str = "auto",
    annotator: str | None = None,
    priors: Priors | Mapping[str, float] | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    engine: str = "vb",
    kinds: Mapping[str, str] | None = None,
) -> Settings:
    """Check a user's choices, and fill in the model's defaults."""
    model, kinds = choose("model", model, RECIPES), as_dict("kinds", kinds, '{"kim": "judge"}')
    priors = priors if isinstance(priors, Priors) else as_dict("priors", priors, '{"accuracy": 10}')
    if model == "auto" and annotator is not None and choose("annotator model", annotator, ANNOTATOR_NAMES) == "spam":
        model = "bsc-seq"  # a likelihood with a hidden switch of its own cannot be tempered in one step
    if kinds and model != "auto":
        raise UsageError("only auto tells kinds of source apart. Drop --kind, or use --model auto.")
    recipe, engine = RECIPES[model], choose("engine", engine, ENGINES)
    iterations, least_gain = (recipe.max_iterations, TOLERANCE) if engine == "vb" else (PYRO_STEPS, 0.0)
    if recipe.annotator is None and (annotator is not None or priors):
        raise UsageError("a vote has no annotator model and no priors. Drop that option, or choose another model.")
    if tolerance is not None:
        least_gain = number("--tolerance", tolerance, lambda x: 0 <= x < math.inf, "a number, 0 or more")
    return Settings(
        model,
        recipe.annotator if annotator is None else choose("annotator model", annotator, ANNOTATOR_NAMES),
        recipe.priors.updated(priors),
        iterations if max_iterations is None else whole_number("--max-iterations", max_iterations),
        least_gain,
        engine,
        tuple(
            sorted((composed(name.strip()), choose("kind of source", kind, DECLARABLE)) for name, kind in kinds.items())
        ),
    )
