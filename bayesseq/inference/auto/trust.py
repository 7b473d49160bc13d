"""What `auto` has learned about the sources, as a fitted model keeps it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.factors.base import Learned, saved
from bayesseq.inference.factors.votes import meanings_in
from bayesseq.support.folders import require

KINDS = ("judge", "rule", "copy", "noise")
JUDGE, RULE, COPY, NOISE = range(4)

_NUMBERS = ("doubt", "edge", "power", "cut", "temperature", "seats")


@dataclass(frozen=True, eq=False)
class Trust:
    weight: Floats
    """[source]: 1 for a whole voice of its own. It is 0 only for a source that the user left out."""
    table_power: Floats
    """[source]: the power of its table's likelihood."""
    mark: Floats
    """[source, type]: its votes for a span that it gave."""
    silence: Floats
    """[source, type]: its votes against a span that starts where it said O."""
    judges: np.ndarray
    """[source, type]: false where the user left it out, or said that it did not look for the type."""
    careful: np.ndarray
    """[source, type]: whether it is not known to miss much."""
    kind: Ints
    """[source]: index into `KINDS`. This and the next only describe it."""
    original: Ints
    """[source]: the source that a copy copies, or -1."""
    meanings: Floats
    """See `tag_sets.meanings`."""
    firm: np.ndarray
    """[type]: whether a unanimous span is always kept. Only gold can make it false."""
    unseen: Floats
    """[type]: the votes for a span before any source speaks."""
    doubt: float
    """The votes against it."""
    edge: float
    """The votes both for ending a span and for going on."""
    power: float
    """Of the whole vote."""
    cut: float
    """The least share of the poll, with the chain untempered, of a span that is kept."""
    temperature: float
    seats: float
    """The votes that the chain has beside the sources', in the poll that gives a span's probability."""

    @property
    def is_witness(self) -> np.ndarray:
        """[source]: whether it says something of its own, and so can vouch for another."""
        return np.isin(self.kind, (JUDGE, RULE))

    def arrays(self) -> dict[str, np.ndarray]:
        own = {f"trust.{each.name}": np.atleast_1d(getattr(self, each.name)) for each in fields(self)}
        return {"meanings": own.pop("trust.meanings")} | own

    @classmethod
    def read(cls, learned: Learned, data: Dataset) -> Self:
        """As a model saved it. A source that is new in `data` is an average one, and is taken to be careful."""
        weight, n_types = saved(learned, "trust.weight", None), len(data.schema.types)
        heard, n_new = weight > 0, len(data.schema.sources) - len(weight)

        def each(name: str, *shape: int, new: Any = None, **checks: Any) -> Any:
            known = saved(learned, f"trust.{name}", len(weight), *shape, **checks)
            new = known[heard].sum(axis=0) / max(1, heard.sum()) if new is None else new
            return np.concatenate([known, np.full((n_new, *shape), new, dtype=known.dtype)])

        numbers = {
            name: float(saved(learned, f"trust.{name}", 1, least=1e-9 * (name not in ("power", "seats")))[0])
            for name in _NUMBERS
        }
        trust = cls(
            weight=each("weight", new=1),
            table_power=each("table_power"),
            mark=each("mark", n_types),
            silence=each("silence", n_types),
            judges=each("judges", n_types, new=True, kind=np.bool_),
            careful=each("careful", n_types, new=True, kind=np.bool_),
            kind=each("kind", new=JUDGE, kind=np.int64),
            original=each("original", new=OPEN, kind=np.int64, least=OPEN),
            meanings=meanings_in(learned, data.schema),
            firm=saved(learned, "trust.firm", n_types, kind=np.bool_),
            unseen=saved(learned, "trust.unseen", n_types, least=1e-300),
            **numbers,
        )
        require((trust.kind < len(KINDS)).all() and (trust.original < len(weight)).all(), "bad kind of source")
        asked = declared_scopes(data) >= 0
        return replace(trust, silence=trust.silence * asked, judges=trust.judges & asked, careful=trust.careful & asked)


def declared_scopes(data: Dataset) -> np.ndarray:
    """`Schema.declared`, but a source that marks a type has looked for it, whatever was declared."""
    schema = data.schema
    return np.where((schema.declared < 0) & (data.census.spans @ schema.namesakes > 0), 1, schema.declared)


def kind_names(sources: Sequence[str], kinds: Ints, originals: Ints) -> dict[str, str]:
    each = zip(sources, kinds, originals, strict=True)
    return {name: KINDS[kind] + (f" of {sources[original]}" if original >= 0 else "") for name, kind, original in each}
