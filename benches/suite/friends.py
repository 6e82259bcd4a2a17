"""GOBLin beside a user with 100,000 friends."""

import numpy as np

import dynucb

from .timed import Timed
from .workloads import DIM, unit_rows

FANS = np.arange(1, 100_001)


def _star() -> dynucb.Policy:
    policy = dynucb.GOBLin(DIM, friends=np.column_stack([0 * FANS, FANS]), seed=0)
    return policy.learn(unit_rows(1000, DIM), np.ones(1000), users=FANS[::100])


class Star(Timed):
    def setup(self) -> None:
        self.policy, self.offer = _star(), unit_rows(25, DIM)

    def time_her_rounds(self) -> None:
        for _ in range(500):
            self.policy.update(self.policy.select(self.offer, 0), 1.0)

    def time_add_and_forget_friends(self) -> None:
        for fan in range(-50, 0):
            self.policy.add_friends([(0, fan)])
            self.policy.forget(fan)


class StarMemory:
    def peakmem_build(self) -> None:
        _star()
