"""What the rest of the package may do with a policy, beyond its public methods."""

import contextlib
import copy
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeGuard, TypeVar

from dynucb.engine import Engine, copy_all_but_evidence
from dynucb.policies._policy import Policy
from dynucb.storage import Snapshot, write

P = TypeVar("P", bound=Policy)


def engine_of(policy: Policy) -> Engine:
    """Its engine: to read a setting, or to work on if no other thread has the policy."""
    return policy._engine


@contextlib.contextmanager
def locked(policy: Policy) -> Iterator[Engine]:
    """Its engine, with the lock held."""
    with policy._lock:
        yield policy._engine


def has_engine(policy: object) -> TypeGuard[Policy]:
    """Whether it is one of our policies, or derives from one."""
    return isinstance(policy, Policy) and "_engine" in vars(policy)


def overrides(policy: object, *methods: str) -> bool:
    """Whether a call of one of these would run code that is not the engine's."""
    return not has_engine(policy) or any(
        getattr(getattr(policy, name), "__func__", None) is not getattr(Policy, name)
        for name in methods
    )


def restarted(policy: P, **settings: Any) -> P:
    """One of the same class and attributes that has learned nothing, with some new settings."""
    with policy._lock:
        own, keeps_arms = policy._settings(), "arms" not in settings
        own |= {name: settings.pop(name) for name in own.keys() & settings.keys()}
        own["explore"] = copy.deepcopy(own["explore"])
        fresh = object.__new__(type(policy))
        fresh._install(policy._fresh_engine(own, keeps_arms))
        vars(fresh).update(copy.deepcopy(policy._added(), {id(policy): fresh}))
    return fresh.set_params(**settings) if settings else fresh


def emptied(policy: Policy) -> Policy:
    """One of our own class without evidence, which is otherwise the same: in its draws too."""
    with policy._lock:
        blank = policy._kind(**policy._settings())
        copy_all_but_evidence(policy._engine, blank._engine)
    return blank


def snapshot_of(policy: Policy) -> Snapshot:
    """One that `load` will accept."""
    return policy._checked_snapshot()


def save_within(
    policy: Policy, path: str | os.PathLike[str], wrap: Callable[[Snapshot], Snapshot]
) -> None:
    """`Policy.save`, for a file that holds more than the policy."""
    with policy._saving:
        write(path, wrap(policy._checked_snapshot()))
