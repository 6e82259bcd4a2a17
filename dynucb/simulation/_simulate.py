"""Play a table of rounds inside one kernel."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._memory import address_of
from dynucb.features._frames import column_order
from dynucb.kernels.drivers import batches
from dynucb.kernels.explore.state import RECORD_HEADER
from dynucb.kernels.state.policy import LARGEST
from dynucb.notices._progress import progress_bar
from dynucb.policies._policy import Policy
from dynucb.simulation._rounds import Rounds
from dynucb.validation._arrays import FloatArray, IntArray
from dynucb.validation._ids import Id, encode, id_array
from dynucb.validation._settings import whole_number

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
    policy: Policy, rounds: Rounds, *, k: int | None = None, progress: bool = False
) -> Result:
    """Let a policy choose and learn in each round. It decides as `select` and `update` would.

    After Ctrl-C the policy has learned a whole number of rounds, and can go on.

    Parameters
    ----------
    policy : Policy
    rounds : Rounds
        For a per-arm policy the arms are the entries of `candidates`, or else the columns. If it
        knows as many arms as there are columns, under other ids, the columns are those in order.
    k : int, optional
        Show a slate of k candidates each round, as `rank` would, and learn from every slot.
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
    if not isinstance(policy, Policy):
        raise TypeError(f"policy must be a policy of dynucb, but it is {policy!r:.80}")
    if not isinstance(rounds, Rounds):
        raise TypeError(f"rounds must be a Rounds, such as data.rounds(), but it is {rounds!r:.80}")
    k = None if k is None else whole_number("k", k)
    with progress_bar("Rounds", len(rounds), progress) as show:
        return play(policy, rounds, k, show)


def play(policy: Policy, rounds: Rounds, k: int | None, report: Callable[[int], None]) -> Result:
    """`simulate`, which tells `report` how many rounds are done. It may raise, to stop there."""
    n_rounds, count = rounds.rewards.shape
    width = min(k or 1, count)
    picks, items = np.empty((2, n_rounds, width), np.int64)
    paid, propensities = np.empty((2, n_rounds, width))
    tickets = np.empty((width, RECORD_HEADER + rounds.n_features))

    with policy._lock:
        features = _aligned(policy, rounds)
        batch = _describe(policy, rounds, features)
        batch.k, batch.records, batch.picks = width, address_of(tickets), address_of(picks)
        batch.picked_items = address_of(items)
        batch.earned, batch.propensities = address_of(paid), address_of(propensities)
        policy._state.shelf.make_room_for(count)
        policy._state.scoring(batches.play)
        driver = policy._state.learning(batches.play)
        columns = _column_arms(policy, count) if rounds.candidates is None else None
        with _seated(policy, rounds, batch, columns, items):
            chunk = 16
            while batch.done < n_rounds:
                started, batch.size = time.perf_counter(), min(batch.done + chunk, n_rounds)
                policy._columns = policy._columns or rounds._columns
                policy._run(driver, batch, width)
                fitting = chunk * _CHUNK_SECONDS / (time.perf_counter() - started)
                chunk = max(1, min(8 * chunk, int(fitting)))
                report(batch.done)

    arms = items if columns is None else id_array(columns)[picks]
    shape = picks.shape if k is not None else (n_rounds,)
    known = None if np.isnan(propensities).any() else propensities.reshape(shape)
    return Result(picks.reshape(shape), arms.reshape(shape), paid.reshape(shape), known)


def _aligned(policy: Policy, rounds: Rounds) -> FloatArray:
    """The features, in the order of the policy's columns if both have names."""
    order = rounds._columns and policy._columns and column_order(rounds._columns, policy._columns)
    return np.ascontiguousarray(rounds.features[..., order]) if order else rounds.features


def _describe(policy: Policy, rounds: Rounds, features: FloatArray) -> batches.Batch:
    """Check that the policy can play the rounds, and say how kernels step through them."""
    dim, count = policy.n_features, rounds.rewards.shape[1]
    policy._check_width(features, "rounds.features")
    if policy._per == "user" and rounds.users is None:
        policy._refuse_missing("rounds with users=")
    batch = batches.Batch(count=count, n_items=count, candidate_stride=dim)
    batch.features, batch.rewards = address_of(features), address_of(rounds.rewards)
    if rounds.candidates is not None:
        batch.items, batch.n_items = address_of(rounds.candidates), len(features)
    elif features.ndim == 3:
        batch.round_stride = count * dim
    elif policy._per == "arm":
        batch.round_stride, batch.candidate_stride = dim, 0
    else:
        raise ValueError(
            "these rounds have one context for all candidates, which only a per-arm policy can "
            'tell apart. Use LinUCB(..., per="arm"), or give each candidate its own features.'
        )
    if policy._reward_range[1] < LARGEST:  # Otherwise `Rounds` has checked enough.
        policy._check_rewards(rounds.rewards)
    policy._check_scale(rounds._peak)
    return batch


def _column_arms(policy: Policy, count: int) -> Sequence[Id] | None:
    """For a per-arm policy, which arm each column is."""
    if policy._per != "arm":
        return None
    known, columns = set(policy.arms), set(range(count))
    return (
        range(count) if known <= columns or columns <= known else policy._lineup.default_for(count)
    )


@contextlib.contextmanager
def _seated(
    policy: Policy,
    rounds: Rounds,
    batch: batches.Batch,
    columns: Sequence[Id] | None,
    picked_items: IntArray,
) -> Iterator[None]:
    """Tell the batch the slots of the rounds' users or arms."""
    users = np.full(len(rounds), -1 if policy._per == "arm" else 0)
    batch.users = address_of(users)
    if policy._per == "user" and rounds._users is not None:
        names, codes = rounds._users
        with policy._on_trial(
            names, lambda: names[: codes[: batch.done].max(initial=-1) + 1]
        ) as slots:
            users[:] = slots[codes]
            policy._state.reserve_models(slots, batch.k * np.bincount(codes))
            yield
    elif policy._per == "arm" and rounds.candidates is not None:
        offered, arms = np.unique(rounds.candidates), np.zeros(len(rounds.features), np.int64)
        batch.arms = address_of(arms)

        def chosen() -> list[Id]:
            return encode("arms", picked_items[: batch.done].ravel()).distinct

        with policy._on_trial(offered.tolist(), chosen) as slots:
            arms[offered] = slots
            yield
    else:
        arms = np.array(policy._enrol(columns or []), np.int64)
        batch.arms = address_of(arms)
        yield
