"""Where a catalogue's features live. Items lie in blocks of 64, by their slots.

An item's features are x = step * levels / 256, with a 16-bit level for each feature and one step
that its largest sets. That is what the model sees, followed by `CONSTANT`. For the scan, each block
also holds the codes round(levels / 256), two features at a time:

    rows    [ item 0's levels | item 1's levels | ... ]
    blocks  [ 64 steps | 64 squares |x|^2 | 64 pairs of codes, of features 0 and 1 | ... ]
    extras  [ 64 totals | 64 weights | 64 novelties | 64 leverages ]

Totals and weights are a rounded copy of those of `effects/items.py`. An item's leverage is at least
|a|^2, where x = a'F for the catalogue's `factors` F, which make it small for most items.
"""

import math

import numpy as np

from dynucb.kernels.catalog.lanes import BLOCK, Codes, Levels, load_levels
from dynucb.kernels.effects.items import Items, has_changed, item_at
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.pointers import Floats, Ints, Singles, Vectors, address, prefetch, view
from dynucb.kernels.jit.simd import LANES, lowest_bit
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.state.table import Table, record_at

CONSTANT = 0.5  # the last feature of every item, beside others whose length is about 1
STEPS, SQUARES, CODES = range(3)  # in a block, in rows of 64 singles
TOTALS, WEIGHTS, NOVELTIES, LEVERAGES = range(4)  # in its extras
HUGE, TINY = 1e20, 1e-20  # Within these, single precision neither overflows nor underflows.


class Catalog(Struct):
    width: int  # features, without the constant
    count: int  # items
    n_blocks: int
    factors: Floats  # width + 1 rows of as many floats
    rows: Table
    blocks: Table
    extras: Table

    # Masks, with a word for each block.
    present: Ints
    learned: Ints  # whose extras have a total and a weight
    novel: Ints  # whose novelty is above 0
    seen: Ints  # scratch, all zeros between calls

    # What the copy of the effects was made under.
    unit: float  # Totals are divided by it. It is 0 while there is no copy.
    on_totals: float
    on_weights: float


@inline
def single_at(table: Table, row: int, slot: int) -> Singles:
    return view(Singles, record_at(table, slot >> 6)) + (BLOCK * row + (slot & 63))


@inline
def codes_of(catalog: Catalog, block: int) -> Codes:
    return view(Codes, single_at(catalog.blocks, CODES, BLOCK * block))


@inline
def levels_of(catalog: Catalog, slot: int) -> Levels:
    return view(Levels, record_at(catalog.rows, slot >> 6)) + catalog.width * (slot & 63)


@inline
def has_bit(mask: Ints, slot: int) -> bool:
    return (mask[slot >> 6] >> (slot & 63)) & 1 != 0


@inline
def set_bit(mask: Ints, slot: int, is_set: bool) -> None:
    mask[slot >> 6] = mask[slot >> 6] & ~(1 << (slot & 63)) | int(is_set) << (slot & 63)


@inline
def fetch_features(catalog: Catalog, slot: int) -> None:
    prefetch(view(Floats, levels_of(catalog, slot)))
    prefetch(view(Floats, single_at(catalog.blocks, STEPS, slot)))


@routine
def write_features(catalog: Catalog, slot: int, x: Floats) -> None:
    """Write an item's width + 1 features."""
    levels, width = levels_of(catalog, slot), catalog.width
    step = single_at(catalog.blocks, STEPS, slot)[0] / 256.0
    for j in range(0, width & -LANES, LANES):
        view(Vectors, x + j)[0] = step * load_levels(levels + j)
    for j in range(width & -LANES, width):
        x[j] = step * levels[j]
    x[width] = CONSTANT


@inline
def gather_features(catalog: Catalog, slots: Ints, count: int, table: Floats) -> None:
    for i in range(min(count, BLOCK)):
        fetch_features(catalog, slots[i])
    for i in range(count):
        write_features(catalog, slots[i], table + i * (catalog.width + 1))


@entry
def gather(catalog: Catalog, slots: Ints, count: int, table: Floats) -> None:
    """Write a row of width + 1 features for each of these items."""
    gather_features(catalog, slots, count, table)


