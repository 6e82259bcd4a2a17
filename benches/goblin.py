"""Print the tables of docs/explanation/goblin.md: how close it comes to its paper, and its cost.

Run it as `python -m benches.goblin FOLDER`, with the folder that holds the public data. One of the
words "accuracy", "rewards" and "speed" after that picks a table.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

import dynucb
from benches import worlds
from benches.workloads import unit_rows
from benches.worlds import FRESH
from dynucb import GOBLin, Rounds, datasets

DIM, PROBES, FANS = 25, 100, 100_000


def papers_matrix(
    data: datasets.TaggedItems, rounds: Rounds, chosen: np.ndarray
) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]:
    """A solver for M = (I + L) ⊗ I + G by conjugate gradients, and b. Both go user by user."""
    n, steps = len(data.users), np.arange(len(rounds))
    x = rounds.features[rounds.candidates[steps, chosen]]
    users = np.searchsorted(data.users, rounds.users)
    grams, b = np.zeros((n, DIM, DIM)), np.zeros((n, DIM))
    np.add.at(grams, users, x[:, :, None] * x[:, None])
    np.add.at(b, users, x * rounds.rewards[steps, chosen][:, None])
    ends = np.searchsorted(data.users, data.friends).T
    graph = sparse.coo_array((np.ones(ends.shape[1]), ends), (n, n))
    prior = sparse.eye_array(n) + sparse.csgraph.laplacian(1.0 * (graph + graph.T > 0))
    blocks = sparse.bsr_array((grams, np.arange(n), np.arange(n + 1)))
    matrix = (sparse.kron(prior, sparse.eye_array(DIM)) + blocks).tocsr()
    scaling = sparse.diags_array(1 / matrix.diagonal())
    return lambda right: cg(matrix, right.ravel(), rtol=1e-10, M=scaling)[0].reshape(n, DIM), b


def accuracy(sets: list[datasets.TaggedItems]) -> None:
    print("| Data | Rounds | Means, `steps=4` | 32 | 128 | After `converge` | Widths |")
    print("| --- " * 7 + "|")
    for data in sets:
        for n_rounds in 5000, 50_000:
            rounds, errors = data.rounds(n_rounds, seed=FRESH[0], unit=True), []
            for steps in 4, 128, 32:
                policy = GOBLin(DIM, friends=data.friends, steps=steps, seed=0)
                solve, b = papers_matrix(data, rounds, dynucb.simulate(policy, rounds).indices)
                errors.append(_error(policy, data, exact := solve(b)))
            policy.converge()
            errors = [errors[0], errors[2], errors[1], _error(policy, data, exact)]
            ratios = np.quantile(_width_ratios(policy, data, solve), [0, 0.5, 1])
            cells = [
                *(f"{error:.1e}" for error in errors),
                "{:.3f} / {:.3f} / {:.3f}".format(*ratios),
            ]
            print(f"| {data.name} | {n_rounds:,} | {' | '.join(cells)} |", flush=True)


def _error(policy: GOBLin, data: datasets.TaggedItems, exact: np.ndarray) -> float:
    ours = np.array([policy.weights(user) for user in data.users])
    return float(np.linalg.norm(ours - exact) / np.linalg.norm(exact))


def _width_ratios(policy: GOBLin, data: datasets.TaggedItems, solve: Callable) -> list[float]:
    """Ours over the paper's, for random pairs of a user and an item."""
    random, ratios = np.random.default_rng(0), []
    for _ in range(PROBES):
        user, x = random.integers(len(data.users)), random.choice(data.features)
        right = np.zeros((len(data.users), DIM))
        right[user] = x
        ratios.append(
            policy.predict([x], data.users[user]).width[0] / np.sqrt(solve(right)[user] @ x)
        )
    return ratios


def rewards(sets: list[datasets.TaggedItems]) -> None:
    columns = {}
    for data in sets:
        world = partial(data.rounds, unit=True)
        shuffled = np.random.default_rng(0).permutation(data.users)
        strangers = shuffled[np.searchsorted(data.users, data.friends)]
        quick = GOBLin(DIM, friends=data.friends, steps=4)
        tuned = worlds.tuned(quick, world, {"alpha": [0.01, 0.03, 0.1], "ridge": [0.3, 1.0]})
        print(data.name, tuned.alpha, tuned.ridge, file=sys.stderr)
        policies = {
            "`GOBLin`": GOBLin(DIM, friends=data.friends),
            "`GOBLin`, `steps=4`": quick,
            "The same, tuned": tuned,
            "`steps=4`, users shuffled in the graph": GOBLin(DIM, friends=strangers, steps=4),
            "`GOBLin` without friends": GOBLin(DIM),
            "`HierarchicalUCB`": dynucb.HierarchicalUCB(DIM),
            "`Popularity`": dynucb.Popularity(),
            "`Uniform`": dynucb.Uniform(),
        }
        outcomes = dynucb.compare(policies, world, seeds=FRESH).outcomes
        columns[data.name] = [f"{o.mean:,.0f} ± {o.standard_error:,.0f}" for o in outcomes]
    rows = [
        ["Policy", *columns],
        ["---"] * (1 + len(columns)),
        *zip(policies, *columns.values(), strict=True),
    ]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


def speed(sets: list[datasets.TaggedItems]) -> None:
    data = sets[0]
    rounds = data.rounds(20_000, seed=FRESH[0], unit=True)
    makers = {"LinUCB, per user": partial(dynucb.LinUCB, DIM, per="user", alpha=0.1)}
    makers |= {
        f"GOBLin, steps={steps}": partial(GOBLin, DIM, friends=data.friends, steps=steps)
        for steps in (4, 32)
    }
    times = [
        [_seconds(dynucb.simulate, make(seed=0), rounds) for make in makers.values()]
        for _ in range(4)
    ]
    for name, least in zip(makers, np.min(times, axis=0), strict=True):
        print(f"A round on {data.name}, {name}: {1e6 * least / len(rounds):.1f} µs")

    fans, offer = np.arange(1, FANS + 1), unit_rows(25, DIM)
    policy = GOBLin(DIM, seed=0).learn(unit_rows(FANS, DIM), np.ones(FANS), users=fans)
    for user in 0, 1:  # Nothing must compile while it is timed.
        policy.add_friends([(user, -1)])
        policy.update(policy.select(offer, user), 1.0)
    policy.forget(-1)
    calls = {
        f"add_friends of all {FANS:,}": partial(policy.add_friends, np.c_[0 * fans, fans]),
        "add_friends of one more": partial(policy.add_friends, [(0, "late")]),
        "forget of a fan": partial(policy.forget, 7),
    }
    for name, call in calls.items():
        print(f"{name}: {1e3 * _seconds(call):.2f} ms")
    for name, users in ("her", 0 * fans), ("a fan", fans):
        play = [_seconds(_round, policy, offer, user) for user in users[:2000].tolist()]
        print(
            f"A round of {name}: median {1e6 * np.median(play):.0f} µs, most {1e6 * max(play):.0f}"
        )
    print(f"forget of her: {1e3 * _seconds(policy.forget, 0):.2f} ms")


def _round(policy: GOBLin, offer: np.ndarray, user: int) -> None:
    policy.update(policy.select(offer, user), 1.0)


def _seconds(call: Callable, *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


if __name__ == "__main__":
    loaded = [load(Path(sys.argv[1])) for load in (datasets.lastfm, datasets.delicious)]
    for table in accuracy, rewards, speed:
        if table.__name__ in sys.argv[2:] or not sys.argv[2:]:
            table(loaded)
