"""What owners have learned between two snapshots, and how it is added to another policy's."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._memory import address_of
from dynucb.engine._owners import places_within
from dynucb.engine._regressions import squares_among_sums
from dynucb.engine._state import State
from dynucb.kernels.drivers import upkeep
from dynucb.kernels.linalg.layout import positions
from dynucb.storage import Snapshot
from dynucb.validation import FloatArray, IntArray


class Gain(NamedTuple):
    """What the owners of one snapshot have learned since another."""

    n_rows: IntArray  # for each owner
    rewarded: IntArray
    as_sums: NDArray[np.bool_]  # whether her gain is a row of `sums`, and not some of `rows`
    sums: FloatArray
    rows: FloatArray

    def only(self, kept: NDArray[np.bool_]) -> "Gain":
        """The gain of some of the owners."""
        rows = self.rows[np.repeat(kept, self.n_rows * ~self.as_sums)]
        sums = self.sums[kept[self.as_sums]]
        return Gain(self.n_rows[kept], self.rewarded[kept], self.as_sums[kept], sums, rows)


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
    diagonal = squares_among_sums(new["owner_rows"].shape[1] - 1)
    if (
        not is_ancestor
        or (sums[:, diagonal] < -1e-6 * new["owner_sums"][:, diagonal] - 1e-200).any()
    ):
        raise ValueError("base holds evidence that other lacks, so other did not start from it")
    held = n_rows * ~as_sums
    rows = new["owner_rows"][places_within(held) >= np.repeat(before, held)]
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
    state.reserve_models(slots, gain.n_rows + gain.as_sums * (state.index.compact_rows + 1))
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
    n_rows, rewarded = (state.read_owners(by_sums, name) for name in ("n_rows", "rewarded"))
    state.write_owners(by_sums, "n_rows", n_rows + gain.n_rows[gain.as_sums])
    state.write_owners(by_sums, "rewarded", rewarded | gain.rewarded[gain.as_sums])
