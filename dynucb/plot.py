"""Figures of what `compare` found. Each function draws on `ax`, or on new axes, and returns them.

A band or a bar is one standard error to either side. This module needs the extra `plot`.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from dynucb.policies import Policy
from dynucb.simulation import Comparison, Outcome, brief, standard_error
from dynucb.validation import FloatArray

try:
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator, PercentFormatter
except ImportError as error:
    raise ImportError(
        "dynucb.plot needs Matplotlib. Install dynucb's extra, plot, or run: pip install matplotlib"
    ) from error

__all__ = ["cluster_sizes", "reward_curves", "reward_rates", "sweep"]

_Outcomes: TypeAlias = Comparison | Outcome | Iterable[Outcome]

# Okabe and Ito's colours, which colour-blind readers tell apart. The dashes do so in grey print.
COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
_DASHES = "-", "--", "-.", ":"
_MOST_BARS = 30
_LEVEL_TEXT = 48  # characters of ticks that fit side by side
_TOTAL = "Cumulative reward"


def reward_curves(outcomes: _Outcomes, *, ax: Axes | None = None) -> Axes:
    """Draw the cumulative reward against the round, for a comparison or some of its outcomes.

    Examples
    --------
    >>> from dynucb import LinUCB, compare, datasets
    >>> comparison = compare([LinUCB(65, per="arm")], datasets.digits().rounds(500), seeds=2)
    >>> reward_curves(comparison).figure.savefig("curves.pdf")
    """
    listed, ax = _listed(outcomes), _prepared(ax, "Round", _TOTAL)
    for o in listed:
        _band(ax, np.append(0, o.checkpoints), np.pad(o.curves, [(0, 0), (1, 0)]), o.label)
    ax.set_xlim(0, ax.dataLim.x1)
    ax.xaxis.set_major_formatter("{x:,.10g}")
    return _with_legend(ax)


def reward_rates(outcomes: _Outcomes, *, ax: Axes | None = None) -> Axes:
    """Draw the reward per shown candidate, between one checkpoint and the next.

    With rewards of 0 and 1 this is the click rate. ``compare(every=...)`` sets the checkpoints.

    Examples
    --------
    >>> from dynucb import LinUCB, compare, datasets
    >>> rounds = datasets.digits().rounds(500)
    >>> reward_rates(compare([LinUCB(65, per="arm")], rounds, seeds=2, every=100)).get_ylabel()
    'Reward per shown candidate'
    """
    listed, ax = _listed(outcomes), _prepared(ax, "Round", "Reward per shown candidate")
    for outcome in listed:
        _band(ax, outcome.checkpoints, outcome.rates, outcome.label)
    ax.xaxis.set_major_formatter("{x:,.10g}")
    return _with_legend(ax)


def sweep(outcomes: _Outcomes, setting: str, *, ax: Axes | None = None) -> Axes:
    """Draw the total reward against a setting, whose values are evenly spaced in their order.

    There is a line for each policy and choice of the other settings. A policy that lacks the
    setting is a level line.

    Examples
    --------
    >>> from dynucb import LinUCB, compare, datasets
    >>> rounds, grid = datasets.digits().rounds(500), {"alpha": [0.1, 1.0]}
    >>> comparison = compare([LinUCB(65, per="arm")], rounds, settings=grid, seeds=2)
    >>> sweep(comparison, "alpha").get_xlabel()
    'alpha'
    """
    listed, series = _listed(outcomes), dict[str, list[Outcome]]()
    values = [brief(o.settings[setting]) for o in listed if setting in o.settings]
    if not values:
        varied = sorted({name for outcome in listed for name in outcome.settings})
        raise ValueError(f"the comparison did not vary {setting!r}. It varied {varied}.")
    for outcome in listed:
        others = (f"{k}={brief(v)}" for k, v in outcome.settings.items() if k != setting)
        series.setdefault(", ".join([outcome.policy, *others]), []).append(outcome)

    is_continued = ax is not None and ax.get_xlabel() == setting and bool(ax.containers)
    ax = _prepared(ax, setting, _TOTAL)
    earlier = [tick.get_text() for tick in ax.get_xticklabels()] if is_continued else []
    ticks = list(dict.fromkeys(earlier + values))
    for label, points in series.items():
        style = _next_style(ax, label)
        if setting not in points[0].settings:
            ax.axhline(points[0].mean, linewidth=1, **style)
            continue
        x = [ticks.index(brief(point.settings[setting])) for point in points]
        y, errors = zip(*((point.mean, point.standard_error) for point in points), strict=True)
        ax.errorbar(x, y, np.nan_to_num(errors), marker="o", markersize=4, **style)
    slant = {"rotation": 30, "ha": "right"} if sum(map(len, ticks)) > _LEVEL_TEXT else {}
    ax.set_xticks(range(len(ticks)), ticks, minor=False, parse_math=False, **slant)
    return _with_legend(ax)


def cluster_sizes(source: Outcome | Policy, *, ax: Axes | None = None) -> Axes:
    """Draw the share of the users in each cluster, from the largest down to the 30th.

    For an outcome, a bar is the mean over the seeds of the share at that rank.

    Examples
    --------
    >>> from dynucb import DynUCB
    >>> policy = DynUCB(1, n_clusters=2).learn([[1.0]], [1.0], users=["ann"])
    >>> [float(bar.get_height()) for bar in cluster_sizes(policy).patches]
    [1.0, 0.0]
    """
    sizes = getattr(source, "cluster_sizes", None)
    if sizes is None:
        raise ValueError(f"{source!r:.80} has no clusters. Pass a DynUCB, a CLUB or its outcome.")
    runs = [sizes] if isinstance(source, Policy) else sizes
    shares = np.zeros((len(runs), min(max(map(len, runs)), _MOST_BARS)))
    for row, run in zip(shares, runs, strict=True):
        row[: len(run)] = np.sort(run)[::-1][:_MOST_BARS] / max(run.sum(), 1)
    ax = _prepared(ax, "Cluster, by size", "Share of users")
    errors = standard_error(shares) if len(runs) > 1 else None
    ax.bar(np.arange(shares.shape[1]) + 1, shares.mean(axis=0), yerr=errors, color=COLOURS[0])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlim(0.25, shares.shape[1] + 0.75)
    return ax


def _listed(outcomes: _Outcomes) -> list[Outcome]:
    if isinstance(outcomes, Comparison):
        return outcomes.outcomes
    listed = list(outcomes) if isinstance(outcomes, Iterable) else [outcomes]
    if not listed or not all(isinstance(outcome, Outcome) for outcome in listed):
        raise TypeError(f"pass what compare returned, or some of its outcomes, not {listed!r:.80}")
    return listed


def _prepared(ax: Axes | None, x: str, y: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(xlabel=x, ylabel=y, axisbelow=True)
    ax.grid(axis="y", color="0.9")
    ax.spines[["top", "right"]].set_visible(False)
    if y == _TOTAL:
        ax.yaxis.set_major_formatter("{x:,.10g}")
    return ax


def _next_style(ax: Axes, label: str) -> dict[str, Any]:
    """A name stays text. Left to itself, Matplotlib hides "_x" and reads "$x$" as a formula."""
    n, label = len(ax.lines), label.replace("$", r"\$")
    return {
        "color": COLOURS[n % len(COLOURS)],
        "linestyle": _DASHES[n % len(_DASHES)],
        "label": f" {label}" if label.startswith("_") else label,
    }


def _band(ax: Axes, x: Any, runs: FloatArray, label: str) -> None:
    mean, error = runs.mean(axis=0), np.nan_to_num(standard_error(runs))
    style = _next_style(ax, label)
    ax.fill_between(x, mean - error, mean + error, color=style["color"], alpha=0.15, linewidth=0)
    ax.plot(x, mean, **style)


def _with_legend(ax: Axes) -> Axes:
    ax.legend(frameon=False, fontsize="small")
    return ax
