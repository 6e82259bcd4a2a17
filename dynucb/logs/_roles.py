"""Which column of a log plays which part, and where the rewards are."""

import dataclasses
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dynucb.logs._table import Table
from dynucb.logs._text import option
from dynucb.validation import real_number

_OUTCOMES = "arm", "reward", "propensity"
_PARTS = *_OUTCOMES, "user", "time", "position", "available", "id"


@dataclass(frozen=True)
class Roles:
    """The keywords of `fit` and `evaluate` that have these names."""

    arm: Any
    reward: Any
    propensity: str | None = None
    user: str | None = None
    time: str | None = None
    position: str | None = None
    features: Any = ()
    categorical: Any = ()
    available: str | None = None
    rewards: Any = None
    id: str | None = None
    window: Any = None
    missing_reward: float | None = None

    def checked(self) -> "Roles":
        is_joined = self.rewards is not None
        if self.arm is None:
            raise TypeError(
                "arm must be the name of a column. A log of Vowpal Wabbit needs none, if its name "
                f"ends in .vw or .dsjson, or with {option('format')}."
            )
        for role in _PARTS:
            name = getattr(self, role)
            if name is not None or (role == "reward" and not is_joined):
                _check_name(role, name)
        if is_joined != (self.id is not None):
            raise ValueError(f"a second log needs both {option('rewards')} and {option('id')}")
        if self.window is not None and not (is_joined and self.time):
            raise ValueError(f"a window needs both {option('rewards')} and {option('time')}")
        tidy: dict[str, Any] = {
            key: column_names(key, getattr(self, key)) for key in ("features", "categorical")
        }
        if self.window is not None:
            seconds = getattr(self.window, "total_seconds", lambda: self.window)()
            tidy["window"] = real_number("window", seconds, 0)
        if self.missing_reward is not None:
            tidy["missing_reward"] = real_number("missing_reward", self.missing_reward)
        return dataclasses.replace(self, **tidy)

    @property
    def parts(self) -> dict[str, str]:
        """The first log's column for each part."""
        joined = "reward" if self.rewards is not None else None
        return {role: name for role in _PARTS if role != joined and (name := getattr(self, role))}

    def features_in(self, table: Table) -> list[str]:
        """A nested key stands for all that it holds. None may let a policy see the outcome."""
        taken: dict[str | None, str] = {}
        for role, name in self.parts.items():
            label = table.labels.get(name, name)
            if role in (*_OUTCOMES, "user") and taken.setdefault(label, role) != role:
                raise ValueError(
                    f"column {name!r} cannot be both the {taken[label]} and the {role}"
                )
        features = list(dict.fromkeys(key for name in self.features for key in table.under(name)))
        for name in features:
            if (part := taken.get(table.labels[name])) in _OUTCOMES:
                raise ValueError(
                    f"column {name!r} is the {part}, so it cannot be a feature. "
                    "Features are what was known before the arm was chosen."
                )
        return features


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
