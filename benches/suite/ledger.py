"""A `Ledger` around a `Bandit`: a decision with its reward."""

import tempfile

import dynucb

from .raw_worlds import visits
from .timed import Timed


class LedgerRounds(Timed):
    def setup(self) -> None:
        self.folder, self.world = tempfile.TemporaryDirectory(), visits("linear", 2000, 0)[0]
        self.ledger = dynucb.Ledger(self.folder.name, dynucb.Bandit(range(10), seed=0))

    def teardown(self) -> None:
        self.ledger.close()
        self.folder.cleanup()

    def time_select_and_reward(self) -> None:
        for row, paid in zip(self.world.rows, self.world.rewards, strict=True):
            decision = self.ledger.select(row)
            self.ledger.reward(decision.id, paid[decision.arm])
