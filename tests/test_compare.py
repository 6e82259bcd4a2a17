"""`compare` is `simulate` many times over, whatever the number of threads."""

import copy
import functools
import itertools
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dynucb
from dynucb import DynUCB, EpsilonGreedy, LinUCB, Rounds, compare, simulate
from tests.policies.kinds import POLICIES, make, state_of, trained

WORLD = dynucb.datasets.planted(n_users=12, n_items=30, n_features=3, seed=0)


def deal(seed):
    return WORLD.rounds(250, seed=seed, n_candidates=5)


@pytest.mark.parametrize("k", [None, 2])
def test_each_run_is_a_simulation_with_its_seed_and_settings(k):
    templates = {kind: make(kind, EpsilonGreedy(0.2)) for kind in POLICIES}
    found = compare(templates, deal, settings={"alpha": [0, 2]}, seeds=[5, 3], k=k, every=100)
    cases = itertools.product(POLICIES, [0, 2])
    for outcome, (kind, alpha) in zip(found.outcomes, cases, strict=True):
        assert (outcome.policy, outcome.settings) == (kind, {"alpha": alpha})
        assert outcome.checkpoints.tolist() == [100, 200, 250]
        for i, seed in enumerate([5, 3]):
            policy = make(kind, EpsilonGreedy(0.2), alpha=alpha, seed=seed)
            paid = simulate(policy, deal(seed), k=k).rewards
            np.testing.assert_allclose(outcome.curves[i], [paid[:t].sum() for t in (100, 200, 250)])
            np.testing.assert_allclose(
                outcome.rates[i], [p.mean() for p in np.split(paid, [100, 200])]
            )
            if hasattr(policy, "cluster_sizes"):
                assert outcome.cluster_sizes[i].tolist() == policy.cluster_sizes.tolist()
        assert outcome.standard_error == pytest.approx(abs(np.diff(outcome.rewards)[0]) / 2)


def test_results_do_not_depend_on_the_number_of_threads():
    templates = {kind: make(kind, dynucb.Thompson(), seed=None) for kind in POLICIES}

    def table(n_jobs):
        counter = itertools.count()  # Even a source with a state of its own deals the same.
        return compare(templates, lambda seed: deal(next(counter)), seeds=4, n_jobs=n_jobs).table

    assert table(1) == table(None) == table(2) == table(9) == table(-1) == table(-50)


@pytest.mark.parametrize("kind", POLICIES)
def test_a_trained_template_is_continued_and_not_changed(kind, tmp_path):
    template = trained(kind, EpsilonGreedy(0.5))
    before = state_of(template)
    (outcome,) = compare(template, deal(0), settings={"alpha": [0.1]}, seeds=2).outcomes
    assert state_of(template) == before
    template.save(tmp_path / "start.npz")
    replica = dynucb.load(tmp_path / "start.npz", seed=1).set_params(alpha=0.1)
    assert outcome.rewards[1] == pytest.approx(simulate(replica, deal(0)).rewards.sum())
    assert outcome.rewards[0] != outcome.rewards[1]


def test_arms_that_were_added_to_a_template_count():
    template, rounds = LinUCB(1, per="arm", seed=0), Rounds(np.ones((20, 1)), np.eye(2)[[1] * 20])
    for arm in "p", "q", "s":
        template.add_arm(arm)
    for play in lambda: simulate(copy.copy(template), rounds), lambda: compare(template, rounds):
        with pytest.raises(ValueError, match="knows 3 arms"):
            play()


def test_a_data_set_deals_its_own_rounds():
    data = dynucb.datasets.classification([[0.0], [1.0]], ["a", "b"])
    (outcome,) = compare([LinUCB(2, per="arm")], data, seeds=[4]).outcomes
    assert outcome.mean == simulate(LinUCB(2, per="arm", seed=4), data.rounds(seed=4)).rewards.sum()
    assert np.isnan(outcome.standard_error)


