"""Policies whose users are drawn toward a shared model."""

import numpy as np

from dynucb.engine._memory import address_of
from dynucb.kernels.clustering.pooling import Pooled as Struct
from dynucb.kernels.linalg.layout import Model, padded_size
from dynucb.policies._evidence import export_models, restore_models
from dynucb.policies._policy import Policy
from dynucb.storage._archive import Snapshot, require


class Pooled(Policy):
    def _set_up_pooling(self, struct: Struct, ridge: float) -> None:
        state, row = self._state, padded_size(self._n_features)
        self._pooling = {"shared": state.blank_model(ridge), "message": state.blank_model(ridge)}
        state.add_scratch(taste=row, gain=row)
        for name, array in self._pooling.items():
            setattr(struct, name, address_of(array))
        struct.noise = 1.0

    def _export_shared(self, struct: Struct, snapshot: Snapshot) -> None:
        export_models(self._state, np.array([struct.shared]), snapshot, "shared")

    def _restore_shared(self, struct: Struct, snapshot: Snapshot) -> None:
        (start,) = restore_models(self._state, 1, snapshot, "shared").tolist()
        require(start, "the shared model is missing")
        struct.shared, Model.from_address(start).ridge = start, 1.0
