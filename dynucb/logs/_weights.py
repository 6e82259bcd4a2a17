"""How much each row counts in `fit`, so that the logger's habits and the slots teach no bias."""

import dataclasses
import math
from typing import Any

import numpy as np

from dynucb.logs._log import Log
from dynucb.logs._rows import Rows
from dynucb.validation import FloatArray

_ROUNDS = 200  # of fitting attention and quality in turn


class Weights:
    """A row counts by 1 / propensity, scaled so that an arm's rows count as their effective size.

    With positions, a reward is taken for ``attention[slot] * quality[arm]``.
    """

    def __init__(self, log: Log, by_slot: bool) -> None:
        n_arms, n_slots = len(log.arms), log.n_slots if by_slot else 1
        self._least = 1 / (n_arms * math.sqrt(log.n_rows))  # No single row may outweigh the rest.
        self._is_weighted, self._attention = bool(log.roles.propensity), np.ones(n_slots)
        if not self._is_weighted and n_slots == 1:
            return
        sums, squares, earned = np.zeros((3, n_arms, n_slots))
        self._is_clicks = True
        for rows in log.batches({}, with_users=False):
            inverse, at = self._inverse(rows), (rows.arms, rows.slots * by_slot)
            for total, part in (
                (sums, inverse),
                (squares, inverse**2),
                (earned, inverse * rows.rewards),
            ):
                np.add.at(total, at, part)
            self._is_clicks &= bool(np.isin(rows.rewards, (0, 1)).all())
        self._scales = sums.sum(axis=1) / squares.sum(axis=1).clip(1)
        if log.reward_range[0] < 0 or not earned.any():
            return
        shown, earned = sums * self._scales[:, None], earned * self._scales[:, None]
        prior = earned.sum() / shown.sum()  # One more row in each slot, so that none gets 0.
        for _ in range(_ROUNDS * (n_slots > 1)):
            self._quality = earned.sum(axis=1) / (shown @ self._attention).clip(1e-300)
            self._attention = (earned.sum(axis=0) + prior) / (self._quality @ shown + prior)
        if n_slots > 1:
            self._quality = (self._quality * self._attention.max()).clip(0, 0.99)
            self._attention /= self._attention.max()

    def _inverse(self, rows: Rows) -> FloatArray:
        return 1 / np.maximum(rows.propensities, self._least)

    def apply(self, rows: Rows) -> tuple[Rows, Any]:
        """The rows as if all had been in the best slot, and their weights or None."""
        weights = self._inverse(rows) * self._scales[rows.arms] if self._is_weighted else None
        if (self._attention == 1).all():
            return rows, weights
        seen, quality = self._attention[rows.slots], self._quality[rows.arms]
        if self._is_clicks:  # A row without a click counts by the chance that it was looked at.
            seen = np.where(rows.rewards, 1.0, seen * (1 - quality) / (1 - seen * quality))
        else:
            rows = dataclasses.replace(rows, rewards=rows.rewards / seen)
        return rows, seen * (1.0 if weights is None else weights)
