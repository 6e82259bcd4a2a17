"""How time grows with features, candidates, clusters and users. Each call is mostly one kernel."""

from functools import cache

import numpy as np

import dynucb

from . import workloads
from .timed import Timed
from .workloads import DIM

DIMS = [8, 25, 64, 256]
unit_rows = cache(workloads.unit_rows)


class Scoring(Timed):
    """The UCB argmax under one model, over 20,000 candidates in all."""

    params, param_names = [DIMS, [5, 25, 1000]], ("d", "candidates")

    def setup(self, dim: int, count: int) -> None:
        self.policy = dynucb.LinUCB(dim, seed=0).learn(unit_rows(200, dim), np.arange(200) % 2)
        self.offers = unit_rows(20_000 // count, count, dim, seed=1)

    def time_select_many(self, dim: int, count: int) -> None:
        self.policy.select_many(self.offers)


class Catalogue(Timed):
    """The best 10 of a large table, or the best one, over a million candidates in all."""

    params, param_names = [1000, 100_000], ("candidates",)

    def setup(self, count: int) -> None:
        self.catalog, rows = unit_rows(count, DIM, seed=1), unit_rows(10_000, DIM)
        self.policy, self.users = dynucb.LinUCB(DIM, per="user", seed=0), range(10**6 // count)
        self.policy.learn(rows, rows[:, 0], users=np.arange(10_000) % 1000)

    def time_rank(self, count: int) -> None:
        for user in self.users:
            self.policy.rank(self.catalog, 10, user)

    def time_select_many(self, count: int) -> None:
        self.policy.select_many(catalog=self.catalog, users=self.users)


class ArmModels(Timed):
    """100 arms, each with a model."""

    params, param_names = DIMS[:3], ("d",)

    def setup(self, dim: int) -> None:
        self.rows, self.policy = unit_rows(1000, dim), dynucb.LinUCB(dim, per="arm", seed=0)
        self.policy.learn(self.rows, self.rows[:, 0], arms=np.arange(1000) % 100)

    def time_scoring(self, dim: int) -> None:
        self.policy.select_many(self.rows)

    def time_factorising(self, dim: int) -> None:
        for _ in range(10):
            self.policy.decay(1 - 1e-9)


class Learning(Timed):
    """One model learns 500,000 numbers: in one call, and in calls of 100 rows."""

    params, param_names = DIMS, ("d",)

    def setup(self, dim: int) -> None:
        self.policy, self.rows = dynucb.LinUCB(dim), unit_rows(500_000 // dim, dim)

    def time_in_bulk(self, dim: int) -> None:
        self.policy.learn(self.rows, self.rows[:, 0])

    def time_in_small_batches(self, dim: int) -> None:
        for first in range(0, len(self.rows), 100):
            rows = self.rows[first : first + 100]
            self.policy.learn(rows, rows[:, 0])


class Clusters(Timed):
    """DynUCB's nearest centroid, and the moves that follow, for 10,000 rows."""

    params, param_names = [1, 16, 256], ("K",)

    def setup(self, clusters: int) -> None:
        self.policy = dynucb.DynUCB(DIM, n_clusters=clusters, seed=0)
        self.rows, self.users = unit_rows(10_000, DIM), np.arange(10_000) % 1000

    def time_learn(self, clusters: int) -> None:
        self.policy.learn(self.rows, self.rows[:, 0], users=self.users)


class Users(Timed):
    """10,000 rounds of DynUCB, which knows each of its users from two rows."""

    params, param_names = [100, 10_000, 100_000], ("users",)

    def setup(self, count: int) -> None:
        self.policy, rows = dynucb.DynUCB(DIM, seed=0), unit_rows(2 * count, DIM)
        self.policy.learn(rows, rows[:, 0], users=np.arange(2 * count) % count)
        self.rounds = _rounds_among(count)

    def time_simulate(self, count: int) -> None:
        dynucb.simulate(self.policy, self.rounds)


@cache
def _rounds_among(n_users: int) -> dynucb.Rounds:
    return dynucb.datasets.planted(n_users=n_users, seed=0).rounds(10_000, seed=0)
