"""`auto` with item effects, with friends, or with both."""

import math

from dynucb.kernels.clustering.influence import cap_rows, is_discredited
from dynucb.kernels.clustering.mixture import Mixed, blend_centres
from dynucb.kernels.clustering.pooling import (
    add_to_row,
    apply_scales,
    find_taste,
    sample_pooled,
    score_pooled,
)
from dynucb.kernels.effects.fading import fade, settle
from dynucb.kernels.effects.items import Items, effect_of, follow_item, settle_items, teach_item
from dynucb.kernels.effects.leaning import (
    Leaning,
    fetch_friends,
    is_resting,
    is_useful,
    lean,
    node_of,
    settle_doubt,
    settle_published,
    step_of,
    tell_friends,
)
from dynucb.kernels.effects.scoring import add_drawn_effects, fetch_items, score_with_effects
from dynucb.kernels.effects.shrinkage import scale_losses, try_strengths
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.pointers import Floats, Ints
from dynucb.kernels.linalg.products import solve, variance_of
from dynucb.kernels.linalg.sums import trace_of_gram
from dynucb.kernels.linalg.update import dot, write_row
from dynucb.kernels.models.auto import attend, keep, screen
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.owners import Owner, owner_at
from dynucb.kernels.state.random import Random

#: Items learn nothing from so many rows after an alarm about all traffic. The unit may be new.
DEFERRED = 40.0


class Extended(Mixed):
    """With neither items nor friends, the routines of `auto` serve it."""

    items: Items  # or null
    leaning: Leaning  # or null
    friends_pull: Floats  # scratch: a row
    # What `learn_beside` leaves of its row.
    expected: float
    error: float  # the believed reward less that
    user_variance: float  # that of the user's part in the prediction, over noise^2


@inline
def node_for(policy: Extended, user: int) -> int:
    return node_of(policy.leaning, user) if policy.leaning else -1


@inline
def waking_node(policy: Extended, user: int) -> int:
    """The same, but -1 in a row in which friends rest."""
    is_awake = bool(policy.leaning) and not is_resting(policy.leaning, policy.n_updates)
    return node_of(policy.leaning, user) if is_awake else -1


@routine
def find_prior(policy: Extended, user: int) -> float:
    """Meet a user, and leave her prior in `policy.centre`. Return her friends' shares, added up."""
    node = waking_node(policy, user)
    if node >= 0 and user != policy.met:
        fetch_friends(policy.leaning, node)
    attend(policy, user)
    blend_centres(policy, policy.fit.trust)
    return lean(policy, policy.leaning, node, policy.friends_pull) if node >= 0 else 0.0


@routine
def score(policy: Extended, candidates: Candidates) -> None:
    if policy.items:
        fetch_items(policy.items, candidates)
    find_prior(policy, candidates.user)
    if policy.items:
        find_taste(policy, policy.own, policy.centre)
        score_with_effects(policy, policy.own, policy.items, candidates)
    else:
        score_pooled(policy, policy.own, policy.centre, candidates)


@routine
def sample(policy: Extended, candidates: Candidates, scale: float, random: Random) -> None:
    find_prior(policy, candidates.user)
    sample_pooled(policy, policy.own, policy.centre, candidates, scale, random)
    if policy.items:
        add_drawn_effects(policy.items, candidates, scale * policy.noise, random)


@inline
def influence_of(policy: Extended, user: Owner) -> float:
    """From 0 to 1: what her next row counts as, in all that is not her own."""
    if is_discredited(policy, user):
        return 0.0
    return min(cap_rows(policy, user), 1.0) if user.n_rows else 1.0


@inline
def publish_taste(policy: Extended, node: int, user: Owner, added: float) -> None:
    """Her rows count by their weights and lengths, to which a new row has `added` its own."""
    rows = (trace_of_gram(policy.own) + added) / policy.fit.length
    rows = 0.0 if is_discredited(policy, user) else rows
    tell_friends(policy, policy.leaning, node, rows, policy.friends_pull)


@routine
def refresh(policy: Extended, slot: int) -> None:
    """Have the user who was met last, and is in this slot, publish her weights as they are now."""
    node, user = node_for(policy, slot), owner_at(policy, slot)
    if node >= 0 and user.n_rows:
        blend_centres(policy, policy.fit.trust)
        lean(policy, policy.leaning, node, policy.friends_pull)
        find_taste(policy, policy.own, policy.centre)
        publish_taste(policy, node, user, 0.0)


