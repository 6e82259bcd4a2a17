"""The arguments of `MAB`: what mabwiser accepts, and the types of error that it raises."""

import math
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy import ndarray

from dynucb.compat._logs import NOTHING_LEARNED, check_table
from dynucb.validation import FloatArray, as_floats, is_sparse, refuse_masked, whole_number

_FLOAT64 = np.dtype(np.float64)


def check_arm(arm: object) -> None:
    if arm is None or (isinstance(arm, float | np.floating) and not math.isfinite(arm)):
        raise ValueError(f"an arm is {arm}, but it must be a string or a finite number")
    if not isinstance(arm, Hashable):
        raise TypeError(f"an arm is {arm!r:.80}, but it must be a string or a finite number")


def check_settings(arms: object, seed: object, n_jobs: object, backend: object) -> None:
    if not isinstance(arms, list):
        raise TypeError(f"arms must be a list, but it is {arms!r:.80}")
    for arm in arms:
        check_arm(arm)
    if len(set(arms)) < len(arms):
        raise ValueError(f"arms has {Counter(arms).most_common(1)[0][0]!r} more than once")
    whole_number("seed", seed, 0)
    if not isinstance(n_jobs, int):
        raise TypeError(f"n_jobs must be a whole number, but it is {n_jobs!r}")
    if n_jobs == 0:
        raise ValueError("n_jobs is 0. Leave it at 1.")
    if not isinstance(backend, str | None):
        raise TypeError(f"backend must be a string or None, but it is {backend!r}")


def read_contexts(contexts: Any, series_is_row: bool) -> FloatArray:
    """A table of floats, whose values are not yet checked. Columns go by position."""
    if type(contexts) is ndarray and contexts.dtype is _FLOAT64 and contexts.flags.carray:
        table = contexts
    elif isinstance(contexts, list | ndarray) or is_sparse(contexts):
        table = as_floats("contexts", contexts)
    elif hasattr(contexts, "to_numpy"):
        table = as_floats("contexts", contexts.to_numpy())
        if table.ndim == 1:
            table = table[None] if series_is_row else table[:, None]
    else:
        raise TypeError(
            "contexts must be a list of rows, an array, a sparse matrix, a series or a data frame, "
            f"but it is {contexts!r:.80}"
        )
    if table.ndim != 2:
        raise TypeError(
            f"contexts has shape {table.shape}, but it must be (rows, features). "
            "Pass a single context as [context]."
        )
    return table


def read_log(decisions: Any, rewards: Any, contexts: Any) -> tuple[Any, Any, FloatArray]:
    """Decisions and rewards as lists or arrays, and a row of contexts for each."""
    if type(decisions) is not list:
        decisions = _column("decisions", decisions)
        if type(decisions) is not ndarray:
            refuse_masked("decisions", decisions)
    elif decisions and isinstance(decisions[0], (list, ndarray)):
        refuse_masked("decisions", decisions)
        raise ValueError(f"decisions[0] is {decisions[0]!r:.80}, but it must be a single arm")
    elif len(decisions) > 1:
        refuse_masked("decisions", decisions)
    if type(rewards) is not list:
        rewards = _column("rewards", rewards)
    table = read_contexts(contexts, len(decisions) == 1)
    if not len(decisions) == len(rewards) == len(table):
        raise ValueError(
            f"there are {len(decisions)} decisions, {len(rewards)} rewards and {len(table)} "
            "contexts, but each decision needs one reward and one context"
        )
    return decisions, rewards, table


def read_rewards(rewards: Any) -> FloatArray:
    _refuse_missing(refuse_masked, "rewards", rewards)
    paid = as_floats("rewards", rewards)
    if paid.ndim != 1:
        raise ValueError(f"rewards has shape {paid.shape}, but it needs one number for each row")
    _refuse_missing(check_table, "rewards", paid, NOTHING_LEARNED)
    return paid


def _refuse_missing(check: Callable[..., None], *arguments: Any) -> None:
    try:
        check(*arguments)
    except ValueError as error:
        raise TypeError(*error.args) from None  # The type that mabwiser's callers catch.


def read_arm_features(arms: list[Any], arm_to_features: Any, quantile: object) -> FloatArray:
    """A row for each arm, from the arguments of `warm_start`."""
    if not isinstance(arm_to_features, dict):
        raise TypeError(f"arm_to_features must be a dict, but it is {arm_to_features!r:.80}")
    if not isinstance(quantile, float):
        raise TypeError(f"distance_quantile must be a float, such as 0.5, but it is {quantile!r}")
    if not 0 <= quantile <= 1:
        raise ValueError(f"distance_quantile must be from 0 to 1, but it is {quantile}")
    if odd := arm_to_features.keys() ^ set(arms):
        raise ValueError(
            f"arm_to_features needs exactly the arms as its keys. They differ in {odd!r:.200}."
        )
    table = as_floats("arm_to_features", [arm_to_features[arm] for arm in arms])
    if arms and table.ndim != 2:
        raise ValueError("arm_to_features needs a list of numbers for each arm")
    return table


def _column(name: str, values: Any) -> Any:
    if not (isinstance(values, list | ndarray) or hasattr(values, "to_numpy")):
        raise TypeError(f"{name} must be a list, an array or a series, but it is {values!r:.80}")
    column = np.array(values, object) if isinstance(values, list) else np.asanyarray(values)
    if column.ndim != 1:
        error = ValueError if isinstance(values, list | ndarray) else TypeError
        raise error(f"{name} has shape {column.shape}, but it must be a single column")
    return column
