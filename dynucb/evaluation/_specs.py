"""What a user may pass as policies, and their names."""

import inspect
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from dynucb._loading import load
from dynucb.logs import NAMES, EncodedPolicy, encoding_of, recipe_of, template_of
from dynucb.policies import Popularity, engine_of, is_policy

UNIFORM, POPULARITY, LOGGED = "uniform", "popularity", "logged"
MAX_POLICIES = 100


class FromColumn(NamedTuple):
    """A policy whose "chosen" arms or whose "chances" are in a column of the log."""

    kind: str
    name: str


def open_policies(policies: Any, has_items: bool) -> dict[str, Any]:
    """Name the policies, and open or make each, so that a fault shows before the log is read."""
    if isinstance(policies, Mapping):
        named = [(str(name), policy) for name, policy in policies.items()]
    else:
        several = isinstance(policies, Iterable) and not isinstance(policies, str)
        several = several and not hasattr(policies, "shape")
        named = [(_name_of(policy), policy) for policy in (policies if several else [policies])]
    if not 1 <= len(named) <= MAX_POLICIES:
        raise ValueError(f"there must be 1 to {MAX_POLICIES} policies, but there are {len(named)}")
    name, count = Counter([LOGGED, *(name for name, _ in named)]).most_common(1)[0]
    if count > 1:
        taken = "is kept for the log's own policy" if name == LOGGED else "is given twice"
        raise ValueError(f"the name {name!r} {taken}. Each policy needs a name of its own.")
    return {name: _opened(policy, has_items) for name, policy in named}


def columns_of(specs: Iterable[Any]) -> Iterator[str]:
    """The columns of the log that the policies need for themselves."""
    for spec in specs:
        if isinstance(spec, FromColumn):
            yield spec.name
        elif isinstance(spec, EncodedPolicy):
            yield from spec.columns


def user_of(specs: Iterable[Any]) -> str | None:
    """The column of users, if a saved policy needs it."""
    saved = (spec for spec in specs if isinstance(spec, EncodedPolicy))
    return next((encoding_of(s)[1] for s in saved if engine_of(s.policy).per == "user"), None)


def _name_of(policy: Any) -> str:
    if isinstance(policy, str | os.PathLike):
        return os.fspath(policy)
    return policy.__name__ if inspect.isroutine(policy) else type(policy).__name__


def _opened(policy: Any, has_items: bool) -> Any:
    if isinstance(policy, str) and policy.strip().lower() == UNIFORM:
        return UNIFORM
    if isinstance(policy, str) and policy.strip().lower() == POPULARITY:
        return Popularity()
    if isinstance(policy, str) and (match := re.fullmatch("(chosen|chances):(.*\\S.*)", policy)):
        return FromColumn(*match.groups())
    if isinstance(policy, str) and recipe_of(policy):
        return template_of(policy, has_items)
    if isinstance(policy, str | os.PathLike):
        if not Path(policy).expanduser().is_file():
            raise ValueError(
                f"{os.fspath(policy)!r} is neither a saved file nor the name of a policy. "
                f"The names are {', '.join([UNIFORM, *NAMES, POPULARITY])}. For a column of "
                "the log, write chosen:COLUMN or chances:COLUMN."
            )
        return load(Path(policy).expanduser())
    is_stated = isinstance(policy, Mapping | list | tuple) or bool(getattr(policy, "shape", ()))
    if is_policy(policy) or is_stated or (callable(policy) and not isinstance(policy, type)):
        return policy
    raise TypeError(
        "a policy must be a name, a saved file, an object with select and update, a function of a "
        f"row, or an array or a dict of chances, not {policy!r:.80}. Such a dict needs a name: "
        "{'rule': {'tea': 1}}."
    )
