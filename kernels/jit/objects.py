"""Python objects, for kernels that take them just as the user gave them.

Checking an argument in Python costs as much as scoring several candidates. So a kernel reads the
plain kinds itself and refuses all others, which Python then converts or explains. All of it
needs the GIL. `is` compares objects, as in Python.
"""

import math
import operator
import sys
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core.imputils import lower_constant
from numba.extending import NativeValue, lower_builtin, register_model, typeof_impl, unbox

from dynucb.kernels.jit.compiling import inline
from dynucb.kernels.jit.pointers import (
    WORD,
    AddressModel,
    Floats,
    Ints,
    Pointer,
    PointerType,
    ShortInts,
    view,
)
from dynucb.kernels.jit.primitives import numba_type
from dynucb.kernels.jit.structs import Struct

T = TypeVar("T")

HEAD = object.__basicsize__ // WORD  # words before an object's own fields. The last is its class
SHORT_INT = 64  # An int's first field grows with its digits. Below this, any Python can print it.


class _ObjectType(PointerType):
    def __init__(self) -> None:
        super().__init__(types.int64)
        self.name = "Object"


class Object(Ints, element=types.int64):
    """The words of a Python object, or null."""


Object.numba_type = _ObjectType()
register_model(_ObjectType)(AddressModel)
unbox(_ObjectType)(lambda kind, given, c: NativeValue(given))
lower_builtin(operator.is_, _ObjectType, _ObjectType)(
    lambda context, builder, signature, pair: builder.icmp_unsigned("==", *pair)
)


class Objects(Pointer[Object], element=Object.numba_type):
    """The address of references to objects."""


class Bytes(Pointer[int], element=types.uint8):
    """The address of bytes."""


class _Known:
    """An object that kernels find by name, since its address differs between processes."""

    def __init__(self, name: str) -> None:
        self.name = f"dynucb.{name}"


def _known(value: object) -> Object:
    binding.add_symbol(f"dynucb.{value}", id(value))
    return cast(Object, _Known(str(value)))


@lower_constant(_ObjectType)  # type: ignore[untyped-decorator]
def _find(context: Any, builder: Any, kind: Any, known: _Known) -> Any:
    module = builder.module
    return module.globals.get(known.name) or ir.GlobalVariable(module, ir.IntType(8), known.name)


typeof_impl.register(_Known)(lambda known, context: Object.numba_type)

NONE, FALSE, TRUE = map(_known, (None, False, True))
INT, STR, LIST, TUPLE, BYTES, DICT = map(_known, (int, str, list, tuple, bytes, dict))
INT64 = _known(np.int64)
FLOAT, _BOOL, _ARRAY = map(_known, (float, bool, np.ndarray))
FLOAT64, _FLOAT32, _NUMPY_BOOL = map(_known, (np.float64, np.float32, np.bool_))
EMPTY = _known(np.empty)


C_FUNCTIONS: list[str] = []


def _python(name: str, result: type[T] | None, *parameters: Any) -> Callable[..., T]:
    """A function of Python's C interface."""
    C_FUNCTIONS.append(name)
    signature = numba_type(result)(*map(numba_type, parameters))
    return cast(Callable[..., T], types.ExternalFunction(name, signature))


# These return a reference that the caller owns, or null with an exception set.
new_int = _python("PyLong_FromLongLong", Object, int)
new_bytes = _python("PyBytes_FromStringAndSize", Object, Floats, int)
new_instance = _python("PyType_GenericAlloc", Object, Object, int)
plain_int = _python("PyNumber_Index", Object, Object)
new_list = _python("PyList_New", Object, int)
next_of = _python("PyIter_Next", Object, Object)
item_of = _python("PySequence_GetItem", Object, Object, int)
share = _python("Py_NewRef", Object, Object)
call = _python("PyObject_CallOneArg", Object, Object, Object)
new_text = _python("PyUnicode_FromKindAndData", Object, Annotated[int, types.int32], ShortInts, int)

# These only lend theirs.
dict_item = _python("PyDict_GetItemWithError", Object, Object, Object)
list_item = _python("PyList_GetItem", Object, Object, int)
tuple_item = _python("PyTuple_GetItem", Object, Object, int)

