"""Policies that ignore the features. Any other should beat them."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from dynucb import engine as ops
from dynucb.decisions import Decision, Slate, choices_of, mark_rewarded
from dynucb.engine import (
    Engine,
    Kernel,
    Model,
    Request,
    RoundTable,
    Rule,
    State,
    new_lock,
    uninterrupted,
)
from dynucb.policies._settings import fixed_changes
from dynucb.storage import Snapshot
from dynucb.validation import FloatArray, IdLike, IdsLike, IntArray, optional_seed, whole_number

_KERNEL = Kernel("popularity")


class Baseline:
    """A per-arm engine that is given a constant in place of the features."""

    _constant: ClassVar[float]

    def __init__(self, *, seed: int | None = None) -> None:
        model = _Counts(State(_KERNEL, "arm", 1, alpha=0.0, ridge=1.0, seed=seed))
        self._lock, self._engine = new_lock(), Engine(type(self).__name__, model, Rule(), None)

    def select(
        self, features: Any = None, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> Decision:
        """Choose one of `arms`, or else one of the rows of `features`. Ties break at random."""
        request, ((index, chance),) = self._choose(features, arms, 1)
        given = {"user": user, "arms": request.arms, "propensity": chance}
        decision: Decision = _decide(Decision, int(index), features, **given)
        return decision

    def rank(
        self, features: Any, k: int, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> Slate:
        """Fill `k` slots in order, without repeats, or as many as there are arms."""
        request, choices = self._choose(features, arms, whole_number("k", k))
        given = {"user": user, "arms": request.arms, "propensities": choices[:, 1]}
        slate: Slate = _decide(Slate, choices[:, 0].astype(int), features, **given)
        return slate

    def probabilities(
        self, features: Any = None, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> FloatArray:
        """Each candidate's chance of being chosen by `select` with these arguments."""
        with self._lock:
            return ops.probabilities(self._engine, self._request(features, arms))

    def _choose(self, features: Any, arms: Any, k: int) -> tuple[Request, FloatArray]:
        with self._lock:
            records = ops.choose(self._engine, request := self._request(features, arms), k)
        return request, records[:, [ops.INDEX, ops.PROPENSITY]]

    def _request(self, features: Any, arms: Any) -> Request:
        if arms is None and np.ndim(features) != 2:
            raise ValueError("pass arms=, or features with a row for each candidate")
        ids = range(np.shape(features)[0]) if arms is None else arms
        return ops.read_request(self._engine, np.full(1, self._constant), None, ids)

    def update(
        self, decision: Decision | Slate, reward: ArrayLike, *, weight: ArrayLike = 1.0
    ) -> None:
        """Learn from a decision or a slate, as `Policy.update` does."""
        with self._lock, uninterrupted():
            choices = choices_of(decision)
            records = np.full((len(choices.arms), ops.RECORD_HEADER + 1), self._constant)
            ops.update(
                self._engine, choices._replace(records=records, columns=None), reward, weight
            )
            mark_rewarded(decision)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments that make a new policy with these settings."""
        return {"seed": self._engine.state.seed}

    def set_params(self, **params: Any) -> Self:
        """A `seed` starts the draws again. What has been learned stays."""
        fixed_changes(type(self).__name__, self.get_params(), params, n_updates=0)
        if params:
            with self._lock, uninterrupted():
                self._engine.state.seed = seed = optional_seed(params["seed"])
                self._engine.reseed(seed)
        return self

    def __getstate__(self) -> tuple[Any, ...]:
        with self._lock:
            ops.export_engine(self._engine, snapshot := Snapshot(self.get_params()))
        added = {
            name: value for name, value in vars(self).items() if name not in ("_lock", "_engine")
        }
        return snapshot.header, snapshot.arrays, added

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        header, arrays, added = state
        Baseline.__init__(self, seed=header["seed"])
        ops.restore_engine(self._engine, Snapshot(header, arrays))
        vars(self).update(added)

    def __repr__(self) -> str:
        seed = self._engine.state.seed
        return f"{type(self).__name__}({'' if seed is None else f'seed={seed}'})"


class Uniform(Baseline):
    """Every candidate is as likely as any other, whatever has been learned.

    Parameters
    ----------
    seed : int, optional

    Examples
    --------
    >>> Uniform().select(arms=["tea", "coffee"]).propensity
    0.5
    """

    _constant = 0.0


class Popularity(Baseline):
    """A click counter: it chooses the arm with the highest mean reward so far, for every user.

    Each arm's mean counts one more row, a little above the mean of all rewards. So an arm that has
    never been shown counts as average among many arms, and is soon tried among few. Arms are told
    apart by their ids, or else by their positions.

    Parameters
    ----------
    seed : int, optional
        For breaking ties.

    Examples
    --------
    >>> policy = Popularity()
    >>> policy.update(policy.select(arms=["tea"]), 0.0)
    >>> policy.update(policy.select(arms=["coffee"]), 1.0)
    >>> policy.rank(None, 3, arms=["tea", "cola", "coffee"]).arms
    ['coffee', 'cola', 'tea']
    """

    _constant = 1.0


class _Counts(Model):
    alpha_has_units = False

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._tallies = state.allocate("tallies", 2, 2)

    def reserve(self, owners: int) -> None:
        super().reserve(owners)
        if owners + 2 > len(self._tallies):
            old, self._tallies = self._tallies, self.state.allocate("tallies", 2 * owners + 2, 2)
            self._tallies[: len(old)] = old

    def export(self, snapshot: Snapshot) -> None:
        snapshot.arrays["tallies"] = self._tallies[: self.state.index.n_slots + 2].copy()

    def restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        rows = self.state.index.n_slots + 2
        self._tallies[:rows] = snapshot.get("tallies", "f", rows, 2)


def without_features(baseline: Baseline, rounds: RoundTable) -> tuple[Engine, RoundTable]:
    """Its engine, and the rounds as that sees them. Columns without ids are their own ids."""
    (size, count), items = rounds.rewards.shape, rounds.candidates
    constants = np.full((count if items is None else len(rounds.features), 1), baseline._constant)
    items = np.tile(np.arange(count), (size, 1)) if items is None else items
    return baseline._engine, RoundTable(constants, rounds.rewards, items, None, None, 1.0)


def _decide(kind: Any, chosen: Any, features: Any, **others: Any) -> Any:
    """The decision keeps the features if they are numbers, so that other policies can learn it."""
    try:
        return kind.of(chosen, features=features, **others)
    except (TypeError, ValueError):
        return kind.of(chosen, **others)
