"""The methods that change evidence without learning a row."""

import math
from typing import Self

import numpy as np

from dynucb.engine._interrupts import uninterrupted
from dynucb.kernels.drivers import upkeep
from dynucb.notices._warnings import warn
from dynucb.policies._evidence import absorb, gain_since
from dynucb.policies._saving import Saving
from dynucb.storage._archive import Snapshot
from dynucb.validation._ids import Id, IdLike, as_id
from dynucb.validation._settings import real_number


class Upkeep(Saving):
    @property
    def arms(self) -> list[Id]:
        """The known arms, in the order of their arrival. Empty unless the policy is per arm."""
        with self._lock:
            return list(self._lineup.ids) if self._per == "arm" else []

    def add_arm(self, arm: IdLike) -> None:
        """Make an arm eligible by default, starting from the prior. A known arm stays as it is.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> policy = LinUCB(2, per="arm", arms=["p"])
        >>> policy.add_arm("q")
        >>> policy.arms
        ['p', 'q']
        """
        with self._lock:
            self._require("arm", "add_arm")
            self._enrol([as_id("arm", arm)])

    def remove_arm(self, arm: IdLike) -> None:
        """Erase an arm's model. A late reward for it is dropped, with a warning.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> policy = LinUCB(2, per="arm", arms=["p", "q"])
        >>> policy.remove_arm("p")
        >>> policy.arms
        ['q']
        """
        with self._lock, uninterrupted():
            self._require("arm", "remove_arm")
            name = as_id("arm", arm)
            if self._owners.find(name) < 0:
                raise ValueError(f"this policy has no arm {name!r}")
            self._erase(name)
            self._state.struct.removals += 1
            self._lineup.note_removed(name, self._state.struct.removals)

    def forget(self, user: IdLike) -> None:
        """Erase a user: her id, her rows, and her part in any cluster. A stranger is no error.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> policy = LinUCB(1, per="user").learn([[1.0]], [1.0], users=["ann"])
        >>> policy.forget("ann")
        >>> policy.predict([[1.0]], user="ann").mean
        array([0.])
        """
        with self._lock, uninterrupted():
            self._require("user", "forget")
            self._erase(as_id("user", user))

    def decay(self, factor: float) -> None:
        """Multiply all evidence by `factor`, above 0 and at most 1, so that old rows count less.

        The ridge stays, so models move toward the prior and never past it. The cost is that of
        solving every model afresh: call it daily or hourly, not after each row.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> policy = LinUCB(1).learn([[1.0]], [1.0], weights=[3.0])
        >>> policy.decay(0.5)
        >>> policy.predict([[1.0]]).mean
        array([0.6])
        """
        factor = real_number("factor", factor, 0, 1)
        if factor == 0:
            raise ValueError("factor must be above 0. To start again, make a new policy.")
        if factor < 1:
            with self._lock, uninterrupted():
                upkeep.decay_owners(self._state.address, factor)
                self._log_decay += math.log(factor)
                self._fade(factor)
                self._rebuild()

    def merge(self, other: Self, *, base: Self | None = None) -> Self:
        """Add the evidence of a policy that learned from other traffic. `other` is not changed.

        Parameters
        ----------
        other : a policy of the same class, `n_features` and `ridge`
        base : policy, optional
            A checkpoint that both started from. Its evidence is counted once.

        Returns
        -------
        This policy.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> east, west = LinUCB(1).learn([[1.0]], [1.0]), LinUCB(1).learn([[1.0]], [2.0])
        >>> east.merge(west).predict([[1.0]]).mean
        array([1.])
        """
        if other is self:
            raise ValueError("a policy cannot be merged with itself: its rows would count twice")
        theirs = self._snapshot_of("other", other)
        start = None if base is None else self._snapshot_of("base", base)
        gain, ids = gain_since(theirs, start), theirs.header["ids"]
        gained = theirs.header["n_updates"] - (start.header["n_updates"] if start else 0)
        if gained < 0:
            raise ValueError(
                "base has learned more rows than other, so other did not start from it"
            )
        inherited = set(start.header["ids"] if start else ())
        old_removals = set(start.header["removed"] if start else ())  # Other may have undone them.
        kept = (gain.n_rows > 0) | np.array([name not in inherited for name in ids], bool)
        with self._lock, uninterrupted():
            gone = {arm for arm, _ in self._lineup.removed.items() - old_removals}
            if dropped := [n for n, k in zip(ids, kept, strict=True) if k and n in gone]:
                warn(f"dropped what other learned of the removed arm(s) {dropped!r:.200}")
                kept &= np.array([name not in gone for name in ids])
            is_new = self._find_all(ids) < 0
            self._enrol([ids[i] for i in np.flatnonzero(kept)])
            slots = self._find_all(ids)
            try:
                absorb(self._state, slots[kept], gain.only(kept))
                self._state.struct.n_updates += gained
                self._columns = self._columns or theirs.header["columns"]
            finally:
                self._blend(theirs, slots, is_new & kept)
                self._rebuild()
        return self

    def _snapshot_of(self, name: str, policy: object) -> Snapshot:
        """A snapshot of a policy whose evidence can be added to this one's."""
        if not isinstance(policy, Saving) or policy._state.model is not self._state.model:
            raise ValueError(f"{name} must be a policy like {self!r}, but it is {policy!r:.200}")
        mine, theirs = self.get_params(), policy.get_params()
        for setting in "n_features", "ridge", "per", "n_clusters":
            if mine.get(setting) != theirs.get(setting) and setting in mine.keys() & theirs.keys():
                raise ValueError(
                    f"{name} has {setting}={theirs[setting]!r}, "
                    f"but this policy has {setting}={mine[setting]!r}"
                )
        if self._columns and policy._columns not in (None, self._columns):
            raise ValueError(
                f"{name} learned the columns {policy._columns}, but this policy {self._columns}"
            )
        return policy._snapshot()

    def _erase(self, name: Id) -> None:
        slot = self._owners.find(name)
        self._withdraw(name, slot)
        if slot >= 0:
            upkeep.erase_owner(self._state.address, slot)
            self._owners.remove(name)

    def _require(self, per: str, method: str) -> None:
        if self._per != per:
            raise ValueError(
                f"{method} needs a policy that keeps its rows by {per}, and {self!r} does not"
            )
