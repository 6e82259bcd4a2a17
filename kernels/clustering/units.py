"""Scale the columns, so that one ridge suits them all.

A column's unit is its root mean square over the rows in which it is not 0, so a rare category is
no smaller than a common one. Columns within a factor of 2 of the median unit are taken to share it,
and stay as they are: among principal components, say, size tells of importance. Beyond a factor of
4 a column is scaled to the median. With v = log(unit / median):

    log scale = -v * clip(|v| / log 2 - 1, 0, 1)
"""

import math

from dynucb.kernels.clustering.mixture import Mixed, centre_of
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats
from dynucb.kernels.linalg.factor import refactor
from dynucb.kernels.linalg.float32_bound import SCALES
from dynucb.kernels.linalg.sums import diagonal_sum, scale_sums
from dynucb.kernels.linalg.update import write_row
from dynucb.kernels.state.owners import Owner

ALIKE = math.log(2.0)
STRETCH = 100.0  # A user's mean x^2 counts up to so many squared units: one wild entry sets none.
SMALLEST = 1e-50  # unit


@inline
def count_entries(policy: Mixed, mass: float) -> None:
    """Note which columns of `policy.row` are not 0."""
    entries, row = policy.entries, policy.row
    for j in range(policy.dim):
        entries[j] += mass if row[j] else 0.0
    entries[policy.dim] += mass


@inline
def tally_columns(policy: Mixed, user: Owner, weight: float) -> None:
    """Add the squares of the user who was met."""
    total = 0.0
    for j in range(policy.dim):
        square, unit = diagonal_sum(policy.own, j), policy.units[j] * policy.scales[j]
        square = weight * (min(square, STRETCH * user.n_rows * unit * unit) if unit else square)
        policy.column_squares[j] += square
        total += square
    policy.fit.lengths += total


@inline
def median_unit(units: Floats, dim: int) -> float:
    """Of those that are not 0. Between two, it is their geometric mean."""
    known, low, high = 0, 0.0, 0.0
    for j in range(dim):
        known += units[j] > 0.0
    for j in range(dim):
        above = 0
        for i in range(dim):
            above += units[i] >= units[j]
        if units[j] and 2 * above > known:
            low = max(low, units[j])
        if units[j] and 2 * above >= known:
            high = max(high, units[j])
    return math.sqrt(low) * math.sqrt(high)


@inline
def scale_for(unit: float, median: float) -> float:
    if not unit or 0.5 * median <= unit <= 2.0 * median:
        return 1.0
    log = math.log(unit / median)
    return min(max(math.exp(-log * min(abs(log) / ALIKE - 1.0, 1.0)), SCALES[0]), SCALES[1])


@routine
def publish_scales(policy: Mixed) -> None:
    """Bring what derives from the scales up to date."""
    policy.scales[policy.dim] = policy.least_scale = 1.0
    for j in range(policy.dim):
        policy.rough_scales[j] = policy.scales[j]
        policy.least_scale = min(policy.least_scale, policy.scales[j])


@routine
def refit_units(policy: Mixed, rows: float) -> None:
    """At the end of a sweep of so many rows, set the scales, and convert all that is in them."""
    dim, fit, ratios = policy.dim, policy.fit, policy.gain
    units, entries = policy.units, policy.entries
    for j in range(dim):
        density = (entries[j] or min(entries[dim], 1.0)) / entries[dim] if entries[dim] else 1.0
        unit = math.sqrt(policy.column_squares[j] / rows / max(density, 1e-30)) / policy.scales[j]
        units[j], entries[j] = (unit, entries[j]) if unit > SMALLEST else (0.0, 0.0)
    median, length, has_moved = median_unit(units, dim), 0.0, False
    for j in range(dim):
        scale = 1.0 if policy.has_one_unit else scale_for(units[j], median)
        ratios[j], policy.scales[j] = scale / policy.scales[j], scale
        length += policy.column_squares[j] * ratios[j] ** 2
        has_moved |= ratios[j] != 1.0
    if not has_moved:
        return

    publish_scales(policy)
    for k in range(policy.count + 1):
        for j in range(dim):
            centre_of(policy, k)[j] /= ratios[j]
    if median:
        growth, fit.length = length / rows / fit.length, length / rows
        policy.prior.ridge *= growth
        policy.shared.ridge *= growth
    write_row(ratios, ratios, dim, 1.0, 1.0)
    scale_sums(policy.shared, policy.shared, ratios, 1.0)
    refactor(policy.shared, policy.work)
