"""Read named columns from a text table, as published or as a spreadsheet saves it again."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from dynucb.datasets._files import Files
from dynucb.validation import IntArray

_DELIMITERS = "\t,;|"
_LINES_ABOVE_HEADER = 50
_QUOTED = r'"(?:[^"]|"")*+"'
# Three zeros after the mark could be thousands, as in 1.000, so they are refused.
_WHOLE_NUMBER = re.compile(r"\+?([0-9]{1,18})(?:[.,]00?)?")


class Table:
    """The columns `names` of the file `file`, found by its header."""

    def __init__(self, files: Files, file: str, names: Sequence[str]) -> None:
        self._label, self._names = files.label(file), names
        # Latin-1 takes any byte. Tags are only compared, so those in UTF-8 come out right too.
        lines = io.TextIOWrapper(io.BytesIO(files.read(file)), "latin-1").read().split("\n")
        self._header_line, self._delimiter, header = self._find_header(lines)
        self._lines = lines[self._header_line :]
        self._quotes_everything = '"' in lines[self._header_line - 1]
        self._width = max(column for column, key in enumerate(header) if key) + 1
        self._columns = [header.index(_key(name)) for name in names]
        for name in names:
            if header.count(_key(name)) > 1:
                raise self._error(self._header_line, f"two columns are named {name}. Remove one.")

    def numbers(self) -> IntArray:
        """Return the columns, which hold ids or counts, as (rows, len(names))."""
        if any(self._lines):
            # NumPy reads a tidy file ten times as fast as the loop, which takes all others.
            with suppress(ValueError):
                table = np.loadtxt(
                    self._lines, np.int64, comments=None, delimiter=self._delimiter, ndmin=2
                )
                if table.shape[1] == self._width and table.min() >= 0:
                    return table[:, self._columns]
        rows = [
            [self._number(line, name, cell) for name, cell in zip(self._names, cells, strict=True)]
            for line, cells in self._rows(fewest_cells=self._width)
        ]
        return np.array(rows, np.int64).reshape(-1, len(self._names))

    def texts(self) -> dict[int, str]:
        """Return a mapping from the ids in the first of two columns to the text in the second."""
        texts: dict[int, str] = {}
        for line, (key, text) in self._rows(fewest_cells=1):
            if texts.setdefault(self._number(line, self._names[0], key), text) != text:
                raise self._error(
                    line, f"{self._names[0]} {key} is above too, with another text. Remove one."
                )
        return texts

    def _find_header(self, lines: list[str]) -> tuple[int, str, list[str]]:
        wanted = set(map(_key, self._names))
        for line, text in enumerate(lines[: _LINES_ABOVE_HEADER + 1], 1):
            for delimiter in _DELIMITERS:
                header = [_key(cell) for cell in _split(text[:10_000], delimiter)]
                if wanted <= set(header):
                    return line, delimiter, header
        raise self._error(
            1,
            f"found {lines[0][:60]!r}, and no header with the columns {', '.join(self._names)} "
            f"there or in the next {_LINES_ABOVE_HEADER} lines. The file must be Latin-1 or UTF-8 "
            "text, with tabs, commas or semicolons between its columns.",
        )

    def _rows(self, fewest_cells: int) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the wanted cells of each row that is not empty."""
        blank = ' \t"\x1a' + self._delimiter
        for line, text in enumerate(self._lines, self._header_line + 1):
            is_comment = text.startswith("#") and self._delimiter not in text
            if is_comment or not text.strip(blank):
                continue
            cells = [cell.strip(" \t") for cell in _split(text, self._delimiter)]
            if len(cells) < fewest_cells or any(cells[self._width :]):
                raise self._error(
                    line,
                    f"the header has {self._width} columns, but {text[:60]!r} has {len(cells)}. "
                    f"Mend or remove the row; text that holds {self._delimiter!r} needs quotes.",
                )
            cells += [""] * (self._width - len(cells))
            yield line, [self._unquoted(cells[column]) for column in self._columns]

    def _unquoted(self, cell: str) -> str:
        """Remove quotes that a program added. In the published files they belong to the tag."""
        if not cell.startswith('"') or not re.fullmatch(_QUOTED, cell):
            return cell
        text = cell[1:-1].replace('""', '"')
        needed = any(mark in text for mark in '",;' + self._delimiter)
        return text if needed or self._quotes_everything else cell

    def _number(self, line: int, name: str, cell: str) -> int:
        if match := _WHOLE_NUMBER.fullmatch(cell.strip('"')):
            return int(match[1])
        found = repr(cell[:60]) if cell else "empty"
        raise self._error(
            line, f"{name} is {found}, but it must be a whole number in plain digits, such as 1234."
        )

    def _error(self, line: int, cause: str) -> ValueError:
        return ValueError(f"{self._label}, line {line}: {cause}")


def _key(name: str) -> str:
    """Reduce a column's name to letters and digits, which also drops a byte-order mark."""
    # NULs stay, so that UTF-16 is refused at its header, by the message that names encodings.
    return re.sub("[^a-z0-9\0]", "", name.lower())


def _split(text: str, delimiter: str) -> list[str]:
    """Split a line into cells. Unlike in `csv`, a quote that is never closed is plain text."""
    if '"' not in text:
        return text.split(delimiter)
    mark = re.escape(delimiter)
    return re.findall(f"( *{_QUOTED} *|[^{mark}]*){mark}", text + delimiter)
