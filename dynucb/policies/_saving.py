"""A policy as a snapshot, and so as a file, a pickle or a copy."""

import dataclasses
import os
from typing import Any, Self

import numpy as np

from dynucb.explorers._explorers import EXPLORERS
from dynucb.kernels.state.policy import LARGEST
from dynucb.policies._evidence import MAX_COUNT, export_owners, restore_owners
from dynucb.policies._foundation import Foundation
from dynucb.storage import _archive
from dynucb.storage._archive import Snapshot, require
from dynucb.validation._ids import as_distinct_ids, as_id
from dynucb.validation._settings import real_number, whole_number

_WORDS = -(2**63), 2**63 - 1


class Saving(Foundation):
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the exact state to one file, for `dynucb.load`.

        The file is replaced in one step, so a crash or a full disk leaves the previous one whole.
        Other threads wait while the state is copied, but not while it is written.

        Examples
        --------
        >>> import dynucb
        >>> dynucb.DynUCB(25, alpha=0.3).save("policy.npz")
        >>> dynucb.load("policy.npz")
        DynUCB(n_features=25, alpha=0.3)
        """
        with self._saving:  # Two saves must reach the file in the order of their snapshots.
            _archive.write(path, self._snapshot())

    def _snapshot(self) -> Snapshot:
        with self._lock:
            state, (ids, slots) = self._state, self._owners.entries()
            settings, explore = self._settings(), self.explore
            if explore is not None:
                kind = next(kind for kind in EXPLORERS if isinstance(explore, kind))
                settings["explore"] = {"kind": kind.__name__} | dataclasses.asdict(explore)
            header = {
                "version": _archive.VERSION,
                "policy": self._kind().__name__,
                "settings": settings,
                "n_updates": state.struct.n_updates,
                "random": state.random.state,
                "salt": self._salt,
                "log_decay": self._log_decay,
                "warned_of_scale": state.struct.limit == LARGEST,
                "columns": self._columns,
                "ids": ids,
                "removals": state.struct.removals,
                "removed": list(self._lineup.removed.items()),
            }
            order = {
                "slots": np.array(slots, np.int64),
                "free": np.array(self._owners.free, np.int64),
            }
            snapshot = Snapshot(header, order)
            export_owners(state, order["slots"], snapshot)
            state.exploration.export(snapshot)
            self._export(snapshot)
            return snapshot

    @classmethod
    def _blank(cls, settings: dict[str, Any], snapshot: Snapshot) -> Self:
        """A new policy with a snapshot's settings."""
        return cls(**settings)

    @classmethod
    def _from_snapshot(cls, snapshot: Snapshot) -> Self:
        """Nothing in the snapshot is believed before it has been checked."""
        header, settings = snapshot.header, dict(snapshot.header["settings"])
        if settings["explore"] is not None:
            fields = dict(settings["explore"])
            kind = {kind.__name__: kind for kind in EXPLORERS}[fields.pop("kind")]
            settings["explore"] = kind(**fields)
        snapshot.get("owner_weights", "f", None, settings["n_features"])
        self = cls._blank(settings, snapshot)
        state = self._state

        state.struct.n_updates = whole_number("n_updates", header["n_updates"], 0, MAX_COUNT)
        state.struct.removals = whole_number("removals", header["removals"], 0, MAX_COUNT)
        state.random.state = whole_number("random", header["random"], *_WORDS)
        self._salt = whole_number("salt", header["salt"], *_WORDS)
        self._log_decay = real_number("log_decay", header["log_decay"], high=0)
        if header["warned_of_scale"]:
            state.struct.limit = LARGEST
        if header["columns"] is not None:
            self._columns = tuple(map(str, header["columns"]))
            named = len(self._columns) == len(set(self._columns)) == self._n_features
            require(named, "the columns do not match the features")
        state.exploration.restore(snapshot)

        ids = as_distinct_ids("ids", header["ids"])
        slots, free = snapshot.get("slots", "i", len(ids)), snapshot.get("free", "i", None)
        used = np.sort(np.concatenate([slots, free]))
        require(np.array_equal(used, np.arange(len(used))), "slots are missing or repeated")
        require(self._per or (ids == [0] and len(used) == 1), "a shared model has one owner")
        self._owners.reset(len(used), free.tolist())
        self._reserve_owners(len(used))
        state.owners.table.used = len(used)
        for name, slot in zip(ids, slots.tolist(), strict=True):
            self._bind(name, slot)
        for arm, removals in header["removed"]:
            self._lineup.note_removed(as_id("arm", arm), whole_number("removals", removals))
        restore_owners(state, slots, snapshot)
        self._restore(snapshot, slots)
        return self
