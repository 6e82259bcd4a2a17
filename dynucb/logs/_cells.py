"""A stretch of one column as an Arrow array, and where each of its cells stands."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from dynucb.logs._arrow import as_array, cast, is_list, pa, pc
from dynucb.logs._text import list_of, text_of
from dynucb.validation import FloatArray, IntArray

SCIENTIFIC = r"\d(?:[.,]\d+[eE]\+?|[eE]\+)\d\d"
_SAMPLE = 2048
_ROUNDED = "so a spreadsheet or a float has rounded the ids. Save them as text or whole numbers."


class CellError(ValueError):
    """A cell that cannot be read, and its row."""

    row = 0


class Cells:
    """Numbers, times and lists stay as the source has typed them. All else is tidied text."""

    #: For numbers that were text: their decimal mark, and a cell that shows it.
    mark: str | None = None
    mark_at = 0

    def __init__(self, source: str, name: str, rows: range | IntArray, values: Any) -> None:
        self.source, self.name, self.rows, types = source, name, rows, pa.types
        values = pa.concat_arrays(getattr(values, "chunks", [values]))  # A slice is copied out.
        self.is_categorical = types.is_dictionary(values.type)
        if self.is_categorical:
            values = _as_text(values.dictionary).take(values.indices)
        self.is_time_of_day = types.is_time(values.type)
        if types.is_duration(values.type):
            values = pa.array(values.to_numpy(False) / np.timedelta64(1, "s"), from_pandas=True)
        numeric = types.is_integer, types.is_floating, types.is_boolean, types.is_decimal
        self.is_numeric = any(is_kind(values.type) for is_kind in numeric)
        self.is_time = types.is_timestamp(values.type) or types.is_date(values.type)
        self.is_text = not (self.is_numeric or self.is_time or is_list(values.type))
        self.values = values
        if self.is_text:
            self.values = pa.DictionaryArray.from_arrays(*self._encode(), safe=False)

    def __len__(self) -> int:
        return len(self.rows)

    def _encode(self) -> tuple[Any, Any]:
        values = self.values
        if pa.types.is_nested(values.type):
            self.refuse(int(np.argmax(values.is_valid())), "which is not a single value")
        values = values if self.is_numeric else _as_text(values)
        codes, texts = pa.array(np.arange(len(values), dtype=np.int32)), values
        if len(values[:_SAMPLE].unique()) < 0.95 * _SAMPLE:  # Otherwise too few repeat to pay.
            coded = values.dictionary_encode("encode")
            codes, texts = coded.indices, coded.dictionary
        texts = _as_text(texts).fill_null("")
        if pc.all(pc.string_is_ascii(texts)).as_py():
            return codes, pc.ascii_trim_whitespace(texts)
        return codes, pa.array(map(text_of, texts.to_pylist()), pa.string())

    @cached_property
    def coded(self) -> tuple[Any, NDArray[Any]]:
        """The cells as `text_of` gives them: texts, some maybe equal, and which each cell has."""
        values = self.values
        codes, texts = (values.indices, values.dictionary) if self.is_text else self._encode()
        return texts, codes.to_numpy()

    @cached_property
    def seconds(self) -> FloatArray | None:
        """Since 1970, if all are times or ISO 8601."""
        values, codes = (self.values, slice(None)) if self.is_time else self.coded
        for zone in None, "UTC":
            if (times := cast(values, pa.timestamp("us", zone), safe=False)) is not None:
                return np.asarray(times.cast(pa.int64()).to_numpy(False)[codes] / 1e6)
        return None

    def texts(self) -> NDArray[Any]:
        return np.asarray(self.coded[0].to_numpy(zero_copy_only=False)[self.coded[1]])

    def having(self, pattern: str) -> NDArray[np.bool_]:
        """Which cells' whole text matches a regular expression."""
        return np.asarray(self._matching(pattern).to_numpy(zero_copy_only=False)[self.coded[1]])

    def _matching(self, pattern: str) -> Any:
        return pc.match_substring_regex(self.coded[0], f"(?s)^(?:{pattern})$")

    def has(self, pattern: str) -> bool:
        """Whether any cell is text that matches."""
        return self.is_text and bool(pc.any(self._matching(pattern)).as_py())

    def is_empty(self) -> bool:
        return self.is_text and bool(self.having("").all())

    def is_digits(self) -> bool:
        """Whether each cell is text of digits alone, which is quicker to see than any pattern."""
        return self.is_text and bool(pc.all(pc.ascii_is_decimal(self.coded[0])).as_py())

    def check_ids(self) -> None:
        if pa.types.is_floating(self.values.type):
            sizes = np.abs(self.values.to_numpy(zero_copy_only=False))
            self.require(~(sizes >= 2.0 ** (np.finfo(sizes.dtype).nmant + 1)), _ROUNDED)
        elif self.is_text:
            self.require(~self.having(SCIENTIFIC), _ROUNDED)

    def holds_lists(self) -> bool:
        if not self.is_text or not pc.any(pc.starts_with(self.coded[0], "[")).as_py():
            return is_list(self.values.type)
        return bool(self.having(r"\[.*\]|").all())

    def entries(self, separator: str | None = None) -> tuple["Cells", IntArray]:
        """The entries of all lists, and the length of each list. An empty cell has none."""
        lists = self.values
        if not is_list(lists.type):
            texts, codes = self.coded
            parsed = [list_of(text, separator) for text in texts.to_pylist()]
            flat = as_array([entry for entries in parsed for entry in entries])
            lists = pa.ListArray.from_arrays(np.cumsum([0, *map(len, parsed)]), flat).take(codes)
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)
        rows = np.repeat(self.rows, lengths)
        return Cells(self.source, self.name, rows, lists.flatten()), lengths

    def convert(self, read: Callable[[str], float], fault: str, known: Any = None) -> FloatArray:
        """Read each distinct text whose entry in `known` is null, and refuse the first bad one."""
        texts, codes = self.coded
        known = pa.nulls(len(texts), pa.float64()) if known is None else known
        numbers = np.array(known.to_numpy(zero_copy_only=False), np.float64)
        left = np.flatnonzero(known.is_null().to_numpy(zero_copy_only=False))
        for first in range(0, len(left), 256):  # Under a wrong reading, the first will fail.
            some = left[first : first + 256]
            for code, text in zip(some.tolist(), texts.take(some).to_pylist(), strict=True):
                try:
                    numbers[code] = read(text)
                except (KeyError, ValueError):
                    self.refuse(int(np.argmax(codes == code)), fault)
        return numbers.take(codes)

    def require(self, good: NDArray[np.bool_], fault: str) -> None:
        """Refuse the first cell that is not good."""
        if not good.all():
            self.refuse(int(np.argmin(good)), fault)

    def refuse(self, index: int, fault: str) -> NoReturn:
        error = CellError(f"{self.quote(index)}, {fault}")
        error.row = int(self.rows[index])
        raise error from None

    def quote(self, index: int) -> str:
        value = self.values[index].as_py()
        text = str(value) if isinstance(value, list | dict) else text_of(value)
        place = f"column {self.name!r} in row {self.rows[index]} of {self.source}"
        return f"{place} is {f'{text!r:.60}' if text else 'empty'}"


def _as_text(values: Any) -> Any:
    if str(values.type).removeprefix("large_").startswith(("string", "null", "int", "uint")):
        return values.cast(pa.string())
    return pa.array(map(text_of, values.to_pylist()), pa.string())
