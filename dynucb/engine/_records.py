"""What a choice leaves for `update`: a row of floats, whose header the chosen features follow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dynucb.features import Columns
from dynucb.kernels.explore.state import CHANCE, DRAW, INDEX, PROPENSITY, RECORD_HEADER, REMOVALS
from dynucb.validation import FloatArray, Id


class Choices(NamedTuple):
    """A decision, a slate or a batch: a user, an arm and a record for each choice."""

    kind: str  # the name of its class
    users: Sequence[Id | None]
    arms: Sequence[Id]
    records: FloatArray
    columns: Columns | None


def new_record(
    index: int, propensity: float, features: FloatArray, removals: int = 0
) -> FloatArray:
    """The record of a choice that no kernel made. An unknown propensity is NaN."""
    record = np.zeros(RECORD_HEADER + len(features))
    record[INDEX], record[PROPENSITY], record[REMOVALS] = index, propensity, removals
    record[DRAW], record[CHANCE], record[RECORD_HEADER:] = -1, 1, features
    return record
