"""Each kernel, through a batch call that spends nearly all its time there."""

import numpy as np

import dynucb

from ..workloads import unit_rows

DIMS = [8, 25, 64]


class Scoring:
    """The UCB argmax under one model."""

    params, param_names = [DIMS, [25, 1000]], ("d", "candidates")

    def setup(self, dim: int, count: int) -> None:
        self.policy = dynucb.LinUCB(dim, seed=0).learn(unit_rows(200, dim), np.arange(200) % 2)
        self.catalog, self.users = unit_rows(count, dim, seed=1), np.zeros(100_000 // count, int)
        self.time_100_000_candidates(dim, count)

    def time_100_000_candidates(self, dim: int, count: int) -> None:
        self.policy.select_many(catalog=self.catalog, users=self.users)


class ArmModels:
    """100 arms, each with a model."""

    params, param_names = DIMS, ("d",)

    def setup(self, dim: int) -> None:
        self.rows, self.policy = unit_rows(1000, dim), dynucb.LinUCB(dim, per="arm", seed=0)
        self.policy.learn(self.rows, self.rows[:, 0], arms=np.arange(1000) % 100)
        self.time_scoring_1000_contexts(dim)
        self.time_factorising(dim)

    def time_scoring_1000_contexts(self, dim: int) -> None:
        self.policy.select_many(self.rows)

    def time_factorising(self, dim: int) -> None:
        self.policy.decay(1 - 1e-9)


class RankOneUpdate:
    params, param_names = DIMS, ("d",)

    def setup(self, dim: int) -> None:
        self.policy, self.rows = dynucb.LinUCB(dim), unit_rows(10_000, dim)
        self.time_10_000_rows(dim)

    def time_10_000_rows(self, dim: int) -> None:
        self.policy.learn(self.rows, self.rows[:, 0])


class Reassignment:
    """The nearest centroid, and the moves that follow."""

    params, param_names = [16, 256], ("K",)

    def setup(self, clusters: int) -> None:
        self.rows, self.users = unit_rows(10_000, 25), np.arange(10_000) % 1000
        self.time_10_000_rows(clusters)

    def time_10_000_rows(self, clusters: int) -> None:
        policy = dynucb.DynUCB(25, n_clusters=clusters, seed=0)
        policy.learn(self.rows, self.rows[:, 0], users=self.users)
