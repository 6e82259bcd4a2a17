"""What a visit's context adds to a taste: the sum of c[j] beta[j], over its features j.

Here c is 1 for a category, and a number's z-score. Each feature has a ridge regression of its own.
Together they are one Kalman filter that ignores the covariance between features: each learns the
reward less all other parts, and a row weighs less for it while those are unsure.

A ridge follows MacKay's fixed point, drawn toward that of all features. With gamma weights that
the rows determine, ridge = gamma noise^2 / |beta|^2. So a feature that is of no use fades out.
"""

import math

from dynucb.kernels.clustering.mixture import Mixed
from dynucb.kernels.clustering.pooling import add_to_row
from dynucb.kernels.features.keys import is_number
from dynucb.kernels.features.vocabulary import (
    CAPACITY,
    RARE,
    Vocabulary,
    feature_at,
    find,
    give_slot,
    observe,
    z_score,
)
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.pointers import Floats, Ints, view
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.linalg.factor import refactor
from dynucb.kernels.linalg.layout import Model, factor_size
from dynucb.kernels.linalg.products import trace_of_inverse, variance_of
from dynucb.kernels.linalg.sums import clear_sums, scale_sums
from dynucb.kernels.linalg.update import dot, update_model, write_row
from dynucb.kernels.state.owners import copy_vectors
from dynucb.kernels.state.table import Table, record_at

FIRST_RIDGE = 30.0
FIRST_WEIGHTS = 4.0  # how many well-determined weights that belief counts as
COMMON_WEIGHTS = 8.0  # and the belief that a feature is like the others
RIDGES = 1e-2, 1e7
FIRST_FIT, GROWTH = 8.0, 1.15  # A ridge is fitted after so many rows, and whenever they grow so.
LEAST_COUNT = 2.0  # A feature gets a model when it has been counted so often.
WIDEST = 3.0  # z-score
#: What is kept for each slot of the vocabulary. The square is |beta|^2 / noise^2.
ROWS, DUE, GAMMA, SQUARE, STATISTICS = range(5)


class Contexts(Struct):
    """A context is `count` pairs of a key and a number. A feature's relevance is 1 or 0."""

    vocabulary: Vocabulary
    models: Table  # by slot. Only a relevant feature's counts
    statistics: Floats
    gamma: float  # the sums over all slots
    square: float


@inline
def model_at(contexts: Contexts, slot: int) -> Model:
    return view(Model, record_at(contexts.models, slot))


@inline
def has_room_for(contexts: Contexts, count: int) -> bool:
    return contexts.models.spare >= min(contexts.vocabulary.size + count, CAPACITY)


@inline
def look_up(contexts: Contexts, pair: Floats) -> tuple[int, float]:
    """A feature's slot and its c, which is 0 if it has no model."""
    slot = find(contexts.vocabulary, pair[0])
    if slot < 0 or not feature_at(contexts.vocabulary, slot).relevance:
        return slot, 0.0
    feature = feature_at(contexts.vocabulary, slot)
    return slot, z_score(feature, pair[1], WIDEST) if is_number(pair[0]) else 1.0


@routine
def add_context(policy: Mixed, contexts: Contexts, pairs: Floats, count: int, row: Floats) -> None:
    for i in range(count):
        slot, value = look_up(contexts, pairs + 2 * i)
        if value:
            add_to_row(policy, row, value, model_at(contexts, slot).weights)


@inline
def common_variance(contexts: Contexts) -> float:
    square = max(contexts.square, 0.0) + FIRST_WEIGHTS / FIRST_RIDGE
    return square / (max(contexts.gamma, 0.0) + FIRST_WEIGHTS)


@inline
def note_fit(contexts: Contexts, own: Floats, gamma: float, square: float) -> None:
    contexts.gamma += gamma - own[GAMMA]
    contexts.square += square - own[SQUARE]
    own[GAMMA], own[SQUARE], own[DUE] = gamma, square, GROWTH * own[ROWS]


