"""Logistic regression with an upper confidence bound, for clicks."""

from typing import Literal, NoReturn, Self

import numpy as np

from dynucb.engine import Kernel, State
from dynucb.explorers import Explorer
from dynucb.policies._separate import Separate, SeparateModel
from dynucb.validation import FloatArray, IdsLike

_KERNEL = Kernel("logistic")


class _Logistic(SeparateModel):
    knows_noise = True

    def rewards_at(self, means: FloatArray) -> FloatArray:
        return np.asarray(np.exp(-np.logaddexp(0, -means)))

    def expected(self, scores: FloatArray) -> FloatArray:
        logit, width, _ = scores
        logits = np.array([logit, logit + self.state.fields.alpha * width])
        scores[::2] = self.rewards_at(logits)
        return scores


class LogisticUCB(Separate, short_name="logistic"):
    """Logistic regression that chooses by ``sigmoid(logit + alpha * width)``.

    Rewards are clicks, 0 or 1, or rates between. Each row moves the weights to the mode of the
    posterior, and adds the curvature there, ``p (1 - p) x xᵀ``, to M. There is no hidden intercept,
    and rare clicks need one: give it a constant feature. The parameters are those of `LinUCB`.

    In a prediction the mean and the score are probabilities, and the width is in logits.

    Examples
    --------
    >>> policy = LogisticUCB(1, per="arm", arms=["tea", "coffee"])
    >>> policy = policy.learn([[1], [1]], [0.02, 0.05], arms=policy.arms, weights=[5000, 5000])
    >>> policy.predict([1]).mean.round(2)
    array([0.02, 0.05])
    >>> LogisticUCB(1, alpha=0).predict([[2.0]])
    Prediction(mean=array([0.5]), width=array([2.]), score=array([0.5]))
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
        state = State(_KERNEL, per, n_features, alpha, ridge, seed)
        state.fields.least_reward, state.fields.most_reward = 0.0, 1.0
        self._compose(_Logistic(state, arms), explore, n_jobs)

    def merge(self, other: Self, *, base: Self | None = None) -> NoReturn:
        """This raises: what a row teaches depends on the rows before it, so no merge is exact."""
        raise ValueError(
            "LogisticUCB cannot merge exactly, since what a row teaches depends on the rows before "
            "it. Send all rewards to one policy, or pass the other's log to learn."
        )
