"""How far users really lie from the centres that serve them, which keeps the widths honest.

The ridge moves slowly, and leaves out the doubt about a user's cluster and about its centre. If the
noise has the variance s and offsets have s / ridge + delta, a sweep's sums have the expectations

    misfit = sum (R - w'b - 2 fit) = s rows + delta sum trace(A)
    sum |g|^2                      = s sum trace(A) + delta sum trace(A^2)

Solving these gives the offsets' variance with no bias, and its standard error. Few rows say little,
so it is drawn toward a first guess, and then kept above 0 by a part of its error.
"""

import math

from dynucb.kernels.clustering.mixture import Mixed, stray_share
from dynucb.kernels.jit.compiling import routine

FIRST_SHARE = 0.25  # The guess, give or take as much: offsets make up this share of the errors.
CAUTION = 2.5  # squared standard errors
MARGIN = 1.15  # Users in the wrong cluster give the errors heavier tails than normal ones.
RATIOS = 0.01, 100.0  # the range of 1 + excess


@routine
def find_excess(policy: Mixed, new_ridge: float) -> float:
    """After a sweep: the variance of a weight about its centre, over the prior's, less 1."""
    fit, tally, ridge = policy.fit, policy.tally, policy.prior.ridge
    rows, stray, trace = fit.mass * fit.rows, stray_share(fit), ridge * tally.determined
    # What the trust lacks of 1 is mostly caution, and then the error is of the second order.
    trust = fit.trust**2 * (3.0 - 2.0 * fit.trust)
    offsets = tally.offsets + trust * (tally.offsets_by_clusters - tally.offsets)
    explained = fit.explained + trust * (fit.explained_by_clusters - fit.explained)
    misfit = fit.unexplained - 2.0 * explained
    information = tally.information - stray * trace * trace / max(rows, 1.0)
    if not (rows > 1.0 and misfit > 0.0 and information > 1e-9 * tally.information):
        return 0.0

    delta = (ridge * ridge * offsets - stray * trace * misfit / rows) / information
    variance = stray * (misfit - delta * trace) / rows / ridge + delta
    # From here on, variances are in units of the guess.
    guess = FIRST_SHARE * misfit / rows / fit.length
    error = 2.0 * (stray * fit.length / FIRST_SHARE) ** 2 / information
    variance, error = (variance / guess + error) / (1.0 + error), error / (1.0 + error)
    variance = 0.5 * (variance + math.sqrt(variance * variance + CAUTION * error))

    # A centre errs by noise^2 over its information. The shared covariance has some of that.
    of_centres = 0.5 * policy.count * policy.dim * policy.noise**2 / trace
    total = guess * variance + trust * (tally.ambiguity / fit.rows / policy.dim + of_centres)
    ratio = MARGIN * total * new_ridge / policy.noise**2
    return min(max(ratio, RATIOS[0]), RATIOS[1]) - 1.0 if math.isfinite(ratio) else 0.0
