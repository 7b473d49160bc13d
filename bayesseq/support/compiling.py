"""How every kernel is compiled.

numba's cache does not notice an edit to this file. After one, delete the package's `__pycache__` folders.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile `function` on its first call, serial and without the GIL, and keep it on disk if possible.

    Fused multiply-adds are allowed, and no other liberty, since infinities occur.
    """
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # numba found no cache folder that it can write
        return numba.njit(**options)(function)
