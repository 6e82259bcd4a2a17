"""The arguments of `MAB`: what mabwiser accepts, and the types of error that it raises."""

import math
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy import ndarray

from dynucb.compat._logs import NOTHING_LEARNED, check_table
from dynucb.validation import (
    LARGEST,
    FloatArray,
    as_floats,
    check_values,
    is_sparse,
    refuse_masked,
    whole_number,
)

_FLOAT64 = np.dtype(np.float64)
_NUMBERS = float, int, np.floating, np.integer, np.bool_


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
        raise _not_a_table(contexts)
    if table.ndim != 2:
        raise _not_rows(table.shape)
    return table


def count_contexts(contexts: Any) -> int:
    """The number of rows, which is all that a context-free policy reads."""
    if not (
        isinstance(contexts, list | ndarray) or is_sparse(contexts) or hasattr(contexts, "to_numpy")
    ):
        raise _not_a_table(contexts)
    try:
        shape = np.shape(contexts)
    except ValueError:
        raise ValueError("contexts has rows of different lengths") from None
    if len(shape) != 2:
        raise _not_rows(shape)
    return int(shape[0])


def _not_a_table(contexts: object) -> TypeError:
    return TypeError(
        "contexts must be a list of rows, an array, a sparse matrix, a series or a data frame, "
        f"but it is {contexts!r:.80}"
    )


def _not_rows(shape: tuple[int, ...]) -> TypeError:
    return TypeError(
        f"contexts has shape {shape}, but it must be (rows, features). "
        "Pass a single context as [context]."
    )


def read_log(decisions: Any, rewards: Any, contexts: Any) -> tuple[Any, Any, FloatArray]:
    """Decisions and rewards as lists or arrays, and a row of contexts for each."""
    decisions, rewards = _read_columns(decisions, rewards)
    table = read_contexts(contexts, len(decisions) == 1)
    if not len(decisions) == len(rewards) == len(table):
        raise ValueError(
            f"there are {len(decisions)} decisions, {len(rewards)} rewards and {len(table)} "
            "contexts, but each decision needs one reward and one context"
        )
    return decisions, rewards, table


def read_context_free_log(decisions: Any, rewards: Any, contexts: Any) -> tuple[Any, Any]:
    """Decisions and rewards as lists or arrays."""
    decisions, rewards = _read_columns(decisions, rewards)
    if contexts is not None:
        raise TypeError(
            "this policy learns nothing from contexts. Leave them out, or use LinUCB, LinGreedy "
            "or LinTS."
        )
    if len(decisions) != len(rewards):
        raise ValueError(
            f"there are {len(decisions)} decisions and {len(rewards)} rewards, "
            "but each decision needs one reward"
        )
    return decisions, rewards


def _read_columns(decisions: Any, rewards: Any) -> tuple[Any, Any]:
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
    return decisions, rewards


def plain_reward(reward: Any) -> float | None:
    """One reward, if it is plainly good. None proves nothing."""
    if not isinstance(reward, _NUMBERS):
        return None
    paid = reward if type(reward) is int else float(reward)  # An int may be beyond any float.
    return paid if abs(paid) <= LARGEST else None


def read_rewards(rewards: Any) -> FloatArray:
    _refuse_missing(refuse_masked, "rewards", rewards)
    paid = as_floats("rewards", rewards)
    if paid.ndim != 1:
        raise ValueError(f"rewards has shape {paid.shape}, but it needs one number for each row")
    _refuse_missing(check_table, "rewards", paid, NOTHING_LEARNED)
    return paid


def read_successes(
    decisions: Any, rewards: Any, binarizer: Callable[..., Any] | None
) -> FloatArray:
    """The rewards of `ThompsonSampling`: 0 or 1, or what the binarizer makes of each."""
    if binarizer is None:
        paid = as_floats("rewards", rewards)
        if paid.ndim == 1 and (others := (paid != 0) & (paid != 1)).any():
            raise ValueError(
                f"rewards[{others.argmax()}] is {paid[others.argmax()]:g}{NOTHING_LEARNED}. "
                "ThompsonSampling needs rewards of 0 or 1, or a binarizer."
            )
        return read_rewards(paid)
    read_rewards(rewards)
    arms = decisions if type(decisions) is list else decisions.tolist()
    name = "the binarizer's results"
    successes = as_floats(name, [*map(binarizer, arms, np.asarray(rewards).tolist())])
    if successes.ndim != 1:
        raise TypeError("the binarizer must return True or False, but it returned a sequence")
    check_values(name, successes, 0, 1, NOTHING_LEARNED)
    return successes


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
