"""All that a `MAB` has learned since its last `fit`. Arms are numbered in the order of its list."""

from typing import Any, Self

import numpy as np

from dynucb._arrays import FloatArray, IntArray
from dynucb.compat._arm_models import ArmModels, rows_by_arm
from dynucb.compat._mab_scaling import Scaling
from dynucb.compat._mab_warm_start import find_donors

#: What stands for ``l2_lambda=0``, which would leave an arm with few rows unsolvable.
LEAST_RIDGE = 1e-12
COLD, WARM, TRAINED = "cold", "warm", "trained"


class Fitted:
    def __init__(self, models: ArmModels, scaling: Scaling | None, statuses: list[str]) -> None:
        self.models, self.scaling, self.statuses = models, scaling, statuses
        self.view = scaling.apply if scaling else None

    @classmethod
    def blank(cls, n_arms: int, n_features: int, ridge: float, scale: bool) -> Self:
        models = ArmModels(n_arms, n_features, ridge or LEAST_RIDGE)
        scaling = Scaling(Scaling.blank(n_arms, n_features)) if scale else None
        return cls(models, scaling, [COLD] * n_arms)

    def add_arm(self) -> None:
        self.models.add_arm()
        self.statuses.append(COLD)
        if self.scaling:
            blank = Scaling.blank(1, self.models.n_features)
            self.scaling.moments = np.concatenate([self.scaling.moments, blank])

    def remove_arm(self, arm: int) -> None:
        self.models.remove_arm(arm)
        del self.statuses[arm]
        if self.scaling:
            self.scaling.moments = np.delete(self.scaling.moments, arm, axis=0)

    def try_row(self, arm: int, context: FloatArray, reward: object) -> bool:
        """Learn one unchecked row, if it is of the plain kind. Otherwise change nothing."""
        if self.scaling or not isinstance(reward, (float, int, np.floating, np.integer, np.bool_)):
            return False
        try:
            if not self.models.try_row(arm, context, float(reward)):
                return False
        except OverflowError:
            return False
        self.statuses[arm] = TRAINED
        return True

    def learn(self, arms: IntArray, contexts: FloatArray, rewards: FloatArray) -> None:
        """Learn checked rows, but for those whose arm is -1."""
        for arm, rows in rows_by_arm(arms):
            table = contexts.take(rows, axis=0)
            if self.scaling:
                self.scaling.observe(arm, table)
                table = self.scaling.apply(arm, table)
            self.models.learn(arm, table, rewards[rows])
            self.statuses[arm] = TRAINED

    def warm_start(self, features: FloatArray, quantile: float) -> None:
        statuses = np.array(self.statuses, str)
        trained, cold = np.flatnonzero(statuses == TRAINED), np.flatnonzero(statuses == COLD)
        if len(trained) and len(cold):
            donors, warmed = find_donors(features, trained, cold, quantile)
            self.models.copy_arms(donors, warmed)
            if self.scaling:
                self.scaling.moments[warmed] = self.scaling.moments[donors]
            for arm in warmed.tolist():
                self.statuses[arm] = WARM

    def export(self) -> dict[str, Any]:
        moments = self.scaling.moments.copy() if self.scaling else None
        return {"models": self.models.export(), "moments": moments, "statuses": [*self.statuses]}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        statuses, moments = saved["statuses"], saved["moments"]
        models = ArmModels.restore(len(statuses), saved["models"])
        return cls(models, None if moments is None else Scaling(np.array(moments)), [*statuses])
