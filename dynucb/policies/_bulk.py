"""Teach a long log to models that share nothing: owner by owner, and in threads."""

import numpy as np

from dynucb.engine._memory import address_of, aligned_zeros
from dynucb.engine._threads import spread
from dynucb.kernels.drivers import bulk
from dynucb.kernels.drivers.learning import Log
from dynucb.kernels.linalg.layout import triangle_size
from dynucb.policies._state import State
from dynucb.policies._workers import hire
from dynucb.validation._arrays import IntArray

_PART = 4096  # rows


def many_rows(dim: int) -> int:
    """From so many rows on, summing them and solving afresh beats an update for each."""
    return 64 + dim // 2


class Sorted:
    """A log's rows by owner. It takes all the memory first, so that `teach` cannot stop halfway."""

    def __init__(
        self,
        state: State,
        log: Log,
        codes: IntArray | None,
        counts: IntArray,
        is_linear: bool,
        n_jobs: int | None,
    ) -> None:
        self._state, self._driver = state, state.learning(bulk.learn_groups)
        self._workers = hire(state, n_jobs, log.size)
        self._groups = groups = bulk.Groups(*(getattr(log, name) for name, *_ in Log._fields_))
        groups.count, starts = len(counts), np.append(0, np.cumsum(counts))
        parts = -(-counts // _PART) * (counts >= many_rows(state.dim)) * is_linear
        first_parts = np.append(0, np.cumsum(parts))
        self._n_parts, self._is_all_summed = int(first_parts[-1]), parts.all()
        part_starts = np.repeat(starts[:-1] - _PART * first_parts[:-1], parts)
        part_starts += _PART * np.arange(self._n_parts)
        self._arrays = {
            "starts": starts,
            "models": np.zeros(len(counts), np.int64),
            "first_parts": first_parts,
            "part_starts": part_starts,
            "part_stops": np.minimum(part_starts + _PART, np.repeat(starts[1:], parts)),
            "part_sums": aligned_zeros(self._n_parts * triangle_size(state.dim + 1)),
        }
        if codes is not None:
            self._arrays["order"] = np.empty(log.size, np.int64)
        for name, array in self._arrays.items():
            setattr(groups, name, address_of(array))
        if codes is not None:
            cursors = starts.copy()
            bulk.sort_rows(address_of(groups), address_of(codes), address_of(cursors))

    def add_up(self, least_weight: float) -> bool:
        """Sum the long runs. Return whether that shows every feature to be within the limit."""
        workers, address = self._workers, address_of(self._groups)
        sum_parts, ceiling = bulk.sum_parts.compiled, least_weight * self._state.struct.limit**2
        status = spread(
            lambda worker, *part: sum_parts(worker.address, address, *part, ceiling),
            workers,
            self._n_parts,
        )
        return bool(self._is_all_summed and not status)

    def teach(self, slots: IntArray) -> None:
        """After `add_up`, teach each group to the owner in its slot. Their models need room."""
        state, groups, address = self._state, self._groups, address_of(self._groups)
        groups.slots, learn = address_of(slots), self._driver
        workers = self._workers[: groups.count]
        bulk.hand_out_models(state.address, address)
        spread(lambda worker, *part: learn(worker.address, address, *part), workers, groups.count)
        state.struct.n_updates += groups.size
