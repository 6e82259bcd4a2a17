"""Checks of where a command will write, made before its long part."""

import importlib.util
from pathlib import Path
from typing import Any

from dynucb.logs import find_files
from dynucb.storage import probe


def inputs_of(log: list[str], options: dict[str, Any]) -> list[Path]:
    """The files that a command reads."""
    sources = filter(None, [log, options["items"], options["rewards"]])
    return [Path(file.path) for source in sources for file in find_files(source)]


def check_output(flag: str, path: Path, *inputs: Path | None) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder, but {flag} must name a file")
    if any(other and other.resolve() == path.resolve() for other in inputs):
        raise ValueError(f"{flag} would overwrite {path}, which this command uses. Pass another.")
    try:
        probe(path.parent)
    except OSError as error:
        raise OSError(f"cannot write to {path}: {error.strerror}. Pass another {flag}.") from None


def check_plot(path: Path | None, *inputs: Path | None) -> None:
    if path is None:
        return
    if importlib.util.find_spec("matplotlib") is None:
        raise ImportError(
            "--plot needs Matplotlib. Install dynucb's extra, plot, or run: pip install matplotlib"
        )
    check_output("--plot", path, *inputs)
