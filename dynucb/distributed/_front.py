"""The caller's side of any sharded policy: its lock, its settings and its life."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn, Self

import ray

from dynucb.distributed._checkpoint import (
    Checkpoint,
    drafting,
    open_checkpoint,
    publish,
    remove_older,
)
from dynucb.distributed._fleet import Fleet, Loss
from dynucb.distributed._hubs import MixtureHub, SumHub
from dynucb.distributed._owners import check_shardable, split
from dynucb.distributed._remote import TIMEOUT, require_ray, seconds
from dynucb.distributed._routing import MAX_SHARDS, groups, shards_of
from dynucb.distributed._seed import Seed
from dynucb.engine import Engine, only_owners, uninterrupted
from dynucb.notices import warn
from dynucb.policies import emptied, engine_of, has_mixture, lock_of, take_apart
from dynucb.validation import IdLike, as_id, real_number, whole_number

SYNC_EVERY = 1000


class Plan(NamedTuple):
    """How to shard a policy."""

    n_shards: int
    sync_every: int = SYNC_EVERY
    ray_options: Mapping[str, Any] | None = None
    timeout: float = TIMEOUT

    def checked(self) -> "Plan":
        n_shards = whole_number("n_shards", self.n_shards, 1, MAX_SHARDS)
        sync_every = whole_number("sync_every", self.sync_every)
        return Plan(n_shards, sync_every, self.ray_options, seconds("timeout", self.timeout))


class Front:
    """Its hub has a policy without users, which checks all input before any shard sees it."""

    _hub: Any

    def _spread(self, policy: Any, plan: Plan) -> None:
        """Start from a copy of a policy."""
        check_shardable(policy)
        n_shards = (plan := plan.checked()).n_shards
        hub: SumHub | MixtureHub
        with lock_of(policy):
            if has_mixture(policy):
                shared, users = take_apart(policy)
                hub, shards = MixtureHub(shared), shards_of(users.header["ids"], n_shards)
                parts: Any = ((i, only_owners(users, shards == i)) for i, _ in groups(shards))
            else:
                hub, parts = SumHub(emptied(policy)), split(engine_of(policy), n_shards)
            require_ray()
            seed = Seed.of(parts, n_shards, policy.n_updates)
        self._open(hub, seed, plan)

    def _open(self, hub: SumHub | MixtureHub, origin: Seed | Checkpoint, plan: Plan) -> None:
        self._hub, self._sync_every, self._lock = hub, plan.sync_every, threading.RLock()
        self._fleet = Fleet(origin, plan.n_shards, plan.ray_options, plan.timeout, hub.starter)
        hub.greet(self._fleet)
        with self._turn():
            pass

    @contextlib.contextmanager
    def _turn(self, *, syncs: bool = True) -> Iterator[Fleet]:
        """One call. A sync comes before it and not after, so a loss never includes its rows."""
        with self._lock:
            fleet = self._fleet
            if not fleet.actors:
                raise ValueError(
                    f"this {type(self).__name__} has been closed. Load its checkpoint."
                )
            fleet.settle()
            is_due = fleet.unshared >= min(self._sync_every, self._hub.most_rows)
            if syncs and (is_due or fleet.is_stale):
                self._hub.exchange(fleet, waits=False)
            yield fleet
            for note in fleet.take_notes():
                warn(note)

    @contextlib.contextmanager
    def _turn_in_step(self) -> Iterator[Fleet]:
        """A call before which the hub must have all that the shards have learned."""
        with self._turn() as fleet:
            if fleet.unshared or fleet.is_stale:
                self._hub.exchange(fleet, waits=False)
            yield fleet

    def _amend(self, fleet: Fleet, mirror: Callable[..., object], *request: Any) -> None:
        """Change all shards in a way that no death undoes. `mirror` takes the same arguments."""
        with uninterrupted():
            mirror(*request[1:])
            fleet.broadcast(*request)
        fleet.collect(needs_all=False)

    @property
    def _engine(self) -> Engine:
        return engine_of(self._hub.policy)

    @property
    def n_shards(self) -> int:
        """The number of actors. To change it, `save` and then `load`."""
        return self._fleet.n_shards

    @property
    def sync_every(self) -> int:
        """How many rows are learned, by all shards together, between syncs."""
        return self._sync_every

    @property
    def n_updates(self) -> int:
        """How many rows of positive weight have been learned, less those in `losses`."""
        with self._lock:
            return self._fleet.n_updates

    @property
    def losses(self) -> list[Loss]:
        """A `Loss` for each time that an actor was found dead or failed to learn, oldest first."""
        with self._lock:
            return list(self._fleet.losses)

    @property
    def down(self) -> list[int]:
        """The shards that are known to be dead, and have not come back yet."""
        with self._lock:
            return sorted(self._fleet.outages)

    @property
    def timeout(self) -> float:
        """The seconds that an actor has to start, or to show a sign of life. It can be set."""
        return self._fleet.timeout

    @timeout.setter
    def timeout(self, timeout: float) -> None:
        self._fleet.timeout = seconds("timeout", timeout)

    def shard_of(self, user: IdLike) -> int:
        """The shard that holds a user. It depends on her id and on `n_shards` alone."""
        return int(shards_of([as_id("user", user)], self.n_shards)[0])

    def get_params(self) -> dict[str, Any]:
        """The settings of the policy that is sharded."""
        params: dict[str, Any] = self._hub.policy.get_params()
        return params

    def set_params(self, **params: Any) -> Self:
        """Change `alpha` or `explore` on all shards."""
        if fixed := sorted(params.keys() - {"alpha", "explore"}):
            raise ValueError(f"only alpha and explore can change, and {fixed[0]} cannot")
        with self._turn() as fleet:
            ray.put(params)  # It raises before any change, if they cannot be sent.
            self._amend(fleet, self._hub.configure, "configure", params)
        return self

    def forget(self, user: IdLike) -> None:
        """As `Policy.forget`. No death brings her back, but she is in the last checkpoint."""
        user = as_id("user", user)
        with self._turn() as fleet:
            self._amend(fleet, self._hub.forget, "forget", user)

    def decay(self, factor: float) -> None:
        """As `Policy.decay`."""
        with self._turn() as fleet:
            self._amend(fleet, self._hub.decay, "decay", real_number("factor", factor, 0, 1))

    def sync(self) -> None:
        """Have the shards exchange what they share now. It also finds and replaces dead actors."""
        with self._turn(syncs=False) as fleet:
            self._hub.exchange(fleet, waits=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint to a folder that all machines share, replacing the one in it.

        A crash or a full disk leaves the previous checkpoint whole. From now on, a shard whose
        actor dies returns from this one. Other calls wait meanwhile.
        """
        with self._turn(syncs=False) as fleet:
            with drafting(path, self.n_shards, self._sync_every, self._hub.version) as draft:
                self._hub.exchange(fleet, waits=True)  # Each file then counts all shards' rows.
                self._hub.save(fleet, draft)
                checkpoint = draft._replace(n_updates=fleet.n_updates)
                with uninterrupted():
                    publish(checkpoint)
                    fleet.rebase(checkpoint)
                    self._hub.rebase()
            remove_older(checkpoint)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        n_shards: int | None = None,
        *,
        sync_every: int | None = None,
        ray_options: Mapping[str, Any] | None = None,
        timeout: float = TIMEOUT,
    ) -> Any:
        """Start from a checkpoint, on any number of shards. It holds no pickle, so no code runs.

        `n_shards` and `sync_every` are by default those that it was saved with.
        """
        saved = open_checkpoint(path)
        n_shards = saved.n_shards if n_shards is None else n_shards
        sync_every = saved.sync_every if sync_every is None else sync_every
        plan = Plan(n_shards, sync_every, ray_options, timeout).checked()
        hub = SumHub(None) if saved.version == 1 else MixtureHub(saved.read_shared())
        self = object.__new__(cls._kind_for(hub.policy))
        self._open(hub, saved, plan)
        return self

    @classmethod
    def _kind_for(cls, policy: Any) -> type["Front"]:
        """The class that serves a hub's policy."""
        raise NotImplementedError

    def to_policy(self) -> Any:
        """An ordinary policy with all users, which must fit in this process. The shards go on."""
        with self._turn_in_step() as fleet:
            return self._hub.gather(fleet)

    def close(self) -> None:
        """Stop the actors. What has not been saved is gone."""
        with self._lock:
            self._fleet.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a sharded policy cannot be pickled or copied. Call save or to_policy.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._hub.policy!r}, n_shards={self.n_shards})"
