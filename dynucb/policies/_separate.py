"""Policies whose models share nothing: one for all, one for each user, or one for each arm."""

from typing import Any, Self

from dynucb.policies._policy import Policy
from dynucb.storage._archive import Snapshot, require
from dynucb.validation._ids import IdsLike, as_distinct_ids

PER = None, "user", "arm"


class Separate(Policy):
    _learns_apart = True

    @property
    def per(self) -> str | None:
        """Who has a model of their own: None, "user" or "arm"."""
        return self._per

    def _declare(self, arms: IdsLike | None) -> None:
        if arms is not None:
            if self._per != "arm":
                raise ValueError('arms= needs per="arm". Other policies take their arms in select.')
            self._lineup.declared = as_distinct_ids("arms", arms)
            self._enrol(self._lineup.declared)

    def _settings(self) -> dict[str, Any]:
        declared = self._lineup.declared
        own = {"per": self._per, "arms": None if declared is None else list(declared)}
        return super()._settings() | own

    @classmethod
    def _blank(cls, settings: dict[str, Any], snapshot: Snapshot) -> Self:
        declared = settings.pop("arms")
        self = cls(**settings)
        if declared is not None:
            require(self._per == "arm", "a policy that is not per arm has arms")
            self._lineup.declared = as_distinct_ids("arms", declared)
        return self
