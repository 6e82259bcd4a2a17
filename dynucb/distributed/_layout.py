"""Which columns of a Parquet log a policy learns from."""

from typing import Any, NamedTuple

from dynucb.logs._roles import column_names
from dynucb.logs._table import folded
from dynucb.policies._policy import Policy


class Layout(NamedTuple):
    """Which columns to read, and how many features they must come to."""

    features: tuple[str, ...]
    reward: str
    weight: str | None
    owner: str | None
    n_features: int


def layout_for(
    policy: Policy, features: Any, reward: str, owners: dict[str, str | None], weight: str | None
) -> Layout:
    owner, names = owners.get(policy._per or ""), column_names("features", features)
    if policy._per and owner is None:
        policy._refuse_missing(f"{policy._per}=, the column of ids")
    if not names:
        raise ValueError("features must name at least one column")
    taken = dict.fromkeys(map(folded, names), "a feature")
    for role, name in ("reward", reward), ("weight", weight), (policy._per, owner):
        if name is None and role != "reward":
            continue
        if not isinstance(name, str) or not name.strip():
            raise TypeError(f"{role} must be the name of a column, but it is {name!r:.80}")
        if folded(name) in taken:
            raise ValueError(f"column {name!r} cannot be both {taken[folded(name)]} and the {role}")
        taken[folded(name)] = f"the {role}"
    return Layout(names, reward, weight, owner, policy.n_features)
