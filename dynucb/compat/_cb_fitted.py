"""All that the stand-in for contextualbandits' LinUCB has learned since its last `fit`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dynucb.compat._arm_models import ArmModels
from dynucb.compat._cb_input import blocks
from dynucb.compat._logs import rows_by_arm
from dynucb.validation import LARGEST, FloatArray, IntArray

TIE_BREAK = 1e-12  # the most noise that is added to scores that would tie


@dataclass
class Fitted:
    """The models have next to no ridge: each arm gets its penalties with its first rows."""

    models: ArmModels
    n_features: int  # without the intercept, which is the models' last feature if there is one
    penalty: float
    counts: IntArray  # (arms, 2): rows with a positive reward, and the rest

    @classmethod
    def blank(cls, n_arms: int, n_features: int, penalty: float, intercept: bool) -> Self:
        models = ArmModels(n_arms, n_features + intercept, 1 / LARGEST)
        return cls(models, n_features, penalty, np.zeros((n_arms, 2), np.int64))

    def add_arm(self) -> None:
        self.models.add_arm()
        self.counts = np.vstack([self.counts, [0, 0]])

    def remove_arm(self, arm: int) -> None:
        self.models.remove_arm(arm)
        self.counts = np.delete(self.counts, arm, axis=0)

    def learn(
        self, table: Any, arms: IntArray, rewards: FloatArray, method: str, unique_reward: bool
    ) -> None:
        width = self.models.n_features
        if not unique_reward and self.counts[arms].any(axis=1).all():  # No arm is new.
            for span, block in blocks(table, width):
                self.models.learn(arms[span], block, rewards[span])
            np.add.at(self.counts, (arms, (rewards <= 0).view(np.int8)), 1)
            return
        for arm, rows in self._lessons(arms, rewards, unique_reward):
            paid = rewards[rows] * (arms[rows] == arm) if unique_reward else rewards[rows]
            penalties = None
            if not self.counts[arm].any():
                penalties = np.full(width, self.penalty)
                # The original leaves the intercept free if it solves an arm's first rows whole.
                if method == "chol" or len(rows) >= self.n_features:
                    penalties[self.n_features :] = 0.0
            for span, block in blocks(table, width, rows):
                if penalties is None:
                    self.models.learn(arm, block, paid[span])
                else:
                    self.models.learn_first(arm, block, paid[span], penalties)
                penalties = None
            positive = np.count_nonzero(paid > 0)
            self.counts[arm] += positive, len(rows) - positive

    def _lessons(
        self, arms: IntArray, rewards: FloatArray, unique_reward: bool
    ) -> Iterator[tuple[int, IntArray]]:
        """Each arm's rows. Where only one arm can pay, a reward is a zero for all the others."""
        if not unique_reward:
            yield from rows_by_arm(arms)
            return
        for arm in range(len(self.counts)):
            if len(rows := np.flatnonzero((arms == arm) | (rewards > 0))):
                yield arm, rows

    def score(self, table: Any, alpha: float, random: np.random.Generator | None) -> FloatArray:
        """Untried arms score 0, or with `random` the prior's bound, without the intercept."""
        scores = np.empty((table.shape[0], len(self.counts)))
        untried = np.flatnonzero(~self.counts.any(axis=1))
        for span, block in blocks(table, self.models.n_features):
            scores[span] = self.models.score(block, alpha)
            if len(untried) and random:
                lengths = np.linalg.norm(block[:, : self.n_features], axis=1, keepdims=True)
                noise = random.uniform(0, TIE_BREAK, (len(block), len(untried)))
                scores[span, untried] = alpha * lengths / np.sqrt(self.penalty) + noise
            elif len(untried):
                scores[span, untried] = 0.0
        return scores

    def export(self) -> dict[str, Any]:
        parts = {"n_features": self.n_features, "penalty": self.penalty}
        return parts | {"models": self.models.export(), "counts": self.counts.copy()}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        models = ArmModels.restore(len(saved["counts"]), saved["models"])
        return cls(models, saved["n_features"], saved["penalty"], np.array(saved["counts"]))
