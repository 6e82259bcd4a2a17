"""The policies under evaluation, as what they would have done in each row of the log."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dynucb.decisions import Decision, Slate
from dynucb.explorers import Thompson
from dynucb.logs import CHUNK_ROWS, Design, Rows, learn_rows, start
from dynucb.policies import (
    Policy,
    call,
    engine_of,
    has_engine,
    overrides,
    provides,
    runs_own_code,
    seeded_copy,
    show,
)
from dynucb.validation import FloatArray, Id, IntArray, as_chances

_GROWTH = 20  # A learner catches up whenever the rows behind it have grown by one part in this.

#: From rows to the features that a policy is shown in each.
Features: TypeAlias = Callable[[Rows], Iterable[FloatArray]]


class Target:
    def chances(self, part: slice) -> FloatArray:
        """Each arm's chance in these rows, as (rows, arms). Parts come in order, from the first."""
        raise NotImplementedError

    def replay(self, offered: IntArray, report: Callable[[int], None]) -> NDArray[np.bool_] | None:
        """In which of these rows it chose the logged arm, or None if it does not learn."""
        return None


class Stated(Target):
    """A table of chances: one row for all, or a row for each."""

    def __init__(self, table: FloatArray, arms: IntArray, n_rows: int, n_arms: int) -> None:
        self._table, self._arms = np.broadcast_to(table, (n_rows, len(arms))), arms
        self._n_arms = n_arms

    def chances(self, part: slice) -> FloatArray:
        chances = np.zeros((len(self._table[part]), self._n_arms))
        chances[:, self._arms] = self._table[part]
        return chances


class Frozen(Target):
    """A policy that has learned elsewhere, and learns nothing here.

    `arms` maps positions among the log's arms to the policy's own ids.
    """

    def __init__(
        self,
        policy: Policy,
        rows: Rows,
        features_in: Features,
        arms: Mapping[int, Id],
        n_arms: int,
        seed: int,
    ) -> None:
        self._draws = _needs_draws(policy, rows)
        if self._draws:  # The caller's policy keeps its random state.
            policy = seeded_copy(policy, seed)
        self._policy, self._rows, self._features = policy, rows, features_in
        self._arms, self._n_arms = list(arms), n_arms
        self._ids = list(arms.values()) if _takes_ids(policy) else None

    def chances(self, part: slice) -> FloatArray:
        rows = self._rows[part]
        chances = np.zeros((len(rows), self._n_arms))
        chances[:, self._arms] = _ask(
            self._policy, rows, self._features, self._ids, len(self._arms), self._draws
        )
        return chances


class Learner(Target):
    """A new policy. It is scored on each row before it learns from that row."""

    def __init__(self, template: Any, design: Design, rows: Rows, n_arms: int, seed: int) -> None:
        self._template, self._design, self._seed = template, design, seed
        self._rows, self._n_arms = rows, n_arms
        self._policy: Any = None
        self._ids = design.arms[:n_arms] if _takes_ids(template) else None
        self._draws = _needs_draws(template, rows)

    def chances(self, part: slice) -> FloatArray:
        policy = self._policy = self._start() if self._policy is None else self._policy
        found, first = [], part.start
        while first < part.stop:
            rows = self._rows[first : min(part.stop, first + max(10, first // _GROWTH))]
            found.append(_ask(policy, rows, self._features, self._ids, self._n_arms, self._draws))
            self._learn(policy, rows)
            first += len(rows)
        return np.vstack(found)

    def replay(self, offered: IntArray, report: Callable[[int], None]) -> NDArray[np.bool_]:
        """It starts afresh, and learns only from the rows in which it chose the logged arm."""
        self._policy = None  # Free its memory first.
        policy, matched = self._start(), list[bool]()
        for first in range(0, len(offered), CHUNK_ROWS):
            rows = self._rows[offered[first : first + CHUNK_ROWS]]
            columns = rows.users, rows.arms.tolist(), rows.slots.tolist(), rows.rewards.tolist()
            for features, user, arm, slot, reward in zip(
                self._features(rows), *columns, strict=True
            ):
                matched.append(_play(policy, features, user, self._ids, arm, slot, reward))
            report(int(offered[len(matched) - 1]))
        return np.array(matched, bool)

    def _start(self) -> Any:
        if has_engine(self._template):
            return start(self._template, self._design, self._seed)
        return seeded_copy(self._template, self._seed, keeps_seed=True)

    def _learn(self, policy: Any, rows: Rows) -> None:
        """A policy's own `update` gets each of the logger's choices as a decision."""
        if not overrides(policy, "update"):
            learn_rows(policy, self._design, rows)
            return
        for i, features in enumerate(self._features(rows)):
            given = {"user": rows.users[i], "arms": self._ids, "propensity": rows.propensities[i]}
            policy.update(
                Decision.of(rows.arms[i], features=features, **given), rows.rewards.item(i)
            )

    def _features(self, rows: Rows) -> Iterator[FloatArray]:
        return features_of(self._design, rows, slice(self._n_arms))


def features_of(design: Design, rows: Rows, arms: IntArray | slice) -> Iterator[FloatArray]:
    contexts = design.context.expand(rows.values, len(rows))
    return (design.offer(context, arms) for context in contexts)


def _takes_ids(policy: Any) -> bool:
    return runs_own_code(policy) or engine_of(policy).reads_arms


def _needs_draws(policy: Any, rows: Rows) -> bool:
    """Where the chances have no closed form, one draw stands in for them, without bias."""
    samples = has_engine(policy) and isinstance(policy.explore, Thompson)
    return samples or bool(rows.slots.any()) or not provides(policy, "probabilities")


def _ask(
    policy: Any, rows: Rows, features_in: Features, ids: Any, count: int, draws: bool
) -> FloatArray:
    if not draws:
        firsts, alike = _distinct(rows, runs_own_code(policy) or engine_of(policy).per == "user")
        asked = zip(features_in(rows[firsts]), rows.users[firsts], strict=True)
        found = [call(policy.probabilities, x, user=user, arms=ids) for x, user in asked]
        if overrides(policy, "probabilities"):
            name = f"{type(policy).__name__}.probabilities"
            found = [as_chances(name, chances, count) for chances in found]
        return np.array(found)[alike]
    chances, columns = (
        np.zeros((len(rows), count)),
        (features_in(rows), rows.users, rows.slots.tolist()),
    )
    for i, (features, user, slot) in enumerate(zip(*columns, strict=True)):
        chances[i, show(policy, features, user, ids, slot + 1 if slot else None).indices[slot]] = (
            1.0
        )
    return chances


def _distinct(rows: Rows, by_user: bool) -> tuple[IntArray, IntArray]:
    """The first of each set of rows that look alike to a policy, and the set of each row."""
    users = rows.users if by_user else [None] * len(rows)
    keys = zip(users, *(column.tolist() for column in rows.values.values()), strict=True)
    firsts = map(dict[Any, int]().setdefault, keys, range(len(rows)))
    return np.unique(np.fromiter(firsts, np.int64), return_inverse=True)


def _play(
    policy: Any, features: FloatArray, user: Any, ids: Any, arm: int, slot: int, reward: float
) -> bool:
    indices, _, pending = show(policy, features, user, ids, slot + 1 if slot else None)
    if indices[slot] != arm:
        return False
    if not isinstance(pending, Slate):
        policy.update(pending[slot], reward)
    elif overrides(policy, "update"):  # It may take no weights, to skip the other slots by.
        policy.update(Decision.of(arm, features=features, user=user, arms=ids), reward)
    else:
        policy.update(pending, [reward] * (slot + 1), weight=[0] * slot + [1])
    return True
