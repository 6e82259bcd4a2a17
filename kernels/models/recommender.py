"""`effects`, over a catalogue: with a visit's context, novel items, and positions in a slate.

E[reward] = attention[position] * ((theta[user] + beta'context)'x + effect[item])
"""

import math

from dynucb.kernels.catalog.compact import Catalog, copy_effect
from dynucb.kernels.catalog.novelty import Novelty, full_bonus, note_row, novelty_of
from dynucb.kernels.clustering.mixture import recent_rows
from dynucb.kernels.clustering.pooling import add_to_row, find_taste
from dynucb.kernels.drivers.serving import Round
from dynucb.kernels.effects.contexts import Contexts, add_context, fade_contexts, learn_context
from dynucb.kernels.effects.items import effect_of, item_at
from dynucb.kernels.effects.jitter import write_jitter
from dynucb.kernels.effects.positions import (
    PERIOD,
    Positions,
    attention_at,
    fade_positions,
    note_position,
    refit_attention,
)
from dynucb.kernels.effects.schedule import Boosts, boost_context, boost_for, context_doubt
from dynucb.kernels.effects.scoring import bound_with_effects, fetch_items, score_item, slot_of
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.pointers import Floats, Vectors, view
from dynucb.kernels.jit.simd import zeros
from dynucb.kernels.linalg.layout import panel_count
from dynucb.kernels.linalg.products import variance_of
from dynucb.kernels.linalg.update import dot, write_row
from dynucb.kernels.models.effects import Extended, find_prior, influence_of, learn_beside
from dynucb.kernels.models.effects import sample as sample_extended
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.owners import owner_at
from dynucb.kernels.state.random import Random


class Recommending(Extended):
    """Its features have one unit, so its scales stay 1."""

    catalog: Catalog
    novelty: Novelty
    contexts: Contexts
    positions: Positions
    basis: float  # names the projection that the features come from
    anonymous: int  # the slot of the owner who stands for all visitors without an id, or -1

    # The visit in hand.
    pairs: Floats  # its context
    n_pairs: int
    boosts: Boosts
    position: int  # of the row being learned, or -1
    context_taste: Floats  # scratch: a row
    jitter: Floats  # scratch: a row
    jitter_random: Random  # scratch
    x: Floats  # scratch: a row
    round: Round  # scratch
    single: Candidates  # scratch: one item, whose features are `x`


@inline
def set_context(policy: Recommending, pairs: Floats, count: int) -> None:
    policy.pairs, policy.n_pairs = pairs, count
    for p in range(panel_count(policy.dim)):
        view(Vectors, policy.context_taste)[p] = zeros()
    if count:
        add_context(policy, policy.contexts, pairs, count, policy.context_taste)


@inline
def find_boosts(policy: Recommending, user: int) -> None:
    boosts, items = policy.boosts, policy.catalog.count
    boosts.shared, boosts.count = boost_for(recent_rows(policy), items), 0
    rows = owner_at(policy, user).n_rows if user >= 0 else 0
    boosts.own = min(boost_for(rows, items), boosts.shared)
    if boosts.shared > 1.0 and policy.n_pairs:
        boost_context(boosts, policy.contexts, policy.pairs, policy.n_pairs, items)


@routine
def find_visit_taste(policy: Recommending, user: int) -> None:
    """Meet a user. Leave the boosts, and in `policy.taste` her weights here, with any jitter."""
    find_prior(policy, user)
    find_taste(policy, policy.own, policy.centre)
    add_to_row(policy, policy.taste, 1.0, policy.context_taste)
    if policy.has_many_items:
        write_jitter(policy, policy.jitter, policy.jitter_random)
        add_to_row(policy, policy.taste, 1.0, policy.jitter)
    find_boosts(policy, user)


@inline
def bonus_of(policy: Recommending) -> float:
    return full_bonus(policy.novelty, policy.items, policy.noise, policy.prior.ridge)


@inline
def novelty_at(policy: Recommending, candidates: Candidates, i: int) -> float:
    slot = slot_of(candidates, i)
    return novelty_of(policy.catalog, slot) if slot >= 0 else 0.0


@inline
def doubt_about(policy: Recommending, candidates: Candidates, i: int) -> float:
    """The context's `context_doubt` about candidate i."""
    x = candidates.features + policy.dim * candidates.items[i]
    write_row(policy.gain, x, policy.dim, 0.0, 1.0)
    return context_doubt(policy.boosts, policy.gain, policy.work)


