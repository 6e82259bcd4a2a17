"""The check that a contender learns. A fast time from one that does not would mean nothing."""

import numpy as np

from benches.peers.contender import Contender, Mode, Picks
from benches.peers.workloads import Offers, Workload, World

LEAST_SKILL = 0.4
ROUNDS, PROBES = 1000, 200


class NotLearning(Exception):
    """A contender chose little better than chance."""


def require_skill(contender: Contender, mode: Mode, skill: float) -> None:
    if not skill >= LEAST_SKILL:
        raise NotLearning(
            f"{contender.name} did not learn in the mode {mode!r} on {contender.workload}. It "
            f"earned {skill:.2f}, where chance earns 0 and the best choices 1, and it needs "
            f"{LEAST_SKILL}. Check its set-up in benches/peers/contenders."
        )


def check_rounds(kind: type[Contender], workload: Workload) -> None:
    """Require that rounds alone teach it. Timed rounds follow a fit, which would hide a fault.

    The world is a small one of the same kind, since the slow libraries would need minutes in c.
    """
    world = World(workload._replace(name=f"a small {workload.name}", n_arms=5, dim=5))
    contender = kind(world.workload)
    contender.fit(contender.convert_log(world.log(1)))  # Some cannot choose before a fit.
    _play(contender, world.offers(ROUNDS))
    probes = world.offers(PROBES)
    require_skill(contender, "round", probes.skill(_play(contender, probes)))


def check_fit(contender: Contender, world: World) -> None:
    """Require that a fitted contender chooses well, in rounds whose rewards teach it nothing."""
    probes = world.offers(PROBES)
    picks = _play(contender, probes._replace(rewards=np.zeros_like(probes.rewards)))
    require_skill(contender, "fit", probes.skill(picks))


def _play(contender: Contender, offers: Offers) -> Picks:
    return contender.play(contender.convert_rounds(offers.features), offers.rewards.tolist())