@routine
def fade_all(policy: Extended, kept: float, gain: float) -> None:
    """Keep a share of what is known of items and friends, and multiply its rewards by `gain`."""
    items, leaning = policy.items, policy.leaning
    if items:
        scale_losses(items.shrinkage, kept * gain * gain)
        if fade(items.fading, kept, gain):
            settle_items(items)
            settle(items.fading)
    if leaning:
        scale_losses(leaning.shrinkage, kept * gain * gain)
        if fade(leaning.fading, kept, gain):
            settle_published(leaning, policy.dim)
            settle(leaning.fading)


@routine
def learn_beside(policy: Extended, slot: int, offset: float, influence: float) -> None:
    """The item learns the reward less the user's part, and the user that less the item's.

    `offset` is what anything else adds to the prediction. An item in slot -1 learns nothing.
    """
    known, node, user = find_prior(policy, slot), waking_node(policy, slot), owner_at(policy, slot)
    own, dim, row, x, y = policy.own, policy.dim, policy.row, policy.held_row, policy.gain
    items, leaning, weight = policy.items, policy.leaning, policy.weight
    root = math.sqrt(weight)
    is_deferred = policy.trial.length > 0.0 and policy.trial.rows < DEFERRED

    write_row(x, row, dim, 0.0, 1.0 / root)
    apply_scales(policy, x)
    own_variance = solve(own, x, y, policy.work)
    variance = own_variance + own.ridge**2 * variance_of(policy.shared, y, policy.work)
    expected = dot(own.weights, x, dim) + own.ridge * dot(y, policy.centre, dim)
    effect, pulled, leaned = effect_of(items, policy.item)[0] if items else 0.0, 0.0, 0.0
    if node >= 0:
        find_taste(policy, own, policy.centre)
        pulled = own.ridge * dot(y, policy.friends_pull, dim)
        leaned = pulled * step_of(leaning, known)
    # Clusters are judged without friends, whose pull would else seem to call for them.
    screen(policy, slot, effect + offset)  # It leaves x, y and the taste as they are.
    residual = row[dim] / root - expected - offset
    policy.expected, policy.error = expected + offset + effect, residual - effect
    policy.user_variance = variance

    if items and policy.item >= 0 and influence and not is_deferred:
        if policy.adapts:
            spread = 1.0 / (influence * weight) + variance
            follow_item(items, policy.item, residual, spread, policy.noise, policy.work)
        teach_item(items, policy.item, residual, variance, influence * weight, policy.removals)
    if node >= 0:
        if known and influence:
            precision = influence / (1.0 / weight + variance)
            try_strengths(leaning.shrinkage, pulled, known, residual - effect + leaned, precision)
            settle_doubt(leaning, policy.noise)
        add_to_row(policy, policy.taste, (residual - effect) / (1.0 / weight + own_variance), y)
        publish_taste(policy, node, user, weight * dot(x, x, dim))

    row[dim] -= root * (effect + offset)
    watch = policy.watch
    log_kept, log_gain, cursor = watch.log_kept, watch.log_gain, policy.cursor
    keep(policy, slot)
    if watch.log_kept != log_kept or watch.log_gain != log_gain:
        fade_all(policy, math.exp(watch.log_kept - log_kept), math.exp(watch.log_gain - log_gain))
    if leaning and policy.cursor > cursor and is_useful(leaning):
        refresh(policy, policy.cursor - 1)  # The sweep has just met her, which is most of the work.


@routine
def learn(policy: Extended, slot: int) -> None:
    learn_beside(policy, slot, 0.0, influence_of(policy, owner_at(policy, slot)))


@entry
def republish(policy: Extended, slots: Ints, count: int) -> None:
    """`refresh` the users in these slots, one after another."""
    for i in range(count):
        attend(policy, slots[i])
        refresh(policy, slots[i])


@entry
def silence(policy: Extended, slots: Ints, count: int) -> None:
    """Erase what the users in these slots have published."""
    write_row(policy.taste, policy.centres, policy.dim, 0.0, 1.0)
    for i in range(count):
        node = node_for(policy, slots[i])
        if node >= 0:
            tell_friends(policy, policy.leaning, node, 0.0, policy.friends_pull)


@entry
def decay(policy: Extended, kept: float, gain: float) -> None:
    fade_all(policy, kept, gain)
