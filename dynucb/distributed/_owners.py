"""Users or arms, moved from one policy to another with all their evidence."""

from collections.abc import Iterator

import numpy as np

from dynucb.distributed._routing import groups, shards_of
from dynucb.kernels.state.owners import Owner
from dynucb.policies._evidence import export_owners, restore_owners
from dynucb.policies._policy import Policy
from dynucb.storage._archive import Snapshot
from dynucb.validation._arrays import IntArray
from dynucb.validation._ids import Id


def emptied(policy: Policy) -> Policy:
    """A policy without evidence, which is otherwise the same: in its hash and its draws too."""
    blank, explorer = policy._kind()(**policy.get_params()), Snapshot()
    blank._salt, blank._columns, blank._log_decay = policy._salt, policy._columns, policy._log_decay
    blank._state.random.state = policy._state.random.state
    policy._state.exploration.export(explorer)
    blank._state.exploration.restore(explorer)
    if policy._per == "arm":
        blank._copy_arms(policy)
    return blank


def split(policy: Policy, n_parts: int, only: int | None = None) -> Iterator[tuple[int, Snapshot]]:
    """The owners who have rows, by shard. Empty parts are left out."""
    ids, listed = policy._owners.entries()
    slots = np.array(listed, np.int64)
    learned = np.flatnonzero(policy._state.owners.read(slots, Owner, "n_rows"))
    for shard, places in groups(shards_of(ids, n_parts)[learned]):
        if only in (None, shard):
            chosen = learned[places]
            yield shard, _part(policy, [ids[i] for i in chosen.tolist()], slots[chosen])


def _part(policy: Policy, ids: list[Id], slots: IntArray) -> Snapshot:
    part = Snapshot({"ids": ids})
    export_owners(policy._state, slots, part)
    return part


def adopt(policy: Policy, part: Snapshot) -> None:
    """Take in owners who have no rows here. The caller then rebuilds what they share."""
    restore_owners(policy._state, np.array(policy._enrol(part.header["ids"]), np.int64), part)
