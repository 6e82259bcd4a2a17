"""The races. In each, the contenders take turns at one mode of one workload."""

import gc
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from benches.peers.contender import MODES, Contender, Mode
from benches.peers.learning import check_fit, check_rounds, require_skill
from benches.peers.workloads import Offers, Workload, World

BATCH, BATCHES_A_TURN = 1000, 3
FEWEST_ROUNDS, MOST_ROUNDS, SECONDS_OF_ROUNDS = 20, 1000, 0.05  # in a turn


class Effort(NamedTuple):
    """A contender takes up to `turns` turns in a race, and fewer if they overrun `seconds`."""

    turns: int = 41
    seconds: float = 3.0
    trained_rows: int = 20_000
    fitted_rows: int = 100_000


class Race(NamedTuple):
    """Median seconds for a round, for a choice of a batch, or for a whole fit."""

    mode: Mode
    workload: Workload
    seconds: dict[type[Contender], float]


class Turn(NamedTuple):
    seconds: float
    units: int


class Runner:
    """One contender in one race."""

    def __init__(self, contender: Contender, log: Any) -> None:
        self.contender, self.skills = contender, []
        contender.fit(log)

    def turn(self, offers: Offers) -> Turn:
        raise NotImplementedError

    def check(self, mode: Mode, world: World) -> None:
        require_skill(self.contender, mode, statistics.mean(self.skills))


class Rounds(Runner):
    n_rounds = FEWEST_ROUNDS

    def turn(self, offers: Offers) -> Turn:
        offers, contender = offers.first(self.n_rounds), self.contender
        rounds = contender.convert_rounds(offers.features)
        seconds, picks = clocked(contender.play, rounds, offers.rewards.tolist())
        self.skills.append(offers.skill(picks))
        affordable = int(SECONDS_OF_ROUNDS * len(picks) / seconds)
        self.n_rounds = min(max(affordable, FEWEST_ROUNDS), MOST_ROUNDS)
        return Turn(seconds, len(picks))

    def check(self, mode: Mode, world: World) -> None:
        super().check(mode, world)
        check_rounds(type(self.contender), world.workload)


class Batches(Runner):
    def turn(self, offers: Offers) -> Turn:
        # Converting warms the cache, so even those who need no conversion get a fresh copy.
        parts = np.split(offers.features, BATCHES_A_TURN)
        batches = [self.contender.convert_batch(part.copy()) for part in parts]
        seconds, picks = clocked(list, map(self.contender.choose, batches))
        self.skills.append(offers.skill(np.concatenate(picks)))
        return Turn(seconds, len(offers.features))


class Fits(Runner):
    def __init__(self, contender: Contender, log: Any) -> None:
        self.contender, self.log = contender, log

    def turn(self, offers: Offers) -> Turn:
        self.contender = type(self.contender)(self.contender.workload)
        return Turn(clocked(self.contender.fit, self.log)[0], 1)

    def check(self, mode: Mode, world: World) -> None:
        check_fit(self.contender, world)


#: Each mode's runner, and how many offers its turn needs.
RUNNERS = {
    "round": (Rounds, MOST_ROUNDS),
    "batch": (Batches, BATCH * BATCHES_A_TURN),
    "fit": (Fits, 0),
}


def races(
    kinds: Sequence[type[Contender]], workloads: Sequence[Workload], effort: Effort
) -> Iterator[Race]:
    for mode in MODES:
        for workload in workloads:
            entrants = [kind for kind in kinds if workload.name in kind.enters.get(mode, "")]
            yield race(entrants, mode, workload, effort)


def race(kinds: Sequence[type[Contender]], mode: Mode, workload: Workload, effort: Effort) -> Race:
    """Time the contenders on the same rows. Raise `NotLearning` if any chooses badly."""
    world, (make, n_offers) = World(workload), RUNNERS[mode]
    log = world.log(effort.fitted_rows if mode == "fit" else effort.trained_rows)
    contenders = [kind(workload) for kind in kinds]
    runners = [make(contender, contender.convert_log(log)) for contender in contenders]

    # The first turn compiles and warms up, and the second tells how many the budget allows.
    for _ in range(2):
        offers = world.offers(n_offers)
        costs = [runner.turn(offers).seconds for runner in runners]
    allowed = [min(max(int(effort.seconds / cost), 1), effort.turns) for cost in costs]

    times: dict[Runner, list[float]] = {runner: [] for runner in runners}
    random = np.random.default_rng(0)
    for lap in range(effort.turns):
        offers = world.offers(n_offers)
        for i in random.permutation(len(runners)):  # Nobody always follows the same rival.
            # The few turns of a slow contender are spread over the whole race.
            if len(times[runners[i]]) < allowed[i] * (lap + 0.5) / effort.turns:
                seconds, units = runners[i].turn(offers)
                times[runners[i]].append(seconds / units)

    for runner in runners:
        if runner.contender.is_checked:
            runner.check(mode, world)
    return Race(mode, workload, {type(r.contender): statistics.median(times[r]) for r in runners})


def clocked(job: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    """Seconds and result. The collector is off, or a job would pay for its rivals' objects."""
    gc.disable()
    try:
        start = time.perf_counter()
        result = job(*arguments)
        return time.perf_counter() - start, result
    finally:
        gc.enable()
