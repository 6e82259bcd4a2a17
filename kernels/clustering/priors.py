"""Stronger priors for a large catalogue, whose last feature is a constant.

A centre that only fits noise gives all users one order of the items, and the low ones are never
tried. So the other weights of everybody's centre get a ridge of their own. If they have the
variance t noise^2, the messages' sums, with the constant's weight solved for, have

    E |h|^2 = noise^2 (trace(A) + t trace(A^2))

Random directions say nothing of an item that its effect does not, so the centre leaves them out.
The more items share them, the more of what a user or a cluster learns of one is noise for others.
"""

from dynucb.kernels.clustering.mixture import Mixed, stray_variance
from dynucb.kernels.effects.shrinkage import best_strength
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.linalg.layout import Model
from dynucb.kernels.linalg.sums import sum_at

DISPERSION = 2.0  # The noise counts so often in |h|^2, since users meet the same items.
LEFT_OUT = 1e6  # the ridge of a weight that is to stay 0
# At a crowding of 1 or more, a user's ridge is the largest of three.
STRICTER = 1.3  # times the learned one, so that it keeps rising unless tastes are plain to see
PER_ROW = 0.2  # times the usual user's rows
EVEN, MOST = 12.0, 1000.0  # k^2 / EVEN for the items' ridge k: she must not drown small effects


@routine
def taste_ridge(policy: Mixed, messages: Model) -> float:
    """1 / t, but at most 1 for each user: a few users cannot show that they agree."""
    if policy.crowding:
        return LEFT_OUT
    last, square, trace, information = policy.dim - 1, 0.0, 0.0, 0.0
    corner = sum_at(messages, last, last)[0]
    for i in range(last):
        share = sum_at(messages, last, i)[0] / corner if corner > 0.0 else 0.0
        square += (
            sum_at(messages, last + 1, i)[0] - share * sum_at(messages, last + 1, last)[0]
        ) ** 2
        for j in range(i + 1):
            entry = sum_at(messages, i, j)[0] - share * sum_at(messages, last, j)[0]
            information += entry * entry * (1.0 if i == j else 2.0)
            trace += entry if i == j else 0.0
    signal, most = square / stray_variance(policy) - DISPERSION * trace, policy.tally.users
    return information / signal if information < most * signal else most


@inline
def shrink_taste(policy: Mixed, messages: Model) -> None:
    """Add the `taste_ridge` to everybody's messages."""
    ridge = taste_ridge(policy, messages)
    for j in range(policy.dim - 1):
        sum_at(messages, j, j)[0] += ridge


@inline
def crowded_ridge(policy: Mixed, ridge: float) -> float:
    """A user's, given the one that was learned."""
    if not policy.crowding:
        return ridge
    least = max(PER_ROW * policy.usual_rows, min(best_strength(policy.of_items) ** 2 / EVEN, MOST))
    share = min(policy.crowding, 1.0) ** 2
    return max((1.0 + share * (STRICTER - 1.0)) * ridge, share * least)


@inline
def crowded_clusters(policy: Mixed) -> float:
    """The factor on a cluster's ridge."""
    return min(1.0 + policy.crowding**3, LEFT_OUT)
