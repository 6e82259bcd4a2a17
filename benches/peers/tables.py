"""Reward against time on real tables, for the README's picture and docs/explanation/performance.md.

python -m benches.peers.tables FOLDER

The folder holds CSV files whose last column is the label. `Bandit` and the first Vowpal Wabbit get
raw rows. The others get standardised, one-hot features, which are made before the clock starts.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import dynucb
from benches.bandit import FRESH, one_pass, play_vowpal_wabbit, read_tables
from benches.peers.contender import Contender
from benches.peers.contenders.obp import OpenBanditPipeline
from benches.peers.contenders.river import River
from benches.peers.report import machine, rounded, table
from benches.peers.timing import clocked
from benches.peers.workloads import Log, Workload
from benches.suite.raw_worlds import Visits

CHART = Path(__file__).parents[2] / "docs" / "figures" / "tables.png"
OURS, COUNTER = "dynucb Bandit", "A click counter"
Timed = tuple[float, Any]  # seconds, and the picks


def prepared(world: Visits) -> pd.DataFrame:
    frame = pd.DataFrame(world.rows)
    numbers = frame.select_dtypes("number")
    frame[numbers.columns] = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    return frame


def play_square_cb(world: Visits) -> Timed:
    standardised = world._replace(rows=prepared(world).to_dict("records"))
    return clocked(play_vowpal_wabbit, standardised, "--squarecb")


def play_linucb(kind: type[Contender], world: Visits) -> Timed:
    """Rows have length 1, and then a constant. Each arm starts from one row of zeros."""
    x, n_arms = pd.get_dummies(prepared(world)).to_numpy(float), world.means.shape[1]
    x = np.column_stack([x / np.linalg.norm(x, axis=1, keepdims=True), np.ones(len(x))])
    contender = kind(Workload("table", n_arms, x.shape[1]))
    nothing = Log(np.zeros((n_arms, x.shape[1])), np.arange(n_arms), np.zeros(n_arms))
    contender.fit(contender.convert_log(nothing))
    return clocked(contender.play, contender.convert_rounds(x), world.rewards)


PLAYERS: dict[str, Callable[[Visits], Timed]] = {
    OURS: lambda world: clocked(partial(world.play, seed=0)),
    "Vowpal Wabbit": partial(clocked, play_vowpal_wabbit),
    "Vowpal Wabbit, SquareCB": play_square_cb,
    "obp LinUCB": partial(play_linucb, OpenBanditPipeline),
    "River LinUCB": partial(play_linucb, River),
}


def measure(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each table and player. The players take turns."""
    results = []
    for name, frame in tables.items():
        world = one_pass(frame, FRESH[0])
        world.play()  # This loads the kernels.
        for player, play in PLAYERS.items():
            seconds, picks = play(world)
            results.append((name, player, world.worth(picks), 1e6 * seconds / len(picks)))
        counted = dynucb.simulate(dynucb.Popularity(seed=0), dynucb.Rounds(*world[::2]))
        results.append((name, COUNTER, world.worth(counted.indices), np.nan))
    return pd.DataFrame(results, columns=["table", "player", "reward", "us"])


def draw(means: pd.DataFrame) -> None:
    figure = Figure((7, 3.4), layout="constrained")
    ax, counter = figure.subplots(), 100 * means.reward[COUNTER]
    ax.axhline(counter, color="0.5", linestyle=":")
    ax.annotate(COUNTER, (0.01, counter + 1), xycoords=("axes fraction", "data"), color="0.4")
    for player, (reward, us) in means.drop(COUNTER).iterrows():
        ax.plot(us, 100 * reward, "o", color="#0072B2" if player == OURS else "#D55E00", ms=9)
        ax.annotate(
            str(player), (us, 100 * reward), (0, 8), textcoords="offset points", ha="center"
        )
    ax.set(xscale="log", xlim=(means.us.min() / 2.2, means.us.max() * 2.2), ylim=(35, 90))
    ax.set(xlabel="Microseconds for a choice and an update (left is faster)")
    ax.set(ylabel="Right choices, %", title="Learning online, on six public tables")
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHART, dpi=110)


def main(folder: Path) -> None:
    with threadpool_limits(1):
        results = measure(read_tables(folder))
    means = results.groupby("player", sort=False)[["reward", "us"]].mean()
    rows = [["", "Mean reward", "Mean µs a round"]]
    rows += [
        [name, f"{r:.3f}", rounded(us) if us > 0 else ""] for name, (r, us) in means.iterrows()
    ]
    print(results.round(3).to_string(), machine(), table(iter(rows)), sep="\n\n")
    draw(means)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
