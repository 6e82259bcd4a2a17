"""Changes to the evidence other than learning a row."""

import math
from collections.abc import Sequence

import numpy as np

from dynucb.engine._engine import Engine
from dynucb.engine._gain import absorb, gain_since
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._model import Merge
from dynucb.engine._snapshots import faded_in
from dynucb.kernels.drivers import upkeep
from dynucb.notices import warn
from dynucb.storage import Snapshot
from dynucb.validation import Id


def add_arms(engine: Engine, arms: Sequence[Id]) -> None:
    with uninterrupted():
        (engine.model.enrol if engine.per == "arm" else engine.model.enrol_items)(arms)


def remove_arm(engine: Engine, arm: Id) -> None:
    state, arms = engine.state, engine.state.arms
    with uninterrupted():
        if arms is None or arms.find(arm) < 0:
            raise ValueError(f"this policy has no arm {arm!r}")
        if arms is state.items:
            engine.model.erase_item(arms.find(arm))
            arms.remove(arm)
        else:
            erase(engine, arm)
        arms.removed[arm] = state.fields.removals = state.fields.removals + 1


def erase(engine: Engine, owner: Id) -> None:
    """Remove an owner's id, her evidence and her part in all else. A stranger is no error."""
    with uninterrupted():
        slot = engine.index.find(owner)
        engine.model.withdraw(owner, slot)
        if slot >= 0:
            engine.state.erase_owner(slot)
            engine.index.remove(owner)


def decay(engine: Engine, factor: float) -> None:
    with uninterrupted():
        upkeep.decay_owners(engine.state.address, factor)
        engine.log_decay += math.log(factor)
        engine.faded += (1 - factor) * max(engine.n_updates - engine.faded, 0)
        engine.model.fade(factor)
        engine.model.rebuild()


def _fresh_rows_since(other: Snapshot, base: Snapshot | None) -> float:
    """What decay has left of the rows that `other` has gained."""
    rows: float = other.header["n_updates"] - faded_in(other)
    if base is not None:
        decayed = math.exp(min(other.header["log_decay"] - base.header["log_decay"], 0))
        rows -= decayed * _fresh_rows_since(base, None)
    return rows


def merge(engine: Engine, other: Snapshot, base: Snapshot | None) -> None:
    """Add the evidence that `other` has gained since `base`."""
    base = base and engine.model.comparable(base, other)
    other = engine.model.comparable(other, other)
    gain, ids, arms = gain_since(other, base), other.header["ids"], engine.state.arms
    gained = other.header["n_updates"] - (base.header["n_updates"] if base else 0)
    if gained < 0:
        raise ValueError("base has learned more rows than other, so other did not start from it")
    inherited = set(base.header["ids"] if base else ())
    old_removals = set(base.header["removed"] if base else ())  # Other may have undone them.
    kept = (gain.n_rows > 0) | np.array([name not in inherited for name in ids], bool)
    with uninterrupted():
        if arms is engine.index:
            gone = {arm for arm, _ in arms.removed.items() - old_removals}
            if dropped := [n for n, k in zip(ids, kept, strict=True) if k and n in gone]:
                warn(f"dropped what other learned of the removed arm(s) {dropped!r:.200}")
                kept &= np.array([name not in gone for name in ids])
        engine.model.settle()
        is_new = engine.index.find_all(ids) < 0
        engine.model.enrol([ids[i] for i in np.flatnonzero(kept)])
        slots = engine.index.find_all(ids)
        try:
            absorb(engine.state, slots[kept], gain.only(kept))
            engine.n_updates += gained
            engine.faded += min(max(gained - _fresh_rows_since(other, base), 0), gained)
            engine.columns = engine.columns or other.header["columns"]
        finally:
            engine.model.blend(Merge(other, base, slots, is_new & kept))
            engine.model.rebuild()
