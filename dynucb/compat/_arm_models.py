"""A ridge regression for each arm, driven as the drop-in replacements need.

Their callers bring tables, and want every score. So one context is scored against all arms in one
call, many contexts against one arm at a time in tiles, and long logs are summed by BLAS.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from dynucb.engine._memory import address_of, load_words
from dynucb.kernels.drivers import serving, upkeep
from dynucb.kernels.jit.compiling import address_of_routine
from dynucb.kernels.jit.pointers import WORD
from dynucb.kernels.linalg.layout import positions
from dynucb.kernels.models import disjoint, independent
from dynucb.kernels.state.policy import LARGEST, PolicyState
from dynucb.policies._evidence import export_owners, restore_owners
from dynucb.policies._foundation import MAX_FEATURES
from dynucb.policies._lineup import ArmList
from dynucb.policies._state import State
from dynucb.storage._archive import Snapshot
from dynucb.validation._arrays import FloatArray, IntArray
from dynucb.validation._settings import whole_number

BLOCK_ROWS = 1024  # contexts that stay in the cache while every arm scores them
MANY_ROWS = 64  # from here on, summing the rows and solving afresh beats an update for each

#: Gives contexts as one arm sees them, or for a slice of arms a row each from one context.
View: TypeAlias = Callable[[int | slice, FloatArray], FloatArray]


class ArmModels:
    """Arms are numbered from 0, without gaps. The caller checks the input, and holds a lock."""

    def __init__(self, n_arms: int, n_features: int, ridge: float) -> None:
        self.n_features = whole_number("the number of features", n_features, 1, MAX_FEATURES)
        self.ridge = ridge
        self._state = State(PolicyState(), disjoint, n_features, ridge, "arm")
        self._state.struct.limit = LARGEST
        self._row = np.zeros(n_features + 1)
        self._row_address, self._row_features = address_of(self._row), self._row[None, :-1]
        self._free: list[int] = []
        self._line_up(np.arange(n_arms))

    def _line_up(self, slots: IntArray) -> None:
        state = self._state
        state.owners.reserve(len(slots) + len(self._free))
        state.models.reserve(len(slots))
        state.shelf.make_room_for(max(len(slots), BLOCK_ROWS))
        self._slots, self._slots_address = slots, address_of(slots)
        self._arm_list = ArmList(slots.tolist())

    # Arms.

    def add_arm(self) -> None:
        slot = self._free.pop() if self._free else len(self._slots)
        self._line_up(np.append(self._slots, slot))

    def remove_arm(self, arm: int) -> None:
        slot = int(self._slots[arm])
        upkeep.erase_owner(self._state.address, slot)
        self._free.append(slot)
        self._line_up(np.delete(self._slots, arm))

    def copy_arms(self, sources: IntArray, targets: IntArray) -> None:
        """Give arms that have learned nothing the models of others, bit for bit."""
        snapshot = Snapshot()
        export_owners(self._state, self._slots[sources], snapshot)
        restore_owners(self._state, self._slots[targets], snapshot)

    # Learning.

    def learn_row(self, arm: int, context: FloatArray, reward: float) -> None:
        """Learn one checked (1, d) context."""
        self._row_features[...] = context
        self._row[-1] = reward
        slot = self._slots_address + WORD * arm
        upkeep.absorb_rows.compiled(self._state.address, slot, 1, self._row_address)

    def learn(
        self, arm: int, contexts: FloatArray, rewards: FloatArray, ridges: FloatArray | None = None
    ) -> None:
        """Learn checked rows. `ridges` adds a penalty of its own to each of the arm's weights."""
        count, size, address = len(rewards), len(self._row), self._state.address
        if count == 1 and ridges is None:
            self.learn_row(arm, contexts, rewards[0])
            return
        if count < MANY_ROWS and ridges is None:
            rows, slots = np.empty((count, size)), np.full(count, self._slots[arm])
            rows[:, :-1], rows[:, -1] = contexts, rewards
            upkeep.absorb_rows(address, address_of(slots), count, address_of(rows))
            return
        sums = np.empty((size, size))
        sums[:-1, :-1] = contexts.T @ contexts + (0.0 if ridges is None else np.diag(ridges))
        sums[-1, :-1], sums[-1, -1] = rewards @ contexts, np.square(rewards).sum()
        lower, words = sums[np.tri(size, dtype=bool)], self._words_of_sums
        slot = self._slots_address + WORD * arm
        upkeep.absorb_sums(address, slot, 1, address_of(lower), address_of(words), len(words))

    @cached_property
    def _words_of_sums(self) -> IntArray:
        return positions(self.n_features, "sums")

    # Scoring.

    def score(
        self,
        contexts: FloatArray,
        alpha: float,
        random: np.random.Generator | None = None,
        view: View | None = None,
    ) -> FloatArray:
        """``mean + alpha * width`` as (contexts, arms), each width times a draw from any `random`.

        A single context need not be checked, since the kernel refuses a bad one. Its scores last
        only until the next call.
        """
        struct, n_arms = self._state.struct, len(self._slots)
        struct.alpha = alpha
        if len(contexts) == 1:
            struct.per_arm, struct.score = True, address_of_routine(disjoint.score)
            table = contexts if view is None else view(slice(None), contexts)
            return self._ask(table, 0, n_arms, random)[None]
        if not alpha and view is None:
            return self._means(contexts)

        # As a policy that learns by user does: one owner's model against many candidates.
        struct.per_arm, struct.score = False, address_of_routine(independent.score)
        scores = np.empty((len(contexts), n_arms))
        for start in range(0, len(contexts), BLOCK_ROWS):
            block, out = contexts[start : start + BLOCK_ROWS], scores[start : start + BLOCK_ROWS]
            for arm, slot in enumerate(self._slots.tolist()):
                table = block if view is None else view(arm, block)
                out[:, arm] = self._ask(table, slot, len(table), random)
        return scores

    def _ask(
        self, table: FloatArray, slot: int, count: int, random: np.random.Generator | None
    ) -> FloatArray:
        state, arms, outputs = self._state, self._arm_list.address, self._state.shelf.outputs
        if serving.score_part.compiled(state.address, table, slot, arms, 0, 0, count) < 0:
            raise ValueError("a score overflowed. Scale the contexts and rewards to about 1.")
        if random is None:
            return outputs["scores"][:count]
        draws = random.normal(0.0, state.struct.alpha, count)
        return outputs["means"][:count] + outputs["widths"][:count] * draws

    def _means(self, contexts: FloatArray) -> FloatArray:
        state = self._state
        starts = [state.owner(slot).model or state.prior_address for slot in self._slots.tolist()]
        weights = load_words(np.array(starts), self._words_of_weights, np.float64)
        means, first = contexts @ weights.T.copy(), dict[bytes, int]()
        for arm, row in enumerate(weights):  # Equal models must tie, however BLAS rounds columns.
            if (twin := first.setdefault(row.tobytes(), arm)) != arm:
                means[:, arm] = means[:, twin]
        return np.asarray(means)

    @cached_property
    def _words_of_weights(self) -> IntArray:
        return positions(self.n_features, "weights")

    # Saving.

    def export(self) -> dict[str, Any]:
        """The arrays of a saved policy's owners, which later releases read too."""
        snapshot = Snapshot()
        export_owners(self._state, self._slots, snapshot)
        return {"n_features": self.n_features, "ridge": self.ridge, "arrays": snapshot.arrays}

    @classmethod
    def restore(cls, n_arms: int, saved: dict[str, Any]) -> Self:
        self = cls(n_arms, saved["n_features"], saved["ridge"])
        restore_owners(self._state, self._slots, Snapshot({}, saved["arrays"]))
        return self
