"""Vectors for Numba, so that kernels can be written as maths.

    total = zeros()
    for i in range(count):
        total += weights[i] * rows[i]  # one fused multiply-add over eight lanes

A scalar broadcasts wherever it meets a vector. LLVM splits the vectors on processors with narrower
registers. `pointers` loads and stores them.
"""

import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Self

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from dynucb.kernels.jit.primitives import DOUBLE, INT32, INT64, SINGLE, call_llvm, primitive

LANES = 8  # floats in a vector, and in a cache line
REGISTER = ir.VectorType(DOUBLE, LANES)


class VectorType(types.Type):  # type: ignore[misc]
    """Floats that are added and multiplied lane by lane, held in registers of the given widths."""

    def __init__(self, *widths: int, bits: int = 64) -> None:
        self.widths, self.bits = widths, bits
        super().__init__(f"Vector{bits}{widths}")

    @property
    def lane(self) -> Any:
        return DOUBLE if self.bits == 64 else SINGLE


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        registers = [ir.VectorType(vector.lane, width) for width in vector.widths]
        layout = registers[0] if len(registers) == 1 else ir.LiteralStructType(registers)
        super().__init__(manager, vector, layout)


register_model(VectorType)(_VectorModel)


class Vector:
    """How a vector is annotated. Vectors exist only inside kernels."""

    numba_type = VectorType(LANES)

    if TYPE_CHECKING:

        def __add__(self, other: Self | float) -> Self: ...

        def __abs__(self) -> Self: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __add__


def shuffle(builder: Any, left: Any, right: Any, lanes: Iterable[int]) -> Any:
    """Emit a choice of lanes from `left` followed by `right`."""
    order = list(lanes)
    return builder.shuffle_vector(left, right, ir.VectorType(INT32, len(order))(order))


def splat(builder: Any, scalar: Any, width: int = LANES) -> Any:
    """Emit a register with `scalar` in every lane."""
    blank = ir.VectorType(scalar.type, width)(ir.Undefined)
    return shuffle(builder, builder.insert_element(blank, scalar, INT32(0)), blank, [0] * width)


def compare_lane_numbers(builder: Any, relation: str, number: Any) -> Any:
    """Emit the mask of the lanes whose own number stands in `relation` to `number`."""
    lanes = ir.VectorType(INT64, LANES)(list(range(LANES)))
    return builder.icmp_signed(relation, lanes, splat(builder, number))


def _define_lanewise(instruction: str, *functions: Callable[[Any, Any], Any]) -> None:
    """Teach `functions` to take two vectors, or a vector and a float."""

    def result_type(left: Any, right: Any) -> Any:
        kinds = {left, right} - {types.float64, types.float32}
        return kinds.pop() if [type(kind) for kind in kinds] == [VectorType] else None

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        widths, lane = signature.return_type.widths, signature.return_type.lane

        def registers(value: Any) -> Any:
            if value.type in (DOUBLE, SINGLE):
                scalar = value if value.type == lane else builder.fptrunc(value, lane)
                return [splat(builder, scalar, width) for width in widths]
            return cgutils.unpack_tuple(builder, value) if len(widths) > 1 else [value]

        emit, pairs = getattr(builder, instruction), zip(*map(registers, operands), strict=True)
        results = [emit(left, right, flags=["contract"]) for left, right in pairs]
        return cgutils.pack_struct(builder, results) if len(widths) > 1 else results[0]

    for function in functions:
        type_callable(function)(lambda context: result_type)
        for kinds in (VectorType, VectorType), (VectorType, types.Float), (types.Float, VectorType):
            lower_builtin(function, *kinds)(lower)


