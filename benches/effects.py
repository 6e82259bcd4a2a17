"""Print the tables of docs/explanation/items-and-friends.md: what they earn, and cost.

Run it as `python -m benches.effects FOLDER`, with the folder that holds the public data.
"""

import argparse
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import dynucb
from benches import worlds
from dynucb import AutoUCB, Rounds

#: The constants of `kernels/effects/` were chosen on the first seeds.
TUNING, FRESH = range(5), worlds.FRESH
REPEATS = 7


class Case(NamedTuple):
    rounds: Callable[..., Rounds]
    friends: np.ndarray


def cases(data: Path) -> dict[str, Case]:
    found = {}
    for name, load in ("LastFM", dynucb.datasets.lastfm), ("Delicious", dynucb.datasets.delicious):
        loaded = load(data)
        for suffix, repeats in ("", True), (", no repeats", False):
            rounds = partial(loaded.rounds, unit=True, repeats=repeats)
            found[name + suffix] = Case(rounds, loaded.friends)
    strangers = np.random.default_rng(0).integers(1000, size=(6500, 2))  # 13 each, as on LastFM
    return found | {"Planted, random friends": Case(worlds.planted, strangers)}


def variants(friends: np.ndarray) -> dict[str, dict[str, Any]]:
    return {
        "`AutoUCB`": {},
        "With effects": {"item_effects": True},
        "With friends": {"friends": friends},
        "With both": {"item_effects": True, "friends": friends},
    }


def rewards(case: Case, seeds: Iterable[int]) -> dict[str, str]:
    """The mean total reward, and its standard error."""
    policies: dict[str, Any] = {"`Uniform`": dynucb.Uniform(), "`Popularity`": dynucb.Popularity()}
    policies |= {name: AutoUCB(25, **own) for name, own in variants(case.friends).items()}
    outcomes = dynucb.compare(policies, case.rounds, seeds=seeds, n_jobs=1).outcomes
    totals = dict(zip(policies, (outcome.curves[:, -1] for outcome in outcomes), strict=True))
    return {n: f"{t.mean():,.0f} ± {t.std(ddof=1) / len(t) ** 0.5:,.0f}" for n, t in totals.items()}


def times(case: Case, seeds: Iterable[int]) -> dict[str, str]:
    """A round of `simulate`, as the least of interleaved runs, beside one with nothing on."""
    seed = next(iter(seeds))
    rounds, settings = case.rounds(seed=seed), variants(case.friends)
    least = dict.fromkeys(settings, np.inf)
    for _ in range(REPEATS):
        for name, own in settings.items():
            policy, start = AutoUCB(25, seed=seed, **own), time.perf_counter()
            dynucb.simulate(policy, rounds)
            least[name] = min(least[name], (time.perf_counter() - start) / len(rounds))
    first = next(iter(least.values()))
    return {name: f"{1e6 * each:.1f} µs, {each / first - 1:+.0%}" for name, each in least.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--time", action="store_true", help="measure time, and not reward")
    parser.add_argument("--tuning", action="store_true", help="use the seeds that were tuned on")
    parser.add_argument("--only", nargs="+", metavar="WORLD", help="the names of some rows")
    given = parser.parse_args()
    measure, seeds = times if given.time else rewards, TUNING if given.tuning else FRESH
    known = cases(given.data)
    for i, name in enumerate(given.only or known):
        cells = measure(known[name], seeds)
        for row in [["", *cells], ["---"] * (len(cells) + 1)] * (not i) + [[name, *cells.values()]]:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
