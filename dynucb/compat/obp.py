"""Any dynucb policy as a policy of Open Bandit Pipeline, which is imported only when it asks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynucb.compat._wrapper import Features, User, Wrapper
from dynucb.policies import Policy
from dynucb.validation import FloatArray, IntArray, as_floats, whole_number

__all__ = ["OBPPolicy"]


class OBPPolicy(Wrapper):
    """A contextual policy for the simulators of Open Bandit Pipeline.

    Parameters
    ----------
    policy : a dynucb policy
        It is used, and not copied.
    n_actions : int
    len_list : int
        How many slots each round fills.
    features : function of (context, actions), optional
        Returns a row for each action, given a context of shape (d,). By default a per-arm policy
        gets the context, and any other gets it in a block of columns for each action.
    user : position or function of the context, optional
        Finds the user's id. A column that a position names is no feature.
    intercept : bool
        Whether to put a constant 1 before the context.

    Examples
    --------
    >>> from dynucb import LinUCB
    >>> bandit = OBPPolicy(LinUCB(1, per="arm"), n_actions=3, len_list=2)
    >>> bandit.update_params(action=2, reward=1, context=[[1.0]])
    >>> bandit.update_params(action=0, reward=0, context=[[1.0]])
    >>> bandit.select_action([[1.0]])
    array([2, 1])
    """

    def __init__(
        self,
        policy: Policy,
        n_actions: int,
        *,
        len_list: int = 1,
        features: Features | None = None,
        user: User | None = None,
        intercept: bool = False,
    ) -> None:
        super().__init__(policy, features, user, intercept)
        self.n_actions = whole_number("n_actions", n_actions)
        self.len_list = whole_number("len_list", len_list, 1, self.n_actions)
        self.policy_name = f"dynucb.{type(policy).__name__}"

    @property
    def policy_type(self) -> Any:
        """The host's own constant for a contextual policy."""
        from obp.policy.policy_type import PolicyType  # It loads PyTorch.

        return PolicyType.CONTEXTUAL

    def select_action(self, context: ArrayLike) -> IntArray:
        """The `len_list` actions for a context of shape (1, d), first slot first."""
        row, actions = _one_row(context), range(self.n_actions)
        if self.len_list == 1:
            return np.array([self._select(row, actions).index])
        return self._rank(row, actions, self.len_list).indices

    def update_params(self, action: int, reward: ArrayLike, context: ArrayLike) -> None:
        """Learn what one action paid."""
        action = whole_number("action", action, 0, self.n_actions - 1)
        self._learn(_one_row(context), action, as_floats("reward", reward).squeeze())

    def _vectors(self, actions: Sequence[Any]) -> FloatArray:
        return np.equal.outer(actions, np.arange(self.n_actions)).astype(np.float64)


def _one_row(context: ArrayLike) -> FloatArray:
    table = as_floats("context", context)
    if table.ndim == 0 or table.size != table.shape[-1]:
        raise ValueError(f"context has shape {table.shape}, but it must be one row: (1, features)")
    return table.ravel()
