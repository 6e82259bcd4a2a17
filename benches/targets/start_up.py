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
COLD = {
    "LinUCB": "import dynucb; dynucb.LinUCB(2).select([[1.0, 0.0], [0.0, 1.0]])",
    "Bandit": "import dynucb; dynucb.Bandit(['a', 'b']).select({'age': 30, 'city': 'Oslo'})",
}
WARM_UP = "import dynucb.cli; dynucb.cli.main(['warmup'])"


def measure(data: Path | None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        trivial = Path(folder, "trivial.py")
        trivial.write_text(TRIVIAL)
        commands = {"numba": [trivial], "warm": ["-c", FIRST_DECISION]}
        seconds = interleaved({name: partial(python, *c) for name, c in commands.items()})
    yield Figure("Import and first decision, warm cache", seconds["warm"], "s")
    ratio = seconds["warm"] / seconds["numba"]
    yield Figure("The same, against Numba and one trivial function", ratio, "times", most=2)

    jobs = {name: partial(python, "-c", EMPTY_CACHE + code) for name, code in COLD.items()}
    for name, cold in interleaved(jobs, repeats=3).items():
        yield Figure(f"Import and first decision, cold cache: {name}", cold, "s", most=5)
    warmup = interleaved({"": partial(python, "-c", EMPTY_CACHE + WARM_UP)}, repeats=1)[""]
    yield Figure("dynucb warmup", warmup, "s", most=30)


def python(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
