"""The memory of `kernels/catalog/`, on the Python side."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._memory import Slabs, address_of, aligned_zeros, attach, link
from dynucb.engine._state import State
from dynucb.kernels.catalog import compact, novelty, sparse
from dynucb.kernels.catalog.lanes import BLOCK
from dynucb.kernels.jit.pointers import WORD
from dynucb.storage import Snapshot
from dynucb.validation import FloatArray, IntArray, real_number

_MASKS = "present", "learned", "novel", "seen"
_LONGEST = 1000.0  # No projection gives a larger feature.
_TOP = 127 * 256  # the level of an item's largest feature
_RAISE = 1.001  # for the roundings in a leverage
_UNSEEN = 1e-5  # of the largest variance: that of a direction in which the sample has no item
PIECE = 4096  # items that are worked on together


class CompactCatalog:
    """Each item's features and novelty, by its slot. Growing moves nothing but the masks."""

    def __init__(self, state: State) -> None:
        self.width, self.struct = state.dim - 1, attach(state.fields, "catalog")
        self.struct.width, self._novelty = self.width, attach(state.fields, "novelty")
        codes = self.width + self.width % 2
        sizes = {"rows": 2 * self.width, "blocks": codes + 8, "extras": 16}  # bytes an item
        self._tables = {name: Slabs(BLOCK * size // WORD) for name, size in sizes.items()}
        link(self.struct, **self._tables)
        self._masks = {name: np.zeros(0, np.int64) for name in _MASKS}
        self._inverse, self._factored = np.eye(state.dim), 0  # of the factors; and their items
        link(self.struct, factors=np.eye(state.dim))
        self.reserve(1)

    def reserve(self, items: int) -> None:
        blocks = words_for(items)
        for table in self._tables.values():
            table.reserve(blocks)
        if blocks > len(self._masks["present"]):
            self._masks = {name: widened(mask, 2 * blocks) for name, mask in self._masks.items()}
            link(self.struct, **self._masks)
        self.struct.n_blocks = max(self.struct.n_blocks, blocks)

    def write(self, slots: IntArray, features: FloatArray) -> None:
        """Give these items their features, and make them present."""
        slots, table = _packed(slots), np.ascontiguousarray(features, np.float64)
        assert table.shape == (len(slots), self.width)
        compact.store(address_of(self.struct), address_of(slots), len(slots), address_of(table))
        self._write_leverages(slots)

    def _write_leverages(self, slots: IntArray) -> None:
        shares = self.read(slots) @ self._inverse
        leverages = _RAISE * np.einsum("ij,ij->i", shares, shares)
        given = address_of(slots), len(slots), address_of(leverages)
        compact.store_leverages(address_of(self.struct), *given)

    def refit_factors(self) -> None:
        """Fit them to a sample of the items, unless they have had one that was large enough.

        They only keep the scan's bound close, so no slate depends on them.
        """
        if self.struct.count < 4 * self._factored or self._factored >= PIECE:
            return
        every = np.arange(BLOCK * self.struct.n_blocks)
        if not len(slots := every[has_bits(self._masks["present"], every)]):
            return
        table = self.read(np.random.default_rng(0).choice(slots, min(len(slots), PIECE), False))
        variances, axes = np.linalg.eigh(table.T @ table / len(table))
        deviations = np.sqrt(np.maximum(variances, 0.0) + _UNSEEN * variances[-1])
        link(self.struct, factors=np.ascontiguousarray((axes * deviations).T))
        self._inverse, self._factored = axes / deviations, len(slots)
        for piece in pieces(len(slots)):
            self._write_leverages(slots[piece])

    def read(self, slots: IntArray) -> FloatArray:
        """Their features as the model sees them: rounded, and followed by the constant."""
        slots, table = _packed(slots), np.empty((len(slots), self.width + 1))
        compact.gather(address_of(self.struct), address_of(slots), len(slots), address_of(table))
        return table

    def remove(self, slots: IntArray) -> None:
        self.set_novelties(slots := _packed(slots), np.zeros(len(slots)))
        compact.remove(address_of(self.struct), address_of(slots), len(slots))

    def mark_novel(self, slots: IntArray) -> None:
        """Make new items novel. The bonus that others had built up is shared among all."""
        before = self._novelty.count
        self.set_novelties(slots, np.ones(len(slots)))
        if self._novelty.multiplier > 0:
            self._novelty.multiplier *= before / self._novelty.count

    def set_novelties(self, slots: IntArray, values: NDArray[Any]) -> None:
        self._move_novelties(slots, np.array(values, np.float64), store=True)

    def outdate_effects(self) -> None:
        """Have the next scan copy all effects again."""
        self.struct.unit = 0.0

    def _move_novelties(self, slots: IntArray, values: FloatArray, store: bool) -> FloatArray:
        slots, structs = _packed(slots), map(address_of, (self._novelty, self.struct))
        novelty.transfer(*structs, address_of(slots), len(slots), address_of(values), store)
        return values

    def export(self, snapshot: Snapshot) -> None:
        slots = snapshot.arrays["item_slots"]
        values = self._move_novelties(slots, np.empty(len(slots)), store=False)
        snapshot.arrays["item_novelty"] = values.astype(np.float32)
        snapshot.header["novelty_multiplier"] = self._novelty.multiplier

    def lessen_novelties(self, later: Snapshot, base: Snapshot) -> None:
        """By as much as a replica's have fallen since `base`, which has all of its items."""
        slots, known = later.arrays["item_slots"], base.arrays["item_slots"]
        order = np.argsort(known)
        before = base.arrays["item_novelty"][order[np.searchsorted(known, slots, sorter=order)]]
        own = self._move_novelties(slots, np.empty(len(slots)), store=False)
        self.set_novelties(slots, own - np.maximum(before - later.arrays["item_novelty"], 0))
        moved = later.header["novelty_multiplier"] - base.header["novelty_multiplier"]
        multiplier = np.clip(self._novelty.multiplier + moved, novelty.LOWEST, 1)
        self._novelty.multiplier = multiplier if self._novelty.count else 0.0

    def restore(self, snapshot: Snapshot) -> None:
        slots = snapshot.get("item_slots", "i", None)
        values = snapshot.get("item_novelty", "f", len(slots), low=0, high=1)
        self.set_novelties(slots, values)
        multiplier = snapshot.header["novelty_multiplier"]
        self._novelty.multiplier = real_number("novelty_multiplier", multiplier, novelty.LOWEST, 1)

    def export_features(self, snapshot: Snapshot) -> None:
        """As levels, beside the size of each item's largest feature."""
        slots = snapshot.arrays["item_slots"]
        levels, peaks = np.empty((len(slots), self.width), np.int16), np.empty(len(slots))
        for piece in pieces(len(slots)):
            table = self.read(slots[piece])[:, :-1]
            peaks[piece] = np.abs(table).max(axis=1)
            levels[piece] = np.rint(table * _TOP / np.maximum(peaks[piece, None], 1e-100))
        snapshot.arrays |= {"item_levels": levels, "item_peaks": peaks}

    def restore_features(self, snapshot: Snapshot) -> None:
        slots = snapshot.get("item_slots", "i", None)
        snapshot.view("item_peaks", "f", len(slots), low=0, high=_LONGEST)
        snapshot.view("item_levels", "i", len(slots), self.width, low=-_TOP, high=_TOP)
        for piece in pieces(len(slots)):
            self.write(slots[piece], saved_features(snapshot, piece))
        self.refit_factors()


def saved_features(snapshot: Snapshot, some: slice | IntArray) -> FloatArray:
    levels, peaks = snapshot.arrays["item_levels"], snapshot.arrays["item_peaks"]
    return np.asarray(levels[some] * (peaks[some, None] / _TOP))


def pieces(count: int) -> list[slice]:
    return [slice(start, start + PIECE) for start in range(0, count, PIECE)]


def _packed(slots: IntArray) -> IntArray:
    return np.ascontiguousarray(slots, np.int64)


def words_for(slots: int) -> int:
    return -(-slots // BLOCK)


def new_mask(slots: int) -> IntArray:
    """A bit for each of so many slots, with none set."""
    return np.zeros(words_for(slots), np.int64)


def widened(mask: IntArray, words: int) -> IntArray:
    """The mask itself if it has so many words, or else a copy that has."""
    return mask if len(mask) >= words else np.append(mask, np.zeros(words - len(mask), np.int64))


def set_bits(mask: IntArray, slots: IntArray, is_set: bool = True) -> IntArray:
    """The slots must lie within the mask."""
    slots = _packed(slots)
    compact.set_bits(address_of(mask), address_of(slots), len(slots), is_set)
    return mask


def has_bits(mask: IntArray, slots: IntArray) -> NDArray[np.bool_]:
    return np.asarray(mask[slots // BLOCK] >> slots % BLOCK & 1, bool)


def sparse_product(
    size: int, rows: IntArray, columns: IntArray, values: FloatArray, dense: NDArray[Any]
) -> FloatArray:
    """A matrix of `size` rows that has these entries, times a dense one."""
    out = aligned_zeros(size * dense.shape[1]).reshape(size, dense.shape[1])
    if len(values):
        entries = _packed(rows), _packed(columns), np.ascontiguousarray(values, np.float64)
        dense = np.ascontiguousarray(dense, np.float64)
        arrays = map(address_of, (out, *entries))
        sparse.add_product(*arrays, len(values), address_of(dense), dense.shape[1])
    return out
