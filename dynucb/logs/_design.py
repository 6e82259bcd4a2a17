"""What a policy is shown: the context alone, or its product with each arm's description."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dynucb.logs._cells import option
from dynucb.logs._encoding import INTERCEPT, Category, Column, Encoding
from dynucb.logs._features import MAX_WIDTH
from dynucb.logs._items import Items
from dynucb.logs._log import Log
from dynucb.storage import Snapshot, require
from dynucb.validation import FloatArray, IntArray, as_distinct_ids

#: Products are added while there are no more features than this, for one model and for many.
MAX_SHARED, MAX_PER_USER = 256, 128
_MODEL_BYTES, _MOST_BYTES = 4e9, 16e9  # for all users' models together: the aim, and the limit


@dataclass(frozen=True, eq=False)
class Design:
    """A per-arm policy has no `items`. For any other, they have a row for each of `arms`."""

    context: Encoding
    arms: list[str]
    items: FloatArray | None = None
    item_labels: tuple[str, ...] = (INTERCEPT,)

    @cached_property
    def labels(self) -> list[str]:
        return [
            " * ".join(part for part in (item, context) if part != INTERCEPT) or INTERCEPT
            for item in self.item_labels
            for context in self.context.labels
        ]

    def shown(self, contexts: FloatArray, arms: IntArray) -> FloatArray:
        """The features of one arm in each context."""
        if self.items is None:
            return contexts
        return (self.items[arms, :, None] * contexts[:, None, :]).reshape(len(contexts), -1)

    def offer(self, context: FloatArray, arms: IntArray | slice) -> FloatArray:
        """The features of these arms in one context, as `select` takes them."""
        if self.items is None:
            return context
        return (self.items[arms, :, None] * context).reshape(-1, len(self.labels))

    def export(self, snapshot: Snapshot) -> None:
        snapshot.header |= {"context": self.context.export(), "arms": self.arms}
        if self.items is not None:
            snapshot.header["item_labels"], snapshot.arrays["items"] = self.item_labels, self.items

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        header = snapshot.header
        context = Encoding.restore(header["context"])
        arms = list(map(str, as_distinct_ids("arms", header["arms"])))
        require(arms, "there are no arms")
        if "item_labels" not in header:
            return cls(context, arms)
        labels = tuple(map(str, header["item_labels"]))
        return cls(context, arms, snapshot.get("items", "f", len(arms), len(labels)), labels)


def plan(log: Log, items: Items | None, per: str | None, name: str, notes: list[str]) -> Design:
    """The design for a policy that learns by `per`."""
    if per == "arm":
        if items:
            notes.append(f"{name} has a model for each arm, so it makes no use of the item table.")
        return Design(log.encoding, log.arms)
    items = items or one_hot(log, f"{name} has no model for each arm, so it")
    most = MAX_SHARED
    if per == "user":
        _check_memory(len(items.encoding.labels), log.n_regulars, name)
        most = min(MAX_PER_USER, int(math.sqrt(_MODEL_BYTES / 8 / (log.n_regulars or 1))))
    room, kept = most // len(items.encoding.labels) - 1, list[Column]()
    for column in log.encoding.columns:
        if len(column.labels) <= max(room, 0):
            kept.append(column)
            room -= len(column.labels)
    if unused := [column.name for column in log.encoding.columns if column not in kept]:
        notes.append(
            f"{name} does not use the columns {unused!r:.200}: paired with the arms, they would "
            f"make more than {most} features. Name the most telling columns first, or describe "
            "the arms by fewer item features."
        )
    return Design(Encoding(kept), items.arms, items.expand(), tuple(items.encoding.labels))


def _check_memory(width: int, n_users: int, name: str) -> None:
    """Columns can be left out to save memory, but what describes the arms cannot."""
    if width > MAX_PER_USER and (size := 8 * width**2 * n_users) > _MOST_BYTES:
        raise ValueError(
            f"{name} would need about {size / 1e9:,.0f} GB, for {n_users:,} users' models of "
            f"{width:,} features. Describe the arms by at most {MAX_PER_USER - 1} features, with "
            f"{option('items')}, or use linucb."
        )


def one_hot(log: Log, subject: str) -> Items:
    """Without an item table, all that describes an arm is which one it is."""
    if len(log.arms) >= MAX_WIDTH:
        raise ValueError(
            f"{subject} needs a feature for each of the {len(log.arms):,} arms, and the limit is "
            f"{MAX_WIDTH - 1:,}. Describe the arms in a table, and pass {option('items')}."
        )
    column = Category(log.roles.arm, tuple(log.arms))
    return Items(log.arms, Encoding([column]), {column.name: np.arange(len(log.arms), dtype=float)})
