"""How every kernel is compiled.

numba's cache does not notice an edit to this file. After one, delete the package's `__pycache__` folders.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's own loads its whole compiler before it looks at the disk, which takes longer than most fits.

    Compiled code needs only the memory allocator. After a miss, compiling loads the rest itself.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return super().load_overload(signature, _Loaded(context))


class _Loaded:
    """A context that takes itself to be up to date."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


def kernel(function: F) -> F:
    """Compile `function` on its first call, serial and without the GIL, and keep it on disk if possible.

    Fused multiply-adds are allowed, and no other liberty, since infinities occur.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"})(function)
    with suppress(RuntimeError):  # numba found no cache folder that it can write
        compiled._cache = _Cache(function)
    return compiled
