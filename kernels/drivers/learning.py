"""Learn rows in the order in which they came."""

import math

from dynucb.kernels.drivers.checking import NO_ROOM
from dynucb.kernels.explore.gradient import give_feedback
from dynucb.kernels.explore.state import RECORD_HEADER, Record
from dynucb.kernels.jit.compiling import entry, routine
from dynucb.kernels.jit.pointers import Floats, Ints, prefetch, view
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.linalg.update import write_row
from dynucb.kernels.state.owners import owner_at
from dynucb.kernels.state.policy import PolicyState, has_room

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
    items: Ints  # null, or the slot of each row's item


@routine
def learn_row(policy: PolicyState, slot: int, x: Floats, reward: float, weight: float) -> None:
    """Learn one row of positive weight for the owner in `slot`. There must be room."""
    write_row(policy.row, x, policy.dim, reward, math.sqrt(weight))
    policy.weight = weight
    policy.learn(policy, slot)
    policy.n_updates += 1


@entry
def learn(policy: PolicyState, log: Log) -> int:
    """Learn the rows from `log.done` on, and count it up, so that Python can add memory."""
    for i in range(log.done, log.size):
        if not has_room(policy, 1):
            return NO_ROOM
        prefetch(view(Floats, owner_at(policy, log.slots[min(i + LOOKAHEAD, log.size - 1)])))
        x, policy.item = log.features + i * log.stride, log.items[i] if log.items else -1
        learn_row(policy, log.slots[i], x, log.rewards[i], log.weights[i * log.weight_stride])
        log.done = i + 1
    return 0


@entry
def update(policy: PolicyState, slot: int, record: Floats, reward: float, weight: float) -> None:
    """Learn from one decision, and tell the explorer what it paid. There must be room."""
    learn_row(policy, slot, record + RECORD_HEADER, reward, weight)
    give_feedback(policy.explorer, view(Record, record), reward)


@entry
def credit(policy: PolicyState, records: Floats, count: int, rewards: Floats) -> None:
    """Tell the explorer what each of `count` decisions paid."""
    for i in range(count):
        record = view(Record, records + i * (RECORD_HEADER + policy.dim))
        give_feedback(policy.explorer, record, rewards[i])
