"""The random draws that rounds are made of, for all rounds at once."""

import zlib

import numpy as np

from dynucb.validation import IntArray, optional_seed


def generator(seed: int | None, purpose: str) -> np.random.Generator:
    """Return a stream that is independent of any other use of the same `seed`."""
    key = zlib.crc32(purpose.encode())
    return np.random.default_rng(np.random.SeedSequence(optional_seed(seed), spawn_key=[key]))


def distinct_items(rng: np.random.Generator, n_items: int, n_rounds: int, size: int) -> IntArray:
    """Return (n_rounds, size): in each row, distinct uniform numbers below `n_items`."""
    if n_items < 4 * size:
        return rng.permuted(np.tile(np.arange(n_items), (n_rounds, 1)), axis=1)[:, :size]
    drawn = rng.integers(n_items, size=(n_rounds, size))
    pending = np.arange(n_rounds)
    # Redrawing repeats favours no item, so every set is as likely as any other.
    while len(pending):
        rows = np.sort(drawn[pending], axis=1)
        repeated = rows[:, 1:] == rows[:, :-1]
        rows[:, 1:][repeated] = rng.integers(n_items, size=np.count_nonzero(repeated))
        drawn[pending] = rows
        pending = pending[repeated.any(axis=1)]
    return rng.permuted(drawn, axis=1, out=drawn)


def pairs_with_repeats(rng: np.random.Generator, counts: IntArray, n_rounds: int) -> IntArray:
    """Draw a uniform user, then one of her pairs. User u owns the next `counts[u]` pairs."""
    users = rng.integers(len(counts), size=n_rounds)
    return (np.cumsum(counts) - counts)[users] + rng.integers(counts[users])


def pairs_without_repeats(rng: np.random.Generator, counts: IntArray, n_rounds: int) -> IntArray:
    """Draw a uniform user among those with pairs left, then one of the pairs that she has left.

    Let each user's pairs arrive by a Poisson process of rate 1, so that the next arrival is as
    likely to be any waiting user's. Given the time of arrival n + 1, which is Gamma(n + 1), the
    n before it are independent and uniform.
    """
    arrivals = np.repeat(rng.gamma(counts + 1), counts) * rng.random(counts.sum())
    return np.argsort(arrivals)[:n_rounds]
