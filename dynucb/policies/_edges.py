"""The graph that CLUB starts with."""

import math
from typing import Any

import numpy as np

from dynucb.engine import Adjacency
from dynucb.validation import Id, IntArray, encode

MAX_COMPLETE = 10_000  # users: 400 MB of edges


def complete(n: int) -> Adjacency:
    if n > MAX_COMPLETE:
        raise ValueError(
            f"a complete graph of {n:,} users has {n * (n - 1) // 2:,} edges, and each round "
            f'tests {n - 1:,} of them. The limit is {MAX_COMPLETE:,} users. Use graph="random", '
            "or pass pairs of users."
        )
    others = np.arange(n - 1, dtype=np.int32)
    neighbours = others + (others >= np.arange(n, dtype=np.int32)[:, None])
    return Adjacency(np.arange(n + 1) * (n - 1), neighbours.ravel(), np.zeros(n, np.int64))


def random_edges(n: int, seed: int) -> IntArray:
    """Each pair with probability 3 ln(n) / n, in time that follows the number of edges."""
    random, pairs = np.random.default_rng(seed % 2**64), n * (n - 1) // 2
    count = random.binomial(pairs, min(3 * math.log(n) / n, 1.0)) if pairs else 0
    numbers = np.sort(random.choice(pairs, count, replace=False, shuffle=False))
    firsts = np.arange(n) * (np.arange(n) - 1) // 2  # the number of the pair (v, 0)
    v = np.searchsorted(firsts, numbers, side="right") - 1
    return np.column_stack([numbers - firsts[v], v])


def given_edges(pairs: Any, users: list[Id]) -> IntArray:
    """Pairs of ids, as pairs of positions in `users`."""
    if hasattr(pairs, "to_numpy"):
        pairs = pairs.to_numpy()
    if not isinstance(pairs, np.ndarray):
        pairs = np.array(list(pairs), object)
    if len(pairs) and pairs.shape[1:] != (2,):
        raise ValueError('graph must be "random", "complete", or pairs of users')
    ends, position = encode("graph", pairs.ravel()), {user: i for i, user in enumerate(users)}
    if strangers := [user for user in ends.distinct if user not in position]:
        raise ValueError(f"graph names the user {strangers[0]!r}, who is not among users")
    return np.array([position[user] for user in ends.distinct], np.int64)[ends.codes].reshape(-1, 2)


def sparse(n: int, edges: IntArray) -> Adjacency:
    """Direction, repeats and loops are ignored."""
    if n == 0:
        return complete(0)
    from scipy.sparse import coo_array, csgraph

    u, v = edges[edges[:, 0] != edges[:, 1]].astype(np.int32).T
    ends = np.concatenate([u, v]), np.concatenate([v, u])
    matrix = coo_array((np.ones(2 * len(u), bool), ends), shape=(n, n)).tocsr()
    matrix.sum_duplicates()
    components = csgraph.connected_components(matrix, connection="strong")[1]
    return Adjacency(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), components)
