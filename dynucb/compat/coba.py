"""Any dynucb policy as a coba learner. This module does not import coba."""

from collections.abc import Sequence
from typing import Any

from dynucb.compat._wrapper import Features, User, Wrapper
from dynucb.policies import Policy

__all__ = ["CobaLearner"]


class CobaLearner(Wrapper):
    """A learner for `coba.Experiment`, on or off policy.

    Parameters
    ----------
    policy : a dynucb policy
        It is used, and not copied.
    features : function of (context, actions), optional
        Returns a row for each action. By default a per-arm policy gets the context, and any other
        gets each entry of the action times each entry of the context.
    user : key, position or function of the context, optional
        Finds the user's id. An entry that a key or a position names is no feature.
    intercept : bool
        Whether to put a constant 1 before the context.

    Examples
    --------
    >>> from dynucb import DynUCB
    >>> learner = CobaLearner(DynUCB(2, seed=0), user=0)
    >>> learner.learn(["ann"], (1, 0), 1.0, 0.5)
    >>> learner.predict(["ann"], [(1, 0), (0, 1)])
    ((1, 0), 1.0)
    """

    def __init__(
        self,
        policy: Policy,
        *,
        features: Features | None = None,
        user: User | None = None,
        intercept: bool = False,
    ) -> None:
        super().__init__(policy, features, user, intercept)

    @property
    def params(self) -> dict[str, Any]:
        """The policy's class and its single settings, for coba's tables and legends."""
        settings = self.policy.get_params()
        settings["explore"] = settings["explore"] and repr(settings["explore"])
        shown = {name: x for name, x in settings.items() if isinstance(x, int | float | str)}
        return {"family": f"dynucb.{type(self.policy).__name__}"} | shown

    def predict(self, context: Any, actions: Sequence[Any]) -> tuple[Any, float | None]:
        """One of the actions, and its probability. That is None under plain `Thompson`."""
        _refuse_batches(context, actions)
        decision = self._select(context, actions)
        return actions[decision.index], decision.propensity

    def score(self, context: Any, actions: Sequence[Any], action: Any) -> float:
        """The probability that `predict` would choose `action`."""
        _refuse_batches(context, actions)
        chances = self.policy.probabilities(*self._arguments(context, actions))
        return float(chances[[other == action for other in actions]].sum())

    def learn(self, context: Any, action: Any, reward: float, probability: object = None) -> None:
        """Learn what an action paid. A regression needs no `probability`."""
        _refuse_batches(context, action)
        self._learn(context, action, reward)


def _refuse_batches(*values: object) -> None:
    """coba tries a batch first, and after an error passes its rows one by one."""
    if any(hasattr(value, "is_batch") for value in values):
        raise TypeError("CobaLearner takes one interaction at a time, and not a batch")
