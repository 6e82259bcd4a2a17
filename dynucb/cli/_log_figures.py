"""What --plot draws. Names come from the user's log, and are never read as formulas."""

import contextlib
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dynucb import Evaluation
from dynucb.cli._summary import Summary
from dynucb.cli._terminal import notice, printable
from dynucb.plot import COLOURS

_STYLE: dict[Any, Any] = {"font.size": 9, "pdf.fonttype": 42, "text.parse_math": False}
_MOST_FEATURES, _LONGEST_NAME, _MOST_WARNINGS = 15, 40, 6


def draw_evaluation(found: Evaluation, titles: dict[str, str], path: Path) -> None:
    count, warnings = len(found.policies), found.warnings
    lines = [line for note in warnings[:_MOST_WARNINGS] for line in _wrapped(f"Warning: {note}")]
    lines += [f"And {len(warnings) - _MOST_WARNINGS} more warning(s)."] * (
        len(warnings) > _MOST_WARNINGS
    )
    with _figure(path, 7.5, 1.3 + 0.7 * count + 0.13 * len(lines)) as ax:
        ax.axvspan(found.logged.low, found.logged.high, color="0.92")
        ax.axvline(found.logged.value, color="0.4", linewidth=1, label="Logged")
        for i, (estimator, title) in enumerate(titles.items()):
            value, low, high = np.transpose([own[estimator] for own in found.policies.values()])
            y, reach = np.arange(count) + 0.16 * (i - 1.5), np.array([value - low, high - value])
            ax.errorbar(value, y, xerr=reach, fmt="osD^"[i], color=COLOURS[i], ms=4, label=title)
        sizes = found.effective_sample_size.items()
        ax.set_yticks(
            range(count), [f"{_short(n)}\n{size:,.0f} effective rows" for n, size in sizes]
        )
        if lines:
            ax.figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=7.5, color="#a33")
        ax.set(xlabel="Reward per row, with 95% intervals", ylim=(count - 0.5, -0.5))
        ax.set_title(f"Estimates from {found.rows:,} rows")
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def draw_summary(summary: Summary, path: Path) -> None:
    departures = summary.departures()
    if not departures.any():
        reason = (
            "no weights of this policy stand out"
            if summary.features
            else "this policy has no named weights. Its explain method tells what matters"
        )
        notice(f"warning: There is nothing to draw: {reason}.")
        return
    top = np.sort(np.argsort(-np.abs(departures).max(axis=0), kind="stable")[:_MOST_FEATURES])
    names = [
        f"{group.name} ({group.members:,} users)" if summary.noun == "cluster" else group.name
        for group in summary.groups
    ]
    with _figure(path, 4.5 + 0.25 * len(names), 2.2 + 0.22 * len(top)) as ax:
        reach = np.abs(departures).max()
        image = ax.imshow(departures[:, top].T, "RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
        ax.set_xticks(range(len(names)), list(map(_short, names)), rotation=45, ha="right")
        ax.set_yticks(range(len(top)), [_short(summary.features[j]) for j in top])
        ax.set(title=summary.facts["policy"], xlabel=summary.noun.title())
        ax.figure.colorbar(image, label="Weight" + ", less the mean" * (len(names) > 1))


def _wrapped(note: str) -> list[str]:
    return textwrap.wrap(printable(note), 125, subsequent_indent="    ", max_lines=3)


def _short(name: str) -> str:
    half = _LONGEST_NAME // 2
    return printable(name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[-half:]}")


@contextlib.contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator[Axes]:
    with matplotlib.rc_context(_STYLE):
        figure = Figure((width, height), layout="constrained")
        yield figure.add_subplot()
        figure.savefig(path, dpi=160)
    notice(f"Drew {path}.")
