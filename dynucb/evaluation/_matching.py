"""Fit each kind of policy to the log's arms, users and columns."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dynucb.evaluation._specs import UNIFORM
from dynucb.evaluation._targets import Frozen, Learner, Stated, Target, features_of
from dynucb.logs import (
    Design,
    EncodedPolicy,
    Encoding,
    Items,
    Log,
    Number,
    Rows,
    Values,
    design_for,
    encoding_of,
    hash_rows,
    matches,
    option,
    plan,
    text_of,
)
from dynucb.policies import Baseline, Policy, engine_of, has_engine, is_policy
from dynucb.validation import FloatArray, Id, as_floats


@dataclasses.dataclass(frozen=True)
class Matcher:
    """The log on which all play. What the user should know goes into its notes."""

    log: Log
    rows: Rows
    items: Items | None
    seed: int

    def target(self, name: str, spec: Any) -> Target:
        n_arms = len(self.log.arms)
        if spec is UNIFORM:
            return Stated(np.full(n_arms, 1 / n_arms), np.arange(n_arms), len(self.rows), n_arms)
        if isinstance(spec, EncodedPolicy):
            return self._encoded(name, spec)
        if not is_policy(spec):
            return self._stated(name, spec)
        if not has_engine(spec):
            return Learner(spec, self._design_of_own(name, spec), self.rows, n_arms, self.seed)
        if spec.n_updates:
            return self._trained(name, spec)
        design = design_for(spec, name, self.log, self.items)
        return Learner(spec, design, self.rows, n_arms, self.seed)

    def _design_of_own(self, name: str, policy: object) -> Design:
        """A policy of the user's own gets a row for each arm, as one model for all arms would."""
        if isinstance(policy, Baseline):
            return Design(Encoding([]), self.log.arms)
        return plan(self.log, self.items, None, name, self.log.notes)

    def _stated(self, name: str, table: Any) -> Target:
        labels, size = list(table if isinstance(table, Mapping) else table.columns), len(self.rows)
        columns = [as_floats(f"{name}[{label!r}]", table[label]) for label in labels]
        if not columns or any(column.shape not in ((), (size,)) for column in columns):
            raise ValueError(
                f"{name} must give each arm one chance, or one for each of {size:,} rows"
            )
        chances = np.column_stack(np.broadcast_arrays(*columns))
        valid = (chances >= 0).all(axis=1) & (np.abs(chances.sum(axis=1) - 1) < 1e-4)
        if not valid.all():
            raise ValueError(
                f"the chances of {name} must be at least 0 and add up to 1, but in row "
                f"{np.argmin(valid)} they are {chances[np.argmin(valid)].tolist()!r:.100}"
            )
        arms, numbers = list(map(text_of, labels)), self.log.arm_numbers
        if faulty := [arm for arm, n in Counter(arms).items() if n > 1 or arm not in numbers]:
            raise ValueError(f"{name} has the arm {faulty[0]!r} twice, or the log never shows it")
        if len(chances) > 1 and self.log.order is not None:
            chances = chances[self.log.order]
        return Stated(chances, np.array([numbers[arm] for arm in arms]), size, len(numbers))

    def _encoded(self, name: str, saved: EncodedPolicy) -> Target:
        """The log is read again, with the columns and the encoding that the policy has kept."""
        log, policy, (design, own_user, fingerprint) = self.log, saved.policy, encoding_of(saved)
        per, numbers = engine_of(policy).per, {arm: i for i, arm in enumerate(design.arms)}
        user = log.roles.user or (own_user if per == "user" else None)
        roles = dataclasses.replace(log.roles, features=tuple(saved.columns), user=user)
        again = Log(log.source, roles, log.dialect, log.progress, design.context.columns)
        rows, n_arms = again.load(), len(log.arms)
        if fingerprint.is_in(hash_rows(rows, log.arms, saved.columns)):
            log.notes.append(
                f"{name} was fitted to rows of this log, and scoring it on them would flatter it. "
                "In its place stands a new policy with the same settings and columns, which "
                "learns as it goes. To score the saved one, use a log that it has not seen."
            )
            if design.items is None or not set(design.arms).issuperset(log.arms):
                design = plan(again, self.items, per, name, log.notes)
            else:
                described = design.items[[numbers[arm] for arm in log.arms]]
                design = dataclasses.replace(design, arms=log.arms, items=described)
            return Learner(policy, design, rows, n_arms, self.seed)
        arms = self._common_arms(name, saved.arms)
        own = (
            slice(None)
            if design.items is None
            else np.array([numbers[str(arm)] for arm in arms.values()])
        )
        return Frozen(policy, rows, lambda p: features_of(design, p, own), arms, n_arms, self.seed)

    def _trained(self, name: str, policy: Policy) -> Target:
        """A policy that learned from arrays gets the columns as they are."""
        log, rows, n_arms = self.log, self.rows, len(self.log.arms)
        log.notes.append(
            f"{name} was not made by fit, so nothing shows which rows it has learned from. "
            "If any are in this log, its estimates are too high."
        )
        if engine_of(policy).per == "arm":
            arms = self._common_arms(name, policy.arms)
            names = _raw_columns(name, policy, log.encoding, rows.values, "features")
            return Frozen(policy, rows, lambda p: _raw(p.values, names), arms, n_arms, self.seed)
        if self.items is None:
            raise ValueError(
                f"{name} chooses by the arms' features. Pass them with {option('items')}."
            )
        if engine_of(policy).per == "user":
            if log.roles.user is None:
                raise ValueError(f"{name} learns by user. Name their column with {option('user')}.")
            known = {text_of(user): user for user in engine_of(policy).index.entries()[0]}
            users = np.array([known.get(user, user) for user in rows.users], object)
            rows = dataclasses.replace(rows, users=users)
        names = _raw_columns(name, policy, self.items.encoding, self.items.values, "item_features")
        table = _raw(self.items.values, names)[:n_arms]
        known = {text_of(arm): arm for arm in policy.arms}
        arms = {i: known.get(arm, arm) for i, arm in enumerate(log.arms)}
        return Frozen(policy, rows, lambda p: [table] * len(p), arms, n_arms, self.seed)

    def _common_arms(self, name: str, ids: Sequence[Id]) -> dict[int, Id]:
        """The arms that both know: their positions in the log, and their ids in the policy."""
        numbers = self.log.arm_numbers
        common = {numbers[text_of(arm)]: arm for arm in ids if text_of(arm) in numbers}
        if len(common) < self.log.n_slots:
            raise ValueError(
                f"{name} has too few arms in common with the log. It knows {list(ids)!r:.100}, "
                f"and the log has {self.log.arms!r:.100}."
            )
        if len(common) < max(len(ids), len(numbers)):
            self.log.notes.append(
                f"{name} knows {len(ids):,} arms and the log has {len(numbers):,}. It is scored "
                f"as choosing among the {len(common):,} that both have."
            )
        return common


def _raw_columns(
    name: str, policy: Policy, encoding: Encoding, values: Values, flag: str
) -> list[str]:
    names = [column.name for column in encoding.columns]
    if policy.feature_names:
        names = [names[j] for wanted in policy.feature_names for j in matches(wanted, names)]
    numeric = {column.name for column in encoding.columns if isinstance(column, Number)}
    whole = all(column in numeric and not np.isnan(values[column]).any() for column in names)
    if len(names) != policy.n_features or not whole:
        raise ValueError(
            f"{name} takes {policy.feature_names or policy.n_features!r:.200} features as they "
            f"are. Name those columns, all of numbers and without gaps, with {option(flag)}."
        )
    return names


def _raw(values: Values, names: list[str]) -> FloatArray:
    return np.column_stack([values[name] for name in names])
