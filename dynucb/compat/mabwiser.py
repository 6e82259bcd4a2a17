"""mabwiser's linear policies. Change ``from mabwiser.mab import ...`` to import from here."""

from itertools import repeat
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from dynucb.compat import _mab_input as reading
from dynucb.compat._logs import NOTHING_LEARNED, check_table, number_arms
from dynucb.compat._mab_fitted import COLD, Fitted
from dynucb.compat._mab_policies import LearningPolicy, Linear, NeighborhoodPolicy, check_policies
from dynucb.compat._pickles import pack, resume_random, unpack
from dynucb.engine import new_lock, uninterrupted
from dynucb.notices import warn
from dynucb.validation import FloatArray

__all__ = ["MAB", "LearningPolicy", "NeighborhoodPolicy"]

Arm: TypeAlias = int | float | str
_PRIVATE = "_lock", "_policy", "_alpha", "_epsilon", "_samples", "_random", "_fitted"
_PRIVATE_ARMS = "arms", "_names", "_numbers"


class MAB:
    """A bandit with a linear model for each arm. Its methods are safe to call from many threads.

    Parameters
    ----------
    arms : list of ints, floats or strings
    learning_policy : LearningPolicy.LinUCB, LinGreedy or LinTS
        From here or from mabwiser.
    neighborhood_policy : None
        Any other is refused.
    seed : int
    n_jobs, backend
        Checked and kept as attributes. No workers are started.

    Examples
    --------
    >>> mab = MAB(["tea", "coffee"], LearningPolicy.LinUCB(alpha=0.5))
    >>> mab.fit(["tea", "coffee"], [1, 0], [[1, 0], [1, 0]])
    >>> mab.predict([[1, 0]])
    'tea'
    """

    def __init__(
        self,
        arms: list[Any],
        learning_policy: Linear,
        neighborhood_policy: object = None,
        seed: int = 123456,
        n_jobs: int = 1,
        backend: str | None = None,
    ) -> None:
        reading.check_settings(arms, seed, n_jobs, backend)
        check_policies(learning_policy, neighborhood_policy)
        self.seed, self.n_jobs, self.backend, self.is_contextual = seed, n_jobs, backend, True
        self._set_up(arms, learning_policy, np.random.default_rng(seed), None)

    def _set_up(
        self, arms: list[Any], policy: Linear, random: np.random.Generator, fitted: Fitted | None
    ) -> None:
        self._lock, self._random, self._fitted = new_lock(), random, fitted
        self._policy, self._samples = policy, type(policy).__name__ == "LinTS"
        self._alpha, self._epsilon = getattr(policy, "alpha", 0.0), getattr(policy, "epsilon", 0.0)
        self.arms: list[Any] = []
        self._line_up(arms)

    def _line_up(self, arms: list[Any]) -> None:
        self._names = [arm.item() if isinstance(arm, np.generic) else arm for arm in arms]
        self._numbers = {arm: number for number, arm in enumerate(self._names)}
        self.arms[:] = arms

    @property
    def learning_policy(self) -> Linear:
        """The learning policy that was passed."""
        return self._policy

    @property
    def neighborhood_policy(self) -> None:
        """Always None."""
        return None

    @property
    def cold_arms(self) -> list[Any]:
        """The arms that have neither learned a row nor been warm-started."""
        with self._lock:
            statuses = self._fitted.statuses if self._fitted else repeat(COLD)
            return [
                arm for arm, status in zip(self._names, statuses, strict=False) if status == COLD
            ]

    @property
    def _is_initial_fit(self) -> bool:
        """Libraries that build on mabwiser read this."""
        return self._fitted is not None

    def add_arm(self, arm: Arm, binarizer: object = None) -> None:
        """Add an arm that starts from the prior. A `binarizer` is refused.

        Examples
        --------
        >>> mab = MAB([1, 2], LearningPolicy.LinUCB())
        >>> mab.add_arm(3)
        >>> mab.arms
        [1, 2, 3]
        """
        if binarizer:
            raise ValueError("a binarizer has no use in a linear policy. Leave it out.")
        reading.check_arm(arm)
        with self._lock, uninterrupted():
            if arm in self._numbers:
                raise ValueError(f"this bandit has the arm {arm!r} already")
            if self._fitted:
                self._fitted.add_arm()
            self._line_up([*self._names, arm])

    def remove_arm(self, arm: Arm) -> None:
        """Remove an arm, and erase its model.

        Examples
        --------
        >>> mab = MAB([1, 2], LearningPolicy.LinUCB())
        >>> mab.remove_arm(1)
        >>> mab.arms
        [2]
        """
        with self._lock, uninterrupted():
            if arm not in self._names:
                raise ValueError(f"this bandit has no arm {arm!r}. It has {self._names!r:.200}.")
            number = self._numbers[arm]
            if self._fitted:
                self._fitted.remove_arm(number)
            self._line_up(self._names[:number] + self._names[number + 1 :])

    def fit(
        self, decisions: ArrayLike, rewards: ArrayLike, contexts: ArrayLike | None = None
    ) -> None:
        """Forget everything, and learn from a log. If any row is bad, nothing changes.

        Parameters
        ----------
        decisions, rewards : list, array or series
            The arm of each row, and what it paid. Rows of unknown arms are skipped, with a warning.
        contexts : list of rows, array, data frame or series
            A series is one row if there is one decision, and otherwise one column.

        Examples
        --------
        >>> mab = MAB([1, 2], LearningPolicy.LinUCB())
        >>> mab.fit([1], [0.5], [[1.0, 0.0]])
        >>> mab.cold_arms
        [2]
        """
        names, paid, table = reading.read_log(decisions, rewards, contexts)
        with self._lock:
            policy = self._policy
            fitted = Fitted.blank(len(self._names), table.shape[1], policy.l2_lambda, policy.scale)
            self._learn(fitted, names, paid, table)
            self._fitted = fitted

    def partial_fit(
        self, decisions: ArrayLike, rewards: ArrayLike, contexts: ArrayLike | None = None
    ) -> None:
        """Learn from more rows. The arguments are those of `fit`, which need not come first.

        Examples
        --------
        >>> mab = MAB([1, 2], LearningPolicy.LinUCB())
        >>> mab.partial_fit([1], [0.5], [[1.0, 0.0]])
        >>> mab.partial_fit([2], [1.0], [[0.0, 1.0]])
        >>> mab.cold_arms
        []
        """
        names, paid, table = reading.read_log(decisions, rewards, contexts)
        with self._lock:
            fitted = self._fitted
            if fitted is None:
                self.fit(names, paid, table)
                return
            _check_width(table, fitted)
            number = self._numbers.get(names[0], -1) if len(names) == 1 else -1
            if number < 0 or not fitted.try_row(number, table, paid[0]):
                self._learn(fitted, names, paid, table)

    def predict(self, contexts: ArrayLike | None = None) -> Any:
        """The best arm for one context, or a list for several. The first arm wins a tie.

        Examples
        --------
        >>> mab = MAB(["tea", "coffee"], LearningPolicy.LinUCB(alpha=0))
        >>> mab.fit(["tea", "coffee"], [1, 1], [[1, 0], [0, 1]])
        >>> mab.predict([[0, 1], [1, 1]])
        ['coffee', 'tea']
        """
        with self._lock:
            scores, names = self._score(contexts), self._names
            if len(scores) == 1:
                return names[scores.argmax()]
            return np.fromiter(names, object)[scores.argmax(axis=1)].tolist()

    def predict_expectations(self, contexts: ArrayLike | None = None) -> Any:
        """What `predict` maximises, by arm: a dict for one context, or a list of them for several.

        Examples
        --------
        >>> mab = MAB(["tea", "coffee"], LearningPolicy.LinUCB())
        >>> mab.fit(["tea"] * 3, [1, 1, 1], [[1], [1], [1]])
        >>> {arm: round(score, 9) for arm, score in mab.predict_expectations([[1]]).items()}
        {'tea': 1.25, 'coffee': 1.0}
        """
        with self._lock:
            scores, names = self._score(contexts), self._names
            values = iter(scores.ravel().tolist())
        tables = list(map(dict, map(zip, repeat(names, len(scores)), repeat(values))))
        return tables[0] if len(tables) == 1 else tables

    def warm_start(self, arm_to_features: dict[Any, Any], distance_quantile: float) -> None:
        """Give each cold arm a copy of the model of the nearest trained one, if that is near.

        Parameters
        ----------
        arm_to_features : dict
            A list of numbers for every arm. They are compared by cosine distance.
        distance_quantile : float
            Near is within this quantile of the distances from each arm to its nearest neighbour.

        Examples
        --------
        >>> mab = MAB(["tea", "chai", "cola"], LearningPolicy.LinUCB())
        >>> mab.fit(["tea"], [1], [[1]])
        >>> mab.warm_start({"tea": [1, 0], "chai": [1, 0.1], "cola": [0, 1]}, 0.5)
        >>> mab.cold_arms
        ['cola']
        """
        with self._lock, uninterrupted():
            features = reading.read_arm_features(self._names, arm_to_features, distance_quantile)
            if self._fitted:
                self._fitted.warm_start(features, distance_quantile)

    def _learn(self, fitted: Fitted, names: Any, rewards: Any, table: FloatArray) -> None:
        paid = reading.read_rewards(rewards)
        check_table("contexts", table, NOTHING_LEARNED)
        numbers = number_arms(names, self._numbers)
        if -1 in numbers:
            unknown = np.array(names, object)[numbers < 0].tolist()
            warn(
                f"skipped {len(unknown)} row(s) of the unknown arm(s) "
                f"{list(dict.fromkeys(unknown))!r:.200}. The arms are {self._names!r:.200}. "
                "To learn from another, call add_arm first."
            )
        fitted.learn(numbers, table, paid)

    def _score(self, contexts: ArrayLike | None) -> FloatArray:
        fitted = self._fitted
        if fitted is None:
            raise RuntimeError(
                "this bandit has learned nothing yet. Call fit or partial_fit first."
            )
        if contexts is None:
            raise ValueError("a linear policy needs contexts to predict from")
        if not self._names:
            raise ValueError("there are no arms to choose from. Call add_arm.")
        table = reading.read_contexts(contexts, fitted.models.n_features > 1)
        _check_width(table, fitted)
        if len(table) != 1:
            check_table("contexts", table)
        try:
            random = self._random if self._samples else None
            scores = fitted.models.score(table, self._alpha, random, fitted.view)
        except ValueError:
            check_table("contexts", table)
            raise
        if self._epsilon:
            self._explore(scores)
        return scores

    def _explore(self, scores: FloatArray) -> None:
        """Give a share of the rows uniform scores. A seed gives the draws that mabwiser makes."""
        random = self._random
        if len(scores) != 1:
            rows = np.flatnonzero(random.random(len(scores)) < self._epsilon)
            scores[rows] = random.random((len(rows), scores.shape[1]))
        elif random.random() < self._epsilon:
            scores[:] = random.random(scores.shape)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return pack(
                self,
                _PRIVATE + _PRIVATE_ARMS,
                arms=list(self._names),
                policy=(type(self._policy).__name__, self._policy._asdict()),
                random=self._random.bit_generator.state,
                fitted=self._fitted and self._fitted.export(),
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        unpack(self, state)
        (kind, settings), fitted = state["policy"], state["fitted"]
        policy, random = getattr(LearningPolicy, kind)(**settings), resume_random(state["random"])
        self._set_up(state["arms"], policy, random, fitted and Fitted.restore(fitted))


def _check_width(table: FloatArray, fitted: Fitted) -> None:
    if table.shape[1] != fitted.models.n_features:
        raise ValueError(
            f"contexts has shape {table.shape}, but this bandit was fitted to "
            f"{fitted.models.n_features} features"
        )
