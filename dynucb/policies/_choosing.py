"""The methods that score and choose. None of them learns."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from dynucb._arrays import FloatArray, IntArray
from dynucb._checks import whole_number
from dynucb._decisions import Decision, Decisions, Prediction, Slate, decide
from dynucb._frames import Columns, read_features
from dynucb._ids import Coded, Id, IdLike, IdsLike, as_id, as_ids, encode
from dynucb._memory import address_of
from dynucb.kernels.drivers import batches, serving
from dynucb.kernels.explore.state import INDEX, TICKET_HEADER
from dynucb.policies._foundation import Foundation

_FLOAT64 = np.dtype(np.float64)
_NO_CANDIDATES = "there are no candidates to choose from"

#: An offer's features and its user's slot, then the checked user, arms and feature names.
Posed = tuple[FloatArray, int, Id | None, Sequence[Id] | None, Columns | None]


class Choosing(Foundation):
    def select(
        self, features: ArrayLike, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> Decision:
        """Choose one candidate. Exact ties break at random.

        Parameters
        ----------
        features : array of shape (n, d)
            A row per candidate. A per-arm policy also takes one context, (d,), for all arms.
        user : int or str, optional
            Whom the choice is for. Policies that learn by user need it.
        arms : sequence of ids, optional
            The candidates' ids. For a per-arm policy these are the eligible arms: by default all
            known ones, and a new id starts from the prior.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> LinUCB(2).select([[0.1, 0.0], [0.0, 0.9]], arms=["news", "sport"]).arm
        'sport'
        """
        try:
            self._lock.acquire()  # Half the cost of `with`.
            state = self._state
            table, slot, user, ids, columns = self._pose(features, user, arms)
            select = state.select or state.load_select()
            index = select(state.address, table, slot)
            if index < 0:
                index = self._ask(select, table, slot)
            ticket = state.ticket.tobytes()
        finally:
            try:  # noqa: SIM105, since this costs nothing
                self._lock.release()
            except RuntimeError:  # Ctrl-C came while it was waiting for the lock.
                pass
        return decide(index if ids is None else ids[index], index, user, ticket, columns)

    def rank(
        self, features: ArrayLike, k: int, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> Slate:
        """Fill `k` slots in order, without repeats, or as many as there are candidates.

        Each slot explores on its own. The other arguments are those of `select`.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> LinUCB(1).rank([[0.1], [0.9], [0.5]], 2).arms
        [1, 2]
        """
        k = whole_number("k", k)
        with self._lock:
            table, slot, user, ids, columns = self._pose(features, user, arms)
            k = min(k, len(table if ids is None else ids))
            tickets = np.empty((k, TICKET_HEADER + self._n_features))
            self._ask(self._state.scoring(serving.rank), table, slot, address_of(tickets), k)
        indices = tickets[:, INDEX].astype(np.int64).tolist()
        chosen = indices if ids is None else [ids[i] for i in indices]
        return Slate([user] * len(chosen), chosen, tickets, columns)

    def predict(
        self, features: ArrayLike, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> Prediction:
        """Each candidate's mean, width and score. The arguments are those of `select`.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> LinUCB(1).learn([[1.0]], [1.0], weights=[3.0]).predict([[1.0]])
        Prediction(mean=array([0.75]), width=array([0.5]), score=array([1.25]))
        """
        with self._lock:
            state, (table, slot, *_) = self._state, self._pose(features, user, arms)
            self._ask(state.scoring(serving.predict), table, slot)
            names, count = ("means", "widths", "scores"), state.offer.count
            return Prediction(*(state.outputs[name][:count].copy() for name in names))

    def probabilities(
        self, features: ArrayLike, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> FloatArray:
        """Each candidate's chance of being chosen by `select` with these arguments.

        Under `Thompson` it is an estimate, from `propensity_samples` draws or else 10,000.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> LinUCB(1).probabilities([[1.0], [0.5], [-1.0]])
        array([0.5, 0. , 0.5])
        """
        with self._lock:
            table, slot, _, ids, _ = self._pose(features, user, arms)
            chances = np.zeros(len(table if ids is None else ids))
            self._ask(self._state.scoring(serving.probabilities), table, slot, address_of(chances))
            return chances

    def select_many(
        self,
        features: ArrayLike | None = None,
        users: IdsLike | None = None,
        arms: IdsLike | None = None,
        *,
        catalog: ArrayLike | None = None,
    ) -> Decisions:
        """Make B choices, the same as B calls of `select` would.

        Parameters
        ----------
        features : array of shape (B, n, d)
            Or (B, d) contexts, for a per-arm policy.
        users : sequence of B ids, optional
        arms : sequence of n ids, optional
            The candidates' ids, the same for the whole batch.
        catalog : array of shape (n, d), optional
            In place of `features`: one table that is offered to each of `users`.

        Examples
        --------
        >>> from dynucb import DynUCB
        >>> DynUCB(1).select_many(catalog=[[0.1], [0.9]], users=["ann", "bo"]).arms
        array([1, 1])
        """
        with self._lock:
            _table, columns, coded, ids, batch = self._read_batch(features, users, arms, catalog)
            tickets = self._choose_batch(batch, coded, ids)
        return decisions_of(tickets, coded, ids, columns)

    def _read_batch(
        self, features: Any, users: Any, arms: Any, catalog: Any
    ) -> tuple[FloatArray, Columns | None, Coded | None, Sequence[Id] | None, batches.Batch]:
        """Check the arguments of `select_many`. The batch points into the table, so keep both."""
        if (features is None) == (catalog is None):
            raise TypeError("pass either features or catalog=, and not both")
        coded = None if users is None else encode("users", users)
        table, columns = read_features(catalog if features is None else features, self._columns)
        batch = self._shape_batch(
            table, features is None, None if coded is None else len(coded.codes)
        )
        self._check_features(table)
        ids = self._eligible(arms, batch.count if batch.candidate_stride else None)
        if self._per == "user" and coded is None:
            self._refuse_missing("users=")
        return table, columns, coded, ids, batch

    def _choose_batch(
        self, batch: batches.Batch, coded: Coded | None, ids: Sequence[Id] | None
    ) -> FloatArray:
        """The tickets for a batch whose features have been checked."""
        batch.count = batch.n_items = batch.count if ids is None else len(ids)
        self._state.make_room_for(batch.count)
        slots: IntArray = np.full(batch.size, -1 if self._per == "arm" else 0)
        if self._per == "user" and coded is not None:
            slots = np.array(list(map(self._slot_of, coded.distinct)), np.int64)[coded.codes]
        tickets = np.empty((batch.size, TICKET_HEADER + self._n_features))
        batch.users, batch.tickets = address_of(slots), address_of(tickets)
        if self._per == "arm" and ids:
            batch.arms = self._arm_slots(ids)
        self._run(self._state.scoring(batches.select_many), batch)
        return tickets

    def _shape_batch(
        self, table: FloatArray, is_catalog: bool, n_users: int | None
    ) -> batches.Batch:
        """How kernels step through the table. The count is 0 for contexts, which do not tell it."""
        batch, dim = batches.Batch(k=1, features=address_of(table)), self._n_features
        if is_catalog:
            if table.ndim != 2 or n_users is None:
                raise ValueError(
                    "catalog= must have shape (candidates, features), and needs users="
                )
            batch.size, batch.count, batch.candidate_stride = n_users, len(table), dim
        elif table.ndim == 3:
            batch.size, batch.count = table.shape[:2]
            batch.offer_stride, batch.candidate_stride = batch.count * dim, dim
        elif table.ndim == 2 and self._per == "arm":
            batch.size, batch.offer_stride = len(table), dim
        else:
            raise ValueError(
                f"features has shape {table.shape}, but it must be (batch, candidates, features). "
                "One table for all users goes in catalog=."
            )
        if n_users not in (None, batch.size):
            raise ValueError(f"users has {n_users} ids, but features has shape {table.shape}")
        return batch

    def _pose(self, features: Any, user: Any, arms: Any) -> Posed:
        """Bring one offer into the form that kernels take. They check its numbers themselves."""
        columns = None
        if not (type(features) is ndarray and features.dtype is _FLOAT64 and features.flags.carray):
            features, columns = read_features(features, self._columns)
        if type(user) is not int and type(user) is not str and user is not None:
            user = as_id("user", user)

        per, slot = self._per, 0
        if per == "user":
            slot = self._owners.find(user)
            if slot < 0:
                slot = self._refuse_missing("user=") if user is None else self._stranger(user)
        elif per == "arm" and features.ndim == 1:
            features = features[None]
        if features.ndim != 2:
            raise ValueError(
                f"features has shape {features.shape}, but it needs a row for each candidate: "
                f"(candidates, {self._n_features})"
            )
        if per == "arm":
            offer, rows = self._state.offer, len(features)
            arms = self._eligible(arms, None if rows == 1 else rows)
            offer.arms, offer.count = self._arm_slots(arms), len(arms)
        elif arms is not None:
            arms = self._eligible(arms, len(features))
        return features, slot, user, arms, columns

    def _eligible(self, arms: IdsLike | None, rows: int | None) -> Sequence[Id] | None:
        """The candidates' ids, if they have any. `rows` is None where all share one context."""
        ids = None if arms is None else as_ids("arms", arms)
        if rows == 0 or ids == []:
            raise ValueError(_NO_CANDIDATES)
        if ids is None:
            return self._lineup.default_for(rows) if self._per == "arm" else None
        if rows is not None and len(ids) != rows:
            raise ValueError(f"arms has {len(ids)} ids, but features has {rows} candidates")
        return ids

    def _arm_slots(self, ids: Sequence[Id]) -> Any:
        """Make room to offer these arms, and return the address of their slots."""
        state = self._state
        state.make_room_for(len(ids))
        if self._lineup.is_default(ids):
            return self._lineup.known.address
        state.arm_slots[: len(ids)] = list(map(self._owners.find, ids))
        return state.arm_slots_address

    def _ask(self, driver: Callable[..., int], table: FloatArray, *arguments: int) -> int:
        """Call a serving driver, and put its refusal into words."""
        status = driver(self._state.address, table, *arguments)
        if status < 0:
            self._check_features(table)  # This raises, or lifts the limit on their size.
            if not len(table):
                raise ValueError(_NO_CANDIDATES)
            self._state.make_room_for(len(table))
            status = driver(self._state.address, table, *arguments)
        if status < 0:
            raise ValueError("a score overflowed. Scale the features and rewards to about 1.")
        return status


def decisions_of(
    tickets: FloatArray, users: Coded | None, ids: Sequence[Id] | None, columns: Columns | None
) -> Decisions:
    indices = tickets[:, INDEX].astype(np.int64).tolist()
    named = (
        [None] * len(indices)
        if users is None
        else [users.distinct[c] for c in users.codes.tolist()]
    )
    return Decisions(named, indices if ids is None else [ids[i] for i in indices], tickets, columns)
