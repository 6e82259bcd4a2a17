"""Items that arrive after learning has begun get their chance, within a share of the traffic.

Such an item starts with a novelty of 1, which its rows bring down to 0. Its score gains

    clip(multiplier, 0, 1) * DEVIATIONS * noise * sqrt(1 / item strength + 1 / ridge) * novelty

The multiplier rises with each row of another item, and falls with each of a novel one, so that it
settles where those get `SHARE` of the rows. It stays below 0 while they get more on their merits.
"""

import math

from dynucb.kernels.catalog.compact import NOVELTIES, Catalog, has_bit, set_bit, single_at
from dynucb.kernels.effects.items import Items
from dynucb.kernels.effects.shrinkage import best_strength
from dynucb.kernels.jit.compiling import entry, inline
from dynucb.kernels.jit.pointers import Floats, Ints
from dynucb.kernels.jit.structs import Struct

SHARE = 0.05
STEP = 0.02  # From 0, the multiplier is full after 1 / (SHARE * STEP) rows.
LOWEST = -100.0  # multiplier. Late rewards can overshoot the share, and this makes up for it
DEVIATIONS = 3.0  # deviations of an unknown item's worth
NOVEL_ROWS = 32.0, 256.0  # An item is novel for as many rows as its prior is worth, within these.


class Novelty(Struct):
    multiplier: float
    count: int  # novel items


@inline
def full_bonus(novelty: Novelty, items: Items, noise: float, ridge: float) -> float:
    """What a novelty of 1 adds to a score."""
    deviation = noise * math.sqrt(1.0 / best_strength(items.shrinkage) + 1.0 / ridge)
    return max(novelty.multiplier, 0.0) * DEVIATIONS * deviation


@inline
def novelty_of(catalog: Catalog, slot: int) -> float:
    return single_at(catalog.extras, NOVELTIES, slot)[0] if has_bit(catalog.novel, slot) else 0.0


@inline
def set_novelty(novelty: Novelty, catalog: Catalog, slot: int, value: float) -> None:
    was_novel = has_bit(catalog.novel, slot)
    if was_novel or value > 0.0:
        single_at(catalog.extras, NOVELTIES, slot)[0] = max(value, 0.0)
        is_novel = single_at(catalog.extras, NOVELTIES, slot)[0] > 0.0
        set_bit(catalog.novel, slot, is_novel)
        novelty.count += int(is_novel) - int(was_novel)
        novelty.multiplier = novelty.multiplier if novelty.count else 0.0


@inline
def note_row(novelty: Novelty, catalog: Catalog, items: Items, slot: int, weight: float) -> None:
    """Note a row of this weight, for the item in a slot or else -1."""
    if novelty.count:
        left, weight = novelty_of(catalog, slot) if slot >= 0 else 0.0, min(weight, 1.0)
        multiplier = novelty.multiplier + STEP * weight * (SHARE - (left > 0.0))
        novelty.multiplier = min(max(multiplier, LOWEST), 1.0)
        if left:
            rows = min(max(best_strength(items.shrinkage), NOVEL_ROWS[0]), NOVEL_ROWS[1])
            set_novelty(novelty, catalog, slot, left - weight / rows)


@entry
def transfer(
    novelty: Novelty, catalog: Catalog, slots: Ints, count: int, values: Floats, store: bool
) -> None:
    """Load these items' novelties, or store them."""
    for i in range(count):
        if store:
            set_novelty(novelty, catalog, slots[i], values[i])
        else:
            values[i] = novelty_of(catalog, slots[i])
