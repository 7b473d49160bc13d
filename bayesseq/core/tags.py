"""Tag schemes: reading any of them, writing IOB2, and numbering tags.

Tag 0 is O. The type numbered t has B at 2t + 1 and I at 2t + 2.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from bayesseq.core.arrays import OPEN, Floats
from bayesseq.core.spans import Labels, Range, Span
from bayesseq.support import limits
from bayesseq.support.errors import InputError, quote, quote_some

BARE_LABEL = "SPAN"
"""The type of the spans that bare B and I tags mark."""

_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}


@lru_cache(maxsize=4096)
def clean_label(label: str) -> str:
    """A label without surrounding white space, in Unicode's composed form."""
    return unicodedata.normalize("NFC", label.strip())


@lru_cache(maxsize=4096)
def parse_tag(tag: str) -> tuple[str, str]:
    """Split a tag into its role (O, B, I, E or S) and its label."""
    text = tag.strip()
    head = text[:1].upper()
    if text in ("O", "o"):
        return "O", ""
    if head in _ROLES:
        if len(text) == 1:
            return _ROLES[head], BARE_LABEL
        if text[1] in "-_" and text[2:].strip():
            return _ROLES[head], clean_label(text[2:])
    raise InputError(
        f'{quote(tag)} is not a tag. Write "O", a prefix (B, I, E, S, L or U) and a type as in "B-PER", '
        "or null for no judgement."
    )


def read_tags(tags: Sequence[object]) -> tuple[Labels, int]:
    """Read IOB2, IOB1, BIOES or BILOU tags as conlleval does: a stray I opens a span.

    Returns the labels in token indices, and the number of spans that did not open with B, S or U.
    """
    spans: list[Span] = []
    gaps: list[Range] = []
    continued = []
    strays = 0
    is_open = False
    for index, tag in enumerate(tags):
        if tag == "O":
            is_open = False
        elif isinstance(tag, str):
            role, label = parse_tag(tag)
            inside = role in "IE"
            if inside and is_open and spans[-1][2] == label:
                spans[-1] = (spans[-1][0], index + 1, label)
            elif role != "O":
                spans.append((index, index + 1, label))
                if inside and gaps and gaps[-1][1] == index:
                    continued.append(index)
                else:
                    strays += inside
            is_open = role in "BI"
        elif tag is None or tag != tag:  # a data frame writes a missing value as NaN
            start = gaps.pop()[0] if gaps and gaps[-1][1] == index else index
            gaps.append((start, index + 1))
            is_open = False
        else:
            raise InputError(f'{quote(tag)} is not a tag. Write tags by name, as in "B-PER" or "O".')
    return Labels(spans, gaps, continued), strays


def write_tags(spans: Iterable[Span], length: int) -> list[str]:
    """IOB2 tags for flat spans in token indices."""
    tags = ["O"] * length
    for start, end, label in spans:
        tags[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
    return tags


def tags_of(labels: Labels, length: int) -> list[str | None]:
    """The inverse of `read_tags`, for flat labels in token indices. `None` is no judgement."""
    tags: list[str | None] = [*write_tags(labels.spans, length)]
    for start, _, label in labels.spans if labels.continued else ():
        tags[start] = f"{'I' if start in labels.continued else 'B'}-{label}"
    for start, end in labels.gaps:
        tags[start:end] = [None] * (end - start)
    return tags


def tag_names(types: Sequence[str]) -> list[str]:
    """Every tag of these types, in the order of their numbers."""
    return ["O"] + [f"{prefix}-{name}" for name in types for prefix in "BI"]


def types_of(tags: Sequence[str]) -> list[str]:
    """The inverse of `tag_names`."""
    return [tag[2:] for tag in tags[1::2]]


def legal_steps(n_tags: int) -> NDArray[np.bool_]:
    """[previous tag, tag]: whether IOB2 allows the step. A record starts as if after O."""
    legal = np.ones((n_tags, n_tags), dtype=np.bool_)
    inside = np.arange(2, n_tags, 2)
    legal[:, inside] = False
    legal[inside - 1, inside] = legal[inside, inside] = True
    return legal


def only_legal(steps: Floats) -> Floats:
    """Log weights, [previous tag, tag], held to valid IOB2."""
    return np.where(legal_steps(len(steps)), steps, -np.inf)


def any_legal(n_tags: int) -> Floats:
    """The steps of a chain that knows only IOB2."""
    return only_legal(np.zeros((n_tags, n_tags)))


def check_type_count(labels: set[str], where: str | None = None) -> None:
    """Refuse more span types than the stated limit."""
    if len(labels) > limits.SPAN_TYPES:
        raise InputError(
            f"there are more than {limits.SPAN_TYPES} span types, which is the limit "
            f"({quote_some(sorted(labels), 3)}). Check that the labels are types, not the spans' text, "
            "or merge some.",
            where,
        )


def number_tags(labels: Labels, length: int, types: Sequence[str]) -> NDArray[np.int16]:
    """[token]: the numbers of the tags that flat `labels`, in token indices, give to a record."""
    tags = np.zeros(length, dtype=np.int16)
    for start, end in labels.gaps:
        tags[start:end] = OPEN
    continued = set(labels.continued)
    for start, end, label in labels.spans:
        tags[start:end] = 2 * types.index(label) + 2
        if start not in continued:
            tags[start] -= 1
    return tags
