"""The arguments `floors` and `caps`."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from dynucb.engine import Rule
from dynucb.validation import Id, as_id, real_number, shown

#: The floor and the cap of each arm that has either.
Bounds: TypeAlias = dict[Id, tuple[float, float]]


def read_bounds(floors: Any, caps: Any, rule: Rule, is_known: Callable[[Id], bool]) -> Bounds:
    lows, highs = _shares("floors", floors), _shares("caps", caps)
    bounds = {arm: (lows.get(arm, 0.0), highs.get(arm, 1.0)) for arm in lows | highs}
    if (total := sum(lows.values())) > 1 + 1e-9:
        raise ValueError(f"the floors add up to {total:g}, but all chances add up to 1")
    for arm, (floor, cap) in bounds.items():
        if floor > cap:
            raise ValueError(f"the floor of {arm!r} is {floor:g}, which is above its cap, {cap:g}")
        if not is_known(arm):
            raise ValueError(
                f"{arm!r} has a floor or a cap, but is not one of the arms. For an arm that comes "
                "later, use add_arm(arm, floor=..., cap=...)."
            )
    if bounds and rule.kind == "gradient":
        raise ValueError(
            "floors and caps cannot be used with ExponentiatedGradient, which would learn from "
            "choices that it did not make. Use another explorer."
        )
    return {arm: pair for arm, pair in bounds.items() if pair != (0.0, 1.0)}


def as_settings(bounds: Bounds) -> dict[str, dict[Id, float] | None]:
    floors = {arm: floor for arm, (floor, _) in bounds.items() if floor > 0}
    caps = {arm: cap for arm, (_, cap) in bounds.items() if cap < 1}
    return {"floors": floors or None, "caps": caps or None}


def _shares(name: str, shares: Any) -> dict[Id, float]:
    if not (shares is None or isinstance(shares, Mapping)):
        raise TypeError(f"{name} must be a dict from arms to shares, but it is {shown(shares):.80}")
    return {
        as_id(f"an arm of {name}", arm): real_number(f"{name}[{arm!r}]", share, 0, 1)
        for arm, share in (shares or {}).items()
    }
