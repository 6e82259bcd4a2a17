"""Notice that the errors of a prediction no longer average 0, and say how much to forget.

A detector is `SIZE` floats, all zeros when new. It takes errors z in deviations of the noise, each
from a prediction made before its row was learned. For each of four memories m, with c = 1 - 1 / m:

    S = c S + z        V = c^2 V + (z^2 + 2) / 3

It fires when S^2 > LEVEL^2 V. The short memories catch a jump, and the long ones a slow drift. V
mixes the variance that was promised with the one that was seen, so neither one wild error, nor a
rare click, nor a long run without clicks can fire it.
"""

from dynucb.kernels.jit.compiling import inline
from dynucb.kernels.jit.pointers import Floats

MEMORIES = 16.0, 128.0, 1024.0, 8192.0
SIZE = 2 * len(MEMORIES)  # each S, and then each V
LEVEL = 5.0
WILDEST = 1e6  # A larger error counts as this.


@inline
def reset(detector: Floats) -> None:
    for i in range(SIZE):
        detector[i] = 0.0


@inline
def observe(detector: Floats, error: float) -> float:
    """Take one error. Return 0, or fire: start afresh, and return the recent mean error, S / m.

    That mean includes errors from before the change, so it errs toward 0.
    """
    z, shift = min(max(error, -WILDEST), WILDEST), 0.0
    variances = detector + len(MEMORIES)
    for i, memory in enumerate(MEMORIES):
        kept = 1.0 - 1.0 / memory
        detector[i] = kept * detector[i] + z
        variances[i] = kept * kept * variances[i] + (z * z + 2.0) / 3.0
        if not shift and detector[i] ** 2 > LEVEL**2 * variances[i]:
            shift = detector[i] / memory
    if shift:
        reset(detector)
    return shift


@inline
def share_to_keep(variance: float, squared_shift: float) -> float:
    """The factor on old evidence that widens a belief of this variance by the shift."""
    return variance / (variance + squared_shift) if squared_shift > 0.0 else 1.0
