"""`n_jobs` changes how long large work takes, and nothing else."""

import copy
import multiprocessing
import threading

import numpy as np
import pytest

import dynucb
from dynucb.engine import _threads, _workers
from tests.policies.kinds import (
    DIM,
    EXPLORERS,
    USERS,
    choices_of,
    every_explorer,
    every_policy,
    make,
    offer,
    per_arm_policies,
    state_of,
    traffic,
    trained,
)

ARMS = range(5)


@pytest.fixture(autouse=True)
def pools(monkeypatch):
    """Makes small work count as large. Holds the size of each pool that was started."""
    sizes, pool = [], _threads.ThreadPoolExecutor
    monkeypatch.setattr(_workers, "LEAST_EFFORT", 1)
    monkeypatch.setattr(_threads, "ThreadPoolExecutor", lambda n: sizes.append(n) or pool(n))
    return sizes


def pair(kind, explore=None):
    alone = trained(kind, explore)
    return alone, copy.deepcopy(alone).set_params(n_jobs=3)


def assert_same_state(alone, threaded):
    assert state_of(threaded.set_params(n_jobs=None)) == state_of(alone)


def offers_with_ties(size):
    offers = np.random.default_rng(1).normal(size=(size, len(ARMS), DIM))
    offers[::3, 1:] = offers[::3, :1]
    return offers


@every_policy
@every_explorer
def test_a_batch_is_chosen_as_by_one_select_after_another(kind, explore, pools):
    alone, threaded = pair(kind, explore)
    offers, users = offers_with_ties(140), [*USERS, "stranger"] * 20
    expected = [alone.select(*posed, ARMS) for posed in zip(offers, users, strict=True)]
    batch = threaded.select_many(offers, users, ARMS)
    assert choices_of(batch) == [
        {key: choices_of(decision)[0][key] for key in choice}
        for decision, choice in zip(expected, choices_of(batch), strict=True)
    ]
    assert_same_state(alone, threaded)
    assert pools == ([] if isinstance(explore, dynucb.Thompson) else [2])


@per_arm_policies
@every_explorer
@pytest.mark.parametrize("n_jobs", [None, 3])
def test_contexts_are_chosen_for_as_by_one_select_after_another(kind, explore, n_jobs):
    alone, batched = pair(kind, explore)
    contexts, arms = offer(count=700), [*ARMS, "new", "as new"]
    contexts[::50] = 0
    expected = [alone.select(context, arms=arms) for context in contexts]
    batch = batched.set_params(n_jobs=n_jobs).select_many(contexts, arms=arms)
    assert [(d.arm, d.propensity, d._record) for d in batch] == [
        (d.arm, d.propensity, d._record) for d in expected
    ]
    assert_same_state(alone, batched)


@every_policy
@every_explorer
def test_a_catalogue_is_scored_alike(kind, explore, pools):
    alone, threaded = pair(kind, explore)
    table, arms = offer(count=1500).repeat(2, axis=0), [*ARMS] * 600
    for k in 1, 4:
        slates = (policy.rank(table, k, "ann", arms) for policy in (alone, threaded))
        assert choices_of(next(slates)) == choices_of(next(slates))
    np.testing.assert_array_equal(*(p.predict(table, "bo", arms) for p in (alone, threaded)))
    assert_same_state(alone, threaded)
    assert pools


@every_policy
def test_a_log_is_learned_alike(kind, pools):
    alone, threaded = pair(kind)
    users = [*USERS * 200, *range(100, 900)]
    log = traffic(3000 if kind == "club" else 30_000, users=users, kind=kind)
    assert_same_state(alone.learn(**log), threaded.learn(**log))
    assert bool(pools) == isinstance(alone, dynucb.LinUCB | dynucb.LogisticUCB)


@every_policy
@pytest.mark.parametrize("name", ["epsilon", "thompson", "square"])
def test_a_bad_number_in_the_last_part_is_named_and_changes_nothing(kind, name):
    alone, threaded = pair(kind, EXPLORERS[name])
    offers, log = offers_with_ties(600), traffic(200_000 // DIM, kind=kind)
    offers[-1, -1, -1] = log["features"][-1, -1] = np.nan
    with pytest.raises(ValueError, match=r"features\[599, 4, 2\] is nan"):
        threaded.select_many(offers, ["ann"] * 600, ARMS)
    with pytest.raises(ValueError, match=r"features\[2999, 2\] is nan"):
        threaded.rank(offers.reshape(-1, DIM), 2, "ann", [*ARMS] * 600)
    with pytest.raises(ValueError, match="is nan; no rows were learned"):
        threaded.learn(**log)
    assert_same_state(alone, threaded)


def choose_in_threads(policy):
    return policy.select_many(offers_with_ties(90)).indices.tolist()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")  # The test runner is.
def test_no_thread_is_left_so_a_forked_child_can_start_its_own(pools):
    policy, before = pair("shared")[1], threading.enumerate()
    choose_in_threads(policy)
    assert pools
    assert threading.enumerate() == before
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(choose_in_threads, [policy]).get(60) == choose_in_threads(policy)


def test_small_work_starts_no_thread(pools, monkeypatch):
    monkeypatch.setattr(_workers, "LEAST_EFFORT", 2**24)
    choose_in_threads(make("shared", n_jobs=-1).learn(**traffic(1000)))
    assert not pools


def test_n_jobs_counts_as_in_scikit_learn(monkeypatch):
    monkeypatch.setattr(_threads.os, "sched_getaffinity", lambda _: range(8), raising=False)
    assert list(map(_threads.thread_count, [None, 1, 3, -1, -2, -99])) == [1, 1, 3, 8, 7, 1]


def test_where_no_thread_can_start_the_caller_does_all_the_work(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    rows, arms = np.random.default_rng(0).normal(size=(100_000, 25)), np.arange(100_000) % 50
    monkeypatch.setattr("threading.Thread.start", refuse)
    one, two = (
        dynucb.LinUCB(25, per="arm", n_jobs=n).learn(rows, rows[:, 0], arms=arms) for n in (1, 2)
    )
    np.testing.assert_array_equal(one.predict(rows[0]), two.predict(rows[0]))
