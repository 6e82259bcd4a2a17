"""Scoring against the core's peak, and the top of a big catalogue against NumPy."""

import ctypes
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.linalg.blas import dtrmm
from threadpoolctl import threadpool_limits

from benches.targets.measure import Figure, interleaved
from benches.workloads import unit_rows
from dynucb import LinUCB
from dynucb.kernels.drivers import serving
from dynucb.kernels.jit.compiling import entry, has_avx512
from dynucb.kernels.jit.simd import LANES, broadcast, lane_sum
from dynucb.policies import engine_of

CANDIDATES, CALLS, STEPS = 256, 200, 10**6
CHAINS = 12 if has_avx512() else 6  # as many as fit in the registers


@entry
def multiply_and_add(steps: int, x: float) -> float:
    """`CHAINS` independent multiply-adds of a vector in each step, and nothing else."""
    v = broadcast(x)
    a, b, c, d, e, f = v, v + 1.0, v + 2.0, v + 3.0, v + 4.0, v + 5.0
    g, h, i, j, k, m = v + 6.0, v + 7.0, v + 8.0, v + 9.0, v + 10.0, v + 11.0
    for _ in range(steps):
        a, b, c, d, e, f = a * v + v, b * v + v, c * v + v, d * v + v, e * v + v, f * v + v
        if CHAINS == 12:
            g, h, i, j, k, m = g * v + v, h * v + v, i * v + v, j * v + v, k * v + v, m * v + v
    return lane_sum(a + b + c + d + e + f + g + h + i + j + k + m)


def measure(data: Path | None) -> Iterator[Figure]:
    for dim in 25, 64, 128:
        yield from share_of_peak(dim)
    with threadpool_limits(1):
        yield from top_ten()


def share_of_peak(dim: int) -> Iterator[Figure]:
    """Only the multiply-adds that the maths needs count: w'x, W x, and the sum of D y^2."""
    policy, table = trained(dim)[0], unit_rows(CANDIDATES, dim)
    policy.predict(table)
    given = serving.Round(table.ctypes.data, dim, CANDIDATES)
    state = engine_of(policy).state
    kernel = partial(serving.score_part.compiled, state.address, ctypes.addressof(given), 0)
    seconds = interleaved(
        {
            "peak": partial(multiply_and_add, STEPS, 0.5),
            "kernel": lambda: [kernel(CANDIDATES) for _ in range(CALLS)],
            "predict": lambda: [policy.predict(table) for _ in range(CALLS)],
        },
        repeats=41,
    )
    peak = STEPS * CHAINS * LANES / seconds["peak"]
    needed = CALLS * CANDIDATES * (dim + dim * (dim - 1) / 2 + dim)
    yield Figure("The core's peak in float64", 2 * peak / 1e9, "GF/s")
    for name, least in ("kernel", 60), ("predict", 45):
        share = 100 * needed / seconds[name] / peak
        yield Figure(f"Scoring {CANDIDATES} candidates at d = {dim}: {name}", share, "%", least)


def top_ten(count: int = 10**6, dim: int = 64, chunk: int = 1000) -> Iterator[Figure]:
    (policy, inverse, weights), table = trained(dim), unit_rows(count, dim, seed=2)
    root = np.asfortranarray(np.linalg.cholesky(inverse).T)

    def by_numpy(is_triangular: bool) -> list[int]:
        scores = np.empty(count)
        for start in range(0, count, chunk):  # Chunks stay in the cache.
            x = table[start : start + chunk]
            y = dtrmm(1.0, root, x.T).T if is_triangular else x.dot(inverse)
            variance = np.vecdot(y, y if is_triangular else x)
            scores[start : start + chunk] = x.dot(weights) + np.sqrt(variance)
        top = np.argpartition(scores, -10)[-10:]
        return top[np.argsort(-scores[top])].tolist()

    policy.rank(table[:2], 2)
    tracemalloc.start()
    slate, extra = policy.rank(table, 10).arms, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert slate == by_numpy(False) == by_numpy(True)
    seconds = interleaved(
        {
            "rank": partial(policy.rank, table, 10),
            "NumPy by gemm": partial(by_numpy, False),
            "NumPy by trmm": partial(by_numpy, True),
        }
    )
    for name, cost in seconds.items():
        yield Figure(f"The top 10 of a million: {name}", 1e3 * cost, "ms")
    ours = seconds.pop("rank")
    yield Figure("The same, against the faster NumPy", min(seconds.values()) / ours, "times", 3)
    yield Figure("Its memory, against the catalogue's", 100 * extra / table.nbytes, "%", most=10)


def trained(dim: int) -> tuple[LinUCB, np.ndarray, np.ndarray]:
    """A policy, with its inverse and its weights."""
    features = unit_rows(5000, dim, seed=1)
    rewards = features @ unit_rows(dim, seed=3)
    inverse = np.linalg.inv(np.eye(dim) + features.T @ features)
    return LinUCB(dim, seed=0).learn(features, rewards), inverse, inverse @ (rewards @ features)
