"""The bridge from Python annotations to Numba types, and from functions to LLVM instructions."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

T = TypeVar("T")

INT32, INT64, SINGLE, DOUBLE = ir.IntType(32), ir.IntType(64), ir.FloatType(), ir.DoubleType()

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}


def numba_type(annotation: Any) -> Any:
    """The Numba type that an annotation stands for."""
    if get_origin(annotation) is Annotated:
        return get_args(annotation)[1]
    if get_origin(annotation) is Callable:
        parameters, result = get_args(annotation)
        signature = numba_type(result)(*map(numba_type, parameters))
        return types.ExternalFunctionPointer(signature, get_pointer=int)
    return _SCALARS.get(None if annotation is type(None) else annotation) or annotation.numba_type


def primitive(
    result: type[T] | None, *parameters: Any
) -> Callable[[Callable[..., Any]], Callable[..., T]]:
    """Make `emit(builder, *arguments)` a function that kernels can call. Python cannot."""
    signature = numba_type(result)(*map(numba_type, parameters))

    def define(emit: Callable[..., Any]) -> Callable[..., T]:
        def lower(context: Any, builder: Any, call: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0])
            given = zip(values, call.args[0], signature.args, strict=True)
            value = emit(builder, *(context.cast(builder, *argument) for argument in given))
            return context.get_dummy_value() if result is None else value

        def declare(typing_context: Any, *arguments: Any) -> Any:
            return signature.return_type(types.StarArgTuple.from_types(arguments)), lower

        declare.__name__, declare.__doc__ = emit.__name__, emit.__doc__
        return cast(Callable[..., T], intrinsic(declare))

    return define


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call to one of LLVM's own functions."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)
