"""The evidence of one user or arm.

Most real users have few rows. Until she has more than `compact_rows`, an owner holds the rows
themselves, in a tenth of the memory. Replaying them gives the very model that she would have had.
"""

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import copy_floats
from dynucb.kernels.jit.pointers import Floats, Vectors, address, view
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.linalg.layout import Model, factor_size
from dynucb.kernels.linalg.sums import add_scaled_sums
from dynucb.kernels.linalg.update import update_factor, update_model, update_sums, write_row
from dynucb.kernels.state.candidates import Candidates, want
from dynucb.kernels.state.policy import PolicyState
from dynucb.kernels.state.table import give_back, record_at, take, wipe

HEADER = 5  # words in an `Owner`


class Owner(Struct):
    """Followed by room for `compact_rows` rows of dim + 1 floats. All zeros is a new owner."""

    model: Model  # null while she holds her rows
    n_rows: int
    rewarded: int  # 1 once she has had a reward other than zero
    home: int  # her cluster, in models that have them
    born: int  # tells her from an earlier owner of the same id


class Slots(Struct):
    """How many slots an index has handed out, and which ids the fast call may add to it."""

    count: int
    open_until: int  # It may hand out those below this one,
    open_to: int  # to ids of the class at this address.
    fills_first: int  # whether those go into the index's first dict


@inline
def owner_at(policy: PolicyState, slot: int) -> Owner:
    return view(Owner, record_at(policy.owners, slot))


@inline
def start_owner(policy: PolicyState, slot: int, home: int, born: int) -> None:
    """Make an empty slot that of a newcomer."""
    owner = owner_at(policy, slot)
    owner.home, owner.born = home, born
    policy.owners.used = max(policy.owners.used, slot + 1)


@inline
def held(policy: PolicyState, owner: Owner, i: int) -> Floats:
    """Where the owner holds her row i."""
    return view(Floats, owner) + (HEADER + i * (policy.dim + 1))


@inline
def recall(policy: PolicyState, owner: Owner, i: int) -> Floats:
    """A held row, padded to whole vectors."""
    row, dim = held(policy, owner, i), policy.dim
    write_row(policy.held_row, row, dim, row[dim], 1.0)
    return policy.held_row


@inline
def copy_vectors(target: Model, source: Model, count: int) -> None:
    for p in range(count):
        view(Vectors, target)[p] = view(Vectors, source)[p]


@inline
def new_model(policy: PolicyState) -> Model:
    """A model that has seen nothing. Spare records are zeros, so its sums need no copying."""
    model = view(Model, take(policy.models))
    copy_vectors(model, policy.prior, factor_size(policy.prior))
    return model


@routine
def replay(policy: PolicyState, owner: Owner, model: Model) -> None:
    """Set the model's W, D and w to those of the owner's held rows."""
    copy_vectors(model, policy.prior, factor_size(policy.prior))
    for i in range(owner.n_rows):
        update_factor(model, recall(policy, owner, i), policy.work)


@inline
def own_model(policy: PolicyState, owner: Owner) -> Model:
    """The owner's W, D and w. If she has no model, they last until the next call."""
    if owner.model:
        return owner.model
    replay(policy, owner, policy.replayed)
    return policy.replayed


@routine
def add_sums(policy: PolicyState, model: Model, owner: Owner, sign: float) -> None:
    """Add the owner's sums to the model's (sign 1) or take them out (sign -1)."""
    if owner.model:
        add_scaled_sums(model, owner.model, sign)
    else:
        for i in range(owner.n_rows):
            update_sums(model, recall(policy, owner, i), sign)


@routine
def give_model(policy: PolicyState, owner: Owner, model: Model) -> None:
    """Turn a record of zeros into the owner's model, in place of her held rows."""
    replay(policy, owner, model)
    add_sums(policy, model, owner, 1.0)
    owner.model = model


@inline
def promote(policy: PolicyState, owner: Owner) -> None:
    give_model(policy, owner, view(Model, take(policy.models)))


@inline
def prepare(policy: PolicyState, owner: Owner) -> Model:
    """The model to pass to `add_row`. Until then it has the owner's weights from before the row."""
    if not owner.model and owner.n_rows >= policy.compact_rows:
        promote(policy, owner)
    return own_model(policy, owner)


@inline
def count_row(policy: PolicyState, owner: Owner) -> None:
    owner.n_rows += 1
    owner.rewarded |= policy.row[policy.dim] != 0.0


@inline
def keep_row(policy: PolicyState, owner: Owner) -> None:
    """Add `policy.row` to the owner's sums, or to the rows that she holds."""
    if owner.model:
        update_sums(owner.model, policy.row, 1.0)
    else:
        copy_floats(held(policy, owner, owner.n_rows), policy.row, policy.dim + 1)
    count_row(policy, owner)


@inline
def add_row(policy: PolicyState, owner: Owner, model: Model) -> None:
    """Add `policy.row` to the owner and to the model from `prepare`."""
    if owner.model:
        update_model(model, policy.row, policy.work)
        count_row(policy, owner)
    else:
        update_factor(model, policy.row, policy.work)
        keep_row(policy, owner)


@inline
def expect(policy: PolicyState, candidates: Candidates, slot: int) -> None:
    """Have the next scoring fetch the evidence of the owner in `slot`."""
    owner = owner_at(policy, slot)
    if owner.model:
        want(candidates, address(owner.model), 64 * policy.prior.size)
    else:
        want(candidates, address(owner), policy.owners.size)


@inline
def erase(policy: PolicyState, owner: Owner) -> None:
    """Overwrite all that is kept of the owner, and free her model."""
    if owner.model:
        give_back(policy.models, address(owner.model))
    wipe(policy.owners, address(owner))
