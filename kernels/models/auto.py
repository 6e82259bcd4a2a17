"""The hierarchical model with overlapping clusters, which refits its own settings as it learns."""

from dynucb.kernels.clustering.mixture import MOST_CLUSTERS, Mixed, blend_centres, meet
from dynucb.kernels.clustering.pooling import sample_pooled, score_pooled
from dynucb.kernels.clustering.refitting import FIRST_RIDGE, SHARED_RIDGE, advance, start_sweep
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.linalg.products import solve
from dynucb.kernels.linalg.update import dot
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.owners import keep_row, owner_at, promote
from dynucb.kernels.state.random import Random

__all__ = ["FIRST_RIDGE", "MOST_CLUSTERS", "SHARED_RIDGE"]  # for the Python side

GROWTH = 0.1  # A sweep should end while the rows grow by this share,
VISITS = 1 / 3, 5.0  # but each row pays for at least and at most so many visits.
MEMORY = 0.25, 100_000.0  # Trust goes by about this share of the rows, and at most by so many.


@routine
def attend(policy: Mixed, slot: int) -> None:
    """Meet the user in a slot, or a stranger, unless nothing has changed since the last time."""
    if slot < 0 or slot != policy.met:
        meet(policy, owner_at(policy, slot) if slot >= 0 else policy.nobody)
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
def try_clusters(policy: Mixed, slot: int) -> None:
    """Before the row is learned, note whether her clusters would have helped to predict it."""
    attend(policy, slot)
    fit, own, dim, row, y = policy.fit, policy.own, policy.dim, policy.row, policy.gain
    solve(own, row, y, policy.work)
    common = own.ridge * dot(y, policy.centres, dim)
    change = own.ridge * dot(y, blend_centres(policy, 1.0), dim) - common
    error = row[dim] - dot(own.weights, row, dim) - common
    kept = 1.0 - 1.0 / min(MEMORY[0] * policy.n_updates + 1.0, MEMORY[1])
    fit.agreement = kept * fit.agreement + change * error
    fit.boldness = kept * fit.boldness + change * change
    fit.doubt = kept * kept * fit.doubt + (change * error) ** 2


@routine
def learn(policy: Mixed, slot: int) -> None:
    """Keep the row, and do its share of the sweep."""
    fit, user, rows = policy.fit, owner_at(policy, slot), policy.n_updates + 1.0
    if policy.count:
        try_clusters(policy, slot)
    if not user.model and user.n_rows >= policy.compact_rows:
        promote(policy, user)
    keep_row(policy, user)
    mass = min(policy.weight, 1.0)
    fit.mass += (mass - fit.mass) / rows
    fit.freshness += (1.0 - fit.freshness) * mass / max(fit.mass * rows, mass)
    policy.met, policy.n_slots = -1, max(policy.n_slots, slot + 1)
    policy.end = max(policy.end, 1)

    fit.credit += min(max(policy.end / (GROWTH * rows), VISITS[0]), VISITS[1])
    while fit.credit >= 1.0:
        fit.credit = 0.0 if advance(policy) else fit.credit - 1.0


@entry
def refit(policy: Mixed) -> None:
    """Drop the sweep in progress, and do a whole one now."""
    start_sweep(policy)
    while not advance(policy):
        pass


@entry
def restart(policy: Mixed, ridge: float) -> None:
    """Start a sweep under this ridge, from centres that Python has written."""
    policy.prior.ridge = ridge
    start_sweep(policy)


@entry
def find_shares(policy: Mixed, slot: int) -> None:
    """Leave a user's memberships in `policy.shares`."""
    attend(policy, slot)
