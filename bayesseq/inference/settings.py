"""The settings of one fit."""

from dataclasses import dataclass

from bayesseq.inference.priors import Priors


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
