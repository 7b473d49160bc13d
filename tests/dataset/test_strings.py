from itertools import pairwise

import numpy as np
import pytest

from bayesseq.dataset.strings import Pieces, _mixed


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
    found, distinct = Pieces.within(np.frombuffer(b"".join(strings), np.uint8), edges)[0].distinct()
    expected = list(dict.fromkeys(strings))
    assert (found.tolist(), distinct.join(b",")) == (list(map(expected.index, strings)), b",".join(expected))


def test_strings_that_differ_in_one_byte_or_in_trailing_zeros_are_told_apart():
    strings = [bytes(size) for size in range(26)]
    strings += [
        bytes(at) + byte + bytes(size - at) for size in range(26) for at in range(size + 1) for byte in (b"\1", b"\xff")
    ]
    found, distinct = Pieces.of(strings * 2).distinct()
    assert (found.tolist(), listed(distinct)) == ([*range(len(strings))] * 2, strings)


def test_strings_with_the_same_code_are_told_apart():
    def pair(first):
        return np.array([first, -int(_mixed(first)) % 2**64], np.uint64).tobytes()

    assert Pieces.of([pair(1), pair(2), pair(1)]).distinct()[0].tolist() == [0, 1, 0]
