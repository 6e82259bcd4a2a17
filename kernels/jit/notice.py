"""Tell a person who is waiting for the compiler. Servers and scripts with a log hear nothing."""

import contextlib
import math
import sys
import time

COMPILING = (
    "dynucb is compiling kernels for this machine. That takes a few seconds, and they are kept for "
    "next time. `dynucb warmup` compiles all of them ahead."
)
_SAME_WAIT = 10.0  # seconds. After a longer pause, it is told again.


class _Notice:
    def __init__(self) -> None:
        self.last, self.is_wanted = -math.inf, True

    def give(self) -> None:
        """Call it whenever a function is compiled."""
        before, self.last = self.last, time.monotonic()
        with contextlib.suppress(AttributeError, OSError, ValueError):  # no open stream
            is_watched = "ipykernel" in sys.modules or sys.stderr.isatty()
            if self.is_wanted and is_watched and self.last - before > _SAME_WAIT:
                print(COMPILING, file=sys.stderr, flush=True)


NOTICE = _Notice()
