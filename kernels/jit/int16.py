"""Sums of products of 16-bit integers. They come in pairs, each pair in a word of 32 bits."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from dynucb.kernels.jit.pointers import ShortInts
from dynucb.kernels.jit.primitives import DOUBLE, INT32, INT64, SINGLE, primitive
from dynucb.kernels.jit.simd import LANES, Vector, shuffle, splat
from dynucb.kernels.jit.wide import WIDE_LANES, Wide

PAIRS = LANES // 2  # in a rounded vector

_INT16 = ir.IntType(16)
_SUMS, _LEVELS = ir.VectorType(INT32, WIDE_LANES), ir.VectorType(_INT16, 2 * WIDE_LANES)
_ROUNDER = ir.VectorType(DOUBLE, LANES)([1.5 * 2.0**52] * LANES)


def add_pairs(builder: Any, sums: Any, codes: Any, pair: Any) -> Any:
    """sums[i] + codes[2 i] pair[0] + codes[2 i + 1] pair[1], which x86 has an instruction for."""
    count, wide = 2 * WIDE_LANES, ir.VectorType(INT32, 2 * WIDE_LANES)
    factors = builder.bitcast(splat(builder, pair, WIDE_LANES), _LEVELS)
    products = builder.mul(*(builder.sext(each, wide) for each in (codes, factors)))
    halves = (shuffle(builder, products, products, range(i, count, 2)) for i in (0, 1))
    return builder.add(sums, builder.add(*halves))


@primitive(None, ShortInts, int, Vector)
def store_pairs(builder: Any, target: Any, stride: Any, vector: Any) -> None:
    """target[stride * k] = lanes 2 k and 2 k + 1, rounded to the nearest integer. They must fit."""
    whole = builder.fsub(builder.fadd(vector, _ROUNDER), _ROUNDER)
    levels = builder.fptosi(whole, ir.VectorType(INT32, LANES))
    levels = builder.trunc(levels, ir.VectorType(_INT16, LANES))
    pairs = builder.bitcast(levels, ir.VectorType(INT32, PAIRS))
    words = builder.bitcast(target, INT32.as_pointer())
    for k in range(PAIRS):
        place = builder.gep(words, [builder.mul(stride, INT64(k))])
        builder.store(builder.extract_element(pairs, INT32(k)), place)


@primitive(Wide, ShortInts, ShortInts, int)
def band_products(builder: Any, band: Any, x: Any, panels: Any) -> Any:
    """Sixteen rows times x, over so many times eight columns: exact, and then rounded once.

    Pair k of row i is at band[16 k + i].
    """
    band, x = builder.bitcast(band, _LEVELS.as_pointer()), builder.bitcast(x, INT32.as_pointer())
    total = cgutils.alloca_once(builder, _SUMS)
    builder.store(_SUMS(None), total)
    with cgutils.for_range(builder, panels) as loop:
        for k in range(PAIRS):
            at = [builder.add(builder.mul(loop.index, INT64(PAIRS)), INT64(k))]
            both = builder.load(builder.gep(band, at), align=2), builder.load(builder.gep(x, at))
            builder.store(add_pairs(builder, builder.load(total), *both), total)
    return builder.sitofp(builder.load(total), ir.VectorType(SINGLE, WIDE_LANES))
