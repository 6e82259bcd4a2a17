"""The items' descriptions, their projection, and when that must be fitted again."""

from collections.abc import Sequence

import numpy as np

from dynucb.catalog._descriptions import Descriptions, Rows, families
from dynucb.catalog._filters import Filters
from dynucb.catalog._projection import HELD_OUT, Projection, fit_projection, for_ids
from dynucb.engine import MAX_COUNT, MAX_FEATURES
from dynucb.features import KEY_LIMIT
from dynucb.storage import Snapshot, require
from dynucb.validation import FloatArray, Id, IntArray, real_number, whole_number

_FITTED = 2**14, 2**22  # the most items that a fit looks at, and the most numbers in their table
_JUDGED = 1024  # items of one call
_SMALL = 20_000  # items, where a user counts as `_USER`. With more, a refit waits for `_CHANGED`
_USER, _CHANGED = 20, 0.05
_FEW_ITEMS = (
    64,
    256,
)  # A fit to fewer items is redone when they have doubled: if exact, and if lossy.
_LOST = 0.03, 0.15  # The same for the share of the descriptions that may be lost.
_RESCALED = 3.0
_HISTORY = 64  # earlier projections


class Catalog:
    """All of a catalogue that does not depend on what has been learned."""

    def __init__(self, n_directions: int) -> None:
        self.n_directions, self.descriptions = n_directions, Descriptions()
        self.filters, self.projection = Filters(self.descriptions), for_ids(n_directions)
        #: By the basis of each earlier projection, the matrix from its features to today's.
        self.history: dict[float, FloatArray] = {}
        # The items and columns that there were at the fit. Then sums over the items described
        # since: of 1, of the share that they lack, and of their excess square.
        self._fit, self._since = [0, 0], [0.0, 0.0, 0.0]

    def describe(self, slots: IntArray, pieces: Sequence[Rows], names: dict[float, str]) -> None:
        descriptions, first, width = self.descriptions, 0, len(self.descriptions.keys)
        descriptions.names.update(names | descriptions.names)
        for piece in pieces:
            descriptions.write(slots[first : first + len(piece.table)], piece)
            first += len(piece.table)
        self.filters.note_change(slots, everything=len(descriptions.keys) > width)

    def erase(self, slots: IntArray) -> None:
        self.descriptions.erase(slots)
        self.filters.note_change(slots)

    def features(self, slots: IntArray, ids: Sequence[Id]) -> FloatArray:
        return self.projection.apply(self.descriptions.read(slots), ids)

    def note(self, slots: IntArray) -> None:
        """Judge how well the projection suits items that have just been described."""
        projection, (count, lost, excess) = self.projection, self._since
        shares, squares = projection.coverage(self.descriptions.read(sample_of(slots, _JUDGED)))
        lost = max(lost + len(slots) * (projection.share - float(shares.mean())), 0.0)
        excess += len(slots) * (float(squares.mean()) - projection.square)
        self._since = [count + len(slots), lost, excess]

    def is_due(self, items: int, users: int, added: int) -> bool:
        """Whether to fit again, for so many items of which this call has added so many."""
        (fitted, columns), (changed, lost, excess), old = self._fit, self._since, self.projection
        if not self.descriptions.names:
            return False
        if items + _USER * users > _SMALL and changed < _CHANGED * items:
            return False
        growth = 2 if fitted < _FEW_ITEMS[old.is_lossy] else 4 if old.is_lossy else np.inf
        has_grown = fitted < HELD_OUT[0] and items >= growth * fitted
        tolerance = _LOST[old.is_lossy] * old.share * items if old.share < 1 else 1e-9
        square = old.square + excess / max(items, changed)
        is_rescaled = not old.square / _RESCALED - 1e-9 <= square <= old.square * _RESCALED + 1e-9
        is_free = not users and 2 * added > items
        has_columns = len(self.descriptions.names) > columns and not (old.is_lossy and lost < 1)
        return has_grown or lost > tolerance or is_rescaled or is_free or has_columns

    def fit(self, slots: IntArray) -> Projection:
        """A projection for the items in these slots. `adopt` must follow."""
        most = max(min(_FITTED[0], _FITTED[1] // max(len(self.descriptions.keys), 1)), 1)
        rows = self.descriptions.read(sample_of(slots, most))
        return fit_projection(rows, self.descriptions.names, self.n_directions)

    def adopt(self, projection: Projection, items: int, matrix: FloatArray) -> None:
        """`matrix` leads from the present features to those of this projection."""
        if projection.basis != self.projection.basis:
            history = {basis: matrix @ earlier for basis, earlier in self.history.items()}
            history[self.projection.basis] = matrix
            history.pop(projection.basis, None)
            self.history = dict(list(history.items())[-_HISTORY:])
        self.projection, self._since = projection, [0.0, 0.0, 0.0]
        self._fit = [items, len(self.descriptions.names)]

    def parts(self, slot: int) -> dict[str, FloatArray]:
        """Each column's part in an item's features."""
        projection, found = self.projection, dict[str, FloatArray]()
        if len(projection.keys):
            parts = projection.parts(self.descriptions.read(np.array([slot])))
            distinct, codes = np.unique(families(projection.keys), return_inverse=True)
            totals = np.zeros((len(distinct), projection.width))
            np.add.at(totals, codes, parts)
            for family, total in zip(distinct.tolist(), totals, strict=True):
                name = self.descriptions.names.get(family, "")
                found[name] = found.get(name, 0) + total
        return found

    def export(self, snapshot: Snapshot) -> None:
        self.descriptions.export(snapshot)
        self.projection.export(snapshot)
        widths = [[int(basis), matrix.shape[1]] for basis, matrix in self.history.items()]
        snapshot.header |= {"fitted": self._fit, "since_fit": self._since, "history": widths}
        matrices = np.zeros((self.projection.width + 1, 0)), *self.history.values()
        snapshot.arrays["history"] = np.hstack(matrices)

    def restore(self, snapshot: Snapshot, width: int) -> None:
        """All but the descriptions."""
        header = snapshot.header
        self.projection, self.history = Projection.restore(snapshot, width), saved_history(snapshot)
        self._fit = [whole_number("fitted", count, 0, MAX_COUNT) for count in header["fitted"]]
        self._since = [real_number("since_fit", total) for total in header["since_fit"]]
        require((len(self._fit), len(self._since)) == (2, 3), "the state of the fit is garbled")


def saved_history(snapshot: Snapshot) -> dict[float, FloatArray]:
    listed, dim = snapshot.header["history"], snapshot.arrays["centres"].shape[-1]
    bases = [float(whole_number("history", basis, 1, KEY_LIMIT)) for basis, _ in listed]
    ends = np.cumsum([0, *(whole_number("history", size, 2, MAX_FEATURES) for _, size in listed)])
    table = snapshot.get("history", "f", dim, int(ends[-1]), low=-1e30, high=1e30)
    return dict(zip(bases, map(np.array, np.split(table, ends[1:], axis=1)), strict=False))


def sample_of(slots: IntArray, most: int) -> IntArray:
    """At most so many, in their order, and always the same ones."""
    if len(slots) <= most:
        return slots
    return slots[np.sort(np.random.default_rng(0).choice(len(slots), most, replace=False))]
