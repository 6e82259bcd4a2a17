"""Memory and time with many users. Each figure comes from a new process. Linux only."""

import mmap
import multiprocessing
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benches.targets.measure import Figure, interleaved
from benches.workloads import DIM, unit_rows
from dynucb import CLUB, AutoUCB, DynUCB, HierarchicalUCB, Policy, Rounds, datasets, simulate

MILLION = 1_000_000
STALLS = {DynUCB: 10, HierarchicalUCB: 50, AutoUCB: 50}  # ms


def measure(data: Path | None) -> Iterator[Figure]:
    stalls = [partial(longest_call, *case) for case in STALLS.items()]
    for job in light_users, heavy_users, row_cost, *stalls, sparse_club:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            yield from pool.apply(job)


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def grown(n_users: int, rows_each: int) -> tuple[DynUCB, int]:
    """A policy whose users have that many rows each, and the memory that they took."""
    rows, policy = unit_rows(10_000, DIM), DynUCB(DIM, seed=0)
    DynUCB(DIM).learn(rows, rows[:, 0], users=np.zeros(len(rows), int))  # Load the kernels.
    before, random = resident_bytes(), np.random.default_rng(0)
    for _ in range(rows_each):
        for first in range(0, n_users, len(rows)):
            users = np.arange(first, first + len(rows))
            policy.learn(random.permutation(rows), random.random(len(rows)), users=users)
    return policy, resident_bytes() - before


def light_users() -> list[Figure]:
    return [Figure("A million users of 3 rows", grown(MILLION, 3)[1] / 1e9, "GB", most=1.2)]


def heavy_users() -> list[Figure]:
    return [Figure("A user of 20 rows", grown(50_000, 20)[1] / 50_000 / 1e3, "kB", most=9)]


def row_cost() -> list[Figure]:
    """Users of 3 rows, at random, each get a fourth."""
    rows, random = unit_rows(10_000, DIM), np.random.default_rng(1)

    def batches(n_users: int) -> Iterator[DynUCB]:
        policy = grown(n_users, 3)[0]
        for users in random.permutation(n_users).reshape(-1, len(rows)):
            yield policy.learn(rows, random.random(len(rows)), users=users)

    seconds = interleaved({str(n): batches(n).__next__ for n in (100_000, MILLION)})
    ratio = seconds[str(MILLION)] / seconds["100000"]
    return [Figure("A row at a million users, against one at 100,000", ratio, "times", most=2)]


def longest_call(kind: type[Policy], most: float) -> list[Figure]:
    """A million users arrive one by one. Between them, 50,000 come back until they are heavy."""
    offers, policy, longest = unit_rows(100, 25, DIM), kind(DIM, seed=0), 0.0
    policy.update(policy.select(offers[0], 0), 1.0)
    for t in range(MILLION):
        for user in (t,) if t % 3 else (t, t // 20):
            start = time.thread_time()
            decision = policy.select(offers[t % 100], user)
            middle = time.thread_time()
            policy.update(decision, float(t % 7 == 0))
            longest = max(longest, middle - start, time.thread_time() - middle)
    name = f"{kind.__name__}'s longest call on the way to a million users"
    return [Figure(name, 1e3 * longest, "ms", most=most)]


def sparse_club() -> list[Figure]:
    def run(n_users: int, rounds: Rounds) -> None:
        simulate(CLUB(DIM, range(n_users), alpha2=0.2, seed=0), rounds)

    tables = {
        n: datasets.planted(n_users=n, seed=0).rounds(5 * n, seed=0) for n in (10_000, 100_000)
    }
    seconds = interleaved({str(n): lambda n=n: run(n, tables[n]) for n in tables}, repeats=3)
    return [
        Figure(f"CLUB, {n:,} users on a random graph, 5 rounds each", seconds[str(n)], "s")
        for n in tables
    ] + [Figure("The same, ten times the users", seconds["100000"] / seconds["10000"], most=13)]
