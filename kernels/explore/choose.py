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
from dynucb.kernels.explore.thompson import estimate_chances
from dynucb.kernels.language.jit import inline, routine
from dynucb.kernels.language.loads import copy_floats
from dynucb.kernels.language.pointers import Floats, view
from dynucb.kernels.offer import Offer
from dynucb.kernels.policy import Policy
from dynucb.kernels.random import below, uniform

#: Draws behind `probabilities` under Thompson sampling, unless the explorer names its own number.
DEFAULT_SAMPLES = 10_000


@inline
def score_offer(policy: Policy, offer: Offer, k: int) -> None:
    """Write what a choice of k candidates goes by, or if k is 0 every mean, width and score."""
    explorer = policy.explorer
    offer.leader, offer.peak = -1, math.inf
    offer.places = 0 if explorer.kind == SQUARE else k
    if k and explorer.kind == THOMPSON:
        policy.sample(policy, offer, explorer.setting, policy.random)
    else:
        policy.score(policy, offer)


@inline
def write_header(policy: Policy, start: Floats, index: int, propensity: float, draw: int) -> None:
    explorer, ticket = policy.explorer, view(Ticket, start)
    ticket.index, ticket.propensity, ticket.removals = index, propensity, policy.removals
    ticket.draw = draw if explorer.kind == GRADIENT else -1
    ticket.epsilon, ticket.chance = explorer.epsilons[draw], explorer.chances[draw]


@inline
def write_features(policy: Policy, start: Floats, index: int) -> None:
    offer = policy.offer
    x = offer.features + offer.stride * offer.items[index]
    copy_floats(start + TICKET_HEADER, x, policy.dim)


@inline
def follow_leader(policy: Policy, start: Floats, leader: int) -> int:
    """Choose as `fill_slate` would, given a sole leader. Write the header, and return the index."""
    explorer, random, count = policy.explorer, policy.random, policy.offer.count
    open_decision(explorer, policy.n_updates)
    draw, index = draw_rate(explorer, random), leader
    if explorer.epsilons[draw] > 0.0 and uniform(random) < explorer.epsilons[draw]:
        index = below(random, count)
    propensity = epsilon_propensity(explorer, 1.0 if index == leader else 0.0, 1.0 / count)
    write_header(policy, start, index, propensity, draw)
    return index


@inline
def fill_slate(policy: Policy, tickets: Floats, k: int) -> None:
    explorer, offer, random = policy.explorer, policy.offer, policy.random
    open_decision(explorer, policy.n_updates)
    draw = draw_rate(explorer, random)
    epsilon = explorer.epsilons[draw]
    for slot in range(k):
        (high, ties), left = leaders(offer), offer.count - slot
        if explorer.kind == SQUARE:
            chances = square_chances(explorer, offer, policy.n_updates, high, ties, left)
            index = draw_from(chances, offer.count, random)
            propensity = chances[index]
        else:
            if epsilon > 0.0 and uniform(random) < epsilon:
                index = any_left(offer, random)
            else:
                index = nth_leader(offer, high, below(random, ties) if ties > 1 else 0)
            greedy_share = 1.0 / ties if offer.scores[index] == high else 0.0
            propensity = epsilon_propensity(explorer, greedy_share, 1.0 / left)
            if slot + 1 < k:
                observe(explorer, greedy_share, 1.0 / left, propensity)
        if slot + 1 < k:
            strike_out(offer, index)

        start = tickets + slot * (TICKET_HEADER + policy.dim)
        propensity = math.nan if explorer.kind == THOMPSON else propensity
        write_header(policy, start, index, propensity, draw)
        write_features(policy, start, index)


@routine
def choose(policy: Policy, tickets: Floats, k: int) -> bool:
    """After `score_offer`, write k tickets, k at most the count. Fail if a score is not finite."""
    if policy.offer.leader >= 0:
        write_features(policy, tickets, follow_leader(policy, tickets, policy.offer.leader))
        return True
    if not survey(policy.offer):
        return False
    fill_slate(policy, tickets, k)
    if policy.explorer.samples:
        policy.estimate(policy, tickets, k)
    return True


@routine
def write_chances(policy: Policy, chances: Floats) -> None:
    """Given finite scores, write over zeros how likely `choose` is to pick each candidate first."""
    explorer, offer = policy.explorer, policy.offer
    survey(offer)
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
