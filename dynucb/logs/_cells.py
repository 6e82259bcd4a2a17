"""A stretch of one column as it was stored, and where each of its cells stands."""

import itertools
import math
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from dynucb.validation import FloatArray, IntArray


def option(name: str) -> str:
    """An option as a message names it, since commands and calls give the same messages."""
    return f"--{name.replace('_', '-')} (in Python, {name}=)"


def text_of(value: Any) -> str:
    """One text for a value, however it was stored: 7, 7.0 and " 7" are "7". Missing is ""."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, list | tuple | set | Mapping | np.ndarray):
        raise TypeError(
            f"{value!r:.60} is not a single value. Give each value a column of its own."
        )
    return "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)


def _tidy(texts: Iterable[str]) -> Iterator[str]:
    return map(partial(unicodedata.normalize, "NFC"), map(str.strip, texts))


class CellError(ValueError):
    """A cell that cannot be read, and its row."""

    row = 0


class Cells:
    """`values` is an array if the source has typed them as numbers, and otherwise a list."""

    def __init__(
        self, source: str, name: str, rows: IntArray, values: NDArray[Any] | Sequence[Any]
    ) -> None:
        self.source, self.name, self.rows, self.values = source, name, rows, values

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.values, np.ndarray)

    @cached_property
    def kinds(self) -> frozenset[type]:
        return frozenset(map(type, self.values))

    @cached_property
    def texts(self) -> Sequence[str]:
        """The cells as text, which may still have spaces around it."""
        values = self.values
        if isinstance(values, np.ndarray):
            return list(map(str if values.dtype.kind in "iu" else text_of, values.tolist()))
        if self.kinds <= {str}:
            return values
        texts: list[str] = []
        try:
            texts.extend(map(text_of, values))
        except TypeError as error:
            raise ValueError(f"{self.place(len(texts))}: {error}") from None
        return texts

    def tidied(self) -> list[str]:
        """Each cell as `text_of` gives it."""
        return list(_tidy(self.texts))

    @cached_property
    def coded(self) -> tuple[list[str], IntArray]:
        """Tidied texts, of which some may be equal, and the position of each cell's among them."""
        index = defaultdict[str, int](itertools.count().__next__)
        codes = np.fromiter(map(index.__getitem__, self.texts), np.int64, len(self.texts))
        return list(_tidy(index)), codes

    def convert(self, read: Callable[[str], float], fault: str) -> FloatArray:
        """Read each distinct text once, and refuse the first for which `read` raises."""
        (distinct, codes), numbers = self.coded, list[float]()
        try:
            numbers.extend(map(read, distinct))
        except (KeyError, ValueError):
            self.refuse(int(np.argmax(codes == len(numbers))), fault)
        return np.array(numbers, np.float64)[codes]

    def require(self, good: NDArray[np.bool_], fault: str) -> None:
        """Refuse the first cell that is not good."""
        if not good.all():
            self.refuse(int(np.argmin(good)), fault)

    def refuse(self, index: int, fault: str) -> NoReturn:
        error = CellError(f"{self.quote(index)}, {fault}")
        error.row = int(self.rows[index])
        raise error

    def quote(self, index: int) -> str:
        text = text_of(self.values[index])
        return f"{self.place(index)} is {f'{text!r:.60}' if text else 'empty'}"

    def place(self, index: int) -> str:
        return f"column {self.name!r} in row {self.rows[index]} of {self.source}"
