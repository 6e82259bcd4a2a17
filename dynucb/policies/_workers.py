"""What lets several threads use one policy's models at the same time."""

from collections.abc import Sequence

from dynucb.engine._memory import address_of, aligned_copy, aligned_zeros
from dynucb.engine._threads import thread_count
from dynucb.policies._exploration import Exploration
from dynucb.policies._shelf import Shelf
from dynucb.policies._state import State

LEAST_EFFORT = 2**24  # for one thread, in rows times (dim + 8)^2: about half a millisecond


class Worker:
    """A copy of a policy's struct. It shares the models, and has its own of all that is scratch.

    It has room for so many candidates. With room for 0, it writes to the policy's outputs.
    """

    def __init__(self, state: State, candidates: int) -> None:
        struct, self.random = aligned_copy(state.struct), aligned_copy(state.random)
        exploration = Exploration(state.exploration.explorer)
        scratch = {name: aligned_zeros(len(array)) for name, array in state.scratch.items()}
        for name in state.scratch.keys() - {"work", "replayed"}:
            scratch[name][:] = state.scratch[name]
        shelves = {
            name: Shelf(shelf.offer, candidates if shelf is state.shelf else shelf.capacity)
            for name, shelf in state.shelves.items()
        }
        for name, array in scratch.items():
            setattr(struct, name, address_of(array))
        for name, shelf in shelves.items():
            setattr(struct, name, address_of(shelf.offer))
        struct.random, struct.explorer = address_of(self.random), address_of(exploration.struct)
        self.address, self._kept_alive = address_of(struct), (struct, exploration, scratch, shelves)


def hire(
    state: State, n_jobs: int | None, rows: int, candidates: int = 0
) -> Sequence[State | Worker]:
    """The workers that scoring or learning so many rows is worth, or else the state alone."""
    count = rows * (state.dim + 8) ** 2 // LEAST_EFFORT
    if count < 2 or (count := min(count, thread_count(n_jobs))) < 2:
        return [state]
    return [Worker(state, candidates) for _ in range(count)]
