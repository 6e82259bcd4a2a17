"""When a benchmark has regressed.

A round measures both trees, one after the other, and is bad if the new one is worse by a factor.
Rounds go on until enough are good, or enough are bad. So a slow minute costs a few more rounds, and
only a slowdown that keeps coming back fails.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Verdict = Literal["ok", "worse", "broken", "new"]


class Rule(NamedTuple):
    factor: float
    good: int  # rounds to pass
    bad: int  # rounds to fail


RULES = {"seconds": Rule(1.25, 3, 7), "bytes": Rule(1.1, 1, 2), "regret": Rule(1.1, 1, 1)}


@dataclass
class Trial:
    """One benchmark's rounds. A value is None if the benchmark raised."""

    unit: str
    before: list[float | None] = field(default_factory=list)
    after: list[float | None] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict | None:
        """None while more rounds are needed."""
        if None in self.after:
            return "broken"
        if None in self.before:
            return "new"
        rule, rounds = RULES[self.unit], list(zip(self.before, self.after, strict=True))
        bad = sum(after > rule.factor * before for before, after in rounds)
        return "worse" if bad >= rule.bad else "ok" if len(rounds) - bad >= rule.good else None
