"""The records of `kernels/effects/items.py`, on the Python side."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._memory import Slabs, attach, link, load_words, store_words
from dynucb.engine._model import Merge, Model
from dynucb.engine._shrinkage import Shrinkage, faded_since
from dynucb.engine._state import State
from dynucb.kernels.effects import items as kernel
from dynucb.kernels.jit.pointers import WORD
from dynucb.notices import warn
from dynucb.storage import Snapshot
from dynucb.validation import FloatArray, IntArray

_NAME, _WORDS, _SINGLE = "item_fit", np.arange(kernel.ITEM_WORDS), 1e38
#: An item's fields, each with its type, shape and range.
_FIELDS: dict[str, tuple[type, tuple[int, ...], float, float]] = {
    "total": (np.float64, (), -1e200, 1e200),
    "weight": (np.float64, (), 0, 1e200),
    "log_kept": (np.float32, (), -_SINGLE, 0),
    "born": (np.int32, (), -(2**31), 2**31 - 1),
    "errors": (np.float32, (kernel.MEMORIES,), -_SINGLE, _SINGLE),
    "spreads": (np.float32, (kernel.MEMORIES,), 0, _SINGLE),
}
_RECORD = np.dtype([(name, kind, shape) for name, (kind, shape, *_) in _FIELDS.items()])
_ROUNDING = 1e-9  # An item whose weight has grown by a smaller share has had no row.


class ItemEffects:
    """The memory behind the struct's field `items`."""

    def __init__(self, state: State) -> None:
        assert state.items is not None
        self._fields, self._index = state.fields, state.items
        self._struct = attach(state.fields, "items")
        self._table = Slabs(kernel.ITEMS_IN_RECORD * kernel.ITEM_WORDS)
        self.shrinkage = Shrinkage(self._struct, _NAME, kernel.FIRST_STRENGTH)
        link(self._struct, table=self._table)
        state.fields.of_items = self._struct.shrinkage

    @property
    def strength(self) -> float:
        return kernel.CAUTION * self.shrinkage.best

    def reserve(self, items: int) -> None:
        self._table.reserve(-(-items // kernel.ITEMS_IN_RECORD))

    def erase(self, slots: IntArray) -> None:
        self._write(slots, np.zeros(len(slots), _RECORD))

    def _starts(self, slots: IntArray) -> IntArray:
        records, places = np.divmod(slots, kernel.ITEMS_IN_RECORD)
        return np.asarray(self._table.starts(records) + places * (WORD * kernel.ITEM_WORDS))

    def _read(self, slots: IntArray) -> NDArray[Any]:
        return load_words(self._starts(slots), _WORDS, np.int64).view(_RECORD)[:, 0]

    def _write(self, slots: IntArray, records: NDArray[Any]) -> None:
        store_words(self._starts(slots), _WORDS, np.ascontiguousarray(records).view(np.int64))
        self._struct.size = max(self._struct.size, int(slots.max(initial=-1)) + 1)

    def blend(self, merge: Merge, model: Model) -> None:
        """Add what the other's items have learned since the base."""
        (other, base, *_), fading = merge, self.shrinkage.fading
        ids, (totals, weights, is_inherited) = other.header["item_ids"], _gain_since(other, base)
        kept = (weights > 0) | ~is_inherited
        old_removals = set(base.header["removed"] if base else ())  # Other may have undone them.
        gone = {item for item, _ in self._index.removed.items() - old_removals}
        if dropped := [item for item, k in zip(ids, kept, strict=True) if k and item in gone]:
            warn(f"dropped what other learned of the removed arm(s) {dropped!r:.200}")
            kept &= np.array([item not in gone for item in ids])
        slots = model.enrol_items([ids[i] for i in np.flatnonzero(kept)])

        records = self._read(slots)
        is_new = records["weight"] == 0
        records["born"][is_new] = self._fields.removals % 2**31
        # A change that the other has noticed makes the rows that both started from stale here too.
        noticed = other.arrays["item_log_kept"][kept] * (is_new | is_inherited[kept])
        lacking = np.minimum(noticed - records["log_kept"], 0.0)
        records["total"] = records["total"] * np.exp(lacking) + totals[kept] / fading.totals
        records["weight"] = records["weight"] * np.exp(lacking) + weights[kept] / fading.weights
        records["log_kept"] += lacking
        self._write(slots, records)
        self.shrinkage.blend(merge)

    def overwrite(self, snapshot: Snapshot, slots: IntArray) -> None:
        """Take a replica's evidence of some items. Their detectors of change stay as they are."""
        records, fading, (totals, weights) = (
            self._read(slots),
            self.shrinkage.fading,
            _sums_of(snapshot),
        )
        records["total"], records["weight"] = totals / fading.totals, weights / fading.weights
        for name in "log_kept", "born":
            records[name] = snapshot.arrays[f"item_{name}"]
        self._write(slots, records)

    def export(self, snapshot: Snapshot) -> None:
        records = self._read(snapshot.arrays["item_slots"])
        for name in _FIELDS:
            kind = np.int64 if name == "born" else np.float64
            snapshot.arrays[f"item_{name}"] = records[name].astype(kind)
        self.shrinkage.export(snapshot)

    def restore(self, snapshot: Snapshot) -> None:
        slots = snapshot.get("item_slots", "i", None)
        records = np.zeros(len(slots), _RECORD)
        for name, (_, shape, low, high) in _FIELDS.items():
            kind = "i" if name == "born" else "f"
            records[name] = snapshot.get(
                f"item_{name}", kind, len(slots), *shape, low=low, high=high
            )
        self._write(slots, records)
        self.shrinkage.restore(snapshot)


def _sums_of(snapshot: Snapshot) -> tuple[FloatArray, FloatArray]:
    fit, arrays = snapshot.header[_NAME], snapshot.arrays
    return fit["totals"] * arrays["item_total"], fit["weights"] * arrays["item_weight"]


def _gain_since(
    later: Snapshot, base: Snapshot | None
) -> tuple[FloatArray, FloatArray, NDArray[np.bool_]]:
    """Each item's total and weight, less what is left of the base's, and whether it is there."""
    totals, weights = _sums_of(later)
    if base is None or not base.header["item_ids"]:
        return totals, weights, np.zeros(len(totals), bool)
    position = {item: i for i, item in enumerate(base.header["item_ids"])}
    match = np.array([position.get(item, -1) for item in later.header["item_ids"]], np.int64)
    new, old = later.arrays, base.arrays
    is_same = (match >= 0) & (old["item_born"][match] == new["item_born"])
    left = is_same * np.exp(np.minimum(new["item_log_kept"] - old["item_log_kept"][match], 0.0))
    on_weights, on_totals = faded_since(later, base, _NAME)
    old_totals, old_weights = _sums_of(base)
    gained = weights - on_weights * left * old_weights[match]
    has_rows = gained > _ROUNDING * weights
    return has_rows * (totals - on_totals * left * old_totals[match]), has_rows * gained, is_same
