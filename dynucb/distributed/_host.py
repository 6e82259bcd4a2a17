"""The actor that holds a shard, and where the shard comes from."""

import itertools
from typing import Any, NamedTuple

import ray

from dynucb.distributed._checkpoint import Checkpoint
from dynucb.distributed._owners import split
from dynucb.distributed._remote import Reply, reply_of
from dynucb.distributed._routing import overlapping
from dynucb.distributed._shard import Letter, Shard
from dynucb.policies import Policy, emptied, engine_of

#: The name of a method of `Shard`, and then its arguments.
Request = tuple[Any, ...]


class Seed(NamedTuple):
    """A policy that has not been saved yet, held in Ray's object store."""

    blank: Policy
    parts: list[list[Any]]  # for each shard, references to its users
    n_updates: int


class Host:
    def start(
        self, origin: Seed | Checkpoint, index: int, n_shards: int, journal: list[Request]
    ) -> Reply:
        """Bring the shard up. The reply is a blank policy with its settings."""
        return reply_of(self._start, origin, index, n_shards, journal)

    def serve(self, letter: Letter | None, method: str, *arguments: Any) -> Reply:
        if letter:
            self._shard.receive(letter)
        return reply_of(getattr(self._shard, method), *arguments)

    def _start(
        self, origin: Seed | Checkpoint, index: int, n_shards: int, journal: list[Request]
    ) -> Policy:
        if isinstance(origin, Seed):
            blank = origin.blank
            self._shard = Shard.of(blank, index, map(ray.get, origin.parts[index]))
        elif origin.n_shards == n_shards:
            policy = origin.read(index)
            blank = emptied(policy)
            self._shard = Shard(policy)
        else:
            first, *rest = overlapping(index, n_shards, origin.n_shards)
            blank = emptied(policy := origin.read(first))
            policies = itertools.chain([policy], (origin.read(i, like=blank) for i in rest))
            parts = (
                part for old in policies for _, part in split(engine_of(old), n_shards, only=index)
            )
            self._shard = Shard.of(blank, index, parts)
        for method, *arguments in journal:
            getattr(self._shard, method)(*arguments)
        return blank
