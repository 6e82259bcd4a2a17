"""All that a linear `MAB` has learned since `fit`. Arms are numbered in the order of its list."""

from typing import Any, Self

import numpy as np

from dynucb.compat._arm_models import ArmModels
from dynucb.compat._logs import is_in_range, rows_by_arm
from dynucb.compat._mab_input import plain_reward
from dynucb.compat._mab_scaling import Scaling
from dynucb.compat._mab_warm_start import COLD, TRAINED, WARM, find_donors
from dynucb.engine import uninterrupted
from dynucb.validation import FloatArray, IntArray

#: What stands for ``l2_lambda=0``, which would leave an arm with few rows unsolvable.
LEAST_RIDGE = 1e-12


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

    def try_row(self, arm: int, context: FloatArray, reward: Any) -> bool:
        """Learn one unchecked row, if it is plainly good. Otherwise change nothing."""
        paid = plain_reward(reward)
        if paid is None or not is_in_range(context):
            return False
        if self.scaling is None and self.statuses[arm] == TRAINED:
            self.models.learn_row(arm, context, paid)  # a single step
        else:
            with uninterrupted():
                row = self.scaling.learn(arm, context) if self.scaling else context
                self.models.learn_row(arm, row, paid)
                self.statuses[arm] = TRAINED
        return True

    def learn(self, arms: IntArray, contexts: FloatArray, rewards: FloatArray) -> None:
        """Learn checked rows, but for those whose arm is -1."""
        if -1 in arms:
            arms, contexts, rewards = arms[arms >= 0], contexts[arms >= 0], rewards[arms >= 0]
        with uninterrupted():
            if self.scaling:
                given, contexts = contexts, np.empty(contexts.shape)
                for arm, rows in rows_by_arm(arms):
                    contexts[rows] = self.scaling.learn(arm, given.take(rows, axis=0))
            self.models.learn(arms, contexts, rewards)
            for arm in np.flatnonzero(np.bincount(arms)).tolist():
                self.statuses[arm] = TRAINED

    def warm_start(self, features: FloatArray, quantile: float) -> None:
        donors, warmed = find_donors(features, self.statuses, quantile)
        if len(warmed):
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
