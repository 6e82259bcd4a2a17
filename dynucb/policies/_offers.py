"""Which arms a policy has, and which items a recommender chose among."""

from collections.abc import Set
from typing import Any

import numpy as np

from dynucb.engine import has_bits
from dynucb.policies._recommender import Recommender
from dynucb.policies._slates import allowed_by
from dynucb.validation import Id, as_ids


def arms_of(policy: Any) -> list[Id]:
    """A recommender's are its items."""
    arms: list[Id] = policy.items if isinstance(policy, Recommender) else policy.arms
    return arms


def offered_items(
    recommender: Recommender, most: int, among: Any, exclude: Any, where: Any
) -> list[Id] | int:
    """The eligible ids, or their number if that passes `most`. `recommend` has checked the rest."""
    with recommender._lock:
        model = recommender._engine_model
        if among is exclude is where is None and len(model.items) > most:
            return len(model.items)
        items, left_out = model.items, set(_ids("exclude", exclude))
        mask = allowed_by(model, where)
        if among is not None:
            ids = list(dict.fromkeys(_ids("among", among)))
            if mask is not None:
                ids = [ids[i] for i in np.flatnonzero(has_bits(mask, items.find_all(ids))).tolist()]
        else:
            count = (
                len(items) if mask is None else int(np.bitwise_count(mask.view(np.uint64)).sum())
            )
            if count - len(left_out) > most:
                slots = (slots := items.find_all(list(left_out)))[slots >= 0]
                return count - int(len(slots) if mask is None else has_bits(mask, slots).sum())
            if mask is None:
                ids = items.entries()[0]
            else:
                slots = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little"))
                ids = [items.names[slot] for slot in slots.tolist()]
        ids = [item for item in ids if item not in left_out] if left_out else ids
        return ids if len(ids) <= most else len(ids)


def _ids(name: str, ids: Any) -> list[Id]:
    return [] if ids is None else as_ids(name, list(ids) if isinstance(ids, Set) else ids)
