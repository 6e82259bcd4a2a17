"""How a policy is shown the rows of a log: to be asked, to learn, and to be replayed."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb import engine as ops
from dynucb.decisions import Decision, Slate
from dynucb.explorers import Thompson
from dynucb.logs import Design, Rows, learn_rows, start
from dynucb.policies import (
    call,
    engine_of,
    has_engine,
    lock_of,
    overrides,
    provides,
    runs_own_code,
    seeded_copy,
    show,
)
from dynucb.validation import FloatArray, Id, IntArray, as_chances

_COSTLY = 4096  # multiplications to score a row, from which it pays to find rows that look alike
_PROBE = 256  # rows. If no two of so many are alike, few of the rest will be.


class Driver:
    """`ids` are the policy's own for the log's arms. It chooses among those that are `known`."""

    def __init__(self, ids: Sequence[Id], known: NDArray[np.bool_] | None = None) -> None:
        self._ids, self._known = list(ids), known

    def start(self, template: Any, seed: int) -> Any:
        """A policy with the template's settings, to learn this log."""
        raise NotImplementedError

    def chances(self, policy: Any, rows: Rows, draws: bool) -> FloatArray:
        """An array of shape (rows, arms). With `draws`, one draw stands in for a row's chances."""
        raise NotImplementedError

    def learn(self, policy: Any, rows: Rows) -> None:
        raise NotImplementedError

    def replay(self, policy: Any, rows: Rows) -> NDArray[np.bool_]:
        """In which rows it chose the arm that was shown. It learns from those."""
        raise NotImplementedError

    def needs_draws(self, policy: Any, rows: Rows) -> bool:
        """Whether the chances have no closed form. A draw stands in for them without bias."""
        samples = isinstance(getattr(policy, "explore", None), Thompson)
        return samples or bool(rows.slots.any())

    def on_offer(self, rows: Rows) -> NDArray[np.bool_]:
        offered = rows.on_offer(len(self._ids))
        if self._known is None:
            return offered
        both = offered & self._known
        return np.where((both.sum(axis=1) > rows.slots)[:, None], both, offered)


class Encoded(Driver):
    """For a policy that takes arrays. The design's arms begin with the log's."""

    def __init__(
        self, design: Design, ids: Sequence[Id], known: NDArray[np.bool_] | None = None
    ) -> None:
        super().__init__(ids, known)
        self._design = design

    def start(self, template: Any, seed: int) -> Any:
        if has_engine(template):
            return start(template, self._design, seed)
        return seeded_copy(template, seed, keeps_seed=True)

    def needs_draws(self, policy: Any, rows: Rows) -> bool:
        return super().needs_draws(policy, rows) or not provides(policy, "probabilities")

    def chances(self, policy: Any, rows: Rows, draws: bool) -> FloatArray:
        is_native, alike = _is_native(policy, "probabilities"), None
        if not draws and (not is_native or len(self._ids) * policy.n_features**2 > _COSTLY):
            by_user = runs_own_code(policy) or engine_of(policy).per == "user"
            if len(distinct(rows[:_PROBE], by_user)[0]) < _PROBE:
                firsts, alike = distinct(rows, by_user)
                rows = rows[firsts]
        logged = self._logged(rows)

        def ask(i: int) -> FloatArray:
            features, arms, ids = self._offer(policy, logged, i)
            chances, user, slot = np.zeros(len(self._ids)), rows.users[i], rows.slots.item(i)
            if draws:
                shown = show(policy, features, user, ids, slot + 1 if slot else None)
                chances[arms[shown.indices[slot]]] = 1.0
            else:
                found = call(policy.probabilities, features, user=user, arms=ids)
                name = f"{type(policy).__name__}.probabilities"
                chances[arms] = as_chances(name, found, len(arms))
            return chances

        if is_native:
            with lock_of(policy):
                found = ops.chances_in(engine_of(policy), logged, draws, ask)
        else:
            found = np.array(list(map(ask, range(len(rows)))))
        return found if alike is None else found[alike]

    def learn(self, policy: Any, rows: Rows) -> None:
        """A policy's own `update` gets each of the logger's choices as a decision."""
        if not overrides(policy, "update"):
            learn_rows(policy, self._design, rows)
            return
        logged = self._logged(rows)
        for i in range(len(rows)):
            features, arms, ids = self._offer(policy, logged, i)
            given = {"user": rows.users[i], "arms": ids, "propensity": rows.propensities[i]}
            index = int(np.searchsorted(arms, rows.arms[i]))
            policy.update(Decision.of(index, features=features, **given), rows.rewards.item(i))

    def replay(self, policy: Any, rows: Rows) -> NDArray[np.bool_]:
        logged = self._logged(rows)

        def play(i: int) -> bool:
            features, arms, ids = self._offer(policy, logged, i)
            user, slot, reward = rows.users[i], rows.slots.item(i), rows.rewards.item(i)
            indices, _, pending = show(policy, features, user, ids, slot + 1 if slot else None)
            if arms[indices[slot]] != rows.arms[i]:
                return False
            if not isinstance(pending, Slate):
                policy.update(pending[slot], reward)
            elif overrides(policy, "update"):  # It may take no weights, to skip the other slots by.
                decision = Decision.of(indices[slot], features=features, user=user, arms=ids)
                policy.update(decision, reward)
            else:
                policy.update(pending, [reward] * (slot + 1), weight=[0] * slot + [1])
            return True

        if _is_native(policy):
            return ops.replay(engine_of(policy), logged, rows.arms, rows.rewards, play)
        return np.fromiter(map(play, range(len(rows))), np.bool_)

    def _logged(self, rows: Rows) -> ops.LoggedRows:
        design, crossed = self._design, len(self._design.item_labels) - self._design.n_plain
        items = None if design.items is None else design.items[: len(self._ids)]
        contexts, offered = design.context.expand(rows.values, len(rows)), self.on_offer(rows)
        return ops.LoggedRows(contexts, items, crossed, self._ids, offered, rows.users, rows.slots)

    def _offer(self, policy: Any, logged: ops.LoggedRows, i: int) -> tuple[Any, IntArray, Any]:
        """Row i's features, the positions of the arms on offer, and their ids if it takes any."""
        (arms,), ids = logged.on_offer[i].nonzero(), self._ids
        if len(arms) < len(ids):
            ids = [ids[arm] for arm in arms.tolist()]
        takes_ids = runs_own_code(policy) or engine_of(policy).reads_arms
        return self._design.shown(logged.contexts[i], arms), arms, ids if takes_ids else None


def _is_native(policy: Any, *methods: str) -> bool:
    """Whether the kernels alone make its choices."""
    return not (
        runs_own_code(policy) or overrides(policy, *methods) or engine_of(policy).rule.chances
    )


def distinct(rows: Rows, by_user: bool) -> tuple[IntArray, IntArray]:
    """The first of each set of rows that look alike to a policy, and the set of each row."""
    users = rows.users if by_user else [None] * len(rows)
    keys = zip(users, *map(_keys, [rows.offers, *rows.values.values()]), strict=True)
    firsts = map(dict[Any, int]().setdefault, keys, range(len(rows)))
    return np.unique(np.fromiter(firsts, np.int64), return_inverse=True)


def _keys(column: NDArray[Any]) -> Iterator[Any]:
    return iter(column.tolist()) if column.ndim == 1 else map(np.ndarray.tobytes, column)
