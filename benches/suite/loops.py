"""Whole rounds: fused in one kernel, called from Python, and in NumPy."""

import dynucb

from .. import baseline
from ..workloads import POLICIES, planted

ROUNDS = 10_000


class Policies:
    params, param_names = list(POLICIES), ("policy",)

    def setup(self, name: str) -> None:
        self.stream = planted(ROUNDS)
        self.time_simulate(name)
        self.time_select_and_update(name)

    def time_simulate(self, name: str) -> None:
        dynucb.simulate(POLICIES[name](self.stream.population), self.stream.rounds)

    def time_select_and_update(self, name: str) -> None:
        self.stream.serve(POLICIES[name](self.stream.population))


class NumPyLoop:
    def setup(self) -> None:
        self.stream = planted(ROUNDS)

    def time_shared(self) -> None:
        baseline.linucb(self.stream.blocks, self.stream.rewards)

    def time_dynucb(self) -> None:
        baseline.dynucb(self.stream.blocks, self.stream.rewards, self.stream.codes)
