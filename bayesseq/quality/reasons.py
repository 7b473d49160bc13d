"""Why a span was kept or dropped: who was for it, who against, and with what weight."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bayesseq.core.arrays import Floats
from bayesseq.core.schema import Schema
from bayesseq.core.spans import Span, without
from bayesseq.inference.auto.trust import Trust
from bayesseq.quality.answers import Answer

_NAMED, _MUCH = 3, 0.25


@dataclass(frozen=True, eq=False)
class Reasons:
    """For one layer."""

    schema: Schema
    meanings: Floats
    """See `tag_sets.meanings`."""
    trust: Trust | None
    """The sources' weights. A plain vote has none."""
    beside_votes: str
    """What else the model weighs."""

    @cached_property
    def _sources(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.schema.sources)}

    @cached_property
    def _labels(self) -> dict[str, int]:
        """The types come first."""
        return {name: number for number, name in enumerate(self.schema.labels)}

    def votes(self, answers: dict[str, Answer], span: Span) -> tuple[dict[str, float], dict[str, float]]:
        """The sources for it and those against. One that did not judge it, or whose O says nothing, is in neither."""
        (start, end, label), backing, opposing = span, {}, {}
        for name, answer in answers.items():
            near = [own for own in answer.spans if own[0] < end and start < own[1] and own[2] in self._labels]
            if same := [own for own in near if own[:2] == (start, end) and self.meaning(name, own[2]) == label]:
                backing[name] = self._weight(name, label, marks=True) * answer.scores.get(same[0], 1)
            elif near:
                opposing[name] = self._weight(name, near[0][2], marks=True) * answer.scores.get(near[0], 1)
            elif without([span], answer.gaps) and (weight := self._weight(name, label, marks=False)) >= 0.005:
                opposing[name] = weight
        return _heaviest_first(backing), _heaviest_first(opposing)

    def meaning(self, source: str, label: str) -> str | None:
        """The type of this layer that a source's label stands for, if any."""
        types, number = self.schema.types, self._labels.get(label)
        if number is None or number < len(types):
            return None if number is None else label
        shares = self.meanings[self._sources[source], number - len(types)]
        return types[shares.argmax()] if shares.any() else None

    def _weight(self, source: str, label: str, *, marks: bool) -> float:
        if self.trust is None:
            return 1.0
        row, number = (self.trust.mark if marks else self.trust.silence)[self._sources[source]], self._labels[label]
        return float(row[number] if number < len(row) else row.mean())

    def in_words(self, doubt: dict[str, Any], usage: tuple[int, int] | None) -> str:
        """`usage` says how many of how many other mentions have its label."""
        is_kept, backing, opposing = doubt["in_consensus"], doubt["for"], doubt["against"]
        parts = [f"{'Kept' if is_kept else 'Dropped'}. For: {_listed(backing)}. Against: {_listed(opposing)}."]
        lead = sum(backing.values()) - sum(opposing.values())
        if self.beside_votes and (lead < 0 if is_kept else lead > 0):
            parts.append(f"{self.beside_votes} tipped it.")
        elif self.beside_votes and (doubt["probability"] + _MUCH) * sum(backing.values()) < lead:
            parts.append(f"{self.beside_votes} makes it less sure than the votes do.")
        if usage:
            parts.append(usage_in_words(doubt["label"], *usage))
        return " ".join(parts)


def usage_in_words(label: str, alike: int, others: int) -> str:
    return f"The same words are {label} at {alike:,} of {others:,} other mention{'s' * (others != 1)}."


def _heaviest_first(weights: dict[str, float]) -> dict[str, float]:
    ordered = sorted(weights.items(), key=lambda item: (-item[1], item[0]))
    return {name: round(weight, 2) for name, weight in ordered}


def _listed(weights: dict[str, float]) -> str:
    named, rest = [f"{name} {weight:g}" for name, weight in weights.items()][:_NAMED], list(weights.values())[_NAMED:]
    return ", ".join(named + [f"{len(rest):,} more with {sum(rest):.2f}"] * bool(rest)) or "nobody"
