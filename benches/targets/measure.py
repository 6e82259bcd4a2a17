"""How targets are timed and stated."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple


class Figure(NamedTuple):
    """A measurement, and the bound that it should keep, if any."""

    name: str
    value: float
    unit: str = ""
    least: float | None = None
    most: float | None = None

    @property
    def is_met(self) -> bool:
        return (self.least is None or self.value >= self.least) and (
            self.most is None or self.value <= self.most
        )

    def __str__(self) -> str:
        bound = f"at least {self.least:g}" if self.least else ""
        bound = f"at most {self.most:g}" if self.most else bound
        verdict = "" if self.is_met else "MISSED"
        return f"{self.name:66} {self.value:9.3g} {self.unit:5} {bound:15} {verdict}".rstrip()


def interleaved(
    jobs: Mapping[str, Callable[[], object]],
    repeats: int = 9,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Each job's median seconds. They take turns, so that noise hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(1 + repeats):
        for name, job in jobs.items():
            start = clock()
            job()
            times[name].append(clock() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}
