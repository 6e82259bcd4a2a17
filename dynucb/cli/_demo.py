"""`dynucb demo`: a `Bandit` learns which banner to show, from raw rows, beside a uniform choice."""

import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from dynucb import Bandit
from dynucb.cli._demo_papers import compare_policies
from dynucb.cli._terminal import print_table

Visitor = dict[str, Any]

BANNERS = "sale", "app", "lunch", "newsletter"
STOPS = 500, 1000, 2000, 4000, 7000, 10_000, 15_000, 20_000, 30_000, 40_000, 50_000
_BAR, _PAUSE = 30, 0.3  # characters at the best click rate; seconds in which to read a line
_EXAMPLES: list[Visitor] = [
    {"device": "phone", "country": "NO", "age": 21, "hour": 20},
    {"device": "laptop", "country": "DE", "age": 40, "hour": 12},
    {"device": "tablet", "country": "IT", "age": 67, "hour": 7},
    {"device": "laptop", "country": "DE", "age": 35, "hour": 22},
]


def click_chances(visitor: Visitor) -> list[float]:
    """The truth, which the bandit is never told."""
    return [
        0.12 if visitor["country"] == "DE" else 0.05,
        0.20 if visitor["device"] == "phone" and visitor["age"] < 40 else 0.02,
        0.22 if 11 <= visitor["hour"] <= 14 else 0.01,
        0.003 * (visitor["age"] - 18),
    ]


def draw_visitors(count: int, random: np.random.Generator) -> list[Visitor]:
    columns = {
        "device": random.choice(["phone", "laptop", "tablet"], count, p=[0.5, 0.35, 0.15]),
        "country": random.choice(["DE", "IT", "NO"], count),
        "age": random.integers(18, 75, count),
        "hour": random.integers(24, size=count),
    }
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def demo(papers: bool = False) -> None:
    if papers:
        compare_policies()
        return
    random, bandit = np.random.default_rng(0), Bandit(BANNERS, seed=0)
    visitors = draw_visitors(STOPS[-1], random)
    chances = np.array([click_chances(visitor) for visitor in visitors])
    clicks = random.random(chances.shape) < chances
    best = chances.max(axis=1).mean()
    print(f"A simulated shop shows each visitor one of four banners: {', '.join(BANNERS)}.")
    print(f"A Bandit sees rows such as {visitors[0]},")
    print("and hears whether its choice was clicked. Here is the chance of a click as it learns.\n")
    print(f"{'Visitors':>9}  {'Uniform':>7}  {'Bandit':>6}", flush=True)

    earned = 0
    for start, stop in zip((0, *STOPS), STOPS, strict=False):
        began, rows = time.perf_counter(), np.arange(start, stop)
        picks = _serve(bandit, visitors[start:stop], clicks[rows].tolist())
        seconds = (time.perf_counter() - began) / len(rows)
        rate, earned = chances[rows, picks].mean(), earned + clicks[rows, picks].sum()
        bar = "#" * round(_BAR * rate / best)
        print(f"{stop:9,}  {chances[rows].mean():7.1%}  {rate:6.1%}  {bar}", flush=True)
        time.sleep(_PAUSE * sys.stdout.isatty())

    print(f"\nKnowing the truth would give {best:.1%}.")
    print(f"A choice and its update took {1e6 * seconds:.0f} us.\n")
    totals = {
        "A uniform choice": clicks.mean(axis=1).sum(),
        "The best single banner": clicks.sum(axis=0).max(),
        "Bandit": earned,
    }
    print_table(
        "Clicks in all", ["Policy", "Clicks"], ((k, f"{n:,.0f}") for k, n in totals.items())
    )
    print_table(
        "What it shows now",
        [*map(str.title, _EXAMPLES[0]), "Banner"],
        (
            [*map(str, row.values()), BANNERS[bandit.predict(row).mean.argmax()]]
            for row in _EXAMPLES
        ),
        texts=5,
    )
    print("To compare the papers' policies, run: dynucb demo --papers")


def _serve(bandit: Bandit, visitors: Sequence[Visitor], clicks: Sequence[list[bool]]) -> list[int]:
    """The loop that a real site has. Return the position of each banner that was shown."""
    picks = []
    for visitor, clicked in zip(visitors, clicks, strict=True):
        decision = bandit.select(visitor)
        bandit.update(decision, reward=clicked[decision.index])
        picks.append(decision.index)
    return picks
