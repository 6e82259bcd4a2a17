"""A synthetic world whose users fall into known communities of taste."""

from dataclasses import dataclass

import numpy as np

from dynucb.datasets._draws import distinct_items, generator
from dynucb.datasets._features import read_only, unit_rows
from dynucb.simulation import Rounds
from dynucb.validation import FloatArray, IntArray, real_number, whole_number


@dataclass(frozen=True, repr=False, eq=False)
class PlantedCommunities:
    """A world as `planted` returns it, with the truth to check a policy's clusters against.

    Attributes
    ----------
    name : str
        What to call the data beside a figure.
    features : array of shape (n_items, n_features)
        The item table.
    users : array of shape (n_users,)
        The user ids, counting from 0.
    communities : array of shape (n_users,)
        Each user's community, as a row of `tastes`.
    tastes : array of shape (n_communities, n_features)
        An item's expected reward is its dot product with the taste of the user's community.
    noise : float
        The standard deviation of a reward around that.

    Examples
    --------
    >>> world = planted(seed=0)
    >>> world.tastes[world.communities].shape
    (1000, 25)
    """

    name: str
    features: FloatArray
    users: IntArray
    communities: IntArray
    tastes: FloatArray
    noise: float

    def rounds(
        self,
        n_rounds: int = 50_000,
        *,
        seed: int | None = None,
        n_candidates: int = 25,
        change_at: int | None = None,
    ) -> Rounds:
        """Draw rounds, each with a uniform user and distinct uniform items.

        Parameters
        ----------
        n_rounds : int, default 50,000
        seed : int, optional
            The same seed gives the same rounds. It may be the one that made the world.
        n_candidates : int, default 25
        change_at : int, optional
            After this many rounds, every community takes up a new taste, unrelated to `tastes`.

        Returns
        -------
        Rounds

        Examples
        --------
        >>> planted(n_users=10, seed=0).rounds(1000, seed=0)
        Rounds(1,000 rounds, 25 candidates, 25 features, 10 users)
        """
        n_rounds = whole_number("n_rounds", n_rounds)
        n_candidates = whole_number("n_candidates", n_candidates)
        if n_candidates > len(self.features):
            raise ValueError(
                f"n_candidates is {n_candidates:,}, but this world has only "
                f"{len(self.features):,} items"
            )
        change_at = (
            n_rounds if change_at is None else whole_number("change_at", change_at, 0, n_rounds)
        )
        rng = generator(seed, "planted rounds")
        users = rng.integers(len(self.users), size=n_rounds)
        candidates = distinct_items(rng, len(self.features), n_rounds, n_candidates)
        tastes = self.tastes[self.communities[users]]
        rewards = rng.normal(0, self.noise, candidates.shape)
        later = unit_rows(rng.standard_normal(self.tastes.shape))
        tastes[change_at:] = later[self.communities[users[change_at:]]]
        # A column at a time, so that memory grows with neither items x communities nor T x n x d.
        for column, items in enumerate(candidates.T):
            rewards[:, column] += np.einsum("td,td->t", self.features[items], tastes)
        return Rounds(self.features, read_only(rewards), candidates=candidates, users=users)

    def __repr__(self) -> str:
        return (
            f"PlantedCommunities({len(self.users):,} users, {len(self.features):,} items, "
            f"{len(self.tastes):,} communities)"
        )


def planted(
    *,
    n_users: int = 1000,
    n_items: int = 2000,
    n_communities: int = 8,
    n_features: int = 25,
    noise: float = 0.3,
    seed: int | None = None,
) -> PlantedCommunities:
    """Make a world in which users of one community share a taste.

    Items and tastes are uniform on the unit sphere, and each user joins a uniform community.

    Parameters
    ----------
    n_users : int, default 1,000
    n_items : int, default 2,000
    n_communities : int, default 8
    n_features : int, default 25
    noise : float, default 0.3
        The standard deviation of the normal noise on each reward.
    seed : int, optional
        The same seed gives the same world.

    Returns
    -------
    PlantedCommunities

    Examples
    --------
    >>> planted(n_communities=4, seed=0)
    PlantedCommunities(1,000 users, 2,000 items, 4 communities)
    """
    n_users = whole_number("n_users", n_users)
    n_items = whole_number("n_items", n_items)
    n_communities = whole_number("n_communities", n_communities)
    n_features = whole_number("n_features", n_features)
    noise = abs(real_number("noise", noise, 0))  # NumPy refuses a deviation of -0.0
    rng = generator(seed, "planted world")
    return PlantedCommunities(
        name="Planted communities",
        features=read_only(unit_rows(rng.standard_normal((n_items, n_features)))),
        users=read_only(np.arange(n_users)),
        communities=read_only(rng.integers(n_communities, size=n_users)),
        tastes=read_only(unit_rows(rng.standard_normal((n_communities, n_features)))),
        noise=noise,
    )
