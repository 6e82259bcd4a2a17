"""The one interface of all policies. Each method reads its input, and hands it to the engine."""

import inspect
import os
import pickle
from collections.abc import Callable, Container
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from dynucb import engine as ops
from dynucb.decisions import (
    Decision,
    Decisions,
    Interval,
    Prediction,
    Slate,
    choices_of,
    mark_rewarded,
    name_columns,
    pending_from,
    serials,
)
from dynucb.engine import Engine, FastCall, Model, new_lock, uninterrupted
from dynucb.explorers import Explorer, export_explorer, restore_explorer, rule_of
from dynucb.policies._saving import Saves
from dynucb.policies._settings import MUTABLE, check_mergeable, describe, fixed_changes
from dynucb.storage import VERSION, Snapshot, blaming
from dynucb.validation import (
    FloatArray,
    Id,
    IdLike,
    IdsLike,
    as_id,
    inner_share,
    real_number,
    whole_number,
)

#: Our policies by their short names, which `fit` and the commands take.
KINDS: dict[str, Any] = {}


class Policy:
    """What all policies can do. Use it in annotations; make one of its subclasses.

    Every method is safe to call from many threads. It happens wholly or not at all, also under
    Ctrl-C, other signals and forks.

    Examples
    --------
    >>> from dynucb import DynUCB
    >>> isinstance(DynUCB(25), Policy)
    True
    """

    #: This class or, for a user's subclass, the one of ours that it derives from.
    _kind: ClassVar[type["Policy"]]
    _parameters: ClassVar[Container[str]]  # of that one's constructor

    def __init_subclass__(cls, short_name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if short_name:
            KINDS[short_name] = cls._kind = cls
            cls._parameters = inspect.signature(cls).parameters

    def __init__(self) -> None:
        raise TypeError("Policy is only a type. Make an AutoUCB, a LinUCB or another policy.")

    def _compose(self, model: Model, explore: Explorer | None, n_jobs: int | None) -> None:
        """The last step of each constructor."""
        self._install(Engine(type(self).__name__, model, rule_of(explore), n_jobs))

    def _install(self, engine: Engine) -> None:
        if "_lock" not in vars(self):
            self._lock, self._saves = new_lock(), Saves()
        self._engine, self._fast = engine, FastCall(engine, self._lock, Decision, serials)
        self._engine_model: Any = engine.model
        engine.name = type(self).__name__

    # Choosing. None of these learns.

    def select(
        self, features: ArrayLike, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> Decision:
        """Choose one candidate. Exact ties break at random.

        Parameters
        ----------
        features : array of shape (n, d)
            A row per candidate. A per-arm policy also takes one context, (d,), for all arms.
        user : int or str, optional
            Whom the choice is for. Policies that learn by user need it.
        arms : sequence of ids, optional
            The candidates' ids. For a per-arm policy these are the eligible arms: by default all
            known ones, and a new id starts from the prior.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> LinUCB(2).select([[0.1, 0.0], [0.0, 0.9]], arms=["news", "sport"]).arm
        'sport'
        """
        select = self._fast.select  # Called as a method, it would be looked up more slowly.
        decision: Decision | None = select(features, user, arms)
        return self._select_with_lock(features, user, arms) if decision is None else decision

    def _select_with_lock(self, features: Any, user: Any, arms: Any) -> Decision:
        with self._lock:
            engine, fast = self._engine, self._fast
            request = ops.read_request(engine, features, user, arms)
            decision: Decision | None = fast.retry(request, are_named=arms is not None)
            if decision is None:
                decision = pending_from(request.choices("Decision", ops.choose(engine, request, 1)))
            name_columns(decision, request.columns)
            return decision

    def rank(
        self, features: ArrayLike, k: int, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> Slate:
        """Fill `k` slots in order, without repeats, or as many as there are candidates.

        Each slot explores on its own. Of candidates that share an id, only the one with the highest
        score takes part. The other arguments are those of `select`.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> LinUCB(1).rank([[0.1], [0.9], [0.5]], 2).arms
        [1, 2]
        """
        k = whole_number("k", k)
        with self._lock:
            engine = self._engine
            request = ops.read_request(engine, features, user, arms)
            slate: Slate = pending_from(request.choices("Slate", ops.choose(engine, request, k)))
            return slate

    def predict(
        self, features: ArrayLike, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> Prediction:
        """Each candidate's mean, width and score. The arguments are those of `select`.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> LinUCB(1).learn([[1.0]], [1.0], weights=[3.0]).predict([[1.0]])
        Prediction(mean=array([0.75]), width=array([0.5]), score=array([1.25]))
        """
        with self._lock:
            engine = self._engine
            return Prediction(*ops.predict(engine, ops.read_request(engine, features, user, arms)))

    def interval(
        self,
        features: ArrayLike,
        user: IdLike | None = None,
        arms: IdsLike | None = None,
        level: float = 0.95,
    ) -> Interval:
        """Bounds on each candidate's expected reward, which hold it with the chance `level`.

        They are in the rewards' units, use the noise that the rewards have shown, and do not depend
        on `alpha`. Until a reward other than 0 is seen, rewards are taken to be of about size 1.
        The other arguments are those of `select`.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> low, high = LinUCB(1).learn([[1.0]] * 400, [0, 0, 0, 20] * 100).interval([[1.0]])
        >>> low.round(1), high.round(1)
        (array([4.1]), array([5.8]))
        """
        level = inner_share("level", level)
        with self._lock:
            request = ops.read_request(self._engine, features, user, arms)
            return Interval(*ops.interval(self._engine, request, level))

    def weights(self, user: IdLike | None = None, arm: IdLike | None = None) -> FloatArray:
        """The weight of each feature in the means that a user or an arm is served by.

        A policy needs the id that it learns by, which may be new. `LogisticUCB`'s are in logits.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> LinUCB(2, per="user").learn([[1, 0]], [3], users=["ann"]).weights(user="ann")
        array([1.5, 0. ])
        """
        user = None if user is None else as_id("user", user)
        arm = None if arm is None else as_id("arm", arm)
        with self._lock:
            return ops.weights(self._engine, user, arm)

    def probabilities(
        self, features: ArrayLike, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> FloatArray:
        """Each candidate's chance of being chosen by `select` with these arguments.

        Under `Thompson` it is an estimate, from `propensity_samples` draws or else 10,000.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> LinUCB(1).probabilities([[1.0], [0.5], [-1.0]])
        array([0.5, 0. , 0.5])
        """
        with self._lock:
            engine = self._engine
            return ops.probabilities(engine, ops.read_request(engine, features, user, arms))

    def select_many(
        self,
        features: ArrayLike | None = None,
        users: IdsLike | None = None,
        arms: IdsLike | None = None,
        *,
        catalog: ArrayLike | None = None,
    ) -> Decisions:
        """Make B choices, the same as B calls of `select` would.

        Parameters
        ----------
        features : array of shape (B, n, d)
            Or (B, d) contexts, for a per-arm policy.
        users : sequence of B ids, optional
        arms : sequence of n ids, optional
            The candidates' ids, the same for the whole batch.
        catalog : array of shape (n, d), optional
            In place of `features`: one table that is offered to each of `users`.

        Examples
        --------
        >>> from dynucb import DynUCB
        >>> DynUCB(1).select_many(catalog=[[0.1], [0.9]], users=["ann", "bo"]).arms
        array([1, 1])
        """
        with self._lock:
            engine = self._engine
            requests = ops.read_requests(engine, features, users, arms, catalog)
            batch: Decisions = pending_from(requests.choices(ops.choose_many(engine, requests)))
            return batch

    # Learning.

    def update(
        self, decision: Decision | Slate | Decisions, reward: ArrayLike, *, weight: ArrayLike = 1.0
    ) -> None:
        """Learn from a decision and its reward, at once or any time later.

        Parameters
        ----------
        decision : Decision, Slate or Decisions
            Each such object can be rewarded once.
        reward : float, or a float for each slot or decision
        weight : float, or a float for each slot or decision
            How many observations this counts as. 0 skips a slot that nobody saw.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> policy = LinUCB(1)
        >>> policy.update(policy.select([[1.0]]), reward=1.0)
        >>> policy.update(policy.rank([[1.0], [0.5]], 2), [1.0, 0.0], weight=[1, 0])
        >>> policy.n_updates
        2
        """
        update = self._fast.update
        if not update(decision, reward, weight):
            self._update_with_lock(decision, reward, weight)

    def _update_with_lock(self, decision: Any, reward: Any, weight: Any) -> None:
        if not self._fast.retry_update(decision, reward, weight):
            with self._lock, uninterrupted():
                ops.update(self._engine, choices_of(decision), reward, weight)
                mark_rewarded(decision)
                if isinstance(decision, Decision):
                    self._fast.prepare_update()

    def learn(
        self,
        features: ArrayLike,
        rewards: ArrayLike,
        *,
        users: IdsLike | None = None,
        arms: IdsLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Learn from logged rows, as if one by one. If any row is bad, none is learned.

        Parameters
        ----------
        features : array or data frame of shape (rows, d)
            What was shown. Columns that are learned by name are aligned by name afterwards.
        rewards : array of shape (rows,)
        users, arms : sequence of ids, optional
            An id for each row. A policy needs those that it learns by.
        weights : array of shape (rows,), optional
            How many observations each row counts as.

        Returns
        -------
        The policy.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> policy = LinUCB(1, per="arm").learn([[1], [1]], [-4, 250], arms=["p", "q"])
        >>> policy.predict([1]).mean
        array([ -2., 125.])
        """
        with self._lock:
            engine = self._engine
            rows = ops.read_rows(engine, features, rewards, users, arms, weights)
            if self._fast.has_selected:  # These may be its own choices.
                engine.watch.see(rows.features, rows.rewards)
            ops.learn(engine, rows)
        return self

    # Other changes to the evidence.

    @property
    def arms(self) -> list[Id]:
        """The known arms, in the order of their arrival. Empty unless it learns by arm or item."""
        with self._lock:
            arms = self._engine.state.arms
            return [] if arms is None else arms.entries()[0]

    def add_arm(self, arm: IdLike) -> None:
        """Make an arm eligible by default, starting from the prior. A known arm stays as it is.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> policy = LinUCB(2, per="arm", arms=["p"])
        >>> policy.add_arm("q")
        >>> policy.arms
        ['p', 'q']
        """
        with self._lock:
            self._require("arm", self._engine.reads_arms, "add_arm")
            ops.add_arms(self._engine, [as_id("arm", arm)])

    def remove_arm(self, arm: IdLike) -> None:
        """Erase an arm's model. A late reward for it is dropped, with a warning.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> policy = LinUCB(2, per="arm", arms=["p", "q"])
        >>> policy.remove_arm("p")
        >>> policy.arms
        ['q']
        """
        with self._lock:
            self._require("arm", self._engine.reads_arms, "remove_arm")
            ops.remove_arm(self._engine, as_id("arm", arm))

    def forget(self, user: IdLike) -> None:
        """Erase a user: her id, her rows, and her part in any cluster. A stranger is no error.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> policy = LinUCB(1, per="user").learn([[1.0]], [1.0], users=["ann"])
        >>> policy.forget("ann")
        >>> policy.predict([[1.0]], user="ann").mean
        array([0.])
        """
        with self._lock:
            self._require("user", self._engine.per == "user", "forget")
            ops.erase(self._engine, as_id("user", user))

    def _require(self, per: str, has_them: bool, method: str) -> None:
        if not has_them:
            raise ValueError(
                f"{method} needs a policy that keeps its rows by {per}, and {self!r} does not"
            )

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

    def merge(self, other: Self, *, base: Self | None = None) -> Self:
        """Add the evidence of a policy that learned from other traffic. `other` is not changed.

        Parameters
        ----------
        other : a policy of the same class, `n_features` and `ridge`
        base : policy, optional
            A checkpoint that both started from. Its evidence is counted once.

        Returns
        -------
        This policy.

        Examples
        --------
        >>> from dynucb import LinUCB
        >>> east, west = LinUCB(1).learn([[1.0]], [1.0]), LinUCB(1).learn([[1.0]], [2.0])
        >>> east.merge(west).predict([[1.0]]).mean
        array([1.])
        """
        if other is self:
            raise ValueError("a policy cannot be merged with itself: its rows would count twice")
        theirs = self._evidence_of("other", other)
        start = None if base is None else self._evidence_of("base", base)
        with self._lock:
            ops.merge(self._engine, theirs, start)
        return self

    def _evidence_of(self, name: str, other: object) -> Snapshot:
        kernel = self._engine.state.kernel
        if not isinstance(other, Policy) or other._engine.state.kernel is not kernel:
            raise ValueError(f"{name} must be a policy like {self!r}, but it is {other!r:.200}")
        check_mergeable(name, self.get_params(), other.get_params())
        if self.feature_names and other.feature_names not in (None, self.feature_names):
            raise ValueError(
                f"{name} learned the columns {other.feature_names}, "
                f"but this policy {self.feature_names}"
            )
        return other._snapshot()

    # Settings.

    @property
    def n_features(self) -> int:
        """The number of features of a candidate."""
        return self._engine.dim

    @property
    def alpha(self) -> float:
        """The weight of the width in the score. `set_params` changes it."""
        return float(self._engine.state.fields.alpha)

    @property
    def ridge(self) -> float:
        """The strength of the prior."""
        return self._engine.state.ridge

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
    def n_jobs(self) -> int | None:
        """The threads for large work. `set_params` changes it."""
        return self._engine.n_jobs

    @property
    def n_updates(self) -> int:
        """How many rows of positive weight have been learned. `decay` and `forget` leave it."""
        with self._lock:
            return self._engine.n_updates

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The columns of the first data frame that was learned from, if any was."""
        return self._engine.columns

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
            "alpha": self.alpha,
            "ridge": state.ridge,
        }
        common |= {"explore": self.explore, "seed": self.seed, "n_jobs": self.n_jobs}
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
                alpha, explore, n_jobs = ((current | params)[name] for name in MUTABLE)
                engine.adjust(alpha, rule_of(explore), n_jobs)
        return self

    def _fresh_engine(self, settings: dict[str, Any], keeps_arms: bool) -> Engine:
        fresh = self._kind(**settings)._engine
        if keeps_arms:
            ops.copy_arms(self._engine, fresh)
        return fresh

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params())

    def __repr__(self) -> str:
        return describe(self)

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
        snapshot.get("owner_weights", "f", None, settings["n_features"])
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
        return {name: value for name, value in vars(self).items() if name not in own}


def _can_be_pickled(value: object) -> bool:
    try:
        pickle.dumps(value)
    except (TypeError, AttributeError, pickle.PicklingError):
        return False
    return True


def restore(snapshot: Snapshot, source: str) -> Policy:
    """The policy of a snapshot from any release so far."""
    version, name = snapshot.header.get("version"), snapshot.header.get("policy")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{source} has format version {version}, newer than the {VERSION} of this release. "
            "Upgrade dynucb."
        )
    for kind in KINDS.values():
        if kind.__name__ == name:
            with blaming(source):
                whole_number("version", version)
                policy: Policy = kind._restored(snapshot)
                return policy
    raise ValueError(f"{source} holds a {name!r:.80}, which this release lacks. Upgrade dynucb.")
