"""An upper bound on every item's score, from a byte for each feature.

A code differs from x / step by at most a half, and a variance is at most `widest` |x|^2. The
weights theta are rounded to t, which has 16 bits each. So

    score - base <= step (t'codes + |theta|_1 / 2 + 127 |theta - t|_1) + effect + bonus * novelty
                    + alpha noise sqrt(widest |x|^2 + the effect's variance)

where the base is the constant feature's part. Variances are boosted as in `effects/schedule.py`.

`widest` goes by the least known direction, in which few items may lie, or none: the categories of a
column add up to 1. So there is a second bound. If x = a'F, then by Cauchy and Schwarz its variance
is at most |a|^2, the item's leverage, times the sum of the variances of the rows of F.

The bound is worked out in single precision, in a unit that
keeps all factors below 1, and each term is raised by more than its roundings can take away.
"""

import math

from dynucb.kernels.catalog.compact import (
    CONSTANT,
    LEVERAGES,
    NOVELTIES,
    SQUARES,
    STEPS,
    TINY,
    TOTALS,
    WEIGHTS,
    Catalog,
    codes_of,
)
from dynucb.kernels.catalog.lanes import (
    Blocks,
    Lanes,
    Levels,
    filled,
    highest,
    lesser,
    masked,
    products_of,
    roots,
    where_negative,
)
from dynucb.kernels.clustering.mixture import Mixed
from dynucb.kernels.effects.items import CAUTION, CHANGED_STRENGTH, Items
from dynucb.kernels.effects.schedule import Boosts
from dynucb.kernels.effects.shrinkage import best_strength
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.pointers import Ints, Singles, view
from dynucb.kernels.jit.simd import LANES, keep_first, lane_sum, zeros
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.linalg.layout import Model, panel_count, panel_of
from dynucb.kernels.linalg.products import solve, variance_of
from dynucb.kernels.linalg.sums import trace_of_gram
from dynucb.kernels.linalg.update import dot, write_row
from dynucb.kernels.state.table import record_at

MOST_DIRECTIONS = 256
HALF = 0.501  # a half, and 127 times more than eight roundings
RAISE = 1.0 + 2.0**-20  # sixteen roundings
UNDERFLOW = 1e-15  # more than any underflow can take from a bound
UNEVEN = 4.0  # If the rest may be so many times her own variance, leverages are worth reading.
TOP = 32767.0  # the level of the largest weight. `MOST_DIRECTIONS` products of it fit in 32 bits


class Query(Struct):
    """One user's factors in the bound. They are in her `unit`, and so are the bounds."""

    taste: Levels  # a multiple of the quantum for each weight
    quantum: float
    rounding: float
    # Variances times (alpha noise)^2: the user's own, and all others but the effect's.
    own_per_square: float
    rest_per_square: float
    own_per_leverage: float  # or 0, if the squares are to serve alone
    rest_per_leverage: float
    per_variance: float
    per_effect: float
    per_novelty: float
    unit: float
    base: float
    eligible: Ints  # a mask
    highs: Singles  # each block's highest bound


@routine
def largest_variance(model: Model) -> float:
    """At least the largest eigenvalue of M^-1 = W'DW: by its trace, or by W = I + L."""
    dim, below, trace, top = model.dim, zeros(), 0.0, 0.0
    for p in range(panel_count(dim)):
        panel = panel_of(model.lower, dim, p)
        for i in range(LANES * p, dim):
            row = keep_first(panel[i], i - LANES * p, 0.0)
            below += model.diagonal[i] * row * row
    for i in range(dim):
        trace, top = trace + model.diagonal[i], max(top, model.diagonal[i])
    return min(trace + lane_sum(below), (math.sqrt(top) + math.sqrt(lane_sum(below))) ** 2)


@inline
def widest_variances(policy: Mixed, boosts: Boosts) -> tuple[float, float]:
    """The most that her own variance and the rest can be for |x| = 1, over noise^2.

    The eigenvalues of ridge P lie from `least` to `most`.
    """
    own, ridge = policy.own, policy.own.ridge
    most = min((1.0 + own.stretch) ** 2, ridge * largest_variance(own))
    least = ridge / (ridge + trace_of_gram(own)) / (1.0 + own.stretch) ** 2
    excess = policy.excess * (most if policy.excess > 0.0 else least)
    rest, doubt = boosts.shared * most * most * largest_variance(policy.shared), 0.0
    for j in range(boosts.count):
        doubt = max(doubt, boosts.factors[j] * largest_variance(view(Model, boosts.models[j])))
    return boosts.own * most * (1.0 + excess) / ridge, rest + doubt


@routine
def write_leveraged(policy: Mixed, catalog: Catalog, boosts: Boosts, query: Query) -> None:
    """The same two variances, each summed over the factors. It needs `per_variance`."""
    dim, x, ridge, own, rest = policy.dim, policy.gain, policy.own.ridge, 0.0, 0.0
    for k in range(dim):
        write_row(x, catalog.factors + k * dim, dim, 0.0, 1.0)
        for j in range(boosts.count):
            rest += boosts.factors[j] * variance_of(view(Model, boosts.models[j]), x, policy.work)
        own += solve(policy.own, x, x, policy.work)
        own += max(policy.excess, 0.0) * ridge * dot(x, x, dim)
        rest += boosts.shared * ridge * ridge * variance_of(policy.shared, x, policy.work)
    query.own_per_leverage = query.per_variance * boosts.own * own + TINY
    query.rest_per_leverage = query.per_variance * rest + TINY


