"""What the policies past the papers earn, on seeds that played no part in choosing any setting."""

import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benches import worlds
from benches.targets.measure import Figure
from benches.workloads import DIM
from benches.worlds import FRESH, Clicks, World
from dynucb import (
    AutoUCB,
    DynUCB,
    HierarchicalUCB,
    LinUCB,
    LogisticUCB,
    Policy,
    Rounds,
    compare,
    simulate,
)

#: HierarchicalUCB's reward and its standard error, from a separate implementation in NumPy.
REFERENCE = {"LastFM": (14_475, 56), "Delicious": (3_421, 47)}
DYNUCB_GRID = {
    "n_clusters": [4, 8, 16, 32, 64],
    "alpha": [0.03, 0.1, 0.3, 1.0],
    "centroid": ["mean", "pooled"],
}
CLICK_WORLDS = {
    "per arm, 5 features": Clicks(True, 5, 5.0),
    "per arm, 9 features": Clicks(True, 9, 3.0),
    "shared, 9 features": Clicks(False, 9, 3.0),
}
CLICK_GRID = list(itertools.product([0.03, 0.1, 0.3, 1.0, 2.0, 3.0], [0.03, 0.1, 0.3, 1.0, 10.0]))


def measure(data: Path | None) -> Iterator[Figure]:
    real = worlds.tagged(data) if data else {}
    for name in REFERENCE if real else ():
        yield from against_hierarchical(name, real[name])
    rival = worlds.tuned(DynUCB(DIM), worlds.planted, DYNUCB_GRID)
    auto, best = compare([AutoUCB(DIM), rival], worlds.planted, seeds=FRESH).outcomes
    yield Figure(f"Planted: AutoUCB against {rival}", auto.mean / best.mean, "times", 1.08)
    for name, world in {"Planted": worlds.planted, **real}.items():
        if "repeats" not in name:
            yield in_other_units(name, world)
    yield from with_decay()
    for name, clicks in CLICK_WORLDS.items():
        yield from rare_clicks(name, clicks)


def against_hierarchical(name: str, world: World) -> Iterator[Figure]:
    auto, fixed = compare([AutoUCB(DIM), HierarchicalUCB(DIM)], world, seeds=FRESH).outcomes
    mean, error = REFERENCE[name]
    gap = abs(fixed.mean - mean) / np.hypot(error, fixed.standard_error)
    yield Figure(f"{name}: HierarchicalUCB's {fixed.mean:,.0f}, from {mean:,}", gap, "s.e.", most=4)
    yield Figure(f"{name}: AutoUCB against that", 100 * auto.mean / fixed.mean, "%", 98)


def in_other_units(name: str, world: World) -> Figure:
    """The largest change of the mean reward, against the deviation from seed to seed."""

    def rescaled(seed: int, **units: float) -> Rounds:
        return worlds.altered(world(seed=seed), **units)

    plain, changes = compare(AutoUCB(DIM), world, seeds=FRESH).best, []
    for part, factor in itertools.product(["features", "rewards"], [100, 0.01]):
        mean = compare(AutoUCB(DIM), partial(rescaled, **{part: factor}), seeds=FRESH).best.mean
        changes.append(abs(mean / (factor if part == "rewards" else 1) - plain.mean))
    ratio = max(changes) / plain.rewards.std(ddof=1)
    return Figure(f"{name}: change in AutoUCB's reward in other units", ratio, "s.d.", most=1)


def with_decay() -> Iterator[Figure]:
    """Tastes change midway, and all evidence fades by a tenth after each 1,000 rounds."""
    for kind in AutoUCB, HierarchicalUCB, DynUCB:
        total = 0.0
        for seed in FRESH:
            rounds, policy = worlds.planted(seed, change_at=25_000), kind(DIM, seed=seed)
            for part in np.arange(len(rounds)).reshape(-1, 1000):
                offers = {"candidates": rounds.candidates[part], "users": rounds.users[part]}
                stretch = Rounds(rounds.features, rounds.rewards[part], **offers)
                total += simulate(policy, stretch).rewards.sum()
                policy.decay(0.9)
        yield Figure(f"Changing tastes: {kind.__name__} with decay", total / len(FRESH) / 1e3, "k")


def rare_clicks(name: str, world: Clicks) -> Iterator[Figure]:
    """Regret is the expected clicks that were lost. It is noisy, so tuning takes more seeds."""
    tuning, fresh = ([world.draw(s) for s in seeds] for seeds in (range(100, 120), FRESH))

    def regret(kind: type[Policy], draws: list, alpha: float = 1.0, ridge: float = 1.0) -> float:
        lost, per = 0.0, "arm" if world.per_arm else None
        for rounds, chances in draws:
            policy = kind(world.dim + 1, per=per, alpha=alpha, ridge=ridge, seed=0)
            picked = simulate(policy, rounds).indices
            lost += (chances.max(axis=1) - chances[np.arange(len(picked)), picked]).sum()
        return lost / len(draws)

    def tuned_regret(kind: type[Policy]) -> float:
        return regret(kind, fresh, *min(CLICK_GRID, key=lambda pair: regret(kind, tuning, *pair)))

    linear = tuned_regret(LinUCB)
    yield Figure(f"Regret, {name}: tuned LinUCB", linear)
    yield Figure(f"Regret, {name}: LogisticUCB at its defaults", regret(LogisticUCB, fresh))
    yield Figure(f"Regret, {name}: at alpha 2, ridge 0.1", regret(LogisticUCB, fresh, 2.0, 0.1))
    yield Figure(f"Regret, {name}: tuned LogisticUCB", tuned_regret(LogisticUCB), most=linear)
