"""Results go to standard output, and notices to standard error."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

COMPILING = "Loading the kernels. The first run compiles them, which takes about 20 s."


def notice(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is text, and the others are numbers."""
    columns = [Column(name, justify="right" if i else "left") for i, name in enumerate(header)]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(title, style="bold", soft_wrap=True)
    console.print(table)
