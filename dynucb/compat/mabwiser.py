"""mabwiser's learning policies. Change ``from mabwiser.mab import ...`` to import from here."""

from collections.abc import Callable
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from dynucb.compat import _mab_input as reading
from dynucb.compat._logs import NOTHING_LEARNED, check_table, number_arms, rows_by_arm
from dynucb.compat._mab_context_free import (
    CONTEXT_FREE,
    ContextFree,
    EpsilonGreedy,
    ThompsonSampling,
)
from dynucb.compat._mab_fitted import Fitted
from dynucb.compat._mab_policies import (
    LearningPolicy,
    LearningPolicyType,
    NeighborhoodPolicy,
    NeighborhoodPolicyType,
    check_binarizer,
    check_policies,
)
from dynucb.compat._mab_warm_start import COLD
from dynucb.compat._pickles import pack, resume_random, unpack
from dynucb.engine import new_lock, uninterrupted
from dynucb.notices import warn
from dynucb.validation import FloatArray, IntArray

__all__ = [
    "MAB",
    "LearningPolicy",
    "LearningPolicyType",
    "NeighborhoodPolicy",
    "NeighborhoodPolicyType",
]

Arm: TypeAlias = int | float | str
_PRIVATE = "_lock", "_policy", "_kind", "_alpha", "_epsilon", "_samples", "_random", "_fitted"
_PRIVATE_ARMS = "arms", "_names", "_numbers"


