"""`fit` and `evaluate` on long CSV files, each in a new process. Linux only."""

import multiprocessing
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import dynucb
from benches.targets.measure import Figure

MILLION, USERS, _BATCH = 1_000_000, 10_000, 100_000


def measure(data: Path | None) -> Iterator[Figure]:
    short, long = run("fit", MILLION, USERS), run("fit", 10 * MILLION, USERS)
    yield Figure("fit, DynUCB: 10 million rows of 10,000 users", long[0], "s")
    yield Figure("Its peak memory", long[1], "MB")
    yield Figure(
        "Its time a row, against a million rows", long[0] / short[0] / 10, "times", most=1.25
    )
    yield Figure("Its memory, against a million rows", long[1] / short[1], "times", most=1.1)
    yield Figure("A million rows of 100,000 users", run("fit", MILLION, 10 * USERS)[1], "MB")
    seconds, memory = run("evaluate", MILLION, USERS)
    yield Figure("evaluate, uniform and linucb: a million rows", seconds, "s")
    yield Figure("Its peak memory", memory, "MB")


def run(job: str, n_rows: int, n_users: int) -> tuple[float, float]:
    """Processor seconds, and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        write_log(small, 10_000, n_users)
        write_log(large, n_rows, n_users)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(_timed, (job, small))  # Load the kernels.
            return pool.apply(_timed, (job, large))


def write_log(path: Path, n_rows: int, n_users: int) -> None:
    """Five arms, a number and a category. Each user is of one of five tastes."""
    random, cities = np.random.default_rng(0), np.array(["Oslo", "Rome", "Lima"])
    with path.open("w") as file:
        file.write("user,arm,age,city,click,p\n")
        for first in range(0, n_rows, _BATCH):
            size = min(_BATCH, n_rows - first)
            users, arms = random.integers(n_users, size=size), random.integers(5, size=size)
            clicks = random.random(size) < np.where(arms == users % 5, 0.5, 0.1)
            ages = random.uniform(18, 80, size).round(1)
            columns = users, arms, ages, random.choice(cities, size), clicks.astype(int)
            rows = zip(*(column.tolist() for column in columns), strict=True)
            file.writelines(map("u%d,%d,%s,%s,%d,0.2\n".__mod__, rows))


def _timed(job: str, path: Path) -> tuple[float, float]:
    start, features = time.process_time(), ["age", "city"]
    if job == "fit":
        fitted = dynucb.fit(
            path, "dynucb", arm="arm", reward="click", user="user", features=features
        )
        fitted.save(path.with_suffix(".npz"))
    else:
        policies = ["uniform", "linucb"]
        dynucb.evaluate(
            path, policies, arm="arm", reward="click", propensity="p", features=features
        )
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return time.process_time() - start, int(peak) * 1024 / 1e6
