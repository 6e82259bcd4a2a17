"""Score candidates and fill a slate, each slot exploring on its own. One choice is k = 1."""

import math

from dynucb.kernels.explore.epsilon import (
    any_left,
    draw_rate,
    epsilon_propensity,
    observe,
    open_decision,
)
from dynucb.kernels.explore.leaders import leaders, nth_leader, strike_out, survey
from dynucb.kernels.explore.square import draw_from, square_chances
from dynucb.kernels.explore.state import GRADIENT, RECORD_HEADER, SQUARE, THOMPSON, Record
from dynucb.kernels.explore.thompson import estimate_chances
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import copy_floats
from dynucb.kernels.jit.pointers import Floats, view
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.policy import PolicyState
from dynucb.kernels.state.random import below, uniform

#: Draws behind `probabilities` under Thompson sampling, unless the explorer names its own number.
DEFAULT_SAMPLES = 10_000


@inline
def score_for_choice(policy: PolicyState, candidates: Candidates, k: int) -> None:
    """Write what a choice of k candidates goes by, or if k is 0 every mean, width and score."""
    explorer = policy.explorer
    candidates.leader, candidates.peak = -1, math.inf
    candidates.places = 0 if explorer.kind == SQUARE else k
    if k and explorer.kind == THOMPSON:
        policy.sample(policy, candidates, explorer.setting, policy.random)
    else:
        policy.score(policy, candidates)


@inline
def write_header(
    policy: PolicyState, start: Floats, index: int, propensity: float, draw: int
) -> None:
    explorer, record = policy.explorer, view(Record, start)
    record.index, record.propensity, record.removals = index, propensity, policy.removals
    record.draw = draw if explorer.kind == GRADIENT else -1
    record.epsilon, record.chance = explorer.epsilons[draw], explorer.chances[draw]


@inline
def write_features(policy: PolicyState, start: Floats, index: int) -> None:
    candidates = policy.candidates
    x = candidates.features + candidates.stride * candidates.items[index]
    copy_floats(start + RECORD_HEADER, x, policy.dim)


@inline
def follow_leader(policy: PolicyState, start: Floats, leader: int) -> int:
    """Choose as `fill_slate` would, given a sole leader. Write the header, and return the index."""
    explorer, random, count = policy.explorer, policy.random, policy.candidates.count
    open_decision(explorer, policy.n_updates)
    draw, index = draw_rate(explorer, random), leader
    if explorer.epsilons[draw] > 0.0 and uniform(random) < explorer.epsilons[draw]:
        index = below(random, count)
    propensity = epsilon_propensity(explorer, 1.0 if index == leader else 0.0, 1.0 / count)
    write_header(policy, start, index, propensity, draw)
    return index


@inline
def fill_slate(policy: PolicyState, records: Floats, k: int) -> None:
    explorer, candidates, random = policy.explorer, policy.candidates, policy.random
    open_decision(explorer, policy.n_updates)
    draw = draw_rate(explorer, random)
    epsilon = explorer.epsilons[draw]
    for slot in range(k):
        (high, ties), left = leaders(candidates), candidates.count - slot
        if explorer.kind == SQUARE:
            chances = square_chances(explorer, candidates, policy.n_updates, high, ties, left)
            index = draw_from(chances, candidates.count, random)
            propensity = chances[index]
        else:
            if epsilon > 0.0 and uniform(random) < epsilon:
                index = any_left(candidates, random)
            else:
                index = nth_leader(candidates, high, below(random, ties) if ties > 1 else 0)
            greedy_share = 1.0 / ties if candidates.scores[index] == high else 0.0
            propensity = epsilon_propensity(explorer, greedy_share, 1.0 / left)
            if slot + 1 < k:
                observe(explorer, greedy_share, 1.0 / left, propensity)
        if slot + 1 < k:
            strike_out(candidates, index)

        start = records + slot * (RECORD_HEADER + policy.dim)
        propensity = math.nan if explorer.kind == THOMPSON else propensity
        write_header(policy, start, index, propensity, draw)
        write_features(policy, start, index)


@routine
def choose(policy: PolicyState, records: Floats, k: int) -> bool:
    """After scoring, write k records, k at most the count. Fail if a score is not finite."""
    if policy.candidates.leader >= 0:
        write_features(policy, records, follow_leader(policy, records, policy.candidates.leader))
        return True
    if not survey(policy.candidates):
        return False
    fill_slate(policy, records, k)
    if policy.explorer.samples:
        policy.estimate(policy, records, k)
    return True


@routine
def write_chances(policy: PolicyState, chances: Floats) -> None:
    """Given finite scores, write over zeros how likely `choose` is to pick each candidate first."""
    explorer, candidates = policy.explorer, policy.candidates
    survey(candidates)
    high, ties = leaders(candidates)
    if explorer.kind == THOMPSON:
        estimate_chances(policy, chances, explorer.samples if explorer.samples else DEFAULT_SAMPLES)
    elif explorer.kind == SQUARE:
        square = square_chances(
            explorer, candidates, policy.n_updates, high, ties, candidates.count
        )
        for i in range(candidates.count):
            chances[i] = square[i]
    else:
        open_decision(explorer, policy.n_updates)
        for i in range(candidates.count):
            greedy_share = 1.0 / ties if candidates.scores[i] == high else 0.0
            chances[i] = epsilon_propensity(explorer, greedy_share, 1.0 / candidates.count)
