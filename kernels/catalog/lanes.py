"""A vector of 32-bit floats with a lane for each item of a block. A mask has a bit for each."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from dynucb.kernels.jit.int16 import add_pairs
from dynucb.kernels.jit.pointers import Pointer
from dynucb.kernels.jit.primitives import INT32, INT64, SINGLE, call_llvm, primitive
from dynucb.kernels.jit.simd import LANES, REGISTER, Vector, VectorType, shuffle, splat

BLOCK = 64  # items
_REGISTER = 16  # lanes
_AHEAD = 4096  # bytes of codes that are asked for early

_LANES, _MASK = ir.VectorType(SINGLE, BLOCK), ir.VectorType(ir.IntType(1), BLOCK)


class Lanes(Vector):
    numba_type = VectorType(BLOCK, bits=32)


class Blocks(Pointer[Lanes], element=Lanes.numba_type):
    """The address of such vectors."""


class Codes(Pointer[int], element=types.int8):
    """The address of 8-bit integers."""


class Levels(Pointer[int], element=types.int16):
    """The address of 16-bit integers."""


@primitive(Vector, Levels)
def load_levels(builder: Any, source: Any) -> Any:
    """Eight levels, as a vector of 64-bit floats."""
    return builder.sitofp(_load(builder, source, 16, LANES), REGISTER)


def _load(builder: Any, source: Any, bits: int, count: int) -> Any:
    integers = ir.VectorType(ir.IntType(bits), count)
    return builder.load(builder.bitcast(source, integers.as_pointer()), align=1)


@primitive(Lanes, Codes, Levels, int)
def products_of(builder: Any, codes: Any, factors: Any, n_pairs: Any) -> Any:
    """For each lane, the sum of its codes times the factors: exact, and then rounded once.

    The codes come two features at a time, the two of each lane side by side.
    """
    zeros = ir.VectorType(INT32, _REGISTER)(None)
    sums = [cgutils.alloca_once_value(builder, zeros) for _ in range(BLOCK // _REGISTER)]
    with cgutils.for_range(builder, n_pairs) as loop:
        pairs = builder.bitcast(factors, INT32.as_pointer())
        pair = builder.load(builder.gep(pairs, [loop.index]), align=2)
        start = builder.gep(codes, [builder.mul(loop.index, INT64(2 * BLOCK))])
        for line in _AHEAD, _AHEAD + BLOCK:
            ahead = builder.gep(start, [INT64(line)]), INT32(0), INT32(2), INT32(1)
            call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), *ahead)
        for i, total in enumerate(sums):
            some = _load(builder, builder.gep(start, [INT64(2 * _REGISTER * i)]), 8, 2 * _REGISTER)
            builder.store(add_pairs(builder, builder.load(total), some, pair), total)
    parts = [builder.load(total) for total in sums]
    while len(parts) > 1:
        halves = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(builder, *two, range(2 * two[0].type.count)) for two in halves]
    return builder.sitofp(parts[0], _LANES)


@primitive(Lanes, float)
def filled(builder: Any, scalar: Any) -> Any:
    """The scalar, rounded, in every lane."""
    return splat(builder, builder.fptrunc(scalar, SINGLE), BLOCK)


@primitive(Lanes, Lanes)
def roots(builder: Any, lanes: Any) -> Any:
    """The square root of each lane."""
    return call_llvm(builder, f"llvm.sqrt.v{BLOCK}f32", _LANES, lanes)


@primitive(Lanes, Lanes, Lanes, Lanes)
def where_negative(builder: Any, lanes: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes that are below 0, and `otherwise` in the rest."""
    return builder.select(builder.fcmp_ordered("<", lanes, _LANES(None)), chosen, otherwise)


@primitive(Lanes, Lanes, Lanes)
def lesser(builder: Any, lanes: Any, others: Any) -> Any:
    """The lesser of the two in each lane, or the first if either is NaN."""
    return builder.select(builder.fcmp_ordered("<", others, lanes), others, lanes)


@primitive(Lanes, Lanes, int)
def masked(builder: Any, lanes: Any, mask: Any) -> Any:
    """Minus infinity in the lanes whose bit is not set. In the others NaN turns into infinity."""
    top = _LANES([math.inf] * BLOCK)
    lanes = builder.select(builder.fcmp_ordered("<", lanes, top), lanes, top)
    return builder.select(builder.bitcast(mask, _MASK), lanes, _LANES([-math.inf] * BLOCK))


@primitive(float, Lanes)
def highest(builder: Any, lanes: Any) -> Any:
    """The greatest lane. None may be NaN."""
    while half := lanes.type.count // 2:
        low, high = (shuffle(builder, lanes, lanes, range(i, i + half)) for i in (0, half))
        lanes = builder.select(builder.fcmp_ordered(">", low, high), low, high)
    return builder.fpext(builder.extract_element(lanes, INT32(0)), ir.DoubleType())


@primitive(int, Lanes, Lanes)
def reaching(builder: Any, lanes: Any, levels: Any) -> Any:
    """The mask of the lanes that are at least their level."""
    return builder.bitcast(builder.fcmp_ordered(">=", lanes, levels), INT64)
