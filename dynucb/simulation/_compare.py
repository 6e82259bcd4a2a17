"""Run many policies on the same rounds, a thread to each run."""

import inspect
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from dynucb.engine import optional_jobs, thread_count
from dynucb.notices import progress_bar
from dynucb.policies import PolicyLike
from dynucb.simulation._comparison import Comparison, Outcome
from dynucb.simulation._grid import MAX_RUNS, Spec, grid_of
from dynucb.simulation._rounds import Rounds
from dynucb.simulation._simulate import play
from dynucb.validation import FloatArray, IntArray, whole_number

_POINTS = 100  # on a curve, by default


class DataSet(Protocol):
    def rounds(self, *, seed: int) -> Rounds: ...


class Run(NamedTuple):
    checkpoints: IntArray
    curve: FloatArray
    slots: int
    cluster_sizes: IntArray | None


class Pending(Protocol):
    """A run that has been submitted."""

    def done(self) -> bool: ...

    def result(self) -> Run: ...


def compare(
    policies: Mapping[str, PolicyLike] | Iterable[PolicyLike] | PolicyLike,
    rounds: Rounds | DataSet | Callable[..., Rounds],
    *,
    settings: Mapping[str, Iterable[Any]] | None = None,
    seeds: int | Iterable[int] = 10,
    k: int | None = None,
    every: int | None = None,
    n_jobs: int | None = -1,
    progress: bool = True,
) -> Comparison:
    """Simulate each policy, at each choice of settings, with each seed, on the same rounds.

    The results do not depend on `n_jobs`.

    Parameters
    ----------
    policies : dict from name to policy, or list of policies
        Templates, which are not changed. Each run starts from a copy with the run's seed. A
        policy of your own takes that, and any `settings`, if it has `get_params` and `set_params`.
    rounds : Rounds, data set, or function from a seed to Rounds
        A data set deals ``data.rounds(seed=seed)`` for each seed. One `Rounds` serves all seeds,
        which then differ only in the policies' own randomness.
    settings : dict from a setting's name to its values, optional
        Each policy runs at every combination of those settings that it has.
    seeds : int or sequence of ints
        A count, which means the seeds from 0, or the seeds themselves.
    k : int, optional
        Show slates of k candidates, as in `simulate`.
    every : int, optional
        Rounds between the points of the reward curves. By default there are about 100 points.
    n_jobs : int
        Threads. As in scikit-learn, -1 means one for each core and -2 one fewer.
    progress : bool
        Show a progress bar, if standard error is a terminal.

    Examples
    --------
    >>> from dynucb import DynUCB, LinUCB, datasets
    >>> world = datasets.planted(n_users=50, n_communities=4, seed=0)
    >>> comparison = compare(
    ...     [LinUCB(25), DynUCB(25, alpha=0.3)],
    ...     lambda seed: world.rounds(5000, seed=seed),
    ...     settings={"n_clusters": [2, 8]},
    ...     seeds=3,
    ... )
    >>> comparison.best.label
    'DynUCB, n_clusters=8'
    """
    threads, stop = thread_count(optional_jobs(n_jobs)), threading.Event()
    with ThreadPoolExecutor(threads) as pool:

        def submit(*job: Any) -> Pending:
            return pool.submit(partial(run_one, stop=stop), *job)

        try:
            return run_all(submit, threads, policies, rounds, settings, seeds, k, every, progress)
        finally:
            stop.set()


def run_all(
    submit: Callable[[Spec, Rounds, int, int | None, int | None], Pending],
    workers: int,
    policies: Any,
    rounds: Any,
    settings: Any,
    seeds: Any,
    k: int | None,
    every: int | None,
    progress: bool,
) -> Comparison:
    """`compare`, where `submit` has one of so many workers call `run_one`."""
    seeds = _seed_list(seeds)
    k = None if k is None else whole_number("k", k)
    every = None if every is None else whole_number("every", every)
    specs = grid_of(policies, settings, len(seeds))
    jobs = ((c, table, seed) for seed, table in _deal(rounds, seeds) for c in specs)

    runs: list[Run] = []
    waiting: deque[Pending] = deque()
    with progress_bar("Runs", len(seeds) * len(specs), progress) as show:
        for job in jobs:
            waiting.append(submit(*job, k, every))
            # Queue enough to outlast a slow run, but hold the rounds of only a few seeds.
            while len(waiting) > workers + len(specs) or (waiting and waiting[0].done()):
                runs.append(waiting.popleft().result())
                show(len(runs))
        for future in waiting:
            runs.append(future.result())
            show(len(runs))
    outcomes = [_outcome(c, runs[i :: len(specs)]) for i, c in enumerate(specs)]
    return Comparison(outcomes, seeds)


def run_one(
    spec: Spec,
    rounds: Rounds,
    seed: int,
    k: int | None,
    every: int | None,
    stop: threading.Event | None = None,
) -> Run:
    def go_on(done: int) -> None:
        if stop and stop.is_set():
            raise CancelledError

    go_on(0)
    with spec.blamed():
        policy = spec.start(seed)
        paid = play(policy, rounds, k, go_on).rewards.reshape(len(rounds), -1)
    every = every or -(-len(rounds) // _POINTS)
    checkpoints = np.append(np.arange(every, len(rounds), every), len(rounds))
    curve = paid.sum(axis=1).cumsum()[checkpoints - 1]
    return Run(checkpoints, curve, paid.shape[1], getattr(policy, "cluster_sizes", None))


def _outcome(spec: Spec, runs: list[Run]) -> Outcome:
    sizes = [run.cluster_sizes for run in runs if run.cluster_sizes is not None]
    curves, (checkpoints, _, slots, _) = np.array([run.curve for run in runs]), runs[0]
    return Outcome(spec.name, spec.settings, checkpoints, curves, slots, sizes or None)


def _deal(source: Any, seeds: list[int]) -> Iterator[tuple[int, Rounds]]:
    """Each seed and its rounds, made when they are needed, in order and on the caller's thread."""
    shapes, source = set(), getattr(source, "rounds", source)
    for seed in seeds:
        if callable(source) and "seed" in inspect.signature(source).parameters:
            rounds = source(seed=seed)  # The first argument of `data.rounds` is their number.
        else:
            rounds = source(seed) if callable(source) else source
        if not isinstance(rounds, Rounds):
            raise TypeError(
                "rounds must be a Rounds, a data set, or a function from a seed to a Rounds, but "
                f"it gave {rounds!r:.80}"
            )
        if not len(rounds):
            raise ValueError("there are no rounds to play")
        shapes.add(rounds.rewards.shape)
        if len(shapes) > 1:
            raise ValueError(f"the seeds have different (rounds, candidates): {sorted(shapes)}")
        yield seed, rounds


def _seed_list(seeds: Any) -> list[int]:
    if not isinstance(seeds, Iterable):
        return list(range(whole_number("seeds", seeds, 1, MAX_RUNS)))
    listed = [whole_number(f"seeds[{i}]", seed, 0) for i, seed in enumerate(seeds)]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"seeds must hold at least one seed, and none twice: {listed!r:.80}")
    return listed
