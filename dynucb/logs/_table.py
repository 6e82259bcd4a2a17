"""What all sources of rows have in common: columns found by name, and read a chunk at a time."""

import contextlib
import gzip
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO, TypeAlias

from dynucb.logs._cells import Cells, option, text_of

CHUNK_ROWS = 8192

Chunk: TypeAlias = dict[str, Cells]


class Table:
    """Rows that can be read more than once. `_read` and `header` are for a source to fill in."""

    name: str
    header: list[str]
    delimiter: str | None = None

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        """The cells of these columns. No chunk is empty."""
        return self._read({name: self.position(name) for name in names})

    def _read(self, positions: dict[str, int]) -> Iterator[Chunk]:
        raise NotImplementedError

    def is_categorical(self, name: str) -> bool:
        """Whether the source has declared that a column holds categories."""
        return False

    def position(self, name: str) -> int:
        found = matches(name, self.header)
        if not found:
            raise ValueError(self._lacks(name))
        if len(found) > 1:
            raise ValueError(f"{self.name} has {len(found)} columns named {name!r}. Rename one.")
        return found[0]

    def _lacks(self, name: str) -> str:
        listed = ", ".join(f"{column!r:.60}" for column in self.header[:12]) or "none"
        more = f" and {len(self.header) - 12} more" if len(self.header) > 12 else ""
        return f"{self.name} has no column {name!r}. Its columns are {listed}{more}."


def folded(name: str) -> str:
    return text_of(name).casefold()


def matches(name: str, header: Sequence[str]) -> list[int]:
    """Where a name stands. Letter case counts only where it tells two columns apart."""
    wanted = folded(name)
    alike = [j for j, column in enumerate(header) if folded(column) == wanted]
    return [j for j in alike if text_of(header[j]) == text_of(name)] or alike


@contextlib.contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """A text file, which may be gzipped. What goes wrong while it is read is put into words."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding, newline="") as file:
            yield file
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text ({getattr(error, 'reason', error)}). Name its encoding "
            f"with {option('encoding')}: Excel writes cp1252, or utf-16 for Unicode text."
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None
