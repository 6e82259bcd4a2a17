"""Changes to owners' evidence other than learning a row. They leave clusters to the caller."""

import math

from dynucb.kernels.jit.compiling import brief_entry, entry
from dynucb.kernels.jit.pointers import Floats, Ints, Vectors, address, view
from dynucb.kernels.linalg.factor import allow_for_rounding, refactor
from dynucb.kernels.linalg.layout import Model, factor_size
from dynucb.kernels.linalg.update import write_row
from dynucb.kernels.models.independent import learn
from dynucb.kernels.state.owners import erase, held, new_model, owner_at, promote, start_owner
from dynucb.kernels.state.policy import PolicyState


@entry
def admit_owner(policy: PolicyState, slot: int, home: int, born: int) -> None:
    start_owner(policy, slot, home, born)


@entry
def erase_owner(policy: PolicyState, slot: int) -> None:
    """Make a slot as good as new."""
    erase(policy, owner_at(policy, slot))


@entry
def decay_owners(policy: PolicyState, factor: float) -> None:
    """Multiply every owner's sums by `factor`. The ridge stays, so no width passes the prior's."""
    root = math.sqrt(factor)
    for slot in range(policy.owners.used):
        owner = owner_at(policy, slot)
        model = owner.model
        if model:
            sums = view(Vectors, model.sums)
            for p in range(model.size - factor_size(model)):
                sums[p] = factor * sums[p]
            refactor(model, policy.work)
        else:
            rows = held(policy, owner, 0)
            for j in range(owner.n_rows * (policy.dim + 1)):
                rows[j] *= root


@entry
def take_models(policy: PolicyState, addresses: Ints, count: int) -> None:
    """Hand out `count` models that have seen nothing."""
    for i in range(count):
        addresses[i] = address(new_model(policy))


@entry
def vet_models(addresses: Ints, count: int) -> None:
    """Finish models that were restored. Nobody knows if they were once solved from their sums."""
    for i in range(count):
        allow_for_rounding(view(Model, addresses[i]))


@entry
def solve_models(policy: PolicyState, addresses: Ints, count: int) -> None:
    """Solve models afresh from their sums."""
    for i in range(count):
        refactor(view(Model, addresses[i]), policy.work)


@brief_entry
def add_row(policy: PolicyState, slot: int, x: Floats, reward: float) -> None:
    """Add one row to the owner in `slot`."""
    write_row(policy.row, x, policy.dim, reward, 1.0)
    learn(policy, slot)


@entry
def absorb_rows(policy: PolicyState, slots: Ints, count: int, rows: Floats) -> None:
    """For each i, add rows[i], which is sqrt(weight) [x r], to the owner in slots[i]."""
    dim = policy.dim
    for i in range(count):
        row = rows + i * (dim + 1)
        write_row(policy.row, row, dim, row[dim], 1.0)
        learn(policy, slots[i])


@entry
def absorb_sums(
    policy: PolicyState, slots: Ints, count: int, sums: Floats, words: Ints, width: int
) -> None:
    """For each i, add sums[i, j] to word words[j] of the model of slots[i], and refactor it."""
    for i in range(count):
        owner = owner_at(policy, slots[i])
        if not owner.model:
            promote(policy, owner)
        for j in range(width):
            view(Floats, owner.model)[words[j]] += sums[i * width + j]
        refactor(owner.model, policy.work)
