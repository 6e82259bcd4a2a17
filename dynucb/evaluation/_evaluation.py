"""What `evaluate` found."""

import json
import math
from dataclasses import dataclass
from typing import Any

from dynucb.evaluation._estimators import ESTIMATORS, Estimate
from dynucb.evaluation._specs import LOGGED
from dynucb.notices import html_table, tag
from dynucb.validation import one_of


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The result of `evaluate`. Every estimate is a reward per row, with its 95% interval.

    Attributes
    ----------
    rows : int
    logged : Estimate
        What the log's own policy earned.
    policies : dict
        For each policy, an `Estimate` under "ips", "snips", "dr" and "replay".
    effective_sample_size : dict
        For each policy, how many rows of its own the log is worth.
    warnings : list of str
        Why the log may be unable to answer, and anything notable in how it was read.

    Examples
    --------
    >>> import dynucb
    >>> log = {"ad": ["a", "b"] * 500, "click": [1, 1, 0, 1, 0, 0, 0, 0] * 125, "p": [0.5] * 1000}
    >>> found = dynucb.evaluate(log, {"b": {"b": 1}}, arm="ad", reward="click", propensity="p")
    >>> found.logged.value, found.policies["b"]["snips"].value, found.effective_sample_size
    (0.375, 0.5, {'b': 500.0})
    >>> found.difference("b").low > 0
    True
    """

    rows: int
    logged: Estimate
    policies: dict[str, dict[str, Estimate]]
    effective_sample_size: dict[str, float]
    warnings: list[str]
    _differences: dict[tuple[str, str], dict[str, Estimate]]  # each less every one before it

    def difference(self, policy: str, baseline: str = LOGGED, estimator: str = "dr") -> Estimate:
        """How much more `policy` would earn than `baseline`, paired row by row.

        Either may be "logged", the log's own policy.
        """
        names = [LOGGED, *self.policies]
        one_of("policy", policy, names)
        one_of("baseline", baseline, [name for name in names if name != policy])
        one_of("estimator", estimator, ESTIMATORS)
        if (policy, baseline) in self._differences:
            return self._differences[policy, baseline][estimator]
        value, low, high = self._differences[baseline, policy][estimator]
        return Estimate(-value, -high, -low)

    def to_json(self) -> str:
        """What ``dynucb evaluate --json`` prints. A value of NaN is null."""
        contents = {
            "rows": self.rows,
            "policies": {name: _fields(found) for name, found in self.policies.items()},
            **_fields({LOGGED: self.logged}),
            "differences": [
                {"policy": policy, "baseline": baseline} | _fields(found)
                for (policy, baseline), found in self._differences.items()
            ],
            "effective_sample_size": self.effective_sample_size,
            "warnings": self.warnings,
        }
        return json.dumps(contents, allow_nan=False, indent=2)

    def _rows(self) -> list[tuple[str, ...]]:
        rows: list[tuple[str, ...]] = [("policy", "estimator", "value", "low", "high")]
        for name, found in ({LOGGED: {"mean": self.logged}} | self.policies).items():
            rows += [(name, key, *(f"{x:.4g}" for x in numbers)) for key, numbers in found.items()]
        return rows

    def _gains(self) -> list[tuple[str, ...]]:
        rows: list[tuple[str, ...]] = [
            ("policy", "against logged", "difference", "low", "high", "effective rows")
        ]
        for name, size in self.effective_sample_size.items():
            gain = self.difference(name)
            rows.append((name, verdict_of(gain), *(f"{x:+.4g}" for x in gain), f"{size:,.0f}"))
        return rows

    def _repr_html_(self) -> str:
        header, *rows = self._rows()
        caption = f"Reward per row with its 95% interval, from {self.rows:,} rows"
        notes = [html_table("Warnings", [], [[tag("span", text)] for text in self.warnings])]
        names, *gains = self._gains()
        tables = (
            html_table(caption, header, rows, texts=2),
            html_table("Paired differences, doubly robust", names, gains, texts=2),
        )
        return tag("div", *tables, *notes * bool(self.warnings))

    def __repr__(self) -> str:
        return _aligned(self._rows())

    def __str__(self) -> str:
        return f"{self!r}\n\n{_aligned(self._gains())}"


def verdict_of(difference: Estimate) -> str:
    """Whether a policy earns more than another."""
    return "More" if difference.low > 0 else "Less" if difference.high < 0 else "Cannot tell"


def _aligned(rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _fields(estimates: dict[str, Estimate]) -> dict[str, Any]:
    return {
        key: {field: None if math.isnan(x) else x for field, x in estimate._asdict().items()}
        for key, estimate in estimates.items()
    }


def differences_of(evaluation: Evaluation) -> dict[tuple[str, str], dict[str, Estimate]]:
    """For each policy and each baseline before it, the difference by each estimator."""
    return evaluation._differences
