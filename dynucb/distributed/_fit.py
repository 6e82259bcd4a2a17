"""Learn a policy from a log of many files, which Ray's machines read."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from dynucb.distributed._front import SYNC_EVERY, Plan
from dynucb.distributed._layout import layout_for
from dynucb.distributed._owners import check_shardable
from dynucb.distributed._parquet import has_numbers
from dynucb.distributed._prepared import fit_prepared, shard
from dynucb.distributed._remote import QUEUEING, TIMEOUT, require_ray, seconds
from dynucb.distributed._tasks import run_on_files
from dynucb.logs import (
    Dialect,
    Items,
    PartedLog,
    RawPolicy,
    Roles,
    column_names,
    find_files,
    fit_log,
    fit_raw,
    learn_sums,
    name_of,
    names_its_columns,
    read_items,
    template_of,
)
from dynucb.policies import Policy, Recommender, engine_of, has_engine, overrides
from dynucb.validation import optional_seed

_Path = str | os.PathLike[str]


def fit(
    log: _Path | Iterable[_Path],
    policy: str | Policy | RawPolicy = "linucb",
    *,
    features: str | Iterable[str] = (),
    reward: str,
    user: str | None = None,
    arm: str | None = None,
    weight: str | None = None,
    categorical: str | Iterable[str] = (),
    time: str | None = None,
    propensity: str | None = None,
    position: str | None = None,
    available: str | None = None,
    missing_reward: float | None = None,
    items: Any = None,
    item_features: str | Iterable[str] | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    seed: int | None = 0,
    progress: bool = False,
    n_shards: int | None = None,
    sync_every: int = SYNC_EVERY,
    ray_options: Mapping[str, Any] | None = None,
    timeout: float = QUEUEING,
) -> Any:
    """Learn from a log whose files are read on all of Ray's machines, one task to a file.

    With raw columns it gives what `dynucb.fit` does. But if `policy` is a `Policy` object, and the
    features are Parquet columns of numbers, they are used as they are, and the statistics are
    those of `Policy.learn`. A bad row fails the whole fit, with a `ValueError` that names its file.

    Parameters
    ----------
    log : folder, file, pattern, or list of them
        Paths that all machines share, or URIs that PyArrow opens.
    policy : str or policy
        A name as for `dynucb.fit`, or a new policy, whose settings are copied.
    features, reward, user, arm
        The columns, as for `dynucb.fit`. Features that are used as they are must come to
        `n_features`, and then only the ids that the policy learns by are needed.
    weight : str, optional
        With such features, the column of how many observations each row counts as.
    categorical, time, propensity, position, available, missing_reward, items, item_features
        As for `dynucb.fit`. With any of them, the columns are raw.
    format, delimiter, encoding, decimal, seed, progress
        As for `dynucb.fit`.
    n_shards : int, optional
        Return a sharded policy: a recommender, or one whose features are used as they are.
    sync_every, ray_options
        With `n_shards`, as for `ShardedPolicy`.
    timeout : float
        The seconds to wait for a free core, and for a shard to start.

    Returns
    -------
    What `dynucb.fit` returns, or a policy of the class of `policy`, or with `n_shards` its shards.

    Examples
    --------
    >>> import pyarrow, pyarrow.parquet
    >>> log = {"city": ["Oslo", "Rome"] * 2, "ad": ["a", "a", "b", "b"], "click": [1, 0, 0, 1]}
    >>> pyarrow.parquet.write_table(pyarrow.table(log), "log.parquet")
    >>> policy = fit("log.parquet", "linucb", arm="ad", reward="click", features=["city"])
    >>> policy.select({"city": "Rome"}).arm
    'b'
    """
    log = list(log) if isinstance(log, Iterator) else log
    features, timeout = column_names("features", features), seconds("timeout", timeout)
    plan = None if n_shards is None else Plan(n_shards, sync_every, ray_options, timeout).checked()
    if has_engine(policy) and policy.n_updates:
        raise ValueError("policy has learned rows already. Fit a new one, and merge the two.")
    if plan and has_engine(policy):
        check_shardable(policy)

    of_raw = time, propensity, position, available, missing_reward, items, item_features
    is_raw = any(given is not None for given in of_raw) or column_names("categorical", categorical)
    if has_engine(policy) and not is_raw and _is_prepared(log, features, arm, weight):
        layout = layout_for(engine_of(policy), features, reward, {"user": user, "arm": arm}, weight)
        require_ray()
        fitted = fit_prepared(find_files(log), name_of(log, "log"), policy, layout, plan, timeout)
    else:
        template, seed = template_of(policy, items is not None), optional_seed(seed)
        named = arm, reward, propensity, user, time, position, features, categorical, available
        roles = Roles(*named, missing_reward=missing_reward).checked()
        dialect = Dialect(delimiter, encoding, decimal, format)
        _check_raw(log, format, template, weight, plan)
        require_ray()
        run = partial(run_on_files, timeout, not plan)
        parted = PartedLog(find_files(log), name_of(log, "log"), roles, dialect, run)
        parted.progress = progress
        fitted = _fit_raw(parted, read_items(items, item_features, parted), template, seed, plan)
    if plan:
        fitted.timeout = min(timeout, TIMEOUT)
    return fitted


def _is_prepared(log: Any, features: tuple[str, ...], arm: object, weight: object) -> bool:
    """Raw columns need an arm, and take no weights. Failing that, the first rows tell."""
    if arm is None or weight is not None:
        return True
    return bool(features) and has_numbers(find_files(log), features)


def _check_raw(log: Any, format: str | None, template: Any, weight: Any, plan: Plan | None) -> None:
    if own := names_its_columns(log, format):
        raise ValueError(f"a {own} log is read in one process. Call dynucb.fit.")
    if weight is not None:
        raise ValueError(
            "weight= goes with a policy object and features that are used as they are. Raw "
            "columns take propensity=."
        )
    if plan and not isinstance(template, Recommender):
        raise ValueError(
            'of the policies that take raw columns, only "recommender" can be sharded. Name it, or '
            "pass a new policy and Parquet columns of numbers."
        )


def _fit_raw(
    log: PartedLog, items: Items | None, template: Any, seed: int | None, plan: Plan | None
) -> Any:
    if isinstance(template, Policy):
        if engine_of(template).model.adds_up and not overrides(template, "learn"):
            return fit_log(log, items, template, seed, learn_sums)
        return fit_log(log, items, template, seed)
    if plan is None:
        return fit_raw(log, items, template, seed)
    with contextlib.ExitStack() as stack:  # A fault leaves no shard running.
        fitted = fit_raw(log, items, template, seed, lambda p: stack.enter_context(shard(p, plan)))
        stack.pop_all()
    return fitted
