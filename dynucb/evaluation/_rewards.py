"""A log's rewards, and how they depart from the usual one."""

import numpy as np

from dynucb.validation import FloatArray


class Rewards:
    def __init__(self, values: FloatArray) -> None:
        usual = float(np.quantile(values, 0.5, method="lower"))
        self.values, self.departures = values, np.abs(values - usual)
        is_clicks = bool(((values == 0) | (values == 1)).all())
        #: What to call the rewards that are not the usual one.
        self.noun = "clicks" if is_clicks and not usual else f"rewards other than {usual:g}"
        self.least, self.most = (
            (0.0, 1.0) if is_clicks else (float(values.min()), float(values.max()))
        )
        #: A typical reward below the usual one and above it: for clicks, 0 and 1.
        self.poor = 0.0 if is_clicks else usual - _typical(self.departures[values < usual])
        self.rich = 1.0 if is_clicks else usual + _typical(self.departures[values > usual])


def _typical(sizes: FloatArray) -> float:
    """The mean in which each counts by its size, as it does in a total."""
    return float(sizes @ sizes / sizes.sum()) if len(sizes) else 0.0
