"""Progress bars, on standard error."""

import contextlib
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(description: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes how much is done. The bar is drawn only on a terminal."""
    if not shown:
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns, console = (*Progress.get_default_columns(), MofNCompleteColumn()), Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):  # Older releases would print an empty line.
        yield lambda done: None
        return
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.update(task, completed=done)
