"""The attention of `kernels/effects/positions.py`, on the Python side."""

from collections.abc import Sequence

import numpy as np

from dynucb.engine._memory import attach, link
from dynucb.engine._model import Merge
from dynucb.engine._shrinkage import faded_since
from dynucb.engine._state import State
from dynucb.kernels.effects.positions import GROUPS, LEARNED, LEAST, PRIOR_RATIO
from dynucb.storage import Snapshot
from dynucb.validation import FloatArray, flag, whole_number


class Positions:
    """The memory behind the struct's field `positions`."""

    def __init__(self, state: State, bias: str | Sequence[float] | None) -> None:
        self._struct, self.setting = attach(state.fields, "positions"), bias
        shapes = {"earned": (GROUPS, LEARNED), "expected": (GROUPS, LEARNED), "totals": (3,)}
        self._sums = {name: np.zeros(shape) for name, shape in shapes.items()}
        is_given = bias is not None and not isinstance(bias, str)
        self.attention = np.array(bias, float) if is_given else np.ones(LEARNED)
        self._struct.count = len(self.attention)
        link(self._struct, attention=self.attention, **self._sums)
        if bias == "learn":
            self._start_learning()

    def expect_positions(self) -> None:
        """A log has them. Unless their bias was given, it is learned from now on."""
        if self.setting is None and not self._struct.learns:
            self._start_learning()

    def _start_learning(self) -> None:
        self.attention[:] = np.maximum(PRIOR_RATIO ** np.arange(LEARNED), LEAST)
        self._struct.learns = True

    def blend(self, merge: Merge) -> None:
        """Add the other's table, less the base's. Their groups need not hold the same items."""
        other, base, *_ = merge
        if other.header["learns_positions"]:
            self.expect_positions()
        if not self._struct.learns:
            return
        kept, paid = faded_since(other, base, "item_fit") if base else (0.0, 0.0)
        known = self._sums["totals"][0]
        for name, sums in self._sums.items():
            gained = _padded(other.arrays[f"position_{name}"])
            if base and kept:
                factors = [kept, paid, paid * paid / kept] if name == "totals" else paid
                gained = gained - np.multiply(factors, _padded(base.arrays[f"position_{name}"]))
            sums += np.maximum(gained, 0)
        self._struct.used = max(self._struct.used, other.arrays["position_earned"].shape[1])
        if self._sums["totals"][0] > 2 * known:
            self.attention[:] = other.arrays["attention"]

    def export(self, snapshot: Snapshot) -> None:
        snapshot.header["learns_positions"] = bool(self._struct.learns)
        snapshot.arrays["attention"] = self.attention.copy()
        for name, sums in self._used().items():
            snapshot.arrays[f"position_{name}"] = sums.copy()

    def restore(self, snapshot: Snapshot) -> None:
        if flag("learns_positions", snapshot.header["learns_positions"]):
            self.expect_positions()
        if self._struct.learns:
            self.attention[:] = snapshot.get("attention", "f", LEARNED, low=LEAST, high=1)
        used = snapshot.get("position_earned", "f", GROUPS, None).shape[1]
        self._struct.used = whole_number("the positions' number", used, 0, LEARNED)
        for name, sums in self._used().items():
            sums[:] = snapshot.get(f"position_{name}", "f", *sums.shape, low=0)

    def _used(self) -> dict[str, FloatArray]:
        """The sums, without the columns of positions that have had no row."""
        used = self._struct.used
        return {
            name: each[:, :used] if each.ndim > 1 else each for name, each in self._sums.items()
        }


def _padded(sums: FloatArray) -> FloatArray:
    return np.pad(sums, [(0, 0), (0, LEARNED - sums.shape[1])]) if sums.ndim > 1 else sums
