"""From descriptions of any width to a few features, whose length is about 1.

A description is first standardised, to z. If it has few enough keys, the features are z less its
mean. Otherwise they are its principal components. Items that have ids alone get random directions.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dynucb.catalog._descriptions import Rows, families, some_of
from dynucb.engine import sparse_product
from dynucb.features import KEY_LIMIT, is_number
from dynucb.storage import Snapshot, require
from dynucb.validation import FloatArray, Id, IntArray, flag, real_number, stable_hash

MOST_KEYS = 2**15
HELD_OUT = 2048, 16  # From so many items on, one in so many is kept back to judge the fit by.
_LINEAR = 3.0  # Beyond this size, a z-score or a length grows as a logarithm.
_ALIKE = 4.0  # A vector's entries share a unit if their deviations are within this of the median.
_CAP = 3.0  # No component's deviation is more than this times the median one's.
_ROUNDS, _SPARE = 4, 16  # of subspace iteration, and its extra directions
_ARRAYS = "keys", "origins", "scales", "groups", "weights", "means"


@dataclass(frozen=True)
class Standardised:
    """The matrix z: a dense part in some of its columns, plus sparse entries."""

    columns: IntArray
    table: FloatArray
    rows: IntArray
    places: IntArray
    values: FloatArray
    known: FloatArray  # the share of each row's entries that have a column

    def times(self, matrix: FloatArray) -> FloatArray:
        product = sparse_product(len(self.table), self.rows, self.places, self.values, matrix)
        return np.asarray(product + self.table @ matrix[self.columns])

    def transposed_times(self, matrix: FloatArray, size: int) -> FloatArray:
        product = sparse_product(size, self.places, self.rows, self.values, matrix)
        product[self.columns] += self.table.T @ matrix
        return product

    def squares(self) -> FloatArray:
        """Each row's."""
        sparse = np.bincount(self.rows, self.values**2, len(self.table))
        return np.asarray(sparse + np.einsum("ij,ij->i", self.table, self.table))


@dataclass(frozen=True)
class Projection:
    """z = weight * soft((value - origin) * scale), and x = (z - t * mean) @ axes * gains.

    The categories of one group in one row are first scaled to length 1 together. In a lossy
    projection t is the item's length along the axes, over the usual one. Otherwise it is 1.
    """

    keys: FloatArray  # sorted. Without any, items get random directions
    origins: FloatArray
    scales: FloatArray
    groups: FloatArray  # -1 for none
    weights: FloatArray
    means: FloatArray
    axes: FloatArray  # orthonormal, or 0
    gains: FloatArray
    is_lossy: bool = False  # If so, each x is then scaled to length 1.
    # What to expect of further items.
    share: float = 1.0  # of |z - mean|^2 that the axes hold
    square: float = 0.0  # the mean |z - mean|^2

    @property
    def width(self) -> int:
        return len(self.gains)

    @cached_property
    def basis(self) -> float:
        """A number that only an equal projection has, which stands in slates."""
        parts = [getattr(self, name).tobytes() for name in (*_ARRAYS, "axes", "gains")]
        return float(2**48 + int.from_bytes(hashlib.blake2s(b"".join(parts)).digest()[:6]))

    def standardise(self, rows: Rows) -> Standardised:
        columns, has_column = _find(self.keys, rows.keys)
        table = (rows.table[:, has_column] - self.origins[columns]) * self.scales[columns]
        is_there, (keys, values) = rows.table == rows.table, rows.rest.pairs.T
        table = _soft(np.where(is_there[:, has_column], table, 0.0)) * self.weights[columns]
        (places, has_place), owners, count = _find(self.keys, keys), rows.owners, len(table)
        known = is_there[:, has_column].sum(axis=1) + np.bincount(owners, has_place, count)
        total = is_there.sum(axis=1) + np.diff(rows.rest.starts)

        owners, values = owners[has_place], values[has_place]
        values = _soft((values - self.origins[places]) * self.scales[places])
        if (grouped := self.groups[places] >= 0).any():
            pairs = owners[grouped] + count * self.groups[places[grouped]]
            cells = np.unique(pairs, return_inverse=True)[1]
            lengths = np.sqrt(np.bincount(cells, values[grouped] ** 2))
            values[grouped] /= np.maximum(lengths, 1e-30)[cells]
        known = np.where(total > 0, known / np.maximum(total, 1), 1.0)
        return Standardised(columns, table, owners, places, values * self.weights[places], known)

    def apply(self, rows: Rows, ids: Sequence[Id]) -> FloatArray:
        if not len(self.keys):
            return _random_directions(ids, self.width)
        whole = self.standardise(rows).times(self.axes) * self.gains
        linear = whole - self._centring(whole)[:, None] * (self._offset * self.gains)
        return np.asarray(linear * self._shrinkage(linear)[:, None])

    def _centring(self, whole: FloatArray) -> FloatArray:
        """Each item's t. Else all that the axes hold little of would point away from the mean."""
        if not self.is_lossy:
            return np.ones(len(whole))
        usual = 1.0 + np.sum((self._offset * self.gains) ** 2)
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", whole, whole) / usual))

    @cached_property
    def _offset(self) -> FloatArray:
        return self.means @ self.axes

    def _shrinkage(self, linear: FloatArray) -> FloatArray:
        lengths = np.maximum(np.linalg.norm(linear, axis=1), 1e-3)
        return np.asarray((1.0 if self.is_lossy else _soft(lengths.copy())) / lengths)

    def parts(self, rows: Rows) -> FloatArray:
        """For one item, each key's part in its features."""
        z = self.standardise(rows).transposed_times(np.ones((1, 1)), len(self.keys))
        t = self._centring(z.T @ self.axes * self.gains)
        parts = (z - t * self.means[:, None]) * self.axes * self.gains
        return np.asarray(parts * self._shrinkage(parts.sum(axis=0, keepdims=True)))

    def coverage(self, rows: Rows) -> tuple[FloatArray, FloatArray]:
        """For each item, the share of it that the features hold, and its |z - mean|^2."""
        z = self.standardise(rows)
        squares = z.squares() - 2 * z.times(self.means[:, None])[:, 0] + self.means @ self.means
        if not self.is_lossy:
            return z.known, np.maximum(squares, 0)
        held = ((z.times(self.axes) - self._offset) ** 2).sum(axis=1)
        return z.known * np.minimum(held / np.maximum(squares, 1e-12), 1), np.maximum(squares, 0)

    def export(self, snapshot: Snapshot) -> None:
        for name in *_ARRAYS, "axes", "gains":
            snapshot.arrays[f"projection_{name}"] = getattr(self, name)
        numbers = {"share": self.share, "square": self.square}
        snapshot.header["projection"] = numbers | {"is_lossy": self.is_lossy}

    @classmethod
    def restore(cls, snapshot: Snapshot, width: int) -> Self:
        keys = snapshot.get("projection_keys", "f", None, low=1, high=KEY_LIMIT)
        require((np.diff(keys) > 0).all(), "the projection's keys are out of order")
        shapes = dict.fromkeys(_ARRAYS, (len(keys),)) | {"axes": (len(keys), width)}
        arrays: dict[str, Any] = {
            name: snapshot.get(f"projection_{name}", "f", *shape, low=-1e50, high=1e50)
            for name, shape in (shapes | {"gains": (width,)}).items()
        }
        saved = snapshot.header["projection"]
        highs = {"share": 1.0, "square": 1e30}
        arrays |= {name: real_number(name, saved[name], 0, high) for name, high in highs.items()}
        return cls(**arrays, is_lossy=flag("is_lossy", saved["is_lossy"]))


