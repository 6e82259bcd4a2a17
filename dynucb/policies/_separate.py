"""Policies whose models share nothing: one for all, one for each user, or one for each arm."""

from typing import Any, Self

from dynucb.engine import Model, RoundedFactors, State
from dynucb.policies._policy import Policy
from dynucb.storage import Snapshot
from dynucb.validation import Id, IdsLike, as_distinct_ids


class SeparateModel(Model):
    learns_apart = True

    def __init__(self, state: State, arms: IdsLike | None) -> None:
        super().__init__(state)
        self._rounded = RoundedFactors(state)
        if arms is not None:
            self.enrol(self.declare(arms))

    def declare(self, arms: IdsLike) -> list[Any]:
        if self.state.arms is None:
            raise ValueError('arms= needs per="arm". Other policies take their arms in select.')
        self.state.arms.declared = as_distinct_ids("arms", arms)
        return self.state.arms.declared

    def reserve(self, owners: int) -> None:
        super().reserve(owners)
        self._rounded.reserve(owners)

    def withdraw(self, name: Id, slot: int) -> None:
        self._rounded.clear()

    def rebuild(self) -> None:
        self._rounded.clear()

    def settings(self) -> dict[str, Any]:
        declared = None if self.state.arms is None else self.state.arms.declared
        return {"per": self.state.index.per, "arms": None if declared is None else list(declared)}


class Separate(Policy):
    _engine_model: SeparateModel

    @property
    def per(self) -> str | None:
        """Who has a model of their own: None, "user" or "arm"."""
        return self._engine.per

    @classmethod
    def _blank(cls, settings: dict[str, Any], snapshot: Snapshot) -> Self:
        declared = settings.pop("arms")
        self = cls(**settings)
        if declared is not None:
            self._engine_model.declare(declared)
        return self
