"""What a user may pass as policies, and their names."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dynucb._loading import load
from dynucb.logs import RECIPES, recipe_of, template_of
from dynucb.policies import Popularity, is_policy

UNIFORM, POPULARITY, LOGGED = "uniform", "popularity", "logged"
MAX_POLICIES = 100


def open_policies(policies: Any, has_items: bool) -> dict[str, Any]:
    """Name the policies, and open or make each, so that a fault shows before the log is read."""
    if isinstance(policies, Mapping):
        named = [(str(name), policy) for name, policy in policies.items()]
    else:
        several = isinstance(policies, Iterable) and not isinstance(policies, str)
        several = several and not hasattr(policies, "columns")
        named = [(_name_of(policy), policy) for policy in (policies if several else [policies])]
    if not 1 <= len(named) <= MAX_POLICIES:
        raise ValueError(f"there must be 1 to {MAX_POLICIES} policies, but there are {len(named)}")
    name, count = Counter([LOGGED, *(name for name, _ in named)]).most_common(1)[0]
    if count > 1:
        taken = "is kept for the log's own policy" if name == LOGGED else "is given twice"
        raise ValueError(f"the name {name!r} {taken}. Each policy needs a name of its own.")
    return {name: _opened(policy, has_items) for name, policy in named}


def _name_of(policy: Any) -> str:
    return os.fspath(policy) if isinstance(policy, str | os.PathLike) else type(policy).__name__


def _opened(policy: Any, has_items: bool) -> Any:
    if isinstance(policy, str) and policy.strip().lower() == UNIFORM:
        return UNIFORM
    if isinstance(policy, str) and policy.strip().lower() == POPULARITY:
        return Popularity()
    if isinstance(policy, str) and recipe_of(policy):
        return template_of(policy, has_items)
    if isinstance(policy, str | os.PathLike):
        if not Path(policy).expanduser().is_file():
            raise ValueError(
                f"{os.fspath(policy)!r} is neither a saved file nor the name of a policy. "
                f"The names are {', '.join([UNIFORM, *RECIPES, POPULARITY])}."
            )
        return load(Path(policy).expanduser())
    if is_policy(policy) or isinstance(policy, Mapping) or hasattr(policy, "columns"):
        return policy
    raise TypeError(
        "a policy must be a name, a saved file, an object with select and update, or a dict from "
        f"arms to their chances, not {policy!r:.80}. Such a dict needs a name: "
        "{'rule': {'tea': 1}}."
    )
