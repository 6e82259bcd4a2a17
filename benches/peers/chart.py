"""The chart: a panel for each race, and in it a dot for each contender on a log scale."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from benches.peers.contender import MODES, Contender
from benches.peers.contenders.dynucb import Dynucb
from benches.peers.report import MEASURES, in_mode, is_workaround, remarks, rounded
from benches.peers.timing import Race

OURS, PEER, OTHER = "#0072B2", "#D55E00", "#555555"


def draw(races: Sequence[Race], kinds: Sequence[type[Contender]], path: Path) -> None:
    rows = [in_mode(races, mode) for mode in MODES]
    entrants = [[k for k in kinds if any(k in race.seconds for race in row)] for row in rows]
    figure = Figure(figsize=(11, 10), layout="constrained")
    bands = figure.subfigures(len(rows), height_ratios=[len(each) + 4 for each in entrants])
    for band, row, shown in zip(bands, rows, entrants, strict=True):
        title, unit, scale = MEASURES[row[0].mode]
        band.suptitle(f"{title}, {unit}", x=0.01, ha="left", weight="bold")
        panels = band.subplots(1, len(row), sharex=True, sharey=True)
        for ax, race in zip(panels, row, strict=True):
            _panel(ax, race, shown, scale)
        times = [scale * seconds for race in row for seconds in race.seconds.values()]
        panels[0].set(xlim=(min(times) / 2, max(times) * 10), ylim=(len(shown) - 0.4, -0.6))
        panels[0].set_yticks(range(len(shown)), [kind.name + remarks(kind) for kind in shown])
    note = "Left is faster, and each grid line is a factor of 10. * marks a workaround."
    figure.supxlabel(note, size="medium")
    figure.savefig(path, dpi=110)


def _panel(ax: Axes, race: Race, kinds: Sequence[type[Contender]], scale: float) -> None:
    ours = scale * race.seconds[Dynucb]
    ax.axvline(ours, color=OURS, linewidth=0.8)
    for y, kind in enumerate(kinds):
        if kind in race.seconds:
            time = scale * race.seconds[kind]
            colour = OURS if issubclass(kind, Dynucb) else PEER if kind.is_peer else OTHER
            ax.plot([ours, time], [y, y], "-o", color=colour, markevery=[1], linewidth=1)
            label, at = rounded(time) + "*" * is_workaround(kind, race), (max(time, ours), y)
            ax.annotate(label, at, (6, 0), textcoords="offset points", va="center", size="small")
    ax.set_xscale("log")
    ax.set_title(str(race.workload), size="medium")
    ax.xaxis.set(major_locator=LogLocator(numticks=10), minor_locator=NullLocator())
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.grid(axis="x", color="0.9")
    ax.tick_params(length=0, labelsize="small")
    ax.spines[:].set_color("0.8")
