"""What a round costs, what adding an item costs, and the memory of many users and many items."""

import gc
import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import dynucb
from benches.targets.measure import Figure, interleaved
from dynucb import AutoUCB, Recommender

ROUNDS, TURNS = 2000, 15


def unit_vectors(count: int, width: int, seed: int = 0) -> np.ndarray:
    table = np.random.default_rng(seed).standard_normal((count, width), np.float32)
    table /= np.sqrt(np.einsum("ij,ij->i", table, table))[:, None]
    return table


def rounds() -> Iterator[Figure]:
    """All go through the same rounds. `AutoUCB`'s tables are gathered off the clock."""
    world = dynucb.datasets.planted(seed=0)
    dealt, recommender = world.rounds(ROUNDS * (TURNS + 11), seed=0), Recommender(seed=0)
    recommender.add_items(range(len(world.features)), world.features)
    columns = dealt.users.tolist(), dealt.candidates.tolist(), dealt.rewards.tolist()
    log = [*zip(*columns, dealt.features[dealt.candidates], strict=True)]
    plain, with_effects = AutoUCB(25, seed=0), AutoUCB(25, item_effects=True, seed=0)

    def recommend(some: list) -> None:
        for user, items, paid, _ in some:
            slate = recommender.recommend(user, k=1, among=items)
            recommender.update(slate, paid[items.index(slate.arms[0])])

    def select(some: list) -> None:
        for user, _, paid, table in some:
            decision = plain.select(table, user)
            plain.update(decision, paid[decision.index])

    def select_by_ids(some: list) -> None:
        for user, items, paid, table in some:
            decision = with_effects.select(table, user, items)
            with_effects.update(decision, paid[decision.index])

    def in_turns(play: Callable[[list], None]) -> Callable[[], None]:
        play(log[: 10 * ROUNDS])
        parts = (log[first : first + ROUNDS] for first in range(10 * ROUNDS, len(log), ROUNDS))
        return lambda: play(next(parts))

    plays = {"Recommender": recommend, "AutoUCB": select, "AutoUCB with effects": select_by_ids}
    seconds = interleaved(
        {name: in_turns(play) for name, play in plays.items()}, TURNS, time.process_time
    )
    own = seconds.pop("Recommender")
    yield Figure("A round among 25 items", 1e6 * own / ROUNDS, "µs")
    for name, rival in seconds.items():
        yield Figure(f"  over that of {name}", own / rival, "times", most=1.5)


def growth() -> Iterator[Figure]:
    """One item a call, with a row learned after each. The clock is the processor's."""
    items = unit_vectors(1_020_000, 64)
    for first, stop in (0, 20_000), (1_000_000, len(items)):
        recommender, seconds = Recommender(seed=0), []
        recommender.add_items([-1], items[:1])
        recommender.add_items(range(first), items[:first])
        recommender.learn([0], [-1], [1.0])
        gc.collect()
        for item in range(first, stop):
            start = time.process_time()
            recommender.add_items([item], items[item : item + 1])
            seconds.append(time.process_time() - start)
            recommender.learn([item % 1000], [item], [item % 3 == 0])
        name = f"Adding one item to {first:,} and more"
        yield Figure(f"{name}: the median", 1e3 * np.median(seconds), "ms", most=1)
        yield Figure("  the 99.9th percentile", 1e3 * np.quantile(seconds, 0.999), "ms")
        yield Figure("  the longest", 1e3 * max(seconds), "ms")


def refits() -> Iterator[Figure]:
    """A small catalogue that grows under many users, whose evidence must follow its projection."""
    recommender, items, seconds = Recommender(seed=0), unit_vectors(6000, 384), []
    recommender.add_items(range(300), items[:300])
    rows = np.arange(200_000)
    recommender.learn(rows % 20_000, rows % 293, rows % 11 == 0)
    for item in range(300, len(items)):
        start = time.process_time()
        recommender.add_items([item], items[item : item + 1])
        seconds.append(time.process_time() - start)
    yield Figure("From 300 items to 6,000, with 20,000 users: the longest", max(seconds), "s")
    yield Figure("  calls over 0.1 s", sum(each > 0.1 for each in seconds))


def memory() -> Iterator[Figure]:
    jobs = {
        "100,000 users of 20 rows, over 384 numbers": (_many_users, 1.5),
        "A million items of 64 numbers": (_many_items, 0.5),
    }
    for name, (job, most) in jobs.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            yield Figure(name, pool.submit(_growth_of, job).result() / 1e9, "GB", most=most)


def _growth_of(job: Callable[[int], Recommender]) -> int:
    """Of the resident set, on Linux, once a small run has loaded the kernels."""

    def resident() -> int:
        gc.collect()
        return 1024 * int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0])

    job(100).recommend(0)
    before, recommender = resident(), job(1)
    recommender.recommend(0)
    return resident() - before


def _many_users(divisor: int) -> Recommender:
    recommender, random = Recommender(seed=0), np.random.default_rng(0)
    recommender.add_items(range(10_000 // divisor), unit_vectors(10_000 // divisor, 384))
    users = np.arange(100_000 // divisor)
    for _ in range(20):
        items = random.integers(10_000 // divisor, size=len(users))
        recommender.learn(users, items, random.random(len(users)) < 0.1)
    return recommender


def _many_items(divisor: int) -> Recommender:
    recommender, count = Recommender(seed=0), 10**6 // divisor
    recommender.add_items(range(count), unit_vectors(count, 64))
    return recommender
