"""One step of EM over all users, done a few users at a time.

A sweep visits each user under fixed settings, and adds up her message for each of her clusters. At
its end the centres, the ridge and the noise are set anew, and clusters split, merge or go.

The ridge and the noise follow MacKay's fixed points, which converge far sooner than plain EM's.
With gamma = sum trace(A) / ridge, the number of personal weights that the data determine:

    noise^2 = sum |r - x'theta|^2 / (rows - gamma)
    offset^2 = sum |theta - centre|^2 / gamma,    ridge = noise^2 / offset^2

Every constant is relative to the mean |x|^2 and r^2, so the units of neither matter. A user counts
as far as `influence.py` allows.
"""

import math

from dynucb.kernels.clustering.calibration import find_excess
from dynucb.kernels.clustering.influence import cap_rows, credence
from dynucb.kernels.clustering.mixture import (
    Mixed,
    blend_centres,
    centre_of,
    is_fading,
    meet,
    messages_of,
    scatter_of,
    stray_share,
    stray_variance,
)
from dynucb.kernels.clustering.pooling import add_to_row, find_taste, write_message
from dynucb.kernels.clustering.priors import crowded_clusters, crowded_ridge, shrink_taste
from dynucb.kernels.clustering.regrouping import regroup
from dynucb.kernels.clustering.units import refit_units, tally_columns
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats, address
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.linalg.factor import refactor
from dynucb.kernels.linalg.layout import panel_count
from dynucb.kernels.linalg.sums import (
    add_scaled_sums,
    clear_sums,
    diagonal_sum,
    multiply_gram,
    scale_sums,
    sum_at,
    trace_of_gram,
    trace_of_squared_gram,
)
from dynucb.kernels.linalg.update import dot, update_sums, write_row
from dynucb.kernels.state.owners import Owner, held, new_model, owner_at
from dynucb.kernels.state.table import give_back

FIRST_RIDGE = 15.0  # in units of the mean |x|^2. It holds until the data say otherwise
FIRST_WEIGHTS = 30.0  # how many well-determined weights that belief counts as
FIRST_ROWS = 3.0  # and how many rows the belief that all reward is noise
RARE = 1 / 12  # Below this click rate, that first ridge grows: users differ in proportion to it.
RIDGES = 1e-3, 1e4
SHARED_RIDGE = 0.01  # Any stronger, and users who all agree would settle before they explore.
CLUSTER_RIDGE = 3.0  # draws a cluster's centre toward everybody's
SMALL_SHARE = 1e-3  # A user is left out of a cluster of which she has less.
TINY = 1e-100


@inline
def pull_of(policy: Mixed, k: int) -> Floats:
    return policy.pulls + k * LANES * panel_count(policy.dim + 1)


@inline
def find_pull(policy: Mixed, k: int) -> float:
    """Write her [g 1] for centre k, where g = ridge (theta - m). Return |theta - m|^2."""
    dim, ridge, pull = policy.dim, policy.own.ridge, pull_of(policy, k)
    write_row(pull, centre_of(policy, k), dim, 0.0, 1.0)
    find_taste(policy, policy.own, pull)
    add_to_row(policy, policy.taste, -1.0, pull)
    write_row(pull, policy.taste, dim, 1.0 / ridge, ridge)
    return dot(policy.taste, policy.taste, dim)


@inline
def ambiguity(policy: Mixed) -> float:
    """The variance of the centre under her membership, summed over the features."""
    mean = blend_centres(policy, 1.0)
    variance = -dot(mean, mean, policy.dim)
    for k in range(1, policy.count + 1):
        variance += policy.shares[k] * policy.squares[k]
    return max(variance, 0.0)


@routine
def visit(policy: Mixed, user: Owner) -> None:
    meet(policy, user, 1.0, 1.0)
    fit, tally, own, dim = policy.fit, policy.tally, policy.own, policy.dim
    write_message(policy, own)
    gamma, unexplained = trace_of_gram(policy.message) / own.ridge, diagonal_sum(own, dim)
    for j in range(dim):
        unexplained -= own.weights[j] * sum_at(own, dim, j)[0]
    offset, explained = find_pull(policy, 0), policy.fits[0]
    offset_by_clusters = explained_by_clusters = 0.0
    for k in range(1, policy.count + 1):
        share = policy.shares[k]
        explained_by_clusters += share * policy.fits[k]
        offset_by_clusters += share * find_pull(policy, k) if share > SMALL_SHARE else 0.0

    penalty = own.ridge * (offset + fit.trust * (offset_by_clusters - offset))
    misfit = unexplained - 2.0 * (explained + fit.trust * (explained_by_clusters - explained))
    weight = credence(policy, user, gamma, penalty, misfit - penalty)
    for k in range(policy.count + 1):
        if policy.shares[k] > SMALL_SHARE:
            add_scaled_sums(messages_of(policy, k), policy.message, weight * policy.shares[k])
            update_sums(scatter_of(policy, k), pull_of(policy, k), weight * policy.shares[k])

    weight = min(weight, cap_rows(policy, user))
    tally_columns(policy, user, weight)
    fit.rows += weight * user.n_rows
    fit.powers += weight * diagonal_sum(own, dim)
    fit.unexplained += weight * unexplained
    fit.explained += weight * explained
    fit.explained_by_clusters += weight * explained_by_clusters
    tally.users += 1.0
    tally.determined += weight * gamma
    tally.information += weight * trace_of_squared_gram(policy.message)
    tally.offsets += weight * offset
    tally.offsets_by_clusters += weight * offset_by_clusters
    tally.ambiguity += weight * user.n_rows * ambiguity(policy) if policy.count else 0.0


