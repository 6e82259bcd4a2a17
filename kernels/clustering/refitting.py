"""One step of EM over all users, done a few users at a time.

A sweep visits each user under fixed settings, and adds up her message for each of her clusters. At
its end the centres, the ridge and the noise are set anew, and clusters split, merge or go.

The ridge and the noise follow MacKay's fixed points, which converge far sooner than plain EM's.
With gamma = sum trace(A) / ridge, the number of personal weights that the data determine:

    noise^2 = sum |r - x'theta|^2 / (rows - gamma)
    offset^2 = sum |theta - centre|^2 / gamma,    ridge = noise^2 / offset^2

Every constant is relative to the mean |x|^2 and r^2, so the units of neither matter.
"""

import math

from dynucb.kernels.clustering.mixture import (
    Mixed,
    centre_of,
    meet,
    messages_of,
    scatter_of,
    stray_share,
    stray_variance,
)
from dynucb.kernels.clustering.pooling import add_to_row, find_taste, write_message
from dynucb.kernels.clustering.regrouping import regroup
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import address
from dynucb.kernels.linalg.factor import refactor
from dynucb.kernels.linalg.sums import (
    add_scaled_sums,
    clear_sums,
    diagonal_sum,
    multiply_gram,
    sum_at,
    trace_of_gram,
)
from dynucb.kernels.linalg.update import update_sums, write_row
from dynucb.kernels.state.owners import Owner, new_model, owner_at
from dynucb.kernels.state.table import give_back

FIRST_RIDGE = 6.0  # in units of the mean |x|^2. It holds until the data say otherwise
FIRST_WEIGHTS = 30.0  # how many well-determined weights that belief counts as
FIRST_ROWS = 3.0  # and how many rows the belief that all reward is noise
RIDGES = 1e-3, 1e4
SHARED_RIDGE = 0.01  # Any stronger, and users who all agree would settle before they explore.
CLUSTER_RIDGE = 3.0  # draws a cluster's centre toward everybody's
SMALL_SHARE = 1e-3  # A user is left out of a cluster of which she has less.
TINY = 1e-100


@routine
def visit(policy: Mixed, user: Owner) -> None:
    meet(policy, user)
    fit, own, dim, pull = policy.fit, policy.own, policy.dim, policy.gain
    fit.rows += user.n_rows
    fit.lengths += trace_of_gram(own)
    fit.powers += diagonal_sum(own, dim)
    fit.unexplained += diagonal_sum(own, dim)
    for j in range(dim):
        fit.unexplained -= own.weights[j] * sum_at(own, dim, j)[0]
    fit.explained += policy.fits[0]

    write_message(policy, own)
    for k in range(policy.count + 1):
        share = policy.shares[k]
        fit.explained_by_clusters += share * policy.fits[k] if k else 0.0
        if share > SMALL_SHARE:
            add_scaled_sums(messages_of(policy, k), policy.message, share)
            write_row(pull, centre_of(policy, k), dim, 0.0, 1.0)
            find_taste(policy, own, pull)
            add_to_row(policy, policy.taste, -1.0, pull)
            write_row(pull, policy.taste, dim, 1.0 / own.ridge, own.ridge)  # g = ridge (theta - m)
            update_sums(scatter_of(policy, k), pull, share)


@routine
def advance(policy: Mixed) -> bool:
    """Visit one more slot. Return whether that ended the sweep."""
    if policy.cursor < policy.end:
        if owner_at(policy, policy.cursor).n_rows:
            visit(policy, owner_at(policy, policy.cursor))
        policy.cursor += 1
    if policy.cursor < policy.end:
        return False
    conclude(policy)
    start_sweep(policy)
    return True


@routine
def start_sweep(policy: Mixed) -> None:
    """Also bring what derives from the ridge and the centres up to date."""
    fit = policy.fit
    fit.rows = fit.lengths = fit.powers = 0.0
    fit.unexplained = fit.explained = fit.explained_by_clusters = 0.0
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
    for k in range(policy.count + 1):
        policy.squares[k] = 0.0
        for j in range(policy.dim):
            policy.squares[k] += centre_of(policy, k)[j] ** 2


@inline
def retune(policy: Mixed) -> float:
    """Set the trust and the noise, and return the new ridge."""
    fit, ridge, offsets = policy.fit, policy.prior.ridge, 0.0
    likely = fit.agreement - math.sqrt(fit.doubt)  # less one standard error
    fit.trust = min(likely / fit.boldness, 1.0) if policy.count and likely > 0.0 else 0.0
    for k in range(policy.count + 1):
        weight = fit.trust if k else 1.0 - fit.trust
        offsets += weight * trace_of_gram(scatter_of(policy, k)) / ridge / ridge
    explained = fit.explained + fit.trust * (fit.explained_by_clusters - fit.explained)
    errors = max(fit.unexplained - 2.0 * explained - ridge * offsets, 0.0)

    gamma = trace_of_gram(messages_of(policy, 0)) / ridge
    freedom = max(fit.mass * fit.rows - stray_share(fit) * gamma, 0.0)
    policy.noise = math.sqrt((errors + FIRST_ROWS * fit.power) / (freedom + FIRST_ROWS))
    variance = stray_variance(policy)
    first_offset = variance / (FIRST_RIDGE * fit.length)
    offset = (offsets + FIRST_WEIGHTS * first_offset) / (gamma + FIRST_WEIGHTS)
    return min(max(variance / offset, RIDGES[0] * fit.length), RIDGES[1] * fit.length)


@inline
def place_centres(policy: Mixed) -> None:
    """Everybody's centre is drawn toward 0, and each cluster's toward that."""
    dim, shared, pull = policy.dim, policy.shared, policy.gain
    clear_sums(shared)
    add_scaled_sums(shared, messages_of(policy, 0), 1.0)
    shared.ridge = SHARED_RIDGE * policy.fit.length
    refactor(shared, policy.work)
    for k in range(policy.count + 1):
        model = messages_of(policy, k)
        multiply_gram(model, shared.weights, pull)
        for j in range(dim):
            sum_at(model, dim, j)[0] -= pull[j]
        model.ridge = CLUSTER_RIDGE * policy.fit.length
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
    place_centres(policy)
    regroup(policy)
    policy.prior.ridge = ridge
