"""A long log for models that share nothing, learned owner by owner and in threads."""

import numpy as np

from dynucb.engine._engine import Engine
from dynucb.engine._memory import address_of, aligned_zeros, link
from dynucb.engine._threads import spread
from dynucb.engine._workers import make_workers, threads_worth
from dynucb.kernels.drivers import bulk
from dynucb.kernels.drivers.learning import Log
from dynucb.kernels.linalg.layout import triangle_size
from dynucb.validation import IntArray

_PART = 4096  # rows


def many_rows(dim: int) -> int:
    """From so many rows on, summing them and solving afresh beats an update for each."""
    return 64 + dim // 2


class Groups:
    """A log's rows by owner. It takes all the memory first, so that `learn` cannot stop halfway."""

    driver = bulk.learn_groups

    def __init__(self, engine: Engine, log: Log, codes: IntArray | None, counts: IntArray) -> None:
        self._state = state = engine.state
        self._workers = make_workers(state, threads_worth(state, engine.n_jobs, log.size))
        self._groups = groups = bulk.Groups(*(getattr(log, name) for name, *_ in Log._fields_))
        groups.count, starts = len(counts), np.append(0, np.cumsum(counts))
        parts = -(-counts // _PART) * (counts >= many_rows(state.dim)) * engine.model.adds_up
        first_parts = np.append(0, np.cumsum(parts))
        self._n_parts, self._is_all_summed = int(first_parts[-1]), parts.all()
        part_starts = np.repeat(starts[:-1] - _PART * first_parts[:-1], parts)
        part_starts += _PART * np.arange(self._n_parts)
        link(
            groups,
            starts=starts,
            models=np.zeros(len(counts), np.int64),
            first_parts=first_parts,
            part_starts=part_starts,
            part_stops=np.minimum(part_starts + _PART, np.repeat(starts[1:], parts)),
            part_sums=aligned_zeros(self._n_parts * triangle_size(state.dim + 1)),
        )
        if codes is not None:
            link(groups, order=np.empty(log.size, np.int64))
            cursors = starts.copy()
            bulk.sort_rows(address_of(groups), address_of(codes), address_of(cursors))

    def add_up(self, least_weight: float) -> bool:
        """Sum the long runs. Return whether that shows every feature to be within the limit."""
        workers, address = self._workers, address_of(self._groups)
        sum_parts, ceiling = bulk.sum_parts.compiled, least_weight * self._state.fields.limit**2
        status = spread(
            lambda worker, *part: sum_parts(worker.address, address, *part, ceiling),
            workers,
            self._n_parts,
        )
        return bool(self._is_all_summed and not status)

    def learn(self, slots: IntArray) -> None:
        """After `add_up`, have the owner in each slot learn her group. Their models need room."""
        state, groups, address = self._state, self._groups, address_of(self._groups)
        groups.slots, learn = address_of(slots), self.driver.compiled
        workers = self._workers[: groups.count]
        bulk.hand_out_models(state.address, address)
        spread(lambda worker, *part: learn(worker.address, address, *part), workers, groups.count)
        state.fields.n_updates += groups.size
