"""The ratios against their targets, and the tables of the performance page."""

import math
import platform
import re
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_info

from benches.peers.contender import MODES, Contender, Mode
from benches.peers.contenders.dynucb import Dynucb, WithoutShortCut
from benches.peers.contenders.numpy import NumPy
from benches.peers.timing import BATCH, Effort, Race
from benches.targets.measure import Figure
from dynucb.kernels.jit.compiling import has_avx512

START, END = "<!-- peers:start -->", "<!-- peers:end -->"
CHART = "../figures/peers.png"

#: Each mode's title, its unit, and how many of those make a second.
MEASURES: dict[Mode, tuple[str, str, float]] = {
    "round": ("A choice and an update", "µs", 1e6),
    "batch": (f"Batches of {BATCH:,}", "µs a choice", 1e6),
    "fit": (f"Fitting {Effort().fitted_rows:,} rows", "ms", 1e3),
}


class Target(NamedTuple):
    """How many times as fast as the fastest of some rivals dynucb should be."""

    mode: Mode
    rivals: str
    includes: Callable[[type[Contender]], bool]
    least: float | None
    ours: type[Contender] = Dynucb

    def against(self, race: Race) -> tuple[type[Contender], Figure]:
        others = [k for k in race.seconds if self.includes(k) and not issubclass(k, Dynucb)]
        rival = min(others, key=race.seconds.__getitem__)
        name = f"{race.mode} {race.workload.name}{remarks(self.ours)}, {self.rivals}: {rival.name}"
        ratio = race.seconds[rival] / race.seconds[self.ours]
        return rival, Figure(name, ratio, "times", self.least)


def _is_peer(kind: type[Contender]) -> bool:
    return kind.is_peer


def _is_peers_linucb(kind: type[Contender]) -> bool:
    return kind.is_peer and kind.is_linucb


TARGETS = (
    Target("round", "the fastest peer", _is_peer, 6, WithoutShortCut),
    Target("round", "the fastest peer's LinUCB", _is_peers_linucb, None, WithoutShortCut),
    Target("round", "the fastest peer", _is_peer, 10),
    Target("round", "the fastest peer's LinUCB", _is_peers_linucb, 40),
    Target("round", "the NumPy loop", lambda kind: kind is NumPy, None),
    Target("batch", "the fastest peer or NumPy", lambda kind: True, 1.5),
    Target("batch", "the fastest LinUCB", lambda kind: kind.is_linucb, None),
    Target("fit", "the fastest peer or NumPy", lambda kind: True, 1),
)


def figures(races: Sequence[Race]) -> list[Figure]:
    return [target.against(race)[1] for target in TARGETS for race in in_mode(races, target.mode)]


def section(races: Sequence[Race], kinds: Sequence[type[Contender]]) -> str:
    """The Markdown that goes between the markers."""
    blocks = [
        machine(),
        f"![The time of each library on each workload, on a log scale]({CHART})",
        "How many times as fast dynucb is. Below 1, it is the slower.",
        table(_ratios(races)),
        *(table(_times(in_mode(races, mode), kinds)) for mode in MODES),
        "The fastest is in bold. \\* marks a workaround, where the library has no such mode.\n"
        "A dash marks a case that it does not enter, for a reason that its file gives.",
    ]
    return "\n\n".join(blocks)


def rewritten(page: str, text: str) -> str:
    """The page, with `text` in place of what was between its markers."""
    if page.count(START) != 1 or page.count(END) != 1 or page.index(END) < page.index(START):
        raise ValueError(f"the page needs one {START}, and after it one {END}")
    return f"{page.partition(START)[0]}{START}\n\n{text}\n\n{END}{page.partition(END)[2]}"


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    described = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.+)", described)
    processor = model[1] if model else platform.processor() or "an unnamed processor"
    vectors = "AVX-512" if has_avx512() else "AVX2" if " avx2" in described else platform.machine()
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    # SciPy's wheels bring a BLAS of their own.
    pools = [pool for pool in pools if Path(pool["filepath"]).parent.name == "numpy.libs"] or pools
    blas = " and ".join(
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture', 'default')} kernel)"
        for pool in pools
    )
    return (
        f"Measured on {processor} with {vectors}, Python {platform.python_version()}, "
        f"Numba {version('numba')} and NumPy {version('numpy')},\n"
        f"whose BLAS was {blas.replace('openblas', 'OpenBLAS') or 'not identified'}."
    )


def in_mode(races: Sequence[Race], mode: Mode) -> list[Race]:
    return [race for race in races if race.mode == mode]


def remarks(kind: type[Contender]) -> str:
    said = ", ".join(filter(None, [kind.remark, "" if kind.is_linucb else "not LinUCB"]))
    return f" ({said})" if said else ""


def is_workaround(kind: type[Contender], race: Race) -> bool:
    return race.workload.name in kind.workarounds.get(race.mode, "")


def rounded(value: float) -> str:
    """Three digits, without an exponent."""
    value = float(f"{value:.3g}")
    return f"{value:,.{max(2 - math.floor(math.log10(value)), 0)}f}"


def _ratios(races: Sequence[Race]) -> Iterator[list[str]]:
    yield ["", "Against", *(race.workload.name for race in in_mode(races, "round"))]
    for target in TARGETS:
        cells = []
        for rival, figure in map(target.against, in_mode(races, target.mode)):
            verdict = ", **slower**" * (figure.value < 1)
            cells.append(f"{rounded(figure.value)} ({rival.name}){verdict}")
        yield [MEASURES[target.mode][0] + remarks(target.ours), target.rivals, *cells]


def _times(races: Sequence[Race], kinds: Sequence[type[Contender]]) -> Iterator[list[str]]:
    title, unit, scale = MEASURES[races[0].mode]

    def cell(kind: type[Contender], race: Race) -> str:
        if kind not in race.seconds:
            return "-"
        text = rounded(scale * race.seconds[kind])
        text = f"**{text}**" if race.seconds[kind] == min(race.seconds.values()) else text
        return text + " \\*" * is_workaround(kind, race)

    yield [f"{title}, {unit}", *(str(race.workload) for race in races)]
    for kind in kinds:
        if any(kind in race.seconds for race in races):
            label = f"{kind.name} {version(kind.package)}{remarks(kind)}"
            yield [label, *(cell(kind, race) for race in races)]


def table(rows: Iterator[list[str]]) -> str:
    head = next(rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])
