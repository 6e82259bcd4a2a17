"""Peak memory, with enough users or arms that their models outweigh Python and Numba."""

import numpy as np

import dynucb

from .entrants import POLICIES
from .workloads import DIM, unit_rows

OWNERS = 20_000


class Models:
    """Six rows for each user or arm, which is enough for a full model."""

    params, param_names = list(POLICIES), ("policy",)

    def peakmem_learn(self, name: str) -> None:
        _learn(POLICIES[name].make(seed=0), OWNERS, rows_each=6)


class LightUsers:
    """Three rows each, which are kept in place of a model."""

    def peakmem_learn(self) -> None:
        _learn(dynucb.DynUCB(DIM, seed=0), 10 * OWNERS, rows_each=3)


def _learn(policy: dynucb.Policy, n_owners: int, rows_each: int) -> None:
    rows = unit_rows(rows_each, 5000, DIM)
    for first in range(0, n_owners, 5000):
        ids = np.arange(first, first + 5000)
        for block in rows:
            policy.learn(block, block[:, 0] > 0, users=ids, arms=ids)