def for_ids(width: int) -> Projection:
    return Projection(*[np.zeros(0)] * len(_ARRAYS), np.zeros((0, width)), np.ones(width))  # type: ignore[call-arg, arg-type]


def fit_projection(rows: Rows, names: dict[float, str], most: int) -> Projection:
    """One with at most so many features, for items like these."""
    count, judged = len(rows.table), rows
    if count >= HELD_OUT[0]:
        is_held = np.arange(count) % HELD_OUT[1] == HELD_OUT[1] - 1
        scaled = _fit_scales(rows, names, most)
        if scaled.is_lossy:
            rows, judged = (some_of(rows, np.flatnonzero(some)) for some in (~is_held, is_held))
    fitted = _fit_scales(rows, names, most) if judged is not rows or count < HELD_OUT[0] else scaled
    if not len(fitted.keys):
        fitted = for_ids(most)
    else:
        fitted = _fit_axes(fitted, fitted.standardise(rows), most)
    shares, squares = fitted.coverage(judged)
    return replace(fitted, share=float(shares.mean()), square=float(squares.mean()))


def _fit_scales(rows: Rows, names: dict[float, str], most: int) -> Projection:
    """All but the means, the axes and the gains."""
    size, (keys, counts, means, deviations) = len(rows.table), _statistics(rows)
    if len(keys) > most:  # What a single item has, its effect can learn.
        repeated = np.flatnonzero(counts > 1)
        kept = np.sort(repeated[np.argsort(-counts[repeated], kind="stable")[:MOST_KEYS]])
        kept = kept if size > 1 else np.arange(len(keys))
        keys, counts, means, deviations = keys[kept], counts[kept], means[kept], deviations[kept]
    is_lossy, numbers = len(keys) > most, is_number(keys)
    found, codes = np.unique(families(keys), return_inverse=True)
    labels = [names.get(family, "") for family in found.tolist()]
    columns = np.unique(np.array(labels, object), return_inverse=True)[1][codes]

    # A number that never varies can still tell by being there.
    varies = numbers & (deviations > 1e-12 * np.abs(means)) & (deviations > 1e-30)
    units = np.where(varies, deviations, np.where(np.abs(means) > 1e-30, np.abs(means), 1.0))
    weights = np.ones(len(keys))
    for column in np.flatnonzero(np.bincount(columns, varies) > 1):
        entries = np.flatnonzero(varies & (columns == column))
        ratios = deviations[entries] / np.median(deviations[entries])
        ratios = np.where((ratios < _ALIKE) & (ratios > 1 / _ALIKE), ratios, 1.0)
        # A vector counts for more than one number, but not for as much as all its entries.
        weights[entries] = ratios * np.sqrt(min(len(entries), most) ** 0.5 / (ratios @ ratios))
    rarity = np.log((1 + size) / counts) / np.log(1 + size)
    is_tag = is_lossy & ~numbers
    scales, groups = np.where(is_tag, rarity, 1 / units), np.where(is_tag, columns, -1.0)
    blank = np.zeros(len(keys)), np.zeros((len(keys), 0)), np.zeros(0)
    return Projection(keys, means * varies, scales, groups, weights, *blank, is_lossy)


