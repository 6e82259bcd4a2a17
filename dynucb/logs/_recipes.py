"""Policies by name, such as "linucb" or "dynucb:n_clusters=4,alpha=0.3"."""

import contextlib
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from dynucb.explorers import EpsilonGreedy
from dynucb.logs._design import Design, plan
from dynucb.logs._items import Items
from dynucb.logs._log import Log
from dynucb.logs._raw import RawPolicy
from dynucb.logs._text import option
from dynucb.policies import KINDS, Bandit, Policy, Recommender, engine_of, restarted, runs_own_code

#: A policy that is given its users starts with none.
RECIPES: dict[str, Callable[..., Policy]] = {
    name: partial(kind, users=[]) if "users" in inspect.signature(kind).parameters else kind
    for name, kind in KINDS.items()
}
_RAW: dict[str, Callable[..., RawPolicy]] = {"bandit": Bandit, "recommender": Recommender}
NAMES = *RECIPES, *_RAW
_CLASS_NAMES = {kind.__name__.lower(): name for name, kind in KINDS.items()}
_NOT_BY_NAME = {"n_features", "seed", "explore", "arms", "users", "initial_clusters", "graph"}
_NOT_BY_NAME |= {"friends", "floors", "caps"}


def recipe_of(text: str) -> str | None:
    """The name in front of any settings, if it is one of ours."""
    name = text.partition(":")[0].strip().lower().replace("-", "").replace("_", "")
    return name if name in NAMES else _CLASS_NAMES.get(name)


def template_of(policy: Any, has_items: bool) -> Policy | RawPolicy:
    """A policy that has learned nothing, and whose `n_features` does not count."""
    if isinstance(policy, Policy | RawPolicy):
        if policy.n_updates:
            raise ValueError(f"{policy!r} has learned already. Pass a new policy, or a name.")
        return policy
    if not isinstance(policy, str):
        raise TypeError(f"a policy must be a name or one of dynucb's policies, not {policy!r:.80}")
    name = recipe_of(policy)
    if name is None:
        raise ValueError(f"there is no policy {policy!r}. The names are {', '.join(NAMES)}.")
    make: Callable[..., Any] = _RAW.get(name) or partial(RECIPES[name], 1)
    allowed = make().get_params().keys() - _NOT_BY_NAME | {"epsilon"}
    settings: dict[str, Any] = {"per": None if has_items else "arm"} if "per" in allowed else {}
    for pair in filter(str.strip, policy.partition(":")[2].split(",")):
        key, _, value = (part.strip().lower() for part in pair.partition("="))
        if key not in allowed:
            raise ValueError(f"{name} has no setting {key!r}. It has {', '.join(sorted(allowed))}.")
        settings[key] = _setting(value)
    try:
        if "epsilon" in settings:
            settings["explore"] = EpsilonGreedy(settings.pop("epsilon"))
        made: Policy | RawPolicy = make(**settings)
    except (TypeError, ValueError) as error:
        raise ValueError(f"in {policy!r}, {error}") from None
    return made


def _setting(text: str) -> int | float | str | None:
    if text in ("true", "false"):
        return text == "true"
    for number in int, float:
        with contextlib.suppress(ValueError):
            return number(text)
    return None if text == "none" else text


def design_for(template: Policy, name: str, log: Log, items: Items | None) -> Design:
    """How the policy sees the log. What it cannot use goes into the log's notes."""
    engine = engine_of(template)
    require_users(engine.per, name, log)
    least, most = log.reward_range
    if least < engine.reward_range[0] or most > engine.reward_range[1]:
        raise ValueError(
            f"{name} takes rewards from 0 to 1, but column {log.roles.reward!r} runs from "
            f"{least:g} to {most:g}"
        )
    return plan(log, items, engine.per, name)


def require_users(per: str | None, name: str, log: Log) -> None:
    if per == "user" and log.roles.user is None:
        raise ValueError(f"{name} learns by user. Name the column of users with {option('user')}.")
    if per == "user" and log.stranger:
        raise ValueError(
            f"{log.stranger}, but {name} needs a user in every row. The policies bandit, "
            "recommender and linucb take strangers."
        )


def start(template: Policy, design: Design, seed: int | None) -> Policy:
    """A new policy with the template's settings, for this design. Its ids are text."""
    settings: dict[str, Any] = template.get_params() | {"n_features": len(design.labels)}
    if settings["seed"] is None:
        settings["seed"] = seed
    if engine_of(template).per == "arm":
        settings["arms"] = design.arms
    if settings.get("initial_clusters"):
        settings["initial_clusters"] = {str(u): c for u, c in settings["initial_clusters"].items()}
    if settings.get("friends") is not None:
        settings["friends"] = [tuple(map(str, pair)) for pair in settings["friends"]]
    if "users" in settings:
        settings["users"] = list(map(str, settings["users"]))
        if not isinstance(settings["graph"], str):
            settings["graph"] = [tuple(map(str, pair)) for pair in settings["graph"]]
    return (
        restarted(template, **settings) if runs_own_code(template) else type(template)(**settings)
    )
