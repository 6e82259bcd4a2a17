"""Choose a fit's inputs, and their scales."""

import math

from dynucb.kernels.arms.state import (
    KNOTS,
    MOST_INPUTS,
    TERM,
    WIDEST,
    BanditState,
    Fit,
    arm_at,
    has_learned,
    term_at,
)
from dynucb.kernels.features.keys import is_number
from dynucb.kernels.features.vocabulary import SAMPLE, Feature, Vocabulary, feature_at, find
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import copy_floats
from dynucb.kernels.jit.pointers import Floats

REACH = 4.0  # deviations from the mean, beyond which a number's curve is flat
FEWEST_ROWS, LEAST_VARIANCE = 2.0, 0.01  # for a feature to be an input
USUAL = 0.9  # A number that fewer of the rows have also gets an indicator.
OLDEST = 2**13  # rows since it was drawn, for a scaling to be taken over
EVEN = 0.15  # the share of a distance that ignores relevance


@inline
def has_curve(feature: Feature) -> bool:
    """A number that never varies only tells whether it is present."""
    return is_number(feature.key) and feature.variance > 0.0 and feature.n_seen > 0.0


@inline
def presence(vocabulary: Vocabulary, feature: Feature) -> float:
    return min(feature.count / vocabulary.rows, 1.0)


@inline
def variance_as_input(vocabulary: Vocabulary, feature: Feature) -> float:
    share = presence(vocabulary, feature)
    return share if has_curve(feature) else share * (1.0 - share)


@inline
def relevance_of(feature: Feature) -> float:
    """One that has never been judged counts as average."""
    return feature.relevance if feature.relevance > 0.0 else 1.0


@inline
def shortlist(policy: BanditState, most: int, slots: Floats, merits: Floats) -> int:
    """Write the slots of the best features, best first. Return their number."""
    vocabulary, count = policy.vocabulary, 0
    for slot in range(vocabulary.size):
        feature = feature_at(vocabulary, slot)
        variance = variance_as_input(vocabulary, feature)
        if feature.count < FEWEST_ROWS or variance < LEAST_VARIANCE:
            continue
        merit, place = variance * (relevance_of(feature) + EVEN), count
        while place > 0 and merits[place - 1] < merit:
            slots[place], merits[place], place = slots[place - 1], merits[place - 1], place - 1
        slots[place], merits[place], count = slot, merit, min(count + 1, most)
    return count


@inline
def sort(values: Floats, count: int) -> None:
    for i in range(1, count):
        value, j = values[i], i
        while j > 0 and values[j - 1] > value:
            values[j], j = values[j - 1], j - 1
        values[j] = value


