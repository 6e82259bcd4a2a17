"""AutoUCB notices change, forgets as much as it should, and keeps all its other promises."""

import copy

import numpy as np
import pytest

import dynucb
from benches.robustness import part
from dynucb import AutoUCB, Rounds, simulate
from tests.policies.kinds import state_of
from tests.policies.test_auto import world
from tests.serving.test_erasure import numbers


def earned(rounds, **settings):
    return simulate(AutoUCB(rounds.n_features, seed=0, **settings), rounds).rewards.sum()


def watch_of(policy):
    return policy.__getstate__()[0]["watch"]


def test_when_all_tastes_change_it_earns_about_what_a_restart_would():
    totals = np.zeros(3)
    for seed in range(3):
        rounds = world(4, seed=seed).rounds(12_000, seed=seed, change_at=6000)
        restarted = earned(part(rounds, 0, 6000)) + earned(part(rounds, 6000, None))
        totals += earned(rounds), earned(rounds, adapt=False), restarted
    assert totals[0] > 0.95 * totals[2]
    assert totals[1] < 0.85 * totals[2]


@pytest.mark.parametrize("seed", range(3))
def test_where_nothing_changes_it_chooses_as_without_adapting(seed):
    rounds = world(4, seed=seed).rounds(12_000, seed=seed)
    assert earned(rounds) == pytest.approx(earned(rounds, adapt=False), rel=0.02)


def test_it_leaves_an_arm_that_has_stopped_paying():
    chances = np.repeat([[0.6, 0.3], [0.1, 0.3]], [10_000, 1000], axis=0)
    for seed in range(3):
        clicks = np.random.default_rng(seed).random(chances.shape) < chances
        offers = np.tile([0, 1], (11_000, 1))
        rounds = Rounds(np.eye(2), clicks, candidates=offers, users=np.arange(11_000) % 5)
        chosen = simulate(AutoUCB(2, alpha=1, seed=0), rounds).indices
        assert chosen[9000:10_000].mean() < 0.1
        assert chosen[10_500:].mean() > 0.8


def log(count, seed, users=40, factor=1.0, level=0.0):
    random = np.random.default_rng(seed)
    features = np.column_stack([random.normal(size=(count, 2)), np.ones(count)])
    rewards = factor * (features[:, 0] + random.normal(0, 0.5, count)) + level
    return {"features": features, "rewards": rewards, "users": random.integers(users, size=count)}


@pytest.mark.parametrize(
    "episode",
    [log(3000, 1, level=0.3), log(3000, 1, users=1, factor=-1), log(40, 1, factor=-1)],
    ids=["a busy day", "one user turns", "a blip"],
)
def test_it_forgets_nothing_for(episode):
    policy = AutoUCB(3).learn(**log(30_000, 0, 1000)).learn(**episode).learn(**log(1000, 2, 1000))
    assert watch_of(policy)["log_kept"] == watch_of(policy)["log_gain"] == 0


def test_weights_that_make_up_for_dropped_rows_raise_no_alarm():
    random = np.random.default_rng(0)
    clicks, users = random.random(20_000) < 0.5, random.integers(100, size=20_000)
    policy = AutoUCB(1).learn(np.ones((20_000, 1)), clicks, users=users, weights=20 - 19 * clicks)
    assert watch_of(policy)["log_kept"] == 0
    assert policy.predict([[1]], "new").mean == pytest.approx(1 / 21, rel=0.1)


def caught_midway(factor, users=400):
    """A policy from before a change, and the same while its verdict is on the way to the users."""
    before = AutoUCB(3, seed=0).learn(**log(5 * users, 0, users))
    policy = copy.copy(before)
    for seed in range(1, 100):
        policy.learn(**log(10, seed, users, factor))
        header = policy.__getstate__()[0]
        if header["watch"]["kept"] * header["watch"]["gain"] != 1 and header["cursor"] > 100:
            return before, policy
    raise AssertionError("it noticed no change")


