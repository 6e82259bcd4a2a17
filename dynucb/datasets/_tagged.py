"""Users, the items that they tagged, and the rounds of the DynUCB paper's experiment."""

from dataclasses import dataclass

import numpy as np

from dynucb.datasets._draws import (
    distinct_items,
    generator,
    pairs_with_repeats,
    pairs_without_repeats,
)
from dynucb.datasets._features import read_only, unit_rows
from dynucb.datasets._files import Files
from dynucb.simulation import Rounds
from dynucb.validation import FloatArray, IntArray, whole_number


@dataclass(frozen=True, repr=False, eq=False)
class TaggedItems:
    r"""A HetRec data set, as `lastfm` and `delicious` return it. Its arrays are read-only.

    Attributes
    ----------
    name : str
        What to call the data beside a figure.
    features : array of shape (items, 25)
        The item table, not rescaled after the PCA.
    items : array of shape (items,)
        The original id of each row of `features`, ascending.
    users : array of shape (users,)
        The original ids of the users that have an item, ascending.
    pairs : array of shape (pairs, 2)
        Each distinct (user id, row of `features`) that the user tagged, ascending.
    friends : array of shape (m, 2)
        Each undirected pair of friends among `users` once, the lower id first. If the data had
        no file of friends, using it raises `FileNotFoundError`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from dynucb.datasets import lastfm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name, text in {
    ...         "tags.dat": "tagID,tagValue\n1,rock\n2,jazz",
    ...         "user_taggedartists.dat": "userID,artistID,tagID\n7,50,1\n8,60,2\n8,70,2",
    ...         "user_friends.dat": "userID,friendID\n7,8\n8,7",
    ...     }.items():
    ...         _ = pathlib.Path(folder, name).write_text(text)
    ...     data = lastfm(folder)
    >>> data.pairs.tolist(), data.friends.tolist()
    ([[7, 0], [8, 1], [8, 2]], [[7, 8]])
    """

    name: str
    features: FloatArray
    items: IntArray
    users: IntArray
    pairs: IntArray
    _friends: IntArray | str  # the pairs, or why there are none
    _files: Files

    @property
    def friends(self) -> IntArray:
        """The social graph, as (m, 2) user ids."""
        if isinstance(self._friends, str):
            raise FileNotFoundError(self._friends)
        return self._friends

    def rounds(
        self,
        n_rounds: int = 50_000,
        *,
        seed: int | None = None,
        unit: bool = False,
        repeats: bool = True,
        n_candidates: int = 25,
    ) -> Rounds:
        r"""Draw rounds, in each of which a uniform user looks for one of her items among others.

        Her item is at a random place and pays 1. The others are distinct uniform items, and pay
        -1 / (n_candidates - 1), so choosing at random earns 0 on average.

        Parameters
        ----------
        n_rounds : int, default 50,000
        seed : int, optional
            The same seed gives the same rounds.
        unit : bool, default False
            Scale every item's features to length 1.
        repeats : bool, default True
            If False, draw each user-item pair at most once, so that memorising does not pay.
            The user is then uniform among those that have pairs left.
        n_candidates : int, default 25

        Returns
        -------
        Rounds
            Its `candidates` are rows of `features`, and its `users` are original ids.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> from dynucb.datasets import lastfm
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     for name, text in {
        ...         "tags.dat": "tagID,tagValue\n1,rock\n2,jazz",
        ...         "user_taggedartists.dat": "userID,artistID,tagID\n7,50,1\n8,60,2\n8,70,2",
        ...     }.items():
        ...         _ = pathlib.Path(folder, name).write_text(text)
        ...     data = lastfm(folder)
        >>> rounds = data.rounds(100, seed=0, n_candidates=3)
        >>> sorted(rounds.rewards[0].tolist())
        [-0.5, -0.5, 1.0]
        """
        n_rounds = whole_number("n_rounds", n_rounds)
        n_candidates = whole_number("n_candidates", n_candidates, 2)
        if n_candidates > len(self.items):
            raise ValueError(
                f"n_candidates is {n_candidates:,}, but {self.name} has only "
                f"{len(self.items):,} items"
            )
        if not repeats and n_rounds > len(self.pairs):
            raise ValueError(
                f"n_rounds is {n_rounds:,}, but without repeats {self.name} has only "
                f"{len(self.pairs):,} user-item pairs to draw. Ask for fewer, or allow repeats."
            )
        rng = generator(seed, "tagged rounds")
        counts = np.unique(self.pairs[:, 0], return_counts=True)[1]
        draw = pairs_with_repeats if repeats else pairs_without_repeats
        users, liked = self.pairs[draw(rng, counts, n_rounds)].T
        others = distinct_items(rng, len(self.items) - 1, n_rounds, n_candidates - 1)
        others += others >= liked[:, None]
        is_liked = np.arange(n_candidates) == rng.integers(n_candidates, size=(n_rounds, 1))
        candidates = np.empty(is_liked.shape, np.int64)
        candidates[is_liked], candidates[~is_liked] = liked, others.ravel()
        return Rounds(
            read_only(unit_rows(self.features)) if unit else self.features,
            read_only(np.where(is_liked, 1.0, -1 / (n_candidates - 1))),
            candidates=candidates,
            users=users,
        )

    def __repr__(self) -> str:
        return (
            f"TaggedItems({self.name!r}, {len(self.users):,} users, {len(self.items):,} items, "
            f"{len(self.pairs):,} pairs)"
        )
