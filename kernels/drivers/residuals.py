"""How far owners' rewards lie from what the policy expects of them, which shows their noise."""

from dynucb.kernels.drivers.serving import point_at
from dynucb.kernels.jit.compiling import entry, inline
from dynucb.kernels.jit.pointers import Floats, Ints
from dynucb.kernels.linalg.sums import multiply_gram, sum_at
from dynucb.kernels.linalg.update import dot, write_row
from dynucb.kernels.state.owners import Owner, held, own_model, owner_at
from dynucb.kernels.state.policy import PolicyState
from dynucb.kernels.state.random import Random

#: A line of the table that `write_residuals` fills. The owner's weights theta follow these.
ROWS, ERROR, FIT, WEIGHTS = range(4)


@entry
def pick_owners(policy: PolicyState, slots: Ints, most: int) -> int:
    """From each of `most` even stretches of slots, write the first that has rows. Count them."""
    count, size = 0, policy.owners.used
    for part in range(most):
        for slot in range(part * size // most, (part + 1) * size // most):
            if owner_at(policy, slot).n_rows:
                slots[count] = slot
                count += 1
                break
    return count


@inline
def served_weights(policy: PolicyState, slot: int, units: Floats, random: Random) -> Floats:
    """Unless they are her own, they are the unit vectors' scores under a draw with no spread."""
    if not units:
        return own_model(policy, owner_at(policy, slot)).weights
    point_at(policy, units, policy.dim, policy.dim, slot, policy.candidates.in_order)
    policy.sample(policy, policy.candidates, 0.0, random)
    return policy.candidates.scores


@inline
def write_errors(policy: PolicyState, owner: Owner, theta: Floats, line: Floats) -> None:
    """With predictions p = X theta and residuals e = r - p, ERROR is e'e and FIT is p'e."""
    dim, model = policy.dim, owner.model
    if model:
        multiply_gram(model, theta, policy.work)
        squares, products = dot(theta, policy.work, dim), 0.0
        for j in range(dim):
            products += theta[j] * sum_at(model, dim, j)[0]
        line[ERROR] = max(sum_at(model, dim, dim)[0] - 2.0 * products + squares, 0.0)
        line[FIT] = products - squares
    else:
        for i in range(owner.n_rows):
            row = held(policy, owner, i)
            expected = dot(theta, row, dim)
            line[ERROR] += (row[dim] - expected) ** 2
            line[FIT] += expected * (row[dim] - expected)


@entry
def write_residuals(
    policy: PolicyState, slots: Ints, count: int, units: Floats, random: Random, table: Floats
) -> None:
    """Fill a line of zeros for each slot. Strangers' stay as they are.

    `units` is the identity matrix, for which `policy.candidates` has room, or else null if every
    owner is served by her own model.
    """
    dim, theta = policy.dim, policy.row
    for i in range(count):
        line = table + i * (WEIGHTS + dim)
        if slots[i] >= 0:
            owner = owner_at(policy, slots[i])
            write_row(theta, served_weights(policy, slots[i], units, random), dim, 0.0, 1.0)
            write_errors(policy, owner, theta, line)
            line[ROWS] = owner.n_rows
            for j in range(dim):
                line[WEIGHTS + j] = theta[j]
