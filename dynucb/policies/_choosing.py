"""The methods that score one offer, and choose from it. None of them learns."""

import numpy as np
from numpy.typing import ArrayLike

from dynucb.decisions._decisions import Decision, Prediction, Slate, decide
from dynucb.engine._memory import address_of
from dynucb.engine._threads import spread
from dynucb.explorers._explorers import Thompson
from dynucb.kernels.drivers import serving
from dynucb.kernels.explore.state import INDEX, RECORD_HEADER
from dynucb.kernels.linalg.layout import TILE
from dynucb.policies._posing import Posed, Posing
from dynucb.policies._state import State
from dynucb.policies._workers import Worker, hire
from dynucb.validation._arrays import FloatArray
from dynucb.validation._ids import IdLike, IdsLike
from dynucb.validation._settings import whole_number


class Choosing(Posing):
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
        state = self._state
        select = state.select  # Called as a method, it would be looked up more slowly.
        decision = select(self._lock, features, user, arms)
        if decision is None:
            with self._lock:
                return self._select_carefully(self._pose(features, user, arms))
        return decision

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
            posed = self._pose(features, user, arms)
            tickets = self._fill_slate(posed, min(k, posed.count))
        indices = tickets[:, INDEX].astype(np.int64).tolist()
        chosen = indices if posed.ids is None else [posed.ids[i] for i in indices]
        return Slate([posed.user] * len(chosen), chosen, tickets, posed.columns)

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
            posed = self._pose(features, user, arms)
            self._score(posed, 0)
            names, outputs = ("means", "widths", "scores"), self._state.shelf.outputs
            return Prediction(*(outputs[name][: posed.count].copy() for name in names))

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
            posed = self._pose(features, user, arms)
            self._score(posed, 0)
            chances = np.zeros(posed.count)
            serving.probabilities(self._state.address, *posed[:3], address_of(chances))
            return chances

    def _select_carefully(self, posed: Posed) -> Decision:
        """`select`, for what its kernel refused: input to convert, a large offer or a fault."""
        select = self._state.load_select(self._owners.shards, self._lineup.settled)
        lineup, user = [posed.ids, posed.arm_list], posed.user
        if decision := select(None, posed.table, user, None, posed.slot, lineup):
            decision._columns = posed.columns
            return decision
        (ticket,) = self._fill_slate(posed, 1)
        index = int(ticket[INDEX])
        arm = index if posed.ids is None else posed.ids[index]
        return decide(arm, index, user, ticket.tobytes(), posed.columns)

    def _fill_slate(self, posed: Posed, k: int) -> FloatArray:
        rank, tickets = serving.rank.compiled, np.empty((k, RECORD_HEADER + self._n_features))
        self._score(posed, k)
        rank(self._state.address, *posed[:3], address_of(tickets), k)
        return tickets

    def _score(self, posed: Posed, k: int) -> None:
        """Leave on the shelf what a choice of k candidates goes by, or if k is 0 every score."""
        state = self._state
        score_part, before = state.scoring(serving.score_part), state.random.state
        draws_in_turn = k and self._per == "arm" and isinstance(self.explore, Thompson)

        def on_part(worker: State | Worker, first: int, stop: int) -> int:
            worker.random.state = before
            status = score_part(worker.address, *posed[:3], k, first, stop)
            state.random.state = worker.random.state  # Every part makes the same draws.
            return status

        def attempt() -> int:
            workers = hire(state, None if draws_in_turn else self._n_jobs, posed.count)
            return spread(on_part, workers, posed.count, TILE)

        self._insist(attempt, posed.table)
