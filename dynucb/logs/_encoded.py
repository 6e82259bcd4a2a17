"""A policy together with the encoding of its log, so that serving takes the same raw columns."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dynucb.decisions import Decision, Interval, Prediction, Slate
from dynucb.logs._design import Design
from dynucb.logs._fingerprint import Fingerprint
from dynucb.logs._text import matches, text_of
from dynucb.policies import Policy, engine_of, restore, save_within, summary_table
from dynucb.storage import Snapshot, blaming, require
from dynucb.validation import FloatArray, IdLike, IdsLike, IntArray, as_id, as_ids

KIND = "EncodedPolicy"


class EncodedPolicy:
    """A policy that takes a row of raw columns. `fit` makes one, and `load` reads one back.

    Ids are text, as in a log: the user 7 is the user "7", and every arm comes back as a string.
    Like any policy, it is safe to call from many threads.

    Examples
    --------
    >>> import dynucb
    >>> log = {"hour": [8, 9, 20, 21], "drink": ["tea", "wine"] * 2, "sold": [1, 0, 0, 1]}
    >>> policy = dynucb.fit(log, "linucb", arm="drink", reward="sold", features=["hour"])
    >>> decision = policy.select({"hour": 7})
    >>> decision.arm
    'tea'
    >>> policy.update(decision, reward=1.0)
    """

    _policy: Policy
    _design: Design
    _user: str | None
    _fingerprint: Fingerprint
    _arm_numbers: dict[str, int]

    def __init__(self) -> None:
        raise TypeError("an EncodedPolicy comes from dynucb.fit or dynucb.load")

    @classmethod
    def _wrap(cls, policy: Policy, design: Design, user: str | None, trace: Fingerprint) -> Self:
        self = cls.__new__(cls)
        self._policy, self._design, self._user, self._fingerprint = policy, design, user, trace
        self._arm_numbers = {arm: i for i, arm in enumerate(design.arms)}
        return self

    @property
    def policy(self) -> Policy:
        """The policy inside, for `set_params`, `decay` and the like. Its ids are strings."""
        return self._policy

    @property
    def columns(self) -> list[str]:
        """The columns that a row must have."""
        return [column.name for column in self._design.context.columns]

    @property
    def feature_names(self) -> list[str]:
        """What each feature of the policy inside stands for."""
        return list(self._design.labels)

    @property
    def arms(self) -> list[str]:
        """The arms that are offered when none are named."""
        return list(
            map(str, (self._design.items is None and self._policy.arms) or self._design.arms)
        )

    def select(
        self, row: Any = None, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> Decision:
        """Choose one arm.

        Parameters
        ----------
        row : dict, pandas row, or data frame of one row
            A raw value for each of `columns`. Others are ignored. None counts as an empty cell.
        user : int or str, optional
            By default, the row's value in the log's column of users.
        arms : sequence of ids, optional
            The eligible arms. Only a per-arm policy can take one that is not among `arms`.
        """
        return self._policy.select(*self._arguments(row, user, arms))

    def rank(
        self, row: Any, k: int, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> Slate:
        """Fill `k` slots in order, without repeats. The other arguments are those of `select`."""
        features, name, ids = self._arguments(row, user, arms)
        return self._policy.rank(features, k, name, ids)

    def predict(
        self, row: Any = None, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> Prediction:
        """Each arm's mean, width and score. The arguments are those of `select`."""
        return self._policy.predict(*self._arguments(row, user, arms))

    def interval(
        self,
        row: Any = None,
        user: IdLike | None = None,
        arms: IdsLike | None = None,
        level: float = 0.95,
    ) -> Interval:
        """Bounds on each arm's expected reward, as `Policy.interval` gives them."""
        return self._policy.interval(*self._arguments(row, user, arms), level)

    def weights(self, user: IdLike | None = None, arm: IdLike | None = None) -> FloatArray:
        """A weight for each of `feature_names`, as `Policy.weights` gives them."""
        user = None if user is None else text_of(as_id("user", user))
        return self._policy.weights(user, None if arm is None else text_of(as_id("arm", arm)))

    def probabilities(
        self, row: Any = None, user: IdLike | None = None, arms: IdsLike | None = None
    ) -> FloatArray:
        """Each arm's chance of being chosen by `select` with these arguments."""
        return self._policy.probabilities(*self._arguments(row, user, arms))

    def update(
        self, decision: Decision | Slate, reward: ArrayLike, *, weight: ArrayLike = 1.0
    ) -> None:
        """Learn from a decision or a slate, as `Policy.update` does. The encoding stays fixed."""
        self._policy.update(decision, reward, weight=weight)

    def forget(self, user: IdLike) -> None:
        """Erase a user, as `Policy.forget` does."""
        self._policy.forget(text_of(as_id("user", user)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy and its encoding to one file, with the guarantees of `Policy.save`."""
        save_within(self._policy, path, self._around)

    def _around(self, inner: Snapshot) -> Snapshot:
        header = {"version": inner.header["version"], "policy": KIND, "inner": inner.header}
        arrays = inner.arrays | {"fingerprint": self._fingerprint.export()}
        snapshot = Snapshot(header | {"user": self._user}, arrays)
        self._design.export(snapshot)
        return snapshot

    @classmethod
    def _from_snapshot(cls, snapshot: Snapshot, source: str) -> Self:
        header = snapshot.header
        inner = header["inner"] if isinstance(header.get("inner"), dict) else {}
        policy = restore(
            Snapshot(inner | {"version": header.get("version")}, snapshot.arrays), source
        )
        with blaming(source):
            design, words = Design.restore(snapshot), snapshot.get("fingerprint", "i", None)
            width = len(design.item_labels) * (n_context := len(design.context.labels))
            width -= design.n_plain * (n_context - 1)
            require(width == policy.n_features, "the encoding does not match the features")
            is_per_arm = engine_of(policy).per == "arm"
            require((design.items is None) == is_per_arm, "the items do not match")
            require(isinstance(header["user"], str | None), "the column of users has no name")
            require(len(words), "the fingerprint is empty")
        return cls._wrap(policy, design, header["user"], Fingerprint(words))

    def _arguments(
        self, row: Any, user: Any, arms: Any
    ) -> tuple[FloatArray, str | None, list[str] | None]:
        """The arguments for the policy inside."""
        cells, design = _as_mapping(row), self._design
        values = {}
        for column in design.context.columns:
            raw = _cell(cells, column.name)
            try:
                values[column.name] = np.array([column.value_of(raw)], np.float64)
            except (TypeError, ValueError) as error:
                raise type(error)(f"in column {column.name!r}, {error}") from None
        if user is None and self._user and matches(self._user, list(map(str, cells))):
            user = cell if text_of(cell := _cell(cells, self._user)) else None
        name = None if user is None else text_of(as_id("user", user))
        ids = None if arms is None else list(map(text_of, as_ids("arms", arms)))
        (context,) = design.context.expand(values, 1)
        if design.items is None:
            return context, name, ids
        chosen = slice(None) if ids is None else self._numbers_of(ids)
        return design.shown(context, chosen), name, design.arms if ids is None else ids

    def _numbers_of(self, arms: Iterable[str]) -> IntArray:
        try:
            return np.array([self._arm_numbers[arm] for arm in arms], np.int64)
        except KeyError as error:
            raise ValueError(
                f"this policy has no features for the arm {error}. Fit it again, with an item "
                "table that lists the arm."
            ) from None

    def _repr_html_(self) -> str:
        title = f"EncodedPolicy around a {type(self._policy).__name__}"
        return summary_table(title, self._policy, columns=self.columns, arms=self.arms)

    def __repr__(self) -> str:
        kind = type(self._policy).__name__
        return f"EncodedPolicy({kind}, columns={self.columns!r:.200}, {len(self.arms):,} arms)"


def restore_encoded(snapshot: Snapshot, source: str) -> EncodedPolicy | None:
    """The encoded policy of a snapshot, or None if it holds something else."""
    is_encoded = snapshot.header.get("policy") == KIND
    return EncodedPolicy._from_snapshot(snapshot, source) if is_encoded else None


def wrap_encoded(policy: object, inner: Snapshot) -> Snapshot:
    """What a policy saves, given the snapshot of itself or of the policy inside it."""
    return policy._around(inner) if isinstance(policy, EncodedPolicy) else inner


def encoding_of(policy: EncodedPolicy) -> tuple[Design, str | None, Fingerprint]:
    """How it sees a log, that log's column of users, and the trace of the rows that it learned."""
    return policy._design, policy._user, policy._fingerprint


def _as_mapping(row: Any) -> Mapping[Any, Any]:
    if row is None or isinstance(row, Mapping):
        return row or {}
    if hasattr(row, "columns"):
        if len(row) != 1:
            raise ValueError(f"row must be a single row, but this data frame has {len(row):,}")
        return {name: next(iter(row[name])) for name in row.columns}
    if hasattr(row, "items"):
        return dict(row.items())
    raise TypeError(f"row must map the names of columns to values, but it is {row!r:.80}")


def _cell(row: Mapping[Any, Any], name: str) -> Any:
    if name in row:
        return row[name]
    keys = list(row)
    found = matches(name, list(map(str, keys)))
    outer, _, inner = name.partition(".")
    if not found and isinstance(row.get(outer), Mapping):
        return _cell(row[outer], inner)
    if len(found) != 1:
        raise ValueError(f"the row needs one column {name!r}, but it has {keys!r:.200}")
    return row[keys[found[0]]]
