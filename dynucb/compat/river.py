"""Any dynucb policy as a River bandit. This module needs River."""

import copy
from collections.abc import Sequence
from typing import Any, Self

from river.bandit.base import ContextualPolicy

from dynucb.compat._wrapper import Features, User, Wrapper
from dynucb.policies import Policy
from dynucb.validation import whole_number

__all__ = ["RiverPolicy"]

_NO_REWARD = object()


class RiverPolicy(Wrapper, ContextualPolicy):  # type: ignore[misc]
    """A policy for `bandit.evaluate` and `bandit.evaluate_offline`.

    Parameters
    ----------
    policy : a dynucb policy
        It is used, and not copied.
    features : function of (context, actions), optional
        Returns a row for each action. By default a per-arm policy gets the context, and any other
        gets it in a block of columns for each arm. Keys take columns as they first appear.
    user : key or function of the context, optional
        Finds the user's id. An entry that a key names is no feature.
    intercept : bool
        Whether to put a constant 1 before the context.
    burn_in : int
        As in River: each arm is pulled until it has had this many rewards.

    Examples
    --------
    >>> from dynucb import DynUCB
    >>> bandit = RiverPolicy(DynUCB(2, seed=0), user="name")
    >>> bandit.update("tea", {"name": "ann", "cold": 1.0}, 1.0)
    >>> bandit.pull(["tea", "cola"], context={"name": "ann", "cold": 1.0})
    'tea'
    """

    _PRIVATE = *Wrapper._PRIVATE, "reward_obj", "reward_scaler", "_rewards", "_counts", "_n"

    def __init__(
        self,
        policy: Policy,
        *,
        features: Features | None = None,
        user: User | None = None,
        intercept: bool = False,
        burn_in: int = 0,
    ) -> None:
        Wrapper.__init__(self, policy, features, user, intercept)
        ContextualPolicy.__init__(self, burn_in=whole_number("burn_in", burn_in, 0))

    def _pull(self, arm_ids: Sequence[Any], context: Any) -> Any:
        arms = list(arm_ids)
        return arms[self._select(context, arms).index]

    def update(self, arm_id: Any, context: Any = None, reward: Any = _NO_REWARD) -> None:
        """Learn what an arm paid. Without a context, ``update(arm_id, reward)`` works too."""
        if reward is _NO_REWARD:
            context, reward = None, context
        self._learn(context, arm_id, reward)
        super().update(arm_id, context, reward)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A bandit with these settings that has learned nothing, unless attributes are included."""
        if include_attributes:
            twin = copy.deepcopy(self)
            twin.__dict__.update(new_params or {})
            return twin
        blank = {"policy": self.policy.__sklearn_clone__()}
        return type(self)(**self._get_params() | blank | (new_params or {}))

    def __getstate__(self) -> dict[str, Any]:
        rewards = [(arm, self._counts[arm], mean.get()) for arm, mean in self._rewards.items()]
        return super().__getstate__() | {"rewards": rewards}

    def __setstate__(self, state: dict[str, Any]) -> None:
        ContextualPolicy.__init__(self)
        super().__setstate__(state)
        for arm, count, mean in state["rewards"]:
            self._rewards[arm].update(mean, count)
            self._counts[arm] = count
        self._n = self._counts.total()
