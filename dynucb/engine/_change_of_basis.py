"""What has been learned, in other features: as if each row had been `matrix @ x`."""

import numpy as np

from dynucb.storage import Snapshot
from dynucb.validation import FloatArray

_PIECE = 512  # models


def mapped_evidence(snapshot: Snapshot, matrix: FloatArray) -> Snapshot:
    """A copy with the owners' and the contexts' evidence mapped, and the centres to match."""
    arrays, (new, old) = dict(snapshot.arrays), matrix.shape
    extended = np.zeros((new + 1, old + 1))  # The reward stays as it is.
    extended[:new, :old], extended[new, old] = matrix, 1.0
    arrays["owner_rows"] = arrays["owner_rows"] @ extended.T
    for prefix in "owner", "context":
        sums = arrays[f"{prefix}_sums"] = _mapped_sums(arrays[f"{prefix}_sums"], extended)
        for part, width in ("weights", new), ("diagonal", new), ("lower", new * (new - 1) // 2):
            arrays[f"{prefix}_{part}"] = np.broadcast_to(0.0, (len(sums), width))
    arrays["centres"] = arrays["centres"] @ np.linalg.pinv(matrix, rcond=0.01)
    for name, size, value in ("scales", new, 1.0), ("units", new, 0.0), ("entries", new + 1, 0.0):
        arrays[name] = np.full(size, value)
    return Snapshot(dict(snapshot.header), arrays)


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


def _mapped_sums(sums: FloatArray, extended: FloatArray) -> FloatArray:
    (new, old), (i, j) = extended.shape, np.tril_indices(extended.shape[1])
    places, (rows, columns) = np.empty((old, old), np.int64), np.tril_indices(new)
    places[i, j] = places[j, i] = np.arange(len(i))
    mapped = np.empty((len(sums), len(rows)))
    for first in range(0, len(sums), _PIECE):
        squares = extended @ sums[first : first + _PIECE, places] @ extended.T
        mapped[first : first + _PIECE] = squares[:, rows, columns]
    return mapped
