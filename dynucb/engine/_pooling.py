"""The shared model that users are drawn toward, on the Python side."""

import numpy as np

from dynucb.engine._memory import link
from dynucb.engine._regressions import Regressions, checked_parts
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
        parts = checked_parts(self._state.dim, 1, snapshot, "shared")
        require(snapshot.arrays["shared_has_model"].all(), "the shared model is missing")
        self.shared.overwrite(parts)
        layout.Model.from_address(self._state.fields.shared).ridge = 1.0
