"""How a column is written. Every reading is kept until a cell rules it out, so none is guessed."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

import numpy as np

from dynucb.logs._cells import CellError, Cells
from dynucb.logs._text import option
from dynucb.validation import FloatArray

Reader: TypeAlias = Callable[[Cells], FloatArray]


class Spelling:
    def __init__(self, column: Iterable[Cells], readers: Mapping[str, Reader]) -> None:
        #: The readings under which all cells make sense.
        self.viable = dict(readers)
        #: What ruled out the reading that lasted longest.
        self.fault: CellError | None = None
        #: The first cell that two viable readings take differently, described.
        self.dispute: str | None = None
        for cells in column:
            self._see(cells)
            if not self.viable:
                break

    def _see(self, cells: Cells) -> None:
        readings, faults = {}, []
        for name, read in list(self.viable.items()):
            try:
                readings[name] = read(cells)
            except CellError as error:
                del self.viable[name]
                faults.append(error.with_traceback(None))
        self.fault = max(faults, key=lambda fault: fault.row, default=self.fault)
        if len(readings) < 2:
            self.dispute = None
        elif not self.dispute:
            first, *others = readings.values()
            differs = (first != others).any(axis=0) & ~np.isnan(first)
            self.dispute = cells.quote(int(np.argmax(differs))) if differs.any() else None

    def insist(self) -> "Spelling":
        """For a column that must have a reading."""
        if not self.viable:
            raise ValueError(str(self.fault or "a column of numbers holds categories"))
        return self

    @property
    def reading(self) -> str:
        """The one that holds, once the marks have been settled."""
        return next(iter(self.viable))

    def read(self, cells: Cells) -> FloatArray:
        return self.viable[self.reading](cells)


def settle_marks(
    spellings: Iterable[Spelling], delimiter: str | None, elsewhere: Iterable[str] = ()
) -> set[str]:
    """Where 1,234 could be either, the other columns and files decide. Return the marks shown."""
    numeric = [spelling for spelling in spellings if spelling.viable.keys() & {".", ","}]
    shown = {s.reading for s in numeric if len(s.viable) == 1}.union(elsewhere)
    for spelling in (s for s in numeric if s.dispute and s.viable.keys() >= {".", ","}):
        if len(shown) == 1:
            spelling.viable = {mark: spelling.viable[mark] for mark in shown}
        elif "," in str(spelling.dispute).rpartition(" is ")[2] or delimiter == ";":
            raise ValueError(
                f"{spelling.dispute}, and nothing shows whether that marks decimals or thousands. "
                f"Give the decimal mark with {option('decimal')}."
            )
    return shown
