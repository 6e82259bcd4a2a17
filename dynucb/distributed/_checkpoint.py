"""A checkpoint: a folder with an ordinary policy for each shard, and an index that names them.

New files get new names, and the index is replaced last, so the folder is always one checkpoint.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dynucb.distributed._owners import is_shardable
from dynucb.distributed._routing import MAX_SHARDS, shards_of
from dynucb.engine import MAX_COUNT
from dynucb.policies import Policy, restore
from dynucb.storage import Snapshot, read, require, write
from dynucb.validation import whole_number

KIND, VERSION, INDEX = "ShardedPolicy", 1, "index.npz"
_GENERATION = re.compile(r"[0-9a-f]{16}")
_SHARD_FILE = re.compile(rf"shard-\d+-{_GENERATION.pattern}\.npz")


class Checkpoint(NamedTuple):
    folder: Path
    generation: str
    n_shards: int
    n_updates: int
    sync_every: int

    def file(self, shard: int) -> Path:
        return self.folder / f"shard-{shard}-{self.generation}.npz"

    def read(self, shard: int, like: Policy | None = None) -> Policy:
        """One shard's users. Their models must have the shape of those in `like`."""
        path = self.file(shard)
        if not path.is_file():
            raise FileNotFoundError(
                f"{path} is missing. Every machine must see the whole checkpoint at this path, "
                "and no other policy may save to it."
            )
        snapshot = read(path)
        policy: Policy = restore(snapshot, str(path))
        is_own = shards_of(snapshot.header["ids"], self.n_shards) == shard
        fits = is_shardable(policy) and _shape(policy) == _shape(like or policy)
        if not (fits and np.all(is_own & (snapshot.arrays["owner_n_rows"] > 0))):
            raise ValueError(f"{path} is not the file of shard {shard}. Restore it from a backup.")
        return policy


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
        require(header.get("policy") == KIND and version == VERSION, "it is not an index")
        require(_GENERATION.fullmatch(str(header.get("generation"))), "it names no files")
        limits = ("n_shards", 1, MAX_SHARDS), ("n_updates", 0, MAX_COUNT), ("sync_every", 1, None)
        numbers = [whole_number(name, header.get(name), low, high) for name, low, high in limits]
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{folder / INDEX} is inconsistent: {error}. Restore it from a backup."
        ) from None
    return Checkpoint(folder, header["generation"], *numbers)


@contextlib.contextmanager
def drafting(path: str | os.PathLike[str], n_shards: int, sync_every: int) -> Iterator[Checkpoint]:
    """Names for the shards to write to. If the block fails, what they wrote is removed."""
    folder = Path(path).resolve()
    if folder.is_file() or not folder.parent.is_dir():
        error = NotADirectoryError if folder.is_file() else FileNotFoundError
        raise error(f"cannot save to {path}: it must name a folder, inside one that exists")
    folder.mkdir(exist_ok=True)
    draft = Checkpoint(folder, os.urandom(8).hex(), n_shards, 0, sync_every)
    try:
        yield draft
    except Exception:
        for shard in range(n_shards):
            draft.file(shard).unlink(missing_ok=True)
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
    header = {"policy": KIND, "version": VERSION} | fields
    write(checkpoint.folder / INDEX, Snapshot(header))


def remove_older(checkpoint: Checkpoint) -> None:
    for file in checkpoint.folder.iterdir():
        if _SHARD_FILE.fullmatch(file.name) and checkpoint.generation not in file.name:
            file.unlink(missing_ok=True)