@lower_builtin(abs, VectorType)  # type: ignore[untyped-decorator]
def _magnitudes(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    is_split, bits = len(signature.args[0].widths) > 1, signature.args[0].bits
    registers = cgutils.unpack_tuple(builder, operands[0]) if is_split else operands
    results = [
        call_llvm(builder, f"llvm.fabs.v{r.type.count}f{bits}", r.type, r) for r in registers
    ]
    return cgutils.pack_struct(builder, results) if is_split else results[0]


type_callable(abs)(lambda context: lambda kind: kind if isinstance(kind, VectorType) else None)
_define_lanewise("fadd", operator.add, operator.iadd)
_define_lanewise("fsub", operator.sub, operator.isub)
_define_lanewise("fmul", operator.mul, operator.imul)
_define_lanewise("fdiv", operator.truediv)


def _greater(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _opaque(builder: Any, vector: Any) -> Any:
    """LLVM turns a load, a choice and a store into a masked store, which is very slow on Zen 3."""
    return call_llvm(builder, "llvm.arithmetic.fence.v8f64", REGISTER, vector)


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for half in 4, 2, 1:
        low = shuffle(builder, vector, vector, range(half))
        vector = combine(low, shuffle(builder, vector, vector, range(half, 2 * half)))
    return builder.extract_element(vector, INT32(0))


@primitive(Vector)
def zeros(builder: Any) -> Any:
    """Zero in every lane."""
    return REGISTER(None)


@primitive(Vector, float)
def broadcast(builder: Any, scalar: Any) -> Any:
    """The scalar in every lane."""
    return splat(builder, scalar)


@primitive(Vector, int)
def one_hot(builder: Any, lane: Any) -> Any:
    """1 in the given lane and 0 in the others. All zeros if there is no such lane."""
    return builder.select(
        compare_lane_numbers(builder, "==", lane), REGISTER([1.0] * LANES), REGISTER(None)
    )


@primitive(Vector, Vector)
def sqrt(builder: Any, vector: Any) -> Any:
    """The square root of each lane."""
    return call_llvm(builder, "llvm.sqrt.v8f64", REGISTER, vector)


@primitive(Vector, Vector, Vector)
def maximum(builder: Any, left: Any, right: Any) -> Any:
    """The greater of each pair of lanes, or the right one if either is NaN."""
    return _greater(builder, left, right)


@primitive(Vector, Vector, Vector, Vector, Vector)
def where_greater(builder: Any, left: Any, right: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes where left > right, and `otherwise` in the rest."""
    is_greater = builder.fcmp_ordered(">", left, right)
    return _opaque(builder, builder.select(is_greater, chosen, otherwise))


@primitive(float, Vector)
def lane_sum(builder: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    return _fold(builder, vector, builder.fadd)


@primitive(float, Vector)
def lane_max(builder: Any, vector: Any) -> Any:
    """The greatest lane."""
    return _fold(builder, vector, lambda left, right: _greater(builder, left, right))


@primitive(float, Vector)
def last_lane(builder: Any, vector: Any) -> Any:
    """Lane 7."""
    return builder.extract_element(vector, INT32(LANES - 1))


@primitive(Vector, Vector)
def running_sum(builder: Any, total: Any) -> Any:
    """Lane i of the result is the sum of lanes 0 to i."""
    for step in 1, 2, 4:
        shifted = shuffle(builder, REGISTER(None), total, range(LANES - step, 2 * LANES - step))
        total = builder.fadd(total, shifted)
    return total


@primitive(Vector, float, Vector)
def shift_in(builder: Any, first: Any, vector: Any) -> Any:
    """[first, vector[0], ..., vector[6]]"""
    return shuffle(builder, splat(builder, first), vector, range(LANES - 1, 2 * LANES - 1))


def swap_blocks(builder: Any, top: Any, bottom: Any, size: int) -> tuple[Any, Any]:
    """With blocks of `size` lanes, turn rows (a b) and (c d) into (a c) and (b d)."""
    width = top.type.count
    new_top = [j - size + width if j & size else j for j in range(width)]
    new_bottom = [j + width if j & size else j + size for j in range(width)]
    return shuffle(builder, top, bottom, new_top), shuffle(builder, top, bottom, new_bottom)


def sum_each(builder: Any, rows: Any) -> Any:
    """Emit `lane_sums`, for lanes of any type."""
    for size in 1, 2, 4:
        pairs = zip(rows[::2], rows[1::2], strict=True)
        rows = tuple(builder.fadd(*swap_blocks(builder, *pair, size)) for pair in pairs)
    return rows[0]


@primitive(Vector, *[Vector] * LANES)
def lane_sums(builder: Any, *rows: Any) -> Any:
    """Lane i of the result is the sum of the lanes of argument i."""
    return sum_each(builder, rows)


@primitive(int, Vector, float)
def lanes_reaching(builder: Any, vector: Any, level: Any) -> Any:
    """Bit i is set if lane i is at least `level`, or is NaN."""
    mask = builder.fcmp_unordered(">=", vector, splat(builder, level))
    return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), INT64)


@primitive(int, int)
def count_bits(builder: Any, bits: Any) -> Any:
    """How many bits are set."""
    return builder.ctpop(bits)


@primitive(int, int)
def lowest_bit(builder: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return builder.cttz(bits, cgutils.false_bit)


@primitive(Vector, Vector, int, float)
def keep_first(builder: Any, vector: Any, count: Any, filler: Any) -> Any:
    """The first `count` lanes, and `filler` in the others."""
    kept = compare_lane_numbers(builder, "<", count)
    return _opaque(builder, builder.select(kept, vector, splat(builder, filler)))


@primitive(int, Vector, float)
def lanes_beyond(builder: Any, vector: Any, limit: Any) -> Any:
    """Bit i is set if lane i has a magnitude above `limit`, or is NaN."""
    sizes = call_llvm(builder, "llvm.fabs.v8f64", REGISTER, vector)
    mask = builder.fcmp_unordered(">", sizes, splat(builder, limit))
    return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), INT64)
