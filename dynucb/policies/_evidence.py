"""Owners and models as logical arrays: for saving, loading and merging."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._memory import address_of, load_words, store_words
from dynucb.kernels.drivers import upkeep
from dynucb.kernels.jit.pointers import WORD
from dynucb.kernels.linalg.layout import positions
from dynucb.kernels.state.owners import HEADER, Owner
from dynucb.policies._state import State
from dynucb.storage._archive import Snapshot, require
from dynucb.validation._arrays import FloatArray, IntArray

MAX_COUNT = 2**62
_PARTS = "weights", "diagonal", "lower", "sums"
#: An owner's fields, by their names in a saved file.
_FIELDS = {"n_rows": "n_rows", "paid": "rewarded", "home": "home", "born": "born"}


def export_models(state: State, starts: IntArray, snapshot: Snapshot, prefix: str) -> None:
    """Write out the models at `starts`, where 0 stands for none."""
    snapshot.arrays[f"{prefix}_has_model"] = starts != 0
    for part in _PARTS:
        words = positions(state.dim, part)
        snapshot.arrays[f"{prefix}_{part}"] = load_words(starts[starts != 0], words, np.float64)


def restore_models(state: State, count: int, snapshot: Snapshot, prefix: str) -> IntArray:
    """The reverse of `export_models`: new models, and their `count` addresses."""
    dim, has_model = state.dim, snapshot.get(f"{prefix}_has_model", "b", count)
    taken = np.zeros(has_model.sum(), np.int64)
    widths = dim, dim, dim * (dim - 1) // 2, (dim + 1) * (dim + 2) // 2
    parts = {
        part: snapshot.get(f"{prefix}_{part}", "f", len(taken), width)
        for part, width in zip(_PARTS, widths, strict=True)
    }
    require((parts["diagonal"] >= 0).all(), "a variance is negative")
    state.models.keep_spare(len(taken))
    upkeep.take_models(state.address, address_of(taken), len(taken))
    for part, values in parts.items():
        store_words(taken, positions(dim, part), values)
    upkeep.vet_models(address_of(taken), len(taken))
    starts = np.zeros(count, np.int64)
    starts[has_model] = taken
    return starts


def _places(counts: IntArray) -> IntArray:
    """0 to count - 1 for each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _held_starts(state: State, slots: IntArray, held: IntArray) -> IntArray:
    offsets = WORD * (HEADER + _places(held) * (state.dim + 1))
    return np.repeat(state.owners.starts(slots), held) + offsets


def export_owners(state: State, slots: IntArray, snapshot: Snapshot) -> None:
    """Write out the owners in `slots`."""
    for name, field in _FIELDS.items():
        snapshot.arrays[f"owner_{name}"] = state.owners.read(slots, Owner, field)
    models = state.owners.read(slots, Owner, "model")
    starts = _held_starts(state, slots, snapshot.arrays["owner_n_rows"] * (models == 0))
    snapshot.arrays["owner_rows"] = load_words(starts, np.arange(state.dim + 1), np.float64)
    export_models(state, models, snapshot, "owner")


def restore_owners(state: State, slots: IntArray, snapshot: Snapshot) -> None:
    """The reverse of `export_owners`, into slots that are still empty."""
    for name, field in _FIELDS.items():
        high = 1 if field == "rewarded" else MAX_COUNT
        values = snapshot.get(f"owner_{name}", "i", len(slots), low=0, high=high)
        state.owners.write(slots, Owner, field, values)
    models = restore_models(state, len(slots), snapshot, "owner")
    state.owners.write(slots, Owner, "model", models)
    held = state.owners.read(slots, Owner, "n_rows") * (models == 0)
    require((held <= state.struct.compact_rows).all(), "a model is missing")
    rows = snapshot.get("owner_rows", "f", int(held.sum()), state.dim + 1)
    store_words(_held_starts(state, slots, held), np.arange(state.dim + 1), rows)


