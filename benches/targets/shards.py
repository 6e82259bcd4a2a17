"""What sharding costs in speed, reward and space, on a Ray of this machine. Linux only."""

import mmap
import os
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benches.loopback import local_ray
from benches.targets.measure import Figure, interleaved
from benches.workloads import DIM, unit_rows
from dynucb import (
    AutoUCB,
    DynUCB,
    HierarchicalUCB,
    LinUCB,
    Policy,
    Rounds,
    datasets,
    simulate,
)

BATCH, USERS, SEEDS = 10_000, 100_000, 5
KINDS = {
    "DynUCB": partial(DynUCB, DIM),
    "hierarchical": partial(HierarchicalUCB, DIM),
    "per user": partial(LinUCB, DIM, per="user"),
    "AutoUCB": partial(AutoUCB, DIM),
}


def measure(data: Path | None) -> Iterator[Figure]:
    with local_ray():
        yield from rates()
        yield from upkeep()
        yield from fitting()
        yield from rewards(data)


def sharded(policy: Policy, n_shards: int):
    from dynucb.distributed import ShardedPolicy  # Only once the probes are off.

    return ShardedPolicy(policy, n_shards, sync_every=1000)


def trained(policy: Policy, n_users: int, rows_each: int) -> Policy:
    rows = unit_rows(n_users, DIM)
    for shift in range(rows_each):
        policy.learn(rows, rows[:, shift], users=np.roll(np.arange(n_users), shift))
    return policy


def rates() -> Iterator[Figure]:
    """`select_many` and `update`, with 25 candidates. The shards sync after every batch."""
    blocks = unit_rows(BATCH, 25, DIM)

    def serve(policy, offer: dict, random: np.random.Generator) -> None:
        batch = policy.select_many(users=random.integers(USERS, size=BATCH), **offer)
        policy.update(batch, random.random(BATCH))

    for name, kind in KINDS.items():
        alone = trained(kind(seed=0), USERS, 5)
        with sharded(alone, 1) as one, sharded(alone, 2) as two:
            for form, offer in ("catalog", blocks[0]), ("features", blocks):
                policies = {"alone": alone, "one": one, "two": two}
                seconds = interleaved(
                    {
                        key: partial(serve, policy, {form: offer}, np.random.default_rng(0))
                        for key, policy in policies.items()
                    },
                    repeats=15,
                )
                label, ratio = f"{name}, {form}=", seconds["alone"] / seconds["one"]
                yield Figure(
                    f"{label}: a round in one process", 1e6 * seconds["alone"] / BATCH, "µs"
                )
                yield Figure(f"{label}: a shard's rate, against that", ratio, "times", least=0.5)
                yield Figure(
                    f"{label}: two shards' rate", seconds["alone"] / seconds["two"], "times"
                )


def resident(policy) -> int:
    """The bytes of its first shard's process."""
    import ray

    pid = ray.get(policy._fleet.actors[0].__ray_call__.remote(lambda _: os.getpid()))
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE


def checkpoints(policy, name: str, folder: str) -> Iterator[Figure]:
    """For one shard that holds `USERS` users of this name."""
    saving = interleaved({"": partial(policy.save, folder)}, repeats=3)[""]
    size = sum(file.stat().st_size for file in Path(folder).glob("shard-*"))
    start = time.perf_counter()
    with type(policy).load(folder):
        loading = time.perf_counter() - start
    yield Figure(f"A {name} user in a checkpoint", size / USERS / 1e3, "kB")
    yield Figure(f"Saving {USERS:,} {name} users", saving, "s")
    yield Figure(f"Starting a shard from those {name} users", loading, "s")


def upkeep() -> Iterator[Figure]:
    for name, rows_each in ("light", 3), ("heavy", 20):
        with sharded(DynUCB(DIM, seed=0), 1) as policy, tempfile.TemporaryDirectory() as folder:
            offer = unit_rows(25, DIM)
            policy.update(policy.select(offer, 0), 1.0)
            if name == "light":
                yield Figure("An empty shard", resident(policy) / 1e6, "MB")
                jobs = {"sync": policy.sync, "select": partial(policy.select, offer, 0)}
                for call, seconds in interleaved(jobs, repeats=99).items():
                    yield Figure(f"One {call}", 1e3 * seconds, "ms")
            trained(policy, USERS, rows_each).sync()
            if name == "light":
                start, users = time.process_time(), np.arange(USERS).reshape(-1, BATCH)
                for batch in users:
                    chosen = policy.select_many(catalog=offer, users=batch)
                    policy.update(chosen, np.ones(BATCH))
                busy = 1e6 * (time.process_time() - start) / USERS
                yield Figure("The caller's own work for a round, with catalog=", busy, "µs")
            yield from checkpoints(policy, name, folder)


def fitting() -> Iterator[Figure]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from dynucb.distributed import fit

    n_files, size, random = 8, 250_000, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for i in range(n_files):
            rows = unit_rows(size, DIM, seed=i)
            features = pa.FixedSizeListArray.from_arrays(rows.ravel(), DIM)
            log = {"x": features, "r": rows[:, 0], "u": random.integers(USERS, size=size)}
            pq.write_table(pa.table(log), f"{folder}/{i}.parquet")

        def alone() -> None:
            policy = HierarchicalUCB(DIM)
            for log in map(pq.read_table, Path(folder).iterdir()):
                features = log["x"].combine_chunks().flatten().to_numpy().reshape(-1, DIM)
                policy.learn(features, log["r"].to_numpy(), users=log["u"].to_numpy())

        on_ray = partial(fit, folder, HierarchicalUCB(DIM), features="x", reward="r", user="u")
        seconds = interleaved({"in one process": alone, "on Ray": on_ray}, repeats=1)
    for where in seconds:
        yield Figure(f"Fitting {n_files * size:,} rows {where}", seconds[where], "s")


def earned_by_shards(policy: Policy, rounds: Rounds, batch: int = 250) -> float:
    """The reward of four shards that sync every 1,000 rounds."""
    total = 0.0
    with sharded(policy, 4) as shards:
        for rows in np.arange(len(rounds)).reshape(-1, batch):
            chosen = shards.select_many(
                rounds.features[rounds.candidates[rows]], rounds.users[rows]
            )
            paid = rounds.rewards[rows, chosen.indices]
            shards.update(chosen, paid)
            total += paid.sum()
    return total


def share_of_reward(kind, world, seeds: int) -> float:
    """Against one process that learns after every round, so the batches' delay counts too."""
    alone = together = 0.0
    for seed in range(seeds):
        rounds = world.rounds(50_000, seed=seed)
        alone += simulate(kind(seed=seed), rounds).rewards.sum()
        together += earned_by_shards(kind(seed=seed), rounds)
    return together / alone


def rewards(data: Path | None) -> Iterator[Figure]:
    worlds = {"planted": datasets.planted(seed=0)}
    if data:
        worlds["LastFM"] = datasets.lastfm(data)
    for place, world in worlds.items():
        for name, kind in KINDS.items():
            share = share_of_reward(kind, world, SEEDS)
            yield Figure(f"Four shards' share of the reward: {name}, {place}", share, least=0.95)
