"""The caller's side of a `ShardedPolicy`: its lock, its settings and its life."""

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, Self

from dynucb.distributed._checkpoint import (
    Checkpoint,
    drafting,
    open_checkpoint,
    publish,
    remove_older,
)
from dynucb.distributed._fleet import Fleet, Loss
from dynucb.distributed._host import Seed
from dynucb.distributed._owners import is_shardable
from dynucb.distributed._routing import MAX_SHARDS, shards_of
from dynucb.engine import adopt, uninterrupted
from dynucb.notices import warn
from dynucb.policies import Policy, emptied, engine_of
from dynucb.validation import IdLike, as_id, whole_number

SYNC_EVERY = 1000


def check_shardable(policy: object) -> None:
    if not is_shardable(policy):
        raise TypeError(
            'only DynUCB, HierarchicalUCB and LinUCB with per="user" can be sharded, not '
            f"{policy!r:.200}"
        )


class Front:
    """It keeps a blank policy, which checks all input before any shard sees it."""

    def _open(
        self,
        origin: Seed | Checkpoint,
        n_shards: int,
        sync_every: int,
        ray_options: Mapping[str, Any] | None,
    ) -> None:
        self._sync_every, self._lock = whole_number("sync_every", sync_every), threading.RLock()
        self._fleet = Fleet(origin, n_shards, ray_options)
        self._blank = self._fleet.blank
        self._engine = engine_of(self._blank)
        with self._turn():
            pass

    @contextlib.contextmanager
    def _turn(self, *, syncs: bool = True) -> Iterator[Fleet]:
        """One call. A sync comes before it and not after, so a loss never includes its rows."""
        with self._lock:
            fleet = self._fleet
            if not fleet.actors:
                raise ValueError("this ShardedPolicy has been closed. Load its checkpoint.")
            if syncs and (fleet.is_stale or fleet.unshared >= self._sync_every):
                fleet.exchange()
            yield fleet
            while fleet.notes:
                warn(fleet.notes.pop(0))

    @property
    def n_features(self) -> int:
        """The number of features of a candidate."""
        return self._blank.n_features

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The columns of the first data frame that was learned from, if any was."""
        return self._blank.feature_names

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
        """A `Loss` for each time that an actor was found dead, oldest first."""
        with self._lock:
            return list(self._fleet.losses)

    def shard_of(self, user: IdLike) -> int:
        """The shard that holds a user. It depends on her id and on `n_shards` alone."""
        return int(shards_of([as_id("user", user)], self.n_shards)[0])

    def get_params(self) -> dict[str, Any]:
        """The settings of the policy that is sharded."""
        return self._blank.get_params()

    def set_params(self, **params: Any) -> Self:
        """Change `alpha` or `explore` on all shards."""
        if fixed := sorted(params.keys() - {"alpha", "explore"}):
            raise ValueError(f"only alpha and explore can change, and {fixed[0]} cannot")
        with self._turn() as fleet:
            emptied(self._blank).set_params(**params)
            fleet.amend(("configure", params), lambda: self._blank.set_params(**params))
        return self

    def sync(self) -> None:
        """Have the shards exchange their totals now. It also finds and replaces dead actors."""
        with self._turn(syncs=False) as fleet:
            fleet.exchange()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint to a folder that all machines share, replacing the one in it.

        A crash or a full disk leaves the previous checkpoint whole. From now on, a shard whose
        actor dies returns from this one. Other calls wait meanwhile.
        """
        with self._turn() as fleet:
            with drafting(path, self.n_shards, self._sync_every) as draft:
                shards, columns = range(self.n_shards), self._engine.columns
                fleet.exchange()  # Each file then counts the rows of all shards.
                fleet.call({i: ("save", draft.file(i), columns) for i in shards})
                checkpoint = draft._replace(n_updates=fleet.n_updates)
                with uninterrupted():
                    publish(checkpoint)
                    fleet.rebase(checkpoint)
            remove_older(checkpoint)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        n_shards: int | None = None,
        *,
        sync_every: int | None = None,
        ray_options: Mapping[str, Any] | None = None,
    ) -> Self:
        """Start from a checkpoint, on any number of shards. It holds no pickle, so no code runs.

        `n_shards` and `sync_every` are by default those that it was saved with.
        """
        checkpoint, self = open_checkpoint(path), cls.__new__(cls)
        n_shards = checkpoint.n_shards if n_shards is None else n_shards
        self._open(
            checkpoint,
            whole_number("n_shards", n_shards, 1, MAX_SHARDS),
            checkpoint.sync_every if sync_every is None else sync_every,
            ray_options,
        )
        return self

    def to_policy(self) -> Any:
        """An ordinary policy with all users, which must fit in this process. The shards go on."""
        with self._turn() as fleet:
            policy: Policy = fleet.call({0: ("blank",)})[0]
            engine = engine_of(policy)
            for i in range(self.n_shards):
                for part in fleet.call({i: ("users",)})[i]:
                    adopt(engine, part)
            engine.columns, engine.n_updates = self._engine.columns, fleet.n_updates
            engine.model.rebuild()
            return policy

    def close(self) -> None:
        """Stop the actors. What has not been saved is gone."""
        with self._lock:
            self._fleet.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a ShardedPolicy cannot be pickled or copied. Call save or to_policy.")

    def __repr__(self) -> str:
        return f"ShardedPolicy({self._blank!r}, n_shards={self.n_shards})"
