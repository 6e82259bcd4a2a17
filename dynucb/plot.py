"""Figures of what `compare` found. Each function draws on `ax`, or on new axes, and returns them.

A band or a bar is one standard error to either side. This module needs the extra `plot`.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from dynucb._arrays import FloatArray
from dynucb._comparison import Comparison, Outcome, standard_error
from dynucb.policies._policy import Policy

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
_COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
_DASHES = "-", "--", "-.", ":"
_MOST_BARS = 30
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
    lines = [
        _band(ax, np.append(0, o.checkpoints), np.pad(o.curves, [(0, 0), (1, 0)]), style)
        for o, style in zip(listed, _styles(), strict=False)
    ]
    ax.set_xlim(0, max(outcome.checkpoints[-1] for outcome in listed))
    ax.xaxis.set_major_formatter("{x:,.10g}")
    return _with_legend(ax, lines, [outcome.label for outcome in listed])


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
    lines = [
        _band(ax, outcome.checkpoints, outcome.rates, style)
        for outcome, style in zip(listed, _styles(), strict=False)
    ]
    ax.xaxis.set_major_formatter("{x:,.10g}")
    return _with_legend(ax, lines, [outcome.label for outcome in listed])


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
    ticks = list(dict.fromkeys(str(o.settings[setting]) for o in listed if setting in o.settings))
    if not ticks:
        varied = sorted({name for outcome in listed for name in outcome.settings})
        raise ValueError(f"the comparison did not vary {setting!r}. It varied {varied}.")
    for outcome in listed:
        others = (f"{k}={v}" for k, v in outcome.settings.items() if k != setting)
        series.setdefault(", ".join([outcome.policy, *others]), []).append(outcome)

    ax, lines = _prepared(ax, setting, _TOTAL), list[Any]()
    for points, style in zip(series.values(), _styles(), strict=False):
        if setting not in points[0].settings:
            lines.append(ax.axhline(points[0].mean, linewidth=1, **style))
            continue
        x = [ticks.index(str(point.settings[setting])) for point in points]
        y, errors = zip(*((point.mean, point.standard_error) for point in points), strict=True)
        lines.append(ax.errorbar(x, y, np.nan_to_num(errors), marker="o", markersize=4, **style))
    ax.set_xticks(range(len(ticks)), ticks, parse_math=False)
    return _with_legend(ax, lines, list(series))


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
    ax.bar(np.arange(shares.shape[1]) + 1, shares.mean(axis=0), yerr=errors, color=_COLOURS[0])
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


def _styles() -> Iterator[dict[str, Any]]:
    for colour, dashes in zip(itertools.cycle(_COLOURS), itertools.cycle(_DASHES)):
        yield {"color": colour, "linestyle": dashes}


def _band(ax: Axes, x: Any, runs: FloatArray, style: dict[str, Any]) -> Any:
    mean, error = runs.mean(axis=0), np.nan_to_num(standard_error(runs))
    ax.fill_between(x, mean - error, mean + error, color=style["color"], alpha=0.15, linewidth=0)
    return ax.plot(x, mean, **style)[0]


def _with_legend(ax: Axes, lines: list[Any], labels: list[str]) -> Axes:
    """Names stay text. Left to itself, Matplotlib hides "_x" and reads "$x$" as a formula."""
    legend = ax.legend(lines, ["x"] * len(labels), frameon=False, fontsize="small")
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
    return ax