@inline
def draw_curve(vocabulary: Vocabulary, slot: int, fit: Fit, j: int, sample: Floats) -> None:
    """The mean of a clipped z-score, which keeps distances, and a rank, which tames skew."""
    feature = feature_at(vocabulary, slot)
    count, deviation = min(int(feature.n_seen), SAMPLE), math.sqrt(feature.variance)
    copy_floats(sample, vocabulary.samples + SAMPLE * slot, count)
    sort(sample, count)
    fit.absent[j], last, last_height = sample[count >> 1], 0.0, 0.0
    for k in range(KNOTS):
        if k == 0:
            knot = min(feature.mean - REACH * deviation, sample[0])
        elif k == KNOTS - 1:
            knot = max(feature.mean + REACH * deviation, sample[count - 1])
        else:
            knot = sample[(k - 1) * (count - 1) // (KNOTS - 3)]
        twice_rank = 0
        for i in range(count):
            twice_rank += (sample[i] < knot) + (sample[i] <= knot)
        z = min(max((knot - feature.mean) / deviation, -REACH), REACH)
        height = 0.5 * (z + math.sqrt(3.0) * (twice_rank / count - 1.0))
        slope = (height - last_height) / (knot - last) if knot - last > 1e-150 else 0.0
        fit.knots[MOST_INPUTS * k + j], fit.slopes[MOST_INPUTS * k + j] = (
            knot,
            slope if k else height,
        )
        last, last_height = knot, height


@inline
def clear(fit: Fit, n_slots: int) -> None:
    """Leave no inputs. Every curve leaves 0 and 1 as they are, which suits an indicator."""
    for i in range(TERM * n_slots):
        fit.terms[i] = 0.0
    for j in range(MOST_INPUTS):
        fit.keys[j] = fit.absent[j] = fit.flags[j] = fit.metric[j] = 0.0
        for k in range(KNOTS):
            fit.knots[MOST_INPUTS * k + j] = fit.slopes[MOST_INPUTS * k + j] = min(k, 1)
    fit.n_numbers = fit.n_inputs = fit.n_bumps = 0


@inline
def add_input(fit: Fit, key: float, variance: float, relevance: float) -> None:
    """`metric` holds the variances for now."""
    j, fit.n_inputs = fit.n_inputs, fit.n_inputs + 1
    fit.keys[j], fit.metric[j], fit.relevance[j] = key, variance, relevance


@inline
def set_metric(fit: Fit) -> None:
    """Two rows at random are then about 2 apart, squared."""
    spread = weighted = 1e-100
    for j in range(fit.n_inputs):
        spread, weighted = spread + fit.metric[j], weighted + fit.metric[j] * fit.relevance[j]
    for j in range(fit.n_inputs):
        fit.metric[j] = (1.0 - EVEN) * fit.relevance[j] / weighted + EVEN / spread
    fit.spread = spread


@inline
def has_same_inputs(fit: Fit, other: Fit) -> bool:
    if fit.n_inputs != other.n_inputs or fit.n_numbers != other.n_numbers:
        return False
    differences = 0
    for j in range(fit.n_inputs):
        differences += fit.keys[j] != other.keys[j] or fit.flags[j] != other.flags[j]
    return differences == 0


@routine
def choose_scaling(policy: BanditState, fit: Fit) -> None:
    """Take over a recent one if it suits, so that a row is scaled once for many arms."""
    fit.scaling = now = policy.n_updates + 1
    for slot in range(policy.n_slots):
        if has_learned(arm_at(policy, slot)):
            other = arm_at(policy, slot).fit
            if now - other.scaling <= min(other.scaling, OLDEST) and has_same_inputs(fit, other):
                copy_floats(fit.absent, other.absent, MOST_INPUTS)
                copy_floats(fit.knots, other.knots, KNOTS * MOST_INPUTS)
                copy_floats(fit.slopes, other.slopes, KNOTS * MOST_INPUTS)
                fit.scaling = other.scaling
                return
    for j in range(fit.n_numbers):
        draw_curve(policy.vocabulary, find(policy.vocabulary, fit.keys[j]), fit, j, policy.work)


@routine
def choose_inputs(policy: BanditState, fit: Fit, most: int) -> None:
    vocabulary, slots = policy.vocabulary, policy.work
    count = shortlist(policy, most, slots, policy.work + WIDEST)
    sort(slots, count)
    clear(fit, vocabulary.size)
    for kind in range(2):
        for i in range(count):
            feature, term = feature_at(vocabulary, int(slots[i])), term_at(fit, int(slots[i]))
            if has_curve(feature) == (kind == 0):
                variance = variance_as_input(vocabulary, feature)
                add_input(fit, feature.key, variance, relevance_of(feature))
                term.key, term.input = feature.key, fit.n_inputs
        fit.n_numbers = fit.n_numbers if kind else fit.n_inputs
    for j in range(fit.n_numbers):
        share = fit.metric[j]
        if share < USUAL and fit.n_inputs < most:
            add_input(fit, 0.0, share * (1.0 - share), fit.relevance[j])
            fit.flags[j] = fit.n_inputs
    set_metric(fit)
    choose_scaling(policy, fit)
