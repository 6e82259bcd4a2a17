"""The policies of `MAB` that take no contexts. Arms are numbered in the order of its list.

A seed gives mabwiser's results, so each policy asks the generator for the same draws in the same
order, and rounds its sums alike: a last bit can decide a tie.
"""

import math
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from dynucb.compat._mab_warm_start import COLD, TRAINED, WARM, find_donors
from dynucb.notices import warn
from dynucb.validation import FloatArray

_SUM, _COUNT, _VALUE = range(3)
_SAVED = "sums", "counts", "values"
_EPSILON = np.finfo(np.float64).eps  # A Dirichlet's weights must be above 0.


class ContextFree:
    """A table of each arm's sum of rewards, count of rows and value, which starts as its mean.

    A change is made on a copy, and stored in one step, so an interrupt cannot leave half of it.
    """

    #: Whether the values are worked out again when an arm is added or warm-started.
    _REVALUES_NEW_ARMS: ClassVar[bool] = True

    def __init__(self, policy: Any, table: FloatArray, statuses: list[str], n_rows: int) -> None:
        self._policy, self._state = policy, (table, statuses, n_rows)

    @classmethod
    def blank(cls, policy: Any, n_arms: int) -> Self:
        return cls(policy, np.zeros((3, n_arms)), [COLD] * n_arms, 0)

    @property
    def statuses(self) -> list[str]:
        return self._state[1]

    @property
    def values(self) -> FloatArray:
        return self._state[0][_VALUE]  # type: ignore[no-any-return]

    def score(self, n_rows: int, random: Generator) -> FloatArray:
        """What `predict` maximises, as (rows, arms)."""
        values = self.values
        return values[None] if n_rows == 1 else np.broadcast_to(values, (n_rows, len(values)))

    def learn(self, totals: Iterable[tuple[int, float, int]], n_rows: int) -> None:
        """Add each ``(arm, sum, count)``. `n_rows` counts the rows of unknown arms too."""
        table, statuses, earlier = self._state
        table, statuses = table.copy(), statuses.copy()
        for arm, total, count in totals:
            table[_SUM, arm] = total = table[_SUM, arm] + total
            table[_COUNT, arm] = count = table[_COUNT, arm] + count
            table[_VALUE, arm], statuses[arm] = total / count, TRAINED
        self._store(table, statuses, earlier + n_rows)

    def add_arm(self) -> None:
        table, statuses, n_rows = self._state
        table = np.hstack([table, np.zeros((3, 1))])
        self._store(table, [*statuses, COLD], n_rows, self._REVALUES_NEW_ARMS)

    def remove_arm(self, arm: int) -> None:
        table, statuses, n_rows = self._state
        self._store(np.delete(table, arm, axis=1), statuses[:arm] + statuses[arm + 1 :], n_rows)

    def warm_start(self, features: FloatArray, quantile: float) -> None:
        table, statuses, n_rows = self._state
        donors, warmed = find_donors(features, statuses, quantile)
        table, statuses = table.copy(), statuses.copy()
        table[:, warmed] = table[:, donors]
        for arm in warmed.tolist():
            statuses[arm] = WARM
        self._store(table, statuses, n_rows, self._REVALUES_NEW_ARMS)

    def _store(
        self, table: FloatArray, statuses: list[str], n_rows: int, revalue: bool = True
    ) -> None:
        if revalue and statuses:
            self._revalue(table, n_rows)
        self._state = table, statuses, n_rows

    def _revalue(self, table: FloatArray, n_rows: int) -> None:
        """Overwrite the values, in a policy where they are more than means."""

    def export(self) -> dict[str, Any]:
        table, statuses, n_rows = self._state
        saved = dict(zip(_SAVED, table.tolist(), strict=True))
        return saved | {"statuses": [*statuses], "n_rows": n_rows}

    @classmethod
    def restore(cls, policy: Any, saved: dict[str, Any]) -> Self:
        table = np.array([saved[name] for name in _SAVED], np.float64)
        return cls(policy, table, [*saved["statuses"]], saved["n_rows"])


class EpsilonGreedy(ContextFree):
    def score(self, n_rows: int, random: Generator) -> FloatArray:
        values, epsilon = self.values, self._policy.epsilon
        if n_rows == 1:
            return random.random((1, len(values))) if random.random() < epsilon else values[None]
        explores = random.random((n_rows, 1)) < epsilon
        return np.where(explores, random.random((n_rows, len(values))), values)


class UCB1(ContextFree):
    def _revalue(self, table: FloatArray, n_rows: int) -> None:
        counts = np.where(table[_COUNT], table[_COUNT], np.inf)  # An untried arm scores 0.
        widths = np.sqrt(2 * math.log(n_rows or 1) / counts)
        table[_VALUE] = table[_SUM] / counts + self._policy.alpha * widths


class _Shares(ContextFree):
    """The values are shares, and the scores a Dirichlet draw with those as its mean."""

    def score(self, n_rows: int, random: Generator) -> FloatArray:
        return random.dirichlet(self.values + _EPSILON, n_rows)


class Softmax(_Shares):
    def _revalue(self, table: FloatArray, n_rows: int) -> None:
        means = (table[_SUM] / np.maximum(table[_COUNT], 1)).tolist()
        best, tau = max(means), self._policy.tau
        weights = [math.exp((mean - best) / tau) for mean in means]  # np.exp rounds otherwise.
        np.divide(weights, sum(weights), out=table[_VALUE])


class Popularity(_Shares):
    """As in mabwiser, an arm with new rows enters with its mean, and any other with its share."""

    _REVALUES_NEW_ARMS = False

    def _revalue(self, table: FloatArray, n_rows: int) -> None:
        values = table[_VALUE]
        total = values.cumsum()[-1]  # From left to right, which `sum` is not.
        values[:] = values / total if total else 1 / len(values)

    def score(self, n_rows: int, random: Generator) -> FloatArray:
        table = self._state[0]
        if table.min() < 0:
            problem = (
                "Popularity weighs arms by their mean rewards, but one is or was below 0. "
                "Fit again with rewards of 0 or more, or use Softmax."
            )
            if table[_VALUE].min() < -_EPSILON:
                raise ValueError(problem)
            warn(problem)  # Means that are all negative give shares that favour the worst arm.
        return super().score(n_rows, random)


class ThompsonSampling(ContextFree):
    def score(self, n_rows: int, random: Generator) -> FloatArray:
        sums, counts, _ = self._state[0].tolist()
        size = None if n_rows == 1 else n_rows  # Faster than one call with arrays.
        draws = [random.beta(1 + s, 1 + (n - s), size) for s, n in zip(sums, counts, strict=True)]
        return np.array(draws).reshape(len(sums), n_rows).T


class Random(ContextFree):
    def learn(self, totals: Iterable[tuple[int, float, int]], n_rows: int) -> None:
        """Every arm stays cold."""

    def score(self, n_rows: int, random: Generator) -> FloatArray:
        return random.random((n_rows, len(self.statuses)))


#: By the names of the members of `LearningPolicy`.
CONTEXT_FREE: dict[str, type[ContextFree]] = {
    kind.__name__: kind
    for kind in (EpsilonGreedy, Popularity, Random, Softmax, ThompsonSampling, UCB1)
}
