"""What a saved policy holds: its settings, and the weights of its clusters, arms or users."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from dynucb import CLUB, AutoUCB, DynUCB, EncodedPolicy, Policy
from dynucb.engine import ANONYMOUS, count_rows
from dynucb.logs import RawPolicy
from dynucb.policies import arms_of, engine_of
from dynucb.validation import FloatArray, Id

MOST_GROUPS = 20
_SAMPLE = 200  # members of a group, whose mean weights stand for all


class Group(NamedTuple):
    name: str
    members: int
    rows: int
    weights: FloatArray


class Summary(NamedTuple):
    facts: dict[str, Any]
    features: list[str]
    noun: str  # what a group is: "cluster", "arm", "user" or "model"
    n_groups: int
    groups: list[Group]  # the largest

    def departures(self) -> FloatArray:
        """Each group's weights less the mean of all groups' weights. A lone group's stand whole."""
        shape = len(self.groups), len(self.features)
        weights = np.reshape([group.weights for group in self.groups], shape)
        return weights - weights.mean(axis=0) if len(weights) > 1 else weights


def summarise(saved: Policy | EncodedPolicy | RawPolicy) -> Summary:
    if isinstance(saved, RawPolicy):
        return _summarise_raw(saved)
    policy = saved.policy if isinstance(saved, EncodedPolicy) else saved
    features = list(saved.feature_names or (f"feature {j}" for j in range(policy.n_features)))
    rows_of = count_rows(engine_of(policy))

    noun, members = engine_of(policy).per or "model", defaultdict[Any, list[Id]](list)
    if isinstance(policy, DynUCB | CLUB | AutoUCB):
        noun = "cluster"
    for owner in rows_of:
        members[_group_of(policy, owner)].append(owner)
    sizes = {name: (len(own), sum(rows_of[o] for o in own)) for name, own in members.items()}
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:MOST_GROUPS]
    groups = [Group(str(name), *sizes[name], _weights(policy, members[name])) for name in largest]
    return Summary(_facts(saved, policy, len(rows_of)), features, noun, len(members), groups)


def _summarise_raw(policy: RawPolicy) -> Summary:
    """It knows its features only by their hashes, so there are no weights to name."""
    engine = engine_of(policy)
    rows_of = {owner: n for owner, n in count_rows(engine).items() if owner != ANONYMOUS}
    largest = sorted(rows_of, key=rows_of.__getitem__, reverse=True)[:MOST_GROUPS]
    groups = [Group(str(owner), 1, rows_of[owner], np.zeros(0)) for owner in largest]
    return Summary(_facts(policy, policy, len(rows_of)), [], str(engine.per), len(rows_of), groups)


def _group_of(policy: Policy, owner: Id) -> Id:
    if isinstance(policy, DynUCB | CLUB):
        return policy.cluster_of(owner)
    if isinstance(policy, AutoUCB):
        return int(policy.membership(owner).argmax())
    return owner if engine_of(policy).per else "all"


def _weights(policy: Policy, owners: list[Id]) -> FloatArray:
    sample = owners[:: -(-len(owners) // _SAMPLE)]
    return np.asarray(np.mean([policy.weights(user=owner, arm=owner) for owner in sample], axis=0))


def _facts(saved: Any, policy: Policy | RawPolicy, n_owners: int) -> dict[str, Any]:
    bulky = "arms", "users", "initial_clusters", "friends"
    settings = {
        name: value if isinstance(value, int | float | str | None) else f"{value!r:.200}"
        for name, value in policy.get_params().items()
        if name not in bulky
    }
    return {
        "policy": type(policy).__name__,
        "settings": settings,
        "rows": policy.n_updates,
        "users": n_owners if engine_of(policy).per == "user" else None,
        "arms": len(arms_of(saved)) or None,
        "columns": saved.columns if isinstance(saved, EncodedPolicy) else None,
    }
