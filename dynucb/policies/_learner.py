"""What every class that learns has, whatever its input: an engine, settings and saving."""

import inspect
import os
import pickle
from collections.abc import Callable, Container
from typing import Any, ClassVar, Self

from dynucb import engine as ops
from dynucb.decisions import (
    Decision,
    serials,
)
from dynucb.engine import Engine, FastCall, Model, Rule, new_lock, uninterrupted
from dynucb.explorers import Explorer, export_explorer, restore_explorer, rule_of
from dynucb.policies._saving import Saves
from dynucb.policies._settings import MUTABLE, describe, fixed_changes, summary_table
from dynucb.storage import VERSION, Snapshot, blaming
from dynucb.validation import (
    FloatArray,
    real_number,
    whole_number,
)

#: The classes that a saved file may name.
_SAVED: list[type["Learner"]] = []


class Redirect:
    """Stands in for a method of one policy. It is no override, and copies of the policy lack it."""

    def __init__(self, policy: "Learner", name: str, target: Callable[..., Any]) -> None:
        self.__func__, self._target = getattr(type(policy), name), target
        self.__doc__ = self.__func__.__doc__

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._target(*arguments, **keywords)


class Learner:
    """An engine behind a lock. A subclass adds the methods that choose and learn."""

    #: This class or, for a user's subclass, the one of ours that it derives from.
    _kind: ClassVar[Any]
    _parameters: ClassVar[Container[str]]  # of that one's constructor

    def __init_subclass__(cls, is_saved: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        if is_saved:
            _SAVED.append(cls)
            cls._kind, cls._parameters = cls, inspect.signature(cls).parameters

    def _compose(self, model: Model, explore: Explorer | None, n_jobs: int | None) -> None:
        """The last step of each constructor."""
        self._install(Engine(type(self).__name__, model, self._rule_of(explore), n_jobs))

    def _install(self, engine: Engine) -> None:
        if "_lock" not in vars(self):
            self._lock, self._saves = new_lock(), Saves()
        self._engine, self._fast = engine, self._fast_call(engine)
        self._engine_model: Any = engine.model
        engine.name = type(self).__name__

    def _fast_call(self, engine: Engine) -> FastCall:
        return FastCall(engine, self._lock, Decision, serials)

    def _rule_of(self, explore: Explorer | None) -> Rule:
        return rule_of(explore)

    def decay(self, factor: float) -> None:
        """Multiply all evidence by `factor`, above 0 and at most 1, so that old rows count less.

        The ridge stays, so models move toward the prior and never past it. The cost is that of
        solving every model afresh: call it daily or hourly, not after each row.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> policy = LinUCB(1).learn([[1.0]], [1.0], weights=[3.0])
        >>> policy.decay(0.5)
        >>> policy.predict([[1.0]]).mean
        array([0.6])
        """
        factor = real_number("factor", factor, 0, 1)
        if factor == 0:
            raise ValueError("factor must be above 0. To start again, make a new policy.")
        if factor < 1:
            with self._lock:
                ops.decay(self._engine, factor)

    # Settings.

    @property
    def explore(self) -> Explorer | None:
        """The randomness on top of the scores. `set_params` changes it."""
        explorer: Explorer | None = self._engine.rule.explorer
        return explorer

    @property
    def seed(self) -> int | None:
        """The seed that the policy was made with."""
        return self._engine.state.seed

    @property
    def n_updates(self) -> int:
        """How many rows of positive weight have been learned. `decay` and `forget` leave it."""
        with self._lock:
            return self._engine.n_updates

    @property
    def epsilon_probabilities(self) -> FloatArray | None:
        """Under `ExponentiatedGradient`, the present probability of each of its epsilons."""
        with self._lock:
            exploration = self._engine.state.exploration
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

    def _settings(self) -> dict[str, Any]:
        """The arguments of our own class's constructor."""
        state = self._engine.state
        common: dict[str, Any] = {
            "n_features": state.dim,
            "alpha": state.fields.alpha,
            "ridge": state.ridge,
        }
        common |= {"explore": self.explore, "seed": self.seed, "n_jobs": self._engine.n_jobs}
        return {
            k: v
            for k, v in (common | self._engine.model.settings()).items()
            if k in self._parameters
        }

    def set_params(self, **params: Any) -> Self:
        """Change settings. Once rows have been learned, only `alpha`, `explore` and `n_jobs` can.

        Examples
        --------
        >>> from dynucb import EpsilonGreedy, LinUCB
        >>> LinUCB(25).set_params(alpha=0.3, explore=EpsilonGreedy(0.1))
        LinUCB(n_features=25, alpha=0.3, explore=EpsilonGreedy(epsilon=0.1))
        """
        with self._lock:
            engine, current = self._engine, self._settings()
            if changed := fixed_changes(type(self).__name__, current, params, engine.n_updates):
                fresh = self._fresh_engine(current | params, keeps_arms="arms" not in changed)
                with uninterrupted():
                    self._fast.retire()
                    self._install(fresh)
            else:
                settings: dict[str, Any] = {"alpha": engine.state.fields.alpha, "n_jobs": None}
                settings |= current | params
                alpha, explore, n_jobs = (settings[name] for name in MUTABLE)
                engine.adjust(alpha, self._rule_of(explore), n_jobs)
        return self

    def _fresh_engine(self, settings: dict[str, Any], keeps_arms: bool) -> Engine:
        fresh: Engine = self._kind(**settings)._engine
        if keeps_arms:
            ops.copy_arms(self._engine, fresh)
        return fresh

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params())

    def __repr__(self) -> str:
        return describe(self)

    def _repr_html_(self) -> str:
        return summary_table(type(self).__name__, self)

    # Saving.

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the exact state to one file, for `dynucb.load`.

        The file is replaced in one step, so a crash or a full disk leaves the previous one whole.
        Other threads wait while the state is copied, but not while it is written.

        Examples
        --------
        >>> import dynucb
        >>> dynucb.DynUCB(25, alpha=0.3).save("policy.npz")
        >>> dynucb.load("policy.npz")
        DynUCB(n_features=25, alpha=0.3)
        """
        self._save(path, lambda snapshot: snapshot)

    def _save(self, path: str | os.PathLike[str], wrap: Callable[[Snapshot], Snapshot]) -> None:
        with self._lock:
            snapshot, number = self._snapshot(), next(self._saves.numbers)
        self._saves.write(path, wrap(self._checked(snapshot)), number)

    def _snapshot(self) -> Snapshot:
        with self._lock, uninterrupted():
            settings = self._settings() | {"explore": export_explorer(self._engine.rule)}
            snapshot = Snapshot({"version": 1, "policy": self._kind.__name__, "settings": settings})
            ops.export_engine(self._engine, snapshot)
            return snapshot

    def _checked(self, snapshot: Snapshot) -> Snapshot:
        """Return a snapshot if `load` will accept it."""
        if isinstance(explorer := snapshot.header["settings"]["explore"], Explorer):
            raise TypeError(
                f"a saved file holds no code, so it cannot hold a {type(explorer).__name__}. Use "
                "pickle, or save with explore=None and call set_params(explore=...) after load."
            )
        with blaming("this policy", "Nothing was saved, since load would refuse it."):
            self._kind._restored(snapshot, checks_only=True)
        return snapshot

    @classmethod
    def _blank(cls, settings: dict[str, Any], snapshot: Snapshot) -> Self:
        """A new policy with a snapshot's settings, and no owners."""
        return cls(**settings)

    @classmethod
    def _restored(cls, snapshot: Snapshot, checks_only: bool = False) -> Self:
        settings = dict(snapshot.header["settings"])
        settings["explore"] = restore_explorer(settings["explore"])
        snapshot.get("owner_weights", "f", None, settings.get("n_features"))
        self = cls._blank(settings, snapshot)
        ops.restore_engine(self._engine, snapshot, checks_only)
        return self

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        snapshot = self._snapshot()
        added = {k: v for k, v in self._added().items() if k[0] != "_" or _can_be_pickled(v)}
        return snapshot.header, snapshot.arrays, added

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any], dict[str, Any]]) -> None:
        header, arrays, added = state
        self._install(restore(Snapshot(header, arrays), "the pickle")._engine)
        vars(self).update(added)

    def _added(self) -> dict[str, Any]:
        """The attributes that a subclass or a user has set."""
        own = "_lock", "_saves", "_engine", "_fast", "_engine_model"
        return {k: v for k, v in vars(self).items() if not (k in own or isinstance(v, Redirect))}


def _can_be_pickled(value: object) -> bool:
    try:
        pickle.dumps(value)
    except (TypeError, AttributeError, pickle.PicklingError):
        return False
    return True


def restore(snapshot: Snapshot, source: str) -> Any:
    """The policy of a snapshot from any release so far."""
    version, name = snapshot.header.get("version"), snapshot.header.get("policy")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{source} has format version {version}, newer than the {VERSION} of this release. "
            "Upgrade dynucb."
        )
    for kind in _SAVED:
        if kind.__name__ == name:
            with blaming(source):
                whole_number("version", version)
                return kind._restored(snapshot)
    raise ValueError(f"{source} holds a {name!r:.80}, which this release lacks. Upgrade dynucb.")
