"""The figures show the numbers of the comparison."""

import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

from dynucb import DynUCB, LinUCB, compare, plot
from tests.test_compare import deal


@pytest.fixture(scope="module")
def found():
    policies = {"_a $\\b$": LinUCB(3), "clustered": DynUCB(3)}
    return compare(policies, deal, settings={"n_clusters": [2, 4]}, seeds=3, every=100)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def legend_of(ax):
    ax.figure.draw_without_rendering()  # This raises if a name is read as a formula.
    return [text.get_text().replace(r"\$", "$").strip() for text in ax.get_legend().get_texts()]


def test_curves_start_at_zero_and_end_at_the_mean(found, ax):
    assert plot.reward_curves(found, ax=ax) is ax
    ends = [line.get_xydata()[[0, -1]] for line in ax.lines]
    np.testing.assert_allclose(ends, [[[0, 0], [250, o.mean]] for o in found.outcomes])
    assert legend_of(ax) == ["_a $\\b$", "clustered, n_clusters=2", "clustered, n_clusters=4"]


def test_rates_add_up_to_the_mean(found, ax):
    (line,) = plot.reward_rates(found.best, ax=ax).lines
    assert line.get_ydata() @ [100, 100, 50] == pytest.approx(found.best.mean)


def test_a_sweep_has_a_level_line_for_a_policy_without_the_setting(found, ax):
    level, swept = plot.sweep(found, "n_clusters", ax=ax).lines
    means = [outcome.mean for outcome in found.outcomes]
    assert [level.get_ydata()[0], *swept.get_ydata()] == means
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["2", "4"]
    assert legend_of(ax) == ["_a $\\b$", "clustered"]


def test_a_second_call_adds_to_the_axes(found, ax):
    plot.reward_curves(found.outcomes[1], ax=ax)
    plot.reward_curves(found.outcomes[2], ax=ax).legend()
    assert legend_of(ax) == ["clustered, n_clusters=2", "clustered, n_clusters=4"]
    assert len({line.get_color() for line in ax.lines}) == 2


def test_a_second_sweep_keeps_the_ticks_of_the_first(ax):
    for alphas in [0.1, 0.1 + 0.2], [0.3, 1.0]:
        plot.sweep(compare(LinUCB(3), deal, settings={"alpha": alphas}, seeds=2), "alpha", ax=ax)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["0.1", "0.3", "1.0"]
    assert [list(line.get_xdata()) for line in ax.lines] == [[0, 1], [1, 2]]


def test_cluster_shares_are_ranked_and_add_up_to_one(found, ax):
    heights = [bar.get_height() for bar in plot.cluster_sizes(found.outcomes[2], ax=ax).patches]
    assert heights == sorted(heights, reverse=True)
    assert (len(heights), sum(heights)) == (4, pytest.approx(1))


def test_what_cannot_be_drawn_is_named(found, ax):
    with pytest.raises(ValueError, match="did not vary 'alpha'"):
        plot.sweep(found, "alpha", ax=ax)
    with pytest.raises(ValueError, match="no clusters"):
        plot.cluster_sizes(found.outcomes[0], ax=ax)
    with pytest.raises(TypeError, match="what compare returned"):
        plot.reward_curves(found.table, ax=ax)


def test_without_matplotlib_the_error_names_the_extra():
    program = "import sys, dynucb; sys.modules['matplotlib'] = None; dynucb.plot"
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "extra, plot" in process.stderr
