"""LinUCB, DynUCB and CLUB."""

import itertools
import math
from typing import NamedTuple

import numpy as np

import dynucb

TIE = 1e-12  # distances this close, beside the lengths involved, are equal

_serials = itertools.count()


class Row(NamedTuple):
    x: np.ndarray
    reward: float
    weight: float
    serial: int  # tells a merge which rows come from a common checkpoint


class LinUCB:
    """Rows are kept by owner: a user, an arm, or None for a shared model."""

    def __init__(self, n_features, *, per=None, arms=(), alpha=1.0, ridge=1.0):
        self.n_features, self.per, self.alpha, self.ridge = n_features, per, alpha, ridge
        self.rows = {arm: [] for arm in arms}
        self.removed = {}  # For each arm, a serial that tells this removal from others.
        self.t = 1

    def solve(self, owners):
        """M and w for the rows of these owners."""
        rows = [row for owner in owners for row in self.rows.get(owner, [])]
        x = np.array([row.x for row in rows]).reshape(len(rows), self.n_features)
        weighted = x.T * [row.weight for row in rows]
        matrix = self.ridge * np.eye(self.n_features) + weighted @ x
        return matrix, np.linalg.solve(matrix, weighted @ [row.reward for row in rows])

    def weights(self, *owners):
        return self.solve(owners)[1]

    def sharers(self, user):
        """The owners whose rows serve this user."""
        return [user if self.per == "user" else None]

    def exploration(self):
        return self.alpha

    def posterior(self, features, user=None, arms=None):
        """The candidates' mean rewards and their covariance."""
        x = np.asarray(features, float)
        if self.per != "arm":
            matrix, w = self.solve(self.sharers(user))
            return x @ w, x @ np.linalg.solve(matrix, x.T)
        mean, width, _ = self.predict(features, user, arms)
        return mean, np.diag(width**2)

    def predict(self, features, user=None, arms=None):
        x = np.asarray(features, float)
        if self.per == "arm":
            arms = range(len(x)) if arms is None else arms
            x = np.broadcast_to(x, (len(arms), self.n_features))
            mean, width = np.hstack([self.fit([a], x[[i]]) for i, a in enumerate(arms)])
        else:
            mean, width = self.fit(self.sharers(user), x)
        return dynucb.Prediction(mean, width, mean + self.exploration() * width)

    def fit(self, owners, x):
        matrix, w = self.solve(owners)
        return np.array([x @ w, np.sqrt((x * np.linalg.solve(matrix, x.T).T).sum(axis=1))])

    def learn(self, x, reward, user=None, arm=None, weight=1.0):
        if weight > 0:
            owner = {None: None, "user": user, "arm": arm}[self.per]
            self.add(owner, Row(np.array(x, float), reward, weight, next(_serials)))
            self.t += 1

    def add(self, owner, row):
        self.enrol(owner)
        self.rows[owner].append(row)

    def enrol(self, owner):
        self.rows.setdefault(owner, [])
        self.removed.pop(owner, None)

    def remove_arm(self, arm):
        del self.rows[arm]
        self.removed[arm] = next(_serials)

    def forget(self, user):
        self.rows.pop(user, None)

    def decay(self, factor):
        for rows in self.rows.values():
            rows[:] = [row._replace(weight=factor * row.weight) for row in rows]

    def removed_since(self, base):
        return {arm for arm, _ in self.removed.items() - (base.removed.items() if base else set())}

    def news(self, base=None):
        """By owner, the rows that `base` lacks. An owner who is new counts even without any."""
        old = {} if base is None else base.rows
        shared = {row.serial for rows in old.values() for row in rows}
        fresh = {o: [r for r in rows if r.serial not in shared] for o, rows in self.rows.items()}
        return {owner: rows for owner, rows in fresh.items() if rows or owner not in old}

    def merge(self, other, base=None):
        for owner, rows in other.news(base).items():
            if owner not in self.removed_since(base):
                self.removed.pop(owner, None)
                copies = [row._replace(serial=next(_serials)) for row in rows]
                self.rows.setdefault(owner, []).extend(copies)
        self.t += other.t - (1 if base is None else base.t)


