"""Runs of words as numbers, and the places where they recur. Saved models hold these hashes."""

from typing import Any

import numpy as np

from bayesseq.core.arrays import Ints, expand, offsets_of

_ODD = np.uint64(0x9E3779B97F4A7C15)


def mixed(*columns: Any) -> Ints:
    """A hash of each row of these columns of whole numbers. One number may stand for a column."""
    total = np.ones(1, dtype=np.uint64)
    for column in columns:
        total = (total ^ np.asarray(column, dtype=np.int64).view(np.uint64)) * _ODD
        total ^= total >> np.uint64(29)
    return total.view(np.int64)


def strings(words: np.ndarray, start: Ints, end: Ints) -> Ints:
    """[range]: a hash of its `words`."""
    token = expand(start, end)
    return np.diff(offsets_of(mixed(words[token], token - np.repeat(start, end - start)))[offsets_of(end - start)])


def matches(values: np.ndarray, keys: np.ndarray) -> tuple[Ints, Ints]:
    """Every pair of places, one in `values` and one in `keys`, that hold the same number."""
    order = np.argsort(keys, kind="stable")
    first, stop = (np.searchsorted(keys[order], values, side=side) for side in ("left", "right"))
    return np.repeat(np.arange(len(values)), stop - first), order[expand(first, stop)]


def mentions(words: np.ndarray, offsets: Ints, phrases: Ints) -> tuple[Ints, Ints, Ints]:
    """The start, the end and the row of each mention of `phrases`, [phrase, (first word, length, string)]."""
    forms = np.unique(phrases[:, :2], axis=0)
    start, form = matches(words, forms[:, 0])
    end = start + forms[form, 1]
    fits = end <= offsets[np.searchsorted(offsets, start, side="right")]
    found, row = matches(strings(words, start[fits], end[fits]), phrases[:, 2])
    return start[fits][found], end[fits][found], row
