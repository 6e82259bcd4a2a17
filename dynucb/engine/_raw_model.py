"""The Python side of `kernels/models/bandit.py`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dynucb.engine._arm_memory import (
    ArmValues,
    new_arm,
    new_expansion,
    new_fit,
    new_solver,
    read_arm,
    write_arm,
)
from dynucb.engine._arm_snapshots import export_arms, restore_arms
from dynucb.engine._blocks import Block
from dynucb.engine._kernels import Kernel
from dynucb.engine._memory import link
from dynucb.engine._model import Model
from dynucb.engine._raw_rows import shared_reader
from dynucb.engine._state import State
from dynucb.engine._vocabulary import Vocabulary
from dynucb.features import MAX_FEATURES
from dynucb.kernels.arms.evidence import STRIDE
from dynucb.kernels.arms.state import EXPANSIONS, MOST_INPUTS, WIDEST
from dynucb.kernels.drivers import raw_rows
from dynucb.kernels.explore.state import RECORD_HEADER
from dynucb.kernels.features.keys import GROUPS
from dynucb.kernels.linalg import layout
from dynucb.storage import Snapshot, require
from dynucb.validation import Id, IntArray

MAX_ARMS = 10_000

_KERNEL, _ALPHA = Kernel("bandit"), 1.25
_TOTALS = "loss", "total_weight", "reward_weight", "reward_variance", "reward_mean"


class RawModel(Model):
    """An arm gets its memory when it first learns."""

    alpha_has_units = False

    def __init__(self, adapts: bool, seed: int | None) -> None:
        super().__init__(state := State(_KERNEL, "arm", 1, alpha=_ALPHA, ridge=1.0, seed=seed))
        self.vocabulary, self._arms = Vocabulary(), dict[int, Block]()
        self._fits = {(spare := new_fit()).address: spare}  # Kernels hand them from arm to arm.
        self._addresses, self._shares = np.zeros(0, np.int64), np.zeros((0, 2))
        self._columns = state.allocate("columns", GROUPS, 2)
        #: The floor and the cap of each arm that has either.
        self.bounds: dict[Id, tuple[float, float]] = {}
        fields, row = state.fields, layout.padded_size(WIDEST)
        fields.spare, fields.adapts, fields.most_arms = spare.address, adapts, MAX_ARMS
        link(fields, vocabulary=self.vocabulary.struct, reader=shared_reader())
        self._expansions = [new_expansion() for _ in range(EXPANSIONS)]
        link(
            fields, solver=new_solver(), expansions=np.array([e.address for e in self._expansions])
        )
        state.add_scratch(slots=MAX_FEATURES, scaled=MAX_FEATURES, inputs=MOST_INPUTS)
        state.add_scratch(row=row, overlaps=WIDEST * STRIDE)
        state.add_scratch(work=layout.work_size(WIDEST), tile=layout.TILE * row)
        state.add_scratch(chances=MAX_ARMS, order=MAX_ARMS)
        state.add_scratch(record=RECORD_HEADER + 1 + 2 * MAX_FEATURES)

    def reserve(self, owners: int) -> None:
        super().reserve(owners)
        if (more := owners - len(self._addresses)) > 0:
            more = max(more, len(self._addresses))
            self._addresses = np.concatenate([self._addresses, np.zeros(more, np.int64)])
            self._shares = np.concatenate([self._shares, np.tile([0.0, 1.0], (more, 1))])
            link(self.state.fields, arms=self._addresses, shares=self._shares)
            self.state.fields.n_slots = len(self._addresses)

    def check_room(self, names: Any) -> None:
        """Refuse if these distinct arms, some of which may be known, would be too many."""
        index = self.state.index
        if (total := len(index) + sum(index.find(name) < 0 for name in names)) > MAX_ARMS:
            raise ValueError(
                f"that makes {total:,} arms, and a Bandit's limit is {MAX_ARMS:,}. Remove those "
                "that are over, or use a Recommender."
            )

    def changes_noticed(self, arms: Sequence[Id]) -> Sequence[str]:
        find, blocks = self.state.index.find, self._arms
        return [
            f"The rewards of {name} changed, so its older rows now count less."
            for name in arms
            if (arm := blocks.get(find(name))) and not arm.struct.settled
        ]

    def prepare(self, slot: int) -> None:
        """Give an arm its memory, unless it has it."""
        if slot not in self._arms:
            arm, fit = new_arm(), new_fit()
            arm.struct.fit = fit.address
            self._place(slot, arm, fit)

    def _place(self, slot: int, arm: Block, fit: Block) -> None:
        self._release(slot)
        self._arms[slot], self._fits[fit.address], self._addresses[slot] = arm, fit, arm.address

    def _release(self, slot: int) -> None:
        if arm := self._arms.pop(slot, None):
            self._addresses[slot] = 0
            del self._fits[arm.struct.fit]

    def read(self, slot: int) -> ArmValues | None:
        """All that an arm knows, unless it has learned nothing."""
        arm = self._arms.get(slot)
        if arm is None or not (fit := self._fits[arm.struct.fit]).struct.weight > 0:
            return None
        return read_arm(arm, fit, self.vocabulary.size)

    def n_learned(self, slot: int) -> int:
        return int(self._arms[slot].struct.n_learned) if slot in self._arms else 0

    def read_whole(self, slot: int) -> ArmValues | None:
        """The same, with all its rows in its sums."""
        if slot in self._arms:
            raw_rows.complete_sums(self.state.address, slot)
        return self.read(slot)

    def write(self, slot: int, values: ArmValues, solves: bool) -> None:
        self._place(slot, *write_arm(values))
        if solves:
            raw_rows.fade_arm(self.state.address, slot, 1.0)
        self.rebuild()

    def replace_spare(self) -> None:
        """It may still hold the centres of the fit that it once was."""
        fields, spare = self.state.fields, new_fit()
        del self._fits[fields.spare]
        self._fits[spare.address], fields.spare = spare, spare.address

    def set_bounds(self, bounds: Mapping[Id, tuple[float, float]]) -> None:
        """The arms must be known."""
        self.bounds, self._shares[:] = dict(bounds), (0.0, 1.0)
        for arm, pair in bounds.items():
            self._shares[self.state.index.find(arm)] = pair
        self.state.fields.has_shares = bool(bounds)

    def withdraw(self, name: Id, slot: int) -> None:
        self.set_bounds({arm: pair for arm, pair in self.bounds.items() if arm != name})
        self._release(slot)
        self.rebuild()

    def fade(self, factor: float) -> None:
        for slot in sorted(self._arms):
            raw_rows.fade_arm(self.state.address, slot, factor)

    def rebuild(self) -> None:
        raw_rows.recount(self.state.address)

    def export(self, snapshot: Snapshot) -> None:
        fields, groups = self.state.fields, np.flatnonzero(self._columns.any(axis=1))
        arms = [self.read(slot) for slot in snapshot.arrays["slots"].tolist()]
        snapshot.header["version"] = 2
        snapshot.arrays |= {
            "totals": np.array([getattr(fields, name) for name in _TOTALS]),
            "column_groups": groups,
            "column_sums": self._columns[groups],
            "arm_has_learned": np.array([arm is not None for arm in arms], bool),
        }
        self.vocabulary.export(snapshot)
        export_arms([arm for arm in arms if arm], snapshot)

    def restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        require(self.state.index.n_slots <= MAX_ARMS, "it has too many arms")
        self.vocabulary.restore(snapshot)
        groups = snapshot.get("column_groups", "i", None, low=0, high=GROUPS - 1)
        self._columns[groups] = snapshot.get("column_sums", "f", len(groups), 2)
        totals = snapshot.get("totals", "f", len(_TOTALS))
        require((totals[:-1] >= 0).all() and self._columns[:, 1].min() >= 0, "a total is negative")
        learned = slots[snapshot.get("arm_has_learned", "b", len(slots))].tolist()
        arms = restore_arms(snapshot, len(learned), self.vocabulary.size)
        for slot, arm in zip(learned, arms, strict=True):
            self._place(slot, *write_arm(arm))
        self.state.fields.n_tried = len(arms)
        for name, total in zip(_TOTALS, totals.tolist(), strict=True):
            setattr(self.state.fields, name, total)
