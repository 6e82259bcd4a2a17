"""Which column of a log plays which part."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dynucb.logs._table import Table


@dataclass(frozen=True)
class Roles:
    arm: str
    reward: str
    propensity: str | None = None
    user: str | None = None
    time: str | None = None
    position: str | None = None
    features: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for role in "arm", "reward", "propensity", "user", "time", "position":
            name = getattr(self, role)
            if name is not None or role in ("arm", "reward"):
                _check_name(role, name)

    @property
    def names(self) -> list[str]:
        """Every column that is read, the arm first."""
        parts = self.arm, self.reward, self.propensity, self.user, self.time, self.position
        return [name for name in dict.fromkeys(parts + self.features) if name is not None]

    def check(self, table: Table) -> None:
        """Refuse a column that is missing, or that would let a policy see the outcome."""
        at = {name: table.position(name) for name in self.names}
        outcome = {"arm": self.arm, "reward": self.reward, "propensity": self.propensity}
        taken: dict[int, str] = {}
        for role, name in (outcome | {"user": self.user}).items():
            if name is not None and taken.setdefault(at[name], role) != role:
                raise ValueError(
                    f"column {name!r} cannot be both the {taken[at[name]]} and the {role}"
                )
        for name in self.features:
            if taken.get(at[name]) in outcome:
                raise ValueError(
                    f"column {name!r} is the {taken[at[name]]}, so it cannot be a feature. "
                    "Features are what was known before the arm was chosen."
                )


def column_names(role: str, names: str | Iterable[str] | None) -> tuple[str, ...]:
    """One name or several."""
    if names is not None and not isinstance(names, Iterable):
        raise TypeError(f"{role} must be a list of column names, but it is {names!r:.80}")
    listed = (names,) if isinstance(names, str) else () if names is None else tuple(names)
    for name in listed:
        _check_name(f"each of {role}", name)
    if len(set(listed)) < len(listed):
        raise ValueError(f"{role} has {Counter(listed).most_common(1)[0][0]!r} more than once")
    return listed


def _check_name(role: str, name: Any) -> None:
    if not isinstance(name, str):
        raise TypeError(f"{role} must be the name of a column, but it is {name!r:.80}")
    if not name.strip():
        raise ValueError(f"{role} must be the name of a column, but it is empty")
