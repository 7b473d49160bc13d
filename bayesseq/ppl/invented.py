"""Invented tables for BSC-seq: a language, and four kinds of source."""

from itertools import islice, product
from typing import NamedTuple

import numpy as np

from bayesseq.core.arrays import Floats

_COMMON_WORDS, _NAMES_PER_TYPE = 1000, 300
_SPAN_RATE, _SPAN_GOES_ON = 0.13, 0.4


class Kind(NamedTuple):
    """The chances of each mistake."""

    miss: float
    mistype: float
    invent: float
    """For each token outside a span."""
    shift: float
    """To start late, end early or run on, each."""
    random: float = 0.0
    """To answer without looking."""


KINDS = {
    "careful": Kind(miss=0.06, mistype=0.03, invent=0.003, shift=0.02),
    "careless": Kind(miss=0.4, mistype=0.2, invent=0.02, shift=0.06),
    "boundary": Kind(miss=0.08, mistype=0.04, invent=0.003, shift=0.35),
    "spammer": Kind(miss=0, mistype=0, invent=0, shift=0, random=1),
}


def transitions(n_types: int) -> Floats:
    """[previous tag, tag]"""
    table = np.zeros((2 * n_types + 1,) * 2)
    table[0, 0], table[0, 1::2] = 1 - _SPAN_RATE, _SPAN_RATE / n_types
    inside = np.arange(1, len(table))
    table[inside, 1::2] = 0.02 / n_types
    table[inside, inside + inside % 2] = _SPAN_GOES_ON
    table[inside, 0] = 1 - table[inside].sum(axis=1)
    return table


def language(n_types: int) -> tuple[list[str], Floats]:
    """Made-up words, and [tag, word]. Each type has its own names, and borrows some of the other words."""
    size = _COMMON_WORDS + n_types * _NAMES_PER_TYPE
    syllables = [consonant + vowel for consonant in "kmtrslnvdpg" for vowel in "aeiou"]
    spelled = ("".join(parts[::-1]) for length in (1, 2, 3, 4) for parts in product(syllables, repeat=length))
    words = [word if index < _COMMON_WORDS else word.title() for index, word in enumerate(islice(spelled, size))]
    own = np.zeros((1 + n_types, size))
    edges = [0, *range(_COMMON_WORDS, size + 1, _NAMES_PER_TYPE)]
    for kind, row in enumerate(own):
        frequencies = 1 / np.arange(1, edges[kind + 1] - edges[kind] + 1)
        row[edges[kind] : edges[kind + 1]] = frequencies / frequencies.sum()
    borrowed = np.array([0.03] + [0.3] * n_types)[:, None]
    mixed = (1 - borrowed) * own + borrowed * own.mean(axis=0)
    return words, mixed[(np.arange(2 * n_types + 1) + 1) // 2]


def source_table(kind: Kind, n_types: int) -> Floats:
    """[previous label, tag, label]"""
    chain = transitions(n_types)
    size = len(chain)
    table = np.zeros((size, size, size))
    for previous, tag in product(range(size), repeat=2):
        row, goes_on = table[previous, tag], previous + previous % 2
        if tag == 0:
            row[1::2] = kind.invent / n_types
            row[goes_on] = kind.shift / 2
        elif tag % 2 == 0 and previous:
            row[goes_on] = 1 - kind.shift
        else:
            opens = (1 - kind.miss) * (1 - kind.shift) if tag % 2 else min(1, 0.05 + 2 * kind.shift)
            row[1::2] = opens * kind.mistype / n_types
            row[tag - (tag + 1) % 2] += opens * (1 - kind.mistype)
        row[0] = 1 - row[1:].sum()
    return (1 - kind.random) * table + kind.random * chain[:, None]
