"""A ledger's folder as a log. It says itself which column plays which part."""

import dataclasses
import itertools
import math
import time
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

from dynucb.journal import Entry, count_usable, current_policy, entries, reading
from dynucb.logs._batches import MAX_ARMS, Request
from dynucb.logs._contexts import ContextColumns, writable
from dynucb.logs._roles import Roles
from dynucb.logs._text import text_of
from dynucb.policies import Bandit, Recommender, arms_of, restarted, restore, take_state
from dynucb.storage import Snapshot
from dynucb.validation import Id

_ROLES = {role: f"_{role}" for role in ("arm", "reward", "propensity", "user", "position")}
_ROLES["available"] = "_arms"
_SAMPLE = 2000  # contexts


class LedgerLog:
    """A row for each slot or, to judge a policy, for each first slot.

    A later slot's propensity holds only given the slots before it. And a fit needs no propensities,
    since the log has all that the logger knew.
    """

    COLUMNS = tuple(_ROLES.values())

    def __init__(self, source: Any, to_judge: bool) -> None:
        self._folders = source if isinstance(source, list | tuple) else [source]
        self._to_judge, self._notes = to_judge, dict[str, None]()
        self._unused = {"user", "position", "available"} | (
            {"propensity"} if not to_judge else set()
        )
        with reading(self._folders[0]) as database:
            sample = itertools.islice(entries(database, time.time()), _SAMPLE)
            self._columns = ContextColumns(entry.context for _, entry in sample)
        self._unlisted = set[int]()  # the sizes of such offers
        self._features: dict[Id, list[float]] = {}

    def roles(self, given: Roles) -> Roles:
        named: Any = {role: getattr(given, role) or column for role, column in _ROLES.items()}
        return dataclasses.replace(given, **named)

    def records(self) -> Iterator[dict[str, Any]]:
        count, now = 0, time.time()
        for folder in self._folders:
            with reading(folder) as database:
                last, warning = count_usable(database, now)
                self._notes |= dict.fromkeys([warning] if warning else [])
                for number, entry in entries(database, now):
                    if number > last:
                        break
                    for record in () if entry.is_pending else self._records_of(entry):
                        count += 1
                        yield record
        if not count:
            raise ValueError(f"no decision in {folder} has had its reward or timed out yet")

    def _records_of(self, entry: Entry) -> Iterator[dict[str, Any]]:
        context, offer, user = self._columns.row(entry.context), entry.offer, entry.user
        if user is not None:
            user = writable(user) if isinstance(user, str) else user
            self._unused.discard("user")
        if offer is not None:
            self._unused.discard("available")
        elif self._to_judge:
            self._unlisted.add(entry.n_offered)
        if self._to_judge and len(entry.arms) > 1:
            self._note("Slates are judged by their first slot.")
        for slot, arm in enumerate(entry.arms[: 1 if self._to_judge else None]):
            if slot:
                self._unused.discard("position")
            if math.isnan(chance := entry.propensity(slot)):
                self._unused.add("propensity")
            values = arm, entry.earned(slot), chance, user, slot, offer
            yield context | dict(zip(self.COLUMNS, values, strict=True))
        if offer and (table := entry.features) is not None:
            for arm, row in zip(offer, table.tolist(), strict=True):
                if self._features.setdefault(arm, row) != row:
                    self._features[arm] = row
                    self._note("Arms' features varied between decisions. The latest stand for all.")

    @cached_property
    def unlisted_arms(self) -> list[str]:
        """Where an offer was too long to list, it is taken to be all that the policy has."""
        if not self._unlisted:
            return []
        arms = arms_of(self._policy)
        if len(arms) > MAX_ARMS:
            raise ValueError(
                f"policies are judged among {MAX_ARMS:,} arms at most, and the ledger's has "
                f"{len(arms):,}. For its gain over a uniform choice, run dynucb report."
            )
        return list(map(text_of, arms))

    def _note(self, text: str) -> None:
        self._notes[text] = None

    def finish(self, roles: Roles, request: Request) -> Roles:
        """Once all is read: hand over the notes and the arms' features, and drop unused parts."""
        if self._unlisted - {len(self.unlisted_arms)}:
            self._note("Some offers were too long to list, so all known arms count as on offer.")
        request.notes += [*self._notes, *self._columns.notes()]
        request.actions |= {text_of(arm): {"features": x} for arm, x in self._features.items()}
        unused: Any = {r: None for r in self._unused if getattr(roles, r) == _ROLES[r]}
        texts = [name for name in self._columns.categorical if name in roles.features]
        return dataclasses.replace(roles, categorical=(*roles.categorical, *texts), **unused)

    @cached_property
    def _policy(self) -> Any:
        with reading(self._folders[-1]) as database:
            return current_policy(database, _without_encoding)

    def copy_catalog(self, new: Recommender) -> None:
        """Give a new recommender the items and the friends of the ledger's, if that is one."""
        if isinstance(self._policy, Recommender):
            take_state(restarted(self._policy, **new.get_params()), new)

    def drop_removed(self, fitted: Bandit | Recommender, kept: Collection[Id]) -> None:
        """Arms that the ledger's policy no longer has must not come back."""
        served = self._policy
        if isinstance(fitted, Bandit) and isinstance(served, Bandit):
            for arm in set(fitted.arms).difference(served.arms, kept):
                fitted.remove_arm(arm)
        elif isinstance(fitted, Recommender) and isinstance(served, Recommender):
            known = {*served.items, *kept}
            fitted.remove_items([item for item in fitted.items if item not in known])


def _without_encoding(snapshot: Snapshot, source: str) -> Any:
    inner = snapshot.header.get("inner")
    return inner and restore(Snapshot(inner, snapshot.arrays), source)
