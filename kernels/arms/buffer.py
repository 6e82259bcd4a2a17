"""An arm's latest rows, from which it can be fitted afresh."""

from dynucb.kernels.arms.basis import look_up
from dynucb.kernels.arms.state import Arm, BanditState
from dynucb.kernels.jit.compiling import inline
from dynucb.kernels.jit.loads import copy_floats
from dynucb.kernels.jit.pointers import Ints, view


@inline
def recall(policy: BanditState, arm: Arm, i: int) -> None:
    """Make row i the row at hand."""
    starts = view(Ints, arm.starts)
    look_up(policy, arm.pairs + 2 * starts[i], starts[i + 1] - starts[i])


@inline
def buffered_weight(arm: Arm) -> float:
    total = 0.0
    for i in range(arm.n_rows):
        total += arm.weights[i]
    return total


@inline
def evict(arm: Arm, count: int) -> None:
    """Let so many of the oldest rows go."""
    starts = view(Ints, arm.starts)
    gone, arm.n_rows = starts[count], arm.n_rows - count
    for i in range(count):
        arm.evicted += arm.weights[i]
    for i in range(arm.n_rows):
        arm.rewards[i], arm.weights[i] = arm.rewards[count + i], arm.weights[count + i]
        arm.errors[i], starts[i + 1] = arm.errors[count + i], starts[count + i + 1] - gone
    for j in range(2 * starts[arm.n_rows]):
        arm.pairs[j] = arm.pairs[2 * gone + j]


@inline
def keep_row(policy: BanditState, arm: Arm, reward: float, weight: float, error: float) -> None:
    """Add the row at hand, for which there is room."""
    starts = view(Ints, arm.starts)
    i, arm.n_rows, arm.n_learned = arm.n_rows, arm.n_rows + 1, arm.n_learned + 1
    copy_floats(arm.pairs + 2 * starts[i], policy.pairs, 2 * policy.n_pairs)
    arm.rewards[i], arm.weights[i], arm.errors[i] = reward, weight, error
    starts[i + 1] = starts[i] + policy.n_pairs
