"""Rounding over long runs, against exact solves.

A run repeats a pool of rows, so its true sums are the pool's times the number of repeats, and can
be solved in decimal arithmetic of 80 digits.
"""

import decimal
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import numpy as np

import dynucb
from benches.targets.measure import Figure
from benches.workloads import DIM, unit_rows

UPDATES, MOVES, POOL = 10_000_000, 1_000_000, 10_000
exactly = np.vectorize(Decimal, otypes=[object])


def measure(data: Path | None) -> Iterator[Figure]:
    for name, rows in feature_sets().items():
        random = np.random.default_rng(1)
        rewards = rows @ random.normal(size=DIM) / rows.std() + random.normal(size=len(rows))
        (rows, probes), rewards = np.split(rows, [POOL]), rewards[:POOL]
        truth = solved(rows, rewards, UPDATES // POOL, probes)
        policy = dynucb.LinUCB(DIM)
        for _ in range(UPDATES // POOL):
            order = random.permutation(POOL)[:, None]  # `learn` would sum them, and solve once.
            dynucb.simulate(policy, dynucb.Rounds(rows[order], rewards[order]))
        yield Figure(f"Error after 1e7 updates: {name}", error(policy, probes, truth), most=1e-9)
        rebuilt = dynucb.LinUCB(DIM).merge(policy)
        yield Figure("The same, rebuilt from the sums", error(rebuilt, probes, truth), most=1e-6)
    yield after_moves()
    yield gradient_weights()


def feature_sets() -> dict[str, np.ndarray]:
    rows = unit_rows(POOL + 100, DIM)
    one_hot = np.eye(DIM)[np.random.default_rng(0).integers(DIM - 1, size=len(rows))]
    one_hot[:, -1] = 1
    return {
        "unit scale": rows,
        "scale 1e6": 1e6 * rows,
        "one-hot and intercept": one_hot,
        "duplicated": rows[:, np.arange(DIM) // 2],
    }


def solved(rows: np.ndarray, rewards: np.ndarray, repeats: int, probes: np.ndarray) -> np.ndarray:
    """The true means and widths of the probes, under a ridge of 1."""
    with decimal.localcontext(prec=80):
        x, z = exactly(rows), exactly(probes)
        system = np.column_stack([repeats * x.T @ x, repeats * x.T @ exactly(rewards), z.T])
        system[range(DIM), range(DIM)] += 1
        for i in range(DIM):  # Gauss-Jordan
            pivot = system[i] / system[i, i]
            system -= np.outer(system[:, i], pivot)
            system[i] = pivot
        variances = (z * system[:, DIM + 1 :].T).sum(axis=1)
        return np.array([(z @ system[:, DIM]).astype(float), np.sqrt(variances.astype(float))])


def error(policy: dynucb.Policy, probes: np.ndarray, truth: np.ndarray, user: int = 0) -> float:
    """The worst relative error of any mean or width."""
    return float(np.abs(np.array(policy.predict(probes, user)[:2]) / truth - 1).max())


def after_moves() -> Figure:
    """A user of scale 1e6 goes to and fro between two clusters, each with a member who stays."""
    rows, taste = unit_rows(2, 1000, DIM), unit_rows(DIM, seed=1)
    policy = dynucb.DynUCB(DIM, n_clusters=2, initial_clusters={0: 0, 1: 1, 2: 0, 3: 1, "giant": 0})
    for user in range(4):
        policy.learn(rows[user % 2], (-1) ** user * rows[user % 2] @ taste, users=[user] * 1000)
    basis = 1e6 * np.linalg.qr(unit_rows(DIM, DIM))[0]
    policy.learn(basis, basis @ taste, users=["giant"] * DIM)
    # Each reward turns her own weights to those of the other cluster.
    counts = np.arange(1, MOVES + 2)
    rewards = np.diff(-1e6 * counts * (-1.0) ** counts)
    for chunk in np.split(rewards, [*range(1, 100), *range(100, MOVES - 1000, 999)]):
        before = policy.cluster_of("giant")
        policy.learn(np.tile(1e6 * taste, (len(chunk), 1)), chunk, users=["giant"] * len(chunk))
        assert policy.cluster_of("giant") == (before + len(chunk)) % 2
    left, probes = 1 - policy.cluster_of("giant"), unit_rows(100, DIM, seed=2)
    truth = solved(rows[left], (-1) ** left * rows[left] @ taste, 2, probes)
    name = "Error of a cluster that a user of scale 1e6 has left, 1e6 moves"
    return Figure(name, error(policy, probes, truth, left), most=1e-9)


def gradient_weights() -> Figure:
    rounds = dynucb.Rounds(np.ones((100_000, 1)), np.tile([1.0, 0.0], (100_000, 1)))
    policy = dynucb.GradientLinUCB(1, seed=0)
    for _ in range(UPDATES // len(rounds)):
        dynucb.simulate(policy, rounds)
    gap = abs(np.sum(policy.epsilon_probabilities) - 1)
    return Figure(
        "Error in the sum of the epsilons' probabilities after 1e7 rounds", gap, most=1e-12
    )
