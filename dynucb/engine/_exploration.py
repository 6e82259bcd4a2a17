"""An explorer's state within one policy."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from dynucb.engine._memory import address_of, link
from dynucb.kernels.explore import gradient, state
from dynucb.kernels.state.random import Random
from dynucb.storage import Snapshot, require
from dynucb.validation import FloatArray

Kind = Literal["fixed", "decreasing", "gradient", "thompson", "square", "python"]


class Rule(NamedTuple):
    """How scores turn into choices. As it stands, the best is chosen."""

    kind: Kind = "fixed"
    epsilons: Sequence[float] = (0.0,)
    settings: Mapping[str, float] = {}  # fields of the kernels' `Explorer`
    #: For the kind "python": from a row of means, one of widths and one of scores, to chances.
    chances: Callable[[FloatArray], FloatArray] | None = None
    explorer: Any = None  # what the user passed as `explore=`


class Exploration:
    """The kernels' form of a rule, with what exponentiated gradient has learned."""

    def __init__(self, rule: Rule) -> None:
        self.rule, self.learns, count = rule, rule.kind == "gradient", len(rule.epsilons)
        self.struct = state.Explorer(
            getattr(state, rule.kind.upper()), count=count, **rule.settings
        )
        names = "epsilons", "chances", "log_weights", "weights", "beliefs"
        rows = dict(zip(names, np.zeros((len(names), count)), strict=True))
        link(self.struct, estimating=Random(), **rows)
        self.chances, self._log_weights = rows["chances"], rows["log_weights"]
        rows["epsilons"][:], self.chances[:] = rule.epsilons, 1.0
        self._refresh()

    def _refresh(self) -> None:
        if self.learns:
            gradient.refresh(address_of(self.struct))

    def export(self, snapshot: Snapshot) -> None:
        snapshot.arrays["log_weights"] = self._log_weights.copy()

    def restore(self, snapshot: Snapshot) -> None:
        self._log_weights[:] = snapshot.get("log_weights", "f", len(self.chances))
        require(self._log_weights.max() >= 0, "the explorer's weights are all below 1")
        self._refresh()
