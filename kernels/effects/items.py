"""An offset for each item: reward = theta'x + effect + noise, with effect ~ N(0, noise^2 / k).

An item keeps the weighted sum of its residuals r - theta'x, each from before its row was learned:

    effect = total / (weight + 2 k)        variance = noise^2 (weight + 4 k) / (weight + 2 k)^2

A residual weighs less while theta'x is unsure, and the user learns the reward less the effect. So
each side takes the part of a surprise that it knows least about.
"""

import math

from dynucb.kernels.effects.fading import Fading
from dynucb.kernels.effects.shrinkage import Shrinkage, best_strength, try_strengths
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import WORD, Floats, ShortInts, Singles, view
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.monitors.change import SIZE, observe, share_to_keep
from dynucb.kernels.state.table import Table, record_at

FIRST_STRENGTH = 16.0
#: Effects are shrunk by this times the k that predicts best. That one is judged on items that were
#: chosen for their fit to the user, where effects are larger than among all candidates.
CAUTION = 2.0
CHANGED_STRENGTH = 4.0  # the highest 2 k for an item that has been seen to change
OVERLAP = 3.0  # A residual's variance counts that of theta'x so often, as users' errors recur.
LEAST_KEPT = 1e-30

ITEM_WORDS, ITEMS_IN_RECORD = 6, 4
#: An item's singles: the logarithm of what changes have left of its rows, an int that tells it from
#: an erased item of the same id, and the sums and variances of its change detector.
LOG_KEPT, BORN, DETECTOR = 4, 5, 6
MEMORIES = 3  # of the detector's, from the shortest on


class Item(Struct):
    """Followed by its singles. All zeros is a new item."""

    total: float
    weight: float


class Items(Struct):
    table: Table  # each record holds several items
    size: int  # items from this slot on have learned nothing
    shrinkage: Shrinkage
    fading: Fading


@inline
def item_at(items: Items, slot: int) -> Item:
    return view(Item, record_at(items.table, slot >> 2) + (slot & 3) * (WORD * ITEM_WORDS))


@inline
def has_changed(item: Item) -> bool:
    return view(Singles, item)[LOG_KEPT] < 0.0


@inline
def effect_of(items: Items, slot: int) -> tuple[float, float]:
    """The effect, and its variance over noise^2. A negative slot is an unknown item."""
    strength = CAUTION * best_strength(items.shrinkage)
    if slot < 0:
        return 0.0, CAUTION / strength
    item = item_at(items, slot)
    strength = min(strength, CHANGED_STRENGTH) if has_changed(item) else strength
    weight = items.fading.weights * item.weight
    step = 1.0 / (weight + strength)
    variance = step * (CAUTION - (CAUTION - 1.0) * weight * step)
    return items.fading.totals * item.total * step, variance


@inline
def watch_item(item: Item, error: float, work: Floats) -> float:
    """`observe` for the item's detector. The memories that it lacks start afresh each time."""
    stored = view(Singles, item) + DETECTOR
    for i in range(SIZE):
        work[i] = 0.0
    for i in range(MEMORIES):
        work[i], work[SIZE // 2 + i] = stored[i], stored[MEMORIES + i]
    shift = observe(work, error)
    for i in range(MEMORIES):
        stored[i], stored[MEMORIES + i] = work[i], work[SIZE // 2 + i]
    return shift


@routine
def follow_item(
    items: Items, slot: int, residual: float, spread: float, noise: float, work: Floats
) -> None:
    """If the item's residuals have moved, forget as much of its rows as the shift calls for.

    The variance of this residual is `spread` times noise^2.
    """
    item, (effect, variance) = item_at(items, slot), effect_of(items, slot)
    deviation = math.sqrt(spread + variance)
    shift = watch_item(item, (residual - effect) / (noise * deviation), work)
    weight = items.fading.weights * item.weight
    if shift and weight > LEAST_KEPT:
        kept = max(share_to_keep(1.0 / weight, (shift * deviation) ** 2), LEAST_KEPT)
        item.total *= kept
        item.weight *= kept
        view(Singles, item)[LOG_KEPT] += math.log(kept)


@routine
def teach_item(
    items: Items, slot: int, residual: float, variance: float, weight: float, born: int
) -> None:
    """Add a row of this weight, whose theta'x had a variance of `variance` times noise^2."""
    item, fading = item_at(items, slot), items.fading
    precision = weight / (1.0 + OVERLAP * weight * variance)
    if not item.weight:
        view(ShortInts, item)[BORN], items.size = born, max(items.size, slot + 1)
    elif not has_changed(item):
        total, known = fading.totals * item.total, fading.weights * item.weight
        try_strengths(items.shrinkage, total, known, residual, precision)
    item.total += precision * residual / fading.totals
    item.weight += precision / fading.weights


@inline
def settle_items(items: Items) -> None:
    for slot in range(items.size):
        item_at(items, slot).total *= items.fading.totals
        item_at(items, slot).weight *= items.fading.weights
