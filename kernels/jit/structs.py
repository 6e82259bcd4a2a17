"""Records that Python and the kernels share.

    class Counter(Struct):
        count: int
        values: Floats

In Python this is a `ctypes` structure. In a kernel it is an address whose fields can be read and
set, so one int passes a whole policy. Every field takes one word. A field that is annotated with
a pointer, a struct or a `Callable` holds an address, and Python must keep its target alive.
"""

import ctypes
import inspect
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, get_type_hints

from numba.core.imputils import lower_setattr_generic
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, register_model

from dynucb.kernels.jit.pointers import AddressModel, AddressType, Floats, Viewable
from dynucb.kernels.jit.primitives import INT64, numba_type

#: Floats that lie behind the struct. The field holds their distance in bytes, so a copy works.
Inside = Annotated[Floats, Floats.numba_type, "inside"]


class StructType(AddressType):
    def __init__(self, struct: type) -> None:
        self.struct = struct
        super().__init__(f"{struct.__module__}.{struct.__name__}")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        if isinstance(other, StructType) and issubclass(other.struct, self.struct):
            return Conversion.safe
        return super().can_convert_from(context, other)


register_model(StructType)(AddressModel)


class _StructClass(type(ctypes.Structure), Viewable):  # type: ignore[misc]
    def __init__(cls, *arguments: Any) -> None:
        super().__init__(*arguments)
        cls._fields_ = [
            (name, ctypes.c_double if annotation is float else ctypes.c_int64)
            for name, annotation in inspect.get_annotations(cls).items()
        ]
        cls.numba_type = StructType(cls)
        # Without a GIL, threads would contend to count their references to the fields.
        if defer := getattr(ctypes.pythonapi, "PyUnstable_Object_EnableDeferredRefcount", None):
            for name, *_ in cls._fields_:
                defer(ctypes.py_object(vars(cls)[name]))


if TYPE_CHECKING:

    class Struct(ctypes.Structure):
        numba_type: ClassVar[StructType]

else:

    class Struct(ctypes.Structure, metaclass=_StructClass):
        """The base of all records. A subclass of a record has its fields, and then its own."""


@cache
def _annotations(struct: type) -> dict[str, Any]:
    return get_type_hints(struct, include_extras=True)


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:
        fields = _annotations(kind.struct)
        return numba_type(fields[name]) if name in fields else None


def _locate(context: Any, builder: Any, kind: StructType, base: Any, name: str) -> Any:
    annotation = _annotations(kind.struct)[name]
    stored = INT64 if annotation == Inside else context.get_value_type(numba_type(annotation))
    offset = INT64(getattr(kind.struct, name).offset)
    return builder.bitcast(builder.gep(base, [offset], inbounds=True), stored.as_pointer())


def _get(context: Any, builder: Any, kind: StructType, base: Any, name: str) -> Any:
    value = builder.load(_locate(context, builder, kind, base, name))
    return builder.gep(base, [value]) if _annotations(kind.struct)[name] == Inside else value


def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, given = signature.args
    value = context.cast(builder, arguments[1], given, numba_type(_annotations(kind.struct)[name]))
    builder.store(value, _locate(context, builder, kind, arguments[0], name))


infer_getattr(_Fields)
lower_getattr_generic(StructType)(_get)
lower_setattr_generic(StructType)(_set)
