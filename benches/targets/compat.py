"""The adapters against the libraries that they replace or join, at 10 arms and d = 25.

contextualbandits and Open Bandit Pipeline are timed only where they are installed.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benches.targets.measure import Figure, interleaved
from dynucb import LinUCB

N_ARMS, DIM, ROUNDS, BATCH, LOG = 10, 25, 300, 1000, 100_000
ARMS = list(range(N_ARMS))


class Log:
    """Random rows. A round pays its row's reward, whatever is chosen."""

    def __init__(self) -> None:
        random = np.random.default_rng(0)
        self.contexts = random.normal(size=(LOG, DIM)) / np.sqrt(DIM)
        self.arms, self.rewards = random.integers(N_ARMS, size=LOG), random.random(LOG)
        self.rows = self.contexts[:ROUNDS, None]

    def rounds(self, contexts: Any) -> list[tuple[Any, float]]:
        return list(zip(contexts, self.rewards[:ROUNDS].tolist(), strict=True))


def race(
    name: str,
    job: Callable[[Any], object],
    pair: Sequence[Any],
    per: int,
    least: float | None = None,
) -> Iterator[Figure]:
    """Do one job with ours and with theirs. `per` is its number of rounds or rows."""
    with threadpool_limits(1):  # On shared cores BLAS's threads stall, which would flatter us.
        seconds = interleaved({"dynucb": partial(job, pair[0]), "theirs": partial(job, pair[1])})
    for who, cost in seconds.items():
        yield Figure(f"{name}: {who}", 1e6 * cost / per, "us")
    yield Figure(f"{name}: speed-up", seconds["theirs"] / seconds["dynucb"], "times", least)


def against_mabwiser(log: Log) -> Iterator[Figure]:
    from mabwiser import mab as theirs

    from dynucb.compat import mabwiser as ours

    def play(rounds: list[tuple[Any, float]], mab: Any) -> None:
        for context, reward in rounds:
            mab.partial_fit([mab.predict(context)], [reward], context)

    whole = log.arms, log.rewards, log.contexts
    batch = [column[:BATCH] for column in whole]
    jobs: dict[str, tuple[Callable[[Any], object], int, int]] = {
        "fit": (lambda mab: mab.fit(*whole), LOG, 1),
        "round": (partial(play, log.rounds(log.rows)), ROUNDS, 50),
        "round, lists": (partial(play, log.rounds(log.rows.tolist())), ROUNDS, 50),
        "partial_fit": (lambda mab: mab.partial_fit(*batch), BATCH, 1),
        "predict": (lambda mab: mab.predict(batch[2]), BATCH, 1),
        "predict_expectations": (lambda mab: mab.predict_expectations(batch[2]), BATCH, 1),
    }
    for kind, scale in ("LinUCB", False), ("LinGreedy", False), ("LinTS", False), ("LinUCB", True):
        pair = [m.MAB(ARMS, getattr(m.LearningPolicy, kind)(scale=scale)) for m in (ours, theirs)]
        for name, (job, per, least) in jobs.items():
            yield from race(f"mabwiser {kind}{' scaled' * scale}, {name}", job, pair, per, least)


def against_context_free_mabwiser(log: Log) -> Iterator[Figure]:
    from mabwiser import mab as theirs

    from dynucb.compat import mabwiser as ours

    def play(mab: Any) -> None:
        for click in rounds:
            mab.partial_fit([mab.predict()], [click])

    clicks, contexts = (log.rewards < 0.3).astype(np.float64), log.contexts[:BATCH]
    rounds = clicks[:ROUNDS].tolist()
    jobs: dict[str, tuple[Callable[[Any], object], int]] = {
        "fit": (lambda mab: mab.fit(log.arms, clicks), LOG),
        "round": (play, ROUNDS),
        "partial_fit": (lambda mab: mab.partial_fit(log.arms[:BATCH], clicks[:BATCH]), BATCH),
        "predict": (lambda mab: mab.predict(contexts), BATCH),
        "predict_expectations": (lambda mab: mab.predict_expectations(contexts), BATCH),
    }
    for kind in "EpsilonGreedy", "UCB1", "Softmax", "ThompsonSampling", "Popularity", "Random":
        pair = [m.MAB(ARMS, getattr(m.LearningPolicy, kind)()) for m in (ours, theirs)]
        for name, (job, per) in jobs.items():
            yield from race(f"mabwiser {kind}, {name}", job, pair, per)


def against_contextualbandits(log: Log) -> Iterator[Figure]:
    from contextualbandits.online import LinUCB as Theirs

    from dynucb.compat.contextualbandits import LinUCB as Ours

    def play(policy: Any) -> None:
        for context, reward in zip(log.rows, log.rewards[:ROUNDS, None], strict=True):
            policy.partial_fit(context, policy.predict(context), reward)

    name, whole = "contextualbandits", (log.contexts, log.arms, log.rewards)
    batch = [column[:BATCH] for column in whole]
    yield from race(f"{name}, fit", lambda kind: kind(N_ARMS).fit(*whole), [Ours, Theirs], LOG)
    pair = [kind(N_ARMS).fit(*whole) for kind in (Ours, Theirs)]
    yield from race(f"{name}, round", play, pair, ROUNDS)
    yield from race(f"{name}, partial_fit", lambda p: p.partial_fit(*batch), pair, BATCH)
    yield from race(f"{name}, predict", lambda p: p.predict(batch[0]), pair, BATCH)


def against_river(log: Log) -> Iterator[Figure]:
    from river.bandit import LinUCBDisjoint

    from dynucb.compat.river import RiverPolicy

    def play(policy: Any) -> None:
        for context, reward in rounds:
            policy.update(policy.pull(ARMS, context), context, reward)

    rounds = log.rounds(dict(enumerate(row)) for (row,) in log.rows.tolist())
    pair = RiverPolicy(LinUCB(DIM, per="arm", seed=0)), LinUCBDisjoint(seed=0)
    yield from race("River, round", play, pair, ROUNDS)


def against_coba(log: Log) -> Iterator[Figure]:
    """coba's LinUCB has one model, so d is that of an action's features times a context's."""
    import coba

    from dynucb.compat.coba import CobaLearner

    def run(make: Callable[[], Any]) -> None:
        result = coba.Experiment(environments, [make()]).run(quiet=True)
        assert len(result.interactions) == BATCH  # coba logs an error, and goes on.

    environments = coba.Environments.from_linear_synthetic(BATCH, N_ARMS, 4, 5).materialize()
    pair = (
        lambda: CobaLearner(LinUCB(DIM, seed=0), intercept=True),
        lambda: coba.LinUCBLearner(features=["a", "ax"]),
    )
    yield from race("coba, round of an Experiment", run, pair, BATCH)


def against_obp(log: Log) -> Iterator[Figure]:
    from obp.policy import LinUCB as Theirs

    from dynucb.compat.obp import OBPPolicy

    def play(policy: Any) -> None:
        for context, reward in rounds:
            policy.update_params(policy.select_action(context)[0], reward, context)

    rounds = log.rounds(log.rows)
    pair = OBPPolicy(LinUCB(DIM, per="arm", seed=0), N_ARMS), Theirs(DIM, N_ARMS, epsilon=1.0)
    yield from race("Open Bandit Pipeline, round", play, pair, ROUNDS)


def measure(data: Path | None) -> Iterator[Figure]:
    log = Log()
    for against in against_mabwiser, against_context_free_mabwiser, against_river, against_coba:
        yield from against(log)
    for host, against in ("contextualbandits", against_contextualbandits), ("obp", against_obp):
        if find_spec(host):
            yield from against(log)
