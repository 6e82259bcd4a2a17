"""The features that are not inputs: new ones, rare ones, and all that found no room.

Each has an effect of its own, with the prior N(0, v). From its `Term`, for a value z:

    effect = v total / (1 + v precision)        variance = v / (1 + v precision)

A column's v is learned from how well totals foretell the next residual e, since

    E[e z total] = v noise z^2 precision.

So a column of ids that mean nothing soon has a v near 0, and does no harm.
"""

from dynucb.kernels.arms.state import BanditState, Expansion, Fit, term_at
from dynucb.kernels.features.keys import group_of, is_number
from dynucb.kernels.features.vocabulary import feature_at
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Ints, view

FIRST_GUESS, GUESS_WEIGHT = 0.25, 8.0  # of v, and the information that it counts as
LEAST, MOST = 1e-4, 100.0
MEMORY = 1e6  # the most information that a column keeps, so that its v can change
NEGLECT, MOST_NEGLECT = 4.0, 4.0  # An arm with less than 1 / NEGLECT of its share gains variance.
ESTABLISHED = 256.0  # the precision at which a feature may deserve to be an input


@inline
def prior_variance(policy: BanditState, key: float) -> float:
    sums = policy.columns + 2 * group_of(key)
    variance = (sums[0] + FIRST_GUESS * GUESS_WEIGHT) / (sums[1] + GUESS_WEIGHT)
    return min(max(variance, LEAST), MOST)


@inline
def effect_of(policy: BanditState, fit: Fit, slot: int, key: float) -> tuple[float, float]:
    """A feature's effect, and its variance."""
    term, prior = term_at(fit, slot), prior_variance(policy, key)
    if term.key != key:
        return 0.0, prior
    variance = prior / (1.0 + prior * term.precision)
    return variance * term.total, variance


@inline
def sum_effects(policy: BanditState, fit: Fit, row: Expansion) -> tuple[float, float]:
    """What they add to the row's mean, and to its variance."""
    mean = variance = 0.0
    for k in range(row.n_others):
        i = view(Ints, row.others)[k]
        effect, own = effect_of(policy, fit, policy.slots[i], policy.pairs[2 * i])
        mean, variance = mean + policy.scaled[i] * effect, variance + policy.scaled[i] ** 2 * own
    return mean, variance


@routine
def neglected_variance(policy: BanditState, fit: Fit, row: Expansion) -> float:
    """More variance toward the bonus, for categories of which the arm has had few of the rows.

    It does not go by the column's v: what means nothing to one arm may matter to another.
    """
    total = 0.0
    for k in range(row.n_others):
        i = view(Ints, row.others)[k]
        key, slot = policy.pairs[2 * i], policy.slots[i]
        fair = feature_at(policy.vocabulary, slot).count / (NEGLECT * policy.n_tried)
        tries = 1.0 + (term_at(fit, slot).precision if term_at(fit, slot).key == key else 0.0)
        if fair > tries and not is_number(key):
            own = policy.scaled[i] ** 2 / (1.0 / FIRST_GUESS + tries)
            total += own * min(fair / tries - 1.0, MOST_NEGLECT)
    return total


@routine
def learn_effects(
    policy: BanditState, fit: Fit, row: Expansion, error: float, weight: float, noise: float
) -> bool:
    """Learn from the error of the whole prediction. The other effects' doubt counts as noise.

    With a `noise` above 0, the columns learn too. Return whether a feature has become established.
    """
    variance, is_established = sum_effects(policy, fit, row)[1], False
    for k in range(row.n_others):
        i = view(Ints, row.others)[k]
        key, z, term = policy.pairs[2 * i], policy.scaled[i], term_at(fit, policy.slots[i])
        effect, own = effect_of(policy, fit, policy.slots[i], key)
        if term.key != key:
            term.key, term.input, term.precision, term.total = key, 0.0, 0.0, 0.0
        trust = 1.0 / (1.0 / weight + max(variance - z * z * own, 0.0))
        residual, before = error + z * effect, term.precision
        if noise > 0.0:
            sums, share = policy.columns + 2 * group_of(key), own / prior_variance(policy, key)
            kept = 1.0 if sums[1] < MEMORY else 0.5
            evidence = min(max(residual * z * term.total / noise, -1e12), 1e12)
            sums[0] = kept * sums[0] + trust * share * evidence
            sums[1] = kept * sums[1] + trust * share * z * z * before
        term.precision, term.total = before + trust * z * z, term.total + trust * z * residual
        is_established = is_established or before < ESTABLISHED <= term.precision
    return is_established
