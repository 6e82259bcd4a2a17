"""Raw columns, in the forms that `Bandit`, `Recommender` and a user's function take."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def records_of(values: Mapping[str, NDArray[Any]], size: int) -> list[dict[str, Any]]:
    """A dict for each row."""
    rows = zip(*map(np.ndarray.tolist, values.values()), strict=True) if values else [()] * size
    return [dict(zip(values, row, strict=True)) for row in rows]
