"""What every policy is made of: settings, a lock, compiled state, and the ids of its owners."""

import contextlib
import inspect
import reprlib
import threading
from collections.abc import Callable, Container, Iterator, Sequence
from types import ModuleType
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._index import Registry
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._memory import address_of
from dynucb.engine._threads import optional_jobs
from dynucb.explorers._explorers import Explorer, optional_explorer
from dynucb.features._frames import Columns
from dynucb.kernels.drivers import upkeep
from dynucb.kernels.drivers.batches import Batch
from dynucb.kernels.drivers.checking import BAD_SHAPE, NO_ROOM
from dynucb.kernels.drivers.learning import Log
from dynucb.kernels.state import policy as kernel
from dynucb.notices._warnings import warn
from dynucb.policies._lineup import Lineup
from dynucb.policies._state import State
from dynucb.storage._archive import Snapshot
from dynucb.validation._arrays import FloatArray, IntArray, check_values
from dynucb.validation._ids import Id
from dynucb.validation._settings import optional_seed, positive_number, real_number, whole_number

MAX_FEATURES = 4096


def seed_words(seed: int | None) -> list[int]:
    """Three independent signed words: for choices, for hashing ids, and for a model's own use."""
    words: list[int] = (
        np.random.SeedSequence(seed).generate_state(3, np.uint64).view(np.int64).tolist()
    )
    return words