@entry
def store(catalog: Catalog, slots: Ints, count: int, table: Floats) -> None:
    """Round a row of `width` features for each of these items. Rounding again changes nothing."""
    width = catalog.width
    for i in range(count):
        slot, x, peak, square = slots[i], table + i * width, 0.0, CONSTANT**2
        for j in range(width):
            peak = max(peak, abs(x[j]))
        step = float(np.float32(peak / 127.0)) if peak > TINY else 0.0
        scale = 256.0 / step if step else 0.0
        levels, codes = levels_of(catalog, slot), codes_of(catalog, slot >> 6) + 2 * (slot & 63)
        for j in range(width):
            levels[j] = level = math.floor(x[j] * scale + 0.5)
            codes[BLOCK * (j & -2) + (j & 1)] = (level + 128) >> 8
            square += (step / 256.0 * level) ** 2
        single_at(catalog.blocks, STEPS, slot)[0] = step
        single_at(catalog.blocks, SQUARES, slot)[0] = square
        catalog.count += not has_bit(catalog.present, slot)
        set_bit(catalog.present, slot, True)


@entry
def store_leverages(catalog: Catalog, slots: Ints, count: int, leverages: Floats) -> None:
    for i in range(count):
        single_at(catalog.extras, LEVERAGES, slots[i])[0] = leverages[i]


@inline
def are_alike(catalog: Catalog, slot: int, other: int) -> bool:
    """Whether two items have the same features."""
    left, right = levels_of(catalog, slot), levels_of(catalog, other)
    differences = 0
    for j in range(0, catalog.width & -4, 4):
        differences |= view(Ints, address(left + j))[0] ^ view(Ints, address(right + j))[0]
    for j in range(catalog.width & -4, catalog.width):
        differences |= left[j] ^ right[j]
    steps = single_at(catalog.blocks, STEPS, slot), single_at(catalog.blocks, STEPS, other)
    return differences == 0 and steps[0][0] == steps[1][0]


@routine
def copy_effect(catalog: Catalog, items: Items, slot: int) -> None:
    """What is too large to round gets an infinite total. A changed item has a negative weight."""
    item = item_at(items, slot)
    total = catalog.on_totals * item.total / catalog.unit if catalog.unit else 0.0
    weight = max(catalog.on_weights * item.weight, TINY)
    total = max(total, -HUGE) if max(total, weight) < HUGE else math.inf
    single_at(catalog.extras, TOTALS, slot)[0] = total
    single_at(catalog.extras, WEIGHTS, slot)[0] = -weight if has_changed(item) else weight
    set_bit(catalog.learned, slot, True)


@routine
def refresh_effects(catalog: Catalog, items: Items, noise: float) -> None:
    """Copy all effects again if they have faded since, or if the rewards have another unit."""
    fading = items.fading
    is_same = catalog.on_totals == fading.totals and catalog.on_weights == fading.weights
    if is_same and 1e-6 * noise < catalog.unit < 1e6 * noise:
        return
    catalog.on_totals, catalog.on_weights, catalog.unit = fading.totals, fading.weights, noise
    for block in range(min((items.size + BLOCK - 1) >> 6, catalog.n_blocks)):
        left = catalog.present[block]
        while left:
            slot, left = BLOCK * block + lowest_bit(left), left & (left - 1)
            if has_bit(catalog.learned, slot) or item_at(items, slot).weight:
                copy_effect(catalog, items, slot)


@entry
def set_bits(mask: Ints, slots: Ints, count: int, is_set: bool) -> None:
    for i in range(count):
        set_bit(mask, slots[i], is_set)


@entry
def remove(catalog: Catalog, slots: Ints, count: int) -> None:
    """Take these items out. Their novelty must be 0."""
    for i in range(count):
        slot = slots[i]
        if has_bit(catalog.learned, slot):
            single_at(catalog.extras, TOTALS, slot)[0] = 0.0
            single_at(catalog.extras, WEIGHTS, slot)[0] = 0.0
        catalog.count -= has_bit(catalog.present, slot)
        set_bit(catalog.present, slot, False)
        set_bit(catalog.learned, slot, False)
