"""GOB.Lin as its paper has it: one dense matrix over all users' weights."""

import math

import numpy as np

import dynucb
from tests.naive.linear import LinUCB


class GOBLin(LinUCB):
    """Means are the paper's. Widths are from her own block of the matrix, as the policy's are."""

    def __init__(self, n_features, *, friends=None, steps=None, **settings):
        super().__init__(n_features, per="user", **settings)
        self.edges = set()
        self.add_friends([] if friends is None else friends)

    def add_friends(self, pairs):
        for pair in np.array(pairs, object).tolist():
            if pair[0] != pair[1]:
                self.edges.add(frozenset(pair))
                for user in pair:
                    self.enrol(user)

    def forget(self, user):
        super().forget(user)
        self.edges = {edge for edge in self.edges if user not in edge}

    def merge(self, other, base=None):
        super().merge(other, base)
        gained = other.edges - (base.edges if base else set())
        self.edges |= {edge for edge in gained if edge <= self.rows.keys()}

    def exploration(self):
        return self.alpha * math.sqrt(math.log(self.t + 1))

    def system(self, users):
        """M = ridge (I + L) ⊗ I + the users' Gram matrices, and b. No friend may be left out."""
        dim, place = self.n_features, {user: i for i, user in enumerate(users)}
        adjacency = np.zeros((len(users), len(users)))
        for u, v in self.edges:
            if u in place:
                adjacency[place[u], place[v]] = adjacency[place[v], place[u]] = 1
        laplacian = np.diag(adjacency.sum(axis=1)) - adjacency
        matrix = self.ridge * np.kron(np.eye(len(users)) + laplacian, np.eye(dim))
        b = np.zeros(len(matrix))
        for user, i in place.items():
            block = slice(i * dim, (i + 1) * dim)
            rows = self.rows.get(user, [])
            x = np.reshape([row.x for row in rows], (len(rows), dim))
            weighted = x.T * [row.weight for row in rows]
            matrix[block, block] += weighted @ x
            b[block] = weighted @ [row.reward for row in rows]
        return matrix, b

    def circle(self, user):
        """She, her friends, theirs and so on. Nobody else's rows bear on her."""
        found = [user]
        for member in found:
            found += {v for edge in self.edges if member in edge for v in edge} - set(found)
        return found

    def belief(self, user):
        """Her weights, and their covariance if her friends' weights were known."""
        own, (matrix, b) = slice(self.n_features), self.system(self.circle(user))
        return np.linalg.solve(matrix, b)[own], np.linalg.inv(matrix[own, own])

    def papers_covariance(self, user):
        own, (matrix, _) = slice(self.n_features), self.system(self.circle(user))
        return np.linalg.inv(matrix)[own, own]

    def posterior(self, features, user=None, arms=None):
        x, (weights, covariance) = np.asarray(features, float), self.belief(user)
        return x @ weights, x @ covariance @ x.T

    def predict(self, features, user=None, arms=None):
        x, (weights, covariance) = np.asarray(features, float), self.belief(user)
        mean, width = x @ weights, np.sqrt((x @ covariance * x).sum(axis=1))
        return dynucb.Prediction(mean, width, mean + self.exploration() * width)
