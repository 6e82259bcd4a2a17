"""Which columns of a Parquet log a policy learns from."""

from typing import Any, NamedTuple

from dynucb.engine import Engine
from dynucb.logs import column_names, folded


class Layout(NamedTuple):
    """Which columns to read, and how many features they must come to."""

    features: tuple[str, ...]
    reward: str
    weight: str | None
    owner: str | None
    n_features: int
    item: str | None = None  # for a policy that learns by user, and also has items


def layout_for(
    engine: Engine, features: Any, reward: str, owners: dict[str, str | None], weight: str | None
) -> Layout:
    owner, names = owners.get(engine.per or ""), column_names("features", features)
    if engine.per and owner is None:
        engine.refuse_missing(engine.per, f"{engine.per}=, the column of ids")
    item = owners["arm"] if engine.reads_arms and engine.per == "user" else None
    if engine.reads_arms and owners["arm"] is None:
        engine.refuse_missing("arm", "arm=, the column of ids")
    if not names:
        raise ValueError("features must name at least one column")
    taken = dict.fromkeys(map(folded, names), "a feature")
    for role, name in ("reward", reward), ("weight", weight), (engine.per, owner), ("arm", item):
        if name is None and role != "reward":
            continue
        if not isinstance(name, str) or not name.strip():
            raise TypeError(f"{role} must be the name of a column, but it is {name!r:.80}")
        if folded(name) in taken:
            raise ValueError(f"column {name!r} cannot be both {taken[folded(name)]} and the {role}")
        taken[folded(name)] = f"the {role}"
    return Layout(names, reward, weight, owner, engine.dim, item)
