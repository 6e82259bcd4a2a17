"""Python objects that an entry takes just as the user gave them.

Checking an argument in Python costs as much as scoring several candidates. So each of these is
checked as it is unpacked, and any object that is not what it should be arrives as one that the
kernel refuses. Python then converts it, or says what is wrong with it.
"""

import math
import sys
from typing import Annotated, Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, models, register_model, unbox

from dynucb.kernels.language.primitives import DOUBLE, INT32, INT64, call_llvm, primitive

_BYTE = ir.IntType(8)
_HEAD = object.__basicsize__  # bytes before an object's own fields. Its class comes last in them

# NumPy's C interface fixes these: where an array has its fields, and a dtype its two letters.
_DATA, _NDIM, _SHAPE, _DTYPE, _FLAGS = (_HEAD + offset for offset in (0, 8, 16, 40, 48))
_LETTER, _BYTE_ORDER = _HEAD + 9, _HEAD + 10
_CONTIGUOUS_AND_ALIGNED = 0x101
_SWAPPED = ">" if sys.byteorder == "little" else "<"

for _kind in np.ndarray, np.float64, float, int, bool, bytes:
    binding.add_symbol(f"dynucb.{_kind.__name__}", id(_kind))


class _Words(types.UniTuple):  # type: ignore[misc]
    def __init__(self, count: int, dtype: Any = types.int64) -> None:
        super().__init__(dtype, count)
        self.name = type(self).__name__


class _MatrixType(_Words): ...


class _BytesType(_Words): ...


class _NumberType(types.Type): ...  # type: ignore[misc]


#: An array of float64 in C order: its address, axes, rows and columns. A vector counts as one row.
#: Anything else has no axes and no columns.
Matrix = Annotated[tuple[int, int, int, int], _MatrixType(4)]
#: The address and size of `bytes`. Anything else is empty.
Bytes = Annotated[tuple[int, int], _BytesType(2)]
#: A float, an int or a bool, which `value_of` reads. Anything else is NaN.
Number = Annotated[float, _NumberType("Number")]

register_model(_MatrixType)(models.UniTupleModel)
register_model(_BytesType)(models.UniTupleModel)
register_model(_NumberType)(lambda manager, kind: models.PrimitiveModel(manager, kind, DOUBLE))


def _field(builder: Any, base: Any, offset: int, kind: Any = INT64) -> Any:
    start = builder.gep(builder.bitcast(base, cgutils.voidptr_t), [INT64(offset)])
    return builder.load(builder.bitcast(start, kind.as_pointer()))


def _is_exactly(builder: Any, given: Any, *kinds: type) -> Any:
    its_class, matches = _field(builder, given, _HEAD - 8, cgutils.voidptr_t), cgutils.false_bit
    for name in (f"dynucb.{kind.__name__}" for kind in kinds):
        symbol = builder.module.globals.get(name) or ir.GlobalVariable(builder.module, _BYTE, name)
        matches = builder.or_(matches, builder.icmp_unsigned("==", its_class, symbol))
    return matches


@unbox(_MatrixType)  # type: ignore[untyped-decorator]
def _unbox_matrix(kind: Any, given: Any, c: Any) -> Any:
    builder = c.builder
    result = cgutils.alloca_once_value(builder, ir.ArrayType(INT64, 4)(None))
    with builder.if_then(_is_exactly(builder, given, np.ndarray)):
        dtype = _field(builder, given, _DTYPE, cgutils.voidptr_t)
        flags = builder.and_(_field(builder, given, _FLAGS, INT32), INT32(_CONTIGUOUS_AND_ALIGNED))
        axes = builder.zext(_field(builder, given, _NDIM, INT32), INT64)
        last = builder.sub(axes, INT64(1))
        fits = builder.icmp_unsigned("<", last, INT64(2))
        for left, relation, right in [
            (flags, "==", INT32(_CONTIGUOUS_AND_ALIGNED)),
            (_field(builder, dtype, _LETTER, _BYTE), "==", _BYTE(ord("d"))),
            (_field(builder, dtype, _BYTE_ORDER, _BYTE), "!=", _BYTE(ord(_SWAPPED))),
        ]:
            fits = builder.and_(fits, builder.icmp_unsigned(relation, left, right))
        with builder.if_then(fits):
            shape = _field(builder, given, _SHAPE, INT64.as_pointer())
            rows = builder.select(cgutils.is_null(builder, last), INT64(1), builder.load(shape))
            words = (
                _field(builder, given, _DATA),
                axes,
                rows,
                builder.load(builder.gep(shape, [last])),
            )
            builder.store(cgutils.pack_array(builder, words), result)
    return NativeValue(builder.load(result))


@unbox(_BytesType)  # type: ignore[untyped-decorator]
def _unbox_bytes(kind: Any, given: Any, c: Any) -> Any:
    builder = c.builder
    result = cgutils.alloca_once_value(builder, ir.ArrayType(INT64, 2)(None))
    with builder.if_then(_is_exactly(builder, given, bytes)):
        start = builder.ptrtoint(c.pyapi.bytes_as_string(given), INT64)
        builder.store(cgutils.pack_array(builder, [start, _field(builder, given, _HEAD)]), result)
    return NativeValue(builder.load(result))


@unbox(_NumberType)  # type: ignore[untyped-decorator]
def _unbox_number(kind: Any, given: Any, c: Any) -> Any:
    builder = c.builder
    result = cgutils.alloca_once_value(builder, DOUBLE(math.nan))
    with builder.if_then(_is_exactly(builder, given, float, np.float64)):
        builder.store(_field(builder, given, _HEAD, DOUBLE), result)
    with builder.if_then(_is_exactly(builder, given, int, bool)):
        overflow = cgutils.alloca_once(builder, INT32)
        whole = call_llvm(builder, "PyLong_AsLongLongAndOverflow", INT64, given, overflow)
        with builder.if_then(cgutils.is_null(builder, builder.load(overflow))):
            builder.store(builder.sitofp(whole, DOUBLE), result)
    return NativeValue(builder.load(result))


@primitive(float, Number)
def value_of(builder: Any, number: Any) -> Any:
    """A `Number` as a float."""
    return number


@primitive(int)
def release_gil(builder: Any) -> Any:
    """In a `brief_entry`, let other threads run. Returns what `take_gil` needs."""
    return builder.ptrtoint(call_llvm(builder, "PyEval_SaveThread", cgutils.voidptr_t), INT64)


@primitive(None, int)
def take_gil(builder: Any, thread: Any) -> None:
    """Undo `release_gil`."""
    state = builder.inttoptr(thread, cgutils.voidptr_t)
    call_llvm(builder, "PyEval_RestoreThread", ir.VoidType(), state)
