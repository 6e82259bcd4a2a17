"""Score candidates by a pooled model plus their items' effects."""

import math

from dynucb.kernels.clustering.pooling import (
    Pooled,
    apply_scales,
    bound_pooled,
    score_one,
)
from dynucb.kernels.effects.items import Items, effect_of, item_at
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import WORD, Floats, address, prefetch, view
from dynucb.kernels.linalg.float32_bound import is_worth_bounding
from dynucb.kernels.linalg.layout import Model
from dynucb.kernels.linalg.shortlist import shortlist
from dynucb.kernels.linalg.update import dot, write_row
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.random import Random, normal, uniform

FETCHED = 64  # items
ROUNDING = 2.0**-48  # more than adding an effect moves a score, relative to the larger of the two
STREAMS = 0x632BE59BD9B4E019  # Any large odd number sets the items' random streams apart.


@inline
def slot_of(candidates: Candidates, i: int) -> int:
    return candidates.arms[candidates.items[i]] if candidates.arms else -1


@inline
def fetch_items(items: Items, candidates: Candidates) -> None:
    for i in range(min(candidates.count, FETCHED)):
        if slot_of(candidates, i) >= 0:
            prefetch(view(Floats, item_at(items, slot_of(candidates, i))))


@inline
def add_to_bound(
    policy: Pooled, items: Items, candidates: Candidates, alpha: float, boost: float
) -> None:
    """Add the effects to rough scores, and find the level and any sure leader again.

    An effect whose own bonus would be c turns a bonus b into sqrt(b^2 + c^2). That adds from 0 to
    c, which rules most out. For the rest b is found from the mean, and its error does not grow.
    """
    level, scores, largest, widest = candidates.level, candidates.scores, 0.0, 0.0
    dim, exploration, weights = policy.dim, alpha * policy.noise * math.sqrt(boost), policy.gain
    shortlist(candidates, 0.0)
    margin = candidates.level - level
    for i in range(candidates.count):
        effect, variance = effect_of(items, slot_of(candidates, i))
        scores[i] += effect
        largest, widest = max(largest, abs(effect)), max(widest, variance)
    bonus = exploration * math.sqrt(widest)
    margin += ROUNDING * (largest + bonus + margin + abs(level))
    if shortlist(candidates, margin + bonus) <= candidates.places or not bonus:
        return
    write_row(weights, policy.taste, dim, 0.0, 1.0)
    apply_scales(policy, weights)
    for i in range(candidates.count):
        if scores[i] >= candidates.level:
            effect, variance = effect_of(items, slot_of(candidates, i))
            mean = effect + dot(weights, candidates.features + dim * candidates.items[i], dim)
            rough = max(scores[i] - mean, 0.0)
            scores[i] = mean + math.sqrt(rough * rough + exploration * exploration * variance)
    shortlist(candidates, margin)


@inline
def score_item(policy: Pooled, own: Model, items: Items, candidates: Candidates, i: int) -> None:
    """As `score_one`."""
    means, widths = candidates.means, candidates.widths
    score_one(policy, own, candidates, i)
    effect, variance = effect_of(items, slot_of(candidates, i))
    means[i] += effect
    widths[i] = math.sqrt(widths[i] ** 2 + policy.noise**2 * variance)
    candidates.scores[i] = means[i] + policy.alpha * widths[i]


@routine
def bound_with_effects(
    policy: Pooled, own: Model, items: Items, candidates: Candidates, alpha: float, boost: float
) -> float:
    """As `bound_pooled`, with the effects' variances boosted too.

    Return the level from which scores must be exact: infinite with a sure leader, and NaN for all.
    """
    if is_worth_bounding(candidates, 2):
        bound_pooled(policy, own, candidates, alpha, boost)
        if math.isfinite(candidates.level):
            add_to_bound(policy, items, candidates, alpha, boost)
            return math.inf if candidates.leader >= 0 else candidates.level
        candidates.leader = -1
    return math.nan


@routine
def score_with_effects(policy: Pooled, own: Model, items: Items, candidates: Candidates) -> None:
    """As `score_pooled`, by `policy.taste`."""
    level = bound_with_effects(policy, own, items, candidates, policy.alpha, 1.0)
    for i in range(candidates.count if level != math.inf else 0):
        if not candidates.scores[i] < level:
            score_item(policy, own, items, candidates, i)


@inline
def first_position(candidates: Candidates) -> int:
    """Where these candidates start among all that are offered, if they are only a piece."""
    first = (address(candidates.items) - address(candidates.in_order)) // WORD
    return first if 0 <= first < candidates.capacity else 0


@routine
def add_drawn_effects(items: Items, candidates: Candidates, scale: float, random: Random) -> None:
    """Add a draw of each effect to the scores, its spread multiplied by `scale`.

    Each item has a stream of its own, by its slot or else by its position. So a known item that is
    offered twice gets one draw, and the draws are the same however the candidates are cut up.
    """
    origin, first = int(uniform(random) * 2.0**53), first_position(candidates)
    resumed = random.state
    for i in range(candidates.count):
        slot = slot_of(candidates, i)
        effect, variance = effect_of(items, slot)
        random.state = origin + STREAMS * (slot if slot >= 0 else -1 - first - i)
        candidates.scores[i] += effect + scale * math.sqrt(variance) * normal(random)
    random.state = resumed
