"""How much one user may count in what all users share, so that a bot cannot set it.

Her own model always has all her rows. These limits are on her say in the centres, the noise, the
ridge, the units, the trust and the watch for change. Ordinary users reach none of them.
"""

from dynucb.kernels.clustering.mixture import Mixed
from dynucb.kernels.jit.compiling import inline
from dynucb.kernels.monitors.outliers import REACH, yardstick
from dynucb.kernels.state.owners import Owner

HEAVY = 10.0  # times the usual user's rows
ODD = 3.0  # times the squares that the model expects of her
DISCREDITED = 0.3  # Below this credence her rows are not heard until the next sweep.
RATE = 3  # Nor is she heard more often than so many times the mean user,
BURST = 2  # but for so many rows in a row,
LONGEST_GAP = 256  # or one row in so many.


@inline
def credence(policy: Mixed, user: Owner, gamma: float, penalty: float, errors: float) -> float:
    """1, or 1 / c^2 if her offset or her errors are c times the most that is plausible.

    The model expects noise^2 gamma of `penalty`, which is ridge |theta - m|^2, and noise^2 a row of
    `errors`, which is sum (r - x'theta)^2. Both may also hold what one believable reward can cause.
    """
    variance, jump = policy.noise**2, policy.jumps.weight * yardstick(policy.jumps) ** 2
    if not jump > 0.0:
        return 1.0
    by_offset = penalty / (ODD * variance * gamma + jump)
    by_errors = errors / (ODD * variance * user.n_rows + REACH**2 * jump)
    weight = 1.0 / min(max(1.0, by_offset, by_errors), 1e50) ** 2
    if weight < DISCREDITED:
        user.home = policy.n_updates + 4 * policy.end  # A sweep takes under 4 rows a slot.
    return weight


@inline
def cap_rows(policy: Mixed, user: Owner) -> float:
    """The weight at which her rows count as `HEAVY` usual users'."""
    return HEAVY * policy.usual_rows / user.n_rows if policy.usual_rows else 1.0


@inline
def is_discredited(policy: Mixed, user: Owner) -> bool:
    """Whether `credence` has filled her bucket further than rows can."""
    return user.home > policy.n_updates + (BURST + 1) * min(policy.n_slots // RATE, LONGEST_GAP)


@inline
def is_heard(policy: Mixed, user: Owner) -> bool:
    """Whether this row of hers speaks for the traffic.

    It is a leaky bucket. Her `home` holds the `n_updates` at which it will be empty.
    """
    now, gap = policy.n_updates, min(policy.n_slots // RATE, LONGEST_GAP)
    if user.home > now + BURST * gap:
        return False
    user.home = max(user.home, now) + gap
    return True
