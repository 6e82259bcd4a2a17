"""From a host's contexts and actions to the table of features that a policy takes."""

import contextlib
import numbers
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dynucb._arrays import FloatArray, as_floats
from dynucb._checks import real_number
from dynucb._ids import Id
from dynucb.compat._logs import is_in_range

Entries: TypeAlias = dict[Hashable, Any] | list[Any]
Pair: TypeAlias = tuple[Hashable, Hashable]


class Terms(NamedTuple):
    """A vector. Its entries have names, or else they go by position."""

    names: tuple[Hashable, ...] | None
    values: FloatArray

    @property
    def labels(self) -> Iterable[Hashable]:
        return range(len(self.values)) if self.names is None else self.names


#: The name of the constant 1, which no host gives to a feature.
CONSTANT = ()
ONE = Terms((CONSTANT,), np.ones(1))


def _is_scalar(value: object) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")


def entries(value: Any) -> Entries:
    """A copy of a context or an action, as a dict or a list."""
    if hasattr(value, "items"):
        return dict(value.items())
    if isinstance(value, np.ndarray):
        return list(value.ravel().tolist())
    return [] if value is None else [value] if _is_scalar(value) else list(value)


def terms_of(noun: str, given: Entries) -> Terms:
    names, values = (tuple(given), [*given.values()]) if isinstance(given, dict) else (None, given)
    with contextlib.suppress(TypeError, ValueError):
        vector = as_floats(noun, values)
        if vector.ndim == 1 and is_in_range(vector):
            return Terms(names, vector)
    pairs = given.items() if isinstance(given, dict) else enumerate(given)
    try:  # Go entry by entry, to name the one at fault.
        return Terms(names, np.array([real_number(f"{noun}[{key!r}]", x) for key, x in pairs]))
    except TypeError as error:
        raise TypeError(
            f"{error}. If it is a user's id, say so in user=. Else encode it."
        ) from None


def with_intercept(terms: Terms) -> Terms:
    names = None if terms.names is None else (CONSTANT, *terms.names)
    return Terms(names, np.concatenate([ONE.values, terms.values]))


def action_terms(action: Any) -> Terms:
    """An id stands for its one-hot vector."""
    if _is_scalar(action):
        return Terms((action,), ONE.values)
    return terms_of("action", entries(action))


def arm_id(action: Any) -> Id:
    """An id for any action: itself, the place of the 1 in a one-hot vector, or else its text."""
    if type(action) is int or isinstance(action, str):
        return action
    if _is_scalar(action):
        is_whole = isinstance(action, numbers.Real) and action % 1 == 0
        return int(action) if is_whole else str(action)
    given = entries(action)
    if isinstance(given, dict):
        return str(sorted((str(key), str(arm_id(value))) for key, value in given.items()))
    if given.count(0) == len(given) - 1 > 0 and 1 in given:
        return given.index(1)
    return str([*map(arm_id, given)])


class Columns:
    """Gives each product of named entries a column, in the order of their first appearance."""

    def __init__(self, capacity: int, pairs: Iterable[Pair]) -> None:
        self.capacity = capacity
        self.pairs = {pair: column for column, pair in enumerate(pairs)}

    @property
    def knows_contexts(self) -> bool:
        return any(key != CONSTANT for _, key in self.pairs)

    def products(self, actions: Sequence[Terms], context: Terms) -> FloatArray:
        """A row for each action: each of its entries times each of the context's."""
        unnamed = [terms.names is None for terms in (context, *actions) if terms is not ONE]
        if unnamed and all(unnamed):
            factors = as_floats("actions", [action.values for action in actions])
            table = np.multiply.outer(factors, context.values).reshape(len(actions), -1)
            if table.shape[1] != self.capacity:
                raise ValueError(self._mismatch(table.shape[1]))
            return table

        keys = context.labels
        wanted = [[(name, key) for name in action.labels for key in keys] for action in actions]
        try:
            places = [[*map(self.pairs.__getitem__, pairs)] for pairs in wanted]
        except KeyError:
            self._admit(pair for pairs in wanted for pair in pairs)
            return self.products(actions, context)
        table = np.zeros((len(actions), self.capacity))
        for row, columns, action in zip(table, places, actions, strict=True):
            row.put(columns, action.values[:, None] * context.values)
        return table

    def _admit(self, pairs: Iterable[Pair]) -> None:
        new = dict.fromkeys(pair for pair in pairs if pair not in self.pairs)
        if len(self.pairs) + len(new) > self.capacity:
            raise ValueError(self._mismatch(len(self.pairs) + len(new)))
        self.pairs |= {pair: column for column, pair in enumerate(new, len(self.pairs))}

    def _mismatch(self, needed: int) -> str:
        return (
            f"the contexts and actions so far make {needed} features, but this policy was made "
            f"with n_features={self.capacity}. Make one that fits, or pass features=."
        )
