"""`dynucb demo --papers`: the policies side by side, on data that needs no download."""

import copy
import time

from dynucb import (
    CLUB,
    AutoUCB,
    DynUCB,
    EpsilonGreedy,
    GradientLinUCB,
    HierarchicalUCB,
    LinUCB,
    LogisticUCB,
    Policy,
    Popularity,
    Rounds,
    Thompson,
    Uniform,
    datasets,
    simulate,
)
from dynucb.cli._terminal import print_table


def compare_policies() -> None:
    world = datasets.planted(seed=0)
    _race(
        "Planted communities: 1,000 users of 8 tastes each choose among 25 items",
        world.rounds(50_000, seed=0),
        {
            "LinUCB, one model for all": LinUCB(25, alpha=0.3, seed=0),
            "LinUCB, a model per user": LinUCB(25, per="user", alpha=0.3, seed=0),
            "CLUB": CLUB(25, world.users, alpha=0.3, alpha2=0.5, seed=0),
            "DynUCB": DynUCB(25, alpha=0.3, seed=0),
            "HierarchicalUCB": HierarchicalUCB(25, seed=0),
            "AutoUCB, with nothing tuned": AutoUCB(25, seed=0),
        },
    )
    _race(
        "Handwritten digits: 10 arms, of which the true digit pays 1",
        datasets.digits().rounds(10_000, seed=0),
        {
            "Pure exploitation": LinUCB(65, per="arm", alpha=0, seed=0),
            "Epsilon-greedy": LinUCB(65, per="arm", alpha=0, explore=EpsilonGreedy(0.05), seed=0),
            "Thompson sampling": LinUCB(65, per="arm", explore=Thompson(0.3), seed=0),
            "LinUCB": LinUCB(65, per="arm", seed=0),
            "Gradient-LinUCB": GradientLinUCB(65, seed=0),
            "LogisticUCB": LogisticUCB(65, per="arm", seed=0),
        },
    )


def _race(title: str, rounds: Rounds, policies: dict[str, Policy]) -> None:
    rows, baselines = [], {"Uniform": Uniform(seed=0), "Popularity": Popularity(seed=0)}
    for name, policy in (baselines | policies).items():
        simulate(copy.deepcopy(policy), rounds)  # This run loads the kernels.
        start = time.perf_counter()
        reward = simulate(policy, rounds).rewards.sum()
        speed = len(rounds) / (time.perf_counter() - start)
        rows.append((name, f"{reward:,.0f}", f"{round(speed, -3):,.0f}"))
    print_table(f"{title}; {len(rounds):,} rounds", ["Policy", "Reward", "Rounds a second"], rows)
