"""How AutoUCB's settings move on from those that it has saved.

A user is her rows z, each sqrt(weight) [x r]. Group 0 is everybody, and the rest are clusters.
"""

import math

import numpy as np

from tests.naive.regrouping import Group, regroup

SWEPT = "rows", "lengths", "powers", "unexplained", "explained", "explained_by_clusters"


def square(triangles):
    """Symmetric matrices from their lower triangles."""
    size = math.isqrt(2 * triangles.shape[1])
    matrices, (i, j) = np.zeros((len(triangles), size, size)), np.tril_indices(size)
    matrices[:, i, j] = matrices[:, j, i] = triangles
    return matrices


class Fit:
    def __init__(self, policy):
        header, arrays, _ = policy.__getstate__()
        vars(self).update(header["fit"])
        self.ridge, self.noise, self.n_updates = (
            header["pooling"],
            header["noise"],
            policy.n_updates,
        )
        self.cursor, self.end, self.n_slots = header["cursor"], header["end"], header["swept_slots"]
        self.centres, self.sizes = arrays["centres"], arrays["sizes"]
        self.shared = square(arrays["shared_sums"])[0, :-1, :-1]
        messages, self.scatters = square(arrays["messages"]), square(arrays["scatters"])
        self.precisions, self.pulls = messages[:, :-1, :-1], messages[:, -1, :-1]

    @property
    def stray(self):
        """The noise, as it shows in sums that have decayed."""
        return self.noise * math.sqrt(max(self.freshness, 0.5))

    def taste(self, z, centre):
        x, prior = z[:, :-1], self.ridge * np.eye(len(centre))
        return np.linalg.solve(x.T @ x + prior, x.T @ z[:, -1] + prior @ centre)

    def whitened(self, z):
        """Her rows with her own offset integrated out, so that they speak of the centre alone."""
        covariance = np.eye(len(z)) + z[:, :-1] @ z[:, :-1].T / self.ridge
        return np.linalg.solve(np.linalg.cholesky(covariance), z)

    def misfits(self, z):
        """For each centre, -2 noise^2 times the log likelihood of her rewards, less a constant."""
        white = self.whitened(z)
        return ((white[:, -1] - self.centres @ white[:, :-1].T) ** 2).sum(axis=1)

    def shares(self, z):
        misfits = self.misfits(z)[1:] / (2 * self.stray**2)
        behind = misfits - misfits.min(initial=np.inf)
        odds = self.sizes[1:] * np.exp(-behind) * (behind <= 12)
        return np.append(1.0, odds / odds.sum())

    def centre(self, z, trust):
        return (1 - trust) * self.centres[0] + trust * self.shares(z)[1:] @ self.centres[1:]

    def learn(self, slots, slot, row, weight):
        """One more row for a user. `slots` has every user's rows, and gains this one."""
        self.n_updates += 1
        if len(self.centres) > 1:
            z = slots[slot]
            common, clustered = (row[:-1] @ self.taste(z, self.centre(z, t)) for t in (0, 1))
            change, error = clustered - common, row[-1] - common
            kept = 1 - 1 / min((self.n_updates - 1) / 4 + 1, 100_000)
            self.agreement = kept * self.agreement + change * error
            self.boldness = kept * self.boldness + change**2
            self.doubt = kept**2 * self.doubt + (change * error) ** 2
        slots[slot] = np.vstack([slots[slot], row])
        self.mass += (min(weight, 1) - self.mass) / self.n_updates
        self.freshness += (1 - self.freshness) * min(weight, 1) / (self.mass * self.n_updates)
        self.n_slots, self.end = max(self.n_slots, slot + 1), max(self.end, 1)
        self.credit += np.clip(self.end / (0.1 * self.n_updates), 1 / 3, 5)
        while self.credit >= 1:
            self.visit(slots[self.cursor])
            self.credit, self.cursor = self.credit - 1, self.cursor + 1
            if self.cursor == self.end:
                self.conclude()
                self.credit = 0.0

    def sweep(self, users):
        self.start()
        for z in users:
            self.visit(z)
        self.conclude()

    def start(self):
        count, dim = self.centres.shape
        vars(self).update(dict.fromkeys(SWEPT, 0.0), cursor=0, end=self.n_slots)
        self.precisions, self.pulls = np.zeros((count, dim, dim)), np.zeros((count, dim))
        self.scatters = np.zeros((count, dim + 1, dim + 1))

    def visit(self, z):
        if not len(z):
            return
        white, shares = self.whitened(z), self.shares(z)
        precision, pull = white[:, :-1].T @ white[:, :-1], white[:, :-1].T @ white[:, -1]
        unexplained = white[:, -1] @ white[:, -1]
        fits = (unexplained - self.misfits(z)) / 2
        self.rows += len(z)
        self.lengths += (z[:, :-1] ** 2).sum()
        self.powers += (z[:, -1] ** 2).sum()
        self.unexplained += unexplained
        self.explained += fits[0]
        self.explained_by_clusters += shares[1:] @ fits[1:]
        for k in np.flatnonzero(shares > 1e-3):
            gradient = np.append(pull - precision @ self.centres[k], 1)
            self.precisions[k] += shares[k] * precision
            self.pulls[k] += shares[k] * pull
            self.scatters[k] += shares[k] * np.outer(gradient, gradient)

    def conclude(self):
        self.length, self.power = np.array([self.lengths, self.powers]) / (self.mass * self.rows)
        self.retune()
        identity = np.eye(self.centres.shape[1])
        self.shared, groups = self.precisions[0], []
        common = np.linalg.solve(self.shared + 0.01 * self.length * identity, self.pulls[0])
        for precision, pull, scatter in zip(
            self.precisions, self.pulls, self.scatters, strict=True
        ):
            prior = 3 * self.length * identity
            centre = np.linalg.solve(precision + prior, pull + prior @ common) if groups else common
            groups.append(Group(centre, scatter[-1, -1], precision, prior, scatter))
        clusters, self.events = regroup(groups[0], groups[1:], self.stray, self.trust)
        self.centres = np.array([group.centre for group in [groups[0], *clusters]])
        self.sizes = np.array([group.size for group in [groups[0], *clusters]])
        self.trust *= bool(clusters)
        self.start()

    def retune(self):
        likely = self.agreement - math.sqrt(self.doubt)
        self.trust = min(likely / self.boldness, 1) if len(self.centres) > 1 and likely > 0 else 0
        mix = np.array([1 - self.trust, self.trust])
        spreads = np.trace(self.scatters[:, :-1, :-1], axis1=1, axis2=2) / self.ridge**2
        offsets = mix @ [spreads[0], spreads[1:].sum()]
        explained = mix @ [self.explained, self.explained_by_clusters]
        errors = max(self.unexplained - 2 * explained - self.ridge * offsets, 0)
        gamma = np.trace(self.precisions[0]) / self.ridge
        freedom = max(self.mass * self.rows - max(self.freshness, 0.5) * gamma, 0)
        self.noise = math.sqrt((errors + 3 * self.power) / (freedom + 3))
        variance = self.stray**2
        offset = (offsets + 30 * variance / (6 * self.length)) / (gamma + 30)
        self.ridge = np.clip(variance / offset, 1e-3 * self.length, 1e4 * self.length)
