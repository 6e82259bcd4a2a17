"""The base of all explorers, and what the engine and a saved file make of one."""

import dataclasses
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from dynucb.decisions import Prediction
from dynucb.engine import Rule
from dynucb.validation import FloatArray, as_chances


class Explorer:
    """The type of `explore=`. For one of your own, subclass it and write `probabilities`.

    Examples
    --------
    >>> import numpy as np
    >>> from dynucb import LinUCB
    >>> class Softmax(Explorer):
    ...     def probabilities(self, prediction):
    ...         weights = np.exp(prediction.score - prediction.score.max())
    ...         return weights / weights.sum()
    >>> LinUCB(1, explore=Softmax()).probabilities([[1.0], [2.0]]).round(2)
    array([0.27, 0.73])
    """

    def probabilities(self, prediction: Prediction) -> ArrayLike:
        """Each candidate's chance of being chosen. They add up to 1.

        The policy makes the draw. For each slot of a slate, it asks about those that are left.
        """
        raise NotImplementedError(
            f"{type(self).__name__} has no probabilities of its own. Ask the policy for them."
        )

    def _rule(self) -> Rule | None:
        """What the kernels do, for one of our own."""
        return None


def rule_of(explore: object) -> Rule:
    """Check the argument `explore`."""
    if explore is None:
        return Rule()
    if isinstance(explore, Explorer):
        if type(explore).probabilities is not Explorer.probabilities:
            return Rule("python", chances=partial(_ask, explore), explorer=explore)
        if rule := explore._rule():
            return rule._replace(explorer=explore)
    raise TypeError(
        "explore must be None or an explorer such as EpsilonGreedy(0.05), or a subclass of "
        f"Explorer with a method probabilities, but it is {explore!r}"
    )


def _ask(explorer: Explorer, scores: FloatArray) -> FloatArray:
    chances = explorer.probabilities(Prediction(*scores))
    return as_chances(f"{type(explorer).__name__}.probabilities", chances, scores.shape[1])


def _own_kinds() -> dict[str, type[Explorer]]:
    return {kind.__name__: kind for kind in Explorer.__subclasses__() if "_rule" in vars(kind)}


def export_explorer(rule: Rule) -> Any:
    """Plain values for one of ours. Any other stays as it is, which only a pickle can hold."""
    if rule.explorer is None or rule.chances:
        return rule.explorer
    kind: Any = next(kind for kind in _own_kinds().values() if isinstance(rule.explorer, kind))
    fields = {field.name: getattr(rule.explorer, field.name) for field in dataclasses.fields(kind)}
    return {"kind": kind.__name__} | fields


def restore_explorer(saved: Any) -> Explorer | None:
    if saved is None or isinstance(saved, Explorer):
        return saved
    fields = dict(saved)
    return _own_kinds()[fields.pop("kind")](**fields)
