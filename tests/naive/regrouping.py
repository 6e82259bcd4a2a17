"""When AutoUCB's clusters merge, split and go."""

import itertools
import math
from typing import NamedTuple

import numpy as np

FEWEST = 2.5


class Group(NamedTuple):
    centre: np.ndarray
    size: float
    precision: np.ndarray  # what its users say of the centre
    prior: np.ndarray
    scatter: np.ndarray  # the sum of [g 1][g 1]' over its users' gradients g


def are_alike(one, other, noise):
    gap = one.centre - other.centre
    errors = sum(noise**2 / (gap @ (g.precision + g.prior) @ gap) for g in (one, other))
    return 1 / errors < 2 * len(gap)


def halves(group, noise):
    """The two halves of a group whose users differ by more than chance. Otherwise none."""
    if group.size < 4 * FEWEST:
        return []
    dim, total, inverse = len(group.centre), group.scatter[-1, :-1], group.precision + group.prior
    spread = np.linalg.solve(inverse, group.scatter[:-1, :-1] - np.outer(total, total) / group.size)
    expected = np.linalg.solve(inverse, group.precision)
    level = max(np.trace(spread) / np.trace(expected), noise**2)

    def length(vector):
        return math.sqrt(vector @ inverse @ vector)

    # Where the top eigenvalues are close, 40 steps of the power method differ from the eigenvector.
    before = np.linalg.matrix_power(spread / np.trace(spread), 39) @ np.sin(1 + np.arange(dim) ** 2)
    axis = spread @ before
    value = length(axis) / length(before)
    if value <= level * (1 + math.sqrt(dim / group.size)) ** 2:
        return []
    step = axis / length(axis) * math.sqrt(2 / math.pi * (value - level) * group.size)
    return [group._replace(centre=group.centre + s * step, size=group.size / 2) for s in (1, -1)]


def regroup(everybody, clusters, noise, trust):
    """The new clusters, and the names of the rules that applied."""
    if not clusters:
        clusters = halves(everybody, noise)
        return clusters, {"first split"} if clusters else set()

    clusters, count, merged, events = list(clusters), len(clusters), set(), set()
    for j, k in sorted(itertools.combinations(range(count), 2), key=lambda pair: pair[::-1]):
        one, other = clusters[j], clusters[k]
        if j not in merged and min(one.size, other.size) >= FEWEST and are_alike(one, other, noise):
            centre = np.average([one.centre, other.centre], axis=0, weights=[one.size, other.size])
            clusters[j] = one._replace(centre=centre, size=one.size + other.size)
            clusters[k] = other._replace(size=0)
            merged.add(j)
            events.add("merge")
    for k in sorted(set(range(count)) - merged):
        if pair := halves(clusters[k], noise):
            if len(clusters) < (39 if trust > 0.5 else 4):
                clusters[k] = pair[0]
                clusters.append(pair[1])
                events.add("split")
            else:
                events.add("full")
    if any(0 < cluster.size < FEWEST for cluster in clusters):
        events.add("drop")
    clusters = [cluster for cluster in clusters if cluster.size >= FEWEST]
    return (clusters, events) if len(clusters) > 1 else ([], events | {"dissolve"})
