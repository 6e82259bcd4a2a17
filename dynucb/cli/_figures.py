"""An experiment's figures, each as PDF and PNG. Only this part of the command needs Matplotlib."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dynucb import Comparison, Outcome, plot
from dynucb.cli._experiments import MEAN, POOLED, Experiment

# Font type 42 is TrueType. Publishers refuse the default, Type 3.
_STYLE: dict[Any, int] = {"font.size": 9, "axes.titlesize": 10, "pdf.fonttype": 42}


def write_figures(comparison: Comparison, plan: Experiment, stem: Path) -> None:
    """Write `stem`-curves.pdf and its like."""
    outcomes, title = comparison.outcomes, plan.data.name
    if plan.best_k is None:
        with _figure(f"{stem}-rates", title, width=6.8) as ax:
            plot.reward_rates(outcomes, ax=ax).set_ylabel("Click rate")
            if legend := ax.get_legend():
                legend.set(loc="center left", bbox_to_anchor=(1, 0.5))
        return

    def dynucb(name: str, k: int) -> Outcome:
        found = next(o for o in outcomes if (o.policy, o.settings) == (name, {"n_clusters": k}))
        return dataclasses.replace(found, policy=f"{name}, K = {k}", settings={})

    with _figure(f"{stem}-sweep", title) as ax:
        plot.sweep([o for o in outcomes if o.settings], "n_clusters", ax=ax)
        ax.set_xlabel("Number of clusters, K")
    with _figure(f"{stem}-curves", title) as ax:
        baselines = [outcome for outcome in outcomes if not outcome.settings]
        plot.reward_curves([dynucb(MEAN, plan.best_k), *baselines], ax=ax)
    for rule, name in ("mean", MEAN), ("pooled", POOLED):
        with _figure(f"{stem}-clusters-{rule}", f"{title}\n{dynucb(name, 16).label}") as ax:
            plot.cluster_sizes(dynucb(name, 16), ax=ax)


@contextlib.contextmanager
def _figure(stem: str, title: str, width: float = 4.6) -> Iterator[Axes]:
    with matplotlib.rc_context(_STYLE):
        figure = Figure((width, 3.2), layout="constrained")
        yield figure.add_subplot(title=title)
        figure.savefig(f"{stem}.png", dpi=200)
        figure.set_layout_engine(None)  # Laying it out again would take longer than drawing it.
        figure.savefig(f"{stem}.pdf")
