"""Overlapping spans. A chain of tags is flat, so types that sources let overlap are aggregated apart."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from bayesseq.core.alignment import TokenGrid, split_tokens
from bayesseq.core.labelling import VOTE_ACCURACY
from bayesseq.core.records import Counts, Record
from bayesseq.core.spans import Labels, Span, flatten, overlapping
from bayesseq.dataset.codec import storable
from bayesseq.dataset.gathering import Gathered
from bayesseq.formats.copies import relabel
from bayesseq.formats.native import tags_on
from bayesseq.support.errors import located
from bayesseq.support.notes import Notes

_FEWEST_OVERLAPS = 3
_LEAST_SHARE = 0.1
"""Two types go into different layers if they overlap that often, and in that share of the rarer one's spans."""

Nested = dict[int, dict[Span, float]]
"""By the number of a record: spans in token indices, with their probabilities."""


@storable
@dataclass
class Overlaps:
    """How often each type is marked, and each two types overlap within one answer."""

    spans: Counter[str] = field(default_factory=Counter)
    pairs: Counter[tuple[str, str]] = field(default_factory=Counter)
    found: bool = False

    def add(self, answers: Iterable[Labels]) -> None:
        answers = list(answers)
        self.spans.update([span[2] for labels in answers for span in labels.spans])
        for labels in answers:
            if overlapping(labels.spans):
                self.found = True
                self.pairs.update(_overlapping_types(labels.spans))

    def absorb(self, other: Self) -> None:
        self.spans.update(other.spans)
        self.pairs.update(other.pairs)

    def layers(self, among: Iterable[str] | None = None) -> list[list[str]]:
        """The types of each layer after the first, which has all the others. The commonest types are placed first."""
        allowed = set(self.spans if among is None else among)
        apart = {
            pair
            for pair, count in self.pairs.items()
            if count >= max(_FEWEST_OVERLAPS, _LEAST_SHARE * min(self.spans[name] for name in pair))
        }
        layers: list[list[str]] = []
        for name in sorted(allowed, key=lambda name: (-self.spans[name], name)):
            fits = (own for own in layers if not any((min(name, x), max(name, x)) in apart for x in own))
            if (home := next(fits, None)) is None:
                layers.append(home := [])
            home.append(name)
        return [sorted(own) for own in layers[1:]]


def _overlapping_types(spans: Sequence[Span]) -> Iterator[tuple[str, str]]:
    reach: dict[str, int] = {}
    for start, end, label in spans:
        reach = {other: last for other, last in reach.items() if last > start}
        yield from ((min(label, other), max(label, other)) for other in reach if other != label)
        reach[label] = max(end, reach.get(label, 0))


def in_layers(
    gathered: Gathered, later: Sequence[Sequence[str]], known: Sequence[str] | None, notes: Notes
) -> Iterator[tuple[Gathered, Nested]]:
    """For each layer, its records with their final tokens, and the spans that overlap within it.

    `later` has the types of each layer after the first, and `known` all the target types if they were named.
    """
    for record in gathered.records:
        split_tokens(record, gathered.gold[record.key].labels if record.key in gathered.gold else None, notes)
    for number in range(1 + len(later)):
        own: Callable[[Record], Record] = partial(only_types, wanted=of_layer(later, number)) if later else replace
        gold = {key: own(record) for key, record in gathered.gold.items()}
        part = Gathered(list(map(own, gathered.records)), gold, list(map(own, gathered.dev)))
        found = (take_nested(r, gold.get(r.key), lambda name: not known or name in known) for r in part.records)
        yield part, {index: spans for index, spans in enumerate(found) if spans}


def of_layer(later: Sequence[Sequence[str]], layer: int) -> Callable[[str], bool]:
    """Tells whether a label belongs to this one."""
    layers = {name: number for number, own in enumerate(later, 1) for name in own}
    return lambda label: layers.get(label, 0) == layer


def only_types(record: Record, wanted: Callable[[str], bool]) -> Record:
    """A copy that has the spans and counts of one layer."""
    copy = replace(record)
    relabel(copy, lambda labels: replace(labels, spans=[span for span in labels.spans if wanted(span[2])]))
    if (tags := _tags_of_layer(record, wanted)) is not None:
        with located(record.where, '"tags_by_layer": '):
            copy.labels = tags_on(tags, record, Notes())
    copy.source_counts = {
        source: Counts({label: count for label, count in counts.by_type.items() if wanted(label)})
        for source, counts in record.source_counts.items()
    }
    return copy


def _tags_of_layer(record: Record, wanted: Callable[[str], bool]) -> list[object] | None:
    """Gold may decide a token in one layer and leave it open in another. The report writes such gold.

    The types may have been divided otherwise then, so every entry that has one of this layer's has its say.
    """
    layers, rows = record.fields.get("tags_by_layer"), []
    for layer in layers if record.labels and isinstance(layers, list) else ():
        types, tags = (layer.get(key) if isinstance(layer, dict) else None for key in ("types", "tags"))
        if isinstance(types, list) and isinstance(tags, list) and any(wanted(str(name)) for name in types):
            rows.append(["O" if tag and not wanted(str(tag)[2:]) else tag for tag in tags])
    decided = ([tag for tag in column if tag] for column in zip(*rows, strict=False))
    return [max(tags, key=lambda tag: tag != "O", default=None) for tags in decided] if rows else None


def take_nested(record: Record, gold: Record | None, types: Callable[[str], bool]) -> dict[Span, float]:
    """The spans that flattening would lose although the gold, or most of the record's sources, marked them.

    They are taken out of the answers that they overlap in. Their probability is the vote's.
    """
    fixed = gold.labels if gold else None
    kept: Mapping[Span, float] = {}
    if gold and fixed and not fixed.gaps:
        kept = dict.fromkeys(_displaced(fixed), 1.0)
    elif displaced := {span for labels in record.annotations.values() for span in _displaced(labels)}:
        votes = Counter(span for labels in record.annotations.values() for span in labels.spans)
        margins = {span: 2 * votes[span] - len(record.annotations) for span in displaced if types(span[2])}
        against = (1 - VOTE_ACCURACY) / VOTE_ACCURACY
        kept = {span: 1 / (1 + against**margin) for span, margin in margins.items() if margin > 0}
        kept = dict(kept) | dict.fromkeys(_displaced(fixed) if fixed else (), 1.0)
    if not kept:
        return {}

    def without_them(labels: Labels) -> Labels:
        gone = _displaced(labels) & kept.keys()
        return replace(labels, spans=[span for span in labels.spans if span not in gone])

    for each in filter(None, (record, gold)):
        relabel(each, without_them)
    if record.text is None:
        return dict(kept)
    grid = TokenGrid(record)
    return {placed: probability for span, probability in kept.items() for placed in grid.spans([span])}


def _displaced(labels: Labels) -> set[Span]:
    return set(labels.spans) - set(flatten(labels.spans)) if overlapping(labels.spans) else set()
