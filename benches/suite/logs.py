"""`fit` and `evaluate` on a file of 10 columns."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import dynucb

from .timed import Timed

FEATURES = ["age", "visits", "spend", "score", "city", "device"]
ROLES: dict[str, Any] = {"arm": "arm", "reward": "click", "features": FEATURES}
_BATCH = 100_000


def log_parts(n_rows: int, n_users: int = 10_000) -> Iterator[dict[str, np.ndarray]]:
    """Five arms, four numbers and two categories. Each user is of one of five tastes."""
    random, cities = np.random.default_rng(0), np.array(["Oslo", "Rome", "Lima", "Pune", "Kobe"])
    for first in range(0, n_rows, _BATCH):
        size = min(_BATCH, n_rows - first)
        users, arms = random.integers(n_users, size=size), random.integers(5, size=size)
        yield {
            "user": np.char.add("u", users.astype(str)),
            "arm": np.char.add("ad", arms.astype(str)),
            "click": 1 * (random.random(size) < np.where(arms == users % 5, 0.5, 0.1)),
            "p": np.full(size, 0.2),
            "age": random.uniform(18, 80, size).round(1),
            "visits": random.poisson(4, size),
            "spend": random.lognormal(3, 1, size).round(2),
            "score": random.normal(size=size).round(6),
            "city": random.choice(cities, size),
            "device": random.choice(["phone", "tablet", "desktop"], size),
        }


def write_csv(path: Path, parts: Iterator[dict[str, np.ndarray]]) -> Path:
    with path.open("w") as file:
        for number, part in enumerate(parts):
            rows = zip(*(column.tolist() for column in part.values()), strict=True)
            file.write((",".join(part) + "\n") * (number == 0))
            file.writelines(map((",".join(["%s"] * len(part)) + "\n").__mod__, rows))
    return path


class Logs(Timed):
    """50,000 rows."""

    def setup_cache(self) -> Path:
        return write_csv(Path("log.csv").resolve(), log_parts(50_000))

    def time_fit(self, path: Path) -> None:
        dynucb.fit(path, "linucb", **ROLES)

    def time_evaluate(self, path: Path) -> None:
        dynucb.evaluate(path, ["uniform", "linucb"], propensity="p", **ROLES)
