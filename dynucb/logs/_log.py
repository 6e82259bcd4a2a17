"""A log: read once, surveyed column by column, and then dealt out as checked rows."""

import dataclasses
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynucb.journal import is_ledger
from dynucb.logs._batches import MAX_ARMS, Dialect, Request
from dynucb.logs._cells import SCIENTIFIC, CellError, Cells
from dynucb.logs._data_checks import WHOLE, look_alikes, refuse_totals, stray_decimals
from dynucb.logs._encoding import Column, Encoding
from dynucb.logs._features import Feature, Streams
from dynucb.logs._join import Join
from dynucb.logs._ledgers import LedgerLog
from dynucb.logs._numbers import number_readers, read_flags, read_numbers
from dynucb.logs._roles import Roles
from dynucb.logs._rows import TIME, Rows, in_chunks, in_order
from dynucb.logs._sources import suffix_format
from dynucb.logs._spelling import Reader, Spelling, settle_marks
from dynucb.logs._table import Table, count_texts
from dynucb.logs._tallies import Tally
from dynucb.logs._text import PLAIN_INT, matches, option
from dynucb.logs._times import TIME_READERS, require_one_order
from dynucb.logs._vowpal_wabbit import METADATA, ROLES
from dynucb.validation import LARGEST, FloatArray, IntArray

MAX_POSITION = 1000
REGULAR = 4  # A user with more rows than this needs a model, and is not kept as rows.
_TEXT_ROLES = "arm", "user", "available", "id"
_NULL = r"(?i:null|none|nan|\\n|<na>|#n/a|undefined)"  # as exports write a missing user
_ODD_USER = f"|{SCIENTIFIC}|{WHOLE}|{_NULL}"  # One search for all is quicker.
_SAMPLED_TIMES = 2**15  # by which a log that is out of order is cut into parts


def names_its_columns(source: Any, format: str | None) -> str | None:
    """The format, if it is one that says itself which column plays which part."""
    first = source[0] if isinstance(source, list | tuple) and source else source
    if is_ledger(first):
        return "ledger"
    format = format or (suffix_format(str(first)) if isinstance(first, str | os.PathLike) else None)
    return format if format in ("vw", "dsjson") else None


class Known(NamedTuple):
    """What other files of the log have shown."""

    columns: Mapping[str, Column] = {}  # the kind of each feature
    marks: frozenset[str] = frozenset()  # for decimals
    labels: Sequence[str] = ()  # of the columns. A file of records may never have one
    arms: frozenset[str] = frozenset()


