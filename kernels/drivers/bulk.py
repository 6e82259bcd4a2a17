"""Many rows for models that share nothing, so that each owner can learn hers on her own.

An owner with many rows has them summed, and her model solved once. That squares the condition
number, so where it would cost digits she learns row by row after all. Long runs are summed in parts
of a fixed size, which are added in order: the result does not depend on who summed which.
"""

import math

from dynucb.kernels.drivers.checking import BEYOND_LIMIT
from dynucb.kernels.drivers.learning import LOOKAHEAD, Log, learn_row
from dynucb.kernels.jit.compiling import entry, inline
from dynucb.kernels.jit.pointers import WORD, Floats, Ints, Vectors, address, prefetch, view
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.linalg.factor import refactor
from dynucb.kernels.linalg.gram import add_tile, condition
from dynucb.kernels.linalg.layout import TILE, Model, factor_size, panel_count, panel_of
from dynucb.kernels.linalg.sums import diagonal_sum
from dynucb.kernels.linalg.update import write_row
from dynucb.kernels.state.candidates import want, want_rows
from dynucb.kernels.state.owners import Owner, copy_vectors, give_model, owner_at
from dynucb.kernels.state.policy import PolicyState
from dynucb.kernels.state.table import take

WORST_CONDITION = 2.0**19  # Rounding then stays near 1e-10.


class Groups(Log):
    """Group g is the rows `order[starts[g]]` to `order[starts[g + 1] - 1]`, for `slots[g]`."""

    count: int
    starts: Ints
    order: Ints  # null if the rows have no owners, and so are one group
    models: Ints  # for each group, the model that its owner is about to get, or 0

    first_parts: Ints  # for each group, the number of its first part, and then their count
    part_starts: Ints  # for each part, where it starts in `order`
    part_stops: Ints
    part_sums: Floats  # and its sums


@inline
def row_at(groups: Groups, place: int) -> int:
    return groups.order[place] if groups.order else place


@entry
def sort_rows(groups: Groups, codes: Ints, cursors: Ints) -> None:
    """Write `groups.order`, given each row's group and a copy of `groups.starts`."""
    order = groups.order
    for i in range(groups.size):
        place = cursors[codes[i]]
        order[place], cursors[codes[i]] = i, place + 1


@entry
def hand_out_models(policy: PolicyState, groups: Groups) -> None:
    """Write `groups.models`, which threads could not take for themselves."""
    for g in range(groups.count):
        owner, added = owner_at(policy, groups.slots[g]), groups.starts[g + 1] - groups.starts[g]
        if not owner.model and owner.n_rows + added > policy.compact_rows:
            groups.models[g] = take(policy.models)


@inline
def sum_rows(policy: PolicyState, groups: Groups, sums: Floats, first: int, stop: int) -> None:
    """Add the rows `order[first:stop]` to a triangle of sums."""
    candidates, dim, tile, order = policy.candidates, policy.dim, policy.work, groups.order
    features, stride, padded = groups.features, groups.stride, LANES * panel_count(dim + 1)
    rewards, weights, weight_stride = groups.rewards, groups.weights, groups.weight_stride
    scale = math.sqrt(weights[0])
    for start in range(first, stop, TILE):
        count = min(TILE, stop - start)
        for r in range(count):
            i = order[start + r] if order else start + r
            scale = math.sqrt(weights[i]) if weight_stride else scale
            write_row(tile + r * padded, features + i * stride, dim, rewards[i], scale)
        for j in range(count * padded, TILE * padded):
            tile[j] = 0.0
        candidates.n_wanted, coming = 0, min(TILE, groups.size - start - count)
        if order:
            want_rows(candidates, features, stride, order + (start + count), coming)
            want_rows(candidates, rewards, 1, order + (start + count), coming)
        else:
            want(candidates, address(features + (start + count) * stride), WORD * stride * coming)
        add_tile(sums, dim, tile, candidates)


@inline
def sums_of_part(policy: PolicyState, groups: Groups, part: int) -> Floats:
    return groups.part_sums + part * LANES * (policy.prior.size - factor_size(policy.prior))


@entry
def sum_parts(policy: PolicyState, groups: Groups, first: int, stop: int, ceiling: float) -> int:
    """Write the sums of some parts, over zeros. Say if a feature's squares reach `ceiling`."""
    status, size = 0, policy.dim + 1
    for part in range(first, stop):
        sums = sums_of_part(policy, groups, part)
        sum_rows(policy, groups, sums, groups.part_starts[part], groups.part_stops[part])
        for j in range(policy.dim):
            if not view(Floats, panel_of(sums, size, j >> 3) + j)[j & 7] < ceiling:
                status = BEYOND_LIMIT
    return status


@inline
def learn_at_once(policy: PolicyState, groups: Groups, g: int, owner: Owner) -> bool:
    """Add the sums of group g to the owner, unless that would be inexact. Return whether it did."""
    trial = policy.replayed
    copy_vectors(trial, owner.model, owner.model.size)
    for part in range(groups.first_parts[g], groups.first_parts[g + 1]):
        total, added = view(Vectors, trial.sums), view(Vectors, sums_of_part(policy, groups, part))
        for p in range(trial.size - factor_size(trial)):
            total[p] += added[p]
    refactor(trial, policy.work)
    if not condition(trial, policy.work) <= WORST_CONDITION:
        return False
    copy_vectors(owner.model, trial, trial.size)
    owner.n_rows += groups.starts[g + 1] - groups.starts[g]
    owner.rewarded |= diagonal_sum(trial, policy.dim) != 0.0
    return True


@entry
def learn_groups(policy: PolicyState, groups: Groups, first: int, stop: int) -> int:
    """Have their owners learn some of the groups. The caller counts the rows in `n_updates`."""
    n_updates = policy.n_updates
    for g in range(first, stop):
        slot, start, end = groups.slots[g], groups.starts[g], groups.starts[g + 1]
        owner = owner_at(policy, slot)
        if groups.models[g]:
            give_model(policy, owner, view(Model, groups.models[g]))
        is_summed = groups.first_parts[g] < groups.first_parts[g + 1]
        if is_summed and learn_at_once(policy, groups, g, owner):
            continue
        for place in range(start, end):
            i, coming = row_at(groups, place), row_at(groups, min(place + LOOKAHEAD, end - 1))
            for j in range(0, policy.dim, LANES):
                prefetch(groups.features + (coming * groups.stride + j))
            x = groups.features + i * groups.stride
            weight = groups.weights[i * groups.weight_stride]
            learn_row(policy, slot, x, groups.rewards[i], weight)
    policy.n_updates = n_updates
    return 0
