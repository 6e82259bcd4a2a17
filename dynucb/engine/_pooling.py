"""The shared model that users are drawn toward, on the Python side."""

import numpy as np

from dynucb.engine._memory import link
from dynucb.engine._regressions import Regressions
from dynucb.engine._state import State
from dynucb.kernels.linalg import layout
from dynucb.storage import Snapshot, require


class Pooling:
    """The memory behind the fields of the kernels' `Pooled`."""

    def __init__(self, state: State, ridge: float) -> None:
        self._state, row = state, layout.padded_size(state.dim)
        link(state.fields, shared=state.blank(ridge), message=state.blank(ridge))
        state.add_scratch(taste=row, gain=row)
        state.fields.noise = 1.0

    @property
    def shared(self) -> Regressions:
        return Regressions(self._state, np.array([self._state.fields.shared]))

    def export(self, snapshot: Snapshot) -> None:
        self.shared.export(snapshot, "shared")

    def restore(self, snapshot: Snapshot) -> None:
        start = Regressions.restore(self._state, 1, snapshot, "shared").starts.item()
        require(start, "the shared model is missing")
        self._state.fields.shared, layout.Model.from_address(start).ridge = start, 1.0
