"""The caller's part in what shards share. It also knows how to bring a shard up to date."""

import copy
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from dynucb.distributed._checkpoint import Checkpoint
from dynucb.distributed._fleet import Fleet
from dynucb.distributed._host import Request, Starter
from dynucb.distributed._mixture_shard import MixtureStart
from dynucb.distributed._shard import Letter, Start, others_of
from dynucb.engine import adopt, mapped_owners, uninterrupted, with_reward
from dynucb.policies import HubSide, engine_of, put_together, snapshot_of
from dynucb.storage import Snapshot, write
from dynucb.validation import FloatArray, Id

_MOST_SWEEPS = 8  # in one sync
_AFTER_ALARM = 100  # rows until the next sync. They are enough to show a new unit.


class SumHub:
    """For a policy whose shared models are sums over its users. It passes those sums on."""

    version = 1  # of its checkpoints
    most_rows = math.inf  # that it lets the shards learn before the next sync

    def __init__(self, first: Any) -> None:
        """`first` is the blank policy that goes with a seed."""
        self._first, self._journal, self._number = first, list[Request](), 0
        #: A policy without users, which checks all input before any shard sees it.
        self.policy: Any = None

    def starter(self, fleet: Fleet) -> Starter:
        return Start(self._first, fleet.origin, fleet.n_shards, fleet.timeout, self._journal).shard

    def greet(self, fleet: Fleet) -> None:
        self.policy = fleet.greeting

    def exchange(self, fleet: Fleet, waits: bool) -> None:
        """A shard that is down counts for nothing, since its last sums may be out of date."""
        if tables := fleet.poll("totals", waits=waits):
            nothing = np.zeros_like(next(iter(tables.values())))
            sums = others_of([tables.get(i, nothing) for i in range(fleet.n_shards)])
            with uninterrupted():
                self._number += 1
                fleet.write(
                    {i: Letter(self._number, fleet.n_updates, s) for i, s in enumerate(sums)}
                )

    def configure(self, settings: dict[str, Any]) -> None:
        self.policy.set_params(**settings)
        self._journal.append(("configure", settings))

    def forget(self, user: Id) -> None:
        self.policy.forget(user)
        self._journal.append(("forget", user))

    def decay(self, factor: float) -> None:
        self.policy.decay(factor)
        self._journal.append(("decay", factor))

    def save(self, fleet: Fleet, draft: Checkpoint) -> None:
        columns = engine_of(self.policy).columns
        fleet.call({i: ("save", draft.file(i), columns) for i in range(fleet.n_shards)})

    def rebase(self) -> None:
        """A checkpoint holds all that has happened so far."""
        self._first, self._journal = None, []

    def gather(self, fleet: Fleet) -> Any:
        policy = fleet.call({0: ("blank",)})[0]
        engine = engine_of(policy)
        for part in _users(fleet):
            adopt(engine, part)
        engine.columns, engine.n_updates = engine_of(self.policy).columns, fleet.n_updates
        engine.model.rebuild()
        return policy


class MixtureHub:
    """For `AutoUCB` and `Recommender`. Its policy has all that is not a user's own."""

    version = 2
    _matrix: FloatArray  # from a user's row [x r] in the origin to what it has become
    _forgotten: set[Id]

    def __init__(self, policy: Any) -> None:
        self.policy, self._side = policy, HubSide(policy)
        self.n_users, self._number = 0, 0
        #: The sweeps that are due, of which the shards have done less than one.
        self._sweeps = 0.0
        self.rebase()

    def starter(self, fleet: Fleet) -> Starter:
        where = fleet.origin, fleet.n_shards, fleet.timeout
        return MixtureStart(self.policy, self._number, *where, self._matrix, self._forgotten).shard

    def greet(self, fleet: Fleet) -> None:
        pass

    @property
    def most_rows(self) -> float:
        return _AFTER_ALARM if self._side.has_new_trial else math.inf

    def exchange(self, fleet: Fleet, waits: bool) -> None:
        due = min(self._sweeps + self._side.pace(fleet.n_updates, self.n_users), _MOST_SWEEPS)
        while reports := list(fleet.poll("report", min(due, 1.0), waits=waits).values()):
            with uninterrupted():
                agreed = self._side.combine(reports, fleet.n_updates, due >= 1)
                if any(report.was_alone for report in reports):
                    due = max(due, 2.0)  # One shard's settings are only a start.
                self._sweeps = due = due - agreed.has_concluded
                self.n_users, self._number = sum(r.n_users for r in reports), self._number + 1
                self._scale(agreed.kept, agreed.gain)
                fleet.write(dict.fromkeys(range(fleet.n_shards), (self._number, agreed)))
            if due < 1:
                break

    def _scale(self, kept: float, gain: float) -> None:
        self._matrix = math.sqrt(kept) * self._matrix
        self._matrix[-1] *= gain

    def configure(self, settings: dict[str, Any]) -> None:
        self.policy.set_params(**settings)

    def forget(self, user: Id) -> None:
        self._forgotten.add(user)
        self._sweeps = max(self._sweeps, self._side.forget(self.n_users))

    def decay(self, factor: float) -> None:
        self.policy.decay(factor)
        self._scale(factor, 1.0)
        self._sweeps = max(self._sweeps, 1.0)

    def project(self, matrix: FloatArray) -> FloatArray:
        """Note that features have become `matrix` times what they were. Return that for [x r]."""
        self._matrix, self._sweeps = with_reward(matrix) @ self._matrix, max(self._sweeps, 1.0)
        return with_reward(matrix)

    def save(self, fleet: Fleet, draft: Checkpoint) -> None:
        snapshot = snapshot_of(self._with_draws(fleet))
        fleet.call({i: ("save", draft.file(i)) for i in range(fleet.n_shards)})
        write(draft.shared_file, snapshot)

    def rebase(self) -> None:
        self._matrix, self._forgotten = np.eye(engine_of(self.policy).dim + 1), set()

    def gather(self, fleet: Fleet) -> Any:
        policy, same = (
            copy.deepcopy(self._with_draws(fleet)),
            np.eye(engine_of(self.policy).dim + 1),
        )
        put_together(policy, (mapped_owners(part, same) for part in _users(fleet)))
        return policy

    def _with_draws(self, fleet: Fleet) -> Any:
        """Its policy, which makes no choices of its own, after taking over the first shard's."""
        state, draws = engine_of(self.policy).state, fleet.call({0: ("draws",)})[0]
        state.random.state = draws.header["random"]
        state.exploration.restore(draws)
        return self.policy


def _users(fleet: Fleet) -> Iterable[Snapshot]:
    """One shard's at a time."""
    return (part for i in range(fleet.n_shards) for part in fleet.call({i: ("users",)})[i])
