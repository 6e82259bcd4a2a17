"""The clusters of `AutoUCB` and its learned settings, on the Python side."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dynucb.engine import (
    Kernel,
    Merge,
    Model,
    Pooling,
    Regressions,
    State,
    attach,
    link,
    uninterrupted,
    whole_vectors,
)
from dynucb.policies._monitors import HUGE, Monitors, export_numbers, restore_numbers, settled
from dynucb.storage import Snapshot, require
from dynucb.validation import (
    FloatArray,
    Id,
    IntArray,
    real_number,
    whole_number,
)

_KERNEL = Kernel("auto")
FIRST_RIDGE: float = _KERNEL.FIRST_RIDGE
FEW_USERS = 1000  # Among no more, one user matters enough to refit at once when she is forgotten.


class Mixture(Model):
    alpha_has_units = False

    def __init__(self, state: State, adapt: bool) -> None:
        super().__init__(state)
        self._fields, dim, room = state.fields, state.dim, _KERNEL.MOST_CLUSTERS + 1
        self._fields.margin, self.pooling = 2 * room, Pooling(state, _KERNEL.SHARED_RIDGE)
        self.fit = attach(self._fields, "fit", mass=1.0, freshness=1.0, length=1.0, power=1.0)
        self._centres = state.allocate("centres", room, dim)
        self._sizes = state.allocate("sizes", room)
        state.allocate("squares", room)
        attach(self._fields, "nobody")
        names = "messages", "scatters"  # Each list of models ends in a 0.
        self.tallies = {name: Regressions.listed(state, name, room + 1) for name in names}
        link(state.add_scores("probe", room).struct, features=self._centres)
        own = state.blank(state.ridge)
        state.add_scratch(shares=room, fits=room, centre=whole_vectors(dim + 1), own=len(own))
        state.scratch["own"][:] = own
        self._fields.adapts, self.monitors = adapt, Monitors(state, room)
        self._restart(state.ridge)

    def settings(self) -> dict[str, Any]:
        return {"adapt": bool(self._fields.adapts)}

    def membership(self, user: Id) -> FloatArray:
        if not self.fit.trust:
            return np.ones(1)
        with uninterrupted():
            _KERNEL.find_shares(self.state, self.state.index.find(user))
            return np.array(self.state.scratch["shares"][1 : self._fields.count + 1])

    def _restart(self, ridge: float) -> None:
        """Start a sweep from the centres as they are."""
        self.make_room(1)
        _KERNEL.restart(self.state, ridge)

    def _refit(self) -> None:
        self.make_room(1)
        self.settle()
        _KERNEL.refit(self.state)

    def restart(self) -> None:
        """Start a sweep of all users, such as those who have just been adopted."""
        self._fields.n_slots = self.state.index.n_slots
        self._restart(self.state.present_ridge)

    def withdraw(self, name: Id, slot: int) -> None:
        self._fields.met = -1
        if slot >= 0 and self._fields.n_slots <= FEW_USERS:
            self.state.erase_owner(slot)
            self.fit.length = self.fit.power = 1.0  # If no other rows have a scale, hers must go.
            self._refit()
            self.monitors.erase_recent()
        elif slot >= 0:
            self.monitors.erase_last_reward()

    def fade(self, factor: float) -> None:
        self.fit.mass *= factor
        self.fit.freshness *= factor
        self.monitors.fade(factor)

    def changes_noticed(self, arms: Sequence[Id]) -> Sequence[str]:
        return self.monitors.changes_noticed()

    def settle(self) -> None:
        _KERNEL.settle(self.state)

    def comparable(self, snapshot: Snapshot, like: Snapshot) -> Snapshot:
        return settled(snapshot, like)

    def rebuild(self) -> None:
        self._fields.n_slots = self.state.index.n_slots
        self._refit()

    def blend(self, merge: Merge) -> None:
        """Refit from the settings of whichever has seen most of the rows."""
        other = merge.other
        share = min(other.header["n_updates"] / max(self._fields.n_updates, 1), 1.0)
        fit, theirs = self.fit, other.header["fit"]
        gained = share * theirs["mass"]
        mass, freshness = (1 - share) * fit.mass + gained, fit.freshness
        if gained:
            freshness += gained / mass * (theirs["freshness"] - freshness)
        if share > 0.5:
            self.restore_fit(other)
        fit.mass, fit.freshness = mass, min(freshness, 1.0)
        self.monitors.blend(other, share, mass * self._fields.n_updates)

    def export(self, snapshot: Snapshot) -> None:
        self.export_fit(snapshot)
        for part in "weights", "diagonal", "lower":  # They are out of date, and never read.
            snapshot.arrays[f"owner_{part}"][:] = 0

    def export_fit(self, snapshot: Snapshot) -> None:
        """The settings as learned, and the sweep in progress."""
        fields, count = self._fields, self._fields.count + 1
        self.pooling.export(snapshot)
        snapshot.header |= {name: getattr(fields, name) for name in ("noise", "cursor", "end")}
        snapshot.header |= {"pooling": self.state.present_ridge, "swept_slots": fields.n_slots}
        snapshot.header["fit"] = export_numbers(self.fit)
        snapshot.header["version"] = 2
        self.monitors.export(snapshot)
        arrays = snapshot.arrays
        arrays |= {"centres": self._centres[:count].copy(), "sizes": self._sizes[:count].copy()}
        arrays |= {name: models[:count].read("sums") for name, models in self.tallies.items()}

    def restore_fit(self, snapshot: Snapshot) -> None:
        """Take the settings, and start a sweep under them."""
        header, centres = snapshot.header, snapshot.get("centres", "f", None, self.state.dim)
        count = len(centres)
        require(count == 1 or 3 <= count <= len(self._centres), f"there are {count} centres")
        self._centres[:count] = centres
        self._sizes[:count] = snapshot.get("sizes", "f", count, low=0)
        require(self._sizes[1:count].all(), "a cluster is empty")
        self._fields.count = count - 1
        self._fields.noise = real_number("noise", header["noise"], 1 / HUGE, HUGE)
        self.monitors.restore_settings(snapshot)
        self._restart(real_number("pooling", header["pooling"], 1 / HUGE, HUGE))
        restore_numbers(self.fit, header["fit"])
        real_number("length", self.fit.length, 1 / HUGE, HUGE)
        require(count > 1 or not self.fit.trust, "there is trust in no clusters")

    def restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        fields, header = self._fields, snapshot.header
        self.pooling.restore(snapshot)
        self.restore_fit(snapshot)
        fields.n_slots = whole_number(
            "swept_slots", header["swept_slots"], 0, self.state.index.n_slots
        )
        fields.end = whole_number("end", header["end"], 0, fields.n_slots)
        fields.cursor = whole_number("cursor", header["cursor"], 0, fields.end)
        count, width = fields.count + 1, snapshot.arrays["shared_sums"].shape[1]
        for name, models in self.tallies.items():
            models[:count].write("sums", snapshot.get(name, "f", count, width))
        self.monitors.restore_progress(snapshot)