@routine
def score_exactly(policy: Recommending, candidates: Candidates, i: int) -> None:
    """Write the mean, width and score of candidate i, by `policy.taste`."""
    score_item(policy, policy.own, policy.items, candidates, i)  # It leaves ridge P x in `gain`.
    boosts = policy.boosts
    if boosts.shared > 1.0:
        common = variance_of(policy.shared, policy.gain, policy.work)
        items, slot = policy.items, slot_of(candidates, i)
        if slot >= 0:  # The centre learns of an item's rows only when a sweep ends.
            common /= max(common * items.fading.weights * item_at(items, slot).weight, 1.0)
        common = max(effect_of(items, slot)[1], common)
        added = (boosts.shared - boosts.own) * common
        added = max(doubt_about(policy, candidates, i), added) if boosts.count else added
        width = math.sqrt(boosts.own * candidates.widths[i] ** 2 + policy.noise**2 * added)
        candidates.scores[i] = candidates.means[i] + policy.alpha * width
    if policy.has_many_items:
        x = candidates.features + policy.dim * candidates.items[i]
        candidates.means[i] -= dot(policy.jitter, x, policy.dim)
    if policy.novelty.multiplier > 0.0:
        candidates.scores[i] += bonus_of(policy) * novelty_at(policy, candidates, i)


@routine
def score(policy: Recommending, candidates: Candidates) -> None:
    fetch_items(policy.items, candidates)
    find_visit_taste(policy, candidates.user)
    boosts, level = policy.boosts, math.nan
    may_bound = candidates.places > 0 and not boosts.count
    for i in range(candidates.count if policy.novelty.multiplier > 0.0 else 0):
        may_bound = may_bound and not novelty_at(policy, candidates, i)
    if may_bound:
        alpha, boost = policy.alpha * math.sqrt(boosts.own), boosts.shared / boosts.own
        level = bound_with_effects(policy, policy.own, policy.items, candidates, alpha, boost)
    for i in range(candidates.count if level != math.inf else 0):
        if not candidates.scores[i] < level:
            score_exactly(policy, candidates, i)


@routine
def sample(policy: Recommending, candidates: Candidates, scale: float, random: Random) -> None:
    sample_extended(policy, candidates, scale, random)
    find_boosts(policy, candidates.user)
    dim, bonus = policy.dim, bonus_of(policy)
    for i in range(candidates.count):
        mean = dot(policy.context_taste, candidates.features + dim * candidates.items[i], dim)
        candidates.scores[i] += mean + bonus * novelty_at(policy, candidates, i)
        if policy.boosts.count:  # No context's taste is drawn.
            doubt = doubt_about(policy, candidates, i)
            candidates.scores[i] += policy.alpha * policy.noise * math.sqrt(doubt)


@routine
def fade_visits(policy: Recommending, kept: float, gain: float) -> None:
    fade_contexts(policy, policy.contexts, kept, gain)
    fade_positions(policy.positions, kept, gain)


@routine
def learn(policy: Recommending, slot: int) -> None:
    """A row that had the attention p is learned as the reward r / p, at p times its weight."""
    dim, row, x, item, positions = policy.dim, policy.row, policy.x, policy.item, policy.positions
    weight, attention = policy.weight, attention_at(positions, policy.position)
    reward, watch = row[dim] / math.sqrt(weight), policy.watch
    write_row(x, row, dim, 0.0, 1.0 / math.sqrt(weight))
    policy.weight, policy.extra_reach = weight * attention, 1.0 / attention - 1.0
    write_row(row, x, dim, reward / attention, math.sqrt(policy.weight))

    influence = 1.0 if slot == policy.anonymous else influence_of(policy, owner_at(policy, slot))
    log_kept, log_gain = watch.log_kept, watch.log_gain
    learn_beside(policy, slot, dot(policy.context_taste, x, dim), influence)
    if influence and policy.n_pairs:
        spread = 1.0 / policy.weight + policy.user_variance
        learn_context(
            policy,
            policy.contexts,
            policy.pairs,
            policy.n_pairs,
            x,
            policy.error,
            spread,
            influence,
        )
    if influence and positions.learns and policy.position >= 0 and item >= 0:
        believed = attention * (policy.expected + policy.error)
        note_position(
            positions, policy.position, item, believed, policy.expected, influence * weight
        )
        if policy.n_updates % PERIOD == 0 and positions.totals[1] * positions.totals[2] > 0.0:
            refit_attention(positions, policy.work)
    if watch.log_kept != log_kept or watch.log_gain != log_gain:
        kept, gain = math.exp(watch.log_kept - log_kept), math.exp(watch.log_gain - log_gain)
        fade_visits(policy, kept, gain)
    if item >= 0:
        copy_effect(policy.catalog, policy.items, item)
    note_row(policy.novelty, policy.catalog, policy.items, item, policy.weight)


@entry
def decay(policy: Recommending, kept: float, gain: float) -> None:
    fade_visits(policy, kept, gain)
