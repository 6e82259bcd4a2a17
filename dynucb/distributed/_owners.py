"""Users or arms, dealt to shards with all their evidence."""

from collections.abc import Iterator

from dynucb.distributed._routing import groups, shards_of
from dynucb.engine import Engine, count_rows, export_part
from dynucb.policies import engine_of, has_engine, has_mixture, is_learner
from dynucb.storage import Snapshot


def check_shardable(policy: object) -> None:
    if not (is_summed(policy) or (is_learner(policy) and has_mixture(policy))):
        raise TypeError(
            'only Recommender, AutoUCB, DynUCB, HierarchicalUCB and LinUCB with per="user" can be '
            f"sharded, not {policy!r:.200}"
        )


def is_summed(policy: object) -> bool:
    """Whether it learns by user, and all that users share is a sum over them."""
    engine = engine_of(policy) if has_engine(policy) else None
    return engine is not None and engine.model.adds_up and engine.per == "user"


def split(engine: Engine, n_parts: int, only: int | None = None) -> Iterator[tuple[int, Snapshot]]:
    """The owners who have rows, by shard. Empty parts are left out."""
    ids = [name for name, rows in count_rows(engine).items() if rows]
    for shard, places in groups(shards_of(ids, n_parts)):
        if only in (None, shard):
            yield shard, export_part(engine, [ids[i] for i in places.tolist()])
