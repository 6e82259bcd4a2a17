"""Learn rows in the order in which they came."""

import math

from dynucb.kernels.drivers.checking import NO_ROOM
from dynucb.kernels.explore.gradient import give_feedback
from dynucb.kernels.explore.state import TICKET_HEADER, Ticket
from dynucb.kernels.language.jit import entry, routine
from dynucb.kernels.language.pointers import Floats, Ints, prefetch, view
from dynucb.kernels.language.structs import Struct
from dynucb.kernels.owners import owner_at
from dynucb.kernels.policy import Policy, has_room
from dynucb.kernels.ridge.update import write_row

LOOKAHEAD = 4  # rows


class Log(Struct):
    """Rows to learn. Row i has its features at `features + i * stride`."""

    done: int
    size: int
    features: Floats
    stride: int
    rewards: Floats
    weights: Floats  # all positive
    weight_stride: int  # 1, or 0 if they are all the same
    slots: Ints


@routine
def learn_row(policy: Policy, slot: int, x: Floats, reward: float, weight: float) -> None:
    """Teach one row of positive weight to the owner in `slot`. There must be room."""
    write_row(policy.row, x, policy.dim, reward, math.sqrt(weight))
    policy.weight = weight
    policy.learn(policy, slot)
    policy.n_updates += 1


@entry
def learn(policy: Policy, log: Log) -> int:
    """Learn the rows from `log.done` on, and count it up, so that Python can add memory."""
    for i in range(log.done, log.size):
        if not has_room(policy, 1):
            return NO_ROOM
        prefetch(view(Floats, owner_at(policy, log.slots[min(i + LOOKAHEAD, log.size - 1)])))
        x = log.features + i * log.stride
        learn_row(policy, log.slots[i], x, log.rewards[i], log.weights[i * log.weight_stride])
        log.done = i + 1
    return 0


@entry
def credit(policy: Policy, tickets: Floats, count: int, rewards: Floats) -> None:
    """Tell the explorer what each of `count` decisions paid."""
    for i in range(count):
        ticket = view(Ticket, tickets + i * (TICKET_HEADER + policy.dim))
        give_feedback(policy.explorer, ticket, rewards[i])
