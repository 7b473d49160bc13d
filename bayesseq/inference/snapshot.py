"""What a user's Pyro program learned, without the program."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from bayesseq.inference.factors.annotators import ANNOTATORS
from bayesseq.inference.priors import Priors
from bayesseq.support.errors import UsageError
from bayesseq.support.folders import require

_PARTS = ("sites", "params", "lent")


@dataclass(frozen=True, eq=False)
class Snapshot:
    annotator: str | None
    """The annotator model that the program was given, if any."""
    local: list[str]
    """The latent variables of single records. Their values say nothing about other records, and are not kept."""
    sites: Mapping[str, Any]
    """A central value of each other latent variable."""
    params: Mapping[str, Any]
    """The value of each `pyro.param`."""
    lent: Mapping[str, Any]
    """The arrays behind `priors.default`, if the program asked for that."""
    lent_priors: Priors

    def content(self) -> dict[str, Any]:
        return {"annotator": self.annotator, "local": self.local, "lent_priors": asdict(self.lent_priors)}

    def arrays(self) -> dict[str, Any]:
        return {f"{part}.{name}": array for part in _PARTS for name, array in getattr(self, part).items()}

    @classmethod
    def read(cls, content: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        parts: dict[str, dict[str, Any]] = {part: {} for part in _PARTS}
        for key, array in arrays.items():
            part, _, name = key.partition(".")
            parts[part][name] = array
        require(content["annotator"] in (None, *ANNOTATORS), "bad annotator")
        lent_priors = Priors().updated(content["lent_priors"])
        return cls(content["annotator"], list(map(str, content["local"])), lent_priors=lent_priors, **parts)


def needs_program(name: str) -> UsageError:
    return UsageError(
        f"this model is a Pyro program of your own, and its code is not saved. Name it again when you aggregate, as "
        f"in --load DIR --model FILE.py:{name}."
    )
