"""Print the table of docs/explanation/confidence.md: how often 95% bounds hold the truth.

Run it as `python -m benches.coverage`. Words after that pick the rows whose titles hold them.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

import dynucb
from benches.workloads import unit_rows
from benches.worlds import FRESH
from dynucb import Policy, Rounds, datasets

DIM, USERS, ARMS = 25, 1000, 10
#: Bounds are checked in the `WINDOW` rounds that follow each of these.
CHECKPOINTS, WINDOW = (1000, 10_000, 50_000), 300
ROUNDS = CHECKPOINTS[-1] + WINDOW


class World(NamedTuple):
    rounds: Rounds
    truth: np.ndarray  # each candidate's expected reward
    friends: np.ndarray | None = None


def planted(seed: int, n_communities: int = 8, clicks: bool = False) -> World:
    """Each user names five friends from her own community."""
    data = datasets.planted(n_users=USERS, n_communities=n_communities, seed=seed)
    rounds, random = data.rounds(ROUNDS, seed=seed), np.random.default_rng([seed, 1])
    truth = (data.tastes @ data.features.T)[
        data.communities[rounds.users][:, None], rounds.candidates
    ]
    if clicks:
        truth = expit(5 * truth)
        paid = random.random(truth.shape) < truth
        rounds = Rounds(rounds.features, paid, candidates=rounds.candidates, users=rounds.users)
    friends = [
        (user, friend)
        for user, community in enumerate(data.communities)
        for friend in random.choice(np.flatnonzero(data.communities == community), 5)
    ]
    return World(rounds, truth, np.array(friends))


def arms(seed: int, clicks: bool = False) -> World:
    """Each arm has weights of its own, and all share the round's context."""
    contexts, random = unit_rows(ROUNDS, DIM, seed=2 * seed), np.random.default_rng([seed, 1])
    truth = contexts @ unit_rows(ARMS, DIM, seed=2 * seed + 1).T
    if clicks:
        return World(
            Rounds(contexts, random.random(truth.shape) < expit(5 * truth)), expit(5 * truth)
        )
    return World(Rounds(contexts, random.normal(truth, 0.3)), truth)


WORLDS: dict[str, Callable[[int], World]] = {
    "communities": planted,
    "one taste": partial(planted, n_communities=1),
    "arms": arms,
    "communities, clicks": partial(planted, clicks=True),
    "one taste, clicks": partial(planted, n_communities=1, clicks=True),
    "arms, clicks": partial(arms, clicks=True),
}
ROWS: list[tuple[str, str, Callable[..., Policy]]] = [
    ("`AutoUCB`", "communities", dynucb.AutoUCB),
    ("`HierarchicalUCB`", "communities", dynucb.HierarchicalUCB),
    ("`GOBLin`", "communities", dynucb.GOBLin),
    ("`GOBLin`, `ridge=0.25`", "communities", partial(dynucb.GOBLin, ridge=0.25)),
    ("`LinUCB`, per user", "communities", partial(dynucb.LinUCB, per="user")),
    ("`DynUCB`", "communities", dynucb.DynUCB),
    ("`DynUCB`, `n_clusters=8`", "communities", partial(dynucb.DynUCB, n_clusters=8)),
    ('`DynUCB`, `"pooled"`', "communities", partial(dynucb.DynUCB, centroid="pooled")),
    ("`DynUCB`", "one taste", dynucb.DynUCB),
    ("`CLUB`", "communities", partial(dynucb.CLUB, users=range(USERS))),
    ("`CLUB`", "one taste", partial(dynucb.CLUB, users=range(USERS))),
    ("`LinUCB`, shared", "communities", dynucb.LinUCB),
    ("`LinUCB`, shared", "one taste", dynucb.LinUCB),
    ("`LinUCB`, per arm", "arms", partial(dynucb.LinUCB, per="arm", arms=range(ARMS))),
    ("`GradientLinUCB`", "arms", partial(dynucb.GradientLinUCB, arms=range(ARMS))),
    ("`LogisticUCB`, shared", "one taste, clicks", dynucb.LogisticUCB),
    ("`LogisticUCB`, per user", "communities, clicks", partial(dynucb.LogisticUCB, per="user")),
    (
        "`LogisticUCB`, per arm",
        "arms, clicks",
        partial(dynucb.LogisticUCB, per="arm", arms=range(ARMS)),
    ),
]


def measure(make: Callable[..., Policy], world: World, seed: int) -> np.ndarray:
    """For each checkpoint: the shares held of all offered and of the chosen, and the half-width."""
    rounds, policy, figures, done = world.rounds, make(DIM, seed=seed), [], 0
    if isinstance(policy, dynucb.GOBLin):
        policy.add_friends(world.friends)
    for checkpoint in CHECKPOINTS:
        dynucb.simulate(policy, _part(rounds, slice(done, checkpoint)))
        done = checkpoint + WINDOW
        figures.append(np.mean([_check(policy, world, t) for t in range(checkpoint, done)], axis=0))
    return np.array(figures)


def _part(rounds: Rounds, span: slice) -> Rounds:
    if rounds.candidates is None:
        return Rounds(rounds.features[span], rounds.rewards[span])
    candidates, users = rounds.candidates[span], rounds.users[span]
    return Rounds(rounds.features, rounds.rewards[span], candidates=candidates, users=users)


def _check(policy: Policy, world: World, t: int) -> tuple[float, float, float]:
    rounds = world.rounds
    features = rounds.features[t if rounds.candidates is None else rounds.candidates[t]]
    user = None if rounds.users is None else rounds.users[t]
    (low, high), decision = policy.interval(features, user), policy.select(features, user)
    policy.update(decision, rounds.rewards[t, decision.index])
    held = (low <= world.truth[t]) & (world.truth[t] <= high)
    return held.mean(), held[decision.index], np.mean(high - low) / 2


def main(words: list[str]) -> None:
    rows = [row for row in ROWS if not words or any(word in row[0] for word in words)]
    figures = np.zeros((len(rows), len(CHECKPOINTS), 3))
    for seed in FRESH:
        worlds = {name: WORLDS[name](seed) for name in {row[1] for row in rows}}
        figures += [measure(make, worlds[name], seed) for _, name, make in rows]
    print("| Policy | World |", *(f"After {n:,} rounds |" for n in CHECKPOINTS))
    print("| --- " * (2 + len(CHECKPOINTS)) + "|")
    for (title, name, _), row in zip(rows, figures / len(FRESH), strict=True):
        cells = (f"{held:.0%} / {chosen:.0%}, ±{reach:.2f} |" for held, chosen, reach in row)
        print(f"| {title} | {name.capitalize()} |", *cells)


if __name__ == "__main__":
    main(sys.argv[1:])
