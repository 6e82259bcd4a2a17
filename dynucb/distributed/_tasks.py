"""A Ray task for each file of a log."""

import collections
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ray

from dynucb.distributed._remote import Reply, count_cores, reply_of, require_core
from dynucb.logs import File

_DONE = object()


def run_on_files(
    timeout: float, reserves: bool, task: Callable[[File], Iterator[Any]], files: Sequence[File]
) -> Iterator[Any]:
    """All that `task` yields, file by file. Only a few files are read ahead.

    A task `reserves` a core, unless the shards that wait for its rows may hold them all.
    """
    if files and reserves:
        require_core(timeout)
    options = {"num_cpus": int(reserves), "scheduling_strategy": "SPREAD"}
    remote, shared = ray.remote(**options)(_replies), ray.put(task)
    streams = (remote.remote(shared, file) for file in files)
    running = collections.deque(itertools.islice(streams, 2 * count_cores()))
    while running:
        for reference in running.popleft():
            yield ray.get(reference).open()
        running.extend(itertools.islice(streams, 1))


def _replies(task: Callable[[File], Iterator[Any]], file: File) -> Iterator[Reply]:
    results = (result for file in [file] for result in task(file))  # The call itself may raise.
    while (reply := reply_of(next, results, _DONE)).value is not _DONE:
        yield reply
