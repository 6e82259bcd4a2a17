"""contextualbandits' LinUCB. Change ``from contextualbandits.online import LinUCB`` to here."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from dynucb.compat import _cb_input as reading
from dynucb.compat._cb_fitted import TIE_BREAK, Fitted
from dynucb.compat._pickles import pack, resume_random, unpack
from dynucb.engine import after_fork, new_lock, uninterrupted
from dynucb.validation import (
    FloatArray,
    IntArray,
    one_of,
    positive_number,
    real_number,
    whole_number,
)

__all__ = ["LinUCB"]

_PRIVATE = "_lock", "_choices", "_numbers", "_random", "_fitted", "_rows_fitted"


class LinUCB(BaseEstimator):  # type: ignore[misc]
    """LinUCB with a model for each arm, as a scikit-learn estimator. It is safe among threads.

    Parameters
    ----------
    nchoices : int or list
        The number of arms, or their names.
    alpha : float
        The weight of the width in the score.
    lambda_ : float
        The ridge.
    fit_intercept : bool
    use_float, njobs
        Kept as attributes. All work is in float64, and no workers are started.
    method : "sm" or "chol"
        Decides only the intercept's ridge. There is none under "chol", nor for an arm whose first
        rows are at least as many as the features.
    ucb_from_empty : bool
        Whether an untried arm scores the prior's bound. If not, it scores 0 or uses `beta_prior`.
    beta_prior : None, "auto" or ((a, b), n)
        Until an arm has over n rows with a reward and over n without, draw its score from a beta
        distribution. It applies only without `ucb_from_empty`.
    smoothing : None or (a, b)
        Turns the score of an arm with n rows into ``(n * score + a) / (n + b)``.
    noise_to_smooth : bool
        Whether smoothed scores break their ties at random.
    assume_unique_reward : bool
        Whether one arm's reward means a zero for all the others.
    random_state : None, int, Generator or RandomState

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> pipeline = make_pipeline(StandardScaler(), LinUCB(["tea", "coffee"]))
    >>> hours, arms = [[8], [16], [8], [16]], ["tea", "tea", "coffee", "coffee"]
    >>> pipeline.fit(hours, arms, linucb__r=[0, 1, 1, 0]).predict([[9], [15]]).tolist()
    ['coffee', 'tea']
    """

    _random: np.random.Generator

    def __init__(
        self,
        nchoices: int | ArrayLike,
        alpha: float = 1.0,
        lambda_: float = 1.0,
        fit_intercept: bool = True,
        use_float: bool = True,
        method: str = "sm",
        ucb_from_empty: bool = True,
        beta_prior: str | tuple[tuple[float, float], int] | None = None,
        smoothing: tuple[float, float] | None = None,
        noise_to_smooth: bool = True,
        assume_unique_reward: bool = False,
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
        njobs: int = 1,
    ) -> None:
        self._line_up(nchoices)
        real_number("alpha", alpha, 0)
        positive_number("lambda_", lambda_)
        one_of("method", method, ("sm", "chol"))
        reading.read_beta_prior(beta_prior, self.nchoices)
        reading.read_smoothing(smoothing)
        self.alpha, self.lambda_, self.fit_intercept = alpha, lambda_, fit_intercept
        self.use_float, self.method, self.ucb_from_empty = use_float, method, ucb_from_empty
        self.beta_prior, self.smoothing = beta_prior, smoothing
        self.noise_to_smooth, self.assume_unique_reward = noise_to_smooth, assume_unique_reward
        self.random_state, self.njobs = random_state, njobs

        seed: Any = random_state
        if isinstance(seed, np.random.Generator | np.random.RandomState):
            seed = int.from_bytes(seed.bytes(16))
        self._start_drawing(np.random.default_rng(seed))
        self._fitted: Fitted | None = None
        self._rows_fitted = 0

    def _line_up(self, choices: Any) -> None:
        self.nchoices, self.choice_names = reading.read_choices(choices)
        names = self._name(np.arange(self.nchoices)).tolist()
        self._choices, self._numbers = choices, {name: i for i, name in enumerate(names)}

    def _name(self, arms: IntArray) -> NDArray[Any]:
        return arms if self.choice_names is None else self.choice_names[arms]

    @property
    def is_fitted(self) -> bool:
        """Whether any row has been learned. Until then, choices are random."""
        return self._fitted is not None

    def fit(self, X: Any, a: ArrayLike, r: ArrayLike, continue_from_last: bool = False) -> Self:
        """Forget everything, and learn from a log. If any row is bad, nothing changes.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
        a, r : array of shape (rows,)
            The arm of each row, and what it paid.
        continue_from_last : bool
            Says that the log is that of the last `fit` with more rows. Only those are learned.

        Examples
        --------
        >>> LinUCB(2).fit([[1.0], [1.0]], [0, 1], [0.0, 1.0]).predict([[1.0]])
        array([1])
        """
        with self._lock:
            fitted = self._fitted if continue_from_last else None
            width, done = (fitted.n_features, self._rows_fitted) if fitted else (None, 0)
            table, arms, paid = reading.read_log(X, a, r, width, self._numbers)
            if fitted and len(arms) <= done:
                raise ValueError(
                    f"continue_from_last needs more than the {done} rows of the last fit, "
                    f"but X has {len(arms)}"
                )
            if len(arms):
                settings = float(self.lambda_), bool(self.fit_intercept)
                fitted = fitted or Fitted.blank(self.nchoices, table.shape[1], *settings)
                with uninterrupted():
                    self._learn(fitted, table[done:], arms[done:], paid[done:])
                    self._fitted, self._rows_fitted = fitted, len(arms)
        return self

    def partial_fit(self, X: Any, a: ArrayLike, r: ArrayLike) -> Self:
        """Learn from more rows. The arguments are those of `fit`, which need not come first.

        Examples
        --------
        >>> LinUCB(2).partial_fit([[1.0]], [0], [1.0]).is_fitted
        True
        """
        with self._lock:
            if (fitted := self._fitted) is None:
                return self.fit(X, a, r)
            log = reading.read_log(X, a, r, fitted.n_features, self._numbers)
            with uninterrupted():
                self._learn(fitted, *log)
        return self

    def _learn(self, fitted: Fitted, table: Any, arms: IntArray, rewards: FloatArray) -> None:
        fitted.learn(table, arms, rewards, self.method, self.assume_unique_reward)

    def decision_function(self, X: Any) -> FloatArray:
        """Every arm's score, as (rows, arms).

        Examples
        --------
        >>> policy = LinUCB(2, fit_intercept=False).fit([[1.0]] * 3, [0] * 3, [1.0] * 3)
        >>> policy.decision_function([[1.0]]).round(9)
        array([[1.25, 1.  ]])
        """
        with self._lock:
            fitted, random = self._fitted, self._random
            if fitted is None:
                return random.random((reading.read_table(X, None).shape[0], self.nchoices))
            table = reading.read_table(X, fitted.n_features)
            scores = fitted.score(table, self.alpha, random if self.ucb_from_empty else None)
            prior = reading.read_beta_prior(self.beta_prior, self.nchoices)
            if prior and prior[2] and not self.ucb_from_empty:
                young = np.flatnonzero(fitted.counts.min(axis=1) <= prior[2])
                a, b = (fitted.counts[young] + prior[:2]).T
                scores[:, young] = random.beta(a, b, (len(scores), len(young)))
            if smoothing := reading.read_smoothing(self.smoothing):
                counts = fitted.counts.sum(axis=1)
                scores = (scores * counts + smoothing[0]) / (counts + smoothing[1])
                scores += random.uniform(0, TIE_BREAK, scores.shape) if self.noise_to_smooth else 0
            return scores

    def predict(
        self,
        X: Any,
        exploit: bool = False,
        output_score: bool = False,
        output_all_scores: bool = False,
    ) -> Any:
        """The best arm for each row.

        Parameters
        ----------
        X : array, data frame or sparse matrix
        exploit : bool
            Whether to choose by the means alone.
        output_score, output_all_scores : bool
            The first gives a dict of "choice" and "score", and the second adds "scores".

        Examples
        --------
        >>> policy = LinUCB(["tea", "coffee"]).fit([[1.0]], ["coffee"], [0.5])
        >>> policy.predict([[1.0]], exploit=True).tolist()
        ['coffee']
        """
        with self._lock:
            if (fitted := self._fitted) and exploit:
                scores = fitted.score(reading.read_table(X, fitted.n_features), 0.0, None)
            else:
                scores = self.decision_function(X)
            choice = self._name(scores.argmax(axis=1))
        if not (output_score or output_all_scores):
            return choice
        if fitted is None:
            scores[:] = 1 / scores.shape[1]
        result = {"choice": choice, "score": scores.max(axis=1, keepdims=True)}
        return result | {"scores": scores} if output_all_scores else result

    def topN(self, X: Any, n: int) -> NDArray[Any]:
        """The best `n` arms for each row, the best first.

        Examples
        --------
        >>> LinUCB(3).fit([[1.0]] * 3, [0, 1, 2], [0.5, 0.0, 1.0]).topN([[1.0]], 2)
        array([[2, 0]])
        """
        with self._lock:
            n = whole_number("n", int(n) if isinstance(n, float) else n, 1, self.nchoices)
            return self._name(np.argsort(-self.decision_function(X), axis=1)[:, :n].copy())

    def add_arm(self, arm_name: Any = None) -> Self:
        """Add an untried arm. Without a name, it takes the number after the last arm's.

        Examples
        --------
        >>> LinUCB(["tea", "coffee"]).add_arm("cola").choice_names.tolist()
        ['tea', 'coffee', 'cola']
        """
        with self._lock, uninterrupted():
            names = self.choice_names
            if names is None and arm_name is not None:
                raise ValueError("the arms have no names, so the new one cannot. Leave it out.")
            if names is not None and arm_name is None:
                if not isinstance(last := names.tolist()[-1], int | float):
                    raise ValueError("the arms have names, so the new one needs arm_name")
                arm_name = last + 1
            self._line_up(self.nchoices + 1 if names is None else np.append(names, arm_name))
            if self._fitted:
                self._fitted.add_arm()
        return self

    def drop_arm(self, arm_name: Any) -> Self:
        """Remove an arm, given its name or, as a Python int, its position. The rest keep theirs.

        Examples
        --------
        >>> LinUCB(3).drop_arm(0).choice_names
        array([1, 2])
        """
        with self._lock, uninterrupted():
            arm = arm_name if isinstance(arm_name, int) else self._numbers.get(arm_name, -1)
            if not 0 <= arm < self.nchoices:
                raise ValueError(
                    f"{arm_name!r} is neither a name nor a position in {list(self._numbers)!r:.200}"
                )
            if self.nchoices == 1:
                raise ValueError("the last arm cannot be dropped. Add another first.")
            self._line_up(np.delete(self._name(np.arange(self.nchoices)), arm))
            if self._fitted:
                self._fitted.remove_arm(arm)
        return self

    def reset_alpha(self, alpha: float = 1.0) -> Self:
        """Change `alpha`, and keep what has been learned.

        Examples
        --------
        >>> LinUCB(2).reset_alpha(0.1).alpha
        0.1
        """
        self.alpha = real_number("alpha", alpha, 0)
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments that make a new policy with these settings and the present arms."""
        return dict(super().get_params(deep), nchoices=self._choices)

    def set_params(self, **params: Any) -> Self:
        """Change settings. `lambda_` and `fit_intercept` take effect at the next `fit`."""
        with self._lock, uninterrupted():
            if unknown := sorted(params.keys() - self.get_params().keys()):
                raise ValueError(f"LinUCB has no setting {unknown[0]!r}")
            checked = LinUCB(**self.get_params() | params)
            if self._fitted and list(checked._numbers) != list(self._numbers):
                raise ValueError("nchoices cannot change after a fit. Call add_arm or drop_arm.")
            self.__dict__.update(params)
            self._line_up(checked._choices)
            if "random_state" in params:
                self._random = checked._random
        return self

    def _start_drawing(self, random: np.random.Generator) -> None:
        self._lock, self._random = new_lock(), random
        after_fork(self, LinUCB._draw_apart)

    def _draw_apart(self) -> None:
        if self.random_state is None:
            self._random = np.random.default_rng()

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return pack(
                self,
                _PRIVATE,
                random=self._random.bit_generator.state,
                fitted=self._fitted and self._fitted.export(),
                rows_fitted=self._rows_fitted,
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        unpack(self, state)
        self._line_up(self.nchoices if self.choice_names is None else self.choice_names)
        self._start_drawing(resume_random(state["random"]))
        self._fitted = state["fitted"] and Fitted.restore(state["fitted"])
        self._rows_fitted = state["rows_fitted"]
