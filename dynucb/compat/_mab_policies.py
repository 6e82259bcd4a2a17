"""The values that choose a policy for `MAB`, and their checks."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from dynucb.validation import real_number


class _NotOffered:
    """Can be made, so that a table of many policies still loads. `MAB` refuses it."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass


class LearningPolicy:
    """The learning policies, by mabwiser's names.

    The three linear ones fit a ridge regression for each arm, with the penalty `l2_lambda`. With
    `scale`, each arm standardises contexts by the mean and deviation of its own rows so far. The
    others are context-free: they know only each arm's rewards, and an untried arm's mean is 0.

    Examples
    --------
    >>> LearningPolicy.LinUCB(alpha=0.5)
    LinUCB(alpha=0.5, l2_lambda=1.0, scale=False)
    """

    class LinUCB(NamedTuple):
        """Choose by ``mean + alpha * width``."""

        alpha: float = 1.0
        l2_lambda: float = 1.0
        scale: bool = False

    class LinGreedy(NamedTuple):
        """Choose by the mean, or with probability `epsilon` at random."""

        epsilon: float = 0.1
        l2_lambda: float = 1.0
        scale: bool = False

    class LinTS(NamedTuple):
        """Choose by a normal draw around the mean, with the deviation ``alpha * width``."""

        alpha: float = 1.0
        l2_lambda: float = 1.0
        scale: bool = False

    class EpsilonGreedy(NamedTuple):
        """Choose by the mean reward, or with probability `epsilon` at random."""

        epsilon: float = 0.1

    class Popularity(NamedTuple):
        """Choose by a Dirichlet draw, weighted by the mean rewards, which must not be negative."""

    class Random(NamedTuple):
        """Choose every arm equally often."""

    class Softmax(NamedTuple):
        """Choose by a Dirichlet draw, weighted by ``exp(mean / tau)``."""

        tau: float = 1

    class ThompsonSampling(NamedTuple):
        """Choose by a draw from ``Beta(1 + successes, 1 + failures)``.

        Rewards must be 0 or 1, unless ``binarizer(arm, reward)`` says which are successes.
        """

        binarizer: Callable[[Any, Any], Any] | None = None

    class UCB1(NamedTuple):
        """Choose by ``mean + alpha * sqrt(2 * log(all rows) / its rows)``. Untried arms score 0."""

        alpha: float = 1


class NeighborhoodPolicy:
    """mabwiser's neighbourhood policies. Importing them works, and `MAB` refuses each by name.

    Examples
    --------
    >>> from dynucb.compat.mabwiser import MAB
    >>> MAB([1, 2], LearningPolicy.LinUCB(), NeighborhoodPolicy.Radius(2))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    NotImplementedError: dynucb does not offer NeighborhoodPolicy.Radius. ...
    """

    class Clusters(_NotOffered): ...

    class KNearest(_NotOffered): ...

    class LSHNearest(_NotOffered): ...

    class Radius(_NotOffered): ...

    class TreeBandit(_NotOffered): ...


LearningPolicyType: TypeAlias = (
    LearningPolicy.LinUCB
    | LearningPolicy.LinGreedy
    | LearningPolicy.LinTS
    | LearningPolicy.EpsilonGreedy
    | LearningPolicy.Popularity
    | LearningPolicy.Random
    | LearningPolicy.Softmax
    | LearningPolicy.ThompsonSampling
    | LearningPolicy.UCB1
)
"""Any of the learning policies, for annotations."""
NeighborhoodPolicyType: TypeAlias = _NotOffered | None
"""Any of the neighbourhood policies, none of which is offered, or None."""


def check_policies(learning: Any, neighborhood: Any) -> None:
    """Values are known by their names, so that mabwiser's own pass without its being imported."""
    name = _name_within(LearningPolicy, "learning_policy", learning)
    if neighborhood:
        refused = _name_within(NeighborhoodPolicy, "neighborhood_policy", neighborhood)
        raise NotImplementedError(
            f"dynucb does not offer NeighborhoodPolicy.{refused}. It has every learning policy, "
            "but no neighbourhood policy. Keep mabwiser's MAB for this one."
        )
    for field, value in learning._asdict().items():
        if field == "binarizer":
            check_binarizer(value)
        elif field == "scale":
            if not isinstance(value, bool):
                raise TypeError(f"scale must be a bool, but it is {value!r}")
        elif not isinstance(value, int | float):
            raise TypeError(f"{field} must be an int or a float, but it is {value!r}")
        elif field == "epsilon":
            real_number(field, value, 0, 1)
        elif real_number(field, value, 0) == 0 and name in ("LinTS", "Softmax"):
            raise ValueError(f"{field} must be above 0 for {name}, but it is 0")


def check_binarizer(binarizer: object) -> None:
    if binarizer and not callable(binarizer):
        raise TypeError(
            f"binarizer must be a function of an arm and a reward, but it is {binarizer!r:.80}"
        )


def _name_within(family: type, argument: str, value: object) -> str:
    owner, _, name = type(value).__qualname__.partition(".")
    if owner != family.__name__ or not hasattr(family, name):
        raise TypeError(
            f"{argument} must be made by calling a member of {family.__name__}, "
            f"but it is {value!r:.80}"
        )
    return name
