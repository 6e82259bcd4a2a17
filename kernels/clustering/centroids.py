"""Find the centroid nearest to a user's weights.

Centroids lie eight to a group, one in each lane: vector j of a group is coordinate j of all eight.
"""

import math

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats, Vectors, view
from dynucb.kernels.jit.simd import (
    LANES,
    broadcast,
    lane_max,
    lanes_reaching,
    lowest_bit,
    maximum,
    one_hot,
    where_greater,
    zeros,
)
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.linalg.layout import panel_count
from dynucb.kernels.linalg.update import dot

#: Distances this close, beside the lengths involved, differ only by rounding. They are a tie.
TIE = 1e-12


class Centroids(Struct):
    count: int
    dim: int
    groups: Floats  # lanes past the last centroid are infinite
    closeness: Floats  # scratch: minus the squared distance to each


@inline
def set_centroid(centroids: Centroids, k: int, point: Floats, scale: float) -> None:
    """Centroid k = scale * point. Whole vectors are stored, or the next search would stall."""
    dim, lane = centroids.dim, one_hot(k & 7)
    group = view(Vectors, centroids.groups) + (k >> 3) * dim
    for j in range(dim):
        group[j] = where_greater(lane, zeros(), scale * broadcast(point[j]), group[j])


@routine
def nearest_centroid(centroids: Centroids, weights: Floats, home: int) -> int:
    """On a tie `home` wins if it can, and otherwise the lowest index."""
    dim, closeness = centroids.dim, view(Vectors, centroids.closeness)
    closest = broadcast(-math.inf)
    for group in range(panel_count(centroids.count)):
        coordinates, even, odd = view(Vectors, centroids.groups) + group * dim, zeros(), zeros()
        for j in range(dim):
            gap = coordinates[j] - weights[j]
            even, odd = odd - gap * gap, even
        closeness[group] = total = even + odd
        closest = maximum(total, closest)
    if centroids.closeness[home] >= lane_max(closest):
        return home

    shortest = math.sqrt(-lane_max(closest))
    level = -((shortest + TIE * (shortest + math.sqrt(dot(weights, weights, dim)))) ** 2)
    if centroids.closeness[home] < level:
        for group in range(panel_count(centroids.count)):
            tied = lanes_reaching(closeness[group], level)
            if tied:
                return LANES * group + lowest_bit(tied)
    return home
