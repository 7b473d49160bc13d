"""How every kernel is compiled.

numba's cache does not notice an edit to this file. After one, delete the package's `__pycache__` folders.
"""

from collections.abc import Callable
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any, TypeVar

import numba
from llvmlite import binding
from numba.core.caching import FunctionCache, NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])
_PLAINEST = ("numba.np.arrayobj", "numba.cpython.builtins", "numba.cpython.listobj", "numba.cpython.numbers")


class _Cache:
    """numba's own loads its whole compiler before it looks at the disk, which takes longer than most fits.

    Compiled code needs only the memory allocator. After a miss, compiling loads the rest itself.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _files(self) -> Any:
        """They are looked for only if the kernel is called."""
        try:
            return FunctionCache(self._function)
        except RuntimeError:  # there is no cache folder that can be written
            return NullCache()

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._files.load_overload(signature, _Loaded(context))

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        self._files.save_overload(signature, _Saved(*result))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._files, name)


class _Saved(CompileResult):
    """Loading a callee's environment imports its part of the compiler, which takes as long as ten kernels.

    Those of the plainest callees are left out, unless an exception with values in it may need them.
    """

    def _find_referenced_environments(self) -> list[Any]:
        every = super()._find_referenced_environments()
        if "__excinfo_unwrap_args" in self.library.get_llvm_str():
            return every
        return [each for each in every if each.consts or each.globals["__name__"] not in _PLAINEST]


class _MachineCode(JITCodeLibrary):
    """A kernel from the cache. Its LLVM module, which is slow to parse, waits until a caller of it is compiled."""

    def __init__(self, codegen: Any, saved: tuple[str, str, tuple[bytes, bytes]]) -> None:
        name, _, (code, self._bitcode) = saved
        super().__init__(codegen, name)
        self.enable_object_caching()
        self._set_compiled_object(code)
        self._finalize_final_module()

    def get_pointer_to_function(self, name: str) -> int:
        return self.codegen._engine.get_function_address(name)

    def _get_module_for_linking(self) -> Any:
        return binding.parse_bitcode(self._bitcode)


class _Loaded:
    """A context that takes itself to be up to date, and loads only machine code."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        pass

    def codegen(self) -> Any:
        own = self._context.codegen()
        return SimpleNamespace(magic_tuple=own.magic_tuple, unserialize_library=partial(_MachineCode, own))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


def kernel(function: F) -> F:
    """Compile `function` on its first call, serial and without the GIL, and keep it on disk if possible.

    Fused multiply-adds are allowed, and no other liberty, since infinities occur.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"})(function)
    compiled._cache = _Cache(function)
    return compiled


def address_of(context: Any, builder: Any, signature: Any, values: Any, array: int) -> Any:
    """For an intrinsic: that of an item in the flat argument `array`, whose place is the next argument."""
    data = context.make_array(signature.args[array])(context, builder, values[array]).data
    return builder.gep(data, [values[array + 1]])
