"""Thompson sampling has no closed form for its propensities, so they are counted from draws."""

from dynucb.kernels.explore.leaders import leaders, strike_out, survey
from dynucb.kernels.explore.state import TICKET_HEADER, Ticket
from dynucb.kernels.language.jit import inline, routine
from dynucb.kernels.language.pointers import Floats, view
from dynucb.kernels.policy import Policy


@inline
def redraw(policy: Policy) -> None:
    explorer = policy.explorer
    policy.sample(policy, policy.offer, explorer.setting, explorer.estimating)
    survey(policy.offer)


@inline
def fork_random(policy: Policy) -> None:
    """Start a stream that follows from the policy's, and leaves it alone."""
    policy.explorer.estimating.state = ~policy.random.state


@routine
def estimate_propensities(policy: Policy, tickets: Floats, k: int) -> None:
    """For each slot, the share of the draws that agree on the earlier slots and on this one too.

    The draw that made the slate counts as one, so no estimate is zero.
    """
    explorer, offer, stride = policy.explorer, policy.offer, TICKET_HEADER + policy.dim
    fork_random(policy)
    for slot in range(k):
        view(Ticket, tickets + slot * stride).propensity = 1.0
    for _ in range(explorer.samples):
        redraw(policy)
        share = 1.0
        for slot in range(k):
            ticket = view(Ticket, tickets + slot * stride)
            high, ties = leaders(offer)
            if offer.scores[int(ticket.index)] != high:
                break
            share /= ties
            ticket.propensity += share
            strike_out(offer, int(ticket.index))
    agreeing = explorer.samples + 1.0
    for slot in range(k):
        ticket = view(Ticket, tickets + slot * stride)
        ticket.propensity, agreeing = ticket.propensity / agreeing, ticket.propensity


@routine
def estimate_chances(policy: Policy, chances: Floats, samples: int) -> None:
    """Add to `chances` the share of the draws that each candidate wins."""
    offer = policy.offer
    fork_random(policy)
    for _ in range(samples):
        redraw(policy)
        high, ties = leaders(offer)
        for i in range(offer.count):
            if offer.scores[i] == high:
                chances[i] += 1.0 / (ties * samples)
