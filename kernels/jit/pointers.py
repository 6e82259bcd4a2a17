"""Pointers for Numba. Nothing here checks bounds.

    x = view(Floats, start)  # x[i] is a float, and x + i points at it
    rows = view(Vectors, x)  # rows[i] is a vector of eight floats

Negative indices do not wrap around. A pointer is false if it is null, and an int converts to one.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    NativeValue,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
    typeof_impl,
    unbox,
)

from dynucb.kernels.jit.primitives import INT32, INT64, call_llvm, primitive
from dynucb.kernels.jit.simd import Vector

T = TypeVar("T")

WORD = 8  # bytes in a float, an int and an address


class AddressType(types.Type):  # type: ignore[misc]
    """Anything that is passed around as an address: a pointer or a struct."""

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Integer) else None


class PointerType(AddressType):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Pointer({element})")


class AddressModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, address: AddressType) -> None:
        super().__init__(manager, address, cgutils.voidptr_t)


register_model(PointerType)(AddressModel)


class Viewable(type):
    """A class that a kernel can name, as the first argument of `view`."""


typeof_impl.register(Viewable)(lambda kind, context: types.TypeRef(kind.numba_type))


class Pointer(Generic[T], metaclass=Viewable):
    """How a pointer is annotated. Pointers exist only inside kernels."""

    numba_type: ClassVar[PointerType]

    def __init_subclass__(cls, element: Any) -> None:
        cls.numba_type = PointerType(element)

    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> T: ...
        def __setitem__(self, index: int, value: T) -> None: ...
        def __add__(self, count: int) -> Self: ...


class Floats(Pointer[float], element=types.float64):
    """The address of 64-bit floats."""


class Singles(Pointer[float], element=types.float32):
    """The address of 32-bit floats."""


class Ints(Pointer[int], element=types.int64):
    """The address of 64-bit integers."""


class ShortInts(Pointer[int], element=types.int32):
    """The address of 32-bit integers."""


class Vectors(Pointer[Vector], element=Vector.numba_type):
    """The address of vectors. It need not be aligned, but is faster if it is."""


def view(kind: type[T], source: object) -> T:
    """Take an int, a pointer or a struct as the address of a `kind`."""
    raise NotImplementedError("only kernels can call view")


def _teach(function: Callable[..., Any], typer: Callable[..., Any], *kinds: Any) -> Any:
    """Make `function` callable in kernels. `typer` gives the result's type, or None to refuse."""
    type_callable(function)(lambda context: typer)
    return lower_builtin(function, *kinds)


def _type_view(kind: Any, source: Any) -> Any:
    return kind.instance_type if isinstance(source, AddressType | types.Integer) else None


def _lower_view(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.cast(builder, arguments[1], signature.args[1], signature.return_type)


def _element(pointer: Any, index: Any) -> Any:
    applies = isinstance(pointer, PointerType) and isinstance(index, types.Integer)
    return pointer.element if applies else None


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    element = context.get_value_type(signature.args[0].element)
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    return builder.gep(builder.bitcast(arguments[0], element.as_pointer()), [index], inbounds=True)


def _advance(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(_locate(context, builder, signature, arguments), cgutils.voidptr_t)


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_locate(context, builder, signature, arguments), align=1)


def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value = context.cast(builder, arguments[2], signature.args[2], signature.args[0].element)
    builder.store(value, _locate(context, builder, signature, arguments), align=1)
    return context.get_dummy_value()


_INDEXED = PointerType, types.Integer
_teach(view, _type_view, types.TypeRef, types.Any)(_lower_view)
_teach(operator.getitem, _element, *_INDEXED)(_load)
_teach(operator.setitem, lambda p, i, _: _element(p, i) and types.none, *_INDEXED, types.Any)(
    _store
)
_teach(operator.add, lambda p, i: _element(p, i) and p, *_INDEXED)(_advance)
_teach(bool, lambda p: types.boolean if isinstance(p, AddressType) else None, AddressType)(
    lambda context, builder, signature, arguments: cgutils.is_not_null(builder, arguments[0])
)

lower_cast(AddressType, AddressType)(lambda context, builder, source, target, value: value)
lower_cast(AddressType, types.Integer)(
    lambda context, builder, source, target, value: builder.ptrtoint(value, INT64)
)
for _integer in types.Integer, types.IntegerLiteral:
    lower_cast(_integer, AddressType)(
        lambda context, builder, source, target, value: builder.inttoptr(value, cgutils.voidptr_t)
    )
unbox(AddressType)(lambda kind, number, c: NativeValue(c.pyapi.long_as_voidptr(number)))


@primitive(int, int)
def address(builder: Any, number: Any) -> Any:
    """A pointer or a struct as an int."""
    return number


def _prefetch(builder: Any, line: Any, closeness: int) -> None:
    for_reading, is_data = INT32(0), INT32(1)
    arguments = line, for_reading, INT32(closeness), is_data
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), *arguments)


@primitive(None, Floats)
def prefetch(builder: Any, line: Any) -> None:
    """Start loading a cache line that will be needed soon. Never faults."""
    _prefetch(builder, line, 3)


@primitive(None, Floats)
def prefetch_aside(builder: Any, line: Any) -> None:
    """The same, into the second-level cache only, so that it displaces nothing that is in use."""
    _prefetch(builder, line, 2)