def _statistics(rows: Rows) -> tuple[FloatArray, ...]:
    """The distinct keys, with the count, the mean and the deviation of each."""
    is_there, (others, values) = rows.table == rows.table, rows.rest.pairs.T
    keys, codes = np.unique(np.concatenate([rows.keys, others]), return_inverse=True)
    columns, places = codes[: len(rows.keys)], codes[len(rows.keys) :]

    def add_up(table: NDArray[Any], rest: FloatArray | None) -> FloatArray:
        totals = np.bincount(places, rest, len(keys)).astype(np.float64)
        totals[columns] += table.sum(axis=0, dtype=np.float64, where=is_there)
        return totals

    counts = add_up(is_there, None)
    means = add_up(rows.table, values) / np.maximum(counts, 1)
    squares = add_up((rows.table - means[columns]) ** 2, (values - means[places]) ** 2)
    found = keys, counts, means, np.sqrt(squares / np.maximum(counts, 1))
    return tuple(each[counts > 0] for each in found)


def _fit_axes(scaled: Projection, z: Standardised, most: int) -> Projection:
    count, size = len(z.table), len(scaled.keys)
    means = z.transposed_times(np.ones((count, 1)), size)[:, 0] / count
    if not scaled.is_lossy:
        variance = z.squares().mean() - means @ means
        gains = np.full(size, variance**-0.5 if variance > 1e-9 else 1.0)
        return replace(scaled, means=means, axes=np.eye(size), gains=gains)

    axes = np.random.default_rng(0).standard_normal((size, min(most + _SPARE, size)))
    for _ in range(_ROUNDS):
        axes = np.linalg.qr(z.transposed_times(z.times(axes) - means @ axes, size))[0]
    scores = z.times(axes) - means @ axes
    variances, rotation = np.linalg.eigh(scores.T @ scores / count)
    variances, axes = variances[: -most - 1 : -1], axes @ rotation[:, : -most - 1 : -1]
    is_real = variances > 1e-9
    if not is_real.any():
        return replace(scaled, means=means, axes=0 * axes, gains=np.ones(most))
    deviations = np.sqrt(np.where(is_real, variances, 1.0))
    wanted = np.minimum(deviations, _CAP * np.median(deviations[is_real]))
    gains = is_real * wanted / deviations / np.linalg.norm(wanted[is_real])
    return replace(scaled, means=means, axes=axes * is_real, gains=gains)


def _find(keys: FloatArray, wanted: FloatArray) -> tuple[IntArray, NDArray[np.bool_]]:
    """Where those of the wanted keys are that are there, and which those are."""
    places = np.searchsorted(keys, wanted)
    is_there = places < len(keys)
    is_there[is_there] = keys[places[is_there]] == wanted[is_there]
    return places[is_there], is_there


def _soft(values: FloatArray) -> FloatArray:
    """Overwrite what is large with what grows only as its logarithm, so that no typo rules."""
    if (is_large := np.abs(values) > _LINEAR).any():
        large = values[is_large]
        values[is_large] = np.sign(large) * (_LINEAR + np.log1p(np.abs(large) - _LINEAR))
    return values


def _random_directions(ids: Sequence[Id], width: int) -> FloatArray:
    """A unit vector for each id, the same in every process. The mixing is SplitMix64's."""
    seeds = np.fromiter((stable_hash(name, 0) for name in ids), np.uint64, len(ids))
    words = seeds[:, None] + np.arange(width, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        words = (words ^ words >> np.uint64(shift)) * np.uint64(factor)
    entries = (words >> np.uint64(32)) + 0.5 - 2.0**31
    return np.asarray(entries / np.linalg.norm(entries, axis=1, keepdims=True))


def mapping(old: FloatArray, new: FloatArray, weights: FloatArray) -> FloatArray:
    """The matrix that best turns rows of old features into new ones. Both end in the constant."""
    weighted = old.T * (weights / weights.sum())
    gram = weighted @ old + np.diag(np.append(np.full(len(weighted) - 1, 1e-5), 0.0))
    matrix = np.linalg.solve(gram, weighted @ new).T
    matrix[-1] = np.eye(len(gram))[-1]
    return np.asarray(matrix)
