"""Results go to standard output, and notices to standard error."""

import contextlib
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Control characters as escapes, so that text from a log cannot steer the terminal."""
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def notice(message: str) -> None:
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


@contextlib.contextmanager
def warnings_as_notices() -> Iterator[None]:
    """They come last, where a reader of the results sees them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    sys.stdout.flush()
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        notice(f"warning: {message}")


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Iterable[str]], texts: int = 1
) -> None:
    """The first `texts` columns are text, and the others are numbers."""
    columns = [
        Column(name, justify="left" if i < texts else "right", overflow="fold")
        for i, name in enumerate(header)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(title, style="bold", soft_wrap=True)
    console.print(table)