@pytest.mark.parametrize("library", [pd, pl])
def test_the_tables_are_tidy(library):
    grid = {"n_clusters": np.array([2, 3]), "alpha": [1, 0.5], "explore": [None, EpsilonGreedy()]}
    found = compare([LinUCB(3), DynUCB(3)], deal, settings=grid, seeds=3)
    table, summary = library.DataFrame(found.table), library.DataFrame(found.summary)
    assert (table.shape, summary.shape) == ((36, 6), (12, 6))
    assert set(table.columns) == {"policy", *grid, "seed", "reward"}
    np.testing.assert_allclose(table["reward"].to_numpy().reshape(3, 12).mean(0), summary["mean"])
    assert found.best.mean == summary["mean"].max()
    assert "DynUCB, n_clusters=3, alpha=0.5, explore=None" in str(found)


def test_policies_of_one_class_are_named_by_their_settings():
    found = compare([LinUCB(3), LinUCB(3, per="user"), DynUCB(3)], deal, seeds=1)
    names = ["LinUCB(n_features=3)", "LinUCB(n_features=3, per='user')", "DynUCB"]
    assert [outcome.policy for outcome in found.outcomes] == names


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"policies": []}, "no policies"),
        ({"policies": [LinUCB]}, "made ones"),
        ({"policies": [LinUCB(3), LinUCB(3)]}, "two policies are called"),
        ({"policies": {"narrow": LinUCB(2)}}, "(?s)n_features=2.*narrow"),
        ({"rounds": np.ones((3, 3))}, "must be a Rounds"),
        ({"rounds": lambda seed: WORLD.rounds(10 + seed)}, "different"),
        ({"rounds": Rounds(np.ones((0, 2, 3)), np.ones((0, 2)))}, "no rounds"),
        ({"settings": {"alhpa": [1]}}, "no policy has the setting 'alhpa'"),
        ({"settings": {"alpha": 1}}, "list of values"),
        ({"settings": {"alpha": []}}, "no values"),
        ({"settings": {"alpha": [1, -1]}}, "alpha must be"),
        ({"settings": {"seed": [1]}}, "seeds="),
        ({"settings": {"alpha": range(2000), "ridge": range(2000)}}, "limit"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": [1, 1]}, "twice"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"every": 0}, "every"),
    ],
)
def test_bad_arguments_are_named_and_leave_no_threads(changes, message):
    threads = threading.active_count()
    with pytest.raises((TypeError, ValueError), match=message):
        compare(**{"policies": [LinUCB(3)], "rounds": deal, "seeds": 2} | changes)
    assert threading.active_count() == threads


def test_a_function_that_names_its_seed_is_given_it_by_name():
    dealer = functools.partial(WORLD.rounds, 250, n_candidates=5)
    assert compare(LinUCB(3), dealer, seeds=2).table == compare(LinUCB(3), deal, seeds=2).table
    assert compare(LinUCB(3), WORLD.rounds, seeds=[1]).best.checkpoints[-1] == 50_000


def test_a_removed_arm_stays_out():
    template = LinUCB(1, per="arm", arms=["p", "gone", "q"])
    template.remove_arm("gone")
    rounds = Rounds(np.ones((30, 1)), np.tile([0.0, 1.0], (30, 1)))
    assert compare(template, rounds, seeds=1).best.mean > 25
    assert template.set_params(ridge=2.0).arms == ["p", "q"]


def test_a_subclass_with_its_own_arguments_runs_as_its_base():
    class Mine(LinUCB):
        def __init__(self):
            super().__init__(3, alpha=0.2)

    mine, plain = compare([Mine(), LinUCB(3, alpha=0.2)], deal, seeds=2).outcomes
    assert (mine.policy, mine.mean) == ("Mine", plain.mean)


def test_a_bad_value_is_found_before_any_rounds_are_dealt():
    with pytest.raises(ValueError, match="alpha"):
        compare(LinUCB(3), lambda seed: pytest.fail("dealt"), settings={"alpha": [1, -1]})


def test_a_name_leaves_out_the_settings_that_vary():
    policies = [LinUCB(3, alpha=9), LinUCB(3, per="user")]
    found = compare(policies, deal, settings={"alpha": [0.1 + 0.2]}, seeds=1)
    assert found.outcomes[0].label == "LinUCB(n_features=3), alpha=0.3"


def test_polars_reads_a_table_of_many_seeds():
    found = compare([LinUCB(3), DynUCB(3)], deal(0), settings={"n_clusters": [2]}, seeds=101)
    assert pl.DataFrame(found.table)["n_clusters"].null_count() == 101
