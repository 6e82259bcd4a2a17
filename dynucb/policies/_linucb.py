"""LinUCB (Li, Chu, Langford and Schapire, WWW 2010) and Gradient-LinUCB (Bouneffouf)."""

from typing import Literal

from dynucb.engine import Kernel, State
from dynucb.explorers import Explorer, ExponentiatedGradient
from dynucb.policies._separate import Separate, SeparateModel
from dynucb.validation import IdsLike

_INDEPENDENT, _DISJOINT = Kernel("independent"), Kernel("disjoint")
_DEFAULT_GRADIENT = ExponentiatedGradient()


class _Ridge(SeparateModel):
    adds_up = True


class LinUCB(Separate, short_name="linucb"):
    """Ridge regression that chooses by ``mean + alpha * width``.

    With ``M = ridge * I + Σ x xᵀ`` and ``w = M⁻¹ Σ r x``, the mean is ``wᵀx`` and the width is
    ``√(xᵀM⁻¹x)``. There is no hidden intercept and no hidden scaling.

    Parameters
    ----------
    n_features : int
    per : None, "user" or "arm"
        One model for all, one for each user, or one for each arm.
    arms : sequence of ids, optional
        With ``per="arm"``, the arms known at the start.
    alpha : float
        How much uncertainty is worth. 0 is pure exploitation.
    ridge : float
        The strength of the prior.
    explore : explorer, optional
        Randomness on top of the scores.
    seed : int, optional
    n_jobs : int, optional
        Threads for large work. As in scikit-learn, the default is one, and -1 means one for each
        core. No result depends on it.

    Examples
    --------
    >>> policy = LinUCB(2, per="arm", arms=["tea", "coffee"], seed=0)
    >>> policy.update(policy.select([1.0, 0.0], arms=["tea"]), reward=1.0)
    >>> policy.select([1.0, 0.0]).arm
    'tea'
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
        kernel = _DISJOINT if per == "arm" else _INDEPENDENT
        state = State(kernel, per, n_features, alpha, ridge, seed)
        self._compose(_Ridge(state, arms), explore, n_jobs)


class GradientLinUCB(LinUCB, short_name="gradient"):
    """Per-arm LinUCB that learns how much random exploration to add, by exponentiated gradient.

    It is insurance against an `alpha` that is too small. The parameters are those of `LinUCB`.

    Examples
    --------
    >>> policy = GradientLinUCB(2, arms=["tea", "coffee"], seed=0)
    >>> policy.update(policy.select([1.0, 0.0]), reward=1.0)
    >>> float(policy.epsilon_probabilities.max().round(3))
    0.224
    """

    def __init__(
        self,
        n_features: int,
        *,
        arms: IdsLike | None = None,
        alpha: float = 1.0,
        ridge: float = 1.0,
        explore: Explorer | None = _DEFAULT_GRADIENT,
        seed: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_features,
            per="arm",
            arms=arms,
            alpha=alpha,
            ridge=ridge,
            explore=explore,
            seed=seed,
            n_jobs=n_jobs,
        )
