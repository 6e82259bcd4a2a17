"""From a host's contexts and actions to the table of features that a policy takes."""

import array
import contextlib
import numbers
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dynucb.compat._logs import is_in_range
from dynucb.validation import (
    FloatArray,
    Id,
    as_floats,
    as_id,
    is_sparse,
    real_number,
    refuse_masked,
)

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
    if type(value) is dict:
        return dict(value)
    if is_sparse(value):  # Some of these have items too.
        value = as_floats("a context or action", value)
    if hasattr(value, "items"):
        return dict(value.items())
    if isinstance(value, np.ndarray):
        if type(value) is not np.ndarray:
            refuse_masked("a context or action", value)
        return list(value.ravel().tolist())
    return [] if value is None else [value] if _is_scalar(value) else list(value)


def terms_of(noun: str, given: Entries) -> Terms:
    names, values = (tuple(given), [*given.values()]) if isinstance(given, dict) else (None, given)
    with contextlib.suppress(TypeError, OverflowError, UserWarning):  # That is for a masked entry.
        vector = np.frombuffer(array.array("d", values))  # Unlike NumPy, it refuses text.
        if is_in_range(vector):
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
    if isinstance(action, str):
        return action
    if type(action) is int:
        return as_id("action", action)
    if _is_scalar(action):
        is_whole = isinstance(action, numbers.Real) and action % 1 == 0
        return int(action) if is_whole else str(action)
    given = entries(action)
    if isinstance(given, dict):
        return str(sorted((str(key), str(arm_id(value))) for key, value in given.items()))
    if given.count(0) == len(given) - 1 > 0 and 1 in given:
        return given.index(1)
    return str([*map(arm_id, given)])


def vectors_of(actions: Sequence[Any]) -> FloatArray | None:
    """The actions as a table, if they are plain vectors."""
    if not (isinstance(actions[0], list | tuple | np.ndarray) or is_sparse(actions[0])):
        return None
    return as_floats("actions", list(actions)).reshape(len(actions), -1)


class Columns:
    """Rows of features: for each action, each of its entries times each of the context's."""

    def __init__(self, capacity: int, pairs: Iterable[Pair]) -> None:
        self.capacity, self.pairs = capacity, dict[Pair, int]()
        self._admit(pairs)

    @property
    def knows_contexts(self) -> bool:
        return any(key != CONSTANT for _, key in self.pairs)

    def of_context(self, context: Terms) -> FloatArray:
        """The one row that all arms of a per-arm policy share."""
        if context.names in (None, self._keys) and len(context.values) == self.capacity:
            return context.values[None]
        if context.names is None:
            raise ValueError(self._mismatch(len(context.values)))
        return self.by_name([ONE], context)

    def by_position(self, actions: FloatArray, context: Terms) -> FloatArray:
        table = np.multiply.outer(actions, context.values).reshape(len(actions), -1)
        if table.shape[1] != self.capacity:
            raise ValueError(self._mismatch(table.shape[1]))
        return table

    def by_name(self, actions: Sequence[Terms], context: Terms) -> FloatArray:
        """Each pair of names gets a column when it first appears. Those that are absent are 0."""
        keys = context.labels
        wanted = [(name, key) for action in actions for name in action.labels for key in keys]
        try:
            columns = np.fromiter(map(self.pairs.__getitem__, wanted), np.int64, len(wanted))
        except KeyError:
            self._admit(wanted)
            return self.by_name(actions, context)
        rows = np.arange(len(actions)).repeat(
            [len(a.values) * len(context.values) for a in actions]
        )
        factors = np.concatenate([action.values for action in actions])
        table = np.zeros((len(actions), self.capacity))
        table[rows, columns] = np.multiply.outer(factors, context.values).ravel()
        return table

    def _admit(self, pairs: Iterable[Pair]) -> None:
        new = dict.fromkeys(pair for pair in pairs if pair not in self.pairs)
        if len(self.pairs) + len(new) > self.capacity:
            raise ValueError(self._mismatch(len(self.pairs) + len(new)))
        self.pairs |= {pair: column for column, pair in enumerate(new, len(self.pairs))}
        self._keys = tuple(key for _, key in self.pairs)

    def _mismatch(self, needed: int) -> str:
        return (
            f"the contexts and actions so far make {needed} features, but this policy was made "
            f"with n_features={self.capacity}. Make one that fits, or pass features=."
        )
