"""`Bandit`'s `select` and `update` as built-in functions."""

from dynucb.engine._fast_call import FastCall
from dynucb.kernels.drivers import raw_call


class RawCall(FastCall):
    """`select(context, arms)` also takes the context's features as a third argument."""

    def prepare_select(self, count: int) -> None:
        """Load it, and find the memory for so many arms. The caller holds the lock."""
        self._engine.state.scores.make_room_for(count)
        if not self.has_selected:
            self._engine.state.load_score()
            self.select = self._built_in(raw_call.select)

    def prepare_update(self) -> None:
        if not self.has_updated:
            self.update = self._built_in(raw_call.update)