@routine
def open_model(policy: Mixed, contexts: Contexts, slot: int) -> None:
    """Give a feature a model that has seen nothing."""
    model, own = model_at(contexts, slot), contexts.statistics + STATISTICS * slot
    own[ROWS], feature_at(contexts.vocabulary, slot).relevance = 0.0, 1.0
    note_fit(contexts, own, 0.0, 0.0)
    copy_vectors(model, policy.prior, factor_size(policy.prior))
    clear_sums(model)
    model.ridge = min(max(1.0 / common_variance(contexts), RIDGES[0]), RIDGES[1])
    for j in range(policy.dim):
        model.diagonal[j] = 1.0 / model.ridge


@entry
def open_models(policy: Mixed, contexts: Contexts, keys: Floats, count: int, slots: Ints) -> None:
    """Give each key a slot and a model if it lacks them, and write the slot, or -1 for no room."""
    vocabulary = contexts.vocabulary
    for i in range(count):
        slot = find(vocabulary, keys[i])
        slots[i] = slot = give_slot(vocabulary, keys[i]) if slot < 0 else slot
        if slot >= 0:
            feature = feature_at(vocabulary, slot)
            feature.count = max(feature.count, RARE)  # so that no later key takes its slot
            if not feature.relevance:
                open_model(policy, contexts, slot)


@routine
def refit_ridge(policy: Mixed, contexts: Contexts, slot: int) -> None:
    model = model_at(contexts, slot)
    gamma = max(policy.dim - model.ridge * trace_of_inverse(model), 0.0)
    square = min(dot(model.weights, model.weights, model.dim) / policy.noise**2, 1e6)
    note_fit(contexts, contexts.statistics + STATISTICS * slot, gamma, square)
    ridge = (gamma + COMMON_WEIGHTS) / (square + COMMON_WEIGHTS * common_variance(contexts))
    model.ridge = min(max(ridge, RIDGES[0]), RIDGES[1])
    refactor(model, policy.work)


@routine
def learn_context(
    policy: Mixed,
    contexts: Contexts,
    pairs: Floats,
    count: int,
    x: Floats,
    error: float,
    spread: float,
    influence: float,
) -> None:
    """Learn from the error in a row whose other parts leave a variance of `spread` noise^2."""
    dim, row, total, vocabulary = policy.dim, policy.held_row, 0.0, contexts.vocabulary
    observe(vocabulary, pairs, count)
    for i in range(count):
        slot, value = look_up(contexts, pairs + 2 * i)
        if slot >= 0 and not feature_at(vocabulary, slot).relevance:
            if feature_at(vocabulary, slot).count >= LEAST_COUNT:
                open_model(policy, contexts, slot)
            slot, value = look_up(contexts, pairs + 2 * i)
        if value:
            total += value * value * variance_of(model_at(contexts, slot), x, policy.work)
    for i in range(count):
        slot, value = look_up(contexts, pairs + 2 * i)
        if not value:
            continue
        model, own = model_at(contexts, slot), contexts.statistics + STATISTICS * slot
        others = max(total - value * value * variance_of(model, x, policy.work), 0.0)
        root = math.sqrt(influence / (spread + others))
        write_row(row, x, dim, 0.0, root * value)
        row[dim] = root * (error + value * dot(model.weights, x, dim))
        update_model(model, row, policy.work)
        own[ROWS] += 1.0
        if own[ROWS] >= max(own[DUE], FIRST_FIT):
            refit_ridge(policy, contexts, slot)


@routine
def fade_contexts(policy: Mixed, contexts: Contexts, kept: float, gain: float) -> None:
    """Keep a share of the evidence, multiply its rewards by `gain`, and solve each model afresh."""
    scales = policy.gain
    for j in range(policy.dim):
        scales[j] = 1.0
    write_row(scales, scales, policy.dim, gain, 1.0)
    for slot in range(contexts.vocabulary.size):
        if feature_at(contexts.vocabulary, slot).relevance:
            model, own = model_at(contexts, slot), contexts.statistics + STATISTICS * slot
            scale_sums(model, model, scales, kept)
            refactor(model, policy.work)
            own[ROWS] *= kept
            own[DUE] *= kept
