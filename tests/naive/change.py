"""The change detector, from the errors that it has seen since it last fired."""

import numpy as np

MEMORIES = np.array([16, 128, 1024, 8192])


def observe(state, errors):
    """The detector's state after more errors, and the shift if the last of them fires it."""
    z, kept = np.clip(errors, -1e6, 1e6), 1 - 1 / MEMORIES[:, None]
    fading = kept ** np.arange(len(z), -1, -1)
    sums = fading[:, 0] * state[:4] + fading[:, 1:] @ z
    variances = fading[:, 0] ** 2 * state[4:] + fading[:, 1:] ** 2 @ ((z**2 + 2) / 3)
    shifts = (sums / MEMORIES)[np.abs(sums) > 5 * np.sqrt(variances)]
    return (np.zeros(8), shifts[0]) if len(shifts) else (np.append(sums, variances), 0.0)