@inline
def write_query(
    policy: Mixed, catalog: Catalog, boosts: Boosts, bonus: float, query: Query
) -> None:
    """For the user who was met, and `policy.taste`. A novelty of 1 earns `bonus`."""
    size, peak, lost, (own, rest) = 0.0, 0.0, 0.0, widest_variances(policy, boosts)
    for j in range(catalog.width):
        size, peak = size + abs(policy.taste[j]), max(peak, abs(policy.taste[j]))
    reach = policy.alpha * math.sqrt(boosts.shared + own + rest)
    query.unit = unit = size + bonus + policy.noise * (1.0 + reach)
    quantum = max(peak, TINY * unit) / TOP
    for j in range(catalog.width):
        query.taste[j] = level = math.floor(policy.taste[j] / quantum + 0.5)
        lost += abs(policy.taste[j] - quantum * level)
    query.quantum, query.rounding = quantum / unit, HALF * (size + 255.0 * lost) / unit
    query.base = CONSTANT * policy.taste[catalog.width]
    query.per_variance = (RAISE * policy.alpha * policy.noise / unit) ** 2
    query.own_per_square, query.own_per_leverage = query.per_variance * own, 0.0
    query.rest_per_square = query.per_variance * rest
    is_uneven = rest > UNEVEN * own or trace_of_gram(policy.own) > policy.dim * policy.own.ridge
    if is_uneven and catalog.n_blocks > 1:
        write_leveraged(policy, catalog, boosts, query)
    query.per_variance *= boosts.shared
    query.per_effect, query.per_novelty = catalog.unit / unit, RAISE * bonus / unit


@inline
def bound_needed(query: Query, score: float) -> float:
    """An item whose bound is below this one scores less."""
    slack = 2.0**-44 * (abs(score) + abs(query.base))
    return (score - query.base - slack) / query.unit - UNDERFLOW


@inline
def effects_in(catalog: Catalog, items: Items, block: int) -> tuple[Lanes, Lanes]:
    """`effect_of` for each item, with the effects raised."""
    strength = CAUTION * best_strength(items.shrinkage)
    if not catalog.learned[block]:
        return filled(0.0), filled(CAUTION / strength)
    extras = view(Blocks, record_at(catalog.extras, block))
    changed, weights = filled(min(strength, CHANGED_STRENGTH)), abs(extras[WEIGHTS])
    steps = filled(1.0) / (weights + where_negative(extras[WEIGHTS], changed, filled(strength)))
    effects, variances = extras[TOTALS] * steps, CAUTION - (CAUTION - 1.0) * weights * steps
    return effects + (RAISE - 1.0) * abs(effects), steps * variances


@inline
def add_up(catalog: Catalog, query: Query, block: int, effects: tuple[Lanes, Lanes]) -> Lanes:
    """The bounds of a block, given its `effects_in`."""
    n_pairs = (catalog.width + 1) >> 1
    products = query.quantum * products_of(codes_of(catalog, block), query.taste, n_pairs)
    record = view(Blocks, record_at(catalog.blocks, block))
    bounds = record[STEPS] * (products + query.rounding) + query.per_effect * effects[0]
    own, rest = query.own_per_square * record[SQUARES], query.rest_per_square * record[SQUARES]
    if query.own_per_leverage:
        leverages = view(Blocks, record_at(catalog.extras, block))[LEVERAGES]
        own = lesser(own, query.own_per_leverage * leverages)
        rest = lesser(rest, query.rest_per_leverage * leverages)
    bounds += roots(own + rest + query.per_variance * effects[1])
    if catalog.novel[block]:
        bounds += query.per_novelty * view(Blocks, record_at(catalog.extras, block))[NOVELTIES]
    return masked(bounds, query.eligible[block])


@inline
def bound_block(catalog: Catalog, items: Items, query: Query, block: int) -> Lanes:
    """The bound of each item, or minus infinity if it is not eligible."""
    return add_up(catalog, query, block, effects_in(catalog, items, block))


@routine
def scan_blocks(catalog: Catalog, items: Items, query: Query, first: int, stop: int) -> None:
    """Write the highs of these blocks."""
    for block in range(first, stop):
        high = -math.inf
        if query.eligible[block]:
            high = highest(bound_block(catalog, items, query, block))
        query.highs[block] = high


@entry
def scan(catalog: Catalog, items: Items, queries: Ints, count: int, first: int, stop: int) -> int:
    """The same for each of so many queries, which share the reading of each block."""
    if count == 1:
        scan_blocks(catalog, items, view(Query, queries[0]), first, stop)
        return 0
    for block in range(first, stop):
        effects = effects_in(catalog, items, block)
        for i in range(count):
            query = view(Query, queries[i])
            query.highs[block] = highest(add_up(catalog, query, block, effects))
    return 0
