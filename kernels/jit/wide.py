"""Vectors of sixteen 32-bit floats, for work that is bound by memory and needs six digits."""

from typing import Any

from llvmlite import ir

from dynucb.kernels.jit.pointers import Pointer
from dynucb.kernels.jit.primitives import INT32, SINGLE, primitive
from dynucb.kernels.jit.simd import LANES, REGISTER, Vector, VectorType, shuffle, sum_each

WIDE_LANES = 2 * LANES
LEAST_POWER = -29.0  # Products of smaller powers could be subnormal, and so slow.

_SINGLES, _INTS = ir.VectorType(SINGLE, WIDE_LANES), ir.VectorType(INT32, WIDE_LANES)
_ROUNDER = 1.5 * 2**23  # Adding it leaves a whole number in the lowest bits.
#: 2^x from -1/2 to 1/2, by least squares at Chebyshev's nodes.
_POLYNOMIAL = 0.00956051, 0.05591704, 0.24024981, 0.69312197, 0.99999919


class Wide(Vector):
    numba_type = VectorType(WIDE_LANES, bits=32)


class Narrow(Vector):
    numba_type = VectorType(LANES, bits=32)


class Wides(Pointer[Wide], element=Wide.numba_type):
    """The address of such vectors."""


def _filled(number: float, kind: Any = _SINGLES) -> Any:
    return kind([number] * WIDE_LANES)


@primitive(Wide)
def wide_zeros(builder: Any) -> Any:
    """Zero in every lane."""
    return _SINGLES(None)


@primitive(Narrow, Wide)
def add_halves(builder: Any, wide: Any) -> Any:
    """Lane i of the result is the sum of lanes i and i + 8."""
    return builder.fadd(*(shuffle(builder, wide, wide, range(i, i + LANES)) for i in (0, LANES)))


@primitive(float, Wide)
def wide_sum(builder: Any, wide: Any) -> Any:
    """The sum of the lanes."""
    while half := wide.type.count // 2:
        wide = builder.fadd(*(shuffle(builder, wide, wide, range(i, i + half)) for i in (0, half)))
    return builder.fpext(builder.extract_element(wide, INT32(0)), REGISTER.element)


@primitive(Vector, *[Narrow] * LANES)
def narrow_sums(builder: Any, *rows: Any) -> Any:
    """Lane i of the result is the sum of the lanes of argument i."""
    return builder.fpext(sum_each(builder, rows), REGISTER)


@primitive(Wide, Wide)
def power_of_two(builder: Any, powers: Any) -> Any:
    """Of each lane, taken as at least `LEAST_POWER`, to five digits. It is 2^whole 2^rest."""
    least = _filled(LEAST_POWER)
    powers = builder.select(builder.fcmp_ordered(">", powers, least), powers, least)
    rounded = builder.fadd(powers, _filled(_ROUNDER))
    rest = builder.fsub(powers, builder.fsub(rounded, _filled(_ROUNDER)))
    total = _filled(_POLYNOMIAL[0])
    for coefficient in _POLYNOMIAL[1:]:
        product = builder.fmul(total, rest, flags=["contract"])
        total = builder.fadd(product, _filled(coefficient), flags=["contract"])
    exponents = builder.shl(builder.bitcast(rounded, _INTS), _filled(23, _INTS))
    return builder.bitcast(builder.add(builder.bitcast(total, _INTS), exponents), _SINGLES)
