"""Teach a long log to models that share nothing: owner by owner, and in threads."""

import numpy as np

from dynucb._arrays import IntArray
from dynucb._memory import address_of, aligned_zeros
from dynucb._threads import spread
from dynucb.kernels.drivers import bulk
from dynucb.kernels.drivers.learning import Log
from dynucb.kernels.ridge.layout import triangle_size
from dynucb.policies._state import State
from dynucb.policies._workers import hire


def many_rows(dim: int) -> int:
    """From so many rows on, summing them and solving afresh beats an update for each."""
    return 64 + dim // 2


class Sorted:
    """A log's rows by owner. It takes all the memory first, so that `teach` cannot stop halfway."""

    def __init__(
        self, state: State, log: Log, codes: IntArray | None, counts: IntArray, is_linear: bool
    ) -> None:
        self._state, self._driver = state, state.learning(bulk.learn_groups)
        self._groups = groups = bulk.Groups(*(getattr(log, name) for name, *_ in Log._fields_))
        groups.count, groups.many = len(counts), many_rows(state.dim) if is_linear else log.size + 1
        starts = np.append(0, np.cumsum(counts))
        parts = counts // bulk.PART * (counts >= groups.many)
        first_parts, self._n_parts = np.cumsum(parts) - parts, int(parts.sum())
        offsets = np.repeat(starts[:-1] - bulk.PART * first_parts, parts)
        self._arrays = {
            "starts": starts,
            "models": np.zeros(len(counts), np.int64),
            "first_parts": first_parts,
            "part_starts": offsets + bulk.PART * np.arange(self._n_parts),
            "part_sums": aligned_zeros(self._n_parts * triangle_size(state.dim + 1)),
        }
        if codes is not None:
            self._arrays["order"] = np.empty(log.size, np.int64)
        for name, array in self._arrays.items():
            setattr(groups, name, address_of(array))
        if codes is not None:
            cursors = starts.copy()
            bulk.sort_rows(address_of(groups), address_of(codes), address_of(cursors))

    def teach(self, slots: IntArray, n_jobs: int | None) -> None:
        """Teach each group to the owner in its slot. There must be room for their models."""
        state, groups, address = self._state, self._groups, address_of(self._groups)
        groups.slots, workers = address_of(slots), hire(state, n_jobs, groups.size)
        sum_parts, learn = bulk.sum_parts.compiled, self._driver
        spread(
            lambda worker, *part: sum_parts(worker.address, address, *part), workers, self._n_parts
        )
        bulk.hand_out_models(state.address, address)
        spread(lambda worker, *part: learn(worker.address, address, *part), workers, groups.count)
        state.struct.n_updates += groups.size
