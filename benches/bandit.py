"""The figures of docs/explanation/bandit.md, each beside its target. A miss exits with 1.

python -m benches.bandit --tables FOLDER

The folder holds CSV files whose last column is the label. `speed` needs Vowpal Wabbit.
"""

import argparse
import itertools
import resource
import sys
import time
from bisect import bisect
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import pandas as pd

from benches.suite.raw_worlds import SHAPES, Visits, visits
from benches.targets.measure import Figure, interleaved
from dynucb import Bandit, EpsilonGreedy, LinUCB, LogisticUCB, Popularity, Rounds, simulate

TUNING, FRESH = range(4), range(1000, 1010)
ROWS, CLICK_ROUNDS = 10_000, 100_000
RIVALS = [
    partial(kind, per="arm", alpha=alpha, ridge=ridge)
    for kind, alphas, ridges in [
        (LinUCB, [0.05, 0.1, 0.2, 0.4], [1.0, 10.0, 100.0]),
        (LogisticUCB, [0.5, 1.0, 2.0], [0.3, 1.0, 3.0]),
    ]
    for alpha, ridge in itertools.product(alphas, ridges)
]


def read_tables(folder: Path | None) -> dict[str, pd.DataFrame]:
    paths = sorted(folder.glob("*.csv*")) if folder else []
    return {path.name.split(".")[0]: pd.read_csv(path) for path in paths}


def one_pass(table: pd.DataFrame, seed: int) -> Visits:
    """An arm pays 1 if it is the label."""
    codes, labels = pd.factorize(table.iloc[:, -1], sort=True)
    drawn = np.random.default_rng(seed).permutation(len(table))[:ROWS]
    means = np.eye(len(labels))[codes[drawn]]
    return Visits(table.iloc[drawn, :-1].to_dict("records"), means, means.tolist())


def earned(policy: Any, world: Visits, features: Any = None) -> float:
    rounds = Rounds(world.rows if features is None else features, world.rewards)
    return world.worth(simulate(policy, rounds).indices)


def rewards(tables: dict[str, pd.DataFrame]) -> Iterator[Figure]:
    makers = Bandit, partial(Bandit, explore=EpsilonGreedy(0)), Popularity
    means = []
    for name, table in tables.items():
        worlds = {seed: one_pass(table, seed) for seed in FRESH}
        means.append([np.mean([earned(m(seed=s), w) for s, w in worlds.items()]) for m in makers])
        yield Figure(f"{name}: Bandit, where a click counter gets {means[-1][2]:.3f}", means[-1][0])
    if tables:
        ours, greedy, counter = np.mean(means, axis=0)
        yield Figure(f"Mean, where a click counter gets {counter:.3f}", ours, least=0.83)
        yield Figure("The cost of its uniform choices", 100 * (1 - ours / greedy), "%", most=1)


def clicks(_: object) -> Iterator[Figure]:
    """The rivals get prepared features, and their best setting for each kind of world."""
    for shape in SHAPES:
        totals = np.zeros(len(RIVALS))
        for seed in TUNING:
            world, x = visits(shape, CLICK_ROUNDS, seed)
            totals += [earned(rival(x.shape[1], seed=seed), world, x) for rival in RIVALS]
        best, rates = RIVALS[totals.argmax()], []
        for seed in range(FRESH.start, FRESH.start + 30):
            world, x = visits(shape, CLICK_ROUNDS, seed)
            own = [earned(make(seed=seed), world) for make in (Bandit, Popularity)]
            rates.append([*own, earned(best(x.shape[1], seed=seed), world, x)])
        ours, counter, theirs = 100 * np.array(rates).T
        error = 100 * np.std(ours - theirs, ddof=1) / len(ours) ** 0.5 / theirs.mean()
        yield Figure(f"{shape}: a click counter", counter.mean(), "%")
        yield Figure(f"{shape}: {best(1)}", theirs.mean(), "%")
        yield Figure(f"{shape}: Bandit", ours.mean(), "%")
        share = 100 * ours.mean() / theirs.mean()
        yield Figure(f"{shape}: Bandit against the tuned one, ±{error:.1f}", share, "%", least=98)


def play_vowpal_wabbit(world: Visits, options: str = "") -> list[int]:
    """Each row becomes text once, and is parsed once, for both `predict` and `learn`."""
    from vowpalwabbit import Workspace

    count, draw, picks = world.means.shape[1], Random(0).random, []
    workspace = Workspace(f"--cb_explore {count} --quiet {options}")
    kind = workspace.get_prediction_type()
    for row, paid in zip(world.rows, world.rewards, strict=True):
        words = [f"{k}={v}" if type(v) is str else f"{k}:{v}" for k, v in row.items() if v == v]
        example = workspace.parse("| " + " ".join(words))
        chances = workspace.predict(example, kind)
        pick = bisect(list(itertools.accumulate(chances)), draw(), hi=count - 1)
        example.set_label_string(f"{pick + 1}:{-paid[pick]}:{chances[pick]}")
        example.set_test_only(False)
        workspace.learn(example)
        workspace.finish_example(example)
        picks.append(pick)
    return picks


def call_times(world: Visits) -> np.ndarray:
    """The CPU seconds of each call, in which other processes play no part."""
    bandit, stamps = Bandit(range(world.means.shape[1]), seed=0), [time.thread_time()]
    for row, paid in zip(world.rows, world.rewards, strict=True):
        decision = bandit.select(row)
        stamps.append(time.thread_time())
        bandit.update(decision, paid[decision.arm])
        stamps.append(time.thread_time())
    return np.diff(stamps)


def speed(tables: dict[str, pd.DataFrame]) -> Iterator[Figure]:
    worlds = {name: (one_pass(table, FRESH[0]), 4) for name, table in tables.items()}
    worlds["linear clicks"] = visits("linear", 3 * ROWS, FRESH[0])[0], 10
    for name, (world, least) in worlds.items():
        jobs = {"ours": partial(world.play, seed=0), "theirs": partial(play_vowpal_wabbit, world)}
        ours, theirs = (1e6 * s / len(world.rows) for s in interleaved(jobs, 5).values())
        label = f"{name}: {ours:.1f} µs a round, against Vowpal Wabbit's {theirs:.1f}"
        yield Figure(label, theirs / ours, "times", least)
        yield Figure(f"{name}: the longest call", 1e3 * call_times(world).max(), "ms", most=10)


def memory(_: object) -> Iterator[Figure]:
    """Run it alone, since it reads the peak of the whole process."""
    world, bandit, peaks = visits("linear", ROWS, 0)[0], Bandit(range(10), seed=0), {}
    for done in range(ROWS, 10**7 + 1, ROWS):
        for i, row in enumerate(world.rows):
            row["request"] = f"r{done + i}"
        world.play(bandit)
        peaks[done] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    label = f"Growth from {peaks[10**5]:.0f} MB at 100,000 rounds to 10 million"
    yield Figure(label, peaks[10**7] - peaks[10**5], "MB", most=16)


def main() -> int:
    groups = {group.__name__: group for group in (memory, speed, rewards, clicks)}
    parser = argparse.ArgumentParser("python -m benches.bandit", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=groups, default=groups)
    parser.add_argument("--tables", type=Path)
    options, missed = parser.parse_args(), False
    for group in options.only:
        for figure in groups[group](read_tables(options.tables)):
            print(figure, flush=True)
            missed |= not figure.is_met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
