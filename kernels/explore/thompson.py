"""Thompson sampling has no closed form for its propensities, so they are counted from draws."""

from dynucb.kernels.explore.leaders import leaders, strike_out, survey
from dynucb.kernels.explore.state import RECORD_HEADER, Record
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats, view
from dynucb.kernels.state.policy import PolicyState


@inline
def redraw(policy: PolicyState) -> None:
    explorer = policy.explorer
    policy.sample(policy, policy.candidates, explorer.setting, explorer.estimating)
    survey(policy.candidates)


@inline
def fork_random(policy: PolicyState) -> None:
    """Start a stream that follows from the policy's, and leaves it alone."""
    policy.explorer.estimating.state = ~policy.random.state


@routine
def estimate_propensities(policy: PolicyState, records: Floats, k: int) -> None:
    """For each slot, the share of the draws that agree on the earlier slots and on this one too.

    The draw that made the slate counts as one, so no estimate is zero.
    """
    explorer, candidates, stride = policy.explorer, policy.candidates, RECORD_HEADER + policy.dim
    fork_random(policy)
    for slot in range(k):
        view(Record, records + slot * stride).propensity = 1.0
    for _ in range(explorer.samples):
        redraw(policy)
        share = 1.0
        for slot in range(k):
            record = view(Record, records + slot * stride)
            high, ties = leaders(candidates)
            if candidates.scores[int(record.index)] != high:
                break
            share /= ties
            record.propensity += share
            strike_out(candidates, int(record.index))
    agreeing = explorer.samples + 1.0
    for slot in range(k):
        record = view(Record, records + slot * stride)
        record.propensity, agreeing = record.propensity / agreeing, record.propensity


@routine
def estimate_chances(policy: PolicyState, chances: Floats, samples: int) -> None:
    """Add to `chances` the share of the draws that each candidate wins."""
    candidates = policy.candidates
    fork_random(policy)
    for _ in range(samples):
        redraw(policy)
        high, ties = leaders(candidates)
        for i in range(candidates.count):
            if candidates.scores[i] == high:
                chances[i] += 1.0 / (ties * samples)
