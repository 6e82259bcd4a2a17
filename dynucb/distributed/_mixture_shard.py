"""One shard of an `AutoUCB` or a `Recommender`: the hub's policy, with some of the users."""

from collections.abc import Iterable, Sequence, Set
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dynucb.decisions import parts_of
from dynucb.distributed._checkpoint import Checkpoint, write_users
from dynucb.distributed._owners import split
from dynucb.distributed._seed import Seed
from dynucb.distributed._serving import Serving, own_draws
from dynucb.engine import (
    Feedback,
    Rows,
    SlateRows,
    copy_all_but_evidence,
    credit,
    learn_slots,
    mapped_owners,
    only_owners,
    uninterrupted,
)
from dynucb.policies import (
    Agreement,
    Recommender,
    Report,
    ShardSide,
    Visits,
    add_read_items,
    engine_of,
    learn_logged,
    serve_visits,
)
from dynucb.storage import Snapshot
from dynucb.validation import Coded, FloatArray, Id


class MixtureStart(NamedTuple):
    """The hub as it is now, and the users of the origin, with all that has been done to them."""

    hub: Any
    version: int  # of the last letter
    origin: Seed | Checkpoint
    n_shards: int
    timeout: float
    matrix: FloatArray  # from a row [x r] in the origin to what it has become
    forgotten: Set[Id]

    def shard(self, index: int) -> tuple["MixtureShard", None]:
        parts = (
            self.origin.users(index, self.timeout)
            if isinstance(self.origin, Seed)
            else self.origin.users(index, self.n_shards, self.matrix.shape[1] - 1)
        )
        own_draws(engine_of(self.hub), index)
        kind = CatalogShard if isinstance(self.hub, Recommender) else MixtureShard
        return kind(self.hub, self.version, map(self._brought_up_to_date, parts)), None

    def _brought_up_to_date(self, part: Snapshot) -> Snapshot:
        kept = np.array([user not in self.forgotten for user in part.header["ids"]], bool)
        return mapped_owners(only_owners(part, kept), self.matrix)


class MixtureShard(Serving):
    def __init__(self, policy: Any, version: int, users: Iterable[Snapshot]) -> None:
        super().__init__(policy)
        self._side, self._version = ShardSide(policy, users), version

    def report(self, share: float) -> Report:
        return self._side.report(share)

    def receive(self, letter: tuple[int, Agreement]) -> None:
        """One that the hub had written before this shard started is out of date."""
        if letter[0] > self._version:
            self._version = letter[0]
            self._side.receive(letter[1])

    def learn(self, rows: Rows) -> None:
        self._side.expect(len(rows.weights), _names(rows.items))
        super().learn(rows)

    def update(self, feedback: Feedback) -> None:
        self._side.expect(len(feedback.weights), _names(feedback.items))
        super().update(feedback)

    def forget(self, user: Id) -> None:
        self.policy.forget(user)

    def decay(self, factor: float) -> None:
        self.policy.decay(factor)

    def add_arm(self, arm: Id) -> None:
        self.policy.add_arm(arm)

    def remove_arm(self, arm: Id) -> None:
        self.policy.add_arm(arm)  # The hub knows the arms of rows that were lost.
        self.policy.remove_arm(arm)

    def draws(self) -> Snapshot:
        """Its random state, and what its explorer has learned."""
        self._engine.state.exploration.export(
            draws := Snapshot({"random": self._engine.random_state})
        )
        return draws

    def users(self) -> list[Snapshot]:
        self._engine.model.settle()
        parts = (part for _, part in split(self._engine, 1))
        return [only_owners(part, np.ones(len(part.header["ids"]), bool)) for part in parts]

    def save(self, path: Path) -> None:
        write_users(path, self.users())


class CatalogShard(MixtureShard):
    def recommend(self, visits: Visits) -> list[tuple[Any, ...]]:
        return [parts_of(slate) for slate in serve_visits(self.policy, visits)]

    def predict(self, user: Id | None, among: list[Id], context: Any) -> Any:
        return self.policy.predict(user, among=among, context=context)

    def learn_slots(self, rows: SlateRows, paid: Sequence[tuple[FloatArray, float]] | None) -> None:
        """From slates, each of which has `paid` the explorer, or with None from a log."""
        engine: Any = self._engine
        slots = np.unique(rows.items[rows.items >= 0]).tolist()
        names = map(engine.model.items.names.__getitem__, slots)
        self._side.expect(len(rows.weights), names, rows.pairs)
        if paid is None:
            return learn_logged(engine, rows)
        with uninterrupted():
            learn_slots(engine, engine.model.contexts, rows)
            for record, mean in paid:
                credit(engine, record, mean)
        return None

    def add_items(self, items: Any) -> None:
        """Under the projection as it is."""
        add_read_items(self.policy, items, None)

    def remove_items(self, ids: list[Id]) -> None:
        self.policy.remove_items(ids)

    def project(self, hub: Recommender, matrix: FloatArray) -> None:
        """Go on from a hub that has a new projection."""
        copy_all_but_evidence(self._engine, engine_of(hub))
        users = [mapped_owners(part, matrix) for part in self.users()]
        MixtureShard.__init__(self, hub, self._version, users)


def _names(items: Coded | None) -> list[Id]:
    return [] if items is None else items.distinct
