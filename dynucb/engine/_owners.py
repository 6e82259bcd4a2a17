"""Owners' evidence as logical arrays: to be saved, or moved to another policy."""

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._memory import load_words, store_words
from dynucb.engine._regressions import Regressions, checked_parts
from dynucb.engine._state import State
from dynucb.kernels.jit.pointers import WORD
from dynucb.kernels.state.owners import HEADER
from dynucb.storage import Snapshot, require
from dynucb.validation import FloatArray, IntArray

MAX_COUNT = 2**62
#: An owner's fields, by their names in a saved file.
_FIELDS = {"n_rows": "n_rows", "paid": "rewarded", "home": "home", "born": "born"}


def export_owners(state: State, slots: IntArray, snapshot: Snapshot, evidence: bool = True) -> None:
    """Write out the owners in `slots`. Without `evidence`, it is as if they had no rows."""
    for name, field in _FIELDS.items():
        snapshot.arrays[f"owner_{name}"] = state.read_owners(slots, field)
    counts, models = snapshot.arrays["owner_n_rows"], state.read_owners(slots, "model")
    if not evidence:
        counts[:] = models[:] = 0
    snapshot.arrays["owner_rows"] = held_rows(state, slots, counts * (models == 0))
    Regressions(state, models).export(snapshot, "owner")


def restore_owners(
    state: State, slots: IntArray, snapshot: Snapshot, checks_only: bool = False
) -> None:
    """The reverse of `export_owners`, into slots that are still empty."""
    columns = {
        field: snapshot.get(
            f"owner_{name}", "i", len(slots), low=0, high=1 if field == "rewarded" else MAX_COUNT
        )
        for name, field in _FIELDS.items()
    }
    held = columns["n_rows"] * ~snapshot.get("owner_has_model", "b", len(slots))
    require((held <= state.index.compact_rows).all(), "a model is missing")
    rows = snapshot.get("owner_rows", "f", int(held.sum()), state.dim + 1)
    if checks_only:
        checked_parts(state.dim, len(slots), snapshot, "owner")
        return
    columns["model"] = Regressions.restore(state, len(slots), snapshot, "owner").starts
    for field, values in columns.items():
        state.write_owners(slots, field, values)
    store_held_rows(state, slots, held, rows)


def check_owners(part: Snapshot, dim: int) -> None:
    """The shapes in what `only_owners` returned, for owners who all have rows."""
    count = len(part.header["ids"])
    for name in _FIELDS:
        part.get(f"owner_{name}", "i", count, low=name == "n_rows", high=MAX_COUNT)
    has_model = part.get("owner_has_model", "b", count)
    part.get("owner_rows", "f", int(part.arrays["owner_n_rows"][~has_model].sum()), dim + 1)
    part.get("owner_sums", "f", int(has_model.sum()), (dim + 1) * (dim + 2) // 2)


def only_owners(part: Snapshot, kept: NDArray[np.bool_]) -> Snapshot:
    """Some owners of a snapshot, with their rows and sums but without the models' factors."""
    arrays, has_model = part.arrays, part.arrays["owner_has_model"]
    own = {f"owner_{name}": arrays[f"owner_{name}"][kept] for name in (*_FIELDS, "has_model")}
    own["owner_rows"] = arrays["owner_rows"][np.repeat(kept, arrays["owner_n_rows"] * ~has_model)]
    own["owner_sums"] = arrays["owner_sums"][kept[has_model]]
    return Snapshot({"ids": list(compress(part.header["ids"], kept))}, own)


def held_rows(state: State, slots: IntArray, held: IntArray) -> FloatArray:
    """The rows that these owners hold, who have so many each."""
    return load_words(_held_starts(state, slots, held), np.arange(state.dim + 1), np.float64)


def store_held_rows(state: State, slots: IntArray, held: IntArray, rows: FloatArray) -> None:
    store_words(_held_starts(state, slots, held), np.arange(state.dim + 1), rows)


def places_within(counts: IntArray) -> IntArray:
    """0 to count - 1 for each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _held_starts(state: State, slots: IntArray, held: IntArray) -> IntArray:
    offsets = WORD * (HEADER + places_within(held) * (state.dim + 1))
    return np.repeat(state.owners.starts(slots), held) + offsets
