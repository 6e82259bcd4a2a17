"""The learned shrinkage and the fading that item effects and friends each have."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dynucb.engine._memory import attach, link
from dynucb.engine._model import Merge
from dynucb.kernels.effects.fading import WIDEST
from dynucb.kernels.effects.shrinkage import GRID, MEMORY, STRENGTHS
from dynucb.storage import Snapshot
from dynucb.validation import real_number, whole_number

_FADING_RANGES = {
    "weights": (1 / WIDEST, 1.0),
    "totals": (1 / WIDEST, WIDEST),
    "log_kept": (-1e300, 0.0),
    "log_gain": (-1e300, 1e300),
}


class Shrinkage:
    """The memory behind a struct's fields `shrinkage` and `fading`. It is saved under `name`."""

    def __init__(self, holder: Any, name: str, first: float) -> None:
        self._name, self._losses = name, np.zeros(GRID)
        self._struct = attach(holder, "shrinkage", best=STRENGTHS.index(first))
        link(self._struct, strengths=np.array(STRENGTHS), losses=self._losses)
        self.fading = attach(holder, "fading", weights=1.0, totals=1.0)

    @property
    def best(self) -> float:
        """The strength that has predicted best."""
        return float(STRENGTHS[self._struct.best])

    def blend(self, merge: Merge) -> None:
        """Add the other's losses, as far as they come from rows that `base` lacks."""
        (other, base, *_), struct = merge, self._struct
        if self._name not in other.header:
            return
        shared = base.header["n_updates"] if base is not None else 0
        share = 1 - shared / max(other.header["n_updates"], 1)
        self._losses += share * other.arrays[f"{self._name}_losses"]
        struct.trials = min(struct.trials + share * other.header[self._name]["trials"], MEMORY)
        self._pick_best()

    def average(self, snapshots: Sequence[Snapshot], weights: Sequence[float]) -> None:
        """Go on from the mean of replicas' losses. Their scale does not matter to which is best."""
        numbers, name = [each.header[self._name] for each in snapshots], f"{self._name}_losses"
        self._losses[:] = np.average([each.arrays[name] for each in snapshots], 0, weights)
        self._struct.trials = min(np.average([n["trials"] for n in numbers], 0, weights), MEMORY)
        self._struct.best = numbers[-1]["best"]
        self._pick_best()

    def _pick_best(self) -> None:
        if self._losses.min() < self._losses[self._struct.best]:
            self._struct.best = self._losses.argmin()

    def export(self, snapshot: Snapshot) -> None:
        numbers = {"trials": self._struct.trials, "best": self._struct.best}
        numbers |= {field: getattr(self.fading, field) for field in _FADING_RANGES}
        snapshot.header[self._name] = numbers
        snapshot.arrays[f"{self._name}_losses"] = self._losses.copy()

    def restore(self, snapshot: Snapshot) -> None:
        numbers, struct = snapshot.header[self._name], self._struct
        self._losses[:] = snapshot.get(f"{self._name}_losses", "f", GRID, low=-1e300, high=1e300)
        struct.trials = real_number("trials", numbers["trials"], 0, MEMORY)
        struct.best = whole_number("best", numbers["best"], 0, GRID - 1)
        for field, (low, high) in _FADING_RANGES.items():
            setattr(self.fading, field, real_number(field, numbers[field], low, high))


def faded_since(later: Snapshot, base: Snapshot, name: str) -> tuple[float, float]:
    """What sums of weights, and of weights times rewards, have been multiplied by since `base`."""
    now, then = later.header[name], base.header[name]
    log_kept = min(now["log_kept"] - then["log_kept"], 0.0)
    return math.exp(log_kept), math.exp(min(log_kept + now["log_gain"] - then["log_gain"], 300.0))
