"""The model of `Recommender`: that of `AutoUCB`, with a catalogue, contexts and positions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dynucb.catalog import Catalog, saved_descriptions
from dynucb.engine import (
    ANONYMOUS,
    CompactCatalog,
    ContextModels,
    ItemIndex,
    Kernel,
    Merge,
    Positions,
    Searcher,
    State,
    pieces,
)
from dynucb.features import is_missing
from dynucb.notices import warn
from dynucb.policies._effects import Extended
from dynucb.policies._mixture import FIRST_RIDGE
from dynucb.storage import Snapshot
from dynucb.validation import Coded, Id, IntArray, encode

_KERNEL = Kernel("recommender")
_FEW_ITEMS = 64  # Widths alone get each of so many tried. More get a jitter and stronger priors.
_CROWDED = 32  # items for each random direction, at a crowding of 1


class CatalogModel(Extended):
    """Its width is that of the catalogue's projection, so another projection takes another one.

    `export` and `restore` cover what has been learned, and leave the catalogue to their caller.
    """

    def __init__(
        self, catalog: Catalog, width: int, alpha: float, bias: Any, adapt: bool, seed: int | None
    ) -> None:
        state = State(_KERNEL, "user", width + 1, alpha, FIRST_RIDGE, seed)
        state.items = state.arms = self.items = ItemIndex()
        state.fields.reads_arms = state.fields.has_one_unit = True
        state.fields.anonymous, state.fields.basis = -1, catalog.projection.basis
        super().__init__(state, adapt)
        self.catalog, self.compact = catalog, CompactCatalog(state)
        self.contexts, self.positions = ContextModels(state), Positions(state, bias)
        self.searcher = Searcher(state, self.compact)

    def settings(self) -> dict[str, Any]:
        own = {"position_bias": self.positions.setting, "n_directions": self.catalog.n_directions}
        return own | {"adapt": bool(self.state.fields.adapts)}

    def blank(self, width: int) -> "CatalogModel":
        """One with the same settings and descriptions, but no items yet, and of this width."""
        state, bias = self.state, self.positions.setting
        adapts = bool(state.fields.adapts)
        model = CatalogModel(self.catalog, width, state.fields.alpha, bias, adapts, state.seed)
        model.state.fields.is_shard = model.state.fields.waits = state.fields.is_shard
        return model

    def slots_of(self, name: str, ids: Any) -> IntArray:
        """Those of a user's ids, which must all be in the catalogue."""
        ids, slots = self.items.read(name, ids)
        if (slots < 0).any():
            missing = list(dict.fromkeys(ids[i] for i in np.flatnonzero(slots < 0).tolist()))
            others = (
                other for item in missing[:5] if self.items.find(other := _in_other_type(item)) >= 0
            )
            advice = next((f"It has {other!r}: use one type for all ids." for other in others), "")
            raise ValueError(
                f"{name} has {len(missing):,} id(s) that the catalogue lacks: "
                f"{missing[:5]!r:.200}. {advice or 'Add items with add_items.'}"
            )
        return slots

    def warn_of_other_type(self, name: str, ids: list[Any]) -> None:
        """For ids that need not be in the catalogue: warn if the first is there in another type."""
        is_plain = ids and type(first := ids[0]) in (int, str)
        if is_plain and self.items.find(first) < 0 <= self.items.find(
            other := _in_other_type(first)
        ):
            warn(f"{name} has {first!r}, but the catalogue has {other!r}, which is another id")

    def admit(self, newcomers: Sequence[Id], born: int) -> list[int]:
        slots = super().admit(newcomers, born)
        if ANONYMOUS in newcomers:
            self.state.fields.anonymous = slots[newcomers.index(ANONYMOUS)]
        return slots

    def withdraw(self, name: Id, slot: int) -> None:
        super().withdraw(name, slot)
        if name == ANONYMOUS:
            self.state.fields.anonymous = -1
        if slot >= 0 and self.contexts.vocabulary.size:
            self.contexts.erase_values()

    def reserve_items(self, items: int) -> None:
        super().reserve_items(items)
        self.compact.reserve(items)

    def suit_priors(self, items: int) -> None:
        """To a catalogue of so many items, under its present projection."""
        fields, is_random = self.state.fields, not len(self.catalog.projection.keys)
        fields.has_many_items = has_many = items > _FEW_ITEMS
        fields.crowding = items / (_CROWDED * self.compact.width) if has_many and is_random else 0.0

    def project(self, slots: IntArray) -> None:
        """Give these items the features of their descriptions."""
        for piece in pieces(len(slots)):
            ids = [self.items.names[slot] for slot in slots[piece].tolist()]
            self.compact.write(slots[piece], self.catalog.features(slots[piece], ids))
        self.compact.refit_factors()
        self.suit_priors(len(self.items))

    def remove_items(self, ids: Sequence[Id], slots: IntArray) -> None:
        assert self.effects
        self.effects.erase(slots)
        self.compact.remove(slots)
        for piece in pieces(len(slots)):
            self.catalog.erase(slots[piece])
        for name in ids:
            self.items.remove(name)
        self.suit_priors(len(self.items))

    def fade_effects(self, kept: float, gain: float) -> None:
        super().fade_effects(kept, gain)
        _KERNEL.decay(self.state, kept, gain)

    def blend(self, merge: Merge) -> None:
        super().blend(merge)
        self.contexts.blend(merge)
        self.positions.blend(merge)
        self.compact.outdate_effects()

    def rebuild(self) -> None:
        super().rebuild()
        _KERNEL.decay(self.state, 1.0, 1.0)  # It solves the contexts' models.

    def export(self, snapshot: Snapshot) -> None:
        super().export(snapshot)
        del snapshot.header["settings"]["friends"]
        for part in self.compact, self.contexts, self.positions:
            part.export(snapshot)

    def restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        super().restore(snapshot, slots)
        for part in self.compact, self.contexts, self.positions:
            part.restore(snapshot)
        self.state.fields.anonymous = self.state.index.find(ANONYMOUS)

    def export_catalog(self, snapshot: Snapshot) -> None:
        self.catalog.export(snapshot)
        self.compact.export_features(snapshot)

    def restore_catalog(self, snapshot: Snapshot, checks_only: bool) -> None:
        self.catalog.restore(snapshot, self.compact.width)
        self.state.fields.basis = self.catalog.projection.basis
        self.compact.restore_features(snapshot)
        self.suit_priors(len(self.items))
        rows, names = saved_descriptions(snapshot)
        if not checks_only:
            self.catalog.descriptions.reserve(self.items.n_slots)
            self.catalog.describe(snapshot.get("item_slots", "i", None), [rows], names)


def _in_other_type(item: Id) -> Id:
    """A number as text, or the reverse."""
    if isinstance(item, str):
        return int(item) if item.isascii() and item.isdigit() and len(item) < 100 else item
    return str(item) if item.bit_length() < 300 else item


def read_users(users: Any) -> Coded:
    """A column of ids, in which a missing one is `ANONYMOUS`."""
    column = users.to_numpy() if hasattr(users, "to_numpy") else users
    is_plain = type(column) is np.ndarray and column.ndim == 1
    if (is_plain and column.dtype.kind in "fO") or type(column) in (list, tuple):
        column = [ANONYMOUS if is_missing(user) else user for user in column]
    return encode("users", column)
