"""Checked rows of a log, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.validation import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Rows:
    values: dict[str, FloatArray]  # of the features, as an `Encoding` takes them
    arms: IntArray  # positions in the log's list of arms
    rewards: FloatArray
    propensities: FloatArray  # 1 where the log has none
    users: NDArray[Any]  # text, or None where the log has none
    slots: IntArray  # places in the slate, from 0

    def __len__(self) -> int:
        return len(self.arms)

    def __getitem__(self, index: slice | IntArray) -> "Rows":
        values = {name: column[index] for name, column in self.values.items()}
        return Rows(values, *(getattr(self, field.name)[index] for field in fields(self)[1:]))

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        values = {name: np.concatenate([p.values[name] for p in parts]) for name in parts[0].values}
        others = (np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Rows)[1:])
        return Rows(values, *others)
