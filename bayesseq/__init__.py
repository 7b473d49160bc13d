"""Span labels you can trust, from crowds, rules, language models and counts.

Each name below is imported when it is first used, so that importing the package costs nothing.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayesseq.aggregation import aggregate as aggregate
    from bayesseq.checks import posterior_checks as posterior_checks
    from bayesseq.consensus import Consensus as Consensus
    from bayesseq.consensus import Summary as Summary
    from bayesseq.conversion import convert as convert
    from bayesseq.counts.training import train_counts as train_counts
    from bayesseq.errors import BayesseqError as BayesseqError
    from bayesseq.errors import InputError as InputError
    from bayesseq.errors import OutputError as OutputError
    from bayesseq.errors import ProgramError as ProgramError
    from bayesseq.errors import UsageError as UsageError
    from bayesseq.evaluation import Scores as Scores
    from bayesseq.evaluation import evaluate as evaluate
    from bayesseq.inference.priors import Priors as Priors
    from bayesseq.inspection import Inspection as Inspection
    from bayesseq.inspection import inspect as inspect
    from bayesseq.model import Model as Model
    from bayesseq.notes import Notes as Notes
    from bayesseq.ppl.bridge import to_pyro as to_pyro
    from bayesseq.prediction import Predictions as Predictions
    from bayesseq.prediction import predict as predict
    from bayesseq.quality.agreement import Agreement as Agreement
    from bayesseq.quality.ratings import Ratings as Ratings
    from bayesseq.quality.review import Review as Review
    from bayesseq.simulation import Simulation as Simulation
    from bayesseq.simulation import simulate as simulate
    from bayesseq.taggers.choosing import load_tagger as load_tagger
    from bayesseq.taggers.protocol import Tagger as Tagger
    from bayesseq.terminal import show_progress as show_progress
    from bayesseq.training import train as train

__version__ = "0.1.0"

_HOMES = {
    "Agreement": "quality.agreement",
    "BayesseqError": "errors",
    "Consensus": "consensus",
    "InputError": "errors",
    "Inspection": "inspection",
    "Model": "model",
    "Notes": "notes",
    "OutputError": "errors",
    "Predictions": "prediction",
    "Priors": "inference.priors",
    "ProgramError": "errors",
    "Ratings": "quality.ratings",
    "Review": "quality.review",
    "Scores": "evaluation",
    "Simulation": "simulation",
    "Summary": "consensus",
    "Tagger": "taggers.protocol",
    "UsageError": "errors",
    "aggregate": "aggregation",
    "convert": "conversion",
    "evaluate": "evaluation",
    "inspect": "inspection",
    "load_tagger": "taggers.choosing",
    "posterior_checks": "checks",
    "predict": "prediction",
    "show_progress": "terminal",
    "simulate": "simulation",
    "to_pyro": "ppl.bridge",
    "train": "training",
    "train_counts": "counts.training",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bayesseq' has no attribute {name!r}")
    return getattr(import_module(f"bayesseq.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "__version__"])
