"""Fit each kind of policy to the log's arms, users and columns."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.engine import ANONYMOUS
from dynucb.evaluation._drivers import Driver, Encoded
from dynucb.evaluation._raw_driver import Raw
from dynucb.evaluation._specs import UNIFORM
from dynucb.evaluation._stated import Statement
from dynucb.evaluation._targets import Frozen, Learner, Stated, Target, Uniform
from dynucb.logs import (
    Category,
    Design,
    EncodedPolicy,
    Encoding,
    Items,
    Log,
    Number,
    RawDesign,
    RawPolicy,
    Rows,
    Values,
    design_for,
    encoding_of,
    hash_rows,
    matches,
    option,
    plan,
    require_users,
    text_of,
)
from dynucb.policies import Baseline, Policy, Recommender, arms_of, engine_of, has_engine, is_policy
from dynucb.validation import FloatArray, Id

_MANY_UNKNOWN = 0.01  # of the rows, with a category that a saved policy lacks


@dataclasses.dataclass(frozen=True)
class Matcher:
    """The log on which all play. What the user should know goes into its notes."""

    log: Log
    rows: Rows
    items: Items | None
    seed: int
    index: Any  # the log's, if it is a pandas frame

    def target(self, name: str, spec: Any) -> Target:
        log, rows = self.log, self.rows
        if spec is UNIFORM:
            return Uniform(rows, len(log.arms))
        if isinstance(spec, EncodedPolicy):
            return self._encoded(name, spec)
        if isinstance(spec, RawPolicy):
            return self._raw(name, spec)
        if not is_policy(spec):
            return Stated(Statement(name, log, rows, self.index).chances_in(spec), rows)
        if has_engine(spec) and spec.n_updates:
            return self._trained(name, spec)
        if has_engine(spec):
            design = design_for(spec, name, log, self.items)
        elif isinstance(spec, Baseline):
            design = Design(Encoding([]), log.arms)
        else:  # A policy of the user's own gets a row for each arm, as one model for all would.
            design = plan(log, self.items, None, name)
        return self._learner(spec, Encoded(design, log.arms), rows)

    def _learner(self, template: Any, driver: Driver, rows: Rows) -> Target:
        return Learner(template, driver, rows, len(self.log.arms), self.seed)

    def _with_values(self, encoding: Encoding | None) -> Rows:
        columns = self.log.values(encoding, is_saved=True)
        values = {name: self.log.gather(column) for name, column in columns.items()}
        return dataclasses.replace(self.rows, values=values)

    def _raw(self, name: str, policy: RawPolicy) -> Target:
        """It gets every feature as it is."""
        log, rows = self.log, self._with_values(None)
        design = RawDesign(policy, name, log, None if policy.n_updates else self.items)
        if not policy.n_updates:
            return self._learner(policy, Raw(design, len(log.arms)), rows)
        self._note_unseen(name)
        if not log.features:
            log.notes.append(f"{name} gets no context. If it takes any, pass {option('features')}.")
        if isinstance(policy, Recommender):
            design.known_users = {text_of(u): u for u in engine_of(policy).index.entries()[0]}
            if not log.roles.user and design.known_users.keys() - {ANONYMOUS}:
                log.notes.append(f"{name} takes all for strangers. Pass {option('user')}.")
        known = self._common_arms(name, arms_of(policy))[1]
        return Frozen(policy, Raw(design, len(log.arms), known), rows, self.seed)

    def _encoded(self, name: str, saved: EncodedPolicy) -> Target:
        """It gets the columns and the encoding that it has kept."""
        log, policy, (design, _, fingerprint) = self.log, saved.policy, encoding_of(saved)
        per, numbers = engine_of(policy).per, {arm: i for i, arm in enumerate(design.arms)}
        require_users(per, name, log)
        rows = self._with_values(design.context)
        if design.items is not None:
            described = design.items[[numbers.get(arm, 0) for arm in log.arms]]
            design = dataclasses.replace(design, arms=log.arms, items=described)
        if fingerprint.is_in(hash_rows(rows, log.arms, saved.columns)):
            log.notes.append(
                f"{name} was fitted to rows of this log, and scoring it on them would flatter it. "
                "In its place stands a new policy with the same settings and columns, which "
                "learns as it goes. To score the saved one, use a log that it has not seen."
            )
            if design.items is None or not numbers.keys() >= set(log.arms):
                design = plan(log, self.items, per, name, design.context)
            return self._learner(policy, Encoded(design, log.arms), rows)
        for column in design.context.columns:
            if type(column) is Category and column.levels:
                self._note_unknown(name, column, float(np.mean(rows.values[column.name] < 0)))
        return Frozen(
            policy, Encoded(design, *self._common_arms(name, saved.arms)), rows, self.seed
        )

    def _note_unknown(self, name: str, column: Category, share: float) -> None:
        if share >= _MANY_UNKNOWN:
            self.log.notes.append(
                f"In {share:.0%} of the rows, column {column.name!r} has a category that {name} "
                f"does not know, and counts as empty. It knows {list(column.levels)!r:.100}."
            )

    def _trained(self, name: str, policy: Policy) -> Target:
        """A policy that learned from arrays gets the columns as they are."""
        log, rows, engine = self.log, self.rows, engine_of(policy)
        self._note_unseen(name)
        if engine.per == "arm":
            ids, known = self._common_arms(name, policy.arms)
            names = _raw_columns(name, policy, log.encoded[0], rows.values, "features")
            return Frozen(
                policy, Encoded(Design(_Unscaled(names), []), ids, known), rows, self.seed
            )
        if self.items is None:
            raise ValueError(
                f"{name} chooses by the arms' features. Pass them with {option('items')}."
            )
        require_users(engine.per, name, log)
        if engine.per == "user":
            own = {text_of(user): user for user in engine.index.entries()[0]}
            users = np.array([own.get(user, user) for user in rows.users], object)
            rows = dataclasses.replace(rows, users=users)
        values = self.items.values()
        names = _raw_columns(name, policy, self.items.encoding, values, "item_features")
        design = Design(Encoding([]), [], _Unscaled(names).expand(values, 0), tuple(names))
        own = {text_of(arm): arm for arm in policy.arms}
        ids = [own.get(arm, arm) for arm in log.arms]
        return Frozen(policy, Encoded(design, ids), rows, self.seed)

    def _note_unseen(self, name: str) -> None:
        self.log.notes.append(
            f"{name} keeps no trace of the rows that it has learned from. If any are in this log, "
            "its estimates are too high."
        )

    def _common_arms(self, name: str, ids: Sequence[Id]) -> tuple[list[Id], NDArray[np.bool_]]:
        """The policy's id for each of the log's arms, and which of them it knows."""
        arms, own = self.log.arms, {text_of(arm): arm for arm in ids}
        known = np.array([arm in own for arm in arms])
        if known.sum() < self.log.n_slots:
            raise ValueError(
                f"{name} has too few arms in common with the log. It knows {list(ids)!r:.100}, "
                f"and the log has {arms!r:.100}."
            )
        if known.sum() < max(len(ids), len(arms)):
            self.log.notes.append(
                f"{name} knows {len(ids):,} arms and the log has {len(arms):,}. It is scored "
                f"as choosing among the {known.sum():,} that both have."
            )
        return [own.get(arm, arm) for arm in arms], known


class _Unscaled(Encoding):
    """Columns of numbers as they are, without an intercept."""

    def __init__(self, names: list[str]) -> None:
        self.labels = names

    def expand(self, values: Values, n_rows: int) -> FloatArray:
        return np.column_stack([values[name] for name in self.labels])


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
