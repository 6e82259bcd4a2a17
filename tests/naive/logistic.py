"""LogisticUCB, as one Gaussian for each owner."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

import dynucb
from tests.naive.linear import LinUCB


def mode(mean, variance, reward):
    """The likeliest logit under a normal prior, after one reward."""

    def slope(logit):
        return variance * (reward - expit(logit)) - (logit - mean)

    return brentq(slope, mean - variance - 1, mean + variance + 1, xtol=1e-15, maxiter=2000)


class LogisticUCB(LinUCB):
    """Each row leaves a Gaussian factor: what it added to M, and to M w. Decay fades those."""

    def __init__(self, n_features, **settings):
        super().__init__(n_features, **settings)
        self.factors = {}

    def solve(self, owners):
        matrix, vector = self.ridge * np.eye(self.n_features), np.zeros(self.n_features)
        for row in self.rows.get(owners[0], []):
            curvature, pull = self.factors[row.serial]
            matrix, vector = matrix + row.weight * curvature, vector + row.weight * pull
        return matrix, np.linalg.solve(matrix, vector)

    def add(self, owner, row):
        (matrix, w), x = self.solve([owner]), row.x
        along = row.weight * np.linalg.solve(matrix, x)
        p = expit(mode(w @ x, x @ along, row.reward))
        moved, curvature = w + (row.reward - p) * along, p * (1 - p) * np.outer(x, x)
        self.factors[row.serial] = curvature, curvature @ moved + (row.reward - p) * x
        super().add(owner, row)

    def posterior(self, features, user=None, arms=None):
        """The candidates' mean logits and their covariance."""
        if self.per != "arm":
            return super().posterior(features, user, arms)
        logit, width, _ = super().predict(features, user, arms)
        return logit, np.diag(width**2)

    def predict(self, features, user=None, arms=None):
        logit, width, score = super().predict(features, user, arms)
        return dynucb.Prediction(expit(logit), width, expit(score))
