"""What a policy is shown: the context alone, or its product with each arm's description."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dynucb.logs._encoding import INTERCEPT, MAX_WIDTH, Category, Column, Encoding, Number
from dynucb.logs._items import Items
from dynucb.logs._log import Log
from dynucb.logs._text import option
from dynucb.storage import Snapshot, require
from dynucb.validation import FloatArray, IntArray, as_distinct_ids, whole_number

#: Products are added while there are no more features than this, for one model and for many.
MAX_SHARED, MAX_PER_USER = 256, 128
_FEWEST_CROSSED = 3  # axes of an item table. With fewer, columns of the context are left out.
_MODEL_BYTES, _MOST_BYTES = 4e9, 16e9  # for all users' models together: the aim, and the limit


@dataclass(frozen=True, eq=False)
class Design:
    """A per-arm policy has no `items`. For any other, they have a row for each of `arms`.

    The last `n_plain` of their columns are not multiplied by the context.
    """

    context: Encoding
    arms: list[str]
    items: FloatArray | None = None
    item_labels: tuple[str, ...] = (INTERCEPT,)
    n_plain: int = 0

    @cached_property
    def labels(self) -> list[str]:
        crossed = len(self.item_labels) - self.n_plain
        return [
            " * ".join(part for part in (item, context) if part != INTERCEPT) or INTERCEPT
            for j, item in enumerate(self.item_labels)
            for context in (self.context.labels if j < crossed else [INTERCEPT])
        ]

    def shown(self, contexts: FloatArray, arms: IntArray | slice) -> FloatArray:
        """The features of one arm in each context, or of all these arms in a single one."""
        if self.items is None:
            return contexts
        items, crossed = self.items[arms], len(self.item_labels) - self.n_plain
        products = (items[:, :crossed, None] * contexts[..., None, :]).reshape(len(items), -1)
        return np.hstack([products, items[:, crossed:]]) if self.n_plain else products

    def export(self, snapshot: Snapshot) -> None:
        snapshot.header |= {"context": self.context.export(), "arms": self.arms}
        if self.items is not None:
            snapshot.header["item_labels"], snapshot.arrays["items"] = self.item_labels, self.items
            snapshot.header |= {"n_plain": self.n_plain} if self.n_plain else {}
        if self.n_plain or {type(column) for column in self.context.columns} - {Number, Category}:
            snapshot.header["version"] = max(snapshot.header["version"], 2)

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        header = snapshot.header
        context = Encoding.restore(header["context"])
        arms = list(map(str, as_distinct_ids("arms", header["arms"])))
        require(arms, "there are no arms")
        if "item_labels" not in header:
            return cls(context, arms)
        labels = tuple(map(str, header["item_labels"]))
        n_plain = whole_number("n_plain", header.get("n_plain", 0), 0, len(labels) - 1)
        items = snapshot.get("items", "f", len(arms), len(labels))
        return cls(context, arms, items, labels, n_plain)


def plan(
    log: Log, items: Items | None, per: str | None, name: str, context: Encoding | None = None
) -> Design:
    """The design for a policy that learns by `per`, from the log's own encoding or another."""
    notes = log.notes
    context = context or _within_limit(*log.encoded, log.name, notes)
    if per == "arm":
        if items and not log.actions:
            notes.append(f"{name} has a model for each arm, so it makes no use of the item table.")
        return Design(context, log.arms)
    labels, described = describe_arms(log, items, f"{name} has no model for each arm, so it")
    arms, most = items.arms if items else log.arms, MAX_SHARED
    notes += [note for note in (items.notes if items else ()) if note not in notes]
    if per == "user":
        _check_memory(len(labels), log.n_regulars, name)
        most = min(MAX_PER_USER, int(math.sqrt(_MODEL_BYTES / 8 / (log.n_regulars or 1))))
    crossed = (most - len(labels)) // max(1, len(context.labels) - 1)
    if items and _FEWEST_CROSSED <= crossed < len(labels):
        # Turned to its principal axes, the first few columns of the table say most of the arms.
        centred = described[:, 1:] - described[:, 1:].mean(axis=0)
        turned = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
        labels = (INTERCEPT, *(f"item axis {j}" for j in range(1, len(labels))))
        return Design(context, arms, np.c_[described[:, 0], turned], labels, len(labels) - crossed)
    room, kept = most // len(labels) - 1, list[Column]()
    for column in context.columns:
        if len(column.labels) <= max(room, 0):
            kept.append(column)
            room -= len(column.labels)
    if unused := [column.name for column in context.columns if column not in kept]:
        notes.append(
            f"{name} does not use the columns {unused!r:.200}: paired with the arms, they would "
            f"make more than {most} features. Name the most telling columns first, or use "
            "bandit or recommender, which take them all."
        )
    return Design(Encoding(kept), arms, described, labels)


def _within_limit(encoding: Encoding, lost: list[str], source: str, notes: list[str]) -> Encoding:
    if len(encoding.labels) > MAX_WIDTH:
        raise ValueError(
            f"the columns of {source} make {len(encoding.labels):,} features, and the limit is "
            f"{MAX_WIDTH:,}. Name fewer columns, or use bandit or recommender."
        )
    notes += [note for note in lost if note not in notes]
    return encoding


def _check_memory(width: int, n_users: int, name: str) -> None:
    """Columns can be left out to save memory, but what describes the arms cannot."""
    if width > MAX_PER_USER and (size := 8 * width**2 * n_users) > _MOST_BYTES:
        raise ValueError(
            f"{name} would need about {size / 1e9:,.0f} GB, for {n_users:,} users' models of "
            f"{width:,} features. Describe the arms by at most {MAX_PER_USER - 1} features, with "
            f"{option('items')}, or use linucb."
        )


def describe_arms(
    log: Log, items: Items | None, subject: str
) -> tuple[tuple[str, ...], FloatArray]:
    """Labels, and a row for each arm. Without an item table, it only tells which arm it is."""
    if items:
        return tuple(_within_limit(items.encoding, [], items.name, []).labels), items.expand()
    if (count := len(log.arms)) >= MAX_WIDTH:
        raise ValueError(
            f"{subject} needs a feature for each of the {count:,} arms, and the limit is "
            f"{MAX_WIDTH - 1:,}. Describe the arms in a table, and pass {option('items')}."
        )
    labels = INTERCEPT, *(f"{log.roles.arm}={arm}" for arm in log.arms)
    return labels, np.c_[np.ones(count), np.eye(count)]
