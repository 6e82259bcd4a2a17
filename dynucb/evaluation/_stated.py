"""The user's own model: a function of a row, or its chances or choices, passed in or in the log."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from dynucb.evaluation._specs import FromColumn
from dynucb.logs import Log, Rows, option, records_of, text_of
from dynucb.validation import FloatArray, IntArray, as_floats

#: From some rows of the log to the chances in them, as `Target.chances` gives them.
ChancesIn: TypeAlias = Callable[[slice], FloatArray]


class Statement:
    """What one policy states of a log. `index` is the log's, if it is a pandas frame."""

    def __init__(self, name: str, log: Log, rows: Rows, index: Any) -> None:
        self._name, self._log, self._rows, self._index = name, log, rows, index
        are_numbers = all(re.fullmatch(r"-?[0-9]{1,18}", arm) for arm in log.arms)
        #: What the columns of an array stand for, as scikit-learn would order them.
        self._columns = sorted(log.arms, key=int) if are_numbers else log.arms

    def chances_in(self, spec: Any) -> ChancesIn:
        if isinstance(spec, FromColumn):
            return self._from_column(spec)
        if callable(spec):
            return self._from_function(spec)
        self._check_index(spec)
        if isinstance(spec, Mapping) or hasattr(spec, "columns"):
            labels = list(
                spec if isinstance(spec, Mapping) else getattr(spec, "column_names", spec.columns)
            )
            columns = [self._column(label, spec[label]) for label in labels]
            if not columns or any(c.shape not in ((), (len(self._rows),)) for c in columns):
                self._refuse(
                    f"must give each arm one chance, or one for each of {len(self._rows):,} rows"
                )
            return self._from_table(np.column_stack(np.broadcast_arrays(*columns)), labels, True)
        array = np.asarray(spec)
        if array.ndim == 1 and len(array) == len(self._rows):
            if array.dtype.kind == "f" and not (array == array.round()).all():
                return self._of_shown(array.astype(np.float64)[self._log.order])
            return self._from_choices(self._positions(array.tolist())[self._log.order])
        if array.shape not in ((count := len(self._columns),), (len(self._rows), count)):
            self._refuse(
                f"has shape {array.shape}, but it needs a row for each of the log's "
                f"{len(self._rows):,}, and a column for each of the arms {self._columns!r:.100}"
            )
        return self._from_table(np.atleast_2d(as_floats(self._name, array)), self._columns, True)

    def _column(self, label: Any, column: Any) -> FloatArray:
        self._check_index(column)
        return as_floats(f"{self._name}[{label!r}]", column)

    def _check_index(self, given: Any) -> None:
        """Rows are paired by position, so labels that tell of another order are refused."""
        if self._index is None or not hasattr(given, "iloc") or given.index.equals(self._index):
            return
        if not (given.index.is_monotonic_increasing and self._index.is_monotonic_increasing):
            self._refuse(
                "has its index in another order than the log's, so it is not clear which rows go "
                "together. Align it with .loc[log.index], or if it is in the log's order already, "
                "with .set_axis(log.index)."
            )

    def _from_column(self, spec: FromColumn) -> ChancesIn:
        log, name = self._log, spec.name
        if spec.kind == "chosen":
            return self._from_choices(log.gather(map(log.arms_in, log.table[name])))
        keys = log.table.under(name)
        numbers = [log.gather(log.numbers(key)) for key in keys]
        if keys != [name]:
            return self._from_table(np.column_stack(numbers), [k[len(name) + 1 :] for k in keys])
        if numbers[0].ndim == 1:
            return self._of_shown(numbers[0])
        if numbers[0].shape[1] != len(self._columns):
            self._refuse(f"needs a chance for each of the arms {self._columns!r:.100}")
        return self._from_table(numbers[0], self._columns)

    def _from_function(self, function: Callable[[Any], Any]) -> ChancesIn:
        log, n_arms = self._log, len(self._log.arms)
        raw = {name: log.gather(column) for name, column in log.values(None).items()}
        raw |= {log.roles.user: self._rows.users} if log.roles.user else {}
        raw |= (
            {log.roles.position: self._rows.slots + log.first_position}
            if log.roles.position
            else {}
        )
        arms, places = np.array(log.arms, object), np.arange(len(self._rows))[log.order]

        def chances_in(part: slice) -> FloatArray:
            offered = self._rows[part].on_offer(n_arms)
            chances = np.zeros(offered.shape)
            for i, row in enumerate(records_of({k: v[part] for k, v in raw.items()}, len(offered))):
                if log.roles.available:
                    row[log.roles.available] = arms[offered[i]].tolist()
                try:
                    answer = function(row)
                except KeyError as error:
                    error.add_note(
                        f"A row has {list(row)}. Name more columns in {option('features')}."
                    )
                    raise
                if isinstance(answer, list | tuple | np.ndarray) and np.size(answer) == n_arms > 1:
                    answer = dict(zip(self._columns, np.ravel(answer), strict=True))
                given = answer if isinstance(answer, Mapping) else {_scalar(answer): 1.0}
                given = {arm: chance for arm, chance in given.items() if chance != 0}
                chances[i, self._positions(list(given))] = list(given.values())
            return self._checked(chances, places[part])

        return chances_in

    def _from_table(
        self, table: FloatArray, labels: Sequence[Any], sort: bool = False
    ) -> ChancesIn:
        """With `sort`, its rows are still in the order of the source."""
        places = np.arange(len(self._rows))[self._log.order]
        table = self._checked(table[self._log.order] if sort and len(table) > 1 else table, places)
        arm, count = Counter(map(text_of, labels)).most_common(1)[0]
        if count > 1:
            self._refuse(f"has the arm {arm!r} twice")
        used = np.flatnonzero(table.any(axis=0))
        arms = self._positions([labels[j] for j in used.tolist()])
        table = np.broadcast_to(table[:, used], (len(self._rows), len(used)))

        def chances_in(part: slice) -> FloatArray:
            chances = np.zeros((len(table[part]), len(self._log.arms)))
            chances[:, arms] = table[part]
            return chances

        return chances_in

    def _from_choices(self, arms: IntArray) -> ChancesIn:
        return lambda part: 1.0 * (arms[part, None] == np.arange(len(self._log.arms)))

    def _of_shown(self, chances: FloatArray) -> ChancesIn:
        if not (valid := (chances >= 0) & (chances <= 1)).all():
            self._refuse(f"must hold chances from 0 to 1, but it has {chances[np.argmin(valid)]}")
        return chances.__getitem__

    def _checked(self, chances: FloatArray, places: IntArray) -> FloatArray:
        """Chances may have been rounded: a few to two decimals, or many to four."""
        totals, slack = chances.sum(axis=1), 0.0101 + 5e-5 * chances.shape[1]
        if not (valid := (chances >= 0).all(axis=1) & (np.abs(totals - 1) < slack)).all():
            raise ValueError(
                f"the chances of {self._name} must be at least 0 and add up to 1, but in row "
                f"{places[np.argmin(valid)]} they are {chances[np.argmin(valid)].tolist()!r:.100}"
            )
        return np.asarray(chances / totals[:, None])

    def _positions(self, arms: list[Any]) -> IntArray:
        try:
            known = {arm: self._log.arm_numbers[text_of(arm)] for arm in dict.fromkeys(arms)}
        except KeyError as error:
            self._refuse(f"chooses the arm {error}, but the log never shows it")
        return np.fromiter(map(known.__getitem__, arms), np.int64, len(arms))

    def _refuse(self, fault: str) -> NoReturn:
        raise ValueError(f"{self._name} {fault}") from None


def _scalar(answer: Any) -> Any:
    """A model's `predict` answers for one row with an array of one arm."""
    if np.size(answer) != 1:
        raise ValueError(f"a function must return an arm, or each arm's chance, not {answer!r:.80}")
    return np.ravel(answer)[0] if np.ndim(answer) else answer
