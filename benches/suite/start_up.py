"""Import and the first decision, in a new process."""

FIRST_DECISION = "import dynucb; dynucb.DynUCB(2).select([[1.0, 0.0], [0.0, 1.0]], user=1)"
EMPTY_CACHE = """
import os, tempfile
folder = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = folder.name
"""


class StartUp:
    number, rounds, warmup_time, min_run_count = 1, 1, 0, 1

    def timeraw_warm(self) -> str:
        return FIRST_DECISION

    def timeraw_cold(self) -> tuple[str, str]:
        return FIRST_DECISION, EMPTY_CACHE

    # Should the first warm sample have to compile, the others outvote it.
    timeraw_warm.repeat, timeraw_cold.repeat = 3, 1
