"""The figures of docs/explanation/robustness.md.

python -m benches.robustness [traffic | change | coverage]

`change` includes LastFM and Delicious if --data names their folder.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benches import worlds
from benches.suite.rough_worlds import WORLDS
from benches.worlds import FRESH
from dynucb import AutoUCB, LinUCB, Policy, Rounds, Uniform, datasets, simulate

#: The shared LinUCB gets the best of these on each world's own seeds, which flatters it.
LINUCB_GRID = [(0.03, 1.0), (0.1, 1.0), (0.1, 30.0), (0.3, 1.0)]
CHECKPOINTS = 1000, 5000, 10_000, 20_000, 35_000, 49_000
PROBES = 1000  # rounds after each

Row = list[str]


def part(rounds: Rounds, start: int, stop: int | None) -> Rounds:
    some = slice(start, stop)
    offers = {"candidates": rounds.candidates[some], "users": rounds.users[some]}
    return Rounds(rounds.features, rounds.rewards[some], **offers)


def traffic(data: Path | None) -> Iterator[Row]:
    yield ["World", "`AutoUCB`", "Tuned shared `LinUCB`"]
    rivals = [partial(LinUCB, alpha=alpha, ridge=ridge) for alpha, ridge in LINUCB_GRID]
    for name, world in WORLDS.items():
        skills = [[draw.skill(make) for make in (AutoUCB, *rivals)] for draw in map(world, FRESH)]
        ours, *theirs = np.mean(skills, axis=0)
        yield [name, f"{ours:.3f}", f"{max(theirs):.3f}"]


def change(data: Path | None) -> Iterator[Row]:
    def earned(make: Callable[[], Policy], *stretches: Rounds) -> float:
        return float(sum(simulate(make(), stretch).rewards.sum() for stretch in stretches))

    yield ["World", "`AutoUCB`", "`adapt=False`", "Restarted halfway", "`Uniform`"]
    changing = partial(worlds.planted, change_at=25_000)
    named = {"Planted, changing": changing, "Planted": worlds.planted}
    auto = partial(AutoUCB, 25, seed=0)
    for name, world in (named | (worlds.tagged(data) if data else {})).items():
        totals = []
        for rounds in (world(seed=seed) for seed in FRESH):
            halves = [part(rounds, 0, 25_000), part(rounds, 25_000, None)] * (world is changing)
            fixed, uniform = partial(auto, adapt=False), partial(Uniform, seed=0)
            runs = (auto, rounds), (fixed, rounds), (fixed, *halves), (uniform, rounds)
            totals.append([earned(*run) for run in runs])
        yield [name, *(f"{total:,.0f}" if total else "" for total in np.mean(totals, axis=0))]


def coverage(data: Path | None) -> Iterator[Row]:
    held = np.zeros((len(FRESH), len(CHECKPOINTS), 2))
    for seed, shares in zip(FRESH, held, strict=True):
        world, policy, done = datasets.planted(seed=seed), AutoUCB(25, seed=0), 0
        rounds = world.rounds(seed=seed)
        for checkpoint, share in zip(CHECKPOINTS, shares, strict=True):
            simulate(policy, part(rounds, done, done := checkpoint))
            for t in range(done, done + PROBES):
                user, features = rounds.users[t], world.features[rounds.candidates[t]]
                mean, width, score = policy.predict(features, user)
                holds = abs(features @ world.tastes[world.communities[user]] - mean) < 1.96 * width
                share += np.array([holds[score.argmax()], holds.mean()]) / PROBES
    yield ["After so many rounds", *(f"{checkpoint:,}" for checkpoint in CHECKPOINTS)]
    for name, shares in zip(["The chosen", "All candidates"], held.mean(axis=0).T, strict=True):
        yield [name, *(f"{share:.1%}" for share in shares)]


def main() -> None:
    tables = {"traffic": traffic, "change": change, "coverage": coverage}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=tables)
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    for name in [options.table] if options.table else tables:
        for i, row in enumerate(tables[name](options.data)):
            print("|", " | ".join(row), "|", flush=True)
            if not i:
                print("|", " | ".join(["---"] * len(row)), "|")
        print()


if __name__ == "__main__":
    main()
