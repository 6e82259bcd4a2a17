"""Learn from Parquet columns that are the policy's features as they stand."""

import contextlib
from collections.abc import Iterable
from functools import partial
from typing import Any

import ray

from dynucb.distributed._front import Plan
from dynucb.distributed._hubs import SumHub
from dynucb.distributed._layout import Layout
from dynucb.distributed._parquet import rows_of
from dynucb.distributed._remote import require_core
from dynucb.distributed._seed import Seed
from dynucb.distributed._sharded import ShardedPolicy
from dynucb.distributed._tasks import run_on_files
from dynucb.engine import add_arms, adopt, check_peak
from dynucb.logs import File
from dynucb.policies import DynUCB, Policy, emptied, engine_of
from dynucb.validation import Lookup

BUCKET_BYTES = 2**27  # of the log, for each task that adds up
_MOST_BUCKETS = 4096


def fit_prepared(
    files: list[File], name: str, policy: Policy, layout: Layout, plan: Plan | None, timeout: float
) -> Any:
    engine = engine_of(blank := emptied(policy))
    if len(layout.features) == engine.dim:
        engine.columns = layout.features
    learn = _sum_up if engine.model.adds_up else _learn_in_order
    if (fitted := learn(files, blank, layout, plan, timeout)) is None:
        raise ValueError(f"there are no rows to learn in {name}")
    return fitted.recluster() if isinstance(blank, DynUCB) else fitted


def _learn_in_order(
    files: list[File], blank: Policy, layout: Layout, plan: Plan | None, timeout: float
) -> Any:
    with contextlib.ExitStack() as stack:
        policy: Any = stack.enter_context(shard(blank, plan)) if plan else blank
        role = f"{engine_of(blank).per}s"
        for rows in run_on_files(timeout, not plan, partial(rows_of, layout=layout), files):
            named = {role: rows.owners} | ({"arms": rows.items} if rows.items else {})
            ids = {key: Lookup(*coded) for key, coded in named.items() if coded}
            policy.learn(rows.features, rows.rewards, weights=rows.weights, **ids)
        if not policy.n_updates:
            return None
        stack.pop_all()
    return policy


def shard(policy: Any, plan: Plan) -> Any:
    n_shards, sync_every, options, timeout = plan
    return ShardedPolicy(
        policy, n_shards, sync_every=sync_every, ray_options=options, timeout=timeout
    )


def _sum_up(
    files: list[File], blank: Policy, layout: Layout, plan: Plan | None, timeout: float
) -> Any:
    # Every shard imports this package, and starts sooner without Ray Data.
    from dynucb.distributed._summing import sum_up

    require_core(timeout)
    wanted = min(1 + sum(file.size for file in files) // BUCKET_BYTES, _MOST_BUCKETS)
    n_shards = plan.n_shards if plan else 1
    each = -(-wanted // n_shards)  # A shard's users are a run of whole buckets.
    buckets = sum_up(files, layout, blank, each * n_shards)
    if not (n_rows := sum(bucket["n_rows"] for bucket in buckets)):
        return None
    check_peak(engine_of(blank).state, max(bucket["peak"] for bucket in buckets))
    if plan is None:
        return _gather(blank, [bucket["owners"] for bucket in buckets], n_rows)
    seed = Seed(n_shards, n_rows)
    for bucket in buckets:
        seed.add(bucket["bucket"] // each, bucket["owners"], bucket["n_rows"])
    fitted = object.__new__(ShardedPolicy)
    fitted._open(SumHub(blank), seed, plan)
    return fitted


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
