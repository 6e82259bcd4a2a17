"""A few arms, and a raw row that describes each visit."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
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
    pending_from,
    serials,
)
from dynucb.engine import Engine, RawCall, RawModel, Rule, uninterrupted
from dynucb.explorers import Explorer, rule_of
from dynucb.features import RawRows
from dynucb.policies._learner import Learner
from dynucb.policies._shares import Bounds, as_settings, read_bounds
from dynucb.storage import Snapshot
from dynucb.validation import (
    FloatArray,
    Id,
    IdLike,
    IdsLike,
    as_distinct_ids,
    as_id,
    flag,
    inner_share,
    whole_number,
)

_EPSILON = 0.005  # the default share of uniform choices, which makes its log fit for evaluation
_SHARES = "floors", "caps"


class Bandit(Learner, is_saved=True):
    """Chooses among a few arms from a dict that describes the visit. There is nothing to tune.

    A value is a number, a bool, text, a list of text, a vector of numbers, a date or time, a dict
    of these, or missing. No schema is declared: keys and categories can appear at any time. Rewards
    can have any unit. Every method is safe to call from many threads, and happens wholly or not at
    all.

    It keeps each arm's latest 2,048 rows, with text as hashes. `erase_rows` erases them.

    Parameters
    ----------
    arms : sequence of ids, optional
        The arms known at the start. An id is an int or a string.
    explore : explorer, optional
        Randomness on top of the scores. By default 1 choice in 200 is uniform, so that every arm
        has a known chance. ``EpsilonGreedy(0)`` leaves only the optimism of the scores.
    floors, caps : dict from arm to share, optional
        The least and the greatest chance that an arm has in each decision for which it is eligible.
    adapt : bool
        Whether to notice when an arm's rewards change, and let its older rows fade.
    seed : int, optional

    Examples
    --------
    >>> bandit = Bandit(["sale", "survey", "nothing"], seed=0)
    >>> decision = bandit.select({"country": "DE", "age": 31, "tags": ["new", "mobile"]})
    >>> bandit.update(decision, reward=12.5)
    """

    _engine_model: RawModel
    _fast: RawCall

    def __init__(
        self,
        arms: IdsLike | None = None,
        *,
        explore: Explorer | None = None,
        floors: Mapping[Any, float] | None = None,
        caps: Mapping[Any, float] | None = None,
        adapt: bool = True,
        seed: int | None = None,
    ) -> None:
        model = RawModel(flag("adapt", adapt), seed)
        names = [] if arms is None else as_distinct_ids("arms", arms)
        is_known = (lambda arm: True) if arms is None else names.__contains__
        bounds = read_bounds(floors, caps, self._rule_of(explore), is_known)
        model.check_room(names or bounds)
        model.enrol(names or list(bounds))
        model.set_bounds(bounds)
        self._compose(model, explore, None)

    def _fast_call(self, engine: Engine) -> RawCall:
        return RawCall(engine, self._lock, Decision, serials)

    def _rule_of(self, explore: Explorer | None) -> Rule:
        return Rule(epsilons=(_EPSILON,)) if explore is None else rule_of(explore)

    # Choosing. None of these learns.

    def select(self, context: Any = None, arms: IdsLike | None = None) -> Decision:
        """Choose one arm.

        Parameters
        ----------
        context : dict, optional
            What is known of the visit. Without one, this is a plain A/B/n bandit.
        arms : sequence of ids, optional
            The eligible arms: by default all known ones. An arm that has no rows is tried first.

        Examples
        --------
        >>> bandit = Bandit(seed=0).learn([{"hour": 9}] * 2, [0, 1], arms=["tea", "coffee"])
        >>> bandit.select({"hour": 9}, arms=["tea", "cocoa"]).arm
        'cocoa'
        """
        select = self._fast.select  # Called as a method, it would be looked up more slowly.
        decision: Decision | None = select(context, arms)
        if decision is None:
            row = ops.read_raw_row("context", context)
            decision = select(None, arms, row) or self._select_with_lock(row, arms)
        return decision

    def _select_with_lock(self, row: bytes, arms: Any) -> Decision:
        with self._lock:
            ids = ops.eligible_arms(self._engine, arms)
            self._fast.prepare_select(len(ids))
            choices = ops.choose_raw(self._engine, "Decision", RawRows.of([row]), ids)
        decision: Decision = pending_from(choices)
        return decision

    def select_many(self, contexts: Any, arms: IdsLike | None = None) -> Decisions:
        """Make a choice for each row of a frame or a list of dicts, as calls of `select` would.

        Examples
        --------
        >>> len(Bandit(["tea", "coffee"]).select_many([{"hour": 9}, {"hour": 16}]))
        2
        """
        rows = ops.read_raw_rows("contexts", contexts)
        with self._lock:
            ids = ops.eligible_arms(self._engine, arms)
            batch: Decisions = pending_from(ops.choose_raw(self._engine, "Decisions", rows, ids))
            return batch

    def rank(self, context: Any, k: int, arms: IdsLike | None = None) -> Slate:
        """Fill `k` slots in order, without repeats, or as many as there are arms.

        Examples
        --------
        >>> len(Bandit(["tea", "coffee", "cocoa"]).rank({"hour": 9}, 2))
        2
        """
        k, rows = whole_number("k", k), _one_row(context)
        with self._lock:
            ids = ops.eligible_arms(self._engine, arms)
            slate: Slate = pending_from(ops.rank_raw(self._engine, rows, ids, k))
            return slate

    def predict(self, context: Any = None, arms: IdsLike | None = None) -> Prediction:
        """Each arm's expected reward, the deviation of that belief, and its score.

        Examples
        --------
        >>> Bandit().learn(None, [10, 30, 5], arms=["a", "a", "b"]).predict().mean.round(1)
        array([20.,  5.])
        """
        rows = _one_row(context)
        with self._lock:
            ids = ops.eligible_arms(self._engine, arms, chooses=False)
            return Prediction(*ops.predict(self._engine, ops.raw_request(self._engine, rows, ids)))

    def interval(
        self, context: Any = None, arms: IdsLike | None = None, level: float = 0.95
    ) -> Interval:
        """Bounds on each arm's expected reward, which hold it with about the chance `level`.

        Examples
        --------
        >>> low, high = Bandit().learn(None, [0, 0, 0, 20] * 100, arms=["a"] * 400).interval()
        >>> low.round(), high.round()
        (array([4.]), array([6.]))
        """
        level, rows = inner_share("level", level), _one_row(context)
        with self._lock:
            ids = ops.eligible_arms(self._engine, arms, chooses=False)
            request = ops.raw_request(self._engine, rows, ids)
            return Interval(*ops.interval(self._engine, request, level))

    def probabilities(self, context: Any = None, arms: IdsLike | None = None) -> FloatArray:
        """Each arm's chance of being chosen by `select` with these arguments.

        Examples
        --------
        >>> Bandit(["old", "new"], caps={"new": 0.1}).probabilities()
        array([0.9, 0.1])
        """
        chances: FloatArray = self._chances(_one_row(context), arms)[0]
        return chances

    def probabilities_many(self, contexts: Any, arms: IdsLike | None = None) -> FloatArray:
        """A row of `probabilities` for each context.

        Examples
        --------
        >>> Bandit(["tea", "coffee"]).probabilities_many([{"hour": 9}, {"hour": 16}]).shape
        (2, 2)
        """
        return self._chances(ops.read_raw_rows("contexts", contexts), arms)

    def _chances(self, rows: RawRows, arms: Any) -> FloatArray:
        with self._lock:
            return ops.raw_chances(self._engine, rows, ops.eligible_arms(self._engine, arms))

    def explain(self, context: Any, arm: IdLike) -> dict[Any, float]:
        """Each column's part in an arm's expected reward.

        The parts add up to the difference from the reward that is expected with no context. A
        part is the mean of two changes: as the columns are added first to last, and last to first.

        Examples
        --------
        >>> plans = [{"plan": "free"}, {"plan": "paid"}] * 50
        >>> bandit = Bandit().learn(plans, [0, 10] * 50, arms=["sale"] * 100)
        >>> round(bandit.explain({"plan": "paid"}, "sale")["plan"])
        5
        """
        arm, columns = as_id("arm", arm), ops.read_raw_columns("context", context)
        parts, count = list(columns.values()), len(columns)
        subsets = [slice(0, i) for i in range(count + 1)] + [
            slice(i, count) for i in range(count + 1)
        ]
        with self._lock:
            engine, means = self._engine, []
            self._slot_of(arm)
            for subset in subsets:
                rows = RawRows.of([b"".join(parts[subset])])
                means.append(ops.predict(engine, ops.raw_request(engine, rows, [arm]))[0, 0])
        forward, backward = np.diff(np.reshape(means, (2, -1)))
        return dict(zip(columns, ((forward - backward) / 2).tolist(), strict=True))

    # Learning.

    def update(
        self, decision: Decision | Slate | Decisions, reward: ArrayLike, *, weight: ArrayLike = 1.0
    ) -> None:
        """Learn from a decision and its reward, at once or any time later, also after a restart.

        Parameters
        ----------
        decision : Decision, Slate or Decisions
            Each such object can be rewarded once.
        reward : float, or a float for each slot or decision
        weight : float, or a float for each slot or decision
            How many observations this counts as. 0 skips a slot that nobody saw.

        Examples
        --------
        >>> bandit = Bandit(["tea", "coffee"])
        >>> bandit.update(bandit.rank({"hour": 9}, 2), [1.0, 0.0])
        >>> bandit.n_updates
        2
        """
        update = self._fast.update
        if not update(decision, reward, weight):
            self._update_with_lock(decision, reward, weight)

    def _update_with_lock(self, decision: Any, reward: Any, weight: Any) -> None:
        if isinstance(decision, Decision):
            with self._lock:
                self._fast.prepare_update(decision.arm)
            if self._fast.update(decision, reward, weight):
                return
        with self._lock, uninterrupted():
            ops.update_raw(self._engine, choices_of(decision), reward, weight)
            mark_rewarded(decision)

    def learn(
        self, contexts: Any, rewards: ArrayLike, *, arms: IdsLike, weights: ArrayLike | None = None
    ) -> Self:
        """Learn from logged rows, as if one by one. If any row is bad, none is learned.

        Parameters
        ----------
        contexts : data frame, list of dicts, dict of columns, or None
        rewards : array of shape (rows,)
        arms : sequence of ids
            The arm that each row was shown.
        weights : array of shape (rows,), optional
            How many observations each row counts as.

        Returns
        -------
        The bandit.

        Examples
        --------
        >>> Bandit().learn([{"hour": 9}, {"hour": 16}], [1, 0], arms=["coffee", "tea"]).arms
        ['coffee', 'tea']
        """
        contexts = [None] * np.size(rewards) if contexts is None else contexts
        rows = ops.read_raw_rows("contexts", contexts)
        with self._lock:
            ops.learn_raw(self._engine, rows, rewards, arms, 1.0 if weights is None else weights)
        return self

    # Other changes to the evidence.

    @property
    def arms(self) -> list[Id]:
        """The known arms, in the order of their arrival."""
        with self._lock:
            return self._engine.index.entries()[0]

    def add_arm(
        self, arm: IdLike, like: IdLike | None = None, *, floor: float = 0.0, cap: float = 1.0
    ) -> None:
        """Make an arm eligible by default. Adding it again in the same way changes nothing.

        Parameters
        ----------
        arm : int or str
        like : int or str, optional
            A known arm whose beliefs it starts from, unless it has its own. It holds them loosely.
        floor, cap : float
            Its least and its greatest chance in each decision.

        Examples
        --------
        >>> bandit = Bandit().learn(None, [1, 3] * 50, arms=["boots"] * 100)
        >>> bandit.add_arm("winter boots", like="boots")
        >>> bandit.predict().mean.round(1)
        array([2., 2.])
        """
        arm = as_id("arm", arm)
        with self._lock:
            engine, model = self._engine, self._engine_model
            source = None if like is None else self._slot_of(as_id("like", like))
            bounds = self._bounds_with({} if (floor, cap) == (0, 1) else {arm: (floor, cap)})
            if engine.index.find(arm) >= 0 and bounds != model.bounds:
                raise ValueError(f"{arm!r} is known. Change its floor or cap with set_params.")
            model.check_room([arm])
            with uninterrupted():
                (slot,) = model.enrol([arm]).tolist()
                model.set_bounds(bounds)
                if source is not None and model.read(slot) is None:
                    ops.lend(engine, source, slot)

    def _bounds_with(self, more: Bounds) -> Bounds:
        """Its floors and caps with these added, or an error if they do not suit."""
        bounds = self._engine_model.bounds
        if not more:
            return bounds
        floors, caps = ({arm: pair[i] for arm, pair in (bounds | more).items()} for i in range(2))
        return read_bounds(floors, caps, self._engine.rule, lambda _: True)

    def remove_arm(self, arm: IdLike) -> None:
        """Erase an arm, with its rows and shares. A late reward for it is dropped with a warning.

        Examples
        --------
        >>> bandit = Bandit(["tea", "coffee"])
        >>> bandit.remove_arm("tea")
        >>> bandit.arms
        ['coffee']
        """
        with self._lock:
            ops.remove_arm(self._engine, as_id("arm", arm))

    def _slot_of(self, arm: Id) -> int:
        if (slot := self._engine.index.find(arm)) < 0:
            raise ValueError(f"this bandit has no arm {arm!r}. It has {self.arms!r:.200}.")
        return slot

    def erase_rows(self) -> None:
        """Erase the rows that it has kept. Each arm keeps its linear model, and goes on from there.

        Examples
        --------
        >>> bandit = Bandit().learn([{"age": 31}, {"age": 64}], [1, 3], arms=["tea", "tea"])
        >>> bandit.erase_rows()
        """
        with self._lock:
            ops.erase_rows(self._engine)

    def merge(self, other: Self, *, base: Self | None = None) -> Self:
        """Add the evidence of a bandit that learned from other traffic. `other` is not changed.

        Rows that `other` still keeps are learned as they were. Older ones are added from its
        sums, which is close but not exact. An arm that only `other` knows brings its floor and cap.

        Parameters
        ----------
        other : Bandit
        base : Bandit, optional
            A checkpoint that both started from. Its evidence is counted once.

        Returns
        -------
        This bandit.

        Examples
        --------
        >>> east, west = (Bandit().learn(None, [reward], arms=["a"]) for reward in (1, 3))
        >>> east.merge(west).predict().mean.round(1)
        array([2.])
        """
        if other is self:
            raise ValueError("a bandit cannot be merged with itself: its rows would count twice")
        theirs, start = _copy_of("other", other), None if base is None else _copy_of("base", base)
        engine, their_bounds = theirs._engine, theirs._engine_model.bounds
        with self._lock:
            known = {*self.arms, *(start.arms if start else ())}
            bounds = self._bounds_with({a: b for a, b in their_bounds.items() if a not in known})
            with uninterrupted():
                ops.merge_raw(self._engine, engine, start._engine if start else None)
                known = set(self.arms)
                self._engine_model.set_bounds({a: b for a, b in bounds.items() if a in known})
        return self

    # Settings.

    def _settings(self) -> dict[str, Any]:
        model = self._engine_model
        own = {"arms": self.arms or None, "explore": self.explore} | as_settings(model.bounds)
        return own | {"adapt": bool(model.state.fields.adapts), "seed": self.seed}

    def set_params(self, **params: Any) -> Self:
        """Change settings. Once rows have been learned, only `explore`, `floors` and `caps` can.

        Examples
        --------
        >>> Bandit(["old", "new"]).set_params(caps={"new": 0.1})
        Bandit(arms=['old', 'new'], caps={'new': 0.1})
        """
        with self._lock:
            settings, engine = self._settings() | params, self._engine
            rule, arms = self._rule_of(settings["explore"]), settings["arms"]
            names = [] if arms is None else as_distinct_ids("arms", arms)
            bounds = read_bounds(settings["floors"], settings["caps"], rule, names.__contains__)
            with uninterrupted():
                if names != self.arms and not engine.n_updates:  # The old bounds may not suit.
                    super().set_params(**params | {"arms": names})
                else:
                    super().set_params(**{k: v for k, v in params.items() if k not in _SHARES})
                self._engine_model.set_bounds(bounds)
        return self

    def _fresh_engine(self, settings: dict[str, Any], keeps_arms: bool) -> Engine:
        return super()._fresh_engine(settings, keeps_arms=False)  # They are among the settings.

    def _snapshot(self) -> Snapshot:
        snapshot = super()._snapshot()
        settings = snapshot.header["settings"]  # JSON would turn an int id into text.
        settings |= {name: list((settings[name] or {}).items()) for name in _SHARES}
        del settings["arms"]
        return snapshot

    @classmethod
    def _blank(cls, settings: dict[str, Any], snapshot: Snapshot) -> Self:
        return cls(**{name: value for name, value in settings.items() if name not in _SHARES})

    @classmethod
    def _restored(cls, snapshot: Snapshot, checks_only: bool = False) -> Self:
        self, settings = super()._restored(snapshot), snapshot.header["settings"]
        return self.set_params(**{name: dict(settings[name]) for name in _SHARES})


def _one_row(context: Any) -> RawRows:
    return RawRows.of([ops.read_raw_row("context", context)])


def _copy_of(name: str, bandit: object) -> Bandit:
    if not isinstance(bandit, Bandit):
        raise ValueError(f"{name} must be a Bandit, but it is {bandit!r:.200}")
    return Bandit._restored(bandit._snapshot())
