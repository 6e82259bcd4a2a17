"""A recommender whose users are spread over Ray actors."""

from collections.abc import Iterable, Mapping, Sequence, Set
from numbers import Real
from typing import Any, NoReturn, Self

import numpy as np
import ray
from numpy.typing import ArrayLike

from dynucb.decisions import Decision, Prediction, Slate, from_parts, mark_rewarded
from dynucb.distributed._fleet import Fleet
from dynucb.distributed._front import SYNC_EVERY, Front, Plan
from dynucb.distributed._remote import TIMEOUT
from dynucb.distributed._routing import deal, groups, shards_of
from dynucb.engine import ANONYMOUS, SlateRows, uninterrupted
from dynucb.policies import (
    Recommender,
    Visits,
    add_read_items,
    name_of,
    read_items,
    read_logged,
    read_rewards,
    read_visit,
    read_visits,
    warn_of_items,
)
from dynucb.validation import FloatArray, Id, IdLike, IdsLike, as_distinct_ids, as_ids


class ShardedRecommender(Front):
    """A `Recommender` whose users are spread over Ray actors. Each holds the whole catalogue.

    It is made, saved and brought back as a `ShardedPolicy` is, and takes the same arguments. Each
    call is a round trip, so call `recommend_many`, and pass all its slates to one `update`.

    Examples
    --------
    >>> with ShardedRecommender(Recommender(seed=0), n_shards=1) as rec:
    ...     rec.add_items(["m1", "m2"], {"genre": ["Drama", "Comedy"]})
    ...     slates = rec.recommend_many(["ann", "bo"], k=2)
    ...     rec.update(slates, [[item == "m2" for item in slate.arms] for slate in slates])
    ...     rec.recommend("ann", k=1).arms
    ['m2']
    """

    def __init__(
        self,
        policy: Recommender,
        n_shards: int,
        *,
        sync_every: int = SYNC_EVERY,
        ray_options: Mapping[str, Any] | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        self._kind_for(policy)
        self._spread(policy, Plan(n_shards, sync_every, ray_options, timeout))

    @classmethod
    def _kind_for(cls, policy: Any) -> type[Front]:
        if not isinstance(policy, Recommender):
            raise TypeError(
                "a ShardedRecommender holds a Recommender. For others use ShardedPolicy."
            )
        return cls

    def shard_of(self, user: IdLike | None) -> int:
        """The shard that holds a user. Visitors without an id are all on one."""
        return super().shard_of(name_of(user))

    # The catalogue.

    def add_items(self, ids: IdsLike, features: Any = None) -> None:
        """As `Recommender.add_items`. No death undoes it."""
        items, hub = read_items(ids, features), self._hub
        with self._turn_in_step() as fleet:
            old: Any = self._engine
            warn_of_items(old, *items[:2])
            basis, catalog = old.model.catalog.projection.basis, old.model.catalog
            with uninterrupted():
                add_read_items(hub.policy, items, hub.n_users)
                if self._engine is old:
                    fleet.broadcast("add_items", ray.put(items))
                else:
                    matrix = hub.project(catalog.history.get(basis, np.eye(old.dim)))
                    fleet.broadcast("project", ray.put(hub.policy), matrix)
            fleet.collect(needs_all=False)

    def remove_items(self, ids: IdsLike) -> None:
        """As `Recommender.remove_items`. No death undoes it."""
        names = as_distinct_ids("ids", ids)
        with self._turn_in_step() as fleet:
            self._amend(fleet, self._hub.policy.remove_items, "remove_items", names)

    @property
    def items(self) -> list[Id]:
        """As `Recommender.items`."""
        with self._lock:
            return list(self._hub.policy.items)

    @property
    def attention(self) -> FloatArray:
        """As `Recommender.attention`, at the last sync."""
        with self._turn():
            return np.asarray(self._hub.policy.attention)

    def add_friends(self, pairs: Iterable[Any]) -> NoReturn:
        """Refuse them."""
        raise ValueError(
            "a sharded recommender cannot have friends, since they would be on different shards. "
            "Serve it from one process, with to_policy."
        )

    # Choosing.

    def recommend(
        self,
        user: IdLike | None = None,
        k: int = 10,
        *,
        context: Any = None,
        among: IdsLike | None = None,
        exclude: IdsLike | None = None,
        where: Mapping[Any, Any] | None = None,
    ) -> Slate:
        """As `Recommender.recommend`."""
        with self._turn() as fleet:
            visit = read_visit(self._engine, user, k, context, among, exclude, where)
            return self._serve(fleet, visit)[0]

    def recommend_many(
        self,
        users: IdsLike,
        k: int = 10,
        *,
        contexts: Any = None,
        among: IdsLike | None = None,
        exclude: Iterable[Any] | None = None,
        where: Mapping[Any, Any] | None = None,
    ) -> list[Slate]:
        """As `Recommender.recommend_many`, with the shards working at the same time."""
        with self._turn() as fleet:
            visits = read_visits(self._engine, users, k, contexts, among, exclude, where)
            return self._serve(fleet, visits)

    def _serve(self, fleet: Fleet, visits: Visits) -> list[Slate]:
        users = [user for user, *_ in visits.each]
        places = {i: own.tolist() for i, own in groups(shards_of(users, self.n_shards))}
        requests = {
            i: ("recommend", visits._replace(each=[visits.each[t] for t in own]))
            for i, own in places.items()
        }
        slates: list[Any] = [None] * len(users)
        for i, served in fleet.call(requests).items():
            for t, (arms, _, records) in zip(places[i], served, strict=True):
                user = None if users[t] == ANONYMOUS else users[t]
                slates[t] = from_parts(user, arms, None, records)
        return slates

    def predict(
        self, user: IdLike | None = None, *, among: IdsLike, context: Any = None
    ) -> Prediction:
        """As `Recommender.predict`."""
        found: Prediction = self._ask(user, "predict", user, as_ids("among", among), context)
        return found

    def explain(self, user: IdLike | None, item: IdLike, context: Any = None) -> dict[str, float]:
        """As `Recommender.explain`."""
        return dict(self._ask(user, "ask", "explain", user, item, context))

    def _ask(self, user: IdLike | None, *request: Any) -> Any:
        shard = self.shard_of(user)
        with self._turn() as fleet:
            return fleet.call({shard: request})[shard]

    # Learning.

    def update(
        self,
        slate: Slate | Decision | Sequence[Slate | Decision],
        reward: Any,
        *,
        weight: Any = 1.0,
    ) -> None:
        """As `Recommender.update`. It also takes a list of slates, with rewards for each.

        `weight` is then one number, or has weights for each. If any is bad, no shard learns.
        """
        slates, rewards, weights = _each_slate(slate, reward, weight)
        with self._turn() as fleet:
            read = map(read_rewards, [self._engine] * len(slates), slates, rewards, weights)
            paid = [each for each in read if each]
            learns, requests, counts = self._engine.state.exploration.learns, {}, {}
            users = [each.rows.users.distinct[0] for each in paid]
            for shard, own in groups(shards_of(users, self.n_shards)):
                rows = SlateRows.join([paid[t].rows for t in own.tolist()])
                credits = [paid[t][1:] for t in own.tolist()] if learns else []
                requests[shard] = "learn_slots", _seen(rows), credits
                counts[shard] = int(np.count_nonzero(rows.weights))
            with uninterrupted():
                fleet.send(requests, counts)
                for each in slates:
                    mark_rewarded(each)
            fleet.collect()

    def learn(
        self,
        users: IdsLike | None,
        items: IdsLike,
        rewards: ArrayLike,
        *,
        contexts: Any = None,
        positions: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """As `Recommender.learn`. If any row is bad, no shard learns."""
        with self._turn() as fleet:
            logged = users, items, rewards, contexts, positions, weights
            rows = _seen(read_logged(self._engine, *logged))
            dealt = list(deal(rows.users, self.n_shards))
            requests = {i: ("learn_slots", rows.only(some, own), None) for i, some, own in dealt}
            fleet.send(requests, {i: len(some) for i, some, _ in dealt})
            fleet.collect()
        return self


def _seen(rows: SlateRows) -> SlateRows:
    """Those that have weight."""
    if rows.weights.all():
        return rows
    seen = np.flatnonzero(rows.weights)
    return rows.only(seen, rows.users.only(seen))


def _each_slate(slate: Any, reward: Any, weight: Any) -> tuple[Sequence[Any], ...]:
    """The arguments of `update`, as an entry for each slate."""
    if not isinstance(slate, list | tuple):
        return [slate], [reward], [weight]
    weight = [weight] * len(slate) if isinstance(weight, Real) else weight
    columns = {"reward": reward, "weight": weight}
    for name, column in columns.items():
        column = np.asarray(column) if hasattr(column, "columns") else column  # A frame's rows.
        is_listed = isinstance(column, Iterable) and not isinstance(column, Mapping | Set | str)
        if not is_listed or len(listed := list(column)) != len(slate):
            raise ValueError(
                f"there are {len(slate):,} slates, so {name} needs an entry for each, in order"
            )
        columns[name] = listed
    names = [each.id for each in slate if isinstance(each, Slate | Decision)]
    wholes = (each.id.rpartition("-")[0] for each in slate if isinstance(each, Decision))
    if len(distinct := set(names)) < len(names) or not distinct.isdisjoint(wholes):
        raise ValueError("a slate, or a slot of one, is listed twice. Each is rewarded once.")
    return slate, *columns.values()
