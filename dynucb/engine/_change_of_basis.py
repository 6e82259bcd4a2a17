"""What has been learned, in other features: as if each row had been `matrix @ x`."""

from collections.abc import Callable

import numpy as np

from dynucb.engine._owners import held_rows, store_held_rows
from dynucb.engine._regressions import Regressions
from dynucb.engine._state import State
from dynucb.storage import Snapshot
from dynucb.validation import FloatArray

_PIECE = 64  # models, which stay in the cache while they are mapped


def mapped_evidence(snapshot: Snapshot, matrix: FloatArray) -> Snapshot:
    """A copy with the owners' and the contexts' evidence mapped, and the centres to match."""
    new, extended = len(matrix), with_reward(matrix)
    arrays = mapped_owners(snapshot, extended).arrays | _mapped_models(
        snapshot, "context", extended
    )
    arrays["centres"] = arrays["centres"] @ np.linalg.pinv(matrix, rcond=0.01)
    for name, size, value in ("scales", new, 1.0), ("units", new, 0.0), ("entries", new + 1, 0.0):
        arrays[name] = np.full(size, value)
    return Snapshot(dict(snapshot.header), arrays)


def mapped_owners(snapshot: Snapshot, extended: FloatArray) -> Snapshot:
    """A copy in which each row [x r] of the owners is `extended` times that, unsolved."""
    rows = {"owner_rows": snapshot.arrays["owner_rows"] @ extended.T}
    models = _mapped_models(snapshot, "owner", extended)
    return Snapshot(snapshot.header, snapshot.arrays | rows | models)


def _mapped_models(snapshot: Snapshot, prefix: str, extended: FloatArray) -> dict[str, FloatArray]:
    sums, new = _mapped_sums(snapshot.arrays[f"{prefix}_sums"], extended), len(extended) - 1
    widths = {"weights": new, "diagonal": new, "lower": new * (new - 1) // 2}
    zeros = {f"{prefix}_{k}": np.broadcast_to(0.0, (len(sums), n)) for k, n in widths.items()}
    return zeros | {f"{prefix}_sums": sums}


def ready_to_restore(snapshot: Snapshot, blank: Snapshot) -> Snapshot:
    """Fill in, from a new engine's snapshot, what a `rebuild` will derive from mapped evidence."""
    arrays, dim = dict(snapshot.arrays), blank.arrays["centres"].shape[1]
    arrays |= {name: part for name, part in blank.arrays.items() if name.startswith("shared_")}
    arrays["column_squares"] = blank.arrays["column_squares"]
    for name in "messages", "scatters":
        arrays[name] = np.zeros((len(arrays[name]), blank.arrays[name].shape[1]))
    if "friend_nodes" in arrays:
        arrays["friend_nodes"] = np.zeros((len(arrays["friend_nodes"]), 2 * dim + 3))
    watch = snapshot.header["watch"] | {"kept": 1.0, "gain": 1.0}
    return Snapshot(snapshot.header | {"cursor": 0, "watch": watch}, arrays)


def carry_evidence(old: State, new: State, matrix: FloatArray) -> None:
    """Map the owners' rows and sums straight into a state that was restored without them.

    Their factors are left at the prior's, so the model must solve each owner from her sums.
    """
    slots, extended = np.array(old.index.entries()[1], np.int64), with_reward(matrix)
    counts, starts = old.read_owners(slots, "n_rows"), old.read_owners(slots, "model")
    taken, held = Regressions.take(new, starts).starts, counts * (starts == 0)
    new.write_owners(slots, "n_rows", counts)
    new.write_owners(slots, "model", taken)
    store_held_rows(new, slots, held, held_rows(old, slots, held) @ extended.T)
    sources, targets = Regressions(old, starts[starts != 0]), Regressions(new, taken[starts != 0])
    mapped = _mapper(extended)
    for piece in _pieces(len(sources.starts)):
        targets[piece].write("sums", mapped(sources[piece].read("sums")))


def with_reward(matrix: FloatArray) -> FloatArray:
    """For rows that end in the reward, which stays as it is."""
    extended = np.pad(matrix, (0, 1))
    extended[-1, -1] = 1.0
    return extended


def _pieces(count: int) -> list[slice]:
    return [slice(first, first + _PIECE) for first in range(0, count, _PIECE)]


def _mapped_sums(sums: FloatArray, extended: FloatArray) -> FloatArray:
    if np.array_equal(extended, np.eye(len(extended))):
        return sums
    found = np.empty((len(sums), len(extended) * (len(extended) + 1) // 2))
    mapped = _mapper(extended)
    for piece in _pieces(len(sums)):
        found[piece] = mapped(sums[piece])
    return found


def _mapper(extended: FloatArray) -> Callable[[FloatArray], FloatArray]:
    """From the lower triangles of some S to those of E S E'."""
    (new, old), (i, j) = extended.shape, np.tril_indices(extended.shape[1])
    places, lower = np.empty((old, old), np.int64), np.flatnonzero(np.tri(new))
    places[i, j] = places[j, i] = np.arange(len(i))
    transposed = np.ascontiguousarray(extended.T)

    def mapped(sums: FloatArray) -> FloatArray:
        squares = extended @ (sums.take(places, axis=1, mode="clip") @ transposed)
        return np.asarray(squares.reshape(len(sums), -1).take(lower, axis=1, mode="clip"))

    return mapped
