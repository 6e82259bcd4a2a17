"""Examples on which some of a fixed set of arms pay: the tasks of per-arm policies."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from dynucb.datasets._draws import generator
from dynucb.datasets._features import read_only
from dynucb.simulation import Rounds
from dynucb.validation import FloatArray, whole_number


@dataclass(frozen=True, repr=False, eq=False)
class Contexts:
    """A task for per-arm policies, as `classification`, `digits`, `shuttle` and `top_clicks` give.

    Attributes
    ----------
    name : str
        What to call the data beside a figure.
    features : array of shape (examples, d)
        A context per example, read-only. Raw ones are an array of dicts.
    arms : array of shape (n_arms,)
        The class label or artist id that each column of the rewards stands for, read-only.

    Examples
    --------
    >>> from dynucb.datasets import classification
    >>> classification([[0.2], [0.9], [0.4]], ["ham", "spam", "ham"])
    Contexts('Classification', 3 examples, 2 features, 2 arms)
    """

    name: str
    features: FloatArray
    arms: NDArray[Any]
    _rewards: Any  # (examples, n_arms), sparse since most arms pay nothing

    def rounds(self, n_rounds: int = 10_000, *, seed: int | None = None) -> Rounds:
        """Draw examples uniformly, with replacement.

        Parameters
        ----------
        n_rounds : int, default 10,000
        seed : int, optional
            The same seed gives the same rounds.

        Returns
        -------
        Rounds
            With (n_rounds, d) contexts, and (n_rounds, n_arms) rewards of 0 or 1.

        Examples
        --------
        >>> from dynucb.datasets import digits
        >>> digits().rounds(500, seed=0)
        Rounds(500 rounds, 10 candidates, 65 features)
        """
        n_rounds = whole_number("n_rounds", n_rounds)
        drawn = generator(seed, "context rounds").integers(len(self.features), size=n_rounds)
        return Rounds(self.features[drawn], read_only(self._rewards[drawn].toarray()))

    def __repr__(self) -> str:
        n_examples, n_features = len(self.features), len(self.features[0])
        return (
            f"Contexts({self.name!r}, {n_examples:,} examples, {n_features:,} features, "
            f"{len(self.arms):,} arms)"
        )
