"""The figures of docs/explanation/ledger.md, each beside its target. A miss exits with 1.

python -m benches.ledger [--only cost growth kills delay holding coverage]
"""

import argparse
import multiprocessing
import sqlite3
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benches.suite.raw_worlds import visits
from benches.targets.measure import Figure, interleaved
from dynucb import Bandit, DynUCB, EpsilonGreedy, Ledger, Recommender
from dynucb.evaluation import gain_over_uniform

ROUNDS = 2000
ROWS = visits("linear", ROUNDS, 0)[0].rows
TABLE = np.random.default_rng(0).normal(size=(10, 10)) / 3


def recommender() -> Recommender:
    made = Recommender(seed=0)
    made.add_items(range(10_000), np.random.default_rng(0).normal(size=(10_000, 16)))
    return made


#: How to make each policy, how to ask it or its ledger for round i, and rewards that take turns.
KINDS: dict[str, tuple[Callable[[], Any], Callable[[Any, int], Any], Any]] = {
    "Bandit": (partial(Bandit, range(10), seed=0), lambda p, i: p.select(ROWS[i]), (0.0, 1.0)),
    "DynUCB": (partial(DynUCB, 10, seed=0), lambda p, i: p.select(TABLE, i % 100), (0.0, 1.0)),
    "Recommender": (recommender, lambda p, i: p.recommend(i % 100, 5), np.eye(2, 5).tolist()),
}


class Bare:
    """The two transactions that any ledger needs, with a ledger's size of row.

    One keeps the decision, and lists it by deadline. The other finds it, closes it, and appends the
    reward for other workers.
    """

    def __init__(self, folder: Path, size: int, page: int) -> None:
        self.db = sqlite3.connect(folder / f"bare{page}.sqlite", isolation_level=None)
        self.db.executescript(
            f"PRAGMA page_size = {page}; PRAGMA wal_autocheckpoint = {4_096_000 // page}"
        )
        self.row = bytes(size)
        self.db.executescript("""
            PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
            CREATE TABLE decisions (number INTEGER PRIMARY KEY, state, deadline, row);
            CREATE INDEX pending ON decisions (deadline) WHERE state = 2;
            CREATE TABLE events (number INTEGER PRIMARY KEY, decision, reward);
        """)

    def play(self, policy: Any = None, kind: str = "Bandit") -> None:
        """With a policy in the loop, each pushes the other out of the processor's caches."""
        run, (_, choose, rewards) = self.db.execute, KINDS[kind]
        for i in range(ROUNDS):
            if policy is not None:
                policy.update(choose(policy, i), rewards[i % 2])
            values = time.time(), self.row
            number = run("INSERT INTO decisions VALUES (NULL, 2, ?, ?)", values).lastrowid
            run("BEGIN IMMEDIATE")
            run("SELECT state, row FROM decisions WHERE number = ?", (number,)).fetchall()
            run("UPDATE decisions SET state = 4 WHERE number = ?", (number,))
            run("INSERT INTO events VALUES (NULL, ?, 1.0)", (number,))
            run("COMMIT")


def play(ledger: Ledger, kind: str) -> None:
    _, choose, rewards = KINDS[kind]
    for i in range(ROUNDS):
        ledger.reward(choose(ledger, i).id, rewards[i % 2])


def play_alone(policy: Any, kind: str) -> None:
    _, choose, rewards = KINDS[kind]
    for i in range(ROUNDS):
        policy.update(choose(policy, i), rewards[i % 2])


def cost(folder: Path) -> Iterator[Figure]:
    for kind, (make, *_) in KINDS.items():
        with Ledger(folder / kind, make) as ledger:
            play(ledger, kind)
            db = sqlite3.connect(folder / kind / "ledger.sqlite")
            row = db.execute("SELECT * FROM decisions WHERE number = ?", [ROUNDS]).fetchone()
            size = sum(len(cell) for cell in row if isinstance(cell, str | bytes))
            db.close()
            jobs = {
                "ledger": partial(play, ledger, kind),
                "bare": (fewest := Bare(folder / kind, size, 2048)).play,  # as a ledger is set up
                "usual": Bare(folder / kind, size, 4096).play,
                "alone": partial(play_alone, make(), kind),
                "both": partial(fewest.play, make(), kind),
            }
            ours, bare, usual, alone, both = (
                1e6 * s / ROUNDS for s in interleaved(jobs, 7).values()
            )
        label = f"{kind}: {ours:.0f} µs, SQLite {bare:.0f}, the policy {alone:.0f}"
        yield Figure(label, (ours - alone) / bare, "times", most=2)
        yield Figure(f"{kind}: the policy and SQLite in one loop", both, "µs")
        yield Figure(
            f"{kind}: with SQLite's usual pages, {usual:.0f} µs", (ours - alone) / usual, "times"
        )


