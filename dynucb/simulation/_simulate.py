"""Let one policy play a table of rounds: inside a kernel if it can, and otherwise call by call."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.engine import Play, RawPlay, RoundTable, align_rounds, check_rounds, column_arms
from dynucb.notices import progress_bar, warn
from dynucb.policies import (
    Bandit,
    PolicyLike,
    Popularity,
    Recommender,
    Uniform,
    engine_of,
    has_engine,
    is_policy,
    lock_of,
    runs_own_code,
    show,
    without_features,
)
from dynucb.simulation._rounds import Rounds
from dynucb.simulation._slates import play_slates
from dynucb.validation import FloatArray, Id, IntArray, Lookup, id_array, whole_number

_CHUNK_SECONDS = 0.1  # between chances for Ctrl-C and the progress bar


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What `simulate` chose and earned: an entry for each round, or with `k` a row of them.

    Attributes
    ----------
    indices : array
        The chosen columns.
    arms : array
        Their ids: the entry of `candidates`, or else the column.
    rewards : array
    propensities : array or None
        None under `Thompson`, unless it estimates.

    Examples
    --------
    >>> from dynucb import LinUCB
    >>> simulate(LinUCB(1), Rounds([[[1.0], [2.0]]], [[0.0, 1.0]]))
    Result(1 rounds, total reward 1)
    """

    indices: IntArray
    arms: NDArray[Any]
    rewards: FloatArray
    propensities: FloatArray | None

    def __repr__(self) -> str:
        return f"Result({len(self.rewards):,} rounds, total reward {self.rewards.sum():,.6g})"


def simulate(
    policy: PolicyLike | Bandit | Recommender,
    rounds: Rounds,
    *,
    k: int | None = None,
    progress: bool = False,
) -> Result:
    """Let a policy choose and learn in each round. It decides as `select` and `update` would.

    After Ctrl-C the policy has learned a whole number of rounds, and can go on.

    Parameters
    ----------
    policy : Bandit, Recommender, Policy, or any object with `select` and `update`
        One of your own is called round by round, and so are a subclass's overrides.
    rounds : Rounds
        For `Bandit` or a per-arm policy the arms are the entries of `candidates`, or else the
        columns. If it knows as many arms as there are columns, under other ids, the columns are
        those in order.
        A `Recommender` knows items by their rows in the item table, and adds those that it lacks.
    k : int, optional
        Show a slate of k candidates each round, as `rank` would, and learn from every slot.
        If a round offers fewer different arms, all slates are that much shorter, with a warning.
    progress : bool
        Show a progress bar on standard error.

    Examples
    --------
    >>> from dynucb import DynUCB, datasets
    >>> rounds = datasets.planted(seed=0).rounds(20_000, seed=0)
    >>> result = simulate(DynUCB(25, alpha=0.3, seed=0), rounds)
    >>> bool(result.rewards.mean() > 0.1)
    True
    """
    if not is_policy(policy):
        raise TypeError(
            "policy must be a policy of dynucb, or an object with select and update, but it is "
            f"{policy!r:.80}"
        )
    if not isinstance(rounds, Rounds):
        raise TypeError(f"rounds must be a Rounds, such as data.rounds(), but it is {rounds!r:.80}")
    k = None if k is None else whole_number("k", k)
    with progress_bar("Rounds", len(rounds), progress) as report:
        return play(policy, rounds, k, report)


