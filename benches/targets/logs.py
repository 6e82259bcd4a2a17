"""`fit` and `evaluate` on long files, and how often their intervals hold. Linux only."""

import multiprocessing
import re
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dynucb
from benches.suite.logs import FEATURES, ROLES, log_parts
from benches.targets.measure import Figure, interleaved

MILLION, TRIALS = 1_000_000, 500


def measure(data: Path | None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        yield from against_engines(Path(folder))
        yield from numbers_only(Path(folder))
        yield from other_jobs(Path(folder))
        yield from growth(Path(folder))
    yield from coverage()


def against_engines(folder: Path) -> Iterator[Figure]:
    """Processor time, on a million rows of 10 columns."""
    import duckdb
    import polars
    import pyarrow
    from pyarrow import csv, parquet

    path, typed = _write(folder / "log.csv", log_parts(MILLION)), folder / "log.parquet"
    parquet.write_table(table := csv.read_csv(path), typed)
    as_text = csv.ConvertOptions(column_types=dict.fromkeys(table.column_names, pyarrow.string()))
    roles = ROLES | {"user": "user", "propensity": "p"}
    jobs: dict[str, Callable[[], object]] = {
        "DuckDB reads the CSV into NumPy": lambda: duckdb.read_csv(str(path)).fetchnumpy(),
        "As text: DuckDB": lambda: duckdb.read_csv(str(path), all_varchar=True).to_arrow_table(),
        "As text: Polars": lambda: polars.read_csv(path, infer_schema=False),
        "As text: PyArrow": lambda: csv.read_csv(path, convert_options=as_text),
        "fit": lambda: dynucb.fit(path, **roles),
        "fit, from Parquet": lambda: dynucb.fit(typed, **roles),
        "evaluate": lambda: dynucb.evaluate(path, ["uniform", "linucb"], **roles),
    }
    seconds = interleaved(jobs, 5, time.process_time)
    yield from (Figure(name, value, "s") for name, value in seconds.items())
    duck, fit = seconds["DuckDB reads the CSV into NumPy"], seconds["fit"]
    yield Figure("fit, against DuckDB's reading", fit / duck, "times", most=2)
    yield Figure("Parquet, against CSV", seconds["fit, from Parquet"] / fit, "times", most=1)


def numbers_only(folder: Path) -> Iterator[Figure]:
    """DuckDB's best cases, since it makes no strings. The ids are whole numbers."""
    import duckdb
    import pyarrow

    random = np.random.default_rng(0)
    counts = {"user": 50_000, "arm": 20, "click": 2}
    log: Any = {name: random.integers(count, size=MILLION) for name, count in counts.items()}
    log["p"] = np.full(MILLION, 0.05)
    kinds: dict[str, Callable[[], Any]] = {
        "Floats of 17 digits": lambda: random.normal(size=MILLION),
        "Whole numbers": lambda: random.integers(100, size=MILLION),
        "Decimals with gaps": lambda: pyarrow.array(
            random.normal(size=MILLION).round(5), mask=random.random(MILLION) < 0.05
        ),
    }
    for kind, draw in kinds.items():
        path = str(_write(folder / "numbers.csv", [log | {name: draw() for name in FEATURES}]))
        jobs: dict[str, Callable[[], object]] = {
            f"{kind}: DuckDB": lambda path=path: duckdb.read_csv(path).fetchnumpy(),  # type: ignore[misc]
            f"{kind}: fit": partial(dynucb.fit, path, user="user", **ROLES),
        }
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            seconds = interleaved(jobs, 5, time.process_time)
        yield from (Figure(name, value, "s") for name, value in seconds.items())
        duck, fit = seconds.values()
        yield Figure("fit, against DuckDB's reading", fit / duck, "times", most=2)


def other_jobs(folder: Path) -> Iterator[Figure]:
    """On a tenth of the rows."""
    part, text = next(log_parts(MILLION // 10)), folder / "log.vw"
    path, roles = _write(folder / "short.csv", [part]), ROLES | {"user": "user", "propensity": "p"}
    line = "{}:-{}:0.2 | age:{} visits:{} spend:{} score:{} city={} device={}\n"
    columns = np.char.lstrip(part["arm"], "ad"), part["click"], *map(part.get, FEATURES)
    text.write_text("".join(map(line.format, *columns)))
    jobs: dict[str, Callable[[], object]] = {
        "fit, from Vowpal Wabbit's text": partial(dynucb.fit, text)
    }
    for name in "bandit", "recommender":
        jobs[f"fit, {name}"] = partial(dynucb.fit, path, name, **roles)
        jobs[f"evaluate, {name}"] = partial(dynucb.evaluate, path, name, **roles)
    for name, value in interleaved(jobs, 3, time.process_time).items():
        yield Figure(f"100,000 rows: {name}", value, "s")


def growth(folder: Path) -> Iterator[Figure]:
    """Each job runs in a new process. The second log has the clicks, which are 18% of the rows."""
    log, clicks, found = folder / "log.csv", folder / "clicks.csv", {}
    joined = {"rewards": clicks, "id": "id"}
    for millions in 1, 10, 30:
        _write(log, _numbered(millions))
        paid = ({k: p[k][p["click"] == 1] for k in ("id", "click")} for p in _numbered(millions))
        _write(clicks, paid)
        for job, options in {"fit": {}, "fit with a join": joined}.items():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                found[job, millions] = seconds, memory = pool.apply(_timed_fit, (log, options))
            yield Figure(f"{job}: {millions} million rows", seconds, "s")
            yield Figure("Its peak memory", memory, "MB")
    for job in "fit", "fit with a join":
        slower, larger = np.divide(found[job, 30], found[job, 10])
        yield Figure(f"{job}: time a row, at 30 million and 10", slower / 3, "times", most=1.25)
        yield Figure("Its memory, likewise", larger, "times", most=1.1)


def _numbered(millions: int) -> Iterator[dict[str, np.ndarray]]:
    parts = list(log_parts(MILLION)) * millions
    for number, part in enumerate(parts):
        yield part | {"id": number * len(part["arm"]) + np.arange(len(part["arm"]))}


def _write(path: Path, parts: Iterable[dict[str, np.ndarray]]) -> Path:
    import pyarrow
    from pyarrow import csv

    with path.open("wb") as file:
        for number, part in enumerate(parts):
            options = csv.WriteOptions(include_header=number == 0, quoting_style="none")
            csv.write_csv(pyarrow.table(part), file, options)
    return path


def _timed_fit(path: Path, options: dict[str, Any]) -> tuple[float, float]:
    """Processor seconds, and peak megabytes."""
    dynucb.fit(next(log_parts(10_000)), **ROLES)  # Load the kernels.
    start = time.process_time()
    dynucb.fit(path, **ROLES, **options)
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return time.process_time() - start, int(peak) * 1024 / 1e6


def coverage() -> Iterator[Figure]:
    """Always "c" where it is on offer, against the uniform choice. It pays 0.4, the others 0.2."""
    unequal = np.random.default_rng(0).geometric(1 / 13, 300)
    worlds = {
        "100 users of 40 rows": partial(_visits, [40] * 100, 1.0),
        "300 users of 1 to 100 rows": partial(_visits, unequal, 1.0),
        "An arm on offer in half the rows": partial(_visits, [1] * 4000, 0.5),
        "100 users of 40 rows, and such an arm": partial(_visits, [40] * 100, 0.5),
    }
    roles: dict[str, Any] = {"arm": "arm", "reward": "click", "propensity": "p", "available": "on"}
    for title, world in worlds.items():
        share, hits = world.args[1], []
        best, even = 0.2 + 0.2 * share, 0.2 + 0.2 * share / 3
        for seed in range(TRIALS):
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                policies = {"c": {"c": 1}, "uniform": "uniform"}
                found = dynucb.evaluate(world(seed), policies, user="user", seed=seed, **roles)
            pairs = [(estimate, best) for estimate in found.policies["c"].values()]
            pairs += [(estimate, even) for estimate in found.policies["uniform"].values()]
            pairs += [(found.difference("c", "uniform"), best - even)]
            hits.append([low <= truth <= high for (_, low, high), truth in pairs])
        rates = 100 * np.mean(hits, axis=0)
        yield Figure(f"{title}: least coverage", rates.min(), "%", least=92)
        yield Figure("Greatest", rates.max(), "%", most=98)


def _visits(sizes: Any, share: float, seed: int) -> dict[str, np.ndarray]:
    """Each user has a rate of her own for each arm. "c" is on offer in this share of the rows."""
    random, users = np.random.default_rng([seed, 1]), np.repeat(np.arange(len(sizes)), sizes)
    means, counts = np.array([0.2, 0.2, 0.4]), 2 + (random.random(len(users)) < share)
    rates, arms = random.beta(2 * means, 2 - 2 * means, (len(sizes), 3)), random.integers(counts)
    return {
        "user": users,
        "arm": np.array(["a", "b", "c"])[arms],
        "click": random.random(len(users)) < rates[users, arms],
        "p": 1 / counts,
        "on": np.where(counts == 3, "a|b|c", "a|b"),
    }