both_verdicts = pytest.mark.parametrize("factor", [-1, 100], ids=["forgetting", "a new unit"])


def evidence(policy):
    """Each user's sums, with nothing due."""
    settled = copy.copy(policy)
    settled.decay(1 - 1e-15)
    header, arrays, _ = settled.__getstate__()
    rows, sums = iter(arrays["owner_rows"]), iter(arrays["owner_sums"])
    found, (i, j) = np.zeros((400, 10)), np.tril_indices(4)
    counts = zip(header["ids"], arrays["owner_has_model"], arrays["owner_n_rows"], strict=True)
    for user, has_model, count in counts:
        held = [next(rows) for _ in range(0 if has_model else count)]
        found[user] = next(sums) if has_model else sum(z[i] * z[j] for z in held)
    return found


@both_verdicts
def test_a_verdict_touches_few_users_at_once(factor):
    before, policy = caught_midway(factor, 5000)
    old, new = (p.__getstate__()[1] for p in (before, policy))
    kept = np.isin(old["owner_sums"][:, -1], new["owner_sums"][:, -1])
    assert kept.mean() > 0.8


@both_verdicts
def test_a_restart_in_the_middle_of_a_change_is_exact(factor, tmp_path):
    _, policy = caught_midway(factor)
    policy.save(tmp_path / "policy.npz")
    loaded, rows = dynucb.load(tmp_path / "policy.npz"), log(500, 0, 400, factor)
    assert state_of(loaded.learn(**rows)) == state_of(policy.learn(**rows))


@both_verdicts
def test_a_merge_in_the_middle_of_a_change_adds_what_each_believes(factor):
    before, policy = caught_midway(factor)
    expected = evidence(policy) + evidence(before)
    for one, other in (policy, before), (before, policy):
        np.testing.assert_allclose(evidence(copy.copy(one).merge(other)), expected, 1e-9, 1e-9)


@both_verdicts
def test_a_base_from_before_a_change_counts_once(factor):
    before, policy = caught_midway(factor)
    watch, (i, j) = watch_of(policy), np.tril_indices(4)
    remains = watch["kept"] * watch["gain"] ** (1 * (i == 3) + (j == 3)) * evidence(before)
    merged = copy.copy(before).merge(policy, base=before)
    expected = evidence(before) + evidence(policy) - remains
    np.testing.assert_allclose(evidence(merged), expected, 1e-7, 1e-7)
    with pytest.raises(ValueError, match="did not start from it"):
        merged.merge(before, base=policy)


@both_verdicts
def test_forgetting_a_user_in_the_middle_of_a_change_leaves_the_others(factor):
    _, policy = caught_midway(factor)
    expected = evidence(policy) * (np.arange(400) != 7)[:, None]
    policy.forget(7)
    np.testing.assert_allclose(evidence(policy), expected, 1e-9)


@pytest.mark.parametrize("users", [40, 1500])
def test_a_forgotten_users_last_reward_is_not_kept(users):
    policy = AutoUCB(3).learn(**log(6000, 0, users)).learn([[0, 0, 1]], [0.123456], users=["her"])
    assert policy.__getstate__()[0]["jumps"]["last"] == 0.123456
    policy.forget("her")
    assert "0.123456" not in str(policy.__getstate__()[0])


def test_nothing_is_kept_of_the_rewards_or_the_columns_of_its_only_user():
    files = []
    for seed, units in enumerate([[1, 1, 1], [1e3, 1, 1e-3]]):
        rows = log(60, seed, users=1, factor=units[0])
        policy = AutoUCB(3, seed=0).learn(**rows | {"features": rows["features"] * units})
        policy.forget(0)
        header = policy.__getstate__()[0]
        files.append([numbers(policy), *map(header.get, ["tally", "jumps", "watch", "trial"])])
    np.testing.assert_equal(*files)
