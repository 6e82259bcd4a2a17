"""Traffic and reward over time, as SVG."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from dynucb.notices import Markup, shortened, tag
from dynucb.report._tally import Tally
from dynucb.validation import FloatArray

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"
OTHERS = "#9aa0a6"
_WIDTH, _HEIGHT, _LEFT, _TOP, _RIGHT, _BOTTOM = 900, 250, 64, 12, 12, 28
_MOST_PERIODS = 48
_STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30]  # seconds
_STEPS += [60 * n for n in (1, 2, 5, 10, 15, 30)] + [3600 * n for n in (1, 2, 3, 6, 12)]
_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def moment(seconds: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(form)


def duration(seconds: float) -> str:
    unit = next((unit for unit, size in _UNITS.items() if seconds >= size), "second")
    count = f"{seconds / _UNITS[unit]:.3g}"
    return f"{count} {unit}{'s' * (count != '1')}"


def swatch(colour: str) -> Markup:
    return tag("i", style=f"background:{colour}")


class Timeline:
    """The log's span, cut into periods of a round length."""

    def __init__(self, tally: Tally) -> None:
        first, last, self._tally = tally.times.min(), tally.times.max(), tally
        least = (last - first) / _MOST_PERIODS
        self.step = next((s for s in _STEPS if s >= least), 86_400 * math.ceil(least / 86_400))
        self._start = first // self.step * self.step
        self._periods = ((tally.times - self._start) // self.step).astype(np.int64).clip(0)
        self._count = int(self._periods.max()) + 1
        self._pitch = (_WIDTH - _LEFT - _RIGHT) / self._count

    def traffic(self) -> Markup:
        """Stacked bars for the most shown arms, and one for all others."""
        tally, top = self._tally, self._tally.order[: len(COLOURS)]
        ranks = np.full(len(tally.arms), len(top))
        ranks[top] = np.arange(len(top))
        counts = np.zeros((len(top) + 1, self._count))
        np.add.at(counts, (ranks[tally.codes], self._periods), 1)
        names = [shortened(tally.arms[code], 40) for code in top.tolist()]
        names += [f"{len(tally.arms) - len(top):,} others"] * (len(tally.arms) > len(top))
        colours = [*COLOURS[: len(top)], OTHERS]
        axis, tops, bars = _Axis(0, counts.sum(axis=0).max()), counts.cumsum(axis=0), []
        for i, t in np.argwhere(counts).tolist():
            upper, lower = axis.y(tops[i, t]), axis.y(tops[i, t] - counts[i, t])
            hint = tag("title", f"{names[i]}: {counts[i, t]:,.0f}, from {self._label(t)}")
            box = {"x": self._x(t + 0.06), "width": round(0.88 * self._pitch, 1), "y": upper}
            bars.append(tag("rect", hint, **box, height=round(lower - upper, 1), fill=colours[i]))
        keys = (tag("span", swatch(c), tag("bdi", n)) for n, c in zip(names, colours, strict=False))
        chart = self._chart("Traffic over time", axis, bars)
        return tag("div", chart, tag("p", *keys, class_="legend"))

    def reward(self) -> Markup:
        """Each period's mean, with two standard errors around it."""
        is_known = ~np.isnan(self._tally.rewards)
        rewards, periods = self._tally.rewards[is_known], self._periods[is_known]
        filled = np.flatnonzero(counts := np.bincount(periods))
        means, squares = (np.bincount(periods, rewards**k)[filled] / counts[filled] for k in (1, 2))
        variances = np.where(counts[filled] < 30, rewards.var(), (squares - means**2).clip(0))
        reach = 2 * np.sqrt(variances / counts[filled])
        lows, highs = (np.clip(means + s * reach, rewards.min(), rewards.max()) for s in (-1, 1))
        axis = _Axis(min(lows.min(), 0), max(highs.max(), 0))

        def points(periods: Any, values: FloatArray) -> str:
            pairs = zip(periods, values, strict=True)
            return " ".join(f"{self._x(t + 0.5)},{axis.y(value)}" for t, value in pairs)

        band = f"{points(filled, highs)} {points(filled[::-1], lows[::-1])}"
        marks = [tag("polygon", points=band, fill=COLOURS[0], opacity=0.18)]
        marks += [tag("polyline", points=points(filled, means), fill="none", stroke=COLOURS[0])]
        for t, mean in zip(filled.tolist(), means.tolist(), strict=True):
            hint = tag("title", f"{mean:.3g} in {counts[t]:,} rows, from {self._label(t)}")
            centre = {"cx": self._x(t + 0.5), "cy": axis.y(mean)}
            marks.append(tag("circle", hint, **centre, r=3, fill=COLOURS[0]))
        return self._chart("Reward over time", axis, marks)

    def _x(self, period: float) -> float:
        return round(_LEFT + period * self._pitch, 1)

    def _label(self, period: int) -> str:
        start = self._start + period * self.step
        if self.step < 60:
            return moment(start, "%H:%M:%S.%f")[: -3 if self.step < 1 else -7]
        return moment(start, "%d %b %H:%M" if self.step < 86_400 else "%d %b %Y")

    def _chart(self, title: str, axis: "_Axis", marks: Sequence[Markup]) -> Markup:
        labels = (
            tag("text", self._label(t), x=self._x(t), y=_HEIGHT - 8)
            for t in range(0, self._count, math.ceil(self._count / 6))
            if self._x(t) < _WIDTH - 90
        )
        box = f"0 0 {_WIDTH} {_HEIGHT}"
        return tag("svg", *axis.grid(), *labels, *marks, viewBox=box, role="img", aria_label=title)


class _Axis:
    def __init__(self, low: float, high: float) -> None:
        span = high - low or 1.0
        unit = 10.0 ** math.floor(math.log10(span / 4))
        step = next(m * unit for m in (1, 2, 5, 10) if 5 * m * unit >= span)
        first, last = math.floor(low / step), math.ceil((low + span) / step)
        self._ticks = [k * step for k in range(first, last + 1)]

    def y(self, value: float) -> float:
        low, high = self._ticks[0], self._ticks[-1]
        return round(_TOP + (high - value) / (high - low) * (_HEIGHT - _TOP - _BOTTOM), 1)

    def grid(self) -> Iterator[Markup]:
        for tick in self._ticks:
            y = self.y(tick)
            yield tag("line", x1=_LEFT, x2=_WIDTH - _RIGHT, y1=y, y2=y)
            yield tag("text", f"{tick:,.7g}", x=_LEFT - 8, y=y + 4, text_anchor="end")
