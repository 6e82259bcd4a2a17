"""The methods that learn rows."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dynucb.decisions._decisions import Decision, Decisions, Slate, decide
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._memory import address_of
from dynucb.engine._threads import spread, thread_count
from dynucb.features._frames import Columns, column_order, read_features
from dynucb.kernels.drivers import learning
from dynucb.kernels.drivers.checking import NO_ROOM, check_range
from dynucb.kernels.explore.state import RECORD_HEADER, REMOVALS
from dynucb.kernels.jit.pointers import WORD
from dynucb.kernels.linalg.tiles import CACHED
from dynucb.kernels.state.policy import LARGEST
from dynucb.notices._warnings import warn
from dynucb.policies._bulk import Sorted, many_rows
from dynucb.policies._foundation import Foundation
from dynucb.validation._arrays import FloatArray, as_floats, check_values
from dynucb.validation._ids import Coded, Id, IdsLike, as_id, encode
from dynucb.validation._settings import real_number

_NOTHING_LEARNED = "; no rows were learned"


class Learning(Foundation):
    _learns_apart = False  # whether a row changes nothing but its owner's model
    _is_linear = False  # whether that model then follows from the sums of her rows alone

    def update(
        self, decision: Decision | Slate | Decisions, reward: ArrayLike, *, weight: ArrayLike = 1.0
    ) -> None:
        """Learn from a decision and its reward, at once or any time later.

        Parameters
        ----------
        decision : Decision, Slate or Decisions
            Each such object can be rewarded once.
        reward : float, or a float for each slot or decision
        weight : float, or a float for each slot or decision
            How many observations this counts as. 0 skips a slot that nobody saw.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> policy = LinUCB(1)
        >>> policy.update(policy.select([[1.0]]), reward=1.0)
        >>> policy.update(policy.rank([[1.0], [0.5]], 2), [1.0, 0.0], weight=[1, 0])
        >>> policy.n_updates
        2
        """
        state = self._state
        update = state.update
        if update(self._lock, decision, reward, weight):
            with self._lock:
                if isinstance(decision, Decision):
                    self._update_carefully(decision, reward, weight)
                else:
                    self._update_several(decision, reward, weight)

    def learn(
        self,
        features: ArrayLike,
        rewards: ArrayLike,
        *,
        users: IdsLike | None = None,
        arms: IdsLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Learn from logged rows, as if one by one. If any row is bad, none is learned.

        Parameters
        ----------
        features : array or data frame of shape (rows, d)
            What was shown. Columns that are learned by name are aligned by name afterwards.
        rewards : array of shape (rows,)
        users, arms : sequence of ids, optional
            An id for each row. A policy needs those that it learns by.
        weights : array of shape (rows,), optional
            How many observations each row counts as.

        Returns
        -------
        The policy.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> policy = LinUCB(1, per="arm").learn([[1], [1]], [-4, 250], arms=["p", "q"])
        >>> policy.predict([1]).mean
        array([ -2., 125.])
        """
        with self._lock:
            table, paid, weights, owners, columns = self._read_rows(
                features, rewards, users, arms, weights
            )
            self._learn_rows(table, paid, weights, owners, is_checked=False)
            if columns and weights.any():
                self._columns = columns
        return self

    def _read_rows(
        self, features: Any, rewards: Any, users: Any, arms: Any, weights: Any
    ) -> tuple[FloatArray, FloatArray, FloatArray, Coded | None, Columns | None]:
        """Check the arguments of `learn`, but for the numbers in the features."""
        given = {"user": users, "arm": arms}
        ids = {
            per: encode(f"{per}s", column) for per, column in given.items() if column is not None
        }
        table, columns = read_features(features, self._columns)
        if table.shape == (0,):
            table = table.reshape(0, self._n_features)
        if table.ndim != 2:
            raise ValueError(
                f"features has shape {table.shape}, but it needs a row for each reward: "
                f"(rows, {self._n_features})"
            )
        described = f"features has shape {table.shape}"
        paid, weights = self._outcomes(
            rewards, 1.0 if weights is None else weights, len(table), described
        )
        for per, coded in ids.items():
            if len(coded.codes) != len(table):
                raise ValueError(f"{per}s has {len(coded.codes)} ids, but {described}")
        if self._per is not None and self._per not in ids:
            self._refuse_missing(f"{self._per}s=")
        self._check_width(table)
        return table, paid, weights, ids.get(self._per or ""), columns

    def _check_rows(self, table: FloatArray) -> None:
        if not self._is_surely_usual(table):
            self._check_features(table, _NOTHING_LEARNED)

    def _is_surely_usual(self, table: FloatArray) -> bool:
        """Whether a large table passes `_check_features` in silence, found in a single pass."""
        if table.size < CACHED:
            return False
        start, limit, check = address_of(table), self._state.struct.limit, check_range.compiled
        threads = range(min(thread_count(self._n_jobs), table.size // (16 * CACHED) + 1))
        return not spread(
            lambda _, first, stop: check(start + WORD * first, stop - first, limit),
            threads,
            table.size,
        )

    def _update_carefully(self, decision: Decision, reward: Any, weight: Any) -> None:
        """`update`, for one decision and any input."""
        state, plain, ticket = self._state, decision, decision._ticket
        reward = real_number("reward", reward, *self._reward_range)
        weight = real_number("weight", weight, 0)
        size = WORD * (RECORD_HEADER + self._n_features)
        is_plain = type(decision) is Decision and decision._columns is None
        if decision._rewarded or not is_plain or len(ticket) != size:
            ticket = self._tickets_of(decision, np.frombuffer(ticket)[None]).tobytes()
            plain = decide(0, 0, None, ticket, None)
        slot, update = 0, state.load_update(self._owners.shards)
        if self._per is not None:
            name = decision.user if self._per == "user" else decision.arm
            slot = self._owners.find(name)  # type: ignore[arg-type]
            if slot < 0:
                slot = self._newcomer(name, ticket, weight)
        if slot >= 0 and weight:
            while update(None, plain, reward, weight, slot) == NO_ROOM:
                self._make_room(1)
            self._columns = self._columns or decision._columns
        decision._rewarded = True

    def _update_several(self, choices: object, rewards: ArrayLike, weight: ArrayLike) -> None:
        if not isinstance(choices, Slate | Decisions):
            raise TypeError(
                f"update takes what select, rank or select_many returned, not {choices!r:.80}. "
                "To learn from logged rows, call learn."
            )
        paid, weights = self._outcomes(
            rewards, weight, len(choices), f"there are {len(choices)} choices"
        )
        tickets = self._tickets_of(choices, choices._tickets)
        names: Sequence[Any] = choices._users if self._per == "user" else choices._arms
        if self._per == "user" and None in names:
            self._refuse_missing("decisions that were made with user=")
        if self._per == "arm":
            weights = weights * self._still_offered(names, tickets[:, REMOVALS], weights > 0)
        coded = None if self._per is None else encode(f"{self._per}s", names)
        self._learn_rows(tickets[:, RECORD_HEADER:], paid, weights, coded)
        seen = weights > 0
        if seen.any():
            self._columns = self._columns or choices._columns
            slate = isinstance(choices, Slate)  # Its slots share one draw of epsilon.
            self._credit(tickets[seen], paid[seen].mean(keepdims=True) if slate else paid[seen])
        choices._rewarded = True

    def _tickets_of(self, pending: Decision | Slate | Decisions, tickets: FloatArray) -> FloatArray:
        """Check that the tickets can be learned from, and align their features by name."""
        if pending._rewarded:
            raise ValueError(f"this {type(pending).__name__} has already been rewarded")
        if len(tickets) and tickets.shape[1] != RECORD_HEADER + self._n_features:
            raise ValueError(
                f"this {type(pending).__name__} has {tickets.shape[1] - RECORD_HEADER} features, "
                f"but this policy was made with n_features={self._n_features}"
            )
        order = pending._columns and self._columns and column_order(pending._columns, self._columns)
        if order and len(tickets):
            return np.hstack([tickets[:, :RECORD_HEADER], tickets[:, RECORD_HEADER:][:, order]])
        return tickets

    def _newcomer(self, name: Id | None, ticket: bytes, weight: float) -> int:
        """The slot for a decision's unknown owner, or -1 if there is nothing to learn."""
        if name is None:
            self._refuse_missing("a decision that was made with user=")
        if type(name) is not int and type(name) is not str:
            name = as_id(str(self._per), name)
        if not weight:
            return -1
        if name in self._lineup.removed:
            removals = np.frombuffer(ticket)[[REMOVALS]]
            if not self._still_offered([name], removals, np.array([True]))[0]:
                return -1
        (slot,) = self._admit([name])
        self._bind(name, slot)
        return slot

    def _still_offered(
        self, arms: Sequence[Id], removals: FloatArray, seen: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """Which choices' arms have not been removed since. Warn of those that were seen."""
        late = np.array(list(map(self._lineup.is_late, arms, removals.tolist())), bool) & seen
        if late.any():
            names = list(dict.fromkeys(arms[i] for i in np.flatnonzero(late).tolist()))
            warn(f"dropped {late.sum()} late reward(s) for the removed arm(s) {names!r:.200}")
        return np.asarray(~late)

    def _learn_rows(
        self,
        table: FloatArray,
        rewards: FloatArray,
        weights: FloatArray,
        owners: Coded | None,
        is_checked: bool = True,
    ) -> None:
        """Learn rows. If `table` has been checked, only its rows need to be contiguous."""
        least = float((weights if weights.strides[0] else weights[:1]).min(initial=LARGEST))
        in_bulk = self._learns_apart and len(table) >= many_rows(self._n_features)
        if not (is_checked or (in_bulk and least > 0)):  # Otherwise the sums may spare this pass.
            self._check_rows(table)
            is_checked = True
        if least == 0:
            kept = weights > 0
            table, rewards, weights = table[kept], rewards[kept], weights[kept]
            owners = owners and owners.only(kept)
        if not len(table):
            return
        state, names = self._state, owners.distinct if owners else [0]
        counts = np.bincount(owners.codes) if owners else np.array([len(table)])
        state.reserve_models(self._find_all(names), counts)
        log = learning.Log(size=len(table), features=address_of(table), rewards=address_of(rewards))
        log.stride = table.strides[0] // table.itemsize
        log.weights, log.weight_stride = address_of(weights), weights.strides[0] // weights.itemsize
        if in_bulk:
            groups = Sorted(
                state, log, owners and owners.codes, counts, self._is_linear, self._n_jobs
            )
            if not (groups.add_up(least) or is_checked):
                self._check_rows(table)
            with uninterrupted():
                groups.teach(np.array(self._enrol(names), np.int64))
            return
        driver = state.learning(learning.learn)
        with uninterrupted():
            slots = np.array(self._enrol(names), np.int64)
            slots = slots[owners.codes] if owners else slots.repeat(len(table))
            log.slots = address_of(slots)
            self._run(driver, log)

    def _credit(self, tickets: FloatArray, rewards: FloatArray) -> None:
        if self._state.exploration.learns:
            learning.credit(
                self._state.address, address_of(tickets), len(rewards), address_of(rewards)
            )

    def _outcomes(
        self, rewards: ArrayLike, weights: ArrayLike, rows: int, described: str
    ) -> tuple[FloatArray, FloatArray]:
        """A checked reward and weight for each of the rows."""
        paid, counts = as_floats("rewards", rewards), as_floats("weights", weights)
        each = np.broadcast_to(counts, rows) if counts.ndim == 0 else counts
        for name, column in ("rewards", paid), ("weights", each):
            if column.shape != (rows,):
                raise ValueError(f"{name} has shape {column.shape}, but {described}")
        self._check_rewards(paid, _NOTHING_LEARNED)
        check_values("weights", counts, 0.0, outcome=_NOTHING_LEARNED)
        return paid, each
