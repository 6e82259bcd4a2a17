"""The contract that `simulate`, `compare` and `evaluate` rely on, for a policy of your own."""

import copy
import inspect
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dynucb.decisions import Decision, Slate
from dynucb.policies import call, engine_of, has_engine, is_policy, provides, show
from dynucb.simulation import Rounds, simulate
from dynucb.validation import FloatArray

__all__ = ["check_policy"]

_ARMS = ["a", 10, "c", 0, "e"]
_DRAWS = 2000


def check_policy(policy: Any, *, n_features: int | None = None) -> None:
    """Raise an `AssertionError` that names the first promise that a policy breaks.

    It needs `select` and `update`. If it has `rank` or `probabilities`, they are checked too.

    Parameters
    ----------
    policy : a class, a function that makes a policy, or a policy
        A policy is copied, and not changed.
    n_features : int, optional
        The width of the features that it is given: by default its own `n_features`, or else 3.
        A class or a function with a required argument gets this number.

    Examples
    --------
    >>> class First:
    ...     def select(self, features, user=None, arms=None):
    ...         return Decision.of(0, features=features, user=user, arms=arms, propensity=1.0)
    ...     def update(self, decision, reward): ...
    >>> check_policy(First)
    """
    make = _factory(policy, n_features or 3)
    sample = make()
    name, dim = type(sample).__name__, n_features or getattr(sample, "n_features", 3)
    if not is_policy(sample):
        raise AssertionError(f"{name} must have the methods select and update")
    for check in _CHECKS:
        table = np.random.default_rng(0).random((len(_ARMS), dim))
        try:
            check(make(), table)
        except Exception as error:
            cause = error if isinstance(error, AssertionError) else f"it raised {error!r}"
            raise AssertionError(
                f"{name} breaks this promise: {check.__doc__} But {cause}"
            ) from error


def _factory(policy: Any, dim: int) -> Callable[[], Any]:
    if is_policy(policy) or not callable(policy):
        return partial(copy.deepcopy, policy)
    try:
        inspect.signature(policy).bind()
    except TypeError:
        return partial(policy, dim)
    return partial(policy)


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise AssertionError(fault)


def _select(policy: Any, table: FloatArray, user: Any = "ann", arms: Any = _ARMS) -> Decision:
    (decision,) = show(policy, table, user, arms and list(arms), None).pending
    return decision


def _train(policy: Any, table: FloatArray) -> None:
    for t in range(30):
        decision = _select(policy, table, t % 3)
        policy.update(decision, float(decision.index % 2))


def _names_its_choice(policy: Any, table: FloatArray) -> None:
    """A decision names the chosen candidate and its user, and `select` leaves its input alone."""
    needs_arms = has_engine(policy) and engine_of(policy).reads_arms
    for user, arms in ("ann", _ARMS), (7, _ARMS[::-1]), ("bo", _ARMS if needs_arms else None):
        given = table.copy()
        decision = _select(policy, given, user, arms)
        arm = decision.index if arms is None else arms[decision.index]
        _require(decision.arm == arm, f"it gave {decision!r} for arms={arms}")
        _require(decision.user == user, f"it gave {decision!r} for user={user!r}")
        _require(np.array_equal(given, table), "it changed the features")


def _takes_any_number_of_candidates(policy: Any, table: FloatArray) -> None:
    """It chooses among the candidates that it is given, be they one or many."""
    _train(policy, table)
    _select(policy, np.tile(table, (8, 1)), "a stranger", range(8 * len(table)))
    chance = _select(policy, table[:1], "ann", ["only"]).propensity
    _require(chance is None or np.isclose(chance, 1), f"a lone candidate's propensity is {chance}")


def _learns_late(policy: Any, table: FloatArray) -> None:
    """`update` takes decisions in any order, also after a trip through JSON."""
    decisions = [_select(policy, table, user) for user in ("ann", "bo", "ann")]
    for decision, reward in zip(reversed(decisions), (1.0, 0.0, 0.5), strict=True):
        policy.update(Decision.from_json(decision.to_json()), reward)


def _tells_its_chances(policy: Any, table: FloatArray) -> None:
    """Candidates are chosen as often as their propensities say, and `probabilities`, if any."""
    _train(policy, table)
    told: dict[int, list[float | None]] = defaultdict(list)
    for _ in range(_DRAWS):
        decision = _select(policy, table)
        told[decision.index].append(decision.propensity)
    for index, own in told.items():  # Even estimates, which vary, must undo the choice's chance.
        if None not in own and len(own) > _DRAWS // 5:
            mean = (1 / np.array(own)).sum() / _DRAWS
            _require(
                abs(mean - 1) < 0.3,
                f"weights of 1 / propensity count candidate {index} {mean:.3g} times",
            )
    is_exact = all(len(set(own)) == 1 and own[0] is not None for own in told.values())
    claims = [(index, own[0] or 0.0) for index, own in told.items() if is_exact]
    if provides(policy, "probabilities"):
        chances = np.asarray(call(policy.probabilities, table, user="ann", arms=list(_ARMS)))
        is_valid = chances.shape == (len(table),) and np.isclose(chances.sum(), 1)
        _require(is_valid and chances.min() >= 0, f"its probabilities are {chances}")
        claims += enumerate(chances.tolist()) if is_exact else []
    for index, chance in claims:
        count, spread = len(told[index]), np.sqrt(_DRAWS * chance * abs(1 - chance))
        _require(
            abs(count - _DRAWS * chance) <= 5 * spread + (0 < chance < 1),
            f"it chose candidate {index} in {count} of {_DRAWS} calls, at a chance of {chance:.3g}",
        )


def _fills_slates(policy: Any, table: FloatArray) -> None:
    """`rank` fills k slots, or as many as there are arms, with no arm twice."""
    if not provides(policy, "rank"):
        return
    for k, arms in (2, _ARMS), (9, _ARMS), (5, ["a", "a", "b", "b", "a"]):
        slate = call(policy.rank, table, k, user="ann", arms=list(arms))
        _require(isinstance(slate, Slate), f"it returned {slate!r:.80}")
        is_full = len(slate) == len(set(slate.arms)) == min(k, len(set(arms)))
        is_named = slate.arms == [arms[i] for i in slate.indices] and slate.user == "ann"
        _require(is_full and is_named, f"it gave {slate!r} for k={k} and arms={arms}")
        policy.update(slate, np.eye(len(slate))[0])


def _plays_as_a_copy(policy: Any, table: FloatArray) -> None:
    """A deep copy of it plays rounds in `simulate`."""
    offered = np.argsort(np.random.default_rng(1).random((20, len(table))), axis=1)[:, :3]
    rounds = Rounds(table, offered % 2, candidates=offered, users=np.arange(20) % 4)
    for k in None, 2:
        simulate(copy.deepcopy(policy), rounds, k=k)


_CHECKS = (
    _names_its_choice,
    _takes_any_number_of_candidates,
    _learns_late,
    _tells_its_chances,
    _fills_slates,
    _plays_as_a_copy,
)
