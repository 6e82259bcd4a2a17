"""The policy with nothing to tune."""

import math
from collections.abc import Iterable
from typing import Any

from dynucb.engine import (
    State,
    uninterrupted,
)
from dynucb.explorers import Explorer
from dynucb.policies._effects import KERNEL, Extended
from dynucb.policies._mixture import FIRST_RIDGE
from dynucb.policies._policy import Policy
from dynucb.validation import (
    FloatArray,
    IdLike,
    as_id,
    flag,
    read_pairs,
)


class AutoUCB(Policy, short_name="auto"):
    """`HierarchicalUCB` with overlapping clusters of users, which finds its own settings.

    It learns the noise of the rewards, the strength of pooling and the number of clusters, a little
    with each row. Clusters count only as far as they have helped to predict new rows. The units of
    each feature and of the rewards do not matter, and outliers and bots do little harm.

    Parameters
    ----------
    n_features : int
    item_effects : bool
        Learn an offset for each item, beyond what its features say. Every choice and row then needs
        the items' ids: `arms=`, or `Rounds.candidates`.
    friends : pairs of user ids, optional
        A list, an (m, 2) array or a frame of two columns. Direction and repeats are ignored. A
        user's prior leans toward her friends' weights, as far as that has helped to predict rows.
    alpha : float
        What uncertainty is worth. Widths already include the learned noise, so this has no unit,
        and needs no tuning.
    adapt : bool
        Whether to notice that the world has changed, and then forget what no longer holds.
    explore, seed, n_jobs
        As for `LinUCB`.

    Examples
    --------
    >>> from dynucb import datasets, simulate
    >>> world, policy = datasets.planted(n_users=300, n_communities=3, seed=0), AutoUCB(25, seed=0)
    >>> result = simulate(policy, world.rounds(20_000, seed=0))
    >>> policy.n_clusters, round(policy.noise, 1)
    (3, 0.3)
    """

    _engine_model: Extended

    def __init__(
        self,
        n_features: int,
        *,
        item_effects: bool = False,
        friends: Iterable[Any] | None = None,
        alpha: float = 0.25,
        adapt: bool = True,
        explore: Explorer | None = None,
        seed: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        has_items = flag("item_effects", item_effects)
        state = State(KERNEL, "user", n_features, alpha, FIRST_RIDGE, seed, has_items)
        model = Extended(state, flag("adapt", adapt))
        if friends is not None:
            model.add_friends(read_pairs("friends", friends))
        self._compose(model, explore, n_jobs)

    def add_friends(self, pairs: Iterable[Any]) -> None:
        """Add pairs of friends, in any form that `friends` takes. Their users may be new.

        Examples
        --------
        >>> policy = AutoUCB(1).learn([[1.0]] * 40, [5, 1] * 20, users=["ann", "bo"] * 20)
        >>> policy.add_friends([("cy", "ann"), ("di", "bo")])
        >>> [round(policy.predict([[1.0]], user).mean[0]) for user in ("cy", "ed", "di")]
        [4, 3, 2]
        """
        checked = read_pairs("pairs", pairs)
        with self._lock, uninterrupted():
            self._engine_model.add_friends(checked)

    @property
    def item_ridge(self) -> float:
        """How many rows an item's prior of 0 is worth, as learned so far. Infinite if unused."""
        with self._lock:
            return self._engine_model.effects.strength if self._engine_model.effects else math.inf

    @property
    def friend_ridge(self) -> float:
        """How many friends a user's clusters are worth, as learned so far. Infinite if unused."""
        with self._lock:
            return self._engine_model.leaning.strength if self._engine_model.leaning else math.inf

    @property
    def adapt(self) -> bool:
        """Whether it follows a changing world."""
        return bool(self._engine.state.fields.adapts)

    @property
    def ridge(self) -> float:
        """The strength of pooling, as learned so far."""
        with self._lock:
            return self._engine.state.present_ridge

    @property
    def noise(self) -> float:
        """The deviation of a reward around its mean, as learned so far."""
        with self._lock:
            return float(self._engine.state.fields.noise)

    @property
    def trust(self) -> float:
        """From 0 to 1: how far users are drawn toward their clusters, and not toward everybody."""
        with self._lock:
            return float(self._engine_model.fit.trust)

    @property
    def n_clusters(self) -> int:
        """How many clusters are in use. It is 1 while `trust` is 0."""
        with self._lock:
            return int(self._engine.state.fields.count) if self._engine_model.fit.trust else 1

    def membership(self, user: IdLike) -> FloatArray:
        """A user's share in each of the `n_clusters` clusters. A stranger's are their sizes.

        Clusters split, merge and go, so their numbers hold only until the next row is learned.

        Examples
        --------
        >>> AutoUCB(25).membership("ann")
        array([1.])
        """
        with self._lock:
            return self._engine_model.membership(as_id("user", user))