def play(policy: Any, rounds: Rounds, k: int | None, report: Callable[[int], None]) -> Result:
    """`simulate`, which tells `report` how many rounds are done. It may raise, to stop there."""
    table, count = rounds._table(), rounds.rewards.shape[1]
    fewest = rounds._fewest_arms() if k and k > 1 else count
    if k and fewest < min(k, count):
        warn(
            f"a round offers only {fewest} different candidate(s), and a slate has none twice, so "
            f"all slates have {fewest} slot(s) and not {k}. Take the repeats out of candidates."
        )
    k, has_repeats = k and min(k, fewest), fewest < count
    if isinstance(policy, Recommender):
        return _result(*play_slates(policy, rounds, k or 1, report), k)
    if type(policy) in (Uniform, Popularity) and not has_repeats:
        with lock_of(policy):
            return _play_in_kernel(Play(*without_features(policy, table), k or 1), k, report)
    if isinstance(policy, Bandit):
        return _play_raw(policy, rounds, k, report)
    if not has_engine(policy):
        return _play_by_calls(policy, table, None, k, report)
    if rounds._not_numbers:
        raise ValueError(
            f"{type(policy).__name__} takes numbers only, and these rounds hold raw rows: "
            f"{rounds._not_numbers}. Encode them, or use a Bandit or a Recommender."
        )
    with lock_of(policy):
        engine = engine_of(policy)
        table = align_rounds(engine, table)
        if not runs_own_code(policy):
            check_rounds(engine, table)
            if not (engine.rule.chances or has_repeats):
                return _play_in_kernel(Play(engine, table, k or 1), k, report)
            engine.columns = engine.columns or (table.columns if len(rounds) else None)
        columns = column_arms(engine, table)
    return _play_by_calls(policy, table, columns, k, report)


def _play_raw(
    bandit: Bandit, rounds: Rounds, k: int | None, report: Callable[[int], None]
) -> Result:
    if not (table := rounds._table()).has_contexts:
        raise ValueError(
            "a Bandit takes one context for all arms, but these rounds describe each candidate. "
            "Use a policy that takes their features, such as Recommender or AutoUCB."
        )
    with lock_of(bandit):
        engine = engine_of(bandit)
        columns = column_arms(engine, table) or []
        if not (k or runs_own_code(bandit) or engine.rule.chances):
            run = RawPlay(engine, rounds._encoded(), table.rewards, columns)
            return _play_in_kernel(run, k, report)
    return _play_by_calls(bandit, table._replace(features=rounds._raw_rows()), columns, k, report)


def _play_by_calls(
    policy: Any,
    table: RoundTable,
    columns: Sequence[Id] | None,
    k: int | None,
    report: Callable[[int], None],
) -> Result:
    n_rounds, count = table.rewards.shape
    columns = range(count) if columns is None and table.has_contexts else columns
    picks = np.empty((n_rounds, k or 1), np.int64)
    propensities = np.empty(picks.shape)
    users = [None] * n_rounds if table.users is None else list(Lookup(*table.users))
    for t, user in enumerate(users):
        if table.candidates is None:
            features, arms = table.features[t], columns and list(columns)
        else:
            features, arms = table.features[table.candidates[t]], table.candidates[t].tolist()
        shown = show(policy, features, user, arms, k)
        shown.reward(policy, table.rewards[t, shown.indices])
        picks[t], propensities[t] = shown.indices, shown.propensities
        report(t + 1)
    items = picks if table.candidates is None else np.take_along_axis(table.candidates, picks, 1)
    rewards = np.take_along_axis(table.rewards, picks, 1)
    return _result(picks, items.copy(), rewards, propensities, columns, k)


def _play_in_kernel(run: Play | RawPlay, k: int | None, report: Callable[[int], None]) -> Result:
    chunk, n_rounds = 16, len(run.picks)
    while run.done < n_rounds:
        started = time.perf_counter()
        run.play_to(min(run.done + chunk, n_rounds))
        fitting = chunk * _CHUNK_SECONDS / (time.perf_counter() - started)
        chunk = max(1, min(8 * chunk, int(fitting)))
        report(run.done)
    return _result(run.picks, run.items, run.rewards, run.propensities, run.column_arms, k)


def _result(
    picks: IntArray,
    items: IntArray,
    rewards: FloatArray,
    propensities: FloatArray,
    columns: Sequence[Id] | None,
    k: int | None,
) -> Result:
    arms, shape = items if columns is None else id_array(columns)[picks], picks.shape if k else -1
    known = None if np.isnan(propensities).any() else propensities.reshape(shape)
    return Result(picks.reshape(shape), arms.reshape(shape), rewards.reshape(shape), known)
