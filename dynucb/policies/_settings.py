"""A policy's settings, compared and put into words."""

import inspect
import reprlib
from collections.abc import Container
from typing import Any

import numpy as np

from dynucb.notices import html_table

#: The settings that may change at any time.
MUTABLE = "alpha", "explore", "n_jobs"


def fixed_changes(
    name: str, current: dict[str, Any], given: dict[str, Any], n_updates: int
) -> list[str]:
    """Those of the `given` settings that take a new policy."""
    if unknown := sorted(given.keys() - current.keys()):
        raise ValueError(f"{name} has no setting {unknown[0]!r}. It has {list(current)}.")
    changed = [key for key in given if key not in MUTABLE and not _same(given[key], current[key])]
    if changed and n_updates:
        raise ValueError(
            f"{changed[0]} cannot change once rows have been learned; only alpha, "
            "explore and n_jobs can. Make a new policy."
        )
    return changed


def check_mergeable(name: str, mine: dict[str, Any], theirs: dict[str, Any]) -> None:
    for setting in "n_features", "ridge", "per", "n_clusters", "item_effects":
        if setting in mine.keys() & theirs.keys() and mine[setting] != theirs[setting]:
            raise ValueError(
                f"{name} has {setting}={theirs[setting]!r}, "
                f"but this policy has {setting}={mine[setting]!r}"
            )


def describe(policy: Any, unmentioned: Container[str] = ()) -> str:
    """The call that makes it, without the settings that are at their defaults."""
    defaults = inspect.signature(type(policy)).parameters
    shown = [
        f"{name}={_brief(value)}"
        for name, value in policy.get_params().items()
        if name not in unmentioned
        and (name not in defaults or not _same(value, defaults[name].default))
    ]
    return f"{type(policy).__name__}({', '.join(shown)})"


def _brief(value: Any) -> str:
    brief = reprlib.Repr()
    brief.maxother = 200
    return brief.repr(value.tolist() if isinstance(value, np.ndarray) else value)


def _same(left: Any, right: Any) -> bool:
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        return np.array_equal(left, right)
    is_flag = isinstance(left, bool | np.bool_), isinstance(right, bool | np.bool_)
    return is_flag[0] == is_flag[1] and bool(left == right)


def summary_table(title: str, policy: Any, **facts: Any) -> str:
    """For a notebook: what it has learned from, and its settings."""
    lists = {name: getattr(policy, name, None) for name in ("arms", "items")} | facts
    rows = [("rows learned", f"{policy.n_updates:,}")]
    for name, listed in lists.items():
        if listed:
            more = f", and {len(listed) - 10:,} more" * (len(listed) > 10)
            rows.append((name, ", ".join(f"{each!s:.24}" for each in listed[:10]) + more))
    settings = policy.get_params().items()
    rows += [(k, _brief(v)) for k, v in settings if k not in lists and v is not None]
    return html_table(title, [], rows, texts=2)
