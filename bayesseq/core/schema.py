"""Who the sources are, which tags each can give, and which types the consensus uses."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bayesseq.core.tags import check_type_count, clean_label, tag_names
from bayesseq.support.errors import InputError, UsageError, quote, quote_some
from bayesseq.support.notes import Notes


@dataclass(frozen=True, eq=False)
class Schema:
    """Names for the numbers in a corpus and a model.

    `labels` starts with the target `types` and goes on with the labels that only sources use.
    `uses` is [source, label]: a source's tag set. It is the target's if the source kept within
    it, and otherwise just the labels that the source gave. The labels in `outside` are read as O.
    """

    types: tuple[str, ...]
    labels: tuple[str, ...]
    sources: tuple[str, ...]
    uses: NDArray[np.bool_]
    outside: tuple[str, ...] = ()
    scopes: Mapping[str, set[str]] = field(default_factory=dict)
    """By source, the labels that the input says it looked for. A saved model keeps only what followed from them."""
    kinds: Mapping[str, str] = field(default_factory=dict)
    """Likewise, what the input says that each is."""

    @property
    def n_tags(self) -> int:
        return 2 * len(self.types) + 1

    @property
    def n_source_tags(self) -> int:
        return 2 * len(self.labels) + 1

    @property
    def tags(self) -> list[str]:
        return tag_names(self.types)

    @cached_property
    def foreign(self) -> NDArray[np.bool_]:
        """[source]: whether the source has a tag set of its own."""
        return np.asarray(self.uses[:, len(self.types) :].any(axis=1))

    @cached_property
    def namesakes(self) -> NDArray[np.bool_]:
        """[label, type]: whether the names alone say that the label means the type.

        They do if equal but for case. For a type that no source names, it is enough that one name
        begins with the other, as "person" does with "PER".
        """
        labels, types = ([name.casefold() for name in names] for names in (self.labels, self.types))
        same = np.eye(len(labels), len(types), dtype=np.bool_)
        for column, name in enumerate(types):
            others = labels[len(types) :]
            matches = [label == name for label in others]
            if not any(matches) and not self.uses[self.foreign, column].any() and self.foreign.all():
                matches = [_abbreviates(label, name) for label in others]
            same[len(types) :, column] = matches
        return same

    @cached_property
    def declared(self) -> NDArray[np.int8]:
        """[source, type]: 1 if it is declared to have looked for the type, -1 if not to have, and else 0."""
        declared = np.zeros((len(self.sources), len(self.types)), dtype=np.int8)
        for row, source in enumerate(self.sources):
            if source in self.scopes:
                named = np.array([label in self.scopes[source] for label in self.labels], dtype=np.bool_)
                is_clear = self.namesakes[named].any(axis=1).all()  # a label of its own may stand for any type
                declared[row] = np.where(self.namesakes[named].any(axis=0), 1, -int(is_clear))
        return declared

    def with_sources(self, names: Iterable[str]) -> Self:
        """This schema with those of `names` that it lacks added at the end, using the target's tags."""
        new = sorted(set(names) - set(self.sources))
        uses = np.zeros((len(new), len(self.labels)), dtype=np.bool_)
        uses[:, : len(self.types)] = True
        return replace(self, sources=(*self.sources, *new), uses=np.vstack([self.uses, uses]))

    def without(self, outside: Sequence[str]) -> Self:
        """This schema with the labels in `outside`, which are no target types, read as O."""
        kept = [label not in outside for label in self.labels]
        uses = self.uses[:, kept]
        uses[~uses[:, len(self.types) :].any(axis=1), : len(self.types)] = True
        return replace(self, labels=tuple(compress(self.labels, kept)), uses=uses, outside=(*self.outside, *outside))


def _abbreviates(one: str, other: str) -> bool:
    return min(len(one), len(other)) >= 3 and (one.startswith(other) or other.startswith(one))


def make_schema(
    given: Mapping[str, set[str]], gold_types: set[str], types: Sequence[str] | None, notes: Notes
) -> Schema:
    """The schema for sources that gave these labels. Without `types`, every label is a target type."""
    used = set().union(*given.values())
    if types is None:
        target = used | gold_types
        warn_of_near_twins(target, notes)
        warn_of_new_types(gold_types, used, notes)
    else:
        target = {clean_label(name) for name in types} - {""}
        if not target:
            raise UsageError("--types names no type. Write them as in --types PER,LOC.")
        if stray := sorted(gold_types - target):
            raise InputError(f"the gold has the type {quote_some(stray)}, which is not in --types. Add it.")
    check_type_count(target | used)
    labels = (*sorted(target), *sorted(used - target))
    sources = tuple(sorted(given))
    uses = np.zeros((len(sources), len(labels)), dtype=np.bool_)
    column = {label: index for index, label in enumerate(labels)}
    for row, source in enumerate(sources):
        uses[row, [column[label] for label in (target if given[source] <= target else given[source])]] = True
    schema = Schema(labels[: len(target)], labels, sources, uses)
    adrift = _adrift(schema, used, gold_types) if types is not None and used else []
    if adrift:
        notes.warn(f"nothing shows what the type {quote_some(adrift)} means, so it is left out; some --gold would")
        return make_schema(given, gold_types, sorted(target - set(adrift)), notes)
    return schema


def _adrift(schema: Schema, used: set[str], gold_types: set[str]) -> list[str]:
    """The types that neither a label nor the gold points at. A fit would use them for whatever it liked."""
    named = schema.namesakes[[label in used for label in schema.labels]].sum(axis=0)
    adrift = [name for name, found in zip(schema.types, named, strict=True) if not (found or name in gold_types)]
    if len(adrift) == len(schema.types):
        raise InputError(
            f"no source uses any of the target types ({quote_some(schema.types)}); they use "
            f"{quote_some(sorted(used))}. Name some of these in --types, or show how they relate with --gold."
        )
    return adrift


def warn_of_new_types(gold: set[str], others: set[str], notes: Notes, whose: str = "the sources") -> None:
    if others and (new := sorted(gold - others)):
        notes.warn(
            f"the gold has the type {quote_some(new)}, which {whose} lack; they have {quote_some(sorted(others))}. "
            f"If it is one of those, add --rename-label {quote(f'{new[0]}=THAT')}"
        )


def warn_of_near_twins(labels: set[str], notes: Notes) -> None:
    first: dict[str, str] = {}
    for label in sorted(labels):
        twin = first.setdefault("".join(filter(str.isalnum, label.casefold())) or label, label)
        if twin != label:
            notes.warn(
                f"the labels {quote(twin)} and {quote(label)} differ only in case or spacing, and count as "
                f"two types; --rename-label {quote(f'{label}={twin}')} merges them"
            )
