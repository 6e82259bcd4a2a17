"""What a second thread gains, beside what a second process does on the same machine."""

import multiprocessing
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import dynucb
from benches.targets.measure import Figure, interleaved
from benches.workloads import DIM, planted, unit_rows

Job = Callable[[int], object]  # takes n_jobs


def measure(data: Path | None) -> Iterator[Figure]:
    for name, job, has_target in jobs():
        threads, processes = gains(job)
        least = min(1.75, 0.9 * processes) if has_target else None
        yield Figure(f"Two threads: {name} (processes: {processes:.2f})", threads, "times", least)


def jobs() -> Iterator[tuple[str, Job, bool]]:
    stream = planted(50_000)
    clustered = dynucb.DynUCB(DIM, seed=0)
    dynucb.simulate(clustered, stream.rounds)
    batch = stream.blocks, stream.rounds.users
    yield "select_many, DynUCB", lambda n: clustered.set_params(n_jobs=n).select_many(*batch), True

    rows = unit_rows(10**6, 64)
    rewards, arms = rows @ unit_rows(64, seed=1), np.arange(len(rows)) % 100

    def per_arm(n_jobs: int) -> dynucb.Policy:
        return dynucb.LinUCB(64, per="arm", n_jobs=n_jobs).learn(rows, rewards, arms=arms)

    fitted, shared = per_arm(1), dynucb.LinUCB(64).learn(rows, rewards)
    yield (
        "select_many, 100 arms",
        lambda n: fitted.set_params(n_jobs=n).select_many(rows[:20_000]),
        True,
    )
    yield "rank, a million", lambda n: shared.set_params(n_jobs=n).rank(rows, 10), False
    yield "predict, a million", lambda n: shared.set_params(n_jobs=n).predict(rows), False
    yield "learn, a million rows", per_arm, False

    def compare(n_jobs: int) -> object:
        policy = dynucb.DynUCB(DIM)
        return dynucb.compare(policy, stream.rounds, seeds=8, n_jobs=n_jobs, progress=False)

    yield "compare", compare, True


def gains(job: Job) -> tuple[float, float]:
    """How much more gets done in the same time by two threads, and by two processes."""
    job(2)
    context = multiprocessing.get_context("fork")
    here, there = context.Pipe()

    def serve() -> None:
        while there.recv():
            job(1)
            there.send(True)

    def twice_at_once() -> None:
        here.send(True)
        job(1)
        here.recv()

    child = context.Process(target=serve, daemon=True)
    child.start()
    seconds = interleaved(
        {"one": lambda: job(1), "two": lambda: job(2), "apart": twice_at_once}, 15
    )
    here.send(False)
    child.join()
    return seconds["one"] / seconds["two"], 2 * seconds["one"] / seconds["apart"]
