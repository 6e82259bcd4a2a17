"""Choose and learn over a table of rounds, inside one kernel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from dynucb.engine._arm_index import ArmIndex
from dynucb.engine._engine import Engine
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._memory import link
from dynucb.engine._requests import require_arms
from dynucb.engine._scales import check_peak
from dynucb.features import Columns, column_order
from dynucb.kernels.drivers import batches, upkeep
from dynucb.kernels.explore.state import RECORD_HEADER
from dynucb.validation import LARGEST, Coded, FloatArray, Id, IntArray, check_values

_SAMPLE = 1000  # rounds that show the scale of the rewards
_UNSOUGHT = -2  # in place of an arm's slot


class RoundTable(NamedTuple):
    """The arrays of a `Rounds`, which have been checked."""

    features: FloatArray  # or raw rows, as dicts
    rewards: FloatArray
    candidates: IntArray | None
    users: Coded | None
    columns: Columns | None
    peak: float  # the largest magnitude of a feature

    @property
    def has_contexts(self) -> bool:
        """Whether all candidates of a round share one row."""
        return self.candidates is None and self.features.ndim <= 2


def align_rounds(engine: Engine, rounds: RoundTable) -> RoundTable:
    """Put the features in the order of the engine's columns, if both have names."""
    order = rounds.columns and engine.columns and column_order(rounds.columns, engine.columns)
    if not order:
        return rounds
    features = np.ascontiguousarray(rounds.features[..., order])
    return rounds._replace(features=features, columns=engine.columns)


def check_rounds(engine: Engine, rounds: RoundTable) -> None:
    """Refuse rounds that the engine cannot play."""
    engine.check_width(rounds.features, "rounds.features")
    if engine.per == "user" and rounds.users is None:
        engine.refuse_missing("user", "rounds with users=")
    if engine.per != "arm":
        require_arms(engine, rounds.candidates, "rounds with candidates=")
        if rounds.has_contexts:
            raise ValueError(
                "these rounds have one context for all candidates, which only a per-arm policy can "
                'tell apart. Use LinUCB(..., per="arm"), or give each candidate its own features.'
            )
    if engine.reward_range[1] < LARGEST:  # Otherwise `Rounds` has checked enough.
        check_values("rewards", rounds.rewards, *engine.reward_range)
    check_peak(engine.state, rounds.peak)


def column_arms(engine: Engine, rounds: RoundTable) -> Sequence[Id] | None:
    """If the columns of the rewards are a per-arm policy's arms, which arm each is."""
    arms, count = engine.state.arms, rounds.rewards.shape[1]
    if arms is not engine.index or rounds.candidates is not None:
        return None
    known, numbers = set(arms.entries()[0]), set(range(count))
    return range(count) if known <= numbers or numbers <= known else arms.default_for(count)


