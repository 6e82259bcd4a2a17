"""The hierarchical model with overlapping clusters, which refits its own settings as it learns."""

import math

from dynucb.kernels.clustering.adapting import follow, review
from dynucb.kernels.clustering.influence import is_heard
from dynucb.kernels.clustering.mixture import (
    MOST_CLUSTERS,
    Mixed,
    blend_centres,
    is_due,
    is_fading,
    meet,
    recent_rows,
)
from dynucb.kernels.clustering.pooling import apply_scales, sample_pooled, score_pooled
from dynucb.kernels.clustering.refitting import (
    FIRST_RIDGE,
    SHARED_RIDGE,
    advance,
    fade,
    start_sweep,
)
from dynucb.kernels.clustering.units import count_entries, publish_scales
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.linalg.float32_bound import SCALES
from dynucb.kernels.linalg.products import solve
from dynucb.kernels.linalg.update import dot, write_row
from dynucb.kernels.monitors.change import SIZE as DETECTOR_SIZE
from dynucb.kernels.monitors.outliers import clip, note_reward, reach_of
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.owners import keep_row, owner_at, promote
from dynucb.kernels.state.random import Random

# For the Python side.
__all__ = ["DETECTOR_SIZE", "FIRST_RIDGE", "MOST_CLUSTERS", "SCALES", "SHARED_RIDGE"]

GROWTH = 0.12  # A sweep should end while the rows grow by this share,
VISITS = 0.28, 5.0  # but each row pays for at least and at most so many visits.
MEMORY = 0.25, 100_000.0  # Trust goes by about this share of the rows, and at most by so many.
BEARABLE = 1e-3  # A surprise is believed, however odd, if it adds this share to all squared errors.


@routine
def attend(policy: Mixed, slot: int) -> None:
    """Meet the user in a slot, or a stranger, unless nothing has changed since the last time."""
    if slot < 0 or slot != policy.met:
        kept, gain = (policy.watch.kept, policy.watch.gain) if is_due(policy, slot) else (1.0, 1.0)
        meet(policy, owner_at(policy, slot) if slot >= 0 else policy.nobody, kept, gain)
        policy.met = slot


@routine
def score(policy: Mixed, candidates: Candidates) -> None:
    attend(policy, candidates.user)
    score_pooled(policy, policy.own, blend_centres(policy, policy.fit.trust), candidates)


@routine
def sample(policy: Mixed, candidates: Candidates, scale: float, random: Random) -> None:
    attend(policy, candidates.user)
    sample_pooled(
        policy, policy.own, blend_centres(policy, policy.fit.trust), candidates, scale, random
    )


@inline
def try_clusters(policy: Mixed, change: float, error: float) -> None:
    """Note whether the change that her clusters make would have lessened the error."""
    fit, weight = policy.fit, policy.weight
    kept = 1.0 - 1.0 / min(MEMORY[0] * recent_rows(policy) + 1.0, MEMORY[1])
    fit.agreement = kept * fit.agreement + weight * change * error
    fit.boldness = kept * fit.boldness + weight * change * change
    fit.doubt = kept * kept * fit.doubt + (weight * change * error) ** 2


@routine
def screen(policy: Mixed, slot: int, offset: float) -> None:
    """Predict the row before it is learned, clip its reward, and show the error to what watches.

    `offset` is what anything outside this model adds to the prediction.
    """
    attend(policy, slot)
    own, jumps, dim, row = policy.own, policy.jumps, policy.dim, policy.row
    x, y, root = policy.held_row, policy.gain, math.sqrt(policy.weight)
    write_row(x, row, dim, 0.0, 1.0 / root)
    apply_scales(policy, x)
    variance = solve(own, x, y, policy.work)
    shared = own.ridge * dot(y, policy.centres, dim)
    change = own.ridge * dot(y, blend_centres(policy, 1.0), dim) - shared if policy.count else 0.0
    common = offset + dot(own.weights, x, dim) + shared
    expected, reward = common + policy.fit.trust * change, row[dim] / root

    bearable = BEARABLE * recent_rows(policy) / max(jumps.weight, 1.0)
    reach = max(reach_of(jumps), policy.noise * math.sqrt(bearable)) * (1.0 + policy.extra_reach)
    believed = clip(jumps, reward, expected, reach) if abs(expected) < policy.ceiling else reward
    if believed != reward:
        row[dim] = root * believed
    if not is_heard(policy, owner_at(policy, slot)):
        return
    if not policy.trial.length or reach == math.inf:  # A trial compares with the jumps of old.
        note_reward(jumps, believed, policy.weight)
    if policy.count and abs(change) + abs(believed - common) < 2.0 * reach < math.inf:
        try_clusters(policy, change, believed - common)
    if policy.adapts and not is_fading(policy) and abs(expected) < policy.ceiling:
        follow(policy, expected, variance, believed, reward)


@routine
def keep(policy: Mixed, slot: int) -> None:
    """Keep the row, act on a trial that has ended, and do the row's share of the sweep."""
    fit, user, rows = policy.fit, owner_at(policy, slot), policy.n_updates + 1.0
    row, dim, mass = policy.row, policy.dim, min(policy.weight, 1.0)
    count_entries(policy, mass)
    if is_due(policy, slot):  # The row is new, so it must outlast the factors.
        write_row(row, row, dim, row[dim] / policy.watch.gain, 1.0 / math.sqrt(policy.watch.kept))
    if not user.model and user.n_rows >= policy.compact_rows:
        promote(policy, user)
    keep_row(policy, user)
    fit.mass += (mass - fit.mass) / rows
    fit.freshness += (1.0 - fit.freshness) * mass / max(fit.mass * rows, mass)
    policy.met, policy.n_slots = -1, max(policy.n_slots, slot + 1)
    policy.end = max(policy.end, 1)
    if policy.trial.length and not policy.is_shard:
        review(policy)

    visits = policy.end / (GROWTH * (recent_rows(policy) + 1.0))
    fit.credit += min(max(visits, VISITS[0]), VISITS[1])
    while fit.credit >= 1.0:
        fit.credit = 0.0 if advance(policy) else fit.credit - 1.0


@routine
def learn(policy: Mixed, slot: int) -> None:
    screen(policy, slot, 0.0)
    keep(policy, slot)


@entry
def settle(policy: Mixed) -> None:
    """Carry a change to all users now."""
    if is_fading(policy):
        for slot in range(policy.cursor, policy.end):
            fade(policy, owner_at(policy, slot))
        policy.watch.kept = policy.watch.gain = 1.0


@entry
def refit(policy: Mixed) -> None:
    """Drop the sweep in progress, and do a whole one now. Call `settle` first."""
    start_sweep(policy)
    while not advance(policy):
        pass


@entry
def restart(policy: Mixed, ridge: float) -> None:
    """Start a sweep under this ridge, from centres and scales that Python has written."""
    policy.prior.ridge = ridge
    publish_scales(policy)
    start_sweep(policy)


@entry
def find_shares(policy: Mixed, slot: int) -> None:
    """Leave a user's memberships in `policy.shares`."""
    attend(policy, slot)
