"""The one interface of all policies. Each method reads its input, and hands it to the engine."""

from typing import Any, Self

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
)
from dynucb.engine import uninterrupted
from dynucb.policies._learner import Learner
from dynucb.policies._settings import check_mergeable
from dynucb.storage import Snapshot
from dynucb.validation import (
    FloatArray,
    Id,
    IdLike,
    IdsLike,
    as_id,
    inner_share,
    whole_number,
)

#: Our policies by their short names, which `fit` and the commands take.
KINDS: dict[str, Any] = {}


class Policy(Learner):
    """What all policies can do. Use it in annotations; make one of its subclasses.

    Every method is safe to call from many threads. It happens wholly or not at all, also under
    Ctrl-C, other signals and forks.

    Examples
    --------
    >>> from dynucb import DynUCB
    >>> isinstance(DynUCB(25), Policy)
    True
    """

    def __init_subclass__(cls, short_name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(is_saved=bool(short_name), **options)
        if short_name:
            KINDS[short_name] = cls

    def __init__(self) -> None:
        raise TypeError("Policy is only a type. Make an AutoUCB, a LinUCB or another policy.")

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
        predict = self._fast.predict
        answer = predict(features, user, arms) or self._predict_with_lock(features, user, arms)
        return tuple.__new__(Prediction, answer)

    def _predict_with_lock(self, features: Any, user: Any, arms: Any) -> list[FloatArray]:
        with self._lock:
            request = ops.read_request(self._engine, features, user, arms)
            answer = list(ops.predict(self._engine, request))
            self._fast.prepare_predict(request)
            return answer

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
    def n_jobs(self) -> int | None:
        """The threads for large work. `set_params` changes it."""
        return self._engine.n_jobs

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The columns of the first data frame that was learned from, if any was."""
        return self._engine.columns