class Log:
    """Its memory follows the arms, and not the rows. `extra` are more columns to keep at hand.

    A ledger is read in one way `to_judge` policies, and in another to fit one.
    """

    def __init__(
        self,
        source: Any,
        roles: Roles,
        dialect: Dialect,
        progress: bool,
        extra: Iterable[str] = (),
        to_judge: bool = False,
        known: Known = Known(),  # noqa: B008
    ) -> None:
        self._known = known
        self.progress, self.dialect = progress, dataclasses.replace(dialect, format=None)
        own = names_its_columns(source, dialect.format)
        self.ledger = ledger = LedgerLog(source, to_judge) if own == "ledger" else None
        if ledger:
            source, roles = ledger.records(), ledger.roles(roles)
        elif own:
            named: dict[str, Any] = {role: getattr(roles, role) or ROLES[role] for role in ROLES}
            named["reward"] = roles.reward if roles.rewards is not None else named["reward"]
            roles, dialect = (
                dataclasses.replace(roles, **named),
                dataclasses.replace(dialect, format=own),
            )
        self.roles = roles = roles.checked()
        names = list(dict.fromkeys([*roles.parts.values(), *roles.features, *(extra := [*extra])]))
        texts = [*roles.categorical, *extra, *(roles.parts.get(role, "") for role in _TEXT_ROLES)]
        amounts = [name for name in names if not matches(name, texts)]
        request = Request(names, dialect, bool(own and not roles.features), amounts)
        self.table = table = Table(
            source, "log", request, progress, ["_arms"], bool(own and not ledger), known.labels
        )
        #: What the user should know of how the log was read.
        self.notes, self.actions, self.n_rows = request.notes, request.actions, table.n_rows
        self.name = table.name
        if request.all_columns:
            taken = ledger.COLUMNS if ledger else (*roles.parts.values(), *METADATA)
            others = [name for name in table.labels if name not in taken]
            self.roles = roles = dataclasses.replace(roles, features=others)
        if ledger:
            self.roles = roles = ledger.finish(roles, request)
        if roles.available not in table.labels:
            self.roles = roles = dataclasses.replace(roles, available=None)

        self._survey_arms()
        self._survey_users()
        for _ in self._offers():
            pass
        self._rewarded = table if roles.rewards is None else self._read_second_log()
        self._reward = _reward_spelling(self._rewarded, roles, dialect.decimal)
        need = "a propensity must be above 0 and at most 1"
        readers = _checked(number_readers(dialect.decimal), _is_chance, need)
        self._propensity = Spelling(self._column(roles.propensity), readers).insist()
        names = roles.features_in(table)
        self.features = {name: self._feature(name, known.columns.get(name)) for name in names}
        self._settle(self.features.values())
        places = set[int]().union(*(np.unique(p).tolist() for p in self._positions()))
        self.first_position = 0 if 0 in places else 1
        self.n_slots = max(places, default=1) + 1 - self.first_position
        self._clock = self._survey_times()
        self._join = None if roles.rewards is None else self._join_rewards()
        ends = [(paid.min(), paid.max()) for paid in self._rewards()]
        self.reward_range = float(np.min(ends)), float(np.max(ends))

    def _column(self, name: str | None) -> Iterator[Cells]:
        return self.table[name] if name else iter(())

    @cached_property
    def _separator(self) -> str:
        """Of the arms on offer, as text: the first mark that their column has, and no arm does."""

        def has(name: str | None, mark: str) -> bool:
            return any(cells.has(f".*[{mark}].*") for cells in self._column(name))

        roles = self.roles
        return next((m for m in "|;," if has(roles.available, m) and not has(roles.arm, m)), "|")

    def _survey_arms(self) -> None:
        name = self.roles.arm
        counts = dict.fromkeys(self.ledger.unlisted_arms if self.ledger else (), 2)
        offered = (
            cells.entries(self._separator)[0] for cells in self._column(self.roles.available)
        )
        for cells in itertools.chain(filter(len, offered), self.table[name]):
            cells.check_ids()
            for arm, count in count_texts([cells]).items():
                counts[arm] = counts.get(arm, 0) + count
            if "" in counts:
                need = "but every row needs an arm. If it holds totals or units, delete the row."
                cells.require(~cells.having(""), need)
            if len(counts) > MAX_ARMS:
                raise ValueError(
                    f"column {cells.name!r} has more than {MAX_ARMS:,} arms, which is the limit. "
                    "Is it the column of what was shown?"
                )
        refuse_totals(cells, {arm for arm, count in counts.items() if count > 1} | self._known.arms)
        self.notes += [*stray_decimals(name, counts, "arm"), *look_alikes(name, counts)]
        self.arms = sorted(counts)
        self.arm_numbers = {arm: i for i, arm in enumerate(self.arms)}

    def _survey_users(self) -> None:
        #: The first row without a user, described.
        self.stranger: str | None = None
        has_decimals = has_nulls = False
        for cells in self._column(self.roles.user):
            if cells.is_digits() or (cells.is_text and not cells.has(_ODD_USER)):
                continue
            cells.check_ids()
            if not has_nulls and (has_nulls := cells.has(_NULL)):
                self.notes.append(
                    f"The {cells.quote(int(np.argmax(cells.having(_NULL))))}, which counts as one "
                    "user's id. If it stands for a stranger, leave such cells empty."
                )
            has_decimals |= cells.has(WHOLE)
            if not self.stranger and (empty := cells.having("")).any():
                self.stranger = cells.quote(int(np.argmax(empty)))
        if has_decimals:
            users = count_texts(self._column(self.roles.user))
            self.notes += stray_decimals(str(self.roles.user), users, "user")

    def has_int_ids(self, name: str) -> bool:
        """Whether all are plain whole numbers, and the source does not say that they are text."""
        plain = (cells.having(f"{PLAIN_INT}|").all() for cells in self.table[name])
        return name not in self.table.typed_as_text and all(plain)

    @cached_property
    def n_regulars(self) -> int:
        return sum(count > REGULAR for count in count_texts(self._column(self.roles.user)).values())

    def _survey_times(self) -> Spelling | None:
        """How to read the times, or None if the rows need no sorting."""
        clock = time_spelling(self._column(self.roles.time))
        for read in clock.viable.values():
            latest = -np.inf
            for times in map(read, self._column(self.roles.time)):
                if (np.diff(times, prepend=latest) < 0).any():
                    break
                latest = times[-1]
            else:
                return None
        require_one_order(clock, ", or sort the log by time")
        return clock

    def _read_second_log(self) -> Table:
        roles = self.roles
        names = [
            roles.id,
            roles.reward,
            roles.time if roles.window is not None else None,
            roles.arm,
        ]
        request = Request(list(filter(None, names)), self.dialect, notes=self.notes)
        return Table(roles.rewards, "rewards", request, self.progress, optional=[roles.arm])

    def _join_rewards(self) -> Join:
        roles, second, zeros = self.roles, self._rewarded, itertools.repeat(0.0)
        keys = [str(roles.id)] + [roles.arm] * (
            roles.arm in second.labels and roles.arm != roles.id
        )
        join = Join(self.table, second, keys, roles.window)
        paid = map(self._reward.read, second[roles.reward]) if roles.reward else itertools.repeat(1)
        for table, rewards in (self.table, zeros), (second, paid):
            times: Iterator[Any] = zeros
            if roles.window is not None and roles.time:
                require_one_order(clock := time_spelling(table[roles.time]))
                times = map(clock.read, table[roles.time])
            join.deal(
                table, times, (np.nan_to_num(r, nan=roles.missing_reward or 0) for r in rewards)
            )
        join.match(self.notes)
        return join

    def _feature(self, name: str, known: Column | None = None) -> Feature:
        categorical = (*self.roles.categorical, self.roles.user or "")
        return Feature(self.table, name, categorical, self.dialect.decimal, known)

    def _settle(self, features: Iterable[Feature]) -> None:
        others = [self._reward, self._propensity, *(f.spelling for f in self.features.values())]
        spellings = [*others, *(feature.spelling for feature in features)]
        self.marks = settle_marks(spellings, self.table.delimiter, self._known.marks)
        for feature in features:
            feature.check(self.notes)

    @cached_property
    def encoded(self) -> tuple[Encoding, list[str]]:
        """The encoding of the features, and notes on what it loses of them."""
        notes: list[str] = []
        return Encoding([tally.column(notes) for tally in self.tallies()]), notes

    def tallies(self) -> list[Tally]:
        return [feature.tally() for feature in self.features.values()]

    def schemaless_notes(self) -> list[str]:
        return [note for feature in self.features.values() for note in feature.schemaless_notes()]

    def serving_notes(self) -> list[str]:
        return [note for feature in self.features.values() for note in feature.serving_notes()]

    def values(self, encoding: Encoding | None, is_saved: bool = False) -> Streams:
        """The features as an encoding takes them, or with None as they are."""
        if encoding is None:
            return {name: feature.raw() for name, feature in self.features.items()}
        features = self.features
        if is_saved:
            features = {
                column.name: self._feature(column.name, column) for column in encoding.columns
            }
            self._settle(features.values())
        return {column.name: features[column.name].values(column) for column in encoding.columns}

    def stream(self, values: Streams, with_users: bool) -> Iterator[Rows]:
        """The rows in order of time. A log that is out of order is sorted on disk."""
        if self._clock is None:
            return in_chunks(self.batches(values, with_users))
        step = -(-self.n_rows // _SAMPLED_TIMES)
        sample = np.concatenate([times[::step].copy() for times in self._times()])
        timed = self.batches(values | {TIME: self._times()}, with_users)
        return in_order(timed, sample, self.n_rows)

    def load(self, values: Streams) -> Rows:
        """All rows, in order of time, and with the arms on offer."""
        rows = Rows.join(list(self.batches(values, with_users=True)))[self.order]
        if not self.roles.available:
            return rows
        return dataclasses.replace(rows, offers=self.gather(map(self._bits, self._offers())))

    def gather(self, batches: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """One more column for the rows of `load`."""
        return np.concatenate(list(batches))[self.order]

    @cached_property
    def order(self) -> IntArray | slice:
        """Where each row of `load` stood in the source."""
        if self._clock is None:
            return slice(None)
        return np.argsort(np.concatenate(list(self._times())), kind="stable")

    def batches(self, values: Streams, with_users: bool) -> Iterator[Rows]:
        roles, positions = self.roles, self._positions()
        chances = map(self._propensity.read, self._column(roles.propensity))
        users = self._column(roles.user)
        for cells, rewards in zip(self.table[roles.arm], self._rewards(), strict=True):
            arms, size = self.arms_in(cells), len(cells)
            named = next(users).texts() if roles.user and with_users else np.full(size, None)
            yield Rows(
                {name: next(column) for name, column in values.items()},
                arms,
                rewards,
                next(chances, np.ones(size)),
                np.where(named == "", None, named) if self.stranger else named,  # type: ignore[call-overload]
                next(positions, np.ones(size, np.int64)) - self.first_position,
                np.zeros((size, 0), np.uint8),
            )

    def numbers(self, name: str) -> Iterator[FloatArray]:
        """A column of numbers or of vectors that is no feature."""
        self._settle([feature := self._feature(name)])
        feature.spelling.insist()
        return feature.raw()

    def arms_in(self, cells: Cells) -> IntArray:
        fault = "but the log never shows that arm"
        return cells.convert(self.arm_numbers.__getitem__, fault).astype(np.int64)

    def _offers(self) -> Iterator[tuple[IntArray, IntArray]]:
        """The arms on offer, row after row, and how many each row has. None stands for all."""
        need = "which lacks the arm that was shown. List all that were on offer, as in a|b|c."
        for cells, shown in zip(
            self._column(self.roles.available), self.table[self.roles.arm], strict=False
        ):
            flat, lengths = cells.entries(self._separator)
            arms, rows = self.arms_in(flat), np.arange(len(cells)).repeat(lengths)
            is_listed = np.bincount(rows, arms == self.arms_in(shown)[rows], len(cells)) > 0
            cells.require(is_listed | (lengths == 0), need)
            yield arms, lengths

    def _bits(self, offers: tuple[IntArray, IntArray]) -> NDArray[np.uint8]:
        arms, lengths = offers
        bits = np.zeros((len(lengths), -(-len(self.arms) // 8)), np.uint8)
        at = np.arange(len(lengths)).repeat(lengths), arms >> 3
        np.bitwise_or.at(bits, at, (128 >> (arms & 7)).astype(np.uint8))
        bits[lengths == 0] = 255
        return bits

    def _rewards(self) -> Iterator[FloatArray]:
        fill = self.roles.missing_reward or 0.0
        read = map(self._reward.read, self._column(self.roles.parts.get("reward")))
        paid = self._join.rewards() if self._join else read
        return (np.where(np.isnan(rewards), fill, rewards) for rewards in paid)

    def _times(self) -> Iterator[FloatArray]:
        assert self._clock is not None
        return map(self._clock.read, self._column(self.roles.time))

    def _positions(self) -> Iterator[IntArray]:
        need = f"but a position must be a whole number from 0 to {MAX_POSITION}"
        for cells in self._column(self.roles.position):
            cells.require(np.isin(places := read_numbers(cells), range(MAX_POSITION + 1)), need)
            yield places.astype(np.int64)


def _reward_spelling(table: Table, roles: Roles, decimal: str | None) -> Spelling:
    def is_reward(numbers: FloatArray) -> Any:
        return (np.abs(numbers) <= LARGEST) | (
            np.isnan(numbers) & (roles.missing_reward is not None)
        )

    need = (
        f"every row needs a finite reward. If none means 0, pass {option('missing_reward', '0')}."
    )
    readers = _checked(number_readers(decimal, dash=True) | {"flags": read_flags}, is_reward, need)
    return Spelling(table[roles.reward] if roles.reward else (), readers).insist()


def time_spelling(column: Iterable[Cells]) -> Spelling:
    readers = number_readers(None) | TIME_READERS
    return Spelling(column, _checked(readers, np.isfinite, "every row needs a time")).insist()


def _checked(readers: dict[str, Reader], test: Callable[..., Any], need: str) -> dict[str, Reader]:
    def read(reader: Reader, cells: Cells) -> FloatArray:
        good = test(numbers := reader(cells))
        try:
            cells.require(good, f"but {need}")
        except CellError as error:
            error.row = int(cells.rows[-1]) + 1  # It read them all, so this is the fault to name.
            raise
        return numbers

    return {name: partial(read, reader) for name, reader in readers.items()}


def _is_chance(numbers: FloatArray) -> Any:
    return (numbers >= 1 / LARGEST) & (numbers <= 1)
