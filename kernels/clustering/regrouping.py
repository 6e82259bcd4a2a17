"""How many clusters the data support. This runs at the end of a sweep, on what it added up.

If a group of N users is one cluster, their g = h - A m scatter as noise^2 sum A. Whitened by that,
the scatter's top eigenvalue is then near (1 + sqrt(dim / N))^2, the Marchenko-Pastur edge. Above
it, the group splits along that eigenvector. Two clusters merge if their centres differ by no more
than their errors, and a cluster that has lost its users goes.
"""

import math

from dynucb.kernels.clustering.mixture import (
    MOST_CLUSTERS,
    Mixed,
    centre_of,
    messages_of,
    scatter_of,
    stray_variance,
)
from dynucb.kernels.clustering.pooling import scale_row
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats
from dynucb.kernels.linalg.products import solve, trace_of_inverse
from dynucb.kernels.linalg.sums import multiply_gram, sum_at
from dynucb.kernels.linalg.update import dot, update_sums, write_row

FEWEST_USERS = 2.5  # in a cluster. It takes four times as many to split
ON_TRIAL = 4  # the most clusters while they have not earned the trust below
TRUSTED = 0.5
ITERATIONS = 40  # of the power method
SEPARATION = 2.0  # the least squared distance of two centres, in errors, for each feature
REACH = math.sqrt(2.0 / math.pi)  # the mean of half a standard normal


@routine
def distance_in_errors(policy: Mixed, j: int, k: int) -> float:
    """The squared gap between two centres, over the sum of their variances along it."""
    dim, gap, inverse = policy.dim, policy.centre, 0.0
    for i in range(dim):
        gap[i] = centre_of(policy, j)[i] - centre_of(policy, k)[i]
    for model in messages_of(policy, j), messages_of(policy, k):
        multiply_gram(model, gap, policy.gain)
        inverse += 1.0 / (dot(gap, policy.gain, dim) + model.ridge * dot(gap, gap, dim))
    return 1.0 / (inverse * stray_variance(policy))


@routine
def find_cleft(policy: Mixed, k: int, step: Floats) -> bool:
    """Whether group k should split. If so, its halves lie `step` to either side of its centre."""
    model, scatter, size = messages_of(policy, k), scatter_of(policy, k), policy.sizes[k]
    dim, pull, value, trace = policy.dim, policy.gain, 0.0, 0.0
    write_row(step, policy.centre, dim, 0.0, 0.0)
    for j in range(dim):
        step[j] = sum_at(scatter, dim, j)[0]
    update_sums(scatter, step, -1.0 / size)  # about their mean

    for j in range(dim):  # trace(Q C), a column at a time
        scale_row(policy, step, 0.0)
        step[j] = 1.0
        multiply_gram(scatter, step, pull)
        solve(model, pull, pull, policy.work)
        trace += pull[j]
    level = max(trace / (dim - model.ridge * trace_of_inverse(model)), stray_variance(policy))

    for j in range(dim):
        step[j] = math.sin(1.0 + j * j) / math.sqrt(model.ridge)
    for _ in range(ITERATIONS):  # Each leaves step' Q^-1 step = 1.
        multiply_gram(scatter, step, pull)
        value = math.sqrt(solve(model, pull, step, policy.work))
        if not value > 0.0:
            return False
        scale_row(policy, step, 1.0 / value)
    scale_row(policy, step, REACH * math.sqrt(max(value - level, 0.0) * size))
    return value > level * (1.0 + math.sqrt(dim / size)) ** 2


@inline
def copy_cluster(policy: Mixed, target: int, source: int) -> None:
    policy.sizes[target] = policy.sizes[source]
    for j in range(policy.dim):
        centre_of(policy, target)[j] = centre_of(policy, source)[j]


@inline
def merge(policy: Mixed, j: int, k: int) -> None:
    sizes, kept, gone = policy.sizes, centre_of(policy, j), centre_of(policy, k)
    for i in range(policy.dim):
        kept[i] += sizes[k] / (sizes[j] + sizes[k]) * (gone[i] - kept[i])
    sizes[j], sizes[k] = sizes[j] + sizes[k], 0.0


@inline
def split(policy: Mixed, k: int, step: Floats) -> None:
    policy.count += 1
    policy.sizes[k] /= 2.0
    copy_cluster(policy, policy.count, k)
    for j in range(policy.dim):
        centre_of(policy, k)[j] += step[j]
        centre_of(policy, policy.count)[j] -= step[j]


@routine
def regroup(policy: Mixed) -> None:
    count, sizes, step, merged = policy.count, policy.sizes, policy.taste, 0
    if count == 0:
        if sizes[0] >= 4.0 * FEWEST_USERS and find_cleft(policy, 0, step):
            policy.count = 1
            copy_cluster(policy, 1, 0)
            split(policy, 1, step)
        return

    for k in range(1, count + 1):
        for j in range(1, k):
            is_free = min(sizes[j], sizes[k]) >= FEWEST_USERS and not merged >> j & 1
            if is_free and distance_in_errors(policy, j, k) < SEPARATION * policy.dim:
                merge(policy, j, k)
                merged |= 1 << j
    most = MOST_CLUSTERS if policy.fit.trust > TRUSTED else ON_TRIAL
    for k in range(1, count + 1):
        is_free = policy.count < most and not merged >> k & 1
        if is_free and sizes[k] >= 4.0 * FEWEST_USERS and find_cleft(policy, k, step):
            split(policy, k, step)

    kept = 0
    for k in range(1, policy.count + 1):
        if sizes[k] >= FEWEST_USERS:
            kept += 1
            copy_cluster(policy, kept, k)
    policy.count = kept
    if kept < 2:
        policy.count, policy.fit.trust = 0, 0.0
