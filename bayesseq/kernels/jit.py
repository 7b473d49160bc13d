"""How a kernel is compiled for a fixed number of tags.

numba's cache does not notice an edit to this file. After one, delete the `__pycache__` beside it.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload

from bayesseq.core.arrays import Floats, InPlay
from bayesseq.support.compiling import address_of

Width = int | tuple[int, ...]
"""A number of tags. As the length of a tuple it is part of the argument's type, and so a constant to the compiler."""
Columns = Width | InPlay
"""The tags on which a kernel works: all of them, or those that are in play at each token."""

_WIDEST_UNROLLED = 13
_AHEAD = 24


def width_of(n_tags: int) -> Width:
    """Loops over a few tags are several times faster unrolled. Over many, the general code is as fast."""
    return (0,) * n_tags if n_tags <= _WIDEST_UNROLLED else n_tags


def size(width: Width) -> int:
    return len(width) if isinstance(width, tuple) else width


def vector(width: Width) -> np.ndarray:
    """Scratch space for one number a tag. Of a constant width it lies on the stack, and so mostly in registers."""
    return np.empty(size(width))


@overload(size, strict=False)
def _size(width: Any) -> Any:
    if isinstance(width, numba.types.BaseTuple):
        length = len(width)
        return lambda width: length
    return lambda width: width


@intrinsic
def _on_the_stack(typing: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(numba.float64), size=len(width))

    return numba.types.CPointer(numba.float64)(width), generate


@overload(vector, inline="always", strict=False)
def _vector(width: Any) -> Any:
    if isinstance(width, numba.types.BaseTuple):
        return lambda width: numba.carray(_on_the_stack(width), size(width))
    return lambda width: np.empty(width)


