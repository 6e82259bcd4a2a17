"""The DynUCB paper's whole experiment, as a user runs it: start-up, features and figures too."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benches.targets.measure import Figure


def measure(data: Path | None) -> Iterator[Figure]:
    if data is None:
        return
    with tempfile.TemporaryDirectory() as folder:

        def reproduce(*arguments: str) -> None:
            command = [sys.executable, "-m", "dynucb", "reproduce", "--data", data, "--out", folder]
            subprocess.run([*command, *arguments], check=True, capture_output=True)

        reproduce("lastfm", "--seeds", "1", "--rounds", "100")  # Compile.
        start = time.perf_counter()
        reproduce("lastfm")
        reproduce("delicious")
        yield Figure("Reproducing LastFM and Delicious", time.perf_counter() - start, "s", most=60)
