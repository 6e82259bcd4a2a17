"""Vectors of sixteen 32-bit floats, for work that is bound by memory and needs six digits."""

import math
from typing import Any

from llvmlite import ir

from dynucb.kernels.jit.pointers import Pointer
from dynucb.kernels.jit.primitives import INT32, SINGLE, call_llvm, primitive
from dynucb.kernels.jit.simd import LANES, REGISTER, Vector, VectorType, shuffle, swap_blocks

WIDE_LANES = 2 * LANES
LEAST_POWER = -20.0  # Products of smaller exponentials could be subnormal, and so slow.

_SINGLES, _INTS = ir.VectorType(SINGLE, WIDE_LANES), ir.VectorType(INT32, WIDE_LANES)
_TAYLOR = [math.log(2) ** k / math.factorial(k) for k in range(6, -1, -1)]  # of 2^x


class Wide(Vector):
    numba_type = VectorType(WIDE_LANES, bits=32)


class Wides(Pointer[Wide], element=Wide.numba_type):
    """The address of such vectors."""


def _filled(number: float, kind: Any = _SINGLES) -> Any:
    return kind([number] * WIDE_LANES)


@primitive(Wide)
def wide_zeros(builder: Any) -> Any:
    """Zero in every lane."""
    return _SINGLES(None)


@primitive(Vector, *[Wide] * LANES)
def wide_sums(builder: Any, *rows: Any) -> Any:
    """Lane i of the result is the sum of the lanes of argument i."""
    for size in 1, 2, 4:
        pairs = zip(rows[::2], rows[1::2], strict=True)
        rows = tuple(builder.fadd(*swap_blocks(builder, *pair, size)) for pair in pairs)
    halves = (shuffle(builder, rows[0], rows[0], range(i, i + LANES)) for i in (0, LANES))
    return builder.fpext(builder.fadd(*halves), REGISTER)


@primitive(Wide, Wide)
def exponential(builder: Any, powers: Any) -> Any:
    """exp of each lane, taken as at least `LEAST_POWER` and at most 1. It is 2^whole 2^rest."""
    for relation, bound in (">", _filled(LEAST_POWER)), ("<", _filled(1.0)):
        powers = builder.select(builder.fcmp_ordered(relation, powers, bound), powers, bound)
    powers = builder.fmul(powers, _filled(1 / math.log(2)))
    whole = call_llvm(builder, f"llvm.rint.v{WIDE_LANES}f32", _SINGLES, powers)
    rest, total = builder.fsub(powers, whole), _filled(_TAYLOR[0])
    for coefficient in _TAYLOR[1:]:
        product = builder.fmul(total, rest, flags=["contract"])
        total = builder.fadd(product, _filled(coefficient), flags=["contract"])
    exponents = builder.shl(builder.fptosi(whole, _INTS), _filled(23, _INTS))
    return builder.bitcast(builder.add(builder.bitcast(total, _INTS), exponents), _SINGLES)
