"""The models of `kernels/effects/contexts.py`, on the Python side."""

import math
from collections.abc import Iterable

import numpy as np

from dynucb.engine._memory import Slabs, address_of, attach, link, load_words, store_words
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
        features = self.vocabulary.features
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
        other, base, *_ = merge
        theirs, gained, rows = _gain_since(other, base, self._state.dim)
        is_new = ~np.isin(theirs[:, _KEY], self.vocabulary.keys)
        there, here = self._open(theirs[:, _KEY])
        self._take_usage(here[is_new[there]], theirs[there[is_new[there]]])
        models, known = self._at(here), self._statistics[here, kernel.ROWS]
        is_outweighed = (known == 0) | (rows[there] > known)
        ridges = other.arrays["context_ridges"][there[is_outweighed]]
        store_words(models.starts[is_outweighed], [_RIDGE], ridges)
        models.write("sums", models.read("sums") + gained[there])
        self._statistics[here, kernel.ROWS] += rows[there]
        counted = self.vocabulary.struct
        counted.rows = max(counted.rows, other.header["vocabulary"]["rows"])

    def _open(self, keys: FloatArray) -> tuple[IntArray, IntArray]:
        """Give these keys models. Return the positions and slots of those that found room."""
        keys, slots = np.ascontiguousarray(keys), np.empty(len(keys), np.int64)
        self.make_room(len(keys))
        given = address_of(self._struct), address_of(keys), len(keys), address_of(slots)
        kernel.open_models(self._state.address, *given)
        return np.flatnonzero(slots >= 0), slots[slots >= 0]

    def _at(self, slots: IntArray) -> Regressions:
        return Regressions(self._state, self._models.starts(slots))

    def _take_usage(self, slots: IntArray, features: FloatArray) -> None:
        usage = [_COUNT, _MEAN, _VARIANCE]
        self.vocabulary.features[np.ix_(slots, usage)] = features[:, usage]

    # What shards share: the few keys that have had rows since the last sync.

    def export_keys(self, snapshot: Snapshot, keys: FloatArray) -> None:
        """As much of `export` as `blend` and `overwrite` need, for those that have models."""
        features = self.vocabulary.features
        slots = np.flatnonzero(np.isin(features[:, _KEY], keys) & (features[:, _RELEVANCE] > 0))
        models = self._at(slots)
        snapshot.header["vocabulary"] = {"rows": self.vocabulary.struct.rows}
        snapshot.arrays |= {
            "vocabulary": features[slots],
            "context_has_model": np.ones(len(slots), bool),
            "context_sums": models.read("sums"),
            "context_ridges": load_words(models.starts, [_RIDGE], np.float64)[:, 0],
            "context_statistics": self._statistics[slots],
        }

    def overwrite(self, snapshot: Snapshot, evidence: bool) -> None:
        """Take a replica's ridges for some keys, and with `evidence` their sums and usage too."""
        arrays = snapshot.arrays
        there, here = self._open(arrays["vocabulary"][:, _KEY])
        models, statistics = self._at(here), arrays["context_statistics"][there]
        if evidence:
            self._take_usage(here, arrays["vocabulary"][there])
        else:
            statistics[:, kernel.ROWS] = self._statistics[here, kernel.ROWS]
        self._statistics[here] = statistics
        store_words(models.starts, [_RIDGE], arrays["context_ridges"][there])
        models.solve(arrays["context_sums"][there] if evidence else models.read("sums"))
        fits = self._statistics[: self.vocabulary.size, [kernel.GAMMA, kernel.SQUARE]]
        self._struct.gamma, self._struct.square = fits.sum(axis=0)

    def add_usage(self, base: Snapshot, usage: FloatArray) -> None:
        """Set the keys' counts and moments to those in `base`, with a table of `usage_of` added."""
        features = self.vocabulary.features
        before = base.arrays["vocabulary"][:, [_KEY, _COUNT, _MEAN, _VARIANCE]]
        after = pooled_usage([before, usage])
        _, here, there = np.intersect1d(features[:, _KEY], after[:, 0], return_indices=True)
        features[np.ix_(here, [_COUNT, _MEAN, _VARIANCE])] = after[there, 1:]


def usage_of(pairs: FloatArray) -> FloatArray:
    """A row for each key among these features: the key, its count, its mean and its variance."""
    keys, values = pairs.T
    return pooled_usage([np.column_stack([keys, np.ones(len(keys)), values, 0 * values])])


def pooled_usage(tables: Iterable[FloatArray]) -> FloatArray:
    """One such table for several."""
    keys, counts, means, variances = np.concatenate([np.zeros((0, 4)), *tables]).T
    distinct, codes = np.unique(keys, return_inverse=True)
    count = np.bincount(codes, counts)
    shares = counts / np.maximum(count, 1e-300)[codes]
    mean = np.bincount(codes, shares * means)
    variance = np.bincount(codes, shares * (variances + (means - mean[codes]) ** 2))
    return np.column_stack([distinct, count, mean, variance])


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
