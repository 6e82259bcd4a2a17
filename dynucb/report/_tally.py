"""One pass over a ledger's decisions, which keeps a few numbers of each."""

import math
from array import array
from collections import deque
from typing import Any

import numpy as np

from dynucb.journal import Database, Entry, count_usable, entries
from dynucb.validation import Id

_RECENT = 2000  # decisions that are kept whole, for `_drivers`


class Tally:
    """It has columns for each arm that was shown, and for each first slot that can be judged."""

    def __init__(self, database: Database, now: float) -> None:
        last, self.bias = count_usable(database, now)
        self.recent = deque[Entry](maxlen=_RECENT)
        self.n_decisions = self.n_pending = self.n_timed_out = self.n_certain = 0
        self.oldest_pending, self.has_slates = math.inf, False
        arms, users, slots, firsts = dict[Id, int](), dict[Any, int](), array("d"), array("d")
        for number, entry in entries(database, now):
            self.recent.append(entry)
            self.n_decisions += 1
            self.has_slates |= len(entry.arms) > 1
            is_usable = number <= last and not entry.is_pending
            if entry.is_pending:
                self.n_pending += 1
                self.oldest_pending = min(self.oldest_pending, entry.time)
            elif all(map(math.isnan, entry.rewards)):
                self.n_timed_out += 1
            for slot, arm in enumerate(entry.arms):
                earned = entry.earned(slot) if is_usable else math.nan
                slots.extend((entry.time, arms.setdefault(arm, len(arms)), earned))
            if is_usable and entry.arms and (count := entry.n_offered):
                chance = entry.propensity(0)
                self.n_certain += count > 1 and chance == 1
                user = -number if entry.user is None else users.setdefault(entry.user, len(users))
                firsts.extend((entry.earned(0), 1 / (count * chance or math.nan), user))
        self.arms, self.has_users = list(arms), bool(users)
        #: A reward is NaN if it is too soon to count it.
        self.times, codes, self.rewards = np.frombuffer(slots).reshape(-1, 3).T
        self.codes = codes.astype(np.int64)
        self.first_rewards, self.weights, self.users = np.frombuffer(firsts).reshape(-1, 3).T
        #: The arms' numbers, the most shown first.
        self.order = np.argsort(-np.bincount(self.codes), kind="stable")

    @property
    def n_finished(self) -> int:
        return self.n_decisions - self.n_pending
