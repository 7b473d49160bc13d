"""exp and log in loops that any processor vectorises. The C library's take one number at a time, and half of a fit.

Both are right to the last digit but one. numba's cache does not notice an edit to this file in the kernels that call
these. After one, delete the `__pycache__` beside it.
"""

import math

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.support.compiling import kernel

_FARTHEST, _ROUNDER = 708.0, 1.5 * 2.0**52
_LOG_2 = (0.6931471803691238, 1.9082149292705877e-10)
"""In two parts, of which the first has an exact product with any k."""
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_LEAST, _ROOT_OF_HALF = 1e-307, int(np.float64(math.sqrt(0.5)).view(np.int64))
_ATANH = tuple(2 / power for power in range(21, 0, -2))


@kernel
def exp_in_place(values: Floats) -> None:
    """2^k exp(r) for the nearest whole k, with Taylor's series in r. Adding `_ROUNDER` leaves k in the low bits."""
    for index in range(len(values)):
        x = _FARTHEST if values[index] > _FARTHEST else values[index]
        rounded = x * (1 / _LOG_2[0]) + _ROUNDER
        k = rounded - _ROUNDER
        r, series = x - k * _LOG_2[0] - k * _LOG_2[1], 0.0
        for coefficient in _TAYLOR:
            series = series * r + coefficient
        power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
        values[index] = 0.0 if x < -_FARTHEST else series * power


@kernel
def log_in_place(values: Floats) -> None:
    """For positive numbers. It is k log 2 + 2 atanh((m - 1) / (m + 1)) for the m near 1 that is 2^-k of the value."""
    for index in range(len(values)):
        bits = np.float64(max(values[index], _LEAST)).view(np.int64)
        biased = np.uint64(bits - _ROOT_OF_HALF + (1023 << 52)) >> np.uint64(52)
        m = np.int64(bits - ((np.int64(biased) - 1023) << 52)).view(np.float64)
        s, series = (m - 1.0) / (m + 1.0), 0.0
        for coefficient in _ATANH:
            series = series * (s * s) + coefficient
        values[index] = (np.int32(biased) - 1023.0) * math.log(2.0) + s * series
