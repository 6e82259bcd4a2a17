"""Score an offer and fill a slate from it, each slot exploring on its own. One choice is k = 1."""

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
from dynucb.kernels.explore.state import GRADIENT, SQUARE, THOMPSON, TICKET_HEADER, Ticket
from dynucb.kernels.explore.thompson import estimate_chances, estimate_propensities
from dynucb.kernels.language.jit import routine
from dynucb.kernels.language.loads import copy_floats
from dynucb.kernels.language.pointers import Floats, view
from dynucb.kernels.policy import Policy
from dynucb.kernels.random import below, uniform

#: Draws behind `probabilities` under Thompson sampling, unless the explorer names its own number.
DEFAULT_SAMPLES = 10_000


@routine
def choose(policy: Policy, tickets: Floats, k: int) -> bool:
    """Write k tickets for `policy.offer`, k at most its count. Fail if a score is not finite."""
    explorer, offer, random, dim = policy.explorer, policy.offer, policy.random, policy.dim
    offer.leader = -1
    if explorer.kind == THOMPSON:
        policy.sample(policy, offer, explorer.setting, random)
    else:
        offer.leader_only = k == 1 and explorer.kind != SQUARE
        policy.score(policy, offer)
        offer.leader_only = False
    leader = offer.leader
    if leader < 0 and not survey(offer):
        return False

    open_decision(explorer, policy.n_updates)
    draw = draw_rate(explorer, random)
    epsilon = explorer.epsilons[draw]
    for slot in range(k):
        high, ties = leaders(offer) if leader < 0 else (offer.scores[leader], 1)
        left = offer.count - slot
        if explorer.kind == SQUARE:
            chances = square_chances(explorer, offer, policy.n_updates, high, ties, left)
            index = draw_from(chances, offer.count, random)
            propensity = chances[index]
        else:
            if epsilon > 0.0 and uniform(random) < epsilon:
                index = any_left(offer, random)
            elif leader >= 0:
                index = leader
            else:
                index = nth_leader(offer, high, below(random, ties) if ties > 1 else 0)
            greedy_share = 1.0 / ties if offer.scores[index] == high else 0.0
            propensity = epsilon_propensity(explorer, greedy_share, 1.0 / left)
            if slot + 1 < k:
                observe(explorer, greedy_share, 1.0 / left, propensity)
        if slot + 1 < k:
            strike_out(offer, index)

        start = tickets + slot * (TICKET_HEADER + dim)
        ticket, x = view(Ticket, start), offer.features + offer.stride * offer.items[index]
        ticket.index, ticket.removals = index, policy.removals
        ticket.propensity = math.nan if explorer.kind == THOMPSON else propensity
        ticket.draw = draw if explorer.kind == GRADIENT else -1
        ticket.epsilon, ticket.chance = epsilon, explorer.chances[draw]
        copy_floats(start + TICKET_HEADER, x, dim)

    if explorer.samples:
        estimate_propensities(policy, tickets, k)
    return True


@routine
def write_chances(policy: Policy, chances: Floats) -> bool:
    """Write over the zeros in `chances` how likely `choose` is to pick each candidate first."""
    explorer, offer = policy.explorer, policy.offer
    policy.score(policy, offer)
    if not survey(offer):
        return False
    high, ties = leaders(offer)
    if explorer.kind == THOMPSON:
        estimate_chances(policy, chances, explorer.samples if explorer.samples else DEFAULT_SAMPLES)
    elif explorer.kind == SQUARE:
        square = square_chances(explorer, offer, policy.n_updates, high, ties, offer.count)
        for i in range(offer.count):
            chances[i] = square[i]
    else:
        open_decision(explorer, policy.n_updates)
        for i in range(offer.count):
            greedy_share = 1.0 / ties if offer.scores[i] == high else 0.0
            chances[i] = epsilon_propensity(explorer, greedy_share, 1.0 / offer.count)
    return True
