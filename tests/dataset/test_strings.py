from itertools import pairwise

import numpy as np
import pytest

from bayesseq.dataset.strings import Pieces, distinct


def invented(seed):
    """Strings that are empty, alike, and shorter or longer than a chunk; and a sequence of them."""
    random = np.random.default_rng(seed)
    pieces = [bytes(random.choice(list(b"a\n"), size).tolist()) for size in (0, 1, 1, 2, 2, 15, 16, 17, 32, 33, 70)]
    return pieces, random.integers(len(pieces), size=200), random


def listed(pieces):
    return [pieces.data[start:end].tobytes() for start, end in pieces.edges]


@pytest.mark.parametrize("between", [b"", b" ", b'", "'])
@pytest.mark.parametrize("seed", range(5))
def test_runs_are_joined_as_python_joins_them(seed, between):
    pieces, numbers, random = invented(seed)
    offsets = np.sort(random.integers(201, size=60))
    expected = [between.join(pieces[k] for k in numbers[a:b]) for a, b in pairwise(offsets)]
    assert listed(Pieces.of(pieces).joined(between, offsets, numbers)) == expected
    assert listed(Pieces.of(pieces)[numbers].joined(between, offsets)) == expected


@pytest.mark.parametrize("size", [0, 1, 200])
def test_a_template_is_filled_as_python_fills_it(size):
    pieces, numbers, _ = invented(0)
    left, right = [pieces[k] for k in numbers[:size]], [b'"%d"' % k for k in range(size)]
    filled = Pieces.filled(
        b"%b and, at more length, %b.", Pieces.of(left), Pieces.of_lines(b"".join(k + b"\n" for k in right)).unquoted()
    )
    expected = [b"%b and, at more length, %b." % (a, b[1:-1]) for a, b in zip(left, right, strict=True)]
    assert (listed(filled), filled.together()) == (expected, b"".join(expected))


@pytest.mark.parametrize("seed", range(5))
def test_strings_are_numbered_in_order_of_appearance(seed):
    pieces, numbers, _ = invented(seed)
    strings = [pieces[k] for k in numbers]
    edges = np.array(list(pairwise(np.cumsum([0, *map(len, strings)]))))
    found, joined = distinct(np.frombuffer(b"".join(strings), np.uint8), edges, b",")
    expected = list(dict.fromkeys(strings))
    assert (found.tolist(), joined) == (list(map(expected.index, strings)), b",".join(expected))
