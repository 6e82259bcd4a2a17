"""``scale=True``: each arm standardises contexts by the rows that it has seen."""

import numpy as np

from dynucb._arrays import FloatArray

FLAT = 1e-6  # a feature that deviates no more than this is centred, but not divided
_EPSILON = np.finfo(np.float64).eps
_COUNT, _MEAN, _VARIANCE, _DIVISOR = range(4)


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

    def observe(self, arm: int, rows: FloatArray) -> None:
        """Pool the rows' moments with the arm's. What it has learned is not scaled again."""
        count, mean, variance, _ = self.moments[arm]
        total, centre = count + len(rows), rows.mean(axis=0)
        share, gap, centred = len(rows) / total, centre - mean, rows - centre
        within = np.einsum("ij,ij->j", centred, centred) / total
        variance = (1 - share) * (variance + share * gap**2) + within
        mean, deviation = mean + share * gap, np.sqrt(variance)
        varies = deviation > np.maximum(FLAT, total * _EPSILON * np.abs(mean))
        self.moments[arm] = total, mean, variance * varies, np.where(varies, deviation, 1.0)

    def apply(self, arms: int | slice, rows: FloatArray) -> FloatArray:
        """The rows as one arm sees them, or one row as each of several does."""
        scaled = rows - self.moments[arms, _MEAN]
        scaled /= self.moments[arms, _DIVISOR]
        return scaled
