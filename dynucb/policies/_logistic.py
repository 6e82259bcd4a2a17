"""Logistic regression with an upper confidence bound, for clicks."""

from typing import Literal, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from dynucb.decisions._decisions import Prediction
from dynucb.explorers._explorers import Explorer
from dynucb.kernels.models import logistic
from dynucb.kernels.state import policy as kernel
from dynucb.policies._separate import PER, Separate
from dynucb.validation._ids import IdLike, IdsLike
from dynucb.validation._settings import one_of


class LogisticUCB(Separate):
    """Logistic regression that chooses by ``sigmoid(logit + alpha * width)``.

    Rewards are clicks, 0 or 1, or rates between. Each row moves the weights to the mode of the
    posterior, and adds the curvature there, ``p (1 - p) x xᵀ``, to M. There is no hidden intercept,
    and rare clicks need one: give it a constant feature. The parameters are those of `LinUCB`.

    Examples
    --------
    >>> policy = LogisticUCB(1, per="arm", arms=["tea", "coffee"])
    >>> policy = policy.learn([[1], [1]], [0.02, 0.05], arms=policy.arms, weights=[5000, 5000])
    >>> policy.predict([1]).mean.round(2)
    array([0.02, 0.05])
    """

    def __init__(
        self,
        n_features: int,
        *,
        per: Literal["user", "arm"] | None = None,
        arms: IdsLike | None = None,
        alpha: float = 1.0,
        ridge: float = 1.0,
        explore: Explorer | None = None,
        seed: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        one_of("per", per, PER)
        self._set_up(
            kernel.PolicyState(), logistic, per, n_features, alpha, ridge, explore, seed, n_jobs
        )
        self._state.struct.least_reward, self._state.struct.most_reward = 0.0, 1.0
        self._declare(arms)

    def predict(
        self, features: ArrayLike, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> Prediction:
        """Each candidate's mean and score, which are probabilities, and its width in logits.

        Examples
        --------
        >>> LogisticUCB(1, alpha=0).predict([[2.0]])
        Prediction(mean=array([0.5]), width=array([2.]), score=array([0.5]))
        """
        with self._lock:
            logit, width, _ = super().predict(features, user, arms)
            mean, score = np.exp(-np.logaddexp(0, [-logit, -(logit + self.alpha * width)]))
        return Prediction(mean, width, score)

    def merge(self, other: Self, *, base: Self | None = None) -> NoReturn:
        """This raises: what a row teaches depends on the rows before it, so no merge is exact."""
        raise ValueError(
            "LogisticUCB cannot merge exactly, since what a row teaches depends on the rows before "
            "it. Send all rewards to one policy, or pass the other's log to learn."
        )
