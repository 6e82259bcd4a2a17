"""What every shard does: it is an ordinary policy of some users, whose input has been checked."""

from collections.abc import Sequence
from typing import Any

from dynucb.engine import Engine, Feedback, Requests, Rows, choose_many, give_feedback, learn
from dynucb.policies import engine_of
from dynucb.validation import Coded, FloatArray, Id


def own_draws(engine: Engine, shard: int) -> None:
    """All shards but the first get draws of their own."""
    if shard:
        engine.reseed(engine.random_state % 2**64 + (shard << 64))


class Serving:
    """Features come in the order of the policy's columns."""

    def __init__(self, policy: Any) -> None:
        self.policy = policy
        self._engine.columns = None  # The caller sees to their order, and warns of large features.
        self._engine.lift_limit()

    @property
    def _engine(self) -> Engine:
        return engine_of(self.policy)

    def ask(self, method: str, *arguments: Any) -> Any:
        """Call a method of the policy that needs nothing more."""
        return getattr(self.policy, method)(*arguments)

    def configure(self, settings: dict[str, Any]) -> None:
        self.policy.set_params(**settings)

    def choose(self, users: Coded, features: FloatArray, arms: Sequence[Id] | None) -> FloatArray:
        """The records for a block of features each, or for one catalog."""
        requests = Requests(features, features.ndim == 2, len(users.codes), users, arms)
        return choose_many(self._engine, requests)

    def learn(self, rows: Rows) -> None:
        learn(self._engine, rows, is_checked=True)

    def update(self, feedback: Feedback) -> None:
        give_feedback(self._engine, feedback)
