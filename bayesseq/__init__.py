"""Span labels you can trust, from crowds, rules, language models and counts.

Each name below is imported when it is first used, so that importing the package costs nothing.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayesseq.support.version import __version__ as __version__

if TYPE_CHECKING:
    from bayesseq.api.aggregate import aggregate as aggregate
    from bayesseq.api.consensus import Consensus as Consensus
    from bayesseq.api.convert import convert as convert
    from bayesseq.api.evaluate import Scores as Scores
    from bayesseq.api.evaluate import evaluate as evaluate
    from bayesseq.api.inspect import Inspection as Inspection
    from bayesseq.api.inspect import inspect as inspect
    from bayesseq.api.posterior_checks import posterior_checks as posterior_checks
    from bayesseq.api.predict import Predictions as Predictions
    from bayesseq.api.predict import predict as predict
    from bayesseq.api.review import Review as Review
    from bayesseq.api.simulate import Simulation as Simulation
    from bayesseq.api.simulate import simulate as simulate
    from bayesseq.api.to_pyro import to_pyro as to_pyro
    from bayesseq.api.train import train as train
    from bayesseq.api.train_counts import train_counts as train_counts
    from bayesseq.inference.model import Model as Model
    from bayesseq.inference.priors import Priors as Priors
    from bayesseq.inference.result import Summary as Summary
    from bayesseq.quality.agreement import Agreement as Agreement
    from bayesseq.quality.ratings import Ratings as Ratings
    from bayesseq.support.errors import BayesseqError as BayesseqError
    from bayesseq.support.errors import InputError as InputError
    from bayesseq.support.errors import OutputError as OutputError
    from bayesseq.support.errors import ProgramError as ProgramError
    from bayesseq.support.errors import UsageError as UsageError
    from bayesseq.support.notes import Notes as Notes
    from bayesseq.support.terminal import show_progress as show_progress
    from bayesseq.taggers.choosing import load_tagger as load_tagger
    from bayesseq.taggers.protocol import Tagger as Tagger

_HOMES = {
    "Agreement": "quality.agreement",
    "BayesseqError": "support.errors",
    "Consensus": "api.consensus",
    "InputError": "support.errors",
    "Inspection": "api.inspect",
    "Model": "inference.model",
    "Notes": "support.notes",
    "OutputError": "support.errors",
    "Predictions": "api.predict",
    "Priors": "inference.priors",
    "ProgramError": "support.errors",
    "Ratings": "quality.ratings",
    "Review": "api.review",
    "Scores": "api.evaluate",
    "Simulation": "api.simulate",
    "Summary": "inference.result",
    "Tagger": "taggers.protocol",
    "UsageError": "support.errors",
    "aggregate": "api.aggregate",
    "convert": "api.convert",
    "evaluate": "api.evaluate",
    "inspect": "api.inspect",
    "load_tagger": "taggers.choosing",
    "posterior_checks": "api.posterior_checks",
    "predict": "api.predict",
    "show_progress": "support.terminal",
    "simulate": "api.simulate",
    "to_pyro": "api.to_pyro",
    "train": "api.train",
    "train_counts": "api.train_counts",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bayesseq' has no attribute {name!r}")
    return getattr(import_module(f"bayesseq.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "__version__"])
