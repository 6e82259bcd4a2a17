"""Shared plus personal weights, with the exact posterior: mu ~ N(0, I), theta ~ N(mu, I / ridge).

The shared model sums all users' messages under a ridge of 1, so its weights are mu.
"""

import math

from dynucb.kernels.clustering.pooling import Pooled, sample_pooled, score_pooled, write_message
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.linalg.factor import refactor
from dynucb.kernels.linalg.layout import Model
from dynucb.kernels.linalg.products import solve
from dynucb.kernels.linalg.sums import add_scaled_sums, clear_sums, diagonal_sum, trace_of_gram
from dynucb.kernels.linalg.update import dot, update_model, write_row
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.owners import Owner, add_row, add_sums, own_model, owner_at, prepare
from dynucb.kernels.state.random import Random

#: Taking out a message leaves its rounding behind. Past this ratio of sizes, start afresh instead.
CANCELLATION_LIMIT = 2.0**16
#: A message is G less a term of G^2 / ridge. Below this G / ridge, rounding would exceed that term.
SLIGHT = 2.0**-26


class Hierarchy(Pooled):
    energy: float  # the sum of r^2 over all rows
    peak: float  # at least its value at any removal since the shared model was summed afresh


@inline
def serving_model(policy: Hierarchy, user: int) -> Model:
    return policy.prior if user < 0 else own_model(policy, owner_at(policy, user))


@routine
def score(policy: Hierarchy, candidates: Candidates) -> None:
    score_pooled(policy, serving_model(policy, candidates.user), policy.shared.weights, candidates)


@routine
def sample(policy: Hierarchy, candidates: Candidates, scale: float, random: Random) -> None:
    own = serving_model(policy, candidates.user)
    sample_pooled(policy, own, policy.shared.weights, candidates, scale, random)


@routine
def learn(policy: Hierarchy, slot: int) -> None:
    """With y = P x, her message grows by the row [ridge y, r - w'x] / sqrt(1 + x'y)."""
    user, dim, row, news = owner_at(policy, slot), policy.dim, policy.row, policy.gain
    own = prepare(policy, user)
    spread = 1.0 + solve(own, row, news, policy.work)
    surprise = row[dim] - dot(own.weights, row, dim)
    write_row(news, news, dim, surprise / own.ridge, own.ridge / math.sqrt(spread))
    update_model(policy.shared, news, policy.work)
    add_row(policy, user, own)
    policy.energy += row[dim] ** 2


@routine
def count_in(policy: Hierarchy, user: Owner, sign: float) -> float:
    """Add her message to the shared sums, or take it out. Return the trace of her G."""
    clear_sums(policy.message)
    add_sums(policy, policy.message, user, 1.0)
    policy.energy += sign * diagonal_sum(policy.message, policy.dim)
    size = trace_of_gram(policy.message)
    if size > SLIGHT * policy.prior.ridge:  # Otherwise her sums are her message.
        write_message(policy, own_model(policy, user))
    add_scaled_sums(policy.shared, policy.message, sign)
    return size


@routine
def sum_afresh(policy: Hierarchy, absent: int) -> None:
    """Rebuild the shared sums from all users but the one in the slot `absent`."""
    clear_sums(policy.shared)
    policy.energy = policy.peak = 0.0
    for slot in range(policy.owners.used):
        if slot != absent and owner_at(policy, slot).n_rows:
            count_in(policy, owner_at(policy, slot), 1.0)


@entry
def withdraw(policy: Hierarchy, slot: int) -> None:
    """Take a user out of the shared model for good."""
    policy.peak = max(policy.peak, policy.energy)
    size = count_in(policy, owner_at(policy, slot), -1.0)
    is_stiff = size > CANCELLATION_LIMIT * min(policy.prior.ridge, 1.0)
    if is_stiff or policy.peak > CANCELLATION_LIMIT * policy.energy:
        sum_afresh(policy, slot)
    refactor(policy.shared, policy.work)


@entry
def rebuild(policy: Hierarchy) -> None:
    """Recompute the shared model from the users."""
    sum_afresh(policy, -1)
    refactor(policy.shared, policy.work)
