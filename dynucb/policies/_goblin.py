"""GOB.Lin (Cesa-Bianchi, Gentile and Zappella, NIPS 2013)."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from dynucb.engine import Friends, Kernel, Merge, Model, State, uninterrupted, whole_vectors
from dynucb.explorers import Explorer
from dynucb.policies._policy import Policy
from dynucb.storage import Snapshot
from dynucb.validation import Id, IntArray, Pairs, read_pairs, whole_number

_KERNEL = Kernel("goblin")
MAX_STEPS = 10**6
_CHANGE_WORTH = 32  # A change other than a row gets as many steps as so many rows do.
_SWEEPS = 8  # over all users, after a merge or a decay
_NEAREST = 1000  # friends of a forgotten user who are refreshed at once
_NOBODY = np.zeros(0, np.int64)


class GOBLin(Policy, short_name="goblin"):
    """LinUCB with weights for each user, which a graph of friends draws toward each other.

    The weights minimise the squared errors plus ``ridge * (Σ |θ_u|² + Σ |θ_u - θ_v|²)``, where the
    second sum is over pairs of friends. Scores are ``mean + alpha * width * √ln(t + 1)``.

    The paper inverts one matrix over all users. Here memory grows as users plus edges: each row
    refreshes a few users from their friends, so the means trail the paper's and converge to them.
    A user's widths are those that she would have if her friends' weights were known. They are
    never above the paper's, and never below 0.707 of them.

    Parameters
    ----------
    n_features : int
    friends : pairs of user ids, optional
        A list, an (m, 2) array or a frame of two columns. Direction and repeats are ignored.
    steps : int
        How many users are refreshed after each row, besides its own. More take longer, and keep
        the means closer to the paper's.
    alpha, ridge, explore, seed, n_jobs
        As for `LinUCB`.

    Examples
    --------
    >>> policy = GOBLin(1, friends=[("ann", "bo")]).learn([[1.0]], [5.0], users=["ann"])
    >>> [float(policy.predict([[1.0]], user).mean[0].round(6)) for user in ("ann", "bo", "cy")]
    [2.0, 1.0, 0.0]
    """

    _engine_model: "_Gang"

    def __init__(
        self,
        n_features: int,
        *,
        friends: Iterable[Any] | None = None,
        alpha: float = 0.1,
        ridge: float = 1.0,
        steps: int = 32,
        explore: Explorer | None = None,
        seed: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        model = _Gang(State(_KERNEL, "user", n_features, alpha, ridge, seed), steps)
        if friends is not None:
            model.add_friends(read_pairs("friends", friends))
        self._compose(model, explore, n_jobs)

    def add_friends(self, pairs: Iterable[Any]) -> None:
        """Add pairs of friends, in any form that `friends` takes. Their users may be new.

        Examples
        --------
        >>> policy = GOBLin(1).learn([[1.0]], [5.0], users=["ann"])
        >>> policy.add_friends([("ann", "bo")])
        >>> policy.predict([[1.0]], "bo").mean.round(6)
        array([1.])
        """
        checked = read_pairs("pairs", pairs)
        with self._lock, uninterrupted():
            self._engine_model.add_friends(checked)

    def converge(self, max_sweeps: int = 1000) -> bool:
        """Refresh all users in turn until nobody's weights move, and return whether they stopped.

        The means are then the paper's, up to rounding. Nothing needs this. It is worth calling
        after `learn`, or to erase at once what a forgotten user added to others' weights.

        Examples
        --------
        >>> policy = GOBLin(1, friends=[(0, 1), (1, 2)], steps=0).learn([[1.0]], [13], users=[0])
        >>> policy.converge(), policy.predict([[1.0]], 2).mean.round(9)
        (True, array([1.]))
        """
        sweeps = whole_number("max_sweeps", max_sweeps, 1, MAX_STEPS)
        with self._lock, uninterrupted():
            return self._engine_model.catch_up(_NOBODY, sweeps)


class _Gang(Model):
    def __init__(self, state: State, steps: int) -> None:
        super().__init__(state)
        self._fields, self._friends = state.fields, Friends(self, state.dim)
        self._fields.steps = whole_number("steps", steps, 0, MAX_STEPS)
        state.add_scratch(theta=whole_vectors(state.dim))

    def settings(self) -> dict[str, Any]:
        pairs = self._friends.pairs()
        return {"friends": pairs if len(pairs) else None, "steps": self._fields.steps}

    def catch_up(self, first: IntArray, sweeps: int = 0) -> bool:
        """Refresh the users in the slots `first`, and then others. Return whether all are still."""
        if not self._fields.n_updates:
            return True
        steps = sweeps * self._friends.struct.size + _CHANGE_WORTH * self._fields.steps
        return bool(_KERNEL.catch_up(self.state, first, len(first), steps))

    def add_friends(self, pairs: Pairs) -> None:
        if pairs.users:
            self.catch_up(self._friends.add(pairs))

    def withdraw(self, name: Id, slot: int) -> None:
        friends = self._friends.of(slot, _NEAREST)
        self._friends.remove(slot)
        if len(friends):
            self.catch_up(friends)

    def blend(self, merge: Merge) -> None:
        self._friends.blend(merge)

    def rebuild(self) -> None:
        self.catch_up(_NOBODY, _SWEEPS)

    def export(self, snapshot: Snapshot) -> None:
        snapshot.header["settings"]["friends"] = None
        snapshot.header["refreshed"] = self._fields.cursor
        self._friends.export(snapshot)

    def restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        self._friends.restore(snapshot, slots)
        last = max(self._friends.struct.size - 1, 0)
        self._fields.cursor = whole_number("refreshed", snapshot.header["refreshed"], 0, last)
        _KERNEL.restore_ridges(self.state)
