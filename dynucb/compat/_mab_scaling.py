"""``scale=True``: each arm standardises contexts by the rows that it has seen."""

import numpy as np

from dynucb.validation import FloatArray

FLAT = 1e-6  # a feature that deviates no more than this is centred, but not divided
_EPSILON = np.finfo(np.float64).eps
_MEAN, _DIVISOR = 1, 3


class Scaling:
    """`moments` is (arms, 4, features): each feature's count, mean, variance and divisor."""

    def __init__(self, moments: FloatArray) -> None:
        self.moments = moments

    @staticmethod
    def blank(n_arms: int, n_features: int) -> FloatArray:
        """The moments of arms that have seen nothing, and so change nothing."""
        moments = np.zeros((n_arms, 4, n_features))
        moments[:, _DIVISOR] = 1.0
        return moments

    def learn(self, arm: int, rows: FloatArray) -> FloatArray:
        """Pool the rows' moments with the arm's, and scale them. Earlier rows stay as they were."""
        count, mean, variance, _ = self.moments[arm]
        total, centre = count[0] + len(rows), np.einsum("ij->j", rows) / len(rows)
        share, gap, centred = len(rows) / total, centre - mean, rows - centre
        within = np.einsum("ij,ij->j", centred, centred) / total
        pooled = (1 - share) * (variance + share * gap**2) + within
        mean += share * gap
        deviation = np.sqrt(pooled)
        varies = deviation > np.maximum(FLAT, total * _EPSILON * np.abs(mean))
        count[:], variance[:] = total, pooled * varies
        self.moments[arm, _DIVISOR] = np.where(varies, deviation, 1.0)
        return self.apply(arm, rows)

    def apply(self, arms: int | slice, rows: FloatArray) -> FloatArray:
        """The rows as one arm sees them, or one row as each of several does."""
        scaled = rows - self.moments[arms, _MEAN]
        scaled /= self.moments[arms, _DIVISOR]
        return scaled
