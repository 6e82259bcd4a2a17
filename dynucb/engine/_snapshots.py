"""An engine as a snapshot, and so as a file, a pickle or a copy."""

import math

from dynucb.engine._engine import Engine
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._owners import MAX_COUNT, export_owners, restore_owners
from dynucb.storage import Snapshot, require
from dynucb.validation import LARGEST, as_id, real_number, whole_number

WORDS = -(2**63), 2**63 - 1


def export_engine(engine: Engine, snapshot: Snapshot, evidence: bool = True) -> None:
    """Add all that the engine knows to a snapshot that has the policy's settings.

    Without `evidence` the owners' rows and sums are left out, for `carry_evidence` to move.
    """
    state = engine.state
    with uninterrupted():
        snapshot.header |= {
            "n_updates": engine.n_updates,
            "random": state.random.state,
            "salt": state.salt,
            "log_decay": engine.log_decay,
            "warned_of_scale": state.fields.limit == LARGEST,
            "columns": engine.columns,
        }
        if engine.log_decay or engine.faded:
            snapshot.header["faded"] = engine.faded
        export_owners(state, state.index.export(snapshot), snapshot, evidence)
        removed = [] if state.arms is None else list(state.arms.removed.items())
        snapshot.header |= {"removals": state.fields.removals, "removed": removed}
        if state.items is not None:
            state.items.export(snapshot, "item_")
        state.exploration.export(snapshot)
        engine.model.export(snapshot)


def faded_in(snapshot: Snapshot) -> float:
    """The rows lost to decay. Where a file does not say, decay is taken to have been steady."""
    header, log_decay = snapshot.header, snapshot.header["log_decay"]
    steady = header["n_updates"] * (1 - math.expm1(log_decay) / log_decay) if log_decay else 0
    return real_number("faded", header.get("faded", max(steady, 0)), 0)


def restore_engine(engine: Engine, snapshot: Snapshot, checks_only: bool = False) -> None:
    """The reverse, into a new engine. Nothing in the snapshot is believed before it is checked.

    `checks_only` leaves out the owners' ids and evidence, and the engine is then of no use.
    """
    header, state = snapshot.header, engine.state
    engine.n_updates = whole_number("n_updates", header["n_updates"], 0, MAX_COUNT)
    state.fields.removals = whole_number("removals", header["removals"], 0, MAX_COUNT)
    state.random.state = whole_number("random", header["random"], *WORDS)
    state.salt = whole_number("salt", header["salt"], *WORDS)
    engine.log_decay = real_number("log_decay", header["log_decay"], high=0)
    engine.faded = faded_in(snapshot)
    if header["warned_of_scale"]:
        engine.lift_limit()
    if header["columns"] is not None:
        engine.columns = columns = tuple(map(str, header["columns"]))
        is_named = len(columns) == len(set(columns)) == engine.dim
        require(is_named, "the columns do not match the features")
    state.exploration.restore(snapshot)

    slots = state.index.restore(snapshot, checks_only=checks_only)
    engine.model.reserve(state.index.n_slots)
    state.owners.table.used = state.index.n_slots
    if state.items is not None:
        state.items.restore(snapshot, "item_", checks_only)
        engine.model.reserve_items(state.items.n_slots)
    removed = {as_id("arm", arm): whole_number("removals", n) for arm, n in header["removed"]}
    if state.arms is not None:
        state.arms.removed = removed
    restore_owners(state, slots, snapshot, checks_only)
    engine.model.restore(snapshot, slots)
