"""CSV, TSV and spreadsheets. The header is the first row that holds the named columns."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TextIO

import numpy as np

from dynucb.logs._arrow import as_array, pa, pa_csv, pc
from dynucb.logs._batches import Batch, Request
from dynucb.logs._files import File
from dynucb.logs._text import folded, option, text_of

HEAD_LINES, BLOCK = 100, 2**22  # BLOCK is in characters.
_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"-?\d[\d.,]*\s*")
_BACKSLASHES: dict[str, Any] = {"escapechar": "\\", "doublequote": False}  # as Spark writes


class Header(NamedTuple):
    merit: tuple[int, int]
    names: list[str]
    row: int
    of: str  # its delimiter, or its sheet


def _find_header(candidates: Mapping[str, Iterable[Any]], names: Sequence[str]) -> list[Header]:
    """The best row of each way to read the first rows, and the best of all first."""
    wanted, best = set(map(folded, names)), dict[str, Header]()
    for key, rows in candidates.items():
        with contextlib.suppress(csv.Error):  # Under the wrong delimiter, a field may be too long.
            for number, row in enumerate(itertools.islice(rows, HEAD_LINES), 1):
                found = len(wanted.intersection(map(folded, row)))
                # Where no row has any of the names, the message lists the widest.
                merit = found, 0 if found else sum(map(bool, row))
                if key not in best or merit > best[key].merit:
                    best[key] = Header(merit, list(map(text_of, row)), number, key)
    return sorted(best.values(), key=lambda header: header.merit, reverse=True)


def read_delimited(name: str, file: TextIO, request: Request) -> Iterator[Batch]:
    """Rows are numbered as in a spreadsheet, from the top of the file."""
    head = [line.replace("\ufeff", "") for line in itertools.islice(file, HEAD_LINES)]
    if not "".join(head).strip():
        return
    marks = request.dialect.delimiter or _DELIMITERS
    readings = {mark: csv.reader(head, delimiter=mark, skipinitialspace=True) for mark in marks}
    if not (headers := _find_header(readings, request.names)):
        raise ValueError(f"{name} is not a table: its first field has no end")
    _, header, row, mark = headers[0]
    advice = (
        f" That is row {row}, split at {mark!r}. If it looks wrong, pass {option('delimiter')} "
        f"or {option('encoding')}."
    )
    above = csv.reader(head, delimiter=mark, skipinitialspace=True)
    list(itertools.islice(above, row))
    text = "".join(head[above.line_num :])
    yield Batch(name, range(0), _table(header, []), header, advice=advice)
    while text := text + (file.read(BLOCK) + file.readline()).replace("\ufeff", ""):
        table = _parse_regular(text, header, mark)
        if table is None:
            table = _table(header, list(_mended(text, file, header, mark, name, row + 1)))
        rows, row, text = range(row + 1, row + 1 + len(table)), row + len(table), ""
        yield Batch(name, *_without_filler(rows, table), header, delimiter=mark)


def _parse_regular(text: str, header: list[str], mark: str) -> Any:
    """Arrow's parser, unless a row is ragged or a quote is out of place, which it lets pass."""
    if '"' in text:
        end, breaks = rf"\x{{{ord(mark):x}}}\r\n", r"\r\n" * (mark == "\t")
        field = rf'(?:"(?:[^"{breaks}]|"")*"|[^"{end}]*)'
        if not pc.match_substring_regex(text, f"^(?:{field}[{end}])*{field}$").as_py():
            return None
    data, names = text.encode(errors="replace"), list(map(str, range(len(header))))
    with contextlib.suppress(ValueError):
        table = pa_csv.read_csv(
            pa.py_buffer(data),
            pa_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            pa_csv.ParseOptions(delimiter=mark, newlines_in_values=True, ignore_empty_lines=False),
            pa_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        if '"' in text and len(table) < text.count("\n"):  # Quotes may have swallowed rows.
            fields = (c.filter(pc.match_substring(c, "\n")).to_pylist() for c in table.columns)
            if any(field.count(mark) >= len(header) - 1 for field in itertools.chain(*fields)):
                return None
        return table.rename_columns(header)
    return None


def _mended(
    text: str, file: TextIO, header: list[str], mark: str, name: str, first: int
) -> Iterator[list[str]]:
    """The rows of an irregular block, each under the first quoting that fills the header."""
    lines, done = list(io.StringIO(text, newline="")), 0
    width = max((j for j, label in enumerate(header, 1) if label), default=0)

    def rest() -> Iterator[str]:
        """A field in quotes may run on past the block."""
        for i in itertools.count(done):
            lines.extend(itertools.islice(file, i == len(lines)))
            if i == len(lines):
                return
            yield lines[i]

    for row in itertools.count(first):
        if done == len(lines):
            return
        fault = ""
        for quoting in [{}, _BACKSLASHES] + [{"quoting": csv.QUOTE_NONE}] * (mark == "\t"):
            reader = csv.reader(
                rest(), delimiter=mark, skipinitialspace=True, strict=True, **quoting
            )
            try:
                fields = next(reader)
            except csv.Error as error:
                fault = fault or f"cannot be read ({error}). Look there for a stray quote."
                continue
            spanned = lines[done : done + (n_lines := reader.line_num)]
            if quoting is _BACKSLASHES and '\\"' not in "".join(spanned):
                continue
            if spanned[1:] and _are_rows(spanned, mark, len(header)):
                fields, n_lines = spanned[0].rstrip("\r\n").split(mark), 1
                break
            if not "".join(fields[len(header) if len(fields) >= width else 0 :]).strip():
                break
            fault = fault or (
                f"has {len(fields)} field(s), but the header has {width}: {lines[done]!r:.100}. "
                f"Complete or delete the row, and quote values that hold {mark!r}."
            )
        else:
            raise ValueError(f"row {row} of {name} {fault}")
        done += n_lines
        yield (fields + [""] * len(header))[: len(header)]


def _are_rows(lines: list[str], mark: str, width: int) -> bool:
    """Whether each line is a whole row, so that the quotes around them are text.

    Prose may hold commas, so with any mark but a tab a column of numbers must bear that out.
    """
    rows = [line.split(mark) for line in lines]
    if set(map(len, rows)) != {width}:
        return False
    return mark == "\t" or any(all(map(_NUMBER.fullmatch, c)) for c in zip(*rows, strict=True))


def read_workbook(file: File, request: Request) -> Iterator[Batch]:
    """The first sheet that has the named columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with file.open() as raw:
            book = CalamineWorkbook.from_filelike(io.BytesIO(data := raw.read()))
        has_merges, sheets = b"opendocument" not in data[:100], {}
        for name in book.sheet_names:
            page = book.get_sheet_by_name(name, load_merged_cells=has_merges)
            sheets[name] = grid = page.to_python(False)
            # A cell that is merged over several rows holds for each, as in pandas' indexes.
            for (top, left), (bottom, _) in page.merged_cell_ranges if has_merges else ():
                for below in grid[top + 1 : bottom + 1]:
                    below[left : left + 1] = grid[top][left : left + 1]
    except CalamineError as error:
        raise ValueError(
            f"{file.name} cannot be read as a spreadsheet ({error}). Unpack it if it is a zip."
        ) from None
    headers = _find_header(sheets, request.names)
    for merit, header, row, sheet in headers[:1]:
        if others := [other.of for other in headers[1:] if other.merit == merit]:
            request.notes.append(f"Of {file.name}, sheet {sheet!r} is read, and not {others}.")
        body = [[None if cell == "" else cell for cell in cells] for cells in sheets[sheet][row:]]
        rows = range(row + 1, row + 1 + len(body))
        yield Batch(file.name, *_without_filler(rows, _table(header, body)), header)


def _table(header: list[str], rows: Sequence[Sequence[Any]]) -> Any:
    return pa.table([as_array([row[j] for row in rows]) for j in range(len(header))], header)


def _without_filler(rows: range, table: Any) -> tuple[Any, Any]:
    """Pass over empty rows, and the header where files were put end to end."""
    suspects = np.arange(len(rows))
    for label, column in zip(table.column_names, table.columns, strict=True):
        cells = column if len(suspects) == len(rows) else column.take(suspects)
        texts = pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))
        suspects = suspects[pc.is_in(texts, pa.array(["", label])).to_numpy()]
        if not len(suspects):
            return rows, table
    kept = np.delete(np.arange(len(rows)), suspects)
    return rows.start + kept, table.take(kept)
