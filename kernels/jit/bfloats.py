"""Sixteen bfloat16 numbers in half a cache line: the upper halves of 32-bit floats.

Lane i of a packed pair holds entry i of a first vector in its low half, and that of a second above.
"""

from typing import Any

from llvmlite import ir

from dynucb.kernels.jit.pointers import Pointer
from dynucb.kernels.jit.primitives import INT32, SINGLE, primitive
from dynucb.kernels.jit.simd import LANES, REGISTER, Vector
from dynucb.kernels.jit.wide import Narrow

_SINGLES, _INTS = ir.VectorType(SINGLE, LANES), ir.VectorType(INT32, LANES)
_HALF, _TIE, _UPPER = (_INTS([number] * LANES) for number in (16, 1 << 15, -(1 << 16)))


class Narrows(Pointer[Narrow], element=Narrow.numba_type):
    """The address of vectors of eight 32-bit floats, or of packed pairs."""


@primitive(Narrow)
def narrow_zeros(builder: Any) -> Any:
    """Zero in every lane."""
    return _SINGLES(None)


@primitive(Narrow, Vector)
def narrow(builder: Any, vector: Any) -> Any:
    """Each lane as a 32-bit float."""
    return builder.fptrunc(vector, _SINGLES)


@primitive(Vector, Narrow)
def widen(builder: Any, vector: Any) -> Any:
    """Each lane as a 64-bit float."""
    return builder.fpext(vector, REGISTER)


@primitive(Narrow, Narrow, Narrow)
def pack(builder: Any, *pair: Any) -> Any:
    """Two vectors, each rounded to eight bits of precision."""
    first, second = (builder.add(builder.bitcast(vector, _INTS), _TIE) for vector in pair)
    bits = builder.or_(builder.lshr(first, _HALF), builder.and_(second, _UPPER))
    return builder.bitcast(bits, _SINGLES)


@primitive(Narrow, Narrow)
def first_of(builder: Any, packed: Any) -> Any:
    """The first vector of a pair."""
    return builder.bitcast(builder.shl(builder.bitcast(packed, _INTS), _HALF), _SINGLES)


@primitive(Narrow, Narrow)
def second_of(builder: Any, packed: Any) -> Any:
    """The second."""
    return builder.bitcast(builder.and_(builder.bitcast(packed, _INTS), _UPPER), _SINGLES)
