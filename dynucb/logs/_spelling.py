"""How a column is written. Every reading is kept until a cell rules it out, so none is guessed."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from dynucb.logs._cells import CellError, Cells
from dynucb.validation import FloatArray

Reader: TypeAlias = Callable[[Cells], FloatArray]


class Spelling:
    def __init__(self, readers: Mapping[str, Reader]) -> None:
        #: The readings under which all cells so far make sense.
        self.viable = dict(readers)
        #: What ruled out the reading that lasted longest.
        self.fault: CellError | None = None
        #: The first cell that two viable readings took differently: its text, and a description.
        self.dispute: tuple[str, str] | None = None

    def see(self, cells: Cells) -> dict[str, FloatArray]:
        """The cells under each reading that is still viable."""
        readings = {}
        for name, read in list(self.viable.items()):
            try:
                readings[name] = read(cells)
            except CellError as error:
                del self.viable[name]
                if self.fault is None or error.row > self.fault.row:
                    self.fault = error.with_traceback(None)
        if len(readings) < 2:
            self.dispute = None
        elif not self.dispute:
            first, *others = readings.values()
            differs = (first != others).any(axis=0) & ~np.isnan(first)
            if differs.any():
                index = int(np.argmax(differs))
                self.dispute = cells.texts[index], cells.quote(index)
        return readings

    def insist(self, cells: Cells) -> dict[str, FloatArray]:
        """`see`, for a column that must have a reading."""
        readings = self.see(cells)
        if not readings:
            raise ValueError(str(self.fault))
        return readings
