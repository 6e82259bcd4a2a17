"""Which shard a user belongs to. Checkpoints depend on this rule, so it never changes."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from dynucb.validation import Coded, Id, IntArray

MAX_SHARDS = 1024
_MIX = np.uint32(0x9E3779B1)  # CRCs of ids that count up fall into patterns, which this breaks.


def shards_of(ids: Sequence[Id], n_shards: int) -> IntArray:
    """Each shard has an equal range of 32-bit hashes. 7 and "7" meet, so a shard can warn."""
    codes = [zlib.crc32(str(name).encode("utf-8", "surrogatepass")) for name in ids]
    return (np.array(codes, np.uint32) * _MIX).astype(np.int64) * n_shards >> 32


def overlapping(shard: int, n_shards: int, n_parts: int) -> range:
    """If the same users are cut into `n_parts`, those parts that can hold some of a shard's."""
    return range(shard * n_parts // n_shards, -(-(shard + 1) * n_parts // n_shards))


def groups(labels: IntArray) -> Iterator[tuple[int, IntArray]]:
    """Each label that occurs, and its positions in order."""
    order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    for label, stop in enumerate(np.cumsum(counts).tolist()):
        if counts[label]:
            yield label, order[stop - counts[label] : stop]


def deal(users: Coded, n_shards: int) -> Iterator[tuple[int, IntArray, Coded]]:
    """Each shard that has users in a batch, the positions of its rows, and their users."""
    shards, codes = shards_of(users.distinct, n_shards), np.empty(len(users.distinct), np.int64)
    for (shard, own), (_, rows) in zip(groups(shards), groups(shards[users.codes]), strict=True):
        codes[own] = np.arange(len(own))
        names = [users.distinct[code] for code in own.tolist()]
        yield shard, rows, Coded(names, codes[users.codes[rows]])
