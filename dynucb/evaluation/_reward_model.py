"""The reward model of the doubly robust estimate. No row is predicted by a fit that saw it."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from dynucb.logs import MAX_WIDTH, Encoding, Items, Log, Rows, describe_arms
from dynucb.validation import FloatArray, IntArray

FOLDS = 5
MAX_TRAINING_ROWS, _MAX_NUMBERS = 200_000, 2**25  # for one fit, or one call of predict
_RIDGE = 10.0

#: From contexts to the expected reward of every arm in each.
Predictor: TypeAlias = Callable[[FloatArray], FloatArray]


class Contexts:
    """What the models of rewards and of propensities see: the features that fit, and the slot."""

    def __init__(self, log: Log) -> None:
        columns, self._n_slots = log.encoded[0].columns, log.n_slots
        while sum(widths := [len(column.labels) for column in columns]) >= MAX_WIDTH:
            columns = [column for column in columns if len(column.labels) < max(widths)]
        self.encoding = Encoding(columns)
        self.width = len(self.encoding.labels) + log.n_slots

    def __call__(self, rows: Rows) -> FloatArray:
        features = self.encoding.expand(rows.values, len(rows))
        if self._n_slots == 1:
            return features
        return np.hstack([features, rows.slots[:, None] == np.arange(1, self._n_slots)])


class CrossFit:
    def __init__(
        self, regressor: Any, log: Log, rows: Rows, items: Items | None, random: np.random.Generator
    ) -> None:
        self._log, self._rows, n_arms = log, rows, len(log.arms)
        self._folds = random.permutation(len(rows)) % FOLDS
        self._contexts = Contexts(log)
        width = self._contexts.width
        if regressor is not None:
            described = describe_arms(log, items, "the reward model")[1][:n_arms, 1:]
            width += described.shape[1]
        self._predictors: list[Predictor] = []
        for fold in range(FOLDS):
            others = random.permutation(np.flatnonzero(self._folds != fold))
            training = rows[others[: min(MAX_TRAINING_ROWS, _MAX_NUMBERS // width)]]
            data = self._contexts(training), training.arms, training.rewards
            if regressor is None or not len(training):
                self._predictors.append(_fit_ridges(*data, n_arms))
            else:
                self._predictors.append(_fit_regressor(*data, described, regressor))

    def predict(self, part: slice) -> FloatArray:
        """An array of shape (rows, arms)."""
        contexts, folds = self._contexts(self._rows[part]), self._folds[part]
        expected = np.empty((len(contexts), len(self._log.arms)))
        for fold in np.flatnonzero(np.bincount(folds)).tolist():
            expected[folds == fold] = self._predictors[fold](contexts[folds == fold])
        if not np.isfinite(expected).all():
            raise ValueError("reward_model predicted a reward that is not finite")
        return expected


def check_regressor(regressor: Any) -> None:
    if regressor is None:
        return
    from sklearn.base import is_classifier

    usable = all(hasattr(regressor, method) for method in ("fit", "predict", "get_params"))
    if not usable or isinstance(regressor, type) or is_classifier(regressor):
        raise TypeError(
            f"reward_model must be a scikit-learn regressor, such as Ridge(), not {regressor!r:.80}"
        )


def _fit_ridges(
    contexts: FloatArray, arms: IntArray, rewards: FloatArray, n_arms: int
) -> Predictor:
    """One ridge regression for all arms, and one for each arm's departure from it."""
    mean = rewards.mean() if len(rewards) else 0.0
    shared = _ridge(contexts, rewards - mean)
    shared[0] += mean
    residuals, weights = rewards - contexts @ shared, np.tile(shared, (n_arms, 1))
    order = np.argsort(arms, kind="stable")
    present, starts = np.unique(arms[order], return_index=True)
    for arm, own in zip(present.tolist(), np.split(order, starts[1:]), strict=False):
        weights[arm] += _ridge(contexts[own], residuals[own])
    return lambda contexts: contexts @ weights.T


def _ridge(x: FloatArray, y: FloatArray) -> FloatArray:
    """By the smaller of the two systems, since most arms of a large catalogue have few rows."""
    if len(x) < x.shape[1]:
        return np.asarray(x.T @ np.linalg.solve(x @ x.T + _RIDGE * np.eye(len(x)), y))
    return np.asarray(np.linalg.solve(x.T @ x + _RIDGE * np.eye(x.shape[1]), x.T @ y))


def _fit_regressor(
    contexts: FloatArray, arms: IntArray, rewards: FloatArray, described: FloatArray, regressor: Any
) -> Predictor:
    """It sees the context and the position, and then the arm's description."""
    from sklearn.base import clone

    model = clone(regressor)
    model.fit(np.hstack([contexts[:, 1:], described[arms]]), rewards)

    def predict_all(contexts: FloatArray) -> FloatArray:
        pairs = (
            np.repeat(contexts[:, 1:], len(described), 0),
            np.tile(described, (len(contexts), 1)),
        )
        return np.reshape(model.predict(np.hstack(pairs)), (len(contexts), len(described)))

    def predict(contexts: FloatArray) -> FloatArray:
        step = max(
            1, _MAX_NUMBERS // 8 // (len(described) * (contexts.shape[1] + described.shape[1]))
        )
        return np.vstack(
            [predict_all(contexts[i : i + step]) for i in range(0, len(contexts), step)]
        )

    return predict
