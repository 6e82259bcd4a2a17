"""What the engine asks of a model's Python side."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._state import State
from dynucb.kernels.drivers import upkeep
from dynucb.storage import Snapshot
from dynucb.validation import FloatArray, Id, IntArray


class Merge(NamedTuple):
    """Another policy whose owners' evidence has just been added, less that of `base`."""

    other: Snapshot
    base: Snapshot | None
    slots: IntArray  # where each of the other's owners is here, or -1
    is_new: NDArray[np.bool_]  # whether she has just arrived


class Model:
    """As it stands, it suits a kernel that keeps nothing but its owners' evidence.

    A subclass gives the kernel's other fields their memory, and overrides what its state needs.
    The engine calls each method that changes something with the lock held, and uninterrupted.
    """

    #: Whether a row changes nothing but its owner's model, so that owners can learn in threads.
    learns_apart: ClassVar[bool] = False
    #: Whether all that it knows follows from the sums of each owner's rows, as `totals` do.
    adds_up: ClassVar[bool] = False
    #: Whether `alpha` must suit the scale of the rewards.
    alpha_has_units: ClassVar[bool] = True
    #: Whether its widths already allow for the rewards' noise, as also if `alpha` has no unit.
    knows_noise: ClassVar[bool] = False

    def __init__(self, state: State) -> None:
        self.state = state

    def settings(self) -> dict[str, Any]:
        """Its own arguments of the policy's constructor."""
        return {}

    def changes_noticed(self, arms: Sequence[Id]) -> Sequence[str]:
        """In words, how the world has changed. Call it after each update, with that one's arms."""
        return ()

    def expected(self, scores: FloatArray) -> FloatArray:
        """From the kernel's means, widths and scores, a row of each, to what users are told."""
        return scores

    def rewards_at(self, means: FloatArray) -> FloatArray:
        """From values on the scale of the kernel's means to expected rewards."""
        return means

    def penalties(self, slots: IntArray, weights: FloatArray, fits: FloatArray) -> FloatArray:
        """These owners' parts in the prior's penalty, given the weights that serve them.

        `fits`, the sums of prediction times residual, add up to it over all owners. Where they
        cancel between owners a sample of them is noisy, and a model does better to say.
        """
        return fits

    # Memory.

    def reserve(self, owners: int) -> None:
        """Find the memory for so many slots."""
        self.state.owners.reserve(owners)

    def reserve_items(self, items: int) -> None:
        """The same, for a model that has items. A new item's record must need no preparing."""

    def make_room(self, rows: int) -> None:
        """Find the memory to learn the rows of one round."""
        self.state.models.keep_spare(rows + self.state.fields.margin)

    # Owners that come and go.

    def first_cluster(self, user: Id) -> int:
        """Where a stranger starts. A model that overrides this sets `places_strangers`."""
        return 0

    @property
    def places_in_kernel(self) -> bool:
        """Whether its kernel's routine `place` gives the same as `first_cluster`."""
        return False

    def stranger_code(self, user: Id) -> int:
        """The h in -1 - h, which kernels take for a stranger. Likewise for `places_strangers`."""
        return self.first_cluster(user)

    @property
    def admits_plainly(self) -> bool:
        """Whether a newcomer needs no more than this class's `admit`, which the fast call does."""
        return type(self).admit is Model.admit

    def admit(self, newcomers: Sequence[Id], born: int) -> list[int]:
        """Prepare the slots that the index will give to these ids, when they are added in turn."""
        state, start = self.state, upkeep.admit_owner.compiled
        self.reserve(state.index.n_slots + len(newcomers))
        slots = state.index.next_slots(len(newcomers))
        for name, slot in zip(newcomers, slots, strict=True):
            start(state.address, slot, self.first_cluster(name), born)
        return slots

    def enrol(self, names: Sequence[Id]) -> IntArray:
        """The slots of distinct owners, after adding those that are new."""
        index = self.state.index
        slots = index.find_all(names)
        if newcomers := [names[i] for i in np.flatnonzero(slots < 0).tolist()]:
            index.warn_of_clashes(newcomers)
            slots = slots.copy()
            slots[slots < 0] = self.admit(newcomers, self.state.fields.n_updates)
            for name in newcomers:
                index.add(name)
        return slots

    def enrol_items(self, names: Sequence[Id]) -> IntArray:
        """The same for items."""
        items = self.state.items
        assert items is not None
        newcomers = [name for name in names if items.find(name) < 0]
        self.reserve_items(items.n_slots + len(newcomers))
        items.add_all(newcomers)
        return items.find_all(names)

    def withdraw(self, name: Id, slot: int) -> None:
        """Remove every trace of an owner, but for her own record. Her slot may be -1."""

    def erase_item(self, slot: int) -> None:
        """Make an item's record as good as new."""

    # Changes other than learning.

    def fade(self, factor: float) -> None:
        """In a decay, scale what else counts rows. `rebuild` follows."""

    def comparable(self, snapshot: Snapshot, like: Snapshot) -> Snapshot:
        """Before a merge, a snapshot whose owners' evidence is in the same terms as `like`'s."""
        return snapshot

    def settle(self) -> None:
        """Before a merge, finish any change to the owners' evidence that has been put off."""

    def blend(self, merge: Merge) -> None:
        """In a merge, take over what else the other policy knows. `rebuild` follows."""

    def rebuild(self) -> None:
        """Recompute all that derives from the owners' evidence."""

    def export(self, snapshot: Snapshot) -> None:
        """Add its own state to a snapshot."""

    def restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        """Check and take back what `export` added. The snapshot's owners have these slots.

        `save` calls it too, to check a snapshot. The slots are then blank, and have no ids.
        """

    # What users share, as a table that adds up over shards. Each row starts with a model's sums.

    def totals(self) -> FloatArray:
        return np.zeros((0, (self.state.dim + 1) * (self.state.dim + 2) // 2))

    def set_totals(self, table: FloatArray) -> None:
        """Take these totals, and solve the shared models again."""

    def tidy_totals(self, table: FloatArray) -> FloatArray:
        """Remove the residue of a subtraction, where the result must be exactly zero."""
        return table

    def counts_in(self, others: FloatArray) -> bool:
        """Whether `others` are still in the totals. A kernel that sums afresh drops them."""
        return True
