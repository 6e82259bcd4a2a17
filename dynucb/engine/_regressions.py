"""Ridge regressions as logical arrays, free of their layout in memory."""

from collections.abc import Iterable

import numpy as np

from dynucb.engine._memory import address_of, link, load_words, model_words, store_words
from dynucb.engine._state import State
from dynucb.kernels.drivers import upkeep
from dynucb.storage import Snapshot, require
from dynucb.validation import FloatArray, IntArray

_PARTS = "weights", "diagonal", "lower", "sums"


class Regressions:
    """The models at these addresses, where 0 stands for none.

    A model has the parts "weights", "diagonal" and "lower", and "sums": the lower triangle of the
    sum of [x r][x r]', row by row.
    """

    def __init__(self, state: State, starts: IntArray) -> None:
        self.state, self.starts = state, starts

    @classmethod
    def listed(cls, state: State, field: str, size: int) -> "Regressions":
        """Point a field of the struct at a list of so many, for the kernel to fill."""
        link(state.fields, **{field: (starts := np.zeros(size, np.int64))})
        return cls(state, starts)

    @classmethod
    def take(cls, state: State, wanted: IntArray) -> "Regressions":
        """A new model wherever `wanted` is true."""
        starts, taken = (
            np.zeros(len(wanted), np.int64),
            np.zeros(np.count_nonzero(wanted), np.int64),
        )
        state.models.keep_spare(len(taken))
        upkeep.take_models(state.address, address_of(taken), len(taken))
        starts[wanted != 0] = taken
        return cls(state, starts)

    def __getitem__(self, some: slice) -> "Regressions":
        return Regressions(self.state, self.starts[some])

    def read(self, part: str) -> FloatArray:
        """A row for each model that there is."""
        return load_words(self._present(), model_words(self.state.dim, part), np.float64)

    def write(self, part: str, values: FloatArray) -> None:
        store_words(self._present(), model_words(self.state.dim, part), values)

    def solve(self, sums: FloatArray) -> None:
        """Give them these sums, and all that follows from them."""
        self.write("sums", sums)
        starts = self._present()
        upkeep.solve_models(self.state.address, address_of(starts), len(starts))

    def _present(self) -> IntArray:
        return np.extract(self.starts, self.starts)

    def export(self, snapshot: Snapshot, prefix: str) -> None:
        snapshot.arrays[f"{prefix}_has_model"] = self.starts != 0
        snapshot.arrays |= {f"{prefix}_{part}": self.read(part) for part in _PARTS}

    @classmethod
    def restore(cls, state: State, count: int, snapshot: Snapshot, prefix: str) -> "Regressions":
        """The reverse of `export`, into new models."""
        parts = checked_parts(state.dim, count, snapshot, prefix)
        self = cls.take(state, snapshot.arrays[f"{prefix}_has_model"])
        self.overwrite(parts)
        return self

    def overwrite(self, parts: Iterable[tuple[str, FloatArray]]) -> None:
        """With `checked_parts`."""
        for part, values in parts:
            self.write(part, values)
        starts = self._present()
        upkeep.vet_models(address_of(starts), len(starts))


def checked_parts(
    dim: int, count: int, snapshot: Snapshot, prefix: str
) -> Iterable[tuple[str, FloatArray]]:
    present = int(snapshot.get(f"{prefix}_has_model", "b", count).sum())
    widths = dim, dim, dim * (dim - 1) // 2, (dim + 1) * (dim + 2) // 2
    parts = {
        part: snapshot.get(f"{prefix}_{part}", "f", present, width)
        for part, width in zip(_PARTS, widths, strict=True)
    }
    require((parts["diagonal"] >= 0).all(), "a variance is negative")
    return parts.items()


def squares_among_sums(dim: int) -> IntArray:
    """Where the sums have each feature's square, and last the reward's."""
    return np.cumsum(np.arange(1, dim + 2)) - 1
