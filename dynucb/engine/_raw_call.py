"""`Bandit`'s `select` and `update` as built-in functions."""

from typing import cast

from dynucb.engine._fast_call import FastCall
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._raw_choosing import model_of
from dynucb.kernels.drivers import raw_call
from dynucb.validation import Id


class RawCall(FastCall):
    """`select(context, arms)` also takes the context's features as a third argument."""

    def prepare_select(self, count: int) -> None:
        """Load it, and find the memory for so many arms. The caller holds the lock."""
        self._engine.state.scores.make_room_for(count)
        if not self.has_selected:
            self._engine.state.load_score()
            self.select = self._built_in(raw_call.select)

    def prepare_update(self, arm: object = None) -> None:
        """Load it, and give a known arm its memory. The caller holds the lock."""
        if type(arm) in (int, str) and (slot := self._engine.index.find(cast(Id, arm))) >= 0:
            with uninterrupted():
                model_of(self._engine).prepare(slot)
        if not self.has_updated:
            self.update = self._built_in(raw_call.update)
