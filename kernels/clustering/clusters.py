"""A cluster of users, whose model sums its members' evidence.

Taking a member out cancels: what remains carries the rounding of everything that was there before.
Each change rounds a sum by about 2^-53 of its size, and independent errors add in squares. So a
cluster keeps H_j, the sum of (diagonal entry j)^2 over its changes, and is summed afresh from its
members when sqrt(H_j) dwarfs what remains. Plain growth would need 2^32 changes to get there.
"""

import math

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats, view
from dynucb.kernels.jit.simd import LANES, zeros
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.linalg.layout import Model, panel_count, panel_of
from dynucb.kernels.linalg.sums import clear_sums, diagonal_sum
from dynucb.kernels.state.owners import Owner, add_sums, new_model
from dynucb.kernels.state.policy import PolicyState

CANCELLATION_LIMIT = 2.0**16
HEADER = LANES  # words before the history


class Cluster(Struct):
    """Followed by the history H, dim + 1 floats."""

    model: Model  # null until it is needed
    size: int  # members
    rewarded: int  # members who have had a reward other than zero
    changes: int  # additions that H does not include yet
    root: int  # any one member's slot, in models that need it


@inline
def history_of(cluster: Cluster) -> Floats:
    return view(Floats, cluster) + HEADER


@inline
def ensure_model(policy: PolicyState, cluster: Cluster) -> None:
    if not cluster.model:
        cluster.model = new_model(policy)


@inline
def exploration(policy: PolicyState) -> float:
    """alpha * sqrt(ln(t + 1)), where t counts from 1."""
    return policy.alpha * math.sqrt(math.log(policy.n_updates + 2.0))


@routine
def add_evidence(policy: PolicyState, cluster: Cluster, member: Owner) -> None:
    """Add a member's sums to the cluster's. The caller refactors it."""
    ensure_model(policy, cluster)
    add_sums(policy, cluster.model, member, 1.0)
    cluster.rewarded += member.rewarded
    cluster.changes += 1


@routine
def remove_evidence(policy: PolicyState, cluster: Cluster, member: Owner) -> bool:
    """Take a member's sums out. Return whether the caller must sum the rest afresh."""
    model, history, size = cluster.model, history_of(cluster), policy.dim + 1
    for j in range(size):  # Sums only grew since the last removal, so today's bound them all.
        history[j] += (cluster.changes + 1) * diagonal_sum(model, j) ** 2
    add_sums(policy, model, member, -1.0)
    cluster.rewarded -= member.rewarded
    cluster.changes = 0

    if (
        cluster.rewarded == 0
    ):  # b is exactly zero. A residue would break ties between such clusters.
        for p in range(panel_count(size)):
            panel_of(model.sums, size, p)[size - 1] = zeros()
        history[size - 1] = 0.0

    cancelled = False
    for j in range(size):
        remaining = abs(diagonal_sum(model, j)) + model.ridge
        cancelled |= history[j] > (CANCELLATION_LIMIT * remaining) ** 2
    return cancelled


@routine
def clear_evidence(policy: PolicyState, cluster: Cluster) -> None:
    """Set the sums to zero, so that the members can be added again."""
    if cluster.model:
        clear_sums(cluster.model)
    for j in range(policy.dim + 1):
        history_of(cluster)[j] = 0.0
    cluster.rewarded = cluster.changes = 0
