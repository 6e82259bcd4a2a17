"""Where shards start from until the first checkpoint: their users, in Ray's object store."""

from collections.abc import Iterable, Iterator
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, ObjectFetchTimedOutError, ObjectLostError

from dynucb.storage import Snapshot


class SeedLostError(OSError):
    """Some of a shard's users were on a machine that is gone, and Ray cannot make them again."""


class Seed:
    def __init__(self, n_shards: int, n_updates: int) -> None:
        self.n_shards, self.n_updates = n_shards, n_updates
        self._parts: list[list[Any]] = [[] for _ in range(n_shards)]
        self._n_rows = [0] * n_shards

    @classmethod
    def of(cls, parts: Iterable[tuple[int, Snapshot]], n_shards: int, n_updates: int) -> "Seed":
        self = cls(n_shards, n_updates)
        for shard, part in parts:
            self.add(shard, ray.put(part), int(part.arrays["owner_n_rows"].sum()))
        return self

    def add(self, shard: int, reference: Any, n_rows: int) -> None:
        self._parts[shard].append(reference)
        self._n_rows[shard] += n_rows

    def users(self, shard: int, timeout: float) -> Iterator[Snapshot]:
        for reference in self._parts[shard]:
            try:
                yield ray.get(reference, timeout=timeout)
            except (GetTimeoutError, ObjectFetchTimedOutError):
                raise OSError(f"Ray did not deliver its users within {timeout:g} s") from None
            except ObjectLostError as error:
                raise SeedLostError(f"Ray has lost the users of shard {shard}: {error}") from None

    def give_up(self, shard: int) -> int:
        """Have a shard start empty. Return how many rows that loses."""
        lost, self._parts[shard], self._n_rows[shard] = self._n_rows[shard], [], 0
        self.n_updates -= lost
        return lost