class MAB:
    """A bandit, linear or context-free. Its methods are safe to call from many threads.

    Parameters
    ----------
    arms : list of ints, floats or strings
    learning_policy : a member of LearningPolicy
        From here or from mabwiser. Only LinUCB, LinGreedy and LinTS learn from contexts.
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
    >>> mab = MAB(["tea", "coffee"], LearningPolicy.UCB1())
    >>> mab.fit(["tea", "coffee"], [0, 1])
    >>> mab.predict()
    'coffee'
    """

    def __init__(
        self,
        arms: list[Any],
        learning_policy: LearningPolicyType,
        neighborhood_policy: object = None,
        seed: int = 123456,
        n_jobs: int = 1,
        backend: str | None = None,
    ) -> None:
        reading.check_settings(arms, seed, n_jobs, backend)
        check_policies(learning_policy, neighborhood_policy)
        self.seed, self.n_jobs, self.backend = seed, n_jobs, backend
        self.is_contextual = type(learning_policy).__name__ not in CONTEXT_FREE
        self._set_up(arms, learning_policy, np.random.default_rng(seed), None)

    def _set_up(
        self,
        arms: list[Any],
        policy: Any,
        random: np.random.Generator,
        fitted: Fitted | ContextFree | None,
    ) -> None:
        self._lock, self._random, self._fitted = new_lock(), random, fitted
        self._policy, self._samples = policy, type(policy).__name__ == "LinTS"
        self._kind = CONTEXT_FREE.get(type(policy).__name__)
        self._alpha, self._epsilon = getattr(policy, "alpha", 0.0), getattr(policy, "epsilon", 0.0)
        self.arms: list[Any] = []
        self._line_up(arms)

    def _line_up(self, arms: list[Any]) -> None:
        self._names = [arm.item() if isinstance(arm, np.generic) else arm for arm in arms]
        self._numbers = {arm: number for number, arm in enumerate(self._names)}
        self.arms[:] = arms

    @property
    def learning_policy(self) -> Any:
        """The learning policy that was passed, with the latest binarizer."""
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

    def add_arm(self, arm: Arm, binarizer: Callable[[Any, Any], Any] | None = None) -> None:
        """Add an arm that starts from the prior.

        Only `ThompsonSampling` takes a `binarizer`. From now on it is used for every arm.

        Examples
        --------
        >>> mab = MAB([1, 2], LearningPolicy.LinUCB())
        >>> mab.add_arm(3)
        >>> mab.arms
        [1, 2, 3]
        """
        if binarizer and self._kind is not ThompsonSampling:
            raise ValueError("only ThompsonSampling has a use for a binarizer. Leave it out.")
        check_binarizer(binarizer)
        reading.check_arm(arm)
        with self._lock, uninterrupted():
            if arm in self._numbers:
                raise ValueError(f"this bandit has the arm {arm!r} already")
            if self._fitted:
                self._fitted.add_arm()
            if binarizer:
                self._policy = self._policy._replace(binarizer=binarizer)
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
            A series is one row if there is one decision, and otherwise one column. A context-free
            policy takes none.

        Examples
        --------
        >>> mab = MAB([1, 2], LearningPolicy.LinUCB())
        >>> mab.fit([1], [0.5], [[1.0, 0.0]])
        >>> mab.cold_arms
        [2]
        """
        if self._kind:
            self._tally(self._kind, decisions, rewards, contexts, afresh=True)
            return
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
        if self._kind:
            self._tally(self._kind, decisions, rewards, contexts, afresh=False)
            return
        names, paid, table = reading.read_log(decisions, rewards, contexts)
        with self._lock:
            fitted = self._fitted
            if not isinstance(fitted, Fitted):
                self.fit(names, paid, table)
                return
            _check_width(table, fitted)
            number = self._numbers.get(names[0], -1) if len(names) == 1 else -1
            if number < 0 or not fitted.try_row(number, table, paid[0]):
                self._learn(fitted, names, paid, table)

    def predict(self, contexts: ArrayLike | None = None) -> Any:
        """The best arm for one context, or a list for several. The first arm wins a tie.

        A context-free policy needs no contexts. Given some, it chooses once for each.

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
            usual = self._fitted.values if isinstance(self._fitted, EpsilonGreedy) else None
            tables = _as_dicts(names, scores, usual)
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
        fitted.learn(self._number(names), table, paid)

    def _tally(
        self, kind: type[ContextFree], decisions: Any, rewards: Any, contexts: Any, afresh: bool
    ) -> None:
        names, rewards = reading.read_context_free_log(decisions, rewards, contexts)
        with self._lock:
            totals, fitted = self._totals(names, rewards), self._fitted
            if afresh or not isinstance(fitted, ContextFree):
                fitted = kind.blank(self._policy, len(self._names))
            fitted.learn(totals, len(names))
            self._fitted = fitted

    def _totals(self, names: Any, rewards: Any) -> list[tuple[int, float, int]]:
        """The number, sum of rewards and count of rows of each arm in an unchecked log."""
        is_binary = self._kind is ThompsonSampling
        binarizer = (is_binary and self._policy.binarizer) or None
        if len(names) == 1 and not binarizer:
            number, reward = self._numbers.get(names[0]), reading.plain_reward(rewards[0])
            if number is not None and reward is not None and (not is_binary or reward in (0, 1)):
                return [(number, reward, 1)]
        if is_binary:
            paid = reading.read_successes(names, rewards, binarizer)
        else:
            paid = reading.read_rewards(rewards)
        groups = rows_by_arm(self._number(names))
        return [(arm, paid.take(rows).sum(), len(rows)) for arm, rows in groups]

    def _number(self, names: Any) -> IntArray:
        numbers = number_arms(names, self._numbers)
        if -1 in numbers:
            unknown = np.array(names, object)[numbers < 0].tolist()
            warn(
                f"skipped {len(unknown)} row(s) of the unknown arm(s) "
                f"{list(dict.fromkeys(unknown))!r:.200}. The arms are {self._names!r:.200}. "
                "To learn from another, call add_arm first."
            )
        return numbers

    def _score(self, contexts: ArrayLike | None) -> FloatArray:
        fitted = self._fitted
        if fitted is None:
            raise RuntimeError(
                "this bandit has learned nothing yet. Call fit or partial_fit first."
            )
        if not self._names:
            raise ValueError("there are no arms to choose from. Call add_arm.")
        if not isinstance(fitted, Fitted):
            n_rows = 1 if contexts is None else reading.count_contexts(contexts)
            return fitted.score(n_rows, self._random)
        if contexts is None:
            raise ValueError("a linear policy needs contexts to predict from")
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
        if fitted and kind in CONTEXT_FREE:
            fitted = CONTEXT_FREE[kind].restore(policy, fitted)
        elif fitted:
            fitted = Fitted.restore(fitted)
        self._set_up(state["arms"], policy, random, fitted)


def _as_dicts(names: list[Any], scores: FloatArray, usual: FloatArray | None) -> list[Any]:
    """A dict for each row. Those of rows that are broadcast, or equal `usual`, are quick copies."""
    if len(scores) > 1 and not scores.strides[0]:
        return list(map(dict.copy, _as_dicts(names, scores[:1], None) * len(scores)))
    if usual is None or len(scores) == 1:
        values = iter(scores.ravel().tolist())
        return list(map(dict, map(zip, repeat(names, len(scores)), repeat(values))))
    differs = (scores != usual).any(axis=1)
    rows = iter(_as_dicts(names, np.vstack([usual, scores[differs]]), None))
    common = next(rows)
    return [next(rows) if is_own else common.copy() for is_own in differs.tolist()]


def _check_width(table: FloatArray, fitted: Fitted) -> None:
    if table.shape[1] != fitted.models.n_features:
        raise ValueError(
            f"contexts has shape {table.shape}, but this bandit was fitted to "
            f"{fitted.models.n_features} features"
        )
