"""Let `Bandit` choose and learn over a table of rounds, inside one kernel."""

from collections.abc import Sequence

import numpy as np

from dynucb.engine._engine import Engine
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._memory import address_of, link
from dynucb.engine._raw_choosing import OVERFLOW, eligible_arms, model_of, table_of
from dynucb.features import RawRows
from dynucb.kernels.drivers import raw_rows
from dynucb.validation import FloatArray, Id, IntArray


class RawPlay:
    """As `Play`, for single choices. Column j of the rewards is that of `arms[j]`."""

    def __init__(
        self, engine: Engine, rows: RawRows, rewards: FloatArray, arms: Sequence[Id]
    ) -> None:
        self._engine, self._rows, self.column_arms = engine, rows, eligible_arms(engine, arms)
        self.picks = np.empty((rows.size, 1), np.int64)
        self.rewards, self.propensities = np.empty((2, rows.size, 1))
        self._run = raw_rows.Run(count=len(arms))
        link(self._run, rewards=rewards, picks=self.picks, earned=self.rewards)
        link(self._run, propensities=self.propensities)

    @property
    def done(self) -> int:
        return self._run.done

    @property
    def items(self) -> IntArray:
        return self.picks.copy()

    def play_to(self, stop: int) -> None:
        state, model, table = self._engine.state, model_of(self._engine), table_of(self._rows)
        model.check_room(self.column_arms)
        state.scores.make_room_for(self._run.count)
        driver, table.size = state.scoring(raw_rows.play_rows), stop
        with uninterrupted():
            link(self._run, arms=(slots := model.enrol(self.column_arms)))
            for slot in slots.tolist():
                model.prepare(slot)
            if not driver(state.address, address_of(table), address_of(self._run)):
                raise ValueError(f"in round {self.done}, {OVERFLOW}")
