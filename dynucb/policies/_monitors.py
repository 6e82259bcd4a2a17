"""The memory and the saved form of what AutoUCB notes: units, outliers, influence and change."""

import math
from typing import Any

import numpy as np

from dynucb.engine import Kernel, State, attach, whole_vectors
from dynucb.storage import Snapshot, require
from dynucb.validation import FloatArray, real_number

HUGE = 1e200
_KERNEL = Kernel("auto")
_STRUCTS = "tally", "jumps", "watch", "trial"
#: The ranges of saved numbers, by name. All others lie within `HUGE` of 0.
_RANGES = {
    **dict.fromkeys(["trust", "mass", "freshness", "credit", "is_partial"], (0.0, 1.0)),
    **dict.fromkeys(["count", "size", "weight", "rows", "variance", "forgotten"], (0.0, HUGE)),
    **dict.fromkeys(["power", "gain"], (1 / HUGE, HUGE)),
    "kept": (1 / HUGE, 1.0),
    "log_kept": (-HUGE, 0.0),
}


def export_numbers(struct: Any) -> dict[str, float]:
    return {name: getattr(struct, name) for name, *_ in struct._fields_}


def restore_numbers(struct: Any, numbers: dict[str, Any]) -> None:
    for name, *_ in struct._fields_:
        setattr(struct, name, real_number(name, numbers[name], *_RANGES.get(name, (-HUGE, HUGE))))


class Monitors:
    """All that format 2 added to AutoUCB. Unless it is restored, it changes no prediction."""

    def __init__(self, state: State, centres: int) -> None:
        self._state, self._fields, dim = state, state.fields, state.dim
        row = whole_vectors(dim + 1)
        self.structs = {name: attach(self._fields, name) for name in _STRUCTS}
        sizes = {"scales": dim, "units": dim, "entries": dim + 1, "column_squares": dim}
        self.arrays = {name: state.allocate(name, row)[:size] for name, size in sizes.items()}
        self.arrays["detectors"] = state.allocate("detectors", 2 * _KERNEL.DETECTOR_SIZE)
        self.arrays["scales"][:] = 1
        self._told: tuple[float, float] | None = None
        state.allocate("rough_scales", row)
        state.allocate("pulls", centres, row)

    def changes_noticed(self) -> list[str]:
        """Those since the last call."""
        watch = self.structs["watch"]
        before, self._told = self._told, (watch.log_kept, watch.log_gain)
        if before is None or before == self._told:
            return []
        kept, gain = (math.exp(new - old) for new, old in zip(self._told, before, strict=True))
        notes = [f"Rewards are now {float(f'{gain:.2g}'):,g} times their former size."] * (
            gain != 1
        )
        return notes + [f"Tastes changed, so older rows now count {kept:.0%} as much."] * (kept < 1)

    def erase_recent(self) -> None:
        """Drop all that tells of recent rewards and errors."""
        for name in "jumps", "trial":
            struct = self.structs[name]
            for field in export_numbers(struct):
                setattr(struct, field, 0.0)
        self.structs["watch"].mean = self.structs["watch"].variance = 0.0
        self.arrays["detectors"][:] = 0

    def erase_last_reward(self) -> None:
        self.structs["jumps"].last = self.structs["trial"].last = 0.0

    def fade(self, factor: float) -> None:
        self.arrays["entries"] *= factor

    def blend(self, other: Snapshot, share: float, mass: float) -> None:
        """Take so great a share of each column's density from `other`, for rows of this mass."""
        entries, mixed = self.arrays["entries"], np.zeros(self._state.dim + 1)
        for part, counts in (1 - share, entries), (share, other.arrays["entries"]):
            mixed += part * counts / counts[-1] if counts[-1] else 0
        entries[:] = mass * mixed / mixed[-1] if mixed[-1] else 0

    def export(self, snapshot: Snapshot) -> None:
        header = snapshot.header
        header |= {"excess": self._fields.excess, "usual_rows": self._fields.usual_rows}
        header |= {name: export_numbers(struct) for name, struct in self.structs.items()}
        snapshot.arrays |= {name: array.copy() for name, array in self.arrays.items()}

    def restore_settings(self, snapshot: Snapshot) -> None:
        """Take what a sweep goes by. The kernel's `restart` must follow."""
        header, arrays, dim = snapshot.header, self.arrays, self._state.dim
        if header["version"] > 1:
            low, high = _KERNEL.SCALES
            arrays["scales"][:] = snapshot.get("scales", "f", dim, low=low, high=high)
            arrays["units"][:] = snapshot.get("units", "f", dim, low=0)
            self._fields.excess = real_number("excess", header["excess"], -1)
            self._fields.usual_rows = real_number("usual_rows", header["usual_rows"], 0)
            restore_numbers(self.structs["jumps"], header["jumps"])

    def restore_progress(self, snapshot: Snapshot) -> None:
        """Take the rest, after `restart`."""
        if snapshot.header["version"] == 1:
            self.structs["tally"].is_partial = self._fields.cursor > 0
            return
        for name, struct in self.structs.items():
            restore_numbers(struct, snapshot.header[name])
        for name, low in ("entries", 0), ("column_squares", -HUGE), ("detectors", -HUGE):
            self.arrays[name][:] = snapshot.get(name, "f", len(self.arrays[name]), low=low)
        forgotten = self.structs["watch"].forgotten
        require(forgotten <= self._fields.n_updates + 1, "more rows are forgotten than learned")


def settled(snapshot: Snapshot, like: Snapshot) -> Snapshot:
    """A copy whose evidence has all that was due to it, and its rewards in the unit of `like`.

    What changes have made it forget counts as decay.
    """
    header, arrays = dict(snapshot.header), dict(snapshot.arrays)
    watch, slots, has_model = header["watch"], arrays["slots"], arrays["owner_has_model"]
    dim, is_due = arrays["centres"].shape[1], (header["cursor"] <= slots) & (slots < header["end"])
    factors: FloatArray = np.ones((len(slots), dim + 1))
    factors[is_due] = math.sqrt(watch["kept"])
    factors[is_due, -1] *= watch["gain"]
    factors[:, -1] *= math.exp(min(like.header["watch"]["log_gain"] - watch["log_gain"], 200))
    header["log_decay"] += watch["log_kept"]
    if (factors != 1).any():
        held = np.repeat(factors, arrays["owner_n_rows"] * ~has_model, axis=0)
        (i, j), modelled = np.tril_indices(dim + 1), factors[has_model]
        arrays["owner_rows"] = arrays["owner_rows"] * held
        arrays["owner_sums"] = arrays["owner_sums"] * modelled[:, i] * modelled[:, j]
    return Snapshot(header, arrays)
