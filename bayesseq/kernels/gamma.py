"""digamma and log gamma together, for a whole table. They share their logarithm, and every loop is vectorised."""

import math

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.kernels.elementary import log_in_place
from bayesseq.support import threads
from bayesseq.support.compiling import kernel

_SHIFT = 10
_CHUNK, _SLICE = 2**9, 2**18
"""The values that fit the fastest cache, and those that a thread is given."""


def digamma_and_log_gamma(values: Floats, *, overwrite: bool = False) -> tuple[Floats, float]:
    """digamma of each value, and the sum of their log gammas. A zero gives minus infinity, and is not in the sum.

    Each is Stirling's series at x + 10, brought back by the recurrence gamma(x + 1) = x gamma(x).
    """
    flat = np.ascontiguousarray(values, dtype=np.float64).ravel()
    result = flat if overwrite else flat.copy()
    total = sum(threads.in_order(_in_place, (result[start : start + _SLICE] for start in range(0, len(flat), _SLICE))))
    return result.reshape(values.shape), float(total)


@kernel
def _in_place(values: Floats) -> float:
    total, scratch = 0.0, np.empty((4, _CHUNK))
    for start in range(0, len(values), _CHUNK):
        digamma = values[start : start + _CHUNK]
        part, shifted = scratch[0, : len(digamma)], scratch[1, : len(digamma)]
        products, terms = scratch[2, : len(digamma)], scratch[3, : len(digamma)]
        for index in range(len(part)):
            part[index] = digamma[index]
        _series(part, digamma, shifted, products, terms)
        log_in_place(shifted)
        log_in_place(products)
        _finish(part, digamma, shifted, products, terms)
        own = 0.0
        for term in terms:
            own += term
        total += own
    return total


@kernel
def _series(values: Floats, digamma: Floats, shifted: Floats, products: Floats, terms: Floats) -> None:
    for index in range(len(values)):
        x = values[index] if values[index] > 0.0 else 1.0
        product, slope = x, 1.0
        for step in range(1, _SHIFT):
            product, slope = product * (x + step), slope * (x + step) + product
        y = x + _SHIFT
        r = 1.0 / y
        s = r * r
        tail = s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s * (1 / 132 - s * (691 / 32760 - s / 12))))))
        digamma[index] = -0.5 * r - tail - slope / product
        tail = r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s * (1 / 1188 - s * (691 / 360360))))))
        shifted[index], products[index], terms[index] = y, product, tail - y + 0.5 * math.log(2 * math.pi)


@kernel
def _finish(values: Floats, digamma: Floats, log_shifted: Floats, log_products: Floats, terms: Floats) -> None:
    for index in range(len(values)):
        possible = values[index] > 0.0
        digamma[index] = digamma[index] + log_shifted[index] if possible else -math.inf
        term = terms[index] + (values[index] + (_SHIFT - 0.5)) * log_shifted[index] - log_products[index]
        terms[index] = term if possible else 0.0
