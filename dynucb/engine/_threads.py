"""Threads that last for one call. None is left over."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from dynucb.engine._interrupts import uninterrupted
from dynucb.validation import whole_number

W = TypeVar("W")

_TURNS = 16  # for each thread, so that a slow one holds up the others only briefly


def optional_jobs(n_jobs: Any) -> int | None:
    """Return `n_jobs` if it is None or a number of threads, counted as in scikit-learn."""
    count = None if n_jobs is None else whole_number("n_jobs", n_jobs, -(2**16), 2**16)
    if count == 0:
        raise ValueError("n_jobs must be a number of threads, or -1 for one on each core, not 0")
    return count


def thread_count(n_jobs: int | None) -> int:
    """How many threads a checked `n_jobs` stands for."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max((cores or 1) + 1 + n_jobs, 1)


def spread(
    job: Callable[[W, int, int], int], workers: Sequence[W], size: int, unit: int = 1
) -> int:
    """Have a thread for each worker call `job(worker, first, stop)`, over all of `range(size)`.

    Parts start at multiples of `unit`. Returns the lowest status of any.
    """
    if len(workers) == 1:
        return job(workers[0], 0, size)
    step = unit * (size // (unit * _TURNS * len(workers)) + 1)
    starts = deque(range(0, size, step))

    def work(worker: W) -> int:
        parts = ((first, min(first + step, size)) for first in _taken_from(starts))
        return min((job(worker, *part) for part in parts), default=0)

    with uninterrupted(), ThreadPoolExecutor(len(workers) - 1) as pool:
        others = []
        with contextlib.suppress(RuntimeError):  # If no more threads can start, fewer do it all.
            for worker in workers[1:]:
                others.append(pool.submit(work, worker))
        return min([work(workers[0]), *(other.result() for other in others)])


def _taken_from(starts: deque[int]) -> Iterator[int]:
    """Each goes to one thread. Without a GIL, a shared iterator could give it to two."""
    with contextlib.suppress(IndexError):
        while True:
            yield starts.popleft()