class Gain(NamedTuple):
    """What the owners of one snapshot have learned since another."""

    n_rows: IntArray  # for each owner
    paid: IntArray
    as_sums: NDArray[np.bool_]  # whether her gain is a row of `sums`, and not some of `rows`
    sums: FloatArray
    rows: FloatArray

    def only(self, kept: NDArray[np.bool_]) -> "Gain":
        """The gain of some of the owners."""
        rows = self.rows[np.repeat(kept, self.n_rows * ~self.as_sums)]
        sums = self.sums[kept[self.as_sums]]
        return Gain(self.n_rows[kept], self.paid[kept], self.as_sums[kept], sums, rows)


def gain_since(later: Snapshot, base: Snapshot | None) -> Gain:
    """`later` less `base`, allowing for decay, and for owners who were erased and came back."""
    new = later.arrays
    n_rows, as_sums = new["owner_n_rows"], new["owner_has_model"]
    if base is None or not base.header["ids"]:
        return Gain(n_rows, new["owner_paid"], as_sums, new["owner_sums"], new["owner_rows"])

    old, index = base.arrays, {name: i for i, name in enumerate(base.header["ids"])}
    match = np.array([index.get(name, -1) for name in later.header["ids"]], np.int64)
    is_same = (match >= 0) & (old["owner_born"][match] == new["owner_born"])
    before = np.where(is_same, old["owner_n_rows"][match], 0)
    decay = later.header["log_decay"] - base.header["log_decay"]
    is_ancestor = decay <= 0 and (before <= n_rows).all()

    sums = new["owner_sums"].copy()
    sums[is_same[as_sums]] -= np.exp(min(decay, 0)) * _sums_of(old, match[as_sums & is_same])
    diagonal = np.cumsum(np.arange(1, new["owner_rows"].shape[1] + 1)) - 1
    if (
        not is_ancestor
        or (sums[:, diagonal] < -1e-6 * new["owner_sums"][:, diagonal] - 1e-200).any()
    ):
        raise ValueError("base holds evidence that other lacks, so other did not start from it")
    held = n_rows * ~as_sums
    rows = new["owner_rows"][_places(held) >= np.repeat(before, held)]
    return Gain(n_rows - before, new["owner_paid"], as_sums, sums, rows)


def _sums_of(arrays: dict[str, NDArray[Any]], owners: IntArray) -> FloatArray:
    """The sums of some owners of a snapshot, whether they have models or hold rows."""
    has_model, rows = arrays["owner_has_model"], arrays["owner_rows"]
    held, (i, j) = arrays["owner_n_rows"] * ~has_model, np.tril_indices(rows.shape[1])
    sums, modelled = np.zeros((len(owners), len(i))), has_model[owners]
    sums[modelled] = arrays["owner_sums"][(np.cumsum(has_model) - 1)[owners[modelled]]]
    first = (np.cumsum(held) - held)[owners]
    for place in range(held.max(initial=0)):
        holding = held[owners] > place
        row = rows[first[holding] + place]
        sums[holding] += row[:, i] * row[:, j]
    return sums


def absorb(state: State, slots: IntArray, gain: Gain) -> None:
    """Add a gain to the owners in `slots`. Clusters are left to the caller."""
    by_row, by_sums = np.repeat(slots, gain.n_rows * ~gain.as_sums), slots[gain.as_sums]
    # An owner who gains sums needs a model, however few rows they stand for.
    state.reserve_models(slots, gain.n_rows + gain.as_sums * (state.struct.compact_rows + 1))
    words = positions(state.dim, "sums")
    rows, sums = np.ascontiguousarray(gain.rows), np.ascontiguousarray(gain.sums)
    upkeep.absorb_rows(state.address, address_of(by_row), len(by_row), address_of(rows))
    upkeep.absorb_sums(
        state.address,
        address_of(by_sums),
        len(by_sums),
        address_of(sums),
        address_of(words),
        len(words),
    )
    n_rows, paid = (state.owners.read(by_sums, Owner, name) for name in ("n_rows", "rewarded"))
    state.owners.write(by_sums, Owner, "n_rows", n_rows + gain.n_rows[gain.as_sums])
    state.owners.write(by_sums, Owner, "rewarded", paid | gain.paid[gain.as_sums])
