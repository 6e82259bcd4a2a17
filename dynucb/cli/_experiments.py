"""The papers' experiments: which policies play which rounds."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from dynucb import (
    CLUB,
    DynUCB,
    EpsilonDecreasing,
    EpsilonGreedy,
    Explorer,
    ExponentiatedGradient,
    GOBLin,
    GradientLinUCB,
    LinUCB,
    Policy,
    Popularity,
    Uniform,
    datasets,
)

#: The DynUCB paper's constant, 1 + sqrt(ln(2 / delta) / 2) at delta = 0.05.
PAPER_ALPHA = 1 + math.sqrt(math.log(2 / 0.05) / 2)
CLUSTER_COUNTS = [1, 2, 4, 8, 16, 32, 64, 128, 256]
MEAN, POOLED = "DynUCB, mean", "DynUCB, pooled"
BASELINES = {"Uniform": Uniform(), "Popularity": Popularity()}


class Experiment(NamedTuple):
    data: datasets.TaggedItems | datasets.Contexts
    policies: dict[str, Any]
    settings: dict[str, list[Any]]
    n_rounds: int
    n_seeds: int
    k: int | None = None
    best_k: int | None = None  # the number of clusters that the paper sets against its baselines


def _clustering(data: datasets.TaggedItems, alpha2: float, best_k: int) -> Experiment:
    dim, alpha = data.features.shape[1], PAPER_ALPHA
    policies: dict[str, Policy] = {
        "CLUB": CLUB(dim, data.users, alpha2=alpha2, graph="complete", alpha=alpha),
        "GOB.Lin": GOBLin(dim, friends=data.friends, alpha=alpha, steps=4),
        "LinUCB-SIN": LinUCB(dim, alpha=alpha),
        "LinUCB-IND": LinUCB(dim, per="user", alpha=alpha),
        MEAN: DynUCB(dim, centroid="mean", alpha=alpha),
        POOLED: DynUCB(dim, centroid="pooled", alpha=alpha),
    }
    return Experiment(
        data, policies | BASELINES, {"n_clusters": CLUSTER_COUNTS}, 50_000, 10, best_k=best_k
    )


def _exploration(data: datasets.Contexts, c: int, k: int | None) -> Experiment:
    dim = data.features.shape[1]

    def greedy(explore: Explorer | None) -> Policy:
        return LinUCB(dim, per="arm", alpha=0, explore=explore)

    policies = {
        "Pure exploitation": greedy(None),
        "Epsilon-greedy, 0.05": greedy(EpsilonGreedy(0.05)),
    }
    # Epsilon falls with the rows learned, so slates need k times the c to explore for as long.
    for rows in dict.fromkeys([c, c * (k or 1)]):
        policies[f"Epsilon-decreasing, c={rows}"] = greedy(EpsilonDecreasing(rows))
    policies["EG-greedy"] = greedy(ExponentiatedGradient())
    for alpha in 1, 0.01:
        policies[f"LinUCB, alpha={alpha}"] = LinUCB(dim, per="arm", alpha=alpha)
        policies[f"Gradient-LinUCB, alpha={alpha}"] = GradientLinUCB(dim, alpha=alpha)
    return Experiment(data, policies | BASELINES, {}, 10_000, 20, k=k)


def _shuttle(path: Path | None) -> Experiment:
    if path is None:
        raise ValueError(
            "Shuttle is not downloaded for you. Get Statlog (Shuttle) from the UCI repository, "
            "and pass its folder with --data."
        )
    return _exploration(datasets.shuttle(path), c=30, k=None)


EXPERIMENTS: dict[str, Callable[[Path | None], Experiment]] = {
    "lastfm": lambda path: _clustering(datasets.lastfm(path), alpha2=0.9, best_k=1),
    "delicious": lambda path: _clustering(datasets.delicious(path), alpha2=0.55, best_k=16),
    "clicks": lambda path: _exploration(datasets.top_clicks(path), c=100, k=10),
    "shuttle": _shuttle,
}
