"""`Bandit` and `Recommender` on a log. They take its columns as they are, and keep no encoding."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dynucb.logs._items import Items
from dynucb.logs._log import Log
from dynucb.logs._rows import Rows
from dynucb.logs._text import PLAIN_INT, text_of
from dynucb.policies import Bandit, Recommender, arms_of, restarted
from dynucb.validation import Id, Lookup

RawPolicy: TypeAlias = Bandit | Recommender


class RawDesign:
    """The ids under which a policy meets the log's arms and users. Those that it has come first."""

    def __init__(self, policy: RawPolicy, name: str, log: Log, items: Items | None) -> None:
        is_bandit, roles = isinstance(policy, Bandit), log.roles
        if items and is_bandit and not log.actions:
            log.notes.append(
                f"{name} has a model for each arm, so it makes no use of the item table."
            )
        self._items, self._has_positions = None if is_bandit else items, bool(roles.position)
        self._ledger = None if self._items else log.ledger
        arms = self._items.arms if self._items else log.arms
        are_ints = log.has_int_ids(roles.arm) and all(re.fullmatch(PLAIN_INT, a) for a in arms)
        own = {text_of(arm): arm for arm in arms_of(policy)}
        self.arms: list[Id] = [own.get(arm, int(arm) if are_ints else arm) for arm in arms]
        self._int_users = bool(roles.user and not is_bandit and log.has_int_ids(roles.user))
        #: For a policy that has learned elsewhere, its own ids for the log's.
        self.known_users: Mapping[str, Id] = {}
        log.notes += [note for note in log.schemaless_notes() if note not in log.notes]

    def start(self, template: RawPolicy, seed: int | None) -> RawPolicy:
        """A new policy with the template's settings, and with its arms or items too."""
        seed = seed if template.seed is None else template.seed
        if isinstance(template, Bandit):
            arms = list(dict.fromkeys([*template.arms, *self.arms]))
            return restarted(template, seed=seed, arms=arms)
        policy = restarted(template, seed=seed)
        if self._ledger and not policy.items:
            self._ledger.copy_catalog(policy)
        policy.add_items(self.arms, self._items.values(raw=True) if self._items else None)
        return policy

    def users(self, rows: Rows) -> list[Id | None]:
        known, convert = self.known_users, int if self._int_users else str
        return [user and known.get(user, convert(user)) for user in rows.users.tolist()]

    def learn(self, policy: RawPolicy, rows: Rows, weights: Any = None) -> None:
        arms, contexts = Lookup(self.arms, rows.arms), rows.values or None
        if isinstance(policy, Bandit):
            policy.learn(contexts, rows.rewards, arms=arms, weights=weights)
        else:
            users, slots = self.users(rows), rows.slots if self._has_positions else None
            policy.learn(
                users, arms, rows.rewards, contexts=contexts, positions=slots, weights=weights
            )


def records_of(values: Mapping[str, NDArray[Any]], size: int) -> list[dict[str, Any]]:
    """A dict for each row."""
    rows = zip(*map(np.ndarray.tolist, values.values()), strict=True) if values else [()] * size
    return [dict(zip(values, row, strict=True)) for row in rows]
