"""Let a `Recommender` play a table of rounds, call by call."""

from collections.abc import Callable

import numpy as np

from dynucb.policies import Recommender
from dynucb.simulation._rounds import Rounds
from dynucb.validation import FloatArray, Id, IntArray, Lookup


def play_slates(
    policy: Recommender, rounds: Rounds, k: int, report: Callable[[int], None]
) -> tuple[IntArray, IntArray, FloatArray, FloatArray, list[Id] | None]:
    """The chosen columns, their items, rewards and propensities, and the columns' ids if any."""
    table, offered = rounds._table(), rounds.candidates
    if offered is None:
        raise ValueError(
            "a Recommender needs to know its items from round to round, so the rounds need an "
            "item table and candidates="
        )
    _add_items(policy, rounds)
    picks, propensities = np.empty((len(rounds), k), np.int64), np.empty((len(rounds), k))
    users = [None] * len(rounds) if table.users is None else list(Lookup(*table.users))
    for t, user in enumerate(users):
        slate = policy.recommend(user, k, among=offered[t].tolist())
        picks[t], known = slate.indices, slate.propensities
        propensities[t] = np.nan if known is None else known
        policy.update(slate, table.rewards[t, picks[t]])
        report(t + 1)
    items = np.take_along_axis(offered, picks, 1)
    rewards = np.take_along_axis(table.rewards, picks, 1)
    return picks, items, rewards, propensities, None


def _add_items(policy: Recommender, rounds: Rounds) -> None:
    """Those that it has keep their descriptions."""
    known = set(policy.items)
    lacking = [row for row in range(len(rounds.features)) if row not in known]
    if known and len(lacking) == len(rounds.features):
        raise ValueError(
            f"the rounds name items by their rows in the item table, 0 to {len(lacking) - 1}, but "
            f"this Recommender's ids are such as {policy.items[0]!r}. Add the items under their "
            "row numbers, or add none."
        )
    if lacking:
        table, names = rounds.features[lacking], rounds._columns
        if rounds._not_numbers:
            policy.add_items(lacking, table.tolist())
        else:
            policy.add_items(lacking, dict(zip(names, table.T, strict=True)) if names else table)