def _on_lanes(combine: Callable[[Any, Any, Any, Any], Any]) -> Any:
    """An intrinsic on as many numbers as the tuple `width` is long, from some places in two flat arrays.

    `combine` is given the builder, and the target, the `number` and the source as vectors. It gives the new target.
    """

    def lanes(typing: Any, width: Any, target: Any, here: Any, number: Any, source: Any, there: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            kind, index = ir.VectorType(ir.DoubleType(), len(width)), ir.IntType(32)
            places = [address_of(context, builder, signature, values, array) for array in (1, 4)]
            into, taken = (builder.bitcast(place, kind.as_pointer()) for place in places)
            first = builder.insert_element(kind(ir.Undefined), values[3], index(0))
            spread = builder.shuffle_vector(first, first, ir.VectorType(index, len(width))(None))
            result = combine(builder, builder.load(into, align=8), spread, builder.load(taken, align=8))
            builder.store(result, into, align=8)

        return numba.void(width, target, numba.intp, numba.float64, source, numba.intp), generate

    return intrinsic(lanes)


def _compile_as(function: Callable[..., None], lanes: Any) -> None:
    """Have a function on whole rows compiled to these `lanes`, which the compiler does not find by itself."""

    @overload(function, strict=False, jit_options={"forceinline": True, "_nrt": False})
    def choose(width: Any, target: Any, row: Any, number: Any, source: Any, taken: Any) -> Any:
        def at_once(width: Any, target: Any, row: Any, number: Any, source: Any, taken: Any) -> None:
            lanes(width, target, np.intp(row) * size(width), number, source, np.intp(taken) * size(width))

        def singly(width: Any, target: Any, row: Any, number: Any, source: Any, taken: Any) -> None:
            here, there = np.intp(row) * size(width), np.intp(taken) * size(width)
            for tag in range(size(width)):
                lanes((0,), target, here + tag, number, source, there + tag)

        def by_eights(width: Any, target: Any, row: Any, number: Any, source: Any, taken: Any) -> None:
            here, there = np.intp(row) * width, np.intp(taken) * width
            for step in range(width >> 3):
                lanes((0, 0, 0, 0, 0, 0, 0, 0), target, here + 8 * step, number, source, there + 8 * step)
            if width & 4:
                lanes((0, 0, 0, 0), target, here + (width & ~7), number, source, there + (width & ~7))
            for tag in range(width & ~3, width):
                lanes((0,), target, here + tag, number, source, there + tag)

        if not all(array.layout == "C" and array.dtype == numba.float64 for array in (target, source)):
            return None
        if isinstance(width, numba.types.BaseTuple):
            return at_once if len(width) > 3 else singly  # a vector of three waits for its own stores
        return by_eights


def add_multiple(width: Width, target: np.ndarray, row: Any, number: float, source: np.ndarray, taken: Any) -> None:
    """target[row] += number * source[taken], for contiguous arrays whose rows have this width. A vector is row 0."""
    target.reshape(-1, size(width))[row] += number * source.reshape(-1, size(width))[taken]


def raise_to_sum(width: Width, target: np.ndarray, row: Any, number: float, source: np.ndarray, taken: Any) -> None:
    """`add_multiple` with the largest in place of a sum, and a sum in place of a product."""
    own, other = target.reshape(-1, size(width))[row], number + source.reshape(-1, size(width))[taken]
    own[:] = np.where(other > own, other, own)


def _added(builder: Any, target: Any, number: Any, source: Any) -> Any:
    return builder.fadd(target, builder.fmul(number, source, flags=["contract"]), flags=["contract"])


def _raised(builder: Any, target: Any, number: Any, source: Any) -> Any:
    other = builder.fadd(number, source)
    return builder.select(builder.fcmp_ordered(">", other, target), other, target)


_add_lanes = _on_lanes(_added)
_compile_as(add_multiple, _add_lanes)
_compile_as(raise_to_sum, _on_lanes(_raised))


def add_at(columns: Columns, token: Any, target: Floats, row: Any, factor: float, source: Floats, taken: Any) -> None:
    """`add_multiple` on the `columns` of a token."""
    if not isinstance(columns, InPlay):
        return add_multiple(columns, target, row, factor, source, taken)
    types = columns.types[columns.first[token] : columns.stop[token]]
    tags = [0, *(2 * types + 1), *(2 * types + 2)]
    target[row, tags] += factor * source[taken, tags]


@overload(add_at, strict=False, jit_options={"forceinline": True, "_nrt": False})
def _add_at(columns: Any, token: Any, target: Any, row: Any, factor: Any, source: Any, taken: Any) -> Any:
    def on_all(columns: Any, token: Any, target: Any, row: Any, factor: Any, source: Any, taken: Any) -> None:
        add_multiple(columns, target, row, factor, source, taken)

    def on_some(columns: Any, token: Any, target: Any, row: Any, factor: Any, source: Any, taken: Any) -> None:
        here, there = np.intp(row) * target.shape[1], np.intp(taken) * source.shape[1]
        _add_lanes((0,), target, here, factor, source, there)
        for place in range(columns.first[token], columns.stop[token]):
            begin = 2 * columns.types[place] + 1
            _add_lanes((0, 0), target, here + begin, factor, source, there + begin)

    return on_some if isinstance(columns, numba.types.BaseNamedTuple) else on_all


def fetch_ahead(table: Floats, rows: np.ndarray, index: int) -> None:
    """Have the processor fetch the row that is wanted a little after `rows[index]`. It may lie past the table's end."""


@intrinsic
def _prefetch(typing: Any, table: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(address_of(context, builder, signature, values, 0), cgutils.voidptr_t)
        options = [cgutils.int32_t(each) for each in (0, 3, 1)]  # to be read, into the nearest cache, as data
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *options)])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch"), [address, *options])

    return numba.void(table, numba.intp), generate


@overload(fetch_ahead, strict=False, jit_options={"forceinline": True, "_nrt": False})
def _fetch_ahead(table: Any, rows: Any, index: Any) -> Any:
    def both_ends(table: Any, rows: Any, index: Any) -> None:
        start = np.intp(rows[np.uint64(min(index + _AHEAD, len(rows) - 1))]) * table.shape[1]
        _prefetch(table, start)
        _prefetch(table, start + table.shape[1] - 1)

    return both_ends
