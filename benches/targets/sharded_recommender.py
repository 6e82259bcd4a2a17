"""What a `Recommender` earns and costs on shards, on a Ray of this machine. Linux only."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benches.loopback import local_ray
from benches.targets.measure import Figure, interleaved
from benches.targets.shards import USERS, checkpoints, resident, sharded
from dynucb import Popularity, Recommender, Rounds, datasets, simulate

ITEMS, BATCH, SEEDS = 100_000, 1000, range(1000, 1003)


def measure(data: Path | None) -> Iterator[Figure]:
    with local_ray():
        yield from costs()
        if data:
            yield from rewards(data)


def stocked() -> Recommender:
    recommender = Recommender(seed=0)
    recommender.add_items(range(ITEMS), np.random.default_rng(0).normal(size=(ITEMS, 32)))
    return recommender


def taught(recommender, rows_each: int):
    random = np.random.default_rng(0)
    for _ in range(rows_each):
        recommender.learn(
            np.arange(USERS), random.integers(ITEMS, size=USERS), random.random(USERS)
        )
    return recommender


def serve(recommender, random: np.random.Generator) -> None:
    """Slates of ten from the whole catalogue."""
    slates = recommender.recommend_many(random.integers(USERS, size=BATCH))
    rewards = random.random((BATCH, 10))
    if isinstance(recommender, Recommender):
        for slate, paid in zip(slates, rewards, strict=True):
            recommender.update(slate, paid)
    else:
        recommender.update(slates, rewards)


def costs() -> Iterator[Figure]:
    for name, rows_each in ("light", 4), ("heavy", 20):
        with sharded(stocked(), 1) as shard, tempfile.TemporaryDirectory() as folder:
            shard.recommend(0)
            empty = resident(shard)
            taught(shard, rows_each).sync()
            yield Figure(f"A {name} user in memory", (resident(shard) - empty) / USERS / 1e3, "kB")
            yield from checkpoints(shard, name, folder)
    yield Figure(f"A shard with {ITEMS:,} items and no users", empty / 1e6, "MB")

    alone = taught(stocked(), 4)
    with sharded(alone, 1) as one, sharded(alone, 2) as two:
        policies = {"one process": alone, "one shard": one, "two shards": two}
        jobs = {key: partial(serve, p, np.random.default_rng(0)) for key, p in policies.items()}
        for name, seconds in interleaved(jobs, repeats=7).items():
            yield Figure(f"A slate of ten and its update, {name}", 1e6 * seconds / BATCH, "µs")
        busy = interleaved({"": jobs["two shards"]}, 7, time.process_time)[""]
        yield Figure("The caller's own work for that", 1e6 * busy / BATCH, "µs")
        yield Figure("A sync without new rows", 1e3 * interleaved({"": one.sync}, 99)[""], "ms")
        start = time.perf_counter()
        one.decay(0.99)
        one.sync()
        yield Figure(f"A decay and a whole sweep of {USERS:,}", time.perf_counter() - start, "s")


def earned_by_shards(recommender: Recommender, rounds: Rounds, batch: int = 250) -> float:
    """The reward of four shards that learn in batches, and sync every 1,000 rounds."""
    total, users, offers = 0.0, rounds.users.tolist(), rounds.candidates.tolist()
    with sharded(recommender, 4) as shards:
        for rows in np.arange(len(rounds)).reshape(-1, batch):
            slates = [shards.recommend(users[t], 1, among=offers[t]) for t in rows]
            paid = rounds.rewards[rows, [slate.indices[0] for slate in slates]]
            shards.update(slates, paid)
            total += paid.sum()
    return total


def on_lastfm(root: Path, seed: int) -> tuple[float, float, float]:
    """From raw tags: a click counter, one process that learns at once, and four shards."""
    from benches.recommender.hetrec import tags_of  # It needs pandas.

    data = datasets.lastfm(root)
    tags, rounds = tags_of(data, root), data.rounds(50_000, seed=seed)
    recommender = Recommender(seed=seed)
    recommender.add_items(range(len(tags)), {"tags": tags})
    together = earned_by_shards(recommender, rounds)
    counter, alone = (
        simulate(p, rounds).rewards.sum() for p in (Popularity(seed=seed), recommender)
    )
    return counter, alone, together


def rewards(root: Path) -> Iterator[Figure]:
    counter, alone, together = np.mean([on_lastfm(root, seed) for seed in SEEDS], axis=0)
    for name, total in (
        ("a click counter", counter),
        ("one process", alone),
        ("four shards", together),
    ):
        yield Figure(f"LastFM, {name}", total / 1000, "thousand")
    yield Figure("Four shards' share of the reward", together / alone, least=0.95)
