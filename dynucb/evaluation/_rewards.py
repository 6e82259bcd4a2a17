"""A log's rewards, and how they depart from the usual one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.validation import FloatArray, IntArray


class Rewards:
    def __init__(self, values: FloatArray, users: NDArray[Any] | None = None) -> None:
        #: A number for each row's user, or None unless there are several and some come back.
        self.users = None if users is None else _numbered(users)
        usual = float(np.quantile(values, 0.5, method="lower"))
        self.values, self.departures = values, np.abs(values - usual)
        self.are_clicks = is_clicks = bool(((values == 0) | (values == 1)).all())
        #: What to call the rewards that are not the usual one.
        self.noun = "clicks" if is_clicks and not usual else f"rewards other than {usual:g}"
        self.least, self.most = (
            (0.0, 1.0) if is_clicks else (float(values.min()), float(values.max()))
        )
        #: A typical reward below the usual one and above it: for clicks, 0 and 1.
        self.poor = 0.0 if is_clicks else usual - _typical(self.departures[values < usual])
        self.rich = 1.0 if is_clicks else usual + _typical(self.departures[values > usual])


def _numbered(users: NDArray[Any]) -> IntArray | None:
    """Each stranger counts as a user of her own."""
    firsts = np.fromiter(map(dict[Any, int]().setdefault, users, range(len(users))), np.int64)
    firsts = np.where(np.equal(users, None), np.arange(len(users)), firsts)  # type: ignore[call-overload]
    numbers = np.cumsum(firsts == np.arange(len(users))) - 1
    return numbers[firsts] if 0 < numbers[-1] < len(users) - 1 else None


def _typical(sizes: FloatArray) -> float:
    """The mean in which each counts by its size, as it does in a total."""
    return float(sizes @ sizes / sizes.sum()) if len(sizes) else 0.0
