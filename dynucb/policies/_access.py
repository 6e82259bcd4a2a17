"""What the rest of the package may do with a policy, beyond its public methods."""

import contextlib
import copy
import os
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TypeGuard, TypeVar

from dynucb.engine import Engine, copy_all_but_evidence, uninterrupted
from dynucb.policies._learner import Learner
from dynucb.policies._policy import Policy
from dynucb.storage import Snapshot

P = TypeVar("P", bound=Learner)


def engine_of(policy: Learner) -> Engine:
    """Its engine: to read a setting, or to work on under `lock_of(policy)`."""
    return policy._engine


def lock_of(policy: Any) -> threading.RLock:
    lock: threading.RLock = policy._lock
    return lock


def is_learner(policy: object) -> TypeGuard[Learner]:
    """Whether it is of one of our classes that can be saved, or derives from one."""
    return isinstance(policy, Learner) and "_engine" in vars(policy)


def has_engine(policy: object) -> TypeGuard[Policy]:
    """Whether it is also a `Policy`, whose engine takes matrices as they are given."""
    return isinstance(policy, Policy) and is_learner(policy)


def overrides(policy: object, *methods: str) -> bool:
    """Whether a call of one of these would run code that is not the engine's."""
    return not is_learner(policy) or any(
        getattr(getattr(policy, name), "__func__", None) is not getattr(policy._kind, name)
        for name in methods
    )


def restarted(policy: P, **settings: Any) -> P:
    """One of the same class and attributes that has learned nothing, with some new settings."""
    with policy._lock:
        own, keeps_arms = policy._settings(), "arms" not in settings
        own |= {name: settings[name] for name in own.keys() & settings.keys()}
        own["explore"] = copy.deepcopy(own["explore"])
        fresh = object.__new__(type(policy))
        fresh._install(policy._fresh_engine(own, keeps_arms))
    _copy_attributes(policy, fresh)
    if overrides(policy, "set_params"):
        fresh.set_params(**settings)
    return fresh


def reseeded(policy: P, seed: int) -> P:
    """A copy with all that it has learned, and draws of its own."""
    _copy_attributes(policy, twin := copy.deepcopy(policy))
    twin._engine.reseed(seed)
    return twin


def _copy_attributes(source: Learner, target: Learner) -> None:
    """Those that `target` lacks. What cannot be copied, such as a lock, is shared."""
    copies: dict[int, Any] = {id(source): target}
    for name in source._added().keys() - vars(target).keys():
        vars(target)[name] = value = vars(source)[name]
        with contextlib.suppress(TypeError):
            vars(target)[name] = copy.deepcopy(value, copies)


def emptied(policy: Policy) -> Policy:
    """One of our own class without evidence, which is otherwise the same: in its draws too."""
    with policy._lock:
        blank: Policy = policy._kind(**policy._settings())
        copy_all_but_evidence(policy._engine, blank._engine)
    return blank


def snapshot_of(policy: Learner) -> Snapshot:
    """One that `load` will accept."""
    return policy._checked(policy._snapshot())


def take_snapshot(policy: Learner) -> Callable[[], Snapshot]:
    """The same in two steps: the copy now, and its checks when the result is called."""
    return partial(policy._checked, policy._snapshot())


def take_state(source: Learner, target: Learner) -> bool:
    """Give `target` all that `source` knows, if they are of one kind. It keeps its own draws."""
    if is_alike := source._kind is target._kind:
        with target._lock, uninterrupted():
            source._engine.state.random.state = target._engine.random_state
            target._fast.retire()
            target._install(source._engine)
    return is_alike


def save_within(
    policy: Learner, path: str | os.PathLike[str], wrap: Callable[[Snapshot], Snapshot]
) -> None:
    """`Policy.save`, for a file that holds more than the policy."""
    policy._save(path, wrap)
