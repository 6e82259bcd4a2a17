"""Any object with `select` and `update` is a policy. This is how the package drives one."""

import copy
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from dynucb.decisions import Decision, Slate
from dynucb.policies._access import is_learner, overrides, reseeded
from dynucb.validation import FloatArray, Id


class PolicyLike(Protocol):
    def select(self, features: Any, user: Any = None, arms: Any = None) -> Decision: ...

    def update(self, decision: Any, reward: Any) -> object: ...


def is_policy(candidate: object) -> bool:
    has_methods = all(callable(getattr(candidate, name, None)) for name in ("select", "update"))
    is_frame = hasattr(candidate, "to_numpy")  # pandas has both methods.
    is_ours = is_learner(candidate)  # A recommender has `recommend` for `select`.
    return is_ours or (has_methods and not (is_frame or isinstance(candidate, type)))


def runs_own_code(policy: object) -> bool:
    """Whether it chooses or learns by code that the kernels know nothing of."""
    return overrides(policy, "select", "rank", "update")


def provides(policy: object, method: str) -> bool:
    """Whether to use its `rank` or its `probabilities`.

    A subclass that overrides `select` only inherits these, and they would bypass its override.
    """
    if is_learner(policy):
        return overrides(policy, method) or not overrides(policy, "select")
    return callable(getattr(policy, method, None))


def call(method: Callable[..., Any], *first: Any, user: Any, arms: Any) -> Any:
    """Pass `user` and `arms` by name, as far as the method takes them so, or else by position."""
    names = _keywords(getattr(method, "__func__", method))
    if not names:
        return method(*first, user, arms)
    return method(*first, **{name: user if name == "user" else arms for name in names})


@functools.lru_cache(maxsize=64)
def _keywords(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return [name for name in ("user", "arms") if takes_any or name in parameters]


class Shown(NamedTuple):
    """What a policy chose in one round, first slot first."""

    indices: list[int]
    propensities: list[float | None]
    pending: Slate | list[Decision]

    def reward(self, policy: Any, rewards: FloatArray) -> None:
        if isinstance(self.pending, Slate):
            policy.update(self.pending, rewards)
        else:
            for decision, reward in zip(self.pending, rewards.tolist(), strict=True):
                policy.update(decision, reward)


def show(
    policy: Any, features: FloatArray, user: Id | None, arms: Sequence[Id] | None, k: int | None
) -> Shown:
    """One choice, or k. Without `rank`, it selects again and again from those that are left."""
    count = len(features if arms is None else arms)
    if k is None:
        decision = _select(policy, features, user, arms, count)
        return Shown([decision.index], [decision.propensity], [decision])
    if provides(policy, "rank"):
        slate = call(policy.rank, features, k, user=user, arms=arms)
        indices = slate.indices.tolist() if isinstance(slate, Slate) else []
        if len(set(indices)) != k or len(indices) != k or max(indices) >= count:
            raise ValueError(
                f"{type(policy).__name__}.rank must return a Slate of {k} of the {count} "
                f"candidates, as Slate.of makes one, but it returned {slate!r:.80}"
            )
        known = slate.propensities
        return Shown(indices, [None] * k if known is None else known.tolist(), slate)
    ids, left, indices, decisions = range(count) if arms is None else arms, [*range(count)], [], []
    for _ in range(k):
        table = features if np.ndim(features) < 2 else features[left]
        decisions.append(_select(policy, table, user, [ids[i] for i in left], len(left)))
        indices.append(left[decisions[-1].index])
        left = [i for i in left if ids[i] != ids[indices[-1]]]
    return Shown(indices, [decision.propensity for decision in decisions], decisions)


def _select(policy: Any, features: FloatArray, user: Any, arms: Any, count: int) -> Decision:
    decision, name = call(policy.select, features, user=user, arms=arms), type(policy).__name__
    if not isinstance(decision, Decision):
        raise TypeError(
            f"{name}.select must return a Decision, as Decision.of makes one, but it returned "
            f"{decision!r:.80}"
        )
    if not 0 <= decision.index < count:
        raise ValueError(f"{name}.select chose candidate {decision.index}, but there are {count}")
    return decision


def settings_of(policy: Any) -> dict[str, Any]:
    """A policy of the user's own has settings if it has scikit-learn's two methods."""
    has_both = hasattr(policy, "get_params") and hasattr(policy, "set_params")
    return policy.get_params() if has_both else {}


def seeded_copy(policy: Any, seed: int, keeps_seed: bool = False) -> Any:
    """A copy that draws from this seed, if it takes one, or with `keeps_seed` if it has none."""
    if is_learner(policy):
        return reseeded(policy, seed)
    policy, settings = copy.deepcopy(policy), settings_of(policy)
    if "seed" in settings and (settings["seed"] is None or not keeps_seed):
        policy.set_params(seed=seed)
    return policy