def _filled(folder: Path, count: int) -> Path:
    """Real decisions, and then copies of their rows up to this many."""
    with Ledger(folder, KINDS["Bandit"][0], max_decisions=10**8) as ledger:
        play(ledger, "Bandit")
    db = sqlite3.connect(folder / "ledger.sqlite", isolation_level=None)
    db.executescript("PRAGMA synchronous = OFF")
    columns = ", ".join(name for _, name, *_ in db.execute("PRAGMA table_info(decisions)"))
    columns = columns.removeprefix("number, ")
    for _ in range(count // ROUNDS - 1):
        db.execute(f"INSERT INTO decisions SELECT NULL, {columns} FROM decisions LIMIT {ROUNDS}")
    db.close()
    return folder


def growth(folder: Path) -> Iterator[Figure]:
    folders = [_filled(folder / str(count), count) for count in (10**5, 10**7)]
    yield Figure("A decision on disk", (folders[1] / "ledger.sqlite").stat().st_size / 1e7, "bytes")
    jobs = {str(path): lambda path=path: Ledger(path).close() for path in folders}
    small, large = interleaved(jobs, 9).values()
    yield Figure(f"Open and close at 10⁷, against {1e3 * small:.0f} ms", large / small, most=1.25)
    with Ledger(folders[0]) as first, Ledger(folders[1]) as second:
        jobs = {str(each): partial(play, each, "Bandit") for each in (first, second)}
        small, large = interleaved(jobs, 9).values()
        label = f"A round at 10⁷, against {1e6 * small / ROUNDS:.0f} µs"
        yield Figure(label, large / small, most=1.25)
        start = time.perf_counter()
        second.forget("ann")
        yield Figure("forget at 10⁷", time.perf_counter() - start, "s")


def kills(folder: Path) -> Iterator[Figure]:
    from tests.ledger.crowd import kill_at_random

    outcome = kill_at_random(folder, kills=200, workers=4)
    yield Figure("Acknowledged rewards", outcome.acknowledged)
    yield Figure("Of these, lost or learned twice", outcome.faults, most=0)


def _reward_flat_out(folder: Path) -> None:
    """A reward is the time at which it was sent."""
    with Ledger(folder, Bandit) as ledger:
        for _ in range(5 * ROUNDS):
            ledger.reward(ledger.select().id, time.monotonic())


class _Listening(Bandit):
    def update(self, decision: Any, reward: Any, *, weight: Any = 1.0) -> None:
        self.longest = max(getattr(self, "longest", 0.0), time.monotonic() - reward)


def delay(folder: Path) -> Iterator[Figure]:
    with Ledger(folder, _Listening([0, 1])) as ledger:
        policy, context = ledger.policy, multiprocessing.get_context("spawn")
        for worker in (
            workers := [context.Process(target=_reward_flat_out, args=[folder]) for _ in range(3)]
        ):
            worker.start()
        for worker in workers:
            worker.join()
    yield Figure(
        "The longest until an idle worker learns, beside 3 busy ones", policy.longest, "s", most=1
    )


def holding(_: Path) -> Iterator[Figure]:
    """Only clicks are sent, and 3,000 decisions are pending. No database is needed for this."""
    for name, first_held in {"hold=False": 10**9, "by default": 4000, "hold=True": 0}.items():
        rates = []
        for seed in range(1000, 1005):
            world, bandit = visits("linear", 200_000, seed)[0], Bandit(range(10), seed=seed)
            pending, chosen = deque[tuple[Any, float]](), []
            for i, (row, paid) in enumerate(zip(world.rows, world.rewards, strict=True)):
                chosen.append((decision := bandit.select(row)).arm)
                if is_early := paid[decision.arm] and i < first_held:
                    bandit.update(decision, 1.0)
                pending.append((None if is_early else decision, paid[decision.arm]))
                if len(pending) > 3000 and (due := pending.popleft())[0]:
                    bandit.update(*due)
            rates.append((world.worth(np.array(chosen)), world.means.mean()))
        ours, uniform = 100 * np.mean(rates, axis=0)
        yield Figure(f"Clicks, {name}, where a uniform choice gets {uniform:.2f}", ours, "%")


def coverage(_: Path) -> Iterator[Figure]:
    """Of the report's interval, on a `Bandit`'s own logs of 5,000 rounds."""
    for explore in None, EpsilonGreedy(0.05):
        hits = 0
        for seed in range(1000, 1400):
            world = visits("linear", 5000, seed, n_arms=3, rate=0.2)[0]
            bandit, rows = Bandit(range(3), explore=explore, seed=seed), []
            for row, paid in zip(world.rows, world.rewards, strict=True):
                decision = bandit.select(row)
                bandit.update(decision, paid[decision.arm])
                rows.append((decision.arm, paid[decision.arm], decision.propensity))
            arms, rewards, chances = np.array(rows).T
            _, low, high = gain_over_uniform(rewards, 1 / (3 * chances), None).difference
            hits += low < world.worth(arms.astype(int)) - world.means.mean() < high
        yield Figure(
            f"The interval holds the gain, with explore={explore}", hits / 4, "%", least=92
        )


def main() -> int:
    groups = {group.__name__: group for group in (cost, growth, kills, delay, holding, coverage)}
    parser = argparse.ArgumentParser("python -m benches.ledger", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=groups, default=groups)
    missed = False
    for group in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            for figure in groups[group](Path(folder)):
                print(figure, flush=True)
                missed |= not figure.is_met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
