"""The models of `kernels/effects/contexts.py`, on the Python side."""

import math

import numpy as np

from dynucb.engine._memory import Slabs, attach, link, load_words, store_words
from dynucb.engine._model import Merge
from dynucb.engine._regressions import Regressions, checked_parts, squares_among_sums
from dynucb.engine._shrinkage import faded_since
from dynucb.engine._state import State
from dynucb.engine._vocabulary import Vocabulary
from dynucb.kernels.effects import contexts as kernel
from dynucb.kernels.features.vocabulary import CAPACITY, Feature
from dynucb.kernels.jit.pointers import WORD
from dynucb.kernels.linalg import layout
from dynucb.storage import Snapshot, require
from dynucb.validation import FloatArray, IntArray, real_number

_RIDGE = vars(layout.Model)["ridge"].offset // WORD
_KEY, _COUNT, _MEAN, _VARIANCE, _SEEN, _RELEVANCE = (
    getattr(Feature, name).offset // WORD
    for name in ("key", "count", "mean", "variance", "n_seen", "relevance")
)


class ContextModels:
    """The memory behind the struct's field `contexts`."""

    def __init__(self, state: State) -> None:
        self._state, self._struct = state, attach(state.fields, "contexts")
        self._models = Slabs(len(state.prior))
        self._statistics = np.zeros((CAPACITY, kernel.STATISTICS))
        self.vocabulary = Vocabulary()
        link(self._struct, models=self._models, statistics=self._statistics)
        link(self._struct, vocabulary=self.vocabulary.struct)

    def make_room(self, features: int) -> None:
        """For a context with so many."""
        self._models.reserve(min(self.vocabulary.size + features, CAPACITY))

    def erase_values(self) -> None:
        """Forget what may be one user's own: samples, and the numbers that have come only once."""
        self.vocabulary.erase_values()
        features = vars(self.vocabulary.struct)["features"][: self.vocabulary.size]
        features[np.ix_(features[:, _RELEVANCE] == 0, [_COUNT, _MEAN, _VARIANCE])] = 0

    def _starts(self, features: FloatArray) -> IntArray:
        """For each slot of an exported vocabulary, the address of its model or else 0."""
        return self._models.starts(np.arange(len(features))) * (features[:, _RELEVANCE] > 0)

    def export(self, snapshot: Snapshot) -> None:
        self.vocabulary.export(snapshot)
        starts = self._starts(snapshot.arrays["vocabulary"])
        Regressions(self._state, starts).export(snapshot, "context")
        ridges = load_words(starts[starts > 0], [_RIDGE], np.float64)
        snapshot.arrays["context_ridges"] = ridges[:, 0]
        snapshot.arrays["context_statistics"] = self._statistics[: len(starts)].copy()
        snapshot.header["context_fit"] = {
            "gamma": self._struct.gamma,
            "square": self._struct.square,
        }

    def restore(self, snapshot: Snapshot) -> None:
        self.vocabulary = Vocabulary()
        self.vocabulary.restore(snapshot)
        link(self._struct, vocabulary=self.vocabulary.struct)
        self.make_room(0)
        starts = self._starts(snapshot.get("vocabulary", "f", None, None))
        parts = checked_parts(self._state.dim, len(starts), snapshot, "context")
        is_matched = np.array_equal(starts > 0, snapshot.arrays["context_has_model"])
        require(is_matched, "the contexts' models do not match the vocabulary")
        models, present = Regressions(self._state, starts), starts[starts > 0]
        ridges = snapshot.get("context_ridges", "f", len(present), low=kernel.RIDGES[0], high=1e30)
        blank = self._state.blank(1.0)
        for start in present.reshape(-1, 1):
            store_words(start, np.arange(len(blank)), blank)
        store_words(present, [_RIDGE], ridges)
        for part, values in parts:
            models.write(part, values)
        shape = len(starts), kernel.STATISTICS
        self._statistics[: len(starts)] = snapshot.get("context_statistics", "f", *shape, low=0)
        for name in "gamma", "square":
            setattr(self._struct, name, real_number(name, snapshot.header["context_fit"][name]))

    def blend(self, merge: Merge) -> None:
        """Add the sums that the other has gained, key by key. They are yet to be solved."""
        (other, base, *_), own = merge, Snapshot()
        self.export(own)
        theirs, gained, rows = _gain_since(other, base, self._state.dim)
        features, count = own.arrays["vocabulary"], len(own.arrays["vocabulary"])
        added = theirs[~np.isin(theirs[:, _KEY], features[:, _KEY])][: CAPACITY - count]
        added[:, [_SEEN, _RELEVANCE]] = 0
        features = np.concatenate([features, added])
        statistics = np.pad(own.arrays["context_statistics"], [(0, len(added)), (0, 0)])
        sums, ridges = np.zeros((len(features), gained.shape[1])), np.zeros(len(features))
        had = features[:, _RELEVANCE] > 0
        sums[had], ridges[had] = own.arrays["context_sums"], own.arrays["context_ridges"]

        _, here, there = np.intersect1d(features[:, _KEY], theirs[:, _KEY], return_indices=True)
        is_outweighed = ~had[here] | (rows[there] > statistics[here, kernel.ROWS])
        ridges[here[is_outweighed]] = other.arrays["context_ridges"][there[is_outweighed]]
        sums[here] += gained[there]
        statistics[here, kernel.ROWS] += rows[there]
        features[here, _RELEVANCE] = 1
        has = features[:, _RELEVANCE] > 0
        own.arrays |= {"vocabulary": features, "context_statistics": statistics}
        own.arrays |= {"context_sums": sums[has], "context_ridges": ridges[has]}
        for part in "weights", "diagonal", "lower":
            width = own.arrays[f"context_{part}"].shape[1]
            own.arrays[f"context_{part}"] = np.zeros((int(has.sum()), width))
        own.arrays["context_has_model"] = has
        counted = own.header["vocabulary"]
        counted["rows"] = max(counted["rows"], other.header["vocabulary"]["rows"])
        self.restore(own)


def _gain_since(later: Snapshot, base: Snapshot | None, dim: int) -> tuple[FloatArray, ...]:
    """The features that have a model, and their sums and rows less what is left of the base's."""
    features, sums, rows = _modelled(later)
    if base is not None:
        (old, old_sums, old_rows), (kept, paid) = (
            _modelled(base),
            faded_since(later, base, "item_fit"),
        )
        _, here, there = np.intersect1d(features[:, _KEY], old[:, _KEY], return_indices=True)
        factors, (i, j) = np.full(dim + 1, math.sqrt(kept)), np.tril_indices(dim + 1)
        factors[-1] = paid / math.sqrt(kept) if kept else 0.0
        gained, squares = (
            sums[here] - factors[i] * factors[j] * old_sums[there],
            squares_among_sums(dim),
        )
        # Otherwise the key has lost its slot since, and come back.
        is_same = (gained[:, squares] >= -1e-6 * sums[here][:, squares]).all(axis=1)
        sums[here[is_same]] = gained[is_same]
        rows[here[is_same]] -= kept * old_rows[there[is_same]]
    return features, sums, np.maximum(rows, 0)


def _modelled(snapshot: Snapshot) -> tuple[FloatArray, FloatArray, FloatArray]:
    arrays, has_model = snapshot.arrays, snapshot.arrays["context_has_model"]
    rows = arrays["context_statistics"][has_model, kernel.ROWS]
    return arrays["vocabulary"][has_model], arrays["context_sums"].copy(), rows
