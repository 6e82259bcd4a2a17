"""Moves between memory and vectors that are more than a plain load or store."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from dynucb.kernels.jit.compiling import has_avx512, inline
from dynucb.kernels.jit.pointers import Floats, Ints, Singles, Vectors, view
from dynucb.kernels.jit.primitives import DOUBLE, INT32, INT64, SINGLE, call_llvm, primitive
from dynucb.kernels.jit.simd import (
    LANES,
    REGISTER,
    Vector,
    compare_lane_numbers,
    lanes_beyond,
    shuffle,
    splat,
    swap_blocks,
)

#: 32-bit floats in one register. Left to split a wider one, LLVM wastes an instruction a broadcast.
SINGLE_LANES = 16 if has_avx512() else 8

_SINGLES, _NUMBERS = ir.VectorType(SINGLE, LANES), ir.VectorType(INT64, LANES)
_HALF = ir.VectorType(DOUBLE, LANES // 2)


def _at(builder: Any, base: Any, offset: Any, register: Any = REGISTER) -> Any:
    start = builder.gep(
        builder.bitcast(base, register.element.as_pointer()), [offset], inbounds=True
    )
    return builder.bitcast(start, register.as_pointer())


def _load_rows(
    builder: Any, source: Any, starts: Any, count: int, register: Any = REGISTER
) -> list[Any]:
    starts = builder.bitcast(starts, INT64.as_pointer())
    offsets = [builder.load(builder.gep(starts, [INT64(i)])) for i in range(count)]
    return [builder.load(_at(builder, source, offset, register), align=1) for offset in offsets]


def _store_columns(builder: Any, target: Any, stride: Any, rows: list[Any], sizes: Any) -> None:
    for size in sizes:
        for i in (i for i in range(LANES) if not i & size):
            rows[i], rows[i + size] = swap_blocks(builder, rows[i], rows[i + size], size)
    for j, column in enumerate(rows):
        builder.store(
            column, _at(builder, target, builder.mul(stride, INT64(j)), column.type), align=1
        )


@primitive(Vector, Floats, int)
def load_first(builder: Any, source: Any, count: Any) -> Any:
    """The first `count` floats, up to eight, and then zeros. Nothing beyond them is read."""
    wanted = compare_lane_numbers(builder, "<", count)
    arguments = _at(builder, source, INT64(0)), INT32(1), wanted, REGISTER(None)
    return call_llvm(builder, "llvm.masked.load.v8f64.p0", REGISTER, *arguments)


def _load_numbers(builder: Any, source: Any, count: Any) -> Any:
    wanted = compare_lane_numbers(builder, "<", count)
    arguments = _at(builder, source, INT64(0), _NUMBERS), INT32(1), wanted, _NUMBERS(None)
    return call_llvm(builder, "llvm.masked.load.v8i64.p0", _NUMBERS, *arguments)


@primitive(None, Ints, int, int, Ints, int)
def locate(builder: Any, target: Any, origin: Any, stride: Any, rows: Any, count: Any) -> None:
    """target[i] = origin + stride * rows[i] for i below 8. From `count` on, the rows are 0."""
    offsets = builder.mul(_load_numbers(builder, rows, count), splat(builder, stride))
    starts = builder.add(offsets, splat(builder, origin))
    builder.store(starts, _at(builder, target, INT64(0), _NUMBERS), align=1)


@primitive(None, Ints, int, int)
def count_up(builder: Any, target: Any, origin: Any, stride: Any) -> None:
    """target[i] = origin + stride * i for i below 8."""
    offsets = builder.mul(_NUMBERS(list(range(LANES))), splat(builder, stride))
    starts = builder.add(offsets, splat(builder, origin))
    builder.store(starts, _at(builder, target, INT64(0), _NUMBERS), align=1)


@primitive(bool, Ints, int, int)
def are_below(builder: Any, rows: Any, count: Any, stop: Any) -> Any:
    """Whether each of the first `count` numbers, up to eight, is in `range(stop)`, for stop > 0."""
    strays = builder.icmp_unsigned(">=", _load_numbers(builder, rows, count), splat(builder, stop))
    return cgutils.is_null(builder, builder.bitcast(strays, ir.IntType(LANES)))


@primitive(None, Floats, int, Floats, Ints)
def transpose(builder: Any, target: Any, stride: Any, source: Any, starts: Any) -> None:
    """target[j * stride + i] = source[starts[i] + j] for i and j below 8."""
    rows = []
    for first in 0, 4:  # Loading by halves does the first of three rounds of swaps.
        halves = _load_rows(builder, _at(builder, source, INT64(first)), starts, LANES, _HALF)
        rows += [shuffle(builder, halves[i], halves[i + 4], range(LANES)) for i in range(4)]
    _store_columns(builder, target, stride, rows, (1, 2))


@primitive(None, Singles, int, Floats, Ints)
def transpose_to_singles(builder: Any, target: Any, stride: Any, source: Any, starts: Any) -> None:
    """The same, rounded, for i below `SINGLE_LANES`."""
    loaded = _load_rows(builder, source, starts, SINGLE_LANES)
    rows = [builder.fptrunc(row, _SINGLES) for row in loaded]
    if SINGLE_LANES > LANES:
        rows = [shuffle(builder, rows[i], rows[LANES + i], range(2 * LANES)) for i in range(LANES)]
    # Without AVX-512, rows arrive in halves, so swapping the halves first is free.
    _store_columns(builder, target, stride, rows, (1, 2, 4) if has_avx512() else (4, 2, 1))


@primitive(Vector, Singles)
def load_singles(builder: Any, source: Any) -> Any:
    """Eight 32-bit floats, widened."""
    return builder.fpext(builder.load(_at(builder, source, INT64(0), _SINGLES), align=1), REGISTER)


@primitive(None, Singles, Vector)
def store_singles(builder: Any, target: Any, vector: Any) -> None:
    """Store a vector, rounded to eight 32-bit floats."""
    builder.store(
        builder.fptrunc(vector, _SINGLES), _at(builder, target, INT64(0), _SINGLES), align=1
    )


@primitive(Vector, Singles)
def load_square_roots(builder: Any, source: Any) -> Any:
    """The square roots of eight 32-bit floats, taken before they are widened."""
    singles = builder.load(_at(builder, source, INT64(0), _SINGLES), align=1)
    return builder.fpext(call_llvm(builder, "llvm.sqrt.v8f32", _SINGLES, singles), REGISTER)


@inline
def within(values: Floats, count: int, limit: float) -> bool:
    """Whether no value is NaN or has a magnitude above `limit`."""
    whole = count & -LANES
    outliers = lanes_beyond(load_first(values + whole, count - whole), limit)
    for i in range(0, whole, LANES):
        outliers |= lanes_beyond(view(Vectors, values + i)[0], limit)
    return outliers == 0


@inline
def copy_floats(target: Floats, source: Floats, count: int) -> None:
    """target[:count] = source[:count], where the two do not overlap."""
    for j in range(0, count & -LANES, LANES):
        view(Vectors, target + j)[0] = view(Vectors, source + j)[0]
    for j in range(count & -LANES, count):
        target[j] = source[j]
