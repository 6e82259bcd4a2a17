"""Import and the first decision, against the least that any user of Numba pays."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benches.suite.start_up import EMPTY_CACHE, FIRST_DECISION
from benches.targets.measure import Figure, interleaved

TRIVIAL = "import numba\n\n@numba.njit(cache=True)\ndef one():\n    return 1\n\none()\n"


def measure(data: Path | None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        trivial = Path(folder, "trivial.py")
        trivial.write_text(TRIVIAL)
        commands = {"numba": [trivial], "warm": ["-c", FIRST_DECISION]}
        seconds = interleaved({name: partial(python, *c) for name, c in commands.items()})
    seconds |= interleaved({"cold": partial(python, "-c", EMPTY_CACHE + FIRST_DECISION)}, repeats=3)
    yield Figure("Import and first decision, warm cache", seconds["warm"], "s")
    ratio = seconds["warm"] / seconds["numba"]
    yield Figure("The same, against Numba and one trivial function", ratio, "times", most=2)
    yield Figure("Import and first decision, cold cache", seconds["cold"], "s", most=10)


def python(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, *arguments], check=True)
