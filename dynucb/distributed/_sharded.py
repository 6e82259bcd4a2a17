"""A policy whose users are spread over Ray actors."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dynucb.decisions import (
    Decision,
    Decisions,
    Interval,
    Prediction,
    Slate,
    choices_of,
    mark_rewarded,
    name_columns,
    pending_from,
)
from dynucb.distributed._fleet import Fleet
from dynucb.distributed._front import SYNC_EVERY, Front, Plan
from dynucb.distributed._recommender import ShardedRecommender
from dynucb.distributed._remote import TIMEOUT
from dynucb.distributed._routing import deal
from dynucb.engine import (
    RECORD_HEADER,
    Feedback,
    Rows,
    check_features,
    check_rows,
    read_feedback,
    read_request,
    read_requests,
    read_rows,
    uninterrupted,
)
from dynucb.features import Columns
from dynucb.policies import Clustering, DynUCB, Policy, Recommender
from dynucb.validation import (
    Coded,
    FloatArray,
    Id,
    IdLike,
    IdsLike,
    IntArray,
    as_id,
    inner_share,
    whole_number,
)


class ShardedPolicy(Front):
    """A policy whose users are spread over Ray actors, for when one process cannot hold them.

    It has the methods of an ordinary policy. Each call is a round trip of a millisecond or more,
    so serve in batches. It is safe to call from many threads, which take turns.

    If an actor dies, the call that needs it brings the shard back from the last `save`, completes,
    warns, and adds to `losses`. While a shard cannot come back, the others go on.

    Parameters
    ----------
    policy : AutoUCB, DynUCB, HierarchicalUCB, or LinUCB with ``per="user"``
        New or trained, and without friends. It is copied, and not changed. For a `Recommender`
        the result is a `ShardedRecommender`.
    n_shards : int
    sync_every : int
        Once so many rows have been learned, the shards exchange what they share before the next
        call.
    ray_options : dict, optional
        Ray's options for each actor, such as ``{"num_cpus": 1, "memory": 8e9}``.
    timeout : float
        The seconds that Ray has to start an actor, and that an actor may go without a sign of
        life. One that is only busy is waited for.

    Examples
    --------
    >>> with ShardedPolicy(DynUCB(1, seed=0), n_shards=1) as policy:
    ...     batch = policy.select_many(catalog=[[0.1], [0.9]], users=["ann", "bo"])
    ...     policy.update(batch, [1.0, 0.0])
    >>> batch.arms, policy.n_updates
    (array([1, 1]), 2)
    """

    def __new__(cls, policy: Any = None, *arguments: Any, **options: Any) -> Any:
        if isinstance(policy, Recommender):
            return ShardedRecommender(policy, *arguments, **options)
        return super().__new__(cls)

    def __init__(
        self,
        policy: Policy,
        n_shards: int,
        *,
        sync_every: int = SYNC_EVERY,
        ray_options: Mapping[str, Any] | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        self._spread(policy, Plan(n_shards, sync_every, ray_options, timeout))

    @classmethod
    def _kind_for(cls, policy: Any) -> type[Front]:
        return ShardedRecommender if isinstance(policy, Recommender) else cls

    @property
    def n_features(self) -> int:
        """The number of features of a candidate."""
        return self._engine.dim

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The columns of the first data frame that was learned from, if any was."""
        return self._engine.columns

    # Choosing.

    def select_many(
        self,
        features: ArrayLike | None = None,
        users: IdsLike | None = None,
        arms: IdsLike | None = None,
        *,
        catalog: ArrayLike | None = None,
    ) -> Decisions:
        """As `Policy.select_many`, with the shards working at the same time."""
        with self._turn() as fleet:
            requests = read_requests(self._engine, features, users, arms, catalog)
            table, coded = requests.features, requests.users
            check_features(self._engine.state, table)
            assert coded is not None
            dealt = list(deal(coded, self.n_shards))
            ids = requests.arms if self._engine.reads_arms else None
            chosen = fleet.call(
                {
                    shard: ("choose", own, table if features is None else _take(table, rows), ids)
                    for shard, rows, own in dealt
                }
            )
            records = np.empty((len(coded.codes), RECORD_HEADER + self.n_features))
            for shard, rows, _ in dealt:
                records[rows] = chosen[shard]
            batch: Decisions = pending_from(requests.choices(records))
            return batch

    def select(self, features: ArrayLike, user: IdLike, arms: IdsLike | None = None) -> Decision:
        """As `Policy.select`."""
        return self._ask("select", features, user, arms)  # type: ignore[no-any-return]

    def rank(self, features: ArrayLike, k: int, user: IdLike, arms: IdsLike | None = None) -> Slate:
        """As `Policy.rank`."""
        return self._ask("rank", features, user, arms, k)  # type: ignore[no-any-return]

    def predict(self, features: ArrayLike, user: IdLike, arms: IdsLike | None = None) -> Prediction:
        """As `Policy.predict`."""
        return self._ask("predict", features, user, arms)  # type: ignore[no-any-return]

    def probabilities(
        self, features: ArrayLike, user: IdLike, arms: IdsLike | None = None
    ) -> FloatArray:
        """As `Policy.probabilities`."""
        return self._ask("probabilities", features, user, arms)  # type: ignore[no-any-return]

    def interval(
        self, features: ArrayLike, user: IdLike, arms: IdsLike | None = None, level: float = 0.95
    ) -> Interval:
        """As `Policy.interval`. The noise is that of the users in her shard."""
        after = (inner_share("level", level),)
        return self._ask("interval", features, user, arms, after=after)  # type: ignore[no-any-return]

    def weights(self, user: IdLike) -> FloatArray:
        """As `Policy.weights`."""
        return self.predict(np.eye(self.n_features), user).mean

    def _ask(
        self,
        method: str,
        features: Any,
        user: Any,
        arms: Any,
        *k: int,
        after: tuple[float, ...] = (),
    ) -> Any:
        with self._turn() as fleet:
            table, _, user, ids, columns = read_request(self._engine, features, user, arms)
            check_features(self._engine.state, table)
            shard = self.shard_of(user)
            answer = fleet.call({shard: ("ask", method, table, *k, user, ids, *after)})[shard]
            if isinstance(answer, Decision | Slate):
                name_columns(answer, columns)
            return answer

    # Learning.

    def update(
        self, decision: Decision | Slate | Decisions, reward: ArrayLike, *, weight: ArrayLike = 1.0
    ) -> None:
        """As `Policy.update`. If any reward is bad, no shard learns."""
        with self._turn() as fleet:
            choices = choices_of(decision)
            feedback = read_feedback(self._engine, choices, reward, weight)
            self._send_rows(fleet, "update", feedback, choices.columns, decision)

    def learn(
        self,
        features: ArrayLike,
        rewards: ArrayLike,
        *,
        users: IdsLike | None = None,
        arms: IdsLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """As `Policy.learn`. If any row is bad, no shard learns."""
        with self._turn() as fleet:
            rows = read_rows(self._engine, features, rewards, users, arms, weights)
            check_rows(self._engine, rows.features)
            self._send_rows(fleet, "learn", rows._replace(columns=None), rows.columns)
        return self

    def _send_rows(
        self,
        fleet: Fleet,
        method: str,
        rows: Rows | Feedback,
        columns: Columns | None,
        pending: Decision | Slate | Decisions | None = None,
    ) -> None:
        rows = rows if rows.weights.all() else _some(rows, np.flatnonzero(rows.weights))
        assert rows.owners is not None
        dealt = list(deal(rows.owners, self.n_shards))
        requests = {shard: (method, _some(rows, some, own)) for shard, some, own in dealt}
        with uninterrupted():
            if rows.items is not None:
                self._engine.model.enrol_items(rows.items.distinct)
            fleet.send(requests, {shard: len(some) for shard, some, _ in dealt})
            self._engine.columns = self._engine.columns or (columns if requests else None)
            if pending is not None:
                mark_rewarded(pending)
        fleet.collect()

    # The items of an `AutoUCB` with effects.

    @property
    def arms(self) -> list[Id]:
        """As `Policy.arms`."""
        with self._lock:
            return list(self._hub.policy.arms)

    def add_arm(self, arm: IdLike) -> None:
        """As `Policy.add_arm`."""
        self._change_arm("add_arm", as_id("arm", arm))

    def remove_arm(self, arm: IdLike) -> None:
        """As `Policy.remove_arm`."""
        self._change_arm("remove_arm", as_id("arm", arm))

    def _change_arm(self, method: str, arm: Id) -> None:
        with self._turn_in_step() as fleet:
            self._amend(fleet, getattr(self._hub.policy, method), method, arm)

    # DynUCB's clusters.

    @property
    def cluster_sizes(self) -> IntArray:
        """As `DynUCB.cluster_sizes`, over all shards."""
        self._require_clusters("cluster_sizes")
        with self._turn() as fleet:
            return Clustering.sizes_in(np.sum(fleet.call_all("totals"), axis=0))

    def cluster_of(self, user: IdLike) -> int:
        """As `DynUCB.cluster_of`."""
        self._require_clusters("cluster_of")
        shard = self.shard_of(user)
        with self._turn() as fleet:
            return int(fleet.call({shard: ("ask", "cluster_of", user)})[shard])

    def recluster(self, *, max_sweeps: int = 300) -> Self:
        """As `DynUCB.recluster`, with a sync after each sweep."""
        self._require_clusters("recluster")
        max_sweeps = whole_number("max_sweeps", max_sweeps)
        with self._turn(syncs=False) as fleet:
            for _ in range(max_sweeps):
                self._hub.exchange(fleet, waits=True)
                fleet.is_stale, deaths = True, len(fleet.losses)
                if not sum(fleet.call_all("sweep")) and len(fleet.losses) == deaths:
                    break
            else:
                moving = f"users were still moving after {max_sweeps} sweeps"
                fleet.notes.append(f"{moving}, and stay where they are now")
        return self

    def _require_clusters(self, name: str) -> None:
        if not isinstance(self._hub.policy, DynUCB):
            raise AttributeError(f"only a sharded DynUCB has {name}, and this is {self!r}")


def _take(array: FloatArray, rows: IntArray) -> FloatArray:
    return array if len(rows) == len(array) else array[rows]


def _some(rows: Any, positions: IntArray, users: Coded | None = None) -> Any:
    """Some `Rows`, or some of a `Feedback`. Their users may be known already."""

    def part(name: str, column: Any) -> Any:
        if isinstance(column, Coded):
            return users if users and name == "owners" else column.only(positions)
        return _take(column, positions) if isinstance(column, np.ndarray) else column

    return rows._make(part(name, column) for name, column in rows._asdict().items())
