"""A checkpoint: a folder with a file for each shard, and an index that names them.

In version 1 each file is an ordinary policy. In version 2 each has only users, and one more file
has what they share.

New files get new names, and the index is replaced last, so the folder is always one checkpoint.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dynucb.distributed._owners import is_summed
from dynucb.distributed._routing import MAX_SHARDS, overlapping, shards_of
from dynucb.engine import MAX_COUNT, check_owners, only_owners
from dynucb.policies import Policy, has_mixture, restore
from dynucb.storage import Snapshot, blaming, read, require, write
from dynucb.validation import as_distinct_ids, whole_number

KIND, VERSION, INDEX = "ShardedPolicy", 2, "index.npz"
_USERS = "users of a shard"
_GENERATION = re.compile(r"[0-9a-f]{16}")
# With what a shard leaves behind if it is killed as it writes.
_SHARD_FILE = re.compile(
    rf"\.?(shard-\d+|shared)-{_GENERATION.pattern}\.npz(\.[0-9a-f]{{8}}\.tmp)?"
)


class Checkpoint(NamedTuple):
    folder: Path
    generation: str
    n_shards: int
    n_updates: int
    sync_every: int
    version: int

    @property
    def shared_file(self) -> Path:
        return self.folder / f"shared-{self.generation}.npz"

    def file(self, shard: int) -> Path:
        return self.folder / f"shard-{shard}-{self.generation}.npz"

    def read(self, shard: int, like: Policy | None = None) -> Policy:
        """One shard's users. Their models must have the shape of those in `like`."""
        snapshot = _read(path := self.file(shard))
        policy: Policy = restore(snapshot, str(path))
        is_own = shards_of(snapshot.header["ids"], self.n_shards) == shard
        fits = is_summed(policy) and _shape(policy) == _shape(like or policy)
        if not (fits and np.all(is_own & (snapshot.arrays["owner_n_rows"] > 0))):
            raise ValueError(f"{path} is not the file of shard {shard}. Restore it from a backup.")
        return policy

    def read_shared(self) -> Any:
        snapshot = _read(path := self.shared_file)
        policy = restore(snapshot, str(path))
        if not has_mixture(policy) or snapshot.header["ids"] or "friend_ids" in snapshot.header:
            raise ValueError(f"{path} is not what shards share. Restore it from a backup.")
        return policy

    def users(self, shard: int, n_shards: int, dim: int) -> Iterator[Snapshot]:
        """In version 2, those of one of so many shards, whose rows have `dim` features."""
        for old in overlapping(shard, n_shards, self.n_shards):
            part = _read(path := self.file(old))
            with blaming(str(path)):
                require(part.header["policy"] == _USERS, "it does not hold a shard's users")
                ids = part.header["ids"] = as_distinct_ids("ids", part.header["ids"])
                require(np.all(shards_of(ids, self.n_shards) == old), "they are another shard's")
                if ids:
                    check_owners(part, dim)
            if ids:
                yield only_owners(part, shards_of(ids, n_shards) == shard)


def _read(path: Path) -> Snapshot:
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} is missing. Every machine must see the whole checkpoint at this path, "
            "and no other policy may save to it."
        )
    return read(path)


def write_users(path: Path, parts: list[Snapshot]) -> None:
    """There is one part, or none."""
    part = parts[0] if parts else Snapshot({"ids": []})
    write(path, Snapshot({"policy": _USERS, "version": VERSION} | part.header, part.arrays))


def _shape(policy: Policy) -> tuple[object, ...]:
    return type(policy), policy.n_features, policy.ridge, getattr(policy, "n_clusters", None)


def open_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    folder = Path(path).resolve()
    if folder.is_file():
        raise NotADirectoryError(
            f"{path} is a file, but a checkpoint is a folder. To shard a saved policy, call "
            "ShardedPolicy(dynucb.load(path), n_shards)."
        )
    if not (folder / INDEX).is_file():
        raise FileNotFoundError(f"{path} is not a checkpoint: there is no {folder / INDEX}")
    header = read(folder / INDEX).header
    version = header.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, newer than the {VERSION} of this release. "
            "Upgrade dynucb."
        )
    try:
        require(header.get("policy") == KIND and version in (1, VERSION), "it is not an index")
        require(_GENERATION.fullmatch(str(header.get("generation"))), "it names no files")
        limits: list[Any] = [("n_shards", 1, MAX_SHARDS), ("n_updates", 0, MAX_COUNT)]
        limits += [("sync_every", 1, None), ("version", 1, VERSION)]
        numbers = [whole_number(name, header.get(name), low, high) for name, low, high in limits]
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{folder / INDEX} is inconsistent: {error}. Restore it from a backup."
        ) from None
    return Checkpoint(folder, header["generation"], *numbers)


@contextlib.contextmanager
def drafting(
    path: str | os.PathLike[str], n_shards: int, sync_every: int, version: int
) -> Iterator[Checkpoint]:
    """Names for the shards to write to. If the block fails, what they wrote is removed."""
    folder = Path(path).resolve()
    if folder.is_file() or not folder.parent.is_dir():
        error = NotADirectoryError if folder.is_file() else FileNotFoundError
        raise error(f"cannot save to {path}: it must name a folder, inside one that exists")
    folder.mkdir(exist_ok=True)
    draft = Checkpoint(folder, os.urandom(8).hex(), n_shards, 0, sync_every, version)
    try:
        yield draft
    except Exception:
        for file in draft.shared_file, *map(draft.file, range(n_shards)):
            file.unlink(missing_ok=True)
        raise


def publish(checkpoint: Checkpoint) -> None:
    """Make the files that the shards have written the folder's checkpoint."""
    for shard in range(checkpoint.n_shards):
        if not checkpoint.file(shard).is_file():
            raise FileNotFoundError(
                f"shard {shard} wrote {checkpoint.file(shard)}, but this machine does not see it. "
                "Save to a folder that all machines share."
            )
    fields = {name: value for name, value in checkpoint._asdict().items() if name != "folder"}
    write(checkpoint.folder / INDEX, Snapshot({"policy": KIND} | fields))


def remove_older(checkpoint: Checkpoint) -> None:
    for file in checkpoint.folder.iterdir():
        if _SHARD_FILE.fullmatch(file.name) and checkpoint.generation not in file.name:
            file.unlink(missing_ok=True)
