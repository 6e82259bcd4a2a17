"""A small random taste that is added to scores, and drawn anew after each row.

Without it a user's order of the untried items hardly moves, however little it rests on, and what
lies low in it is never shown. Each weight is plus or minus a share of about its deviation:

    share * noise / sqrt(ridge + g),    g = trace(G) / dim

For random directions it is the deviation that noise alone gives her estimate, noise sqrt(g) /
(ridge + g), since that is mostly what orders the items.

The signs follow from the number of rows, so scores can be predicted, and copies agree.
"""

import math

from dynucb.kernels.clustering.mixture import Mixed
from dynucb.kernels.jit.compiling import inline
from dynucb.kernels.jit.pointers import Floats
from dynucb.kernels.linalg.sums import trace_of_gram
from dynucb.kernels.state.random import Random, uniform

SHARES = 0.17, 1.0  # for described items, and for random directions
FEWEST = 0.25  # added to g, so that a stranger has a jitter too
SIGNS = 32  # from one draw
FULL_ALPHA = 0.25  # Below this alpha, the share falls in proportion.


@inline
def write_jitter(policy: Mixed, jitter: Floats, random: Random) -> None:
    """For the user who was met. The constant's weight is left as it is, and `random` is scratch."""
    share = (SHARES[1] if policy.crowding else SHARES[0]) * min(policy.alpha / FULL_ALPHA, 1.0)
    own, width = policy.own, policy.dim - 1
    known = trace_of_gram(own) / policy.dim
    size = share * policy.noise / math.sqrt(own.ridge + known)
    if policy.crowding:
        size *= math.sqrt((known + FEWEST) / (own.ridge + known))
    random.state = policy.n_updates
    for first in range(0, width, SIGNS):
        signs = int(uniform(random) * 2.0**SIGNS)
        for j in range(min(width - first, SIGNS)):
            jitter[first + j] = size if signs >> j & 1 else -size