class Play:
    """One run through rounds that `check_rounds` has passed. Its results have k columns."""

    def __init__(self, engine: Engine, rounds: RoundTable, k: int) -> None:
        self._engine, self._rounds, self.column_arms = engine, rounds, column_arms(engine, rounds)
        (features, rewards, candidates, *_), state = rounds, engine.state
        (size, count), self._born = rewards.shape, engine.n_updates
        self.picks, self.items = np.empty((2, size, k), np.int64)
        self.rewards, self.propensities = np.empty((2, size, k))
        self._users, self._slots_by_row = np.zeros(size, np.int64), np.zeros(0, np.int64)
        self._arms_seen: tuple[int, int] | None = None

        self._batch = batch = batches.Batch(count=count, k=k, n_items=count)
        link(batch, features=features, rewards=rewards, users=self._users)
        link(batch, picks=self.picks, picked_items=self.items, earned=self.rewards)
        link(
            batch, propensities=self.propensities, records=np.empty((k, RECORD_HEADER + state.dim))
        )
        batch.candidate_stride = 0 if rounds.has_contexts else state.dim
        if candidates is None:
            batch.round_stride = count * batch.candidate_stride or state.dim
            firsts = features[:_SAMPLE] if rounds.has_contexts else features[:_SAMPLE, 0]
        else:
            link(batch, items=candidates)
            batch.n_items = len(features)
            firsts = features.take(candidates[:_SAMPLE, 0], 0, mode="clip")
        engine.watch.see(firsts, rewards[:_SAMPLE].mean(axis=1))
        state.scores.make_room_for(count)
        state.load_score()
        self._driver = state.learning(batches.play)

    @property
    def done(self) -> int:
        return self._batch.done

    def play_to(self, stop: int) -> None:
        """Play on, up to a round. The policy is whole before and after, so anything may happen."""
        engine, batch = self._engine, self._batch
        batch.size = stop
        with uninterrupted(), self._user_slots(), self._arm_slots():
            engine.columns = engine.columns or self._rounds.columns
            engine.run(self._driver, batch, batch.k)

    @contextmanager
    def _user_slots(self) -> Iterator[None]:
        """Give the users of these rounds their slots. Newcomers stay once they are learned from."""
        engine, batch, users = self._engine, self._batch, self._rounds.users
        if engine.per != "user" or users is None:
            yield
            return
        first, index = batch.done, engine.index
        codes = users.codes[first : batch.size]
        present = np.flatnonzero(rows := np.bincount(codes))
        names = [users.distinct[code] for code in present.tolist()]
        slots, by_code = index.find_all(names), np.empty(len(rows), np.int64)
        engine.state.reserve_models(slots, batch.k * rows[present])
        new = np.flatnonzero(slots < 0)
        newcomers = [names[i] for i in new.tolist()]
        index.warn_of_clashes(newcomers)
        slots[new] = engine.model.admit(newcomers, self._born)
        by_code[present] = slots
        self._users[first : batch.size] = by_code[codes]
        try:
            yield
        finally:  # Codes count up by first appearance.
            served = np.searchsorted(present[new], codes[: batch.done - first].max(initial=-1) + 1)
            for name in newcomers[:served]:
                index.add(name)
            for slot in slots[new[served:]].tolist():
                engine.state.erase_owner(slot)

    @contextmanager
    def _arm_slots(self) -> Iterator[None]:
        """Tell the kernel the arms' slots, and the free ones for the new arms that it chooses."""
        engine, batch, candidates = self._engine, self._batch, self._rounds.candidates
        state, arms = engine.state, engine.state.arms
        if self.column_arms is not None:
            link(batch, arms=engine.model.enrol(self.column_arms))
        if arms is None or candidates is None:
            yield
            return
        slots = self._find_arms(arms, candidates[batch.done : batch.size])
        most = min(batch.k * (batch.size - batch.done), int(np.count_nonzero(slots == -1)))
        free = np.array(arms.next_slots(most), np.int64)
        reserve = engine.model.reserve_items if arms is state.items else engine.model.reserve
        reserve(arms.n_slots + len(free))
        link(batch, arms=slots, free_slots=free, newcomers=(newcomers := np.empty_like(free)))
        batch.n_newcomers = 0
        try:
            yield
        finally:
            arms.add_all(newcomers[: batch.n_newcomers].tolist())
            if arms is state.index:
                for slot in free[: batch.n_newcomers].tolist():
                    upkeep.admit_owner(state.address, slot, 0, self._born)
            self._arms_seen = len(arms), state.fields.removals

    def _find_arms(self, arms: ArmIndex, offered: IntArray) -> IntArray:
        """The slot of each row of the item table. They hold until anyone else changes the arms."""
        if self._arms_seen != (len(arms), self._engine.state.fields.removals):
            self._slots_by_row = np.full(self._batch.n_items, _UNSOUGHT if len(arms) else -1)
        slots = self._slots_by_row
        if slots.min() == _UNSOUGHT:
            is_offered = np.zeros(len(slots), bool)
            is_offered[offered] = True
            sought = np.flatnonzero(is_offered & (slots == _UNSOUGHT))
            slots[sought] = arms.find_all(sought.tolist())
            arms.warn_of_clashes(sought[slots[sought] < 0].tolist())
        return slots
