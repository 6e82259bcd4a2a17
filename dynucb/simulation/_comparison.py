"""What `compare` found."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dynucb.notices import html_table
from dynucb.validation import FloatArray, IntArray


def standard_error(values: FloatArray) -> FloatArray:
    """That of the mean over the first axis. It is NaN for a single value."""
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    return np.asarray(values.std(axis=0, ddof=1) / math.sqrt(len(values)))


def brief(setting: object) -> str:
    """A setting's value for a label, without the rounding in 0.30000000000000004."""
    return str(float(f"{setting:.6g}") if isinstance(setting, float) else setting)


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """How one policy fared at one choice of settings, on each seed.

    Attributes
    ----------
    policy : str
        Its name in the comparison.
    settings : dict
        Its value of each setting that was varied.
    checkpoints : array of shape (points,)
        Counts of rounds. The last is that of all rounds.
    curves : array of shape (seeds, points)
        The reward that had been earned by each checkpoint.
    slots : int
        How many candidates were shown in a round.
    cluster_sizes : list of arrays, or None
        For a policy that has clusters, their sizes at the end of each seed's run.

    Examples
    --------
    >>> from dynucb import LinUCB, Rounds, compare
    >>> rounds = Rounds([[[1.0], [2.0]]], [[0.0, 1.0]])
    >>> compare([LinUCB(1)], rounds, settings={"alpha": [0.5]}, seeds=2).best
    Outcome('LinUCB, alpha=0.5', 1 ± 0)
    """

    policy: str
    settings: dict[str, Any]
    checkpoints: IntArray
    curves: FloatArray
    slots: int
    cluster_sizes: list[IntArray] | None

    @property
    def label(self) -> str:
        """The name and the settings, for a legend."""
        return ", ".join([self.policy, *(f"{k}={brief(v)}" for k, v in self.settings.items())])

    @property
    def rewards(self) -> FloatArray:
        """The total reward of each seed."""
        return self.curves[:, -1]

    @property
    def rates(self) -> FloatArray:
        """Like `curves`, but the reward per shown candidate since the previous checkpoint."""
        shown = self.slots * np.diff(self.checkpoints, prepend=0)
        return np.asarray(np.diff(self.curves, prepend=0.0) / shown)

    @property
    def mean(self) -> float:
        """The mean of `rewards`."""
        return float(self.rewards.mean())

    @property
    def standard_error(self) -> float:
        """That of `mean`. It is NaN for a single seed."""
        return float(standard_error(self.rewards))

    def __repr__(self) -> str:
        return f"Outcome({self.label!r}, {self.mean:,.6g} ± {self.standard_error:.3g})"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. Print it, or pass `table` or `summary` to a data frame.

    Attributes
    ----------
    outcomes : list of Outcome
        One for each policy and choice of settings, in the order given.
    seeds : list of int

    Examples
    --------
    >>> from dynucb import LinUCB, Rounds, compare
    >>> rounds = Rounds([[[1.0], [2.0]]], [[0.0, 1.0]])
    >>> compare({"shared": LinUCB(1)}, rounds, seeds=[7]).table
    [{'policy': 'shared', 'seed': 7, 'reward': 1.0}]
    """

    outcomes: list[Outcome]
    seeds: list[int]

    @property
    def table(self) -> list[dict[str, Any]]:
        """A row for each run: `policy`, each varied setting, `seed` and the total `reward`."""
        # Seed by seed, since Polars takes a column's type from the first hundred rows.
        rows = identities(self.outcomes)
        return [
            row | {"seed": seed, "reward": float(outcome.rewards[i])}
            for i, seed in enumerate(self.seeds)
            for row, outcome in zip(rows, self.outcomes, strict=True)
        ]

    @property
    def summary(self) -> list[dict[str, Any]]:
        """A row for each outcome: `policy`, each varied setting, `mean` and `standard_error`."""
        return [
            row | {"mean": outcome.mean, "standard_error": outcome.standard_error}
            for row, outcome in zip(identities(self.outcomes), self.outcomes, strict=True)
        ]

    @property
    def best(self) -> Outcome:
        """The outcome with the highest mean. Having been picked, that mean is optimistic."""
        return max(self.outcomes, key=lambda outcome: outcome.mean)

    def _rows(self) -> list[tuple[str, str, str]]:
        largest = max(abs(outcome.mean) for outcome in self.outcomes)
        digits = max(0, 3 - math.floor(math.log10(largest or 1000)))
        return [("policy", "reward", "standard error")] + [
            (o.label, f"{o.mean:,.{digits}f}", f"{o.standard_error:,.{digits}f}")
            for o in self.outcomes
        ]

    def _repr_html_(self) -> str:
        header, *rows = self._rows()
        return html_table(f"Total reward, the mean of {len(self.seeds)} seed(s)", header, rows)

    def __repr__(self) -> str:
        rows = self._rows()
        a, b, c = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(f"{label:{a}}  {mean:>{b}}  {error:>{c}}" for label, mean, error in rows)


def identities(outcomes: list[Outcome]) -> list[dict[str, Any]]:
    """Every row has every column, and a column is all numbers or all text, but for None."""
    rows: list[dict[str, Any]] = [{"policy": outcome.policy} for outcome in outcomes]
    for name in dict.fromkeys(name for outcome in outcomes for name in outcome.settings):
        column = [outcome.settings.get(name) for outcome in outcomes]
        kinds = {type(value) for value in column if value is not None}
        convert = int if kinds <= {int} else float if kinds <= {int, float} else str
        for row, value in zip(rows, column, strict=True):
            row[name] = None if value is None else convert(value)
    return rows
