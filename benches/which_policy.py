"""Print the table of docs/explanation/which-policy.md: every policy, at its defaults and tuned.

Run it as `python -m benches.which_policy FOLDER`, with the folder that holds the public data.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import dynucb
from benches import worlds
from benches.worlds import FRESH, World
from dynucb import Policy, Rounds, datasets

ALPHAS, RIDGES = [0.03, 0.1, 0.3, 1.0], [0.1, 1.0, 3.0, 30.0]
SETTINGS = {"alpha": ALPHAS, "ridge": RIDGES}
COARSE = {"alpha": [0.1, 1.0], "ridge": [1.0, 10.0]}  # A model for each of many items is slow.
CLUSTERS = {"n_clusters": [1, 16, 256], "centroid": ["mean", "pooled"]}
CLUSTERED = {"alpha": ALPHAS, "alpha2": [0.3, 0.6, 1.0]} | CLUSTERS


class Entrant(NamedTuple):
    make: Callable[..., Policy]
    grid: dict[str, list]
    per_arm: bool = False


ENTRANTS = {
    "`AutoUCB`": Entrant(dynucb.AutoUCB, {"alpha": [0.1, 0.25, 0.5]}),
    "`HierarchicalUCB`": Entrant(dynucb.HierarchicalUCB, SETTINGS),
    "`DynUCB`": Entrant(dynucb.DynUCB, CLUSTERED),
    "`CLUB`": Entrant(dynucb.CLUB, CLUSTERED),
    "`LinUCB`, shared": Entrant(dynucb.LinUCB, SETTINGS),
    "`LinUCB`, per user": Entrant(partial(dynucb.LinUCB, per="user"), SETTINGS),
    "`LinUCB`, per arm": Entrant(partial(dynucb.LinUCB, per="arm"), SETTINGS, True),
    "`GradientLinUCB`": Entrant(dynucb.GradientLinUCB, SETTINGS, True),
    "`LogisticUCB`, shared": Entrant(dynucb.LogisticUCB, SETTINGS),
    "`LogisticUCB`, per user": Entrant(partial(dynucb.LogisticUCB, per="user"), SETTINGS),
    "`LogisticUCB`, per arm": Entrant(partial(dynucb.LogisticUCB, per="arm"), SETTINGS, True),
}
BASELINES = dynucb.Popularity, dynucb.Uniform


def main(data: Path) -> None:
    columns = worlds.tagged(data) | {
        "Planted": worlds.planted,
        "Planted, changing": partial(worlds.planted, change_at=25_000),
        "Top-10 clicks": datasets.top_clicks(data).rounds,
        "Shuttle": datasets.shuttle(data / "uci-shuttle").rounds,
        "Digits": datasets.digits().rounds,
    }
    cells = [list(column(name, world)) for name, world in columns.items()]
    names = [*ENTRANTS, *(f"`{kind.__name__}`" for kind in BASELINES)]
    rows = [["Policy", *columns], ["---"] * (len(columns) + 1), *zip(names, *cells, strict=True)]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


def column(title: str, world: World) -> Iterator[str]:
    sample, k = world(seed=0), 10 if title.startswith("Top-10") else None
    for name, entrant in ENTRANTS.items():
        is_logistic = "Logistic" in name
        if (sample.users is None and not entrant.per_arm) or (is_logistic and "Planted" in title):
            yield ""
            continue
        users = [np.unique(sample.users)] if entrant.make is dynucb.CLUB else []
        dealt = partial(as_clicks, world) if is_logistic else world
        miss = sample.rewards.min() if is_logistic else 0  # to report in the world's own units
        default = entrant.make(dealt(seed=0).n_features, *users)
        grid = COARSE if entrant.per_arm and sample.candidates is not None else entrant.grid
        policies = {"default": default, "tuned": worlds.tuned(default, dealt, grid, k)}
        outcomes = dynucb.compare(policies, dealt, seeds=FRESH, k=k).outcomes
        print(title, f"{policies['tuned']!r:.100}", outcomes, file=sys.stderr, flush=True)
        yield " / ".join(f"{o.mean + miss * (len(sample) - o.mean):,.0f}" for o in outcomes)
    for outcome in dynucb.compare([kind() for kind in BASELINES], world, seeds=FRESH, k=k).outcomes:
        yield f"{outcome.mean:,.0f}"


def as_clicks(world: World, seed: int) -> Rounds:
    """A logistic model needs a miss to pay 0, and a constant feature. Contexts have both."""
    rounds = world(seed=seed)
    if rounds.candidates is None:
        return rounds
    features = np.insert(rounds.features, 0, 1, axis=1)
    return Rounds(features, rounds.rewards > 0, candidates=rounds.candidates, users=rounds.users)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
