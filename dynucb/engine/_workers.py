"""What lets several threads use one policy's models at the same time."""

from collections.abc import Sequence

from dynucb.engine._buffers import ScoreBuffers
from dynucb.engine._exploration import Exploration
from dynucb.engine._memory import address_of, aligned_copy, aligned_zeros, link
from dynucb.engine._rounded_factors import renew_rounded
from dynucb.engine._state import State
from dynucb.engine._threads import thread_count

LEAST_EFFORT = 2**24  # for one thread, in rows times (dim + 8)^2: about half a millisecond


class Worker:
    """A copy of a policy's struct. It shares the models, and has its own of all that is scratch.

    It has room for so many candidates. With room for 0, it writes to the policy's own scores.
    """

    def __init__(self, state: State, candidates: int) -> None:
        self.fields, self.random = aligned_copy(state.fields), aligned_copy(state.random)
        self.address = address_of(self.fields)
        renew_rounded(self.fields)  # Scoring writes to them.
        scratch = {name: aligned_zeros(len(array)) for name, array in state.scratch.items()}
        for name in state.scratch.keys() - {"work", "replayed"}:
            scratch[name][:] = state.scratch[name]
        self.buffers = {
            name: ScoreBuffers(own.struct, candidates if own is state.scores else own.capacity)
            for name, own in state.buffers.items()
        }
        link(self.fields, **scratch, **{name: own.struct for name, own in self.buffers.items()})
        link(self.fields, random=self.random, explorer=Exploration(state.exploration.rule).struct)


def threads_worth(state: State, n_jobs: int | None, rows: int) -> int:
    """How many threads it pays to score or learn so many rows in."""
    count = rows * (state.dim + 8) ** 2 // LEAST_EFFORT
    return 1 if count < 2 else min(count, thread_count(n_jobs))


def make_workers(state: State, threads: int, candidates: int = 0) -> Sequence[State | Worker]:
    return [state] if threads == 1 else [Worker(state, candidates) for _ in range(threads)]