drop: Callable[..., None] = _python("Py_DecRef", None, Object)  # It passes over null.
set_item = _python("PyDict_SetItem", int, Object, Object, Object)  # Its lowest bit is 1 on failure.
append = _python("PyList_Append", int, Object, Object)  # Likewise.
clear_error: Callable[..., None] = _python("PyErr_Clear", None)
next_entry = _python("PyDict_Next", int, Object, Ints, Objects, Objects)  # Its lowest bit counts.
utf8_of = _python("PyUnicode_AsUTF8AndSize", Bytes, Object, Ints)
hash_of = _python("PyObject_Hash", int, Object)
int_of = _python("PyLong_AsSsize_t", int, Object)
#: -1 for an int that does not fit, with no exception. It also overwrites half of the word.
long_of = _python("PyLong_AsLongLongAndOverflow", int, Object, Ints)
contents_of = _python("PyBytes_AsString", Floats, Object)
release_gil = _python("PyEval_SaveThread", Ints)
take_gil: Callable[..., None] = _python("PyEval_RestoreThread", None, Ints)
_float_of = _python("PyFloat_AsDouble", float, Object)
_saturated = _python("PyNumber_AsSsize_t", int, Object, Object)


class Array(Struct):
    """The fields of an array, which NumPy's C interface fixes."""

    data: Floats
    axes: int  # in the first half of the word, like `flags`
    shape: Ints
    strides: Ints
    base: Object
    dtype: Object
    flags: int


AXES, FLAGS = 2, 12  # in halves of words
CONTIGUOUS_AND_ALIGNED = 0x101
LETTER, BYTE_ORDER = 1, 2  # the bytes of a dtype's second word that hold these
DOUBLE, SINGLE, _SWAPPED = ord("d"), ord("f"), ord(">" if sys.byteorder == "little" else "<")


class _Letters(Pointer[int], element=types.int8): ...


@inline
def class_of(given: Object) -> Object:
    return view(Objects, given)[HEAD - 1]


@inline
def length_of(given: Object) -> int:
    """That of a list, a tuple, a dict, a str or bytes."""
    return given[HEAD]


@inline
def letter_of(given: Object) -> int:
    """The `dtype.char` of a plain vector or matrix in C order and native bytes. Otherwise 0."""
    array, halves = view(Array, given + HEAD), view(ShortInts, given + HEAD)
    if class_of(given) is _ARRAY and 1 <= halves[AXES] <= 2:
        letters = view(_Letters, array.dtype + (HEAD + 1))
        is_plain = halves[FLAGS] & CONTIGUOUS_AND_ALIGNED == CONTIGUOUS_AND_ALIGNED
        if is_plain and letters[BYTE_ORDER] != _SWAPPED:
            return int(letters[LETTER])
    return 0


@inline
def shape_of(given: Object) -> tuple[Floats, int, int, int]:
    """The start, axes, rows and columns of an array that has a letter. A vector is one row."""
    array, axes = view(Array, given + HEAD), int(view(ShortInts, given + HEAD)[AXES])
    return array.data, axes, array.shape[0] if axes == 2 else 1, array.shape[axes - 1]


@inline
def matrix_of(given: Object) -> tuple[Floats, int, int, int]:
    """`shape_of` for float64. Anything else has no axes and no columns."""
    return shape_of(given) if letter_of(given) == DOUBLE else (view(Floats, 0), 0, 0, 0)


@inline
def ints_of(given: Object) -> tuple[Ints, int]:
    """The start and the length of what must be a vector of int64."""
    array = view(Array, given + HEAD)
    return view(Ints, array.data), array.shape[0]


@inline
def number_of(given: Object) -> float:
    """The value of a float, a bool or an int below 2^53, Python's or NumPy's. Otherwise NaN."""
    kind = class_of(given)
    if kind is FLOAT or kind is FLOAT64:
        return view(Floats, given)[HEAD]
    if kind is INT or kind is INT64 or kind is _BOOL:
        whole = _saturated(given, view(Object, 0))
        return float(whole) if -(2**53) < whole < 2**53 else math.nan
    return _float_of(given) if kind is _FLOAT32 or kind is _NUMPY_BOOL else math.nan


@inline
def is_id(given: Object) -> bool:
    """Whether it is a plain str or a short int, whose lookup in a dict runs no Python code."""
    if not given:
        return False
    return class_of(given) is STR or (class_of(given) is INT and abs(length_of(given)) < SHORT_INT)
