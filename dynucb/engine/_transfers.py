"""What one engine hands to another: for copies with other settings, and for shards."""

from collections.abc import Sequence

import numpy as np

from dynucb.engine._engine import Engine
from dynucb.engine._gain import Gain, absorb
from dynucb.engine._owners import export_owners, restore_owners
from dynucb.engine._raw_model import RawModel
from dynucb.storage import Snapshot
from dynucb.validation import Id


def copy_arms(source: Engine, target: Engine) -> None:
    """Have a new engine know just the arms that `source` does, in its order."""
    if source.per == target.per == "arm":
        index = target.index
        for arm in index.entries()[0]:
            index.remove(arm)
        index.n_slots, index.free = 0, []
        target.model.enrol(source.index.entries()[0])


def copy_all_but_evidence(source: Engine, target: Engine) -> None:
    """Have a new engine hash, draw, explore and name its columns as `source` does."""
    target.columns, target.log_decay, target.faded = source.columns, source.log_decay, source.faded
    target.state.salt, target.state.random.state = source.state.salt, source.state.random.state
    source.state.exploration.export(explorer := Snapshot())
    target.state.exploration.restore(explorer)
    copy_arms(source, target)


def count_rows(engine: Engine) -> dict[Id, int]:
    """Each owner, and how many rows she has."""
    ids, slots = engine.index.entries()
    if isinstance(engine.model, RawModel):
        return dict(zip(ids, map(engine.model.n_learned, slots), strict=True))
    counts = engine.state.read_owners(np.array(slots, np.int64), "n_rows")
    return dict(zip(ids, counts.tolist(), strict=True))


def export_part(engine: Engine, owners: Sequence[Id]) -> Snapshot:
    """Some owners, with all their evidence."""
    export_owners(engine.state, engine.index.find_all(owners), part := Snapshot({"ids": owners}))
    return part


def adopt(engine: Engine, part: Snapshot) -> None:
    """Take in owners who have no rows here. The caller then rebuilds what they share."""
    restore_owners(engine.state, engine.model.enrol(part.header["ids"]), part)


def add_gain(engine: Engine, owners: Sequence[Id], gain: Gain) -> None:
    """Add to owners' evidence. The caller counts the rows, and rebuilds what owners share."""
    absorb(engine.state, engine.model.enrol(owners), gain)
