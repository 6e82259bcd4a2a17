"""Users or arms, dealt to shards with all their evidence."""

from collections.abc import Iterator

from dynucb.distributed._routing import groups, shards_of
from dynucb.engine import Engine, count_rows, export_part
from dynucb.policies import engine_of, has_engine
from dynucb.storage import Snapshot


def is_shardable(policy: object) -> bool:
    engine = engine_of(policy) if has_engine(policy) else None
    return engine is not None and engine.model.adds_up and engine.per == "user"


def split(engine: Engine, n_parts: int, only: int | None = None) -> Iterator[tuple[int, Snapshot]]:
    """The owners who have rows, by shard. Empty parts are left out."""
    ids = [name for name, rows in count_rows(engine).items() if rows]
    for shard, places in groups(shards_of(ids, n_parts)):
        if only in (None, shard):
            yield shard, export_part(engine, [ids[i] for i in places.tolist()])
