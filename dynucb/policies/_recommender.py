"""Many items, and users who come back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from dynucb import engine as ops
from dynucb.catalog import Catalog
from dynucb.decisions import Decision, Prediction, Slate, serials
from dynucb.engine import MOST_DIRECTIONS, Engine, SlateCall, uninterrupted
from dynucb.explorers import Explorer
from dynucb.policies import _catalog_changes
from dynucb.policies._catalog_model import CatalogModel
from dynucb.policies._learner import Learner
from dynucb.policies._slate_feedback import learn, read_logged, update
from dynucb.policies._slates import (
    explain,
    predict,
    read_visit,
    read_visits,
    recommend,
    recommend_many,
)
from dynucb.storage import Snapshot
from dynucb.validation import (
    FloatArray,
    Id,
    IdLike,
    IdsLike,
    as_distinct_ids,
    as_floats,
    as_id,
    check_values,
    flag,
    read_pairs,
    whole_number,
)


class Recommender(Learner, is_saved=True):
    """Slates from a catalogue that it keeps, for users whom it gets to know. It needs no tuning.

    It is `AutoUCB` with item effects, on features that it makes from the items' descriptions. Every
    method is safe to call from many threads, and happens wholly or not at all.

    Parameters
    ----------
    explore : Explorer, optional
        Without one, a slate is exactly the k highest scores of `predict`. The epsilon kinds draw
        from all eligible items. Any other chooses among the 100 highest scores, or 4 k.
    position_bias : sequence of floats, or "learn", optional
        Each slot's chance of being looked at. Slots past the last count as the last. Without it
        all count alike, unless `learn` is given positions: from then on it is learned.
    adapt : bool
        Whether to notice that the world has changed, and then forget what no longer holds.
    n_directions : int
        The most directions of taste. Descriptions with more features are projected onto so many.
    alpha, seed, n_jobs
        As for `AutoUCB`.

    Examples
    --------
    >>> rec = Recommender(seed=0)
    >>> rec.add_items(["m1", "m2"], [{"genres": ["Drama"]}, {"genres": ["Comedy"]}])
    >>> slate = rec.recommend("ann", k=2, context={"country": "NO"})
    >>> rec.update(slate, [item == "m2" for item in slate.arms])
    >>> rec.recommend("ann", k=1).arms
    ['m2']
    """

    _engine_model: CatalogModel
    _fast: SlateCall

    def __init__(
        self,
        *,
        explore: Explorer | None = None,
        position_bias: Sequence[float] | Literal["learn"] | None = None,
        adapt: bool = True,
        n_directions: int = 32,
        alpha: float = 0.25,
        seed: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        catalog = Catalog(whole_number("n_directions", n_directions, 1, MOST_DIRECTIONS))
        options = alpha, _read_bias(position_bias), flag("adapt", adapt), seed
        self._compose(CatalogModel(catalog, catalog.n_directions, *options), explore, n_jobs)

    def _fast_call(self, engine: Engine) -> SlateCall:
        return SlateCall(engine, self._lock, (Decision, Slate), serials)

    # The catalogue.

    def add_items(self, ids: IdsLike, features: Any = None) -> None:
        """Add items, or describe known ones anew. All that has been learned is kept.

        Parameters
        ----------
        ids : sequence of distinct ids
        features : data frame, list of dicts, dict of columns, or (n, d) array, dense or sparse
            A description for each, with values as for `Bandit`. It replaces the whole of an earlier
            one. Without it new items have none, and known ones keep theirs.

        Examples
        --------
        >>> rec = Recommender()
        >>> rec.add_items([7, 8], [{"tags": ["red"], "price": 20}, {"tags": [], "price": 35}])
        >>> rec.add_items([9])
        >>> rec.items
        [7, 8, 9]
        """
        items = _catalog_changes.read_items(ids, features)
        with self._lock:
            _catalog_changes.warn_of_items(self._engine, *items[:2])
            with uninterrupted():
                engine, users = self._engine, len(self._engine.index)
                self._replace_engine(_catalog_changes.add_items(engine, *items, users))

    def _replace_engine(self, engine: Engine) -> None:
        if engine is not self._engine:
            self._fast.retire()
            self._install(engine)

    def remove_items(self, ids: IdsLike) -> None:
        """Erase items. Users keep their tastes, and still learn from late rewards for these.

        Examples
        --------
        >>> rec = Recommender()
        >>> rec.add_items(["a", "b"])
        >>> rec.remove_items(["a"])
        >>> rec.items
        ['b']
        """
        names = as_distinct_ids("ids", ids)
        with self._lock:
            slots = self._engine_model.slots_of("ids", names)
            with uninterrupted():
                self._engine_model.remove_items(names, slots)

    @property
    def items(self) -> list[Id]:
        """The ids in the catalogue, in order of arrival. A new one takes a removed one's place."""
        with self._lock:
            return self._engine_model.items.entries()[0]

    # Choosing. None of these learns.

    def recommend(
        self,
        user: IdLike | None = None,
        k: int = 10,
        *,
        context: Any = None,
        among: IdsLike | None = None,
        exclude: IdsLike | None = None,
        where: Mapping[Any, Any] | None = None,
    ) -> Slate:
        """A slate of k items without repeats, or of as many as are eligible, which may be none.

        Parameters
        ----------
        user : int or str, optional
            She may be new. Visitors without an id share one taste.
        k : int
        context : dict, optional
            What is known of the user or the visit, with values as for `Bandit`.
        among : ids, optional
            The items to choose from. By default, all.
        exclude : ids, optional
            Items to leave out. They need not be in the catalogue.
        where : dict, optional
            For some columns, what an item must have in it: a value, any of a list of values, or a
            number or date in a `slice`, whose stop is not included.

        Examples
        --------
        >>> rec = Recommender(seed=0)
        >>> rec.add_items(["a", "b", "c"], {"year": [1994, 2005, 2021]})
        >>> rec.recommend("ann", exclude={"c"}, where={"year": slice(2000, None)})
        Slate(arms=['b'], user='ann')
        """
        if where is None:
            slate: Slate | None = self._fast.select(user, k, context, among, exclude)
            if slate is not None:
                return slate
        with self._lock:
            visit = read_visit(self._engine, user, k, context, among, exclude, where)
            return recommend(self._engine, self._fast, visit)

    def recommend_many(
        self,
        users: IdsLike,
        k: int = 10,
        *,
        contexts: Any = None,
        among: IdsLike | None = None,
        exclude: Iterable[Any] | None = None,
        where: Mapping[Any, Any] | None = None,
    ) -> list[Slate]:
        """The slates that `recommend` would give these users in turn, but sooner.

        Parameters
        ----------
        users : sequence of ids, or of None
        contexts : data frame, list of dicts or dict of columns, optional
            A row for each user.
        exclude : optional
            A collection of ids for each user, a dict or a labelled Series from users to such, or
            ids for all of them.
        k, among, where
            As for `recommend`, and the same for all.

        Examples
        --------
        >>> rec = Recommender(seed=0)
        >>> rec.add_items(["a", "b"])
        >>> rec.recommend_many(["ann", "bo"], exclude={"ann": ["a"], "bo": ["b"]})
        [Slate(arms=['b'], user='ann'), Slate(arms=['a'], user='bo')]
        """
        with self._lock:
            visits = read_visits(self._engine, users, k, contexts, among, exclude, where)
            return recommend_many(self._engine, self._fast, visits)

    def predict(
        self, user: IdLike | None = None, *, among: IdsLike, context: Any = None
    ) -> Prediction:
        """The mean, width and score of each item in `among`, in a slot that is looked at.

        Examples
        --------
        >>> rec = Recommender()
        >>> rec.add_items(["a", "b"])
        >>> rec = rec.learn(["ann"] * 200, ["a", "b"] * 100, [1, 4] * 100)
        >>> rec.predict("ann", among=["a", "b"]).mean.round(1)
        array([1., 4.])
        """
        with self._lock:
            return predict(self._engine, user, among, context)

    def explain(self, user: IdLike | None, item: IdLike, context: Any = None) -> dict[str, float]:
        """The parts of an item's expected reward for a user, which add up to its mean.

        There is one for each of the items' columns, against the average item, and one for each of
        the context's. "(item)" is what the item's id adds, and "(baseline)" is the rest.

        Examples
        --------
        >>> rec = Recommender()
        >>> rec.add_items(["a", "b"], {"price": [10, 30]})
        >>> rec = rec.learn(["ann"] * 200, ["a", "b"] * 100, [4, 2] * 100)
        >>> {name: round(part) for name, part in rec.explain("ann", "b").items()}
        {'price': -1, '(item)': 0, '(baseline)': 3}
        """
        with self._lock:
            return explain(self._engine, user, item, context)

    # Learning.

    def update(
        self, slate: Slate | Decision, reward: ArrayLike, *, weight: ArrayLike = 1.0
    ) -> None:
        """Learn from a slate or from one of its slots, `slate[i]`, at once or any time later.

        Parameters
        ----------
        slate : Slate or Decision
            Each slot is learned once. A whole slate passes over those that have been rewarded.
        reward : float, or a float for each slot
        weight : float, or a float for each slot
            How many observations this counts as. 0 skips a slot that nobody saw.

        Examples
        --------
        >>> rec = Recommender(seed=0)
        >>> rec.add_items(["a", "b", "c"])
        >>> slate = rec.recommend("ann", k=3)
        >>> rec.update(slate[1], 1.0)
        >>> rec.update(slate, [0, 0, 0])
        >>> rec.n_updates
        3
        """
        if self._fast.update(slate, reward, weight):
            return
        if type(reward) is np.ndarray and self._fast.update(slate, reward.tolist(), weight):
            return
        with self._lock:
            update(self._engine, self._fast, slate, reward, weight)

    def learn(
        self,
        users: IdsLike | None,
        items: IdsLike,
        rewards: ArrayLike,
        *,
        contexts: Any = None,
        positions: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Learn from logged rows, as if one by one. If any row is bad, none is learned.

        Parameters
        ----------
        users : sequence of ids, or None
            None or NaN is a visitor without an id.
        items : sequence of ids
            They must be in the catalogue.
        rewards : array of shape (rows,)
        contexts : data frame, list of dicts or dict of columns, optional
        positions : array of shape (rows,), optional
            The slot that each item was shown in. The first is 0.
        weights : array of shape (rows,), optional
            How many observations each row counts as.

        Returns
        -------
        The recommender.

        Examples
        --------
        >>> rec = Recommender(position_bias=[1.0, 0.5])
        >>> rec.add_items(["a"])
        >>> rec = rec.learn(None, ["a"] * 200, [4, 2] * 100, positions=[0, 1] * 100)
        >>> rec.predict(among=["a"]).mean.round(1)
        array([4.])
        """
        with self._lock:
            rows = read_logged(self._engine, users, items, rewards, contexts, positions, weights)
            learn(self._engine, rows)
        return self

    @property
    def attention(self) -> FloatArray:
        """Each slot's chance of being looked at: as given, or as learned beside the best slot's."""
        with self._lock:
            return self._engine_model.positions.attention.copy()

    # Other changes to the evidence.

    def add_friends(self, pairs: Iterable[Any]) -> None:
        """Add pairs of friends, as for `AutoUCB`. Their users may be new.

        Examples
        --------
        >>> Recommender().add_friends([("ann", "bo")])
        """
        checked = read_pairs("pairs", pairs)
        with self._lock, uninterrupted():
            self._engine_model.add_friends(checked)

    def forget(self, user: IdLike) -> None:
        """Erase a user: her id, her rows and her friendships. A stranger is no error.

        What items and contexts have learned are sums over all users, and stay.

        Examples
        --------
        >>> Recommender().forget("ann")
        """
        with self._lock:
            ops.erase(self._engine, as_id("user", user))

    def merge(self, other: Self, *, base: Self | None = None) -> Self:
        """Add the evidence of a recommender that served other traffic, and the items it has added.

        An item that both have keeps its description here. `other` is not changed.

        Parameters
        ----------
        other : Recommender
        base : Recommender, optional
            A checkpoint that both started from. Its evidence is counted once, and those of its
            items that have been removed here do not come back.

        Returns
        -------
        This recommender.

        Examples
        --------
        >>> east, west = Recommender(), Recommender()
        >>> west.add_items(["a"])
        >>> east.merge(west.learn(["ann"], ["a"], [1.0])).items
        ['a']
        """
        if other is self:
            raise ValueError("a policy cannot be merged with itself: its rows would count twice")
        theirs = _evidence_of("other", other)
        start = None if base is None else _evidence_of("base", base)
        with self._lock, uninterrupted():
            self._replace_engine(_catalog_changes.merge(self._engine, theirs, start))
        return self

    # Settings and saving.

    @property
    def n_jobs(self) -> int | None:
        """The threads for scanning a large catalogue. `set_params` changes it."""
        return self._engine.n_jobs

    def _fresh_engine(self, settings: dict[str, Any], keeps_arms: bool) -> Engine:
        fresh, leaning = Recommender(**settings), self._engine_model.leaning
        with uninterrupted():
            fresh._replace_engine(_catalog_changes.add_saved_items(fresh._engine, self._snapshot()))
        if leaning and len(pairs := leaning.pairs()):
            fresh.add_friends(pairs)
        return fresh._engine

    def _snapshot(self) -> Snapshot:
        with self._lock, uninterrupted():
            snapshot = super()._snapshot()
            self._engine_model.export_catalog(snapshot)
            return snapshot

    @classmethod
    def _blank(cls, settings: dict[str, Any], snapshot: Snapshot) -> Self:
        self, width = cls(**settings), len(snapshot.get("projection_gains", "f", None))
        old, engine = self._engine_model, self._engine
        if whole_number("width", width, 1, old.catalog.n_directions) != old.compact.width:
            self._install(Engine(engine.name, old.blank(width), engine.rule, engine.n_jobs))
        return self

    @classmethod
    def _restored(cls, snapshot: Snapshot, checks_only: bool = False) -> Self:
        self = super()._restored(snapshot, checks_only)
        self._engine_model.restore_catalog(snapshot, checks_only)
        return self


def _evidence_of(name: str, other: object) -> Snapshot:
    if not isinstance(other, Recommender):
        raise ValueError(f"{name} must be a Recommender, but it is {other!r:.200}")
    return other._snapshot()


def _read_bias(bias: Any) -> Any:
    if bias is None or (isinstance(bias, str) and bias == "learn"):
        return bias
    chances = np.zeros(0) if isinstance(bias, str) else as_floats("position_bias", bias)
    if chances.ndim != 1 or not chances.any():
        raise ValueError(
            "position_bias must be each slot's chance of being looked at, such as [1.0, 0.6, 0.4], "
            f'or "learn", but it is {bias!r:.80}'
        )
    check_values("position_bias", chances, 0.0, 1.0)
    if (chances[chances > 0] < 1e-6).any():
        raise ValueError("position_bias holds a chance below 1e-6. Make it 0 to ignore that slot.")
    return chances.tolist()
