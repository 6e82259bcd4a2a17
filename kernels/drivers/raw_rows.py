"""What the engine calls for `Bandit`: choices and updates over raw rows, and its upkeep."""

from dynucb.kernels.arms.basis import expand, look_up
from dynucb.kernels.arms.changes import fade
from dynucb.kernels.arms.effects import sum_effects
from dynucb.kernels.arms.evidence import solve_by_evidence
from dynucb.kernels.arms.refitting import count_arms
from dynucb.kernels.arms.state import BanditState, arm_at, has_learned, sums_of
from dynucb.kernels.arms.summing import sum_rows
from dynucb.kernels.drivers.serving import point_at
from dynucb.kernels.explore.choose import choose, score_for_choice
from dynucb.kernels.explore.gradient import give_feedback
from dynucb.kernels.explore.shares import choose_within_bounds, write_bounded_chances
from dynucb.kernels.explore.state import PYTHON, RECORD_HEADER, Record
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.loads import copy_floats
from dynucb.kernels.jit.pointers import Floats, Ints, Singles, view
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.models.bandit import learn_raw


class Table(Struct):
    """Row i has the features from `starts[i]` to `starts[i + 1]`."""

    size: int
    starts: Ints
    pairs: Floats


class Eligible(Struct):
    """The arms that every row may choose from."""

    arms: Ints
    count: int
    chances: Floats  # null, or for each row those of an explorer in Python


class Run(Struct):
    """Rounds in which every arm's reward is known. The rest has an entry for each round."""

    arms: Ints
    count: int
    rewards: Floats  # (rounds, count)
    done: int
    picks: Ints
    earned: Floats
    propensities: Floats


@inline
def take_row(policy: BanditState, rows: Table, i: int) -> None:
    look_up(policy, rows.pairs + 2 * rows.starts[i], rows.starts[i + 1] - rows.starts[i])


@routine
def choose_one(policy: BanditState, arms: Ints, count: int) -> bool:
    """Choose for the row at hand, and write the header of `policy.record`."""
    point_at(policy, policy.held_row, 0, count, 0, arms)
    if policy.has_shares or policy.explorer.kind == PYTHON:
        choose_within_bounds(policy, policy.record)
        return True
    score_for_choice(policy, policy.candidates, 1)
    return choose(policy, policy.record, 1)


@entry
def present(policy: BanditState, rows: Table, i: int) -> None:
    """Make row i the row at hand, for the drivers of `serving.py`."""
    take_row(policy, rows, i)


@inline
def take_row_and_chances(policy: BanditState, rows: Table, eligible: Eligible, i: int) -> None:
    take_row(policy, rows, i)
    if eligible.chances:
        copy_floats(policy.chances, eligible.chances + eligible.count * i, eligible.count)


@entry
def choose_rows(policy: BanditState, rows: Table, eligible: Eligible, headers: Floats) -> bool:
    """Write a record's header for each row. If a score is not finite, fail with nothing drawn."""
    before = policy.random.state
    for i in range(rows.size):
        take_row_and_chances(policy, rows, eligible, i)
        if not choose_one(policy, eligible.arms, eligible.count):
            policy.random.state = before
            return False
        copy_floats(headers + RECORD_HEADER * i, policy.record, RECORD_HEADER)
    return True


@entry
def write_row_chances(policy: BanditState, rows: Table, eligible: Eligible, out: Floats) -> bool:
    for i in range(rows.size):
        take_row_and_chances(policy, rows, eligible, i)
        point_at(policy, policy.held_row, 0, eligible.count, 0, eligible.arms)
        write_bounded_chances(policy)
        copy_floats(out + eligible.count * i, policy.chances, eligible.count)
    return True


@entry
def learn_rows(
    policy: BanditState, rows: Table, slots: Ints, rewards: Floats, weights: Floats
) -> None:
    """Those of weight 0 are passed over."""
    for i in range(rows.size):
        if weights[i] > 0.0:
            pairs, count = rows.pairs + 2 * rows.starts[i], rows.starts[i + 1] - rows.starts[i]
            learn_raw(policy, slots[i], pairs, count, rewards[i], weights[i])


@entry
def play_rows(policy: BanditState, rows: Table, run: Run) -> bool:
    """Choose and learn from `run.done` on. Fail at a score that is not finite."""
    record = view(Record, policy.record)
    for t in range(run.done, rows.size):
        take_row(policy, rows, t)
        if not choose_one(policy, run.arms, run.count):
            return False
        pick = int(record.index)
        reward = run.rewards[run.count * t + pick]
        learn_raw(policy, run.arms[pick], policy.pairs, policy.n_pairs, reward, 1.0)
        give_feedback(policy.explorer, record, reward)
        run.picks[t], run.earned[t], run.propensities[t] = pick, reward, record.propensity
        run.done = t + 1
    return True


@entry
def write_features(policy: BanditState, slot: int, rows: Table, out: Floats) -> None:
    """For each row: all features of the arm's fit, and then the sum of its effects."""
    fit = arm_at(policy, slot).fit
    dim = sums_of(fit).dim
    for i in range(rows.size):
        take_row(policy, rows, i)
        row = expand(policy, fit, dim)
        for j in range(dim):
            out[(dim + 1) * i + j] = view(Singles, row.x)[j]
        out[(dim + 1) * i + dim] = sum_effects(policy, fit, row)[0]


@entry
def complete_sums(policy: BanditState, slot: int) -> None:
    sum_rows(policy, arm_at(policy, slot), arm_at(policy, slot).fit)


@entry
def fade_arm(policy: BanditState, slot: int, factor: float) -> None:
    """Multiply an arm's evidence by `factor`, which may be 1, and solve it again."""
    arm = arm_at(policy, slot)
    if has_learned(arm):
        fade(policy, arm, factor, 0)
    if has_learned(arm):
        solve_by_evidence(policy, arm, arm.fit)


@entry
def recount(policy: BanditState) -> None:
    count_arms(policy)
