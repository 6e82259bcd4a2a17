"""The papers' experiments on the real data, against figures from an independent implementation.

A figure is met within four standard errors of the difference.
"""

import math

import pytest

from dynucb.cli._experiments import EXPERIMENTS
from dynucb.cli._reproduce import run
from tests.shared_data import data_or_skip

REWARDS = {  # The mean and its error on LastFM, and then on the rebuilt Delicious.
    "LinUCB-SIN": (8381, 38, 467, 19),
    "LinUCB-IND": (1290, 16, 450, 15),
    "CLUB": (5824, 38, 238, 19),
    "DynUCB, mean, n_clusters=16": (2482, 55, 671, 20),
    "DynUCB, pooled, n_clusters=16": (4461, 124, 260, 20),
}
RATES = {  # On top-10 clicks, and then on Shuttle.
    "Pure exploitation": (0.347, 0.004, 0.806, 0.006),
    "Epsilon-greedy, 0.05": (0.411, 0.0015, 0.838, 0.006),
    "EG-greedy": (0.409, 0.002, 0.853, 0.007),
    "LinUCB, alpha=1": (0.437, 0.0015, 0.924, 0.003),
    "Gradient-LinUCB, alpha=1": (0.432, 0.0015, 0.910, 0.003),
    "LinUCB, alpha=0.01": (0.351, 0.004, 0.817, 0.007),
    "Gradient-LinUCB, alpha=0.01": (0.410, 0.002, 0.850, 0.007),
}


def outcomes(plan, labels):
    """Those of the policies with a reference. The others need only run, so they get one seed."""
    policies = {
        name: policy
        for name, policy in plan.policies.items()
        if any(label == name or label.startswith(f"{name}, ") for label in labels)
    }
    others = {name: policy for name, policy in plan.policies.items() if name not in policies}
    run(plan._replace(policies=others, settings={}, n_seeds=1), -1)
    return {o.label: o for o in run(plan._replace(policies=policies), -1).outcomes}


def assert_met(found, references, per=1):
    for label, (mean, error) in references.items():
        ours = found[label]
        assert abs(ours.mean / per - mean) < 4 * math.hypot(ours.standard_error / per, error), ours


@pytest.mark.parametrize(("name", "column"), [("lastfm", 0), ("delicious", 2)])
def test_the_dynucb_paper(name, column):
    plan = EXPERIMENTS[name](data_or_skip(f"hetrec2011-{name}-2k"))
    if plan.data.name == "Delicious":
        pytest.skip("the figures are those of the copy without tag weights")
    found = outcomes(plan._replace(settings={"n_clusters": [16]}), REWARDS)
    assert_met(found, {label: row[column : column + 2] for label, row in REWARDS.items()})
    if name == "delicious":
        shares = [s.max() / s.sum() for s in found["DynUCB, mean, n_clusters=16"].cluster_sizes]
        assert sum(shares) / len(shares) == pytest.approx(0.58, abs=0.03)


@pytest.mark.parametrize(
    ("name", "folder", "column", "decreasing"),
    [
        ("clicks", "hetrec2011-lastfm-2k", 0, {"Epsilon-decreasing, c=1000": (0.424, 0.0015)}),
        ("shuttle", "uci-shuttle", 2, {"Epsilon-decreasing, c=30": (0.856, 0.007)}),
    ],
)
def test_the_click_rates(name, folder, column, decreasing):
    plan = EXPERIMENTS[name](data_or_skip(folder))
    references = {label: row[column : column + 2] for label, row in RATES.items()} | decreasing
    assert_met(outcomes(plan, references), references, per=plan.n_rounds * (plan.k or 1))
