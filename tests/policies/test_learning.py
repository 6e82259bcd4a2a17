"""Rows, weights, late rewards, decay, and erasing users and arms."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

from tests.policies.kinds import (
    EXPLORERS,
    KINDS,
    RIDGE_POLICIES,
    USERS,
    every_policy,
    make,
    offer,
    per_arm_policies,
    per_arm_ridge_policies,
    per_user_policies,
    play,
    predictions,
    ridge_policies,
    state_of,
    traffic,
    trained,
    twin_of,
)
from tests.policies.lockstep import assert_same, teach


def one_row(kind, x=(1.0,), reward=1.0, weight=1.0):
    policy = make(kind, dim=len(x))
    return policy.learn([x], [reward], users=["ann"], arms=[0], weights=[weight])


def mean_and_width(policy, x=(1.0,)):
    mean, width, _ = policy.predict([x], "ann", [0])
    return mean[0], width[0]


@ridge_policies
@pytest.mark.parametrize(("reward", "mean"), [(-4, -2), (250, 125)])
def test_rewards_may_have_any_sign_and_size(kind, reward, mean):
    assert mean_and_width(one_row(kind, reward=reward))[0] == pytest.approx(mean)


@ridge_policies
def test_a_weight_counts_as_so_many_rows(kind):
    updated = make(kind, dim=1)
    updated.update(updated.select([[1]], "ann", [0]), 1, weight=3)
    for policy in updated, one_row(kind, weight=3):
        assert mean_and_width(policy) == pytest.approx((0.75, 0.5))
        assert policy.n_updates == 1
    assert state_of(one_row(kind, weight=0)) == state_of(make(kind, dim=1))
    with pytest.raises(ValueError, match="weights"):
        one_row(kind, weight=-1)


@ridge_policies
def test_decay_moves_toward_the_prior_and_never_past_it(kind):
    policy = one_row(kind, weight=3)
    policy.decay(0.5)
    assert mean_and_width(policy)[0] == pytest.approx(0.6)
    for step in range(10_000):
        policy.decay(0.5)
        assert step % 20 or mean_and_width(policy)[1] <= 1
    assert mean_and_width(policy) == pytest.approx((0, 1))
    assert policy.n_updates == 1


@ridge_policies
def test_an_idle_feature_stays_at_its_prior_under_decay(kind):
    policy, row = make(kind, dim=2), np.array([[1.0, 0.0]])
    for _ in range(10_000):
        policy.update(policy.select(row, "ann", [0]), 1.0)
        policy.decay(0.9)
    assert mean_and_width(policy, (1, 1)) == pytest.approx((0.9, np.sqrt(1.1)))


@every_policy
def test_rows_at_once_in_chunks_and_one_by_one_give_one_model(kind):
    log = traffic(10_000, users=[*USERS, "late"], kind=kind)
    at_once, chunked, singly = make(kind).learn(**log), make(kind), make(kind)
    for start in range(0, 10_000, 1429):
        chunked.learn(**{name: column[start : start + 1429] for name, column in log.items()})
    for x, reward, user, arm in zip(*log.values(), strict=True):
        singly.update(singly.select(x[None], user, [arm]), reward)
    for policy in chunked, singly:
        assert policy.n_updates == 10_000
        np.testing.assert_allclose(predictions(policy), predictions(at_once), rtol=1e-9)


@pytest.mark.parametrize("kind", [*RIDGE_POLICIES, "hierarchical"])
def test_late_rewards_in_any_order_teach_what_was_shown(kind):
    def rewarded(order, overwrite):
        policy, buffer, decisions = make(kind), np.empty((5, 3)), []
        for seed in range(3):
            buffer = buffer if overwrite else buffer.copy()
            buffer[:] = offer(seed)
            decisions.append(policy.select(buffer, "ann"))
        if overwrite:
            buffer[:] = np.nan
        for i in order:
            policy.update(decisions[i], 0.1 * (i + 1))
        return predictions(policy, ["ann"])

    np.testing.assert_allclose(rewarded([2, 0, 1], True), rewarded([0, 1, 2], False), rtol=1e-12)


def three_choices(policy):
    features = offer(dim=policy.n_features)
    yield policy.select(features, "ann"), 1.0
    yield policy.rank(features, 2, "ann"), [1.0, 0.0]
    yield policy.select_many([features] * 2, ["ann", "bo"]), [1.0, 0.0]


@every_policy
def test_a_second_reward_is_refused_but_a_copys_is_not(kind):
    policy = trained(kind, EXPLORERS["exponentiated"])
    for pending, reward in three_choices(policy):
        duplicate = copy.copy(pending)
        policy.update(pending, reward)
        before = state_of(policy)
        with pytest.raises(ValueError, match="already been rewarded"):
            policy.update(pending, reward)
        assert state_of(policy) == before
        assert duplicate.id == pending.id
        policy.update(duplicate, reward)
    assert policy.n_updates == 40


@every_policy
@pytest.mark.parametrize("dim", [2, 4])
def test_a_decision_of_another_shape_is_refused(kind, dim):
    policy, other = trained(kind), make(kind, dim=dim)
    before = state_of(policy)
    for pending, reward in three_choices(other):
        with pytest.raises(ValueError, match=f"{dim} features.*n_features=3"):
            policy.update(pending, reward)
        other.update(pending, reward)
    assert state_of(policy) == before


@per_arm_ridge_policies
def test_new_and_returning_arms_start_from_the_prior(kind):
    policy = make(kind, dim=2, arms=["p", "q", "s"], ridge=100)
    policy.learn([[1, 0], [1, 0]], [1, 0], arms=["p", "q"])
    policy.add_arm("t")
    policy.remove_arm("q")
    assert policy.arms == ["p", "s", "t"]
    policy.add_arm("q")
    policy.add_arm("p")
    assert policy.arms == ["p", "s", "t", "q"]
    assert policy.predict([1, 0]).score == pytest.approx([0.10940, 0.1, 0.1, 0.1], abs=1e-5)


@per_arm_policies
def test_a_late_reward_for_a_removed_arm_is_dropped_with_a_warning(kind):
    policy = make(kind, EXPLORERS["exponentiated"], dim=1, arms=["p", "q"])
    decision, slate = policy.select([1], arms=["p"]), policy.rank([1], 2)
    policy.remove_arm("p")
    before = state_of(policy)
    with pytest.warns(UserWarning, match="removed arm.*'p'"):
        policy.update(decision, 1.0)
    assert state_of(policy) == before
    with pytest.warns(UserWarning, match="removed arm.*'p'"):
        policy.update(slate, [1.0, 1.0])
    assert (policy.arms, policy.n_updates) == (["q"], 1)


@per_arm_ridge_policies
def test_a_removed_arm_that_is_offered_again_can_learn(kind):
    policy = make(kind, dim=1).learn([[1]], [8], arms=["p"])
    policy.remove_arm("p")
    policy.update(policy.select([1], arms=["p"]), 1.0)
    assert policy.predict([1]).mean == pytest.approx([0.5])


@per_arm_policies
def test_a_removed_arm_is_not_offered_by_default(kind):
    policy = trained(kind)
    policy.remove_arm(1)
    assert sorted(policy.rank(offer()[0], 5).arms) == [0, 2, 3, 4]
    assert sorted(policy.rank(offer(count=4), 5).arms) == [0, 2, 3, 4]


@per_user_policies
@pytest.mark.parametrize("rows", [1, 4, 5, 30])
def test_a_forgotten_user_leaves_no_trace_and_her_space_is_clean(kind, rows):
    policy = make(kind)
    twin = twin_of(policy)
    teach(policy, twin, **traffic(20))
    teach(policy, twin, **traffic(rows, 1, users=["private person"]))
    for model in policy, twin:
        model.forget("private person")
        model.forget("a stranger")
    assert b"private person" not in pickle.dumps(policy)
    assert_same(policy, twin, [*USERS, "private person"])
    teach(policy, twin, **traffic(12, 2, users=["heir", "private person"]))
    assert_same(policy, twin, [*USERS, "heir", "private person"])


@pytest.mark.parametrize("kind", ["per-user", "per-arm"])
def test_thousands_of_owners_keep_their_own_rows(kind):
    ids = np.random.default_rng(0).integers(5000, size=25_000)
    policy = make(kind, dim=1)
    for part in np.array_split(ids, 7):
        policy.learn(np.ones((len(part), 1)), part, users=part, arms=part)
    counts = np.bincount(ids, minlength=5000)
    means = [policy.predict([[1.0]], i, [i]).mean[0] for i in range(5000)]
    np.testing.assert_allclose(means, np.arange(5000) * counts / (counts + 1))


RESUME = """
import pickle, sys
from pathlib import Path
import dynucb
from tests.policies.kinds import play
for path in map(Path, sys.argv[1:]):
    policy = dynucb.load(path) if path.suffix == ".npz" else pickle.loads(path.read_bytes())
    print(play(policy, 200, seed=1))
"""


def test_a_new_process_goes_on_with_identical_decisions(tmp_path, request):
    paths, expected = [], []
    for kind in KINDS:
        policy = make(kind, EXPLORERS["exponentiated"])
        play(policy, 200)
        paths += [tmp_path / f"{kind}.npz", tmp_path / f"{kind}.pickle"]
        policy.save(paths[-2])
        paths[-1].write_bytes(pickle.dumps(policy))
        expected += [str(play(policy, 200, seed=1))] * 2
    command = [sys.executable, "-c", RESUME, *paths]
    output = subprocess.check_output(command, cwd=request.config.rootpath, text=True)
    assert output.splitlines() == expected
