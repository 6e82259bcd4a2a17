"""A policy whose users are spread over Ray actors."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import ray
from numpy.typing import ArrayLike

from dynucb.decisions._decisions import Decision, Decisions, Prediction, Slate
from dynucb.distributed._fleet import Fleet
from dynucb.distributed._front import SYNC_EVERY, Front, check_shardable
from dynucb.distributed._host import Seed
from dynucb.distributed._owners import emptied, split
from dynucb.distributed._remote import require_ray
from dynucb.distributed._routing import MAX_SHARDS, deal
from dynucb.distributed._totals import SIZE
from dynucb.engine._interrupts import uninterrupted
from dynucb.features._frames import Columns
from dynucb.kernels.explore.state import RECORD_HEADER
from dynucb.policies._dynucb import DynUCB
from dynucb.policies._policy import Policy
from dynucb.validation._arrays import FloatArray, IntArray
from dynucb.validation._ids import Coded, IdLike, IdsLike, as_id, encode
from dynucb.validation._settings import real_number, whole_number


class ShardedPolicy(Front):
    """A policy whose users are spread over Ray actors, for when one process cannot hold them.

    It has the methods of an ordinary policy. Each call is a round trip of a millisecond or more,
    so serve in batches. It is safe to call from many threads, which take turns.

    If an actor dies, the call that finds it brings the shard back from the last `save`, completes,
    warns, and adds to `losses`.

    Parameters
    ----------
    policy : DynUCB, HierarchicalUCB, or LinUCB with ``per="user"``
        New or trained. It is copied, and not changed.
    n_shards : int
    sync_every : int
        Once so many rows have been learned, the shards exchange their totals before the next call.
    ray_options : dict, optional
        Ray's options for each actor, such as ``{"num_cpus": 1, "memory": 8e9}``.

    Examples
    --------
    >>> with ShardedPolicy(DynUCB(1, seed=0), n_shards=1) as policy:
    ...     batch = policy.select_many(catalog=[[0.1], [0.9]], users=["ann", "bo"])
    ...     policy.update(batch, [1.0, 0.0])
    >>> batch.arms, policy.n_updates
    (array([1, 1]), 2)
    """

    def __init__(
        self,
        policy: Policy,
        n_shards: int,
        *,
        sync_every: int = SYNC_EVERY,
        ray_options: Mapping[str, Any] | None = None,
    ) -> None:
        check_shardable(policy)
        n_shards = whole_number("n_shards", n_shards, 1, MAX_SHARDS)
        require_ray()
        with policy._lock:
            seed = Seed(emptied(policy), [[] for _ in range(n_shards)], policy.n_updates)
            for shard, part in split(policy, n_shards):
                seed.parts[shard].append(ray.put(part))
        self._open(seed, n_shards, sync_every, ray_options)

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
            offers = self._blank._read_batch(features, users, arms, catalog)
            table, coded = offers.table, offers.users
            self._blank._check_features(table)
            assert coded is not None
            dealt = list(deal(coded, self.n_shards))
            chosen = fleet.call(
                {
                    shard: ("choose", own, table if features is None else _take(table, rows))
                    for shard, rows, own in dealt
                }
            )
            tickets = np.empty((len(coded.codes), RECORD_HEADER + self.n_features))
            for shard, rows, _ in dealt:
                tickets[rows] = chosen[shard]
            return offers.decisions(tickets)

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

    def _ask(self, method: str, features: Any, user: Any, arms: Any, *k: int) -> Any:
        with self._turn() as fleet:
            table, *_, user, ids, columns = self._blank._pose(features, user, arms)
            self._blank._check_features(table)
            shard = self.shard_of(user)
            answer = fleet.call({shard: ("ask", method, table, *k, user, ids)})[shard]
            if isinstance(answer, Decision | Slate):
                answer._columns = columns
            return answer

    # Learning.

    def update(
        self, decision: Decision | Slate | Decisions, reward: ArrayLike, *, weight: ArrayLike = 1.0
    ) -> None:
        """As `Policy.update`. If any reward is bad, no shard learns."""
        with self._turn() as fleet:
            blank = self._blank
            if isinstance(decision, Decision):
                reward, weight = [real_number("reward", reward)], real_number("weight", weight, 0)
            elif not isinstance(decision, Slate | Decisions):
                blank._update_several(decision, reward, weight)  # This says what is wrong.
            _, users, _, tickets, columns = decision._contents()
            described = f"there are {len(users)} choices"
            paid, weights = blank._outcomes(reward, weight, len(users), described)
            tickets = blank._tickets_of(decision, tickets)
            if None in users:
                blank._refuse_missing("decisions that were made with user=")
            rows = encode("users", users), tickets, paid, weights
            self._teach(fleet, "update", *rows, columns, decision)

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
            table, paid, weights, coded, columns = self._blank._read_rows(
                features, rewards, users, arms, weights
            )
            self._blank._check_rows(table)
            assert coded is not None
            self._teach(fleet, "learn", coded, table, paid, weights, columns)
        return self

    def _teach(
        self,
        fleet: Fleet,
        method: str,
        users: Coded,
        table: FloatArray,
        rewards: FloatArray,
        weights: FloatArray,
        columns: Columns | None,
        pending: Decision | Slate | Decisions | None = None,
    ) -> None:
        arrays = [table, rewards, weights]
        if not weights.all():
            users, arrays = users.only(weights > 0), [array[weights > 0] for array in arrays]
        last = () if pending is None else (isinstance(pending, Slate),)
        requests, counts = {}, {}
        for shard, rows, own in deal(users, self.n_shards):
            requests[shard] = method, own, *(_take(array, rows) for array in arrays), *last
            counts[shard] = len(rows)
        with uninterrupted():
            calls = fleet.send(requests, counts)
            self._blank._columns = self._blank._columns or (columns if requests else None)
            if pending is not None:
                pending._rewarded = True
        fleet.collect(calls, requests, counts)

    def forget(self, user: IdLike) -> None:
        """As `Policy.forget`. No death brings her back, but she is in the last checkpoint."""
        user = as_id("user", user)
        with self._turn() as fleet:
            fleet.amend(("forget", user), lambda: self._blank.forget(user))

    def decay(self, factor: float) -> None:
        """As `Policy.decay`."""
        with self._turn() as fleet:
            emptied(self._blank).decay(factor)
            fleet.amend(("decay", factor), lambda: self._blank.decay(factor))

    # DynUCB's clusters.

    @property
    def cluster_sizes(self) -> IntArray:
        """As `DynUCB.cluster_sizes`, over all shards."""
        self._require_clusters("cluster_sizes")
        with self._turn() as fleet:
            tables = fleet.call_all("totals")
            return np.asarray(np.sum([table[:, SIZE] for table in tables], axis=0), np.int64)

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
                fleet.exchange()
                fleet.is_stale, deaths = True, len(fleet.losses)
                if not sum(fleet.call_all("sweep")) and len(fleet.losses) == deaths:
                    break
            else:
                moving = f"users were still moving after {max_sweeps} sweeps"
                fleet.notes.append(f"{moving}, and stay where they are now")
        return self

    def _require_clusters(self, name: str) -> None:
        if not isinstance(self._blank, DynUCB):
            raise AttributeError(f"only a sharded DynUCB has {name}, and this is {self!r}")


def _take(array: FloatArray, rows: IntArray) -> FloatArray:
    return array if len(rows) == len(array) else array[rows]
