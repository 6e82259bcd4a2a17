import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dynucb.engine._memory import address_of
from dynucb.kernels.clustering.centroids import Centroids, nearest_centroid, set_centroid
from dynucb.kernels.jit.compiling import entry
from dynucb.kernels.jit.pointers import Floats


@entry
def _nearest(centroids: Centroids, points: Floats, weights: Floats, home: int) -> int:
    for k in range(centroids.count):
        set_centroid(centroids, k, points + k * centroids.dim, 1.0)
    return nearest_centroid(centroids, weights, home)


def nearest(points, weights, home):
    count, dim = points.shape
    groups, closeness = np.full((count + 8) * dim, np.inf), np.zeros(count + 8)
    centroids = Centroids(count, dim, address_of(groups), address_of(closeness))
    padded = np.concatenate([weights, np.zeros(8)])
    return _nearest(address_of(centroids), address_of(points), address_of(padded), home)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 2**32))
def test_the_nearest_wins_and_ties_go_home_or_else_to_the_lowest(count, dim, seed):
    random = np.random.default_rng(seed)
    points, weights = random.integers(2, size=(count, dim)), random.integers(2, size=dim)
    home, distances = int(random.integers(count)), ((points - weights) ** 2).sum(axis=1)
    expected = home if distances[home] == distances.min() else distances.argmin()
    assert nearest(points / 3, weights / 3, home) == expected


def test_a_lead_that_is_only_rounding_moves_nobody():
    points, weights = np.array([[0.1 + 0.2], [0.3], [0.3 - 1e-9]]), np.array([0.1])
    assert nearest(points[:2], weights, home=0) == 0
    assert nearest(points, weights, home=0) == 2
