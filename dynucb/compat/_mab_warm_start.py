"""Which trained arm lends its model to which cold one."""

import numpy as np

from dynucb.validation import FloatArray, IntArray

COLD, WARM, TRAINED = "cold", "warm", "trained"


def find_donors(
    features: FloatArray, statuses: list[str], quantile: float
) -> tuple[IntArray, IntArray]:
    """The donors, and the cold arms that they are for.

    A donor is the nearest trained arm by cosine distance. It must be no farther than `quantile` of
    the distances from each arm to its nearest neighbour. An arm of zeros has no neighbours.
    """
    trained, cold = (np.flatnonzero(np.array(statuses, str) == kind) for kind in (TRAINED, COLD))
    if not (len(trained) and len(cold)):
        return cold[:0], cold[:0]
    from scipy.spatial.distance import cdist  # It takes longer to import than all else here.

    distances = np.nan_to_num(cdist(features, features, "cosine"), copy=False, nan=np.inf)
    np.fill_diagonal(distances, np.inf)
    nearest = distances.min(axis=1)
    if np.isinf(nearest).all():
        return cold[:0], cold[:0]
    donors = trained[distances[np.ix_(cold, trained)].argmin(axis=1)]
    close = distances[cold, donors] <= np.quantile(nearest[np.isfinite(nearest)], quantile)
    return donors[close], cold[close]
