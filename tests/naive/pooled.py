"""HierarchicalUCB and AutoUCB, whose users are drawn toward a centre."""

import numpy as np

import dynucb
from tests.naive.linear import LinUCB
from tests.naive.refitting import Fit


class Pooled(LinUCB):
    def __init__(self, n_features, **settings):
        super().__init__(n_features, per="user", **settings)

    def evidence(self, user):
        """Her rows, each sqrt(weight) [x r]."""
        rows = [np.sqrt(r.weight) * np.append(r.x, r.reward) for r in self.rows.get(user, [])]
        return np.reshape(rows, (len(rows), self.n_features + 1))

    def posterior(self, features, user=None, arms=None):
        x, (taste, covariance) = np.asarray(features, float), self.belief(user)
        return x @ taste, x @ covariance @ x.T

    def calibrated(self, user):
        """The belief that widths go by."""
        return self.belief(user)

    def predict(self, features, user=None, arms=None):
        x, (taste, covariance) = np.asarray(features, float), self.calibrated(user)
        mean, width = x @ taste, np.sqrt((x @ covariance * x).sum(axis=1))
        return dynucb.Prediction(mean, width, mean + self.alpha * width)


class HierarchicalUCB(Pooled):
    def belief(self, user):
        """Her weights' mean and covariance, from one regression on everybody's unknowns at once.

        The unknowns are the shared weights, her offset, and then each other user's offset.
        """
        dim, users = self.n_features, [user, *(other for other in self.rows if other != user)]
        blocks = np.eye(len(users) + 1)
        selectors = [np.kron(blocks[0] + block, np.eye(dim)) for block in blocks[1:]]
        rows = list(map(self.evidence, users))
        design = np.vstack([z[:, :-1] @ s for z, s in zip(rows, selectors, strict=True)])
        prior = np.diag(np.repeat([1.0] + [self.ridge] * len(users), dim))
        gain = np.linalg.solve(prior + design.T @ design, selectors[0].T).T
        return gain @ design.T @ np.vstack(rows)[:, -1], gain @ selectors[0].T


class AutoUCB(Pooled):
    """Takes the fitted settings from `policy` as they are now. `Fit` checks those."""

    def __init__(self, n_features, *, policy, alpha, adapt):
        super().__init__(n_features, alpha=alpha)
        self.policy = policy

    def membership(self, user):
        fit = Fit(self.policy)
        return fit.shares(fit.scaled(self.evidence(user)))[1:] if fit.trust else np.ones(1)

    def belief(self, user):
        return Fit(self.policy).belief(self.evidence(user))

    def calibrated(self, user):
        fit = Fit(self.policy)
        return fit.belief(self.evidence(user), fit.excess)