@routine
def fade(policy: Mixed, user: Owner) -> None:
    """Apply the factors that are due to her evidence."""
    dim, kept, gain = policy.dim, policy.watch.kept, policy.watch.gain
    if user.model:
        for j in range(dim):
            policy.gain[j] = 1.0
        write_row(policy.gain, policy.gain, dim, gain, 1.0)
        scale_sums(user.model, user.model, policy.gain, kept)
    else:
        for i in range(user.n_rows):
            row = held(policy, user, i)
            row[dim] *= gain
            for j in range(dim + 1):
                row[j] *= math.sqrt(kept)


@routine
def advance(policy: Mixed) -> bool:
    """Visit one more slot. Return whether that ended the sweep."""
    if policy.cursor < policy.end:
        user = owner_at(policy, policy.cursor)
        if is_fading(policy):
            fade(policy, user)
        if user.n_rows:
            visit(policy, user)
        policy.cursor += 1
    if policy.cursor < policy.end:
        return False
    if policy.waits:
        return True
    if not policy.tally.is_partial:
        conclude(policy)
    start_sweep(policy)
    return True


@routine
def start_sweep(policy: Mixed) -> None:
    """Also bring what derives from the ridge and the centres up to date. Nothing may be due."""
    fit, tally = policy.fit, policy.tally
    fit.rows = fit.lengths = fit.powers = 0.0
    fit.unexplained = fit.explained = fit.explained_by_clusters = 0.0
    tally.users = tally.determined = tally.information = tally.is_partial = 0.0
    tally.offsets = tally.offsets_by_clusters = tally.ambiguity = 0.0
    policy.watch.kept = policy.watch.gain = 1.0
    policy.cursor, policy.end, policy.met = 0, policy.n_slots, -1
    for models in policy.messages, policy.scatters:
        k = 0
        while models[k]:
            give_back(policy.models, models[k])
            models[k], k = 0, k + 1
        for k in range(policy.count + 1):
            models[k] = address(new_model(policy))
    for j in range(policy.dim):
        policy.prior.diagonal[j] = 1.0 / policy.prior.ridge
        policy.column_squares[j] = 0.0
    for k in range(policy.count + 1):
        policy.squares[k] = 0.0
        for j in range(policy.dim):
            policy.squares[k] += centre_of(policy, k)[j] ** 2


@inline
def retune(policy: Mixed) -> float:
    """Set the trust and the noise, and return the new ridge."""
    fit, tally, jumps, ridge = policy.fit, policy.tally, policy.jumps, policy.prior.ridge
    likely = fit.agreement - math.sqrt(fit.doubt)  # less one standard error
    fit.trust = min(likely / fit.boldness, 1.0) if policy.count and likely > 0.0 else 0.0
    offsets = tally.offsets + fit.trust * (tally.offsets_by_clusters - tally.offsets)
    explained = fit.explained + fit.trust * (fit.explained_by_clusters - fit.explained)
    errors = max(fit.unexplained - 2.0 * explained - ridge * offsets, 0.0)

    gamma = tally.determined
    freedom = max(fit.mass * fit.rows - stray_share(fit) * gamma, 0.0)
    policy.noise = math.sqrt((errors + FIRST_ROWS * fit.power) / (freedom + FIRST_ROWS))
    variance = stray_variance(policy)
    first_offset = variance / (FIRST_RIDGE * fit.length)
    rare_power = RARE * jumps.weight * jumps.size**2
    if tally.users and fit.power < rare_power:
        first_offset *= fit.power / rare_power
    offset = (offsets + FIRST_WEIGHTS * first_offset) / (gamma + FIRST_WEIGHTS)
    ridge = crowded_ridge(policy, variance / offset)
    return min(max(ridge, RIDGES[0] * fit.length), RIDGES[1] * fit.length)


@inline
def place_centres(policy: Mixed) -> None:
    """Everybody's centre is drawn toward 0, and each cluster's toward that."""
    dim, shared, pull = policy.dim, policy.shared, policy.gain
    clear_sums(shared)
    add_scaled_sums(shared, messages_of(policy, 0), 1.0)
    shared.ridge = SHARED_RIDGE * policy.fit.length
    if policy.has_many_items:
        shrink_taste(policy, shared)
    refactor(shared, policy.work)
    for k in range(policy.count + 1):
        model = messages_of(policy, k)
        multiply_gram(model, shared.weights, pull)
        for j in range(dim):
            sum_at(model, dim, j)[0] -= pull[j]
        model.ridge = CLUSTER_RIDGE * policy.fit.length * crowded_clusters(policy)
        refactor(model, policy.work)
        for j in range(dim):
            centre_of(policy, k)[j] = shared.weights[j] + (model.weights[j] if k else 0.0)
        policy.sizes[k] = diagonal_sum(scatter_of(policy, k), dim)


@routine
def conclude(policy: Mixed) -> None:
    fit = policy.fit
    rows = fit.mass * fit.rows
    # While all features or all rewards are 0, they have no scale, and any will do.
    if rows > TINY and fit.lengths > TINY * rows:
        fit.length = fit.lengths / rows
    if rows > TINY and fit.powers > TINY * rows:
        fit.power = fit.powers / rows
    ridge = retune(policy)
    policy.excess = find_excess(policy, ridge)
    place_centres(policy)
    regroup(policy)
    policy.prior.ridge = ridge
    policy.usual_rows = max(fit.rows / policy.tally.users, 1.0) if policy.tally.users else 0.0
    if rows > TINY or not policy.tally.users:
        refit_units(policy, rows)
