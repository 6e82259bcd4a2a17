"""The policies under evaluation, as what they would have done in each row of the log."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.evaluation._drivers import Driver
from dynucb.logs import CHUNK_ROWS, Rows
from dynucb.policies import seeded_copy
from dynucb.validation import FloatArray, IntArray

PAIRS = 2**22  # of a row and an arm, at a time
_GROWTH = 20  # A learner catches up whenever the rows behind it have grown by one part in this.


class Target:
    def chances(self, part: slice) -> FloatArray:
        """Each arm's chance in these rows, as (rows, arms). Parts come in order, from the first.

        A target that knows only the chance of the arm that was shown gives (rows,).
        """
        raise NotImplementedError

    def replay(self, offered: IntArray, report: Callable[[int], None]) -> NDArray[np.bool_] | None:
        """In which of these rows it chose the logged arm, or None if it does not learn."""
        return None


class Uniform(Target):
    def __init__(self, rows: Rows, n_arms: int) -> None:
        self._rows, self._n_arms = rows, n_arms

    def chances(self, part: slice) -> FloatArray:
        offered = self._rows[part].on_offer(self._n_arms)
        counts = offered.sum(axis=1, keepdims=True) if self._rows.offers.size else self._n_arms
        return np.asarray(offered / counts)


class Stated(Target):
    """Chances that the user has given. Those of arms that were not on offer go to the others."""

    def __init__(self, chances_in: Callable[[slice], FloatArray], rows: Rows) -> None:
        self._chances_in, self._rows = chances_in, rows
        #: In how many rows it gave a chance to an arm that was not on offer.
        self.n_moved = 0

    def chances(self, part: slice) -> FloatArray:
        chances = self._chances_in(part)
        if chances.ndim == 1 or not self._rows.offers.shape[1]:
            return chances
        offered = self._rows[part].on_offer(chances.shape[1])
        self.n_moved += int((chances * ~offered).any(axis=1).sum())
        kept = np.where((chances * offered).any(axis=1, keepdims=True), chances * offered, offered)
        return np.asarray(kept / kept.sum(axis=1, keepdims=True))


class Frozen(Target):
    """A policy that has learned elsewhere, and learns nothing here."""

    def __init__(self, policy: Any, driver: Driver, rows: Rows, seed: int) -> None:
        self._driver, self._rows, self._draws = driver, rows, driver.needs_draws(policy, rows)
        # The caller's policy keeps its random state.
        self._policy = seeded_copy(policy, seed) if self._draws else policy

    def chances(self, part: slice) -> FloatArray:
        return self._driver.chances(self._policy, self._rows[part], self._draws)


class Learner(Target):
    """A new policy. It is scored on each row before it learns from that row."""

    def __init__(self, template: Any, driver: Driver, rows: Rows, n_arms: int, seed: int) -> None:
        self._template, self._driver, self._seed = template, driver, seed
        self._rows, self._step = rows, min(CHUNK_ROWS, PAIRS // n_arms)
        self._draws = driver.needs_draws(template, rows)
        self._policy: Any = None

    def chances(self, part: slice) -> FloatArray:
        if self._policy is None:
            self._policy = self._driver.start(self._template, self._seed)
        found, first = [], part.start
        while first < part.stop:
            rows = self._rows[first : min(part.stop, first + max(10, first // _GROWTH))]
            found.append(self._driver.chances(self._policy, rows, self._draws))
            self._driver.learn(self._policy, rows)
            first += len(rows)
        return np.vstack(found)

    def replay(self, offered: IntArray, report: Callable[[int], None]) -> NDArray[np.bool_]:
        """It starts afresh, and learns only from the rows in which it chose the logged arm."""
        self._policy = None  # Free its memory first.
        policy, matched = self._driver.start(self._template, self._seed), [np.zeros(0, np.bool_)]
        for first in range(0, len(offered), self._step):
            some = offered[first : first + self._step]
            matched.append(self._driver.replay(policy, self._rows[some]))
            report(int(some[-1]))
        return np.concatenate(matched)
