"""Load Statlog Shuttle, whose files have no header and put spaces between their columns."""

import re
from dataclasses import replace

import numpy as np

from dynucb.datasets._classification import classification
from dynucb.datasets._contexts import Contexts
from dynucb.datasets._files import Files, PathLike, locate

_N_COLUMNS = 10
_CLASSES = range(1, 8)
_CELL = re.compile(r'[^\s,;|"]+')
_WHOLE_NUMBER = re.compile(r"([-+]?[0-9]{1,18})(?:\.00?)?")


def shuttle(path: PathLike) -> Contexts:
    r"""Load Statlog Shuttle from the UCI repository: 58,000 examples of 7 classes.

    Parameters
    ----------
    path : path
        A folder that holds shuttle.trn and shuttle.tst, its parent, or a zip of the two.

    Returns
    -------
    Contexts
        Both files together, as `classification` prepares them.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "shuttle.trn").write_text("9 8 7 6 5 4 3 2 1 1\n")
    ...     _ = pathlib.Path(folder, "shuttle.tst").write_text("1 2 3 4 5 6 7 8 9 4\n")
    ...     shuttle(folder)
    Contexts('Shuttle', 2 examples, 10 features, 2 arms)
    """
    files = locate(path, "shuttle.tst")
    if files.inside is None:
        packed = files.path / "shuttle.trn.Z"
        if packed.exists() and not packed.with_suffix("").exists():
            raise FileNotFoundError(f"{packed} is still compressed. Unpack it with `gzip -d`.")
    table = np.array(_examples(files, "shuttle.trn") + _examples(files, "shuttle.tst"))
    return replace(classification(table[:, :-1], table[:, -1]), name="Shuttle")


def _examples(files: Files, name: str) -> list[list[int]]:
    rows: list[list[int]] = []
    for line, text in enumerate(files.read(name).decode("utf-8-sig", "replace").splitlines(), 1):
        cells = _CELL.findall(text)
        row = [int(match[1]) for match in map(_WHOLE_NUMBER.fullmatch, cells) if match]
        is_title = not rows and 2 * len(row) <= len(cells)
        if not cells or is_title or text.startswith("#"):
            continue
        if not len(row) == len(cells) == _N_COLUMNS or row[-1] not in _CLASSES:
            raise ValueError(
                f"{files.label(name)}, line {line}: found {text[:80]!r}, but a row must be 9 whole "
                "numbers and a class from 1 to 7."
            )
        rows.append(row)
    if not rows:
        raise ValueError(
            f"{files.label(name)} holds no examples. It must be UTF-8 text with 10 whole numbers "
            "a line."
        )
    return rows
