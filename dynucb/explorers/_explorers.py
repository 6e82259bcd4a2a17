"""The explorers that run in the kernels. They are immutable settings, and can be shared."""

from collections.abc import Sequence
from dataclasses import dataclass

from dynucb.engine import Rule
from dynucb.explorers._explorer import Explorer
from dynucb.validation import as_floats, positive_number, real_number, whole_number

MAX_EPSILONS = 1000
MAX_SAMPLES = 10_000_000


@dataclass(frozen=True)
class EpsilonGreedy(Explorer):
    """Choose a uniform candidate with probability `epsilon`, and otherwise the best.

    Examples
    --------
    >>> from dynucb import LinUCB
    >>> LinUCB(1, explore=EpsilonGreedy(0.2)).probabilities([[1.0], [2.0]])
    array([0.1, 0.9])
    """

    epsilon: float = 0.05

    def __post_init__(self) -> None:
        vars(self).update(epsilon=real_number("epsilon", self.epsilon, 0, 1))

    def _rule(self) -> Rule:
        return Rule("fixed", [self.epsilon])


@dataclass(frozen=True)
class EpsilonDecreasing(Explorer):
    """Epsilon-greedy with ``epsilon = min(1, c / t)``, where t is 1 plus the rows learned.

    Examples
    --------
    >>> from dynucb import LinUCB
    >>> LinUCB(1, explore=EpsilonDecreasing(0.5)).probabilities([[1.0], [2.0]])
    array([0.25, 0.75])
    """

    c: float = 100.0

    def __post_init__(self) -> None:
        vars(self).update(c=real_number("c", self.c, 0))

    def _rule(self) -> Rule:
        return Rule("decreasing", settings={"setting": self.c})


@dataclass(frozen=True)
class ExponentiatedGradient(Explorer):
    """Epsilon-greedy that learns which epsilon pays (Li et al., KDD 2010).

    Each decision draws one of `epsilons`, and its reward raises that one's probability.

    Parameters
    ----------
    epsilons : sequence of floats from 0 to 1
    tau : float
        The step size.
    beta : float
        A bonus for every epsilon, largest for those that are seldom drawn.
    kappa : float
        The share of the probability that is spread evenly. Above 0, and at most 1.
    reward_range : (low, high)
        The rewards that count as 0 and as 1. Others are clipped, for this purpose only.

    Examples
    --------
    >>> from dynucb import LinUCB
    >>> policy = LinUCB(1, explore=ExponentiatedGradient([0.0, 0.5], tau=1.0))
    >>> policy.epsilon_probabilities
    array([0.5, 0.5])
    """

    epsilons: Sequence[float] = (0.0, 0.01, 0.02, 0.05, 0.1)
    tau: float = 0.03
    beta: float = 0.0
    kappa: float = 0.05
    reward_range: tuple[float, float] = (0.0, 1.0)

    def __post_init__(self) -> None:
        rates, ends = (
            as_floats("epsilons", self.epsilons),
            as_floats("reward_range", self.reward_range),
        )
        if rates.ndim != 1 or not 1 <= len(rates) <= MAX_EPSILONS:
            raise ValueError(f"epsilons must be a list of 1 to {MAX_EPSILONS:,} numbers")
        if ends.shape != (2,) or not ends[0] < ends[1]:
            raise ValueError(f"reward_range must be (low, high), not {self.reward_range!r}")
        vars(self).update(
            epsilons=tuple(real_number(f"epsilons[{j}]", e, 0, 1) for j, e in enumerate(rates)),
            tau=real_number("tau", self.tau, 0),
            beta=real_number("beta", self.beta, 0),
            kappa=positive_number("kappa", self.kappa, 1),
            reward_range=tuple(real_number("reward_range", end) for end in ends),
        )

    def _rule(self) -> Rule:
        settings = {"tau": self.tau, "beta": self.beta, "kappa": self.kappa}
        low, high = self.reward_range
        return Rule("gradient", self.epsilons, settings | {"low": low, "high": high})


@dataclass(frozen=True)
class Thompson(Explorer):
    """Draw the weights from ``N(w, scale² M⁻¹)`` and choose the best under them. Ignores `alpha`.

    Parameters
    ----------
    scale : float
    propensity_samples : int, optional
        The propensity has no closed form, and is None unless it is estimated from this many
        further draws. They do not change what is chosen.

    Examples
    --------
    >>> from dynucb import LinUCB
    >>> policy = LinUCB(1, explore=Thompson(propensity_samples=10_000), seed=0)
    >>> round(policy.select([[1.0], [2.0]]).propensity, 1)
    0.5
    """

    scale: float = 1.0
    propensity_samples: int | None = None

    def __post_init__(self) -> None:
        samples = self.propensity_samples
        if samples is not None:
            samples = whole_number("propensity_samples", samples, 1, MAX_SAMPLES)
        vars(self).update(scale=real_number("scale", self.scale, 0), propensity_samples=samples)

    def _rule(self) -> Rule:
        samples = self.propensity_samples or 0
        return Rule("thompson", settings={"setting": self.scale, "samples": samples})


@dataclass(frozen=True)
class SquareCB(Explorer):
    """Of A candidates, give each but the best ``1 / (A + gamma * gap)``, and the best the rest.

    The gap is in `score`. ``gamma=None`` means ``10 * sqrt(t)``, t being 1 plus the rows learned.

    Examples
    --------
    >>> from dynucb import LinUCB
    >>> LinUCB(1, explore=SquareCB(gamma=8)).probabilities([[1.0], [2.0]])
    array([0.1, 0.9])
    """

    gamma: float | None = None

    def __post_init__(self) -> None:
        if self.gamma is not None:
            vars(self).update(gamma=real_number("gamma", self.gamma, 0))

    def _rule(self) -> Rule:
        return Rule("square", settings={"setting": -1.0 if self.gamma is None else self.gamma})
