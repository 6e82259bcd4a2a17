"""Learn a policy from a partitioned Parquet log, with Ray Data."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import ray

from dynucb.distributed._front import SYNC_EVERY, check_shardable
from dynucb.distributed._host import Seed
from dynucb.distributed._layout import layout_for
from dynucb.distributed._remote import require_ray
from dynucb.distributed._routing import MAX_SHARDS
from dynucb.distributed._sharded import ShardedPolicy
from dynucb.engine import add_arms, adopt, check_peak
from dynucb.logs import find_files
from dynucb.policies import DynUCB, Policy, emptied, engine_of, has_engine
from dynucb.validation import whole_number

BUCKET_BYTES = 2**27  # of the log, for each task that adds up
_MOST_BUCKETS = 4096

_Path = str | os.PathLike[str]


def fit(
    log: _Path | Iterable[_Path],
    policy: Policy,
    *,
    features: str | Iterable[str],
    reward: str,
    user: str | None = None,
    arm: str | None = None,
    weight: str | None = None,
    n_shards: int | None = None,
    sync_every: int = SYNC_EVERY,
    ray_options: Mapping[str, Any] | None = None,
) -> Any:
    """Learn from Parquet files on all of Ray's machines: sum by user or arm, then cluster.

    The statistics are those of `Policy.learn` on the same rows, however the log is cut into files.
    A bad row fails the whole fit, with a `ValueError` that names its file.

    Parameters
    ----------
    log : folder, file, pattern, or list of them
        Paths that all machines share, or URIs that PyArrow opens. Each file is read by one task.
    policy : LinUCB, GradientLinUCB, DynUCB or HierarchicalUCB
        A new one, whose settings are copied.
    features : str or list of str
        Columns of numbers, or of lists of numbers, which come to `n_features`. They are used as
        they are.
    reward : str
    user, arm : str, optional
        The columns of ids. A policy needs the one that it learns by.
    weight : str, optional
        The column of how many observations each row counts as.
    n_shards : int, optional
        Return a `ShardedPolicy`, whose users never pass through this process.
    sync_every, ray_options
        With `n_shards`, as for `ShardedPolicy`.

    Returns
    -------
    A policy of the same class as `policy`, or a `ShardedPolicy`.

    Examples
    --------
    >>> import pyarrow, pyarrow.parquet
    >>> from dynucb import LinUCB
    >>> pyarrow.parquet.write_table(pyarrow.table({"x": [1.0], "click": [1]}), "log.parquet")
    >>> fit("log.parquet", LinUCB(1), features="x", reward="click").predict([[1.0]]).mean
    array([0.5])
    """
    # Every shard imports this package, and starts sooner without Arrow and Ray Data.
    from dynucb.distributed._summing import sum_up

    _check_template(policy)
    layout = layout_for(engine_of(policy), features, reward, {"user": user, "arm": arm}, weight)
    if n_shards is not None:
        check_shardable(policy)
        n_shards = whole_number("n_shards", n_shards, 1, MAX_SHARDS)
        sync_every = whole_number("sync_every", sync_every)
    require_ray()
    blank, files = emptied(policy), find_files(log)
    if len(layout.features) == blank.n_features:
        engine_of(blank).columns = layout.features

    # A shard's users are a run of whole buckets.
    wanted = min(1 + sum(file.size for file in files) // BUCKET_BYTES, _MOST_BUCKETS)
    each = -(-wanted // (n_shards or 1))
    buckets = sum_up(files, layout, blank, each * (n_shards or 1))
    n_rows = sum(bucket["n_rows"] for bucket in buckets)
    if not n_rows:
        raise ValueError(f"there are no rows to learn in {log!r:.200}")
    check_peak(engine_of(blank).state, max(bucket["peak"] for bucket in buckets))

    fitted: Any
    if n_shards is None:
        fitted = _gather(blank, [bucket["owners"] for bucket in buckets], n_rows)
    else:
        seed = Seed(blank, [[] for _ in range(n_shards)], n_rows)
        for bucket in buckets:
            seed.parts[bucket["bucket"] // each].append(bucket["owners"])
        fitted = ShardedPolicy.__new__(ShardedPolicy)
        fitted._open(seed, n_shards, sync_every, ray_options)
    return fitted.recluster() if isinstance(blank, DynUCB) else fitted


def _check_template(policy: object) -> None:
    if not (has_engine(policy) and engine_of(policy).model.adds_up):
        raise TypeError(
            "policy must be one whose statistics add up: a LinUCB, GradientLinUCB, DynUCB or "
            f"HierarchicalUCB, not {policy!r:.200}. For the others, use dynucb.fit."
        )
    if policy.n_updates:
        raise ValueError("policy has learned rows already. Fit a new one, and merge the two.")


def _gather(policy: Policy, parts: list[Any], n_rows: int) -> Policy:
    owners: Iterable[Any] = map(ray.get, parts)
    engine = engine_of(policy)
    if engine.per == "arm":  # The order of arms must not depend on how the log was cut.
        owners = list(owners)
        arms = [arm for part in owners for arm in part.header["ids"]]
        add_arms(engine, sorted(arms, key=lambda arm: (isinstance(arm, str), arm)))
    for part in owners:
        adopt(engine, part)
    engine.n_updates = n_rows
    engine.model.rebuild()
    return policy
