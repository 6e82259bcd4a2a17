"""LinUCB in tuned NumPy, in float64 and with no checks, ids or lock.

- A round scores all candidates in one product, and updates the inverse in place by BLAS's `ger`.
- A shared model scores a batch in chunks that stay in the cache.
- Per-arm models score a batch in one `gemm`, of the inverses' upper triangles by the products of
  the contexts' features. That is half the arithmetic of multiplying by each inverse.
- A fit groups the rows by a radix sort, and sums them in chunks by `gemm`, which OpenBLAS runs
  faster than `syrk` at these sizes. It inverts by Cholesky, which is faster than `np.linalg.inv`.
"""

from functools import cached_property

import numpy as np
from scipy.linalg.blas import dgemm, dger
from scipy.linalg.lapack import dpotrf, dtrtri

from benches.peers.contender import Contender, Picks, Rewards
from benches.peers.workloads import Log

CHUNK = 1000  # rows


class NumPy(Contender):
    name, package = "NumPy", "numpy"
    is_peer = False
    remark = "no checks"

    def fit(self, log: Log) -> None:
        n, d = self.workload.n_models, self.workload.dim
        grams, sums = np.tile(np.eye(d), (n, 1, 1)), np.zeros((n, d))
        for gram, total, rows in zip(grams, sums, self.rows_by_model(log.arms), strict=True):
            rewards = log.rewards[rows]
            for start in range(0, len(rewards), CHUNK):
                part = slice(start, start + CHUNK)
                x = log.features[part] if n == 1 else log.features.take(rows[part], axis=0)
                dgemm(1.0, x.T, x.T, 1.0, gram.T, trans_b=True, overwrite_c=True)
                total += rewards[part].dot(x)
            root = dtrtri(dpotrf(gram.T, lower=True)[0], lower=True, overwrite_c=True)[0]
            np.dot(root.T, root, out=gram)
        self.inverses = grams  # Each was inverted in place.
        self.weights = np.vecdot(self.inverses, sums[:, None])

    def play(self, rounds: list[np.ndarray], rewards: Rewards) -> Picks:
        vars(self).pop("_triangles", None)
        return (self._play_shared if self.workload.is_shared else self._play_arms)(rounds, rewards)

    def choose(self, batch: np.ndarray) -> Picks:
        return (self._choose_shared if self.workload.is_shared else self._choose_arms)(batch)

    def _play_shared(self, blocks: list[np.ndarray], rewards: Rewards) -> Picks:
        inverse, w, picks = self.inverses[0], self.weights[0], []
        for block, paid in zip(blocks, rewards, strict=True):
            y, mean = block.dot(inverse), block.dot(w)
            variance = np.vecdot(y, block)
            a = (mean + np.sqrt(variance)).argmax()
            _add_row(inverse, w, y[a], variance[a], paid[a] - mean[a])
            picks.append(a)
        return picks

    def _play_arms(self, contexts: list[np.ndarray], rewards: Rewards) -> Picks:
        inverses, weights, picks = self.inverses, self.weights, []
        stacked = inverses.reshape(-1, self.workload.dim)
        for x, paid in zip(contexts, rewards, strict=True):
            y, mean = stacked.dot(x).reshape(weights.shape), weights.dot(x)
            variance = y.dot(x)
            a = (mean + np.sqrt(variance)).argmax()
            _add_row(inverses[a], weights[a], y[a], variance[a], paid[a] - mean[a])
            picks.append(a)
        return picks

    def _choose_shared(self, blocks: np.ndarray) -> Picks:
        rows = blocks.reshape(-1, self.workload.dim)
        scores = np.empty(len(rows))
        for start in range(0, len(rows), CHUNK):
            x = rows[start : start + CHUNK]
            variance = np.vecdot(x.dot(self.inverses[0]), x)
            scores[start : start + CHUNK] = x.dot(self.weights[0]) + np.sqrt(variance)
        return scores.reshape(blocks.shape[:2]).argmax(axis=1)

    def _choose_arms(self, contexts: np.ndarray) -> Picks:
        x, start = contexts.T.copy(), 0
        pairs = np.empty((self._triangles.shape[1], len(contexts)))
        for i in range(len(x)):
            np.multiply(x[i:], x[i], out=pairs[start : (start := start + len(x) - i)])
        return (self.weights.dot(x) + np.sqrt(self._triangles.dot(pairs))).argmax(axis=0)

    @cached_property
    def _triangles(self) -> np.ndarray:
        i, j = np.triu_indices(self.workload.dim)
        return np.ascontiguousarray(self.inverses[:, i, j] * np.where(i == j, 1.0, 2.0))


def _add_row(
    inverse: np.ndarray, w: np.ndarray, y: np.ndarray, variance: float, error: float
) -> None:
    """Sherman-Morrison in place, where y is the inverse times the row."""
    scale = 1 / (1 + variance)
    dger(-scale, y, y, 1, 1, inverse.T, 1, 1, 1)  # Keywords cost more. The last 1 is overwrite_a.
    w += y * (scale * error)