class Clustered(LinUCB):
    def __init__(self, n_features, **settings):
        super().__init__(n_features, per="user", **settings)

    def exploration(self):
        return self.alpha * math.sqrt(math.log(self.t + 1))


class DynUCB(Clustered):
    """`home` must have a user's first cluster before she is served."""

    def __init__(self, n_features, *, n_clusters, centroid="mean", **settings):
        super().__init__(n_features, **settings)
        self.n_clusters, self.centroid = n_clusters, centroid
        self.home = {}
        self.moves = 0

    def members(self, cluster):
        return [user for user in self.rows if self.home[user] == cluster]

    def sharers(self, user):
        return self.members(self.home[user])

    def centroids(self):
        points = np.zeros((self.n_clusters, self.n_features))
        for k in {self.home[user] for user in self.rows}:
            if self.centroid == "pooled":
                points[k] = self.weights(*self.members(k))
            else:
                points[k] = np.mean([self.weights(user) for user in self.members(k)], axis=0)
        return points

    def move(self, user, centroids):
        w = self.weights(user)
        distances = np.linalg.norm(centroids - w, axis=1)
        nearest = distances <= distances.min() + TIE * (distances.min() + np.linalg.norm(w))
        if not nearest[self.home[user]]:
            self.home[user] = int(np.argmax(nearest))
            self.moves += 1

    def add(self, user, row):
        if self.centroid == "pooled":
            before = self.centroids()
            super().add(user, row)
            self.move(user, before)
        else:
            super().add(user, row)
            if len(self.rows[user]) > 1:
                self.move(user, self.centroids())

    def forget(self, user):
        super().forget(user)
        self.home.pop(user, None)

    def merge(self, other, base=None):
        self.home |= {user: other.home[user] for user in other.news(base) if user not in self.rows}
        super().merge(other, base)

    def recluster(self, max_sweeps=300):
        """Lloyd's algorithm. Return whether it came to rest."""
        for _ in range(max_sweeps):
            moves, centroids = self.moves, self.centroids()
            for user in self.rows:
                self.move(user, centroids)
            if self.moves == moves:
                return True
        return False


class CLUB(Clustered):
    """`hosts` must have the largest cluster before a stranger is served.

    She is linked to all of it, which is what about 3 ln N links come to for up to 8 users.
    """

    def __init__(self, n_features, users, *, graph="complete", alpha2=1.0, **settings):
        super().__init__(n_features, **settings)
        self.alpha2, self.rows, self.hosts = alpha2, {user: [] for user in users}, []
        pairs = itertools.combinations(users, 2) if graph == "complete" else graph
        self.edges = {frozenset(pair) for pair in pairs if pair[0] != pair[1]}

    def neighbours(self, user):
        return [other for other in self.rows if frozenset((user, other)) in self.edges]

    def sharers(self, user):
        if user not in self.rows:
            return self.hosts
        found = [user]
        for member in found:
            found += [other for other in self.neighbours(member) if other not in found]
        return found

    def partition(self):
        parts = set()
        for user in self.rows:
            if not any(user in part for part in parts):
                parts.add(frozenset(self.sharers(user)))
        return parts

    def radius(self, user):
        n = len(self.rows[user])
        return math.sqrt((1 + math.log(1 + n)) / (1 + n))

    def add(self, user, row):
        if user not in self.rows:
            self.enrol(user)
            self.edges |= {frozenset((user, host)) for host in self.hosts}
        w = self.weights(user)
        for other in self.neighbours(user):
            bound = self.alpha2 * (self.radius(user) + self.radius(other))
            if np.linalg.norm(w - self.weights(other)) > bound:
                self.edges.remove(frozenset((user, other)))
        super().add(user, row)

    def forget(self, user):
        super().forget(user)
        self.edges = {edge for edge in self.edges if user not in edge}

    def merge(self, other, base=None):
        """Between users whom both know, an edge stays only if both have it."""
        common = self.rows.keys() & other.rows.keys()
        super().merge(other, base)
        disputed = {edge for edge in self.edges ^ other.edges if edge <= common}
        self.edges = {e for e in self.edges | other.edges if e <= self.rows.keys()} - disputed
