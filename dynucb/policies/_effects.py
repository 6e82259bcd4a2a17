"""The model of `AutoUCB`: its mixture, with item effects and friends if it has them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dynucb.engine import ItemEffects, Kernel, Leaning, Merge, State
from dynucb.policies._mixture import FEW_USERS, Mixture
from dynucb.storage import Snapshot
from dynucb.validation import Id, IntArray, Pairs

KERNEL, _PLAIN = Kernel("effects"), Kernel("auto")
_PASSES = 2  # over all users when they publish afresh, so that friends of friends are heard


class Extended(Mixture):
    """With neither, it runs the mixture's own kernel."""

    def __init__(self, state: State, adapt: bool) -> None:
        self.effects = None if state.items is None else ItemEffects(state)
        self.leaning: Leaning | None = None
        super().__init__(state, adapt)
        state.use_routines(state.kernel if self.effects else _PLAIN)

    def settings(self) -> dict[str, Any]:
        pairs = self.leaning.pairs() if self.leaning else ()
        own = {"item_effects": self.effects is not None, "friends": pairs if len(pairs) else None}
        return super().settings() | own

    # Friends.

    def add_friends(self, pairs: Pairs) -> None:
        if pairs.users:
            self._publish(self._with_leaning().add(pairs))

    def _with_leaning(self) -> Leaning:
        if self.leaning is None:
            self.state.add_scratch(friends_pull=len(self.state.scratch["row"]))
            self.leaning, self.state.fields.places_strangers = Leaning(self.state), True
            self.state.use_routines(self.state.kernel)
        return self.leaning

    def _publish(self, slots: IntArray, passes: int = 1) -> None:
        if len(slots):
            KERNEL.republish(self.state, np.tile(slots, passes), passes * len(slots))

    def stranger_code(self, user: Id) -> int:
        return self.leaning.find(user) + 1 if self.leaning else 0

    def reserve(self, owners: int) -> None:
        super().reserve(owners)
        if self.leaning:
            self.leaning.reserve(owners)

    @property
    def admits_plainly(self) -> bool:
        return self.leaning is None

    def admit(self, newcomers: Sequence[Id], born: int) -> list[int]:
        if self.leaning:
            self.leaning.warn_of_clashes(newcomers)
        slots = super().admit(newcomers, born)
        if self.leaning:
            self.leaning.seat(newcomers, slots)
        return slots

    def withdraw(self, name: Id, slot: int) -> None:
        """Among few users, all publish afresh, as what they published holds some of her taste."""
        super().withdraw(name, slot)
        if self.leaning:
            self.leaning.remove(name, slot)
            if slot >= 0 and self.state.fields.n_slots <= FEW_USERS:
                slots = self.leaning.slots()
                KERNEL.silence(self.state, slots, len(slots))
                self._publish(slots, _PASSES)

    # Items.

    def reserve_items(self, items: int) -> None:
        assert self.effects
        self.effects.reserve(items)

    def erase_item(self, slot: int) -> None:
        assert self.effects
        self.effects.erase(np.array([slot]))

    # Both.

    def fade(self, factor: float) -> None:
        super().fade(factor)
        self.fade_effects(factor, 1.0)

    def fade_effects(self, kept: float, gain: float) -> None:
        """Keep a share of all evidence but the users', and multiply its rewards by `gain`."""
        if self.effects or self.leaning:
            KERNEL.decay(self.state, kept, gain)

    def blend(self, merge: Merge) -> None:
        super().blend(merge)
        if self.effects:
            self.effects.blend(merge, self)
        if merge.other.header.get("friend_ids"):
            self._with_leaning().blend(merge)

    def rebuild(self) -> None:
        super().rebuild()
        if self.leaning:
            self._publish(self.leaning.slots(), _PASSES)

    def export(self, snapshot: Snapshot) -> None:
        super().export(snapshot)
        snapshot.header["settings"]["friends"] = None
        for part in self.effects, self.leaning:
            if part:
                part.export(snapshot)

    def restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        super().restore(snapshot, slots)
        if self.effects:
            self.effects.restore(snapshot)
        if "friend_ids" in snapshot.header:
            self._with_leaning().restore(snapshot, slots)
