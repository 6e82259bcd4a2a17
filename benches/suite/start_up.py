"""Import and the first decision, in a new process."""

import subprocess
import sys

FIRST_DECISION = "import dynucb; dynucb.DynUCB(2).select([[1.0, 0.0], [0.0, 1.0]], user=1)"
EMPTY_CACHE = """
import os, tempfile
folder = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = folder.name
"""


class StartUp:
    repeat = 3

    def setup_cache(self) -> None:
        subprocess.run([sys.executable, "-c", FIRST_DECISION], check=True)

    def timeraw_warm(self) -> str:
        return FIRST_DECISION

    def timeraw_cold(self) -> tuple[str, str]:
        return FIRST_DECISION, EMPTY_CACHE
