"""What ruling candidates out by their means saves, and so what it costs where it cannot."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benches.peers.workloads import WORKLOADS, World
from benches.targets.measure import Figure, interleaved
from benches.workloads import unit_rows
from dynucb import LinUCB

ROUNDS = 1000
#: Rewards are multiplied by these. Under the second, the gaps between means are lost in the widths.
SCALES = {"means far apart": 1.0, "means close": 0.001}


def measure(data: Path | None) -> Iterator[Figure]:
    for workload in WORKLOADS:
        world, jobs = World(workload), {}
        log, offers = world.log(20_000), world.offers(ROUNDS)
        for name, scale in SCALES.items():
            policy = LinUCB(workload.dim, per=None if workload.is_shared else "arm", seed=0)
            policy.learn(log.features, scale * log.rewards, arms=log.arms)
            jobs[name] = partial(serve, policy, list(offers.features), scale * offers.rewards)
        for name, seconds in interleaved(jobs).items():
            yield Figure(f"A round of {workload}, {name}", 1e6 * seconds / ROUNDS, "us")

    table, rows = unit_rows(10**6, 64, seed=2), unit_rows(5000, 64, seed=1)
    jobs = {
        name: partial(LinUCB(64).learn(rows, scale * rows[:, 0]).rank, table, 10)
        for name, scale in SCALES.items()
    }
    for name, seconds in interleaved(jobs).items():
        yield Figure(f"The top 10 of a million, {name}", 1e3 * seconds, "ms")


def serve(policy: LinUCB, offers: list[np.ndarray], rewards: np.ndarray) -> None:
    for t, features in enumerate(offers):
        decision = policy.select(features)
        policy.update(decision, rewards[t, decision.index])