class Foundation:
    """An owner is whoever a learned row belongs to: a user, an arm, or slot 0 of a shared model."""

    def _set_up(
        self,
        struct: kernel.PolicyState,
        model: ModuleType,
        per: str | None,
        n_features: int,
        alpha: float,
        ridge: float,
        explore: Explorer | None,
        seed: int | None,
        n_jobs: int | None,
    ) -> None:
        self._n_features = whole_number("n_features", n_features, 1, MAX_FEATURES)
        self._ridge, self._seed = positive_number("ridge", ridge), optional_seed(seed)
        self._n_jobs = optional_jobs(n_jobs)
        self._per, self._lock, self._saving = per, threading.RLock(), threading.RLock()
        self._state = State(struct, model, self._n_features, self._ridge, per)
        struct.alpha = real_number("alpha", alpha, 0)
        self._state.set_explorer(optional_explorer(explore))
        self._state.random.state, self._salt, self._model_seed = seed_words(self._seed)
        self._owners = Registry(per or "owner")
        self._lineup = Lineup(self._owners)
        self._columns: Columns | None = None
        self._log_decay = 0.0
        if per is None:
            self._enrol([0])

    def _reseed(self, seed: int) -> None:
        """Give a copy draws of its own."""
        self._state.random.state = seed_words(seed)[0]

    # Settings.

    @property
    def n_features(self) -> int:
        """The number of features of a candidate."""
        return self._n_features

    @property
    def alpha(self) -> float:
        """The weight of the width in the score. `set_params` changes it."""
        return self._state.struct.alpha

    @property
    def ridge(self) -> float:
        """The strength of the prior."""
        return self._ridge

    @property
    def explore(self) -> Explorer | None:
        """The randomness on top of the scores. `set_params` changes it."""
        return self._state.exploration.explorer

    @property
    def seed(self) -> int | None:
        """The seed that the policy was made with."""
        return self._seed

    @property
    def n_jobs(self) -> int | None:
        """The threads for large work. `set_params` changes it."""
        return self._n_jobs

    @property
    def n_updates(self) -> int:
        """How many rows of positive weight have been learned. `decay` and `forget` leave it."""
        with self._lock:
            return self._state.struct.n_updates

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The columns of the first data frame that was learned from, if any was."""
        return self._columns

    @property
    def epsilon_probabilities(self) -> FloatArray | None:
        """Under `ExponentiatedGradient`, the present probability of each of its epsilons."""
        with self._lock:
            exploration = self._state.exploration
            return exploration.chances.copy() if exploration.learns else None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments that make a new policy with these settings, as in scikit-learn.

        Examples
        --------
        >>> from dynucb import DynUCB
        >>> DynUCB(25, alpha=0.3).get_params()["alpha"]
        0.3
        """
        with self._lock:
            return self._settings()

    def set_params(self, **params: Any) -> Self:
        """Change settings. Once rows have been learned, only `alpha`, `explore` and `n_jobs` can.

        Examples
        --------
        >>> from dynucb import EpsilonGreedy, LinUCB
        >>> LinUCB(25).set_params(alpha=0.3, explore=EpsilonGreedy(0.1))
        LinUCB(n_features=25, alpha=0.3, explore=EpsilonGreedy(epsilon=0.1))
        """
        with self._lock:
            current = self._settings()
            if unknown := sorted(params.keys() - current.keys()):
                raise ValueError(
                    f"{type(self).__name__} has no setting {unknown[0]!r}. It has {list(current)}."
                )
            fixed = [name for name in params if name not in ("alpha", "explore", "n_jobs")]
            changed = [name for name in fixed if not _same(params[name], current[name])]
            if changed and self.n_updates:
                raise ValueError(
                    f"{changed[0]} cannot change once rows have been learned; only alpha, "
                    "explore and n_jobs can. Make a new policy."
                )
            if changed:
                fresh = self._kind()(**current | params)
                if fresh._per == self._per == "arm" and "arms" not in changed:
                    fresh._copy_arms(self)
                self._state.struct.cramped = True  # An `update` that still has it will try again.
                vars(self).update(vars(fresh) | {"_lock": self._lock, "_saving": self._saving})
                return self
            alpha = real_number("alpha", params.get("alpha", self.alpha), 0)
            explore = optional_explorer(params.get("explore", self.explore))
            n_jobs = optional_jobs(params.get("n_jobs", self.n_jobs))
            if explore != self.explore:
                self._state.set_explorer(explore)
            self._state.struct.alpha, self._n_jobs = alpha, n_jobs
            return self

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params())

    @classmethod
    def _kind(cls) -> type[Self]:
        """This class or, for a user's subclass, the one of ours that it derives from."""
        return next(kind for kind in cls.__mro__ if kind.__module__.startswith("dynucb."))

    def __repr__(self) -> str:
        return self._describe()

    def _describe(self, unmentioned: Container[str] = ()) -> str:
        defaults, brief = inspect.signature(type(self)).parameters, reprlib.Repr()
        brief.maxother = 200
        shown = [
            f"{name}={brief.repr(value.tolist() if isinstance(value, np.ndarray) else value)}"
            for name, value in self.get_params().items()
            if name not in unmentioned
            and (name not in defaults or not _same(value, defaults[name].default))
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    # What a model may add. All are called with the lock held.

    def _settings(self) -> dict[str, Any]:
        names = "n_features", "alpha", "ridge", "explore", "seed", "n_jobs"
        return {name: getattr(self, name) for name in names}

    def _stranger(self, user: Id) -> int:
        """What kernels take as the slot of an unknown user: -1 - her first cluster."""
        return -1

    def _withdraw(self, user: Id, slot: int) -> None:
        """Remove every trace of a user, but for her own record. The slot is -1 if she has none."""

    def _fade(self, factor: float) -> None:
        """In a decay, scale what else counts rows. `_rebuild` follows."""

    def _rebuild(self) -> None:
        """Recompute all that derives from the owners' evidence."""

    def _blend(self, other: Snapshot, slots: IntArray, is_new: NDArray[np.bool_]) -> None:
        """In a merge, take over what else `other` knows. Its owners have these slots, or -1."""

    def _export(self, snapshot: Snapshot) -> None:
        """Add the model's own state to a snapshot."""

    def _restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        """Check and take back what `_export` added. The owners are already in `slots`."""

    def _make_room(self, rows: int) -> None:
        """Find the memory to learn the rows of one round."""
        self._state.make_room_to_learn(rows)

    def _reserve_owners(self, count: int) -> None:
        self._state.owners.reserve(count)

    # Owners.

    def _slot_of(self, user: Id) -> int:
        slot = self._owners.find(user)
        return slot if slot >= 0 else self._stranger(user)

    def _find_all(self, names: Sequence[Id]) -> IntArray:
        """The slots of these ids, and -1 for the unknown."""
        return np.fromiter(map(self._owners.find, names), np.int64, len(names))

    def _admit(self, newcomers: Sequence[Id]) -> list[int]:
        """Prepare a slot for each new id. Until `_bind`, the slots have no ids."""
        state, owners = self._state, self._owners
        owners.warn_of_clashes(newcomers)
        self._reserve_owners(owners.n_slots + len(newcomers))
        slots, start, stranger = [], upkeep.start_owner.compiled, self._stranger
        for name in newcomers:
            slots.append(slot := owners.take_slot())
            start(state.address, slot, -1 - stranger(name))
        return slots

    def _bind(self, name: Id, slot: int) -> None:
        self._owners.bind(name, slot)
        if self._per == "arm":
            self._lineup.note_added(name)

    def _enrol(self, names: Sequence[Id]) -> list[int]:
        """The slots of distinct ids, registering those that are new."""
        slots = list(map(self._owners.find, names))
        new = [i for i, slot in enumerate(slots) if slot < 0]
        for i, slot in zip(new, self._admit([names[i] for i in new]), strict=True):
            self._bind(names[i], slot)
            slots[i] = slot
        return slots

    def _copy_arms(self, source: "Foundation") -> None:
        """Before any row is learned, know just the arms that `source` does, in its order."""
        arms = source._lineup.ids
        self._owners.reset(0, [])
        self._lineup.reset()
        self._enrol(arms)

    @contextlib.contextmanager
    def _on_trial(
        self, names: Sequence[Id], learned_from: Callable[[], Sequence[Id]]
    ) -> Iterator[IntArray]:
        """Yield the slots of distinct ids. In the end, new ones stay if they were learned from."""
        slots = self._find_all(names)
        newcomers = [names[i] for i in np.flatnonzero(slots < 0).tolist()]
        waiting: dict[Id, int] = {}
        try:
            with uninterrupted():
                waiting = dict(zip(newcomers, self._admit(newcomers), strict=True))
            slots[slots < 0] = list(waiting.values())
            yield slots
        finally:
            with uninterrupted():
                for name in learned_from():
                    if name in waiting:
                        self._bind(name, waiting.pop(name))
                for slot in reversed(waiting.values()):
                    upkeep.erase_owner(self._state.address, slot)
                    self._owners.free.append(slot)

    # Input and its faults.

    def _check_width(self, features: FloatArray, name: str = "features") -> None:
        if features.shape[-1] != self._n_features:
            raise ValueError(
                f"{name} has shape {features.shape}, so {features.shape[-1]} columns, but this "
                f"policy was made with n_features={self._n_features}"
            )

    def _check_features(self, features: FloatArray, outcome: str = "") -> None:
        self._check_width(features)
        self._check_scale(check_values("features", features, outcome=outcome))

    @property
    def _reward_range(self) -> tuple[float, float]:
        return self._state.struct.least_reward, self._state.struct.most_reward

    def _check_rewards(self, rewards: FloatArray, outcome: str = "") -> None:
        check_values("rewards", rewards, *self._reward_range, outcome)

    def _check_scale(self, peak: float) -> None:
        if peak > self._state.struct.limit:
            warn(
                f"a feature is as large as {peak:.3g}. It will swamp the others and the ridge, as "
                "a raw timestamp does. Scale the features to about 1."
            )
            self._state.struct.limit = kernel.LARGEST

    def _refuse_missing(self, argument: str) -> NoReturn:
        raise ValueError(
            f"this {type(self).__name__} learns by {self._per}, so it needs {argument}. "
            "An id is an int or a string."
        )

    def _run(self, driver: Callable[..., int], job: Batch | Log, rows: int = 1) -> None:
        """Call a batch driver until it is done."""
        while (status := driver(self._state.address, address_of(job))) == NO_ROOM:
            self._make_room(rows)
        if status < 0:
            fault = "an index is out of range" if status == BAD_SHAPE else "a number is not finite"
            raise ValueError(
                f"in round {job.done}, {fault}. Either the scores overflowed, so rescale the "
                "features and rewards, or the input was changed after it had been checked."
            )


def _same(left: Any, right: Any) -> bool:
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        return np.array_equal(left, right)
    return bool(left == right)
