"""A per-arm `LinUCB`, as the drop-in replacements see one: numbered arms, and tables of scores."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from dynucb.engine import (
    MAX_FEATURES,
    ArmScorer,
    Gain,
    Request,
    Rows,
    add_arms,
    add_gain,
    add_row,
    adopt,
    arm_weights,
    erase,
    export_part,
    learn,
    score,
)
from dynucb.policies import LinUCB, engine_of
from dynucb.storage import Snapshot
from dynucb.validation import Coded, FloatArray, Id, IntArray, encode, whole_number

BLOCK_ROWS = 1024  # contexts that stay in the cache while every arm scores them

#: Gives contexts as one arm sees them, or for a slice of arms a row each from one context.
View: TypeAlias = Callable[[int | slice, FloatArray], FloatArray]


class ArmModels:
    """Arms are numbered from 0, without gaps. The caller checks the input, and holds a lock."""

    def __init__(self, n_arms: int, n_features: int, ridge: float) -> None:
        self.n_features = whole_number("the number of features", n_features, 1, MAX_FEATURES)
        self.ridge, self._engine = ridge, engine_of(LinUCB(n_features, per="arm", ridge=ridge))
        self._engine.lift_limit()
        self._enrol(list(range(n_arms)))

    def _enrol(self, ids: list[Id]) -> None:
        add_arms(self._engine, ids)
        self._ids = self._engine.all_arms()
        self._engine.model.make_room(len(ids))

    def add_arm(self) -> None:
        self._enrol([*self._ids, int(max(self._ids, default=-1)) + 1])

    def remove_arm(self, arm: int) -> None:
        erase(self._engine, self._ids[arm])
        self._ids = self._engine.all_arms()

    def copy_arms(self, sources: IntArray, targets: IntArray) -> None:
        """Give arms that have learned nothing the models of others, bit for bit."""
        part = export_part(self._engine, self._named(sources))
        adopt(self._engine, Snapshot({"ids": self._named(targets)}, part.arrays))

    def _named(self, arms: Any) -> list[Id]:
        return [self._ids[arm] for arm in arms]

    def learn_row(self, arm: int, context: FloatArray, reward: float) -> None:
        add_row(self._engine, self._ids[arm], context, reward)

    def learn(self, arms: IntArray | int, contexts: FloatArray, rewards: FloatArray) -> None:
        """Learn rows for one arm, or for an arm each."""
        if len(rewards) == 1:
            self.learn_row(arms if isinstance(arms, int) else arms[0], contexts, rewards[0])
            return
        numbers, codes = encode("arms", np.broadcast_to(arms, len(rewards)))
        owners, ones = Coded(self._named(numbers), codes), np.broadcast_to(1.0, len(rewards))
        rows = Rows(np.ascontiguousarray(contexts), np.ascontiguousarray(rewards), ones, owners)
        learn(self._engine, rows, is_checked=True)

    def learn_first(
        self, arm: int, contexts: FloatArray, rewards: FloatArray, ridges: FloatArray
    ) -> None:
        """Learn an arm's first rows, together with a penalty of its own for each weight."""
        sums = np.empty((len(ridges) + 1,) * 2)
        sums[:-1, :-1] = contexts.T @ contexts + np.diag(ridges)
        sums[-1, :-1], sums[-1, -1] = rewards @ contexts, np.square(rewards).sum()
        n_rows, rewarded = np.array([[len(rewards)], [rewards.any()]])
        lower = sums[np.tri(len(sums), dtype=bool)][None]
        gain = Gain(n_rows, rewarded, np.ones(1, bool), lower, rows=sums[:0])
        add_gain(self._engine, [self._ids[arm]], gain)

    def score(
        self,
        contexts: FloatArray,
        alpha: float,
        random: np.random.Generator | None = None,
        view: View | None = None,
    ) -> FloatArray:
        """``mean + alpha * width`` as (contexts, arms), each width times a draw from any `random`.

        A single context need not be checked, since the kernel refuses a bad one.
        """

        def drawn(scores: FloatArray) -> Any:
            if random is None:
                return scores[2]
            return scores[0] + scores[1] * random.normal(0.0, alpha, scores.shape[1])

        engine, n_arms = self._engine, len(self._ids)
        engine.state.fields.alpha = alpha
        if len(contexts) == 1:
            table = contexts if view is None else view(slice(None), contexts)
            return np.asarray(drawn(score(engine, Request(table, n_arms, None, self._ids)))[None])
        if not alpha and view is None:
            return self._means(contexts)
        scores = np.empty((len(contexts), n_arms))
        for start in range(0, len(contexts), BLOCK_ROWS):
            block, out = contexts[start : start + BLOCK_ROWS], scores[start : start + BLOCK_ROWS]
            for arm, name in enumerate(self._ids):
                out[:, arm] = drawn(self._scorer.score(name, view(arm, block) if view else block))
        return scores

    @cached_property
    def _scorer(self) -> ArmScorer:
        return ArmScorer(self._engine, BLOCK_ROWS)

    def _means(self, contexts: FloatArray) -> FloatArray:
        weights = arm_weights(self._engine, self._ids)
        means, first = contexts @ weights.T.copy(), dict[bytes, int]()
        for arm, row in enumerate(weights):  # Equal models must tie, however BLAS rounds columns.
            if (twin := first.setdefault(row.tobytes(), arm)) != arm:
                means[:, arm] = means[:, twin]
        return np.asarray(means)

    def export(self) -> dict[str, Any]:
        """The arrays of a saved policy's owners, which later releases read too."""
        arrays = export_part(self._engine, self._ids).arrays
        return {"n_features": self.n_features, "ridge": self.ridge, "arrays": arrays}

    @classmethod
    def restore(cls, n_arms: int, saved: dict[str, Any]) -> Self:
        self = cls(n_arms, saved["n_features"], saved["ridge"])
        adopt(self._engine, Snapshot({"ids": self._ids}, saved["arrays"]))
        return self
