"""The values that choose a policy for `MAB`, and their checks."""

from typing import Any, NamedTuple, TypeAlias

from dynucb.validation import real_number


class _NotOffered:
    """Can be made, so that a table of many policies still loads. `MAB` refuses it."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass


class LearningPolicy:
    """The learning policies, by mabwiser's names. `MAB` runs the three linear ones.

    Each fits a ridge regression for each arm, with the penalty `l2_lambda`. With `scale`, each arm
    standardises contexts by the mean and deviation of its own rows so far.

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

    class EpsilonGreedy(_NotOffered): ...

    class Popularity(_NotOffered): ...

    class Random(_NotOffered): ...

    class Softmax(_NotOffered): ...

    class ThompsonSampling(_NotOffered): ...

    class UCB1(_NotOffered): ...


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


Linear: TypeAlias = LearningPolicy.LinUCB | LearningPolicy.LinGreedy | LearningPolicy.LinTS


def check_policies(learning: Any, neighborhood: Any) -> None:
    """Values are known by their names, so that mabwiser's own pass without its being imported."""
    name = _name_within(LearningPolicy, "learning_policy", learning)
    if neighborhood:
        _refuse(
            NeighborhoodPolicy,
            _name_within(NeighborhoodPolicy, "neighborhood_policy", neighborhood),
        )
    if issubclass(getattr(LearningPolicy, name), _NotOffered):
        _refuse(LearningPolicy, name)
    for field, value in zip(learning._fields[:2], learning, strict=False):
        if not isinstance(value, int | float):
            raise TypeError(f"{field} must be an int or a float, but it is {value!r}")
        if field == "epsilon":
            real_number(field, value, 0, 1)
        elif real_number(field, value, 0) == 0 and name == "LinTS":
            raise ValueError(f"{field} must be above 0 for LinTS, but it is 0")
    if not isinstance(learning.scale, bool):
        raise TypeError(f"scale must be a bool, but it is {learning.scale!r}")


def _name_within(family: type, argument: str, value: object) -> str:
    owner, _, name = type(value).__qualname__.partition(".")
    if owner != family.__name__ or not hasattr(family, name):
        raise TypeError(
            f"{argument} must be made by calling a member of {family.__name__}, "
            f"but it is {value!r:.80}"
        )
    return name


def _refuse(family: type, name: str) -> None:
    raise NotImplementedError(
        f"dynucb does not offer {family.__name__}.{name}. It has LinUCB, LinGreedy and LinTS, with "
        "no neighbourhood policy. Keep mabwiser's MAB for this one."
    )
