"""AutoUCB's item effects, and what they share with friends."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dynucb
from dynucb import AutoUCB, Rounds
from tests.policies.kinds import (
    FRIENDS,
    USERS,
    every_explorer,
    make,
    offer,
    predictions,
    state_of,
    traffic,
    twin_of,
)
from tests.policies.lockstep import assert_same, teach

SAVED = Path(__file__).parents[1] / "serving" / "format2"
BONUSES = np.array([1.0, -1.0, 0.5, 0.0, -0.5])


def with_bonuses(rows, seed=0, **options):
    """Traffic in which items 0 to 4 pay more or less than their features say."""
    log = traffic(rows, seed, **options)
    return log | {"rewards": log["rewards"] + BONUSES[log["arms"]]}


def world(seed, spread, n_rounds=4000, n_items=60):
    """Rounds whose items have effects of this deviation, and each candidate's mean reward."""
    data = dynucb.datasets.planted(n_users=40, n_items=n_items, n_features=4, seed=seed)
    rounds = data.rounds(n_rounds, seed=seed, n_candidates=10)
    effects = np.random.default_rng(seed).normal(0, spread, n_items)[rounds.candidates]
    tastes = data.tastes[data.communities[rounds.users]]
    means = np.einsum("tnd,td->tn", data.features[rounds.candidates], tastes) + effects
    paid = rounds.rewards + effects
    return Rounds(data.features, paid, candidates=rounds.candidates, users=rounds.users), means


def sums_of(policy):
    """Each item's total and weight."""
    header, arrays, _ = policy.__getstate__()
    fit = header["item_fit"]
    sums = zip(
        fit["totals"] * arrays["item_total"], fit["weights"] * arrays["item_weight"], strict=True
    )
    return defaulting(dict(zip(header["item_ids"], map(np.array, sums), strict=True)))


def defaulting(sums):
    return np.array([sums.get(item, np.zeros(2)) for item in range(5)])


def clicks(policy, rates, rows, seed):
    """Teach it clicks on items that have no features but a constant."""
    random = np.random.default_rng(seed)
    arms = random.integers(len(rates), size=rows)
    paid, users = random.random(rows) < np.take(rates, arms), random.integers(200, size=rows)
    return policy.learn(np.ones((rows, 1)), paid, users=users, arms=arms)


def rates_of(policy, count):
    return policy.predict(np.ones((count, 1)), "new", range(count)).mean


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["auto-effects", "auto-friends"])
def test_any_mix_of_changes_follows_the_twin(kind, seed):
    policy, random = make(kind), np.random.default_rng(seed)
    twin, everybody = twin_of(policy), [*USERS, "absent", "stranger"]
    steps = ["learn", "decay", "befriend", "forget", "remove", "restart"]
    for t, step in enumerate(random.choice(steps, 24, p=[0.45, 0.1, 0.15, 0.1, 0.1, 0.1])):
        one, other = (everybody[i] for i in random.integers(len(everybody) - 1, size=2))
        if step == "learn":
            log = with_bonuses(8, 100 * seed + t)
            log["features"] *= [1, 1, 30]
            teach(policy, twin, **log, weights=random.choice([0, 0.5, 1, 2], 8))
        elif step == "restart":
            policy = pickle.loads(pickle.dumps(policy))
        for each in policy, twin:
            if step == "decay":
                each.decay(0.7)
            elif step == "befriend":
                each.add_friends([(one, other), ("absent", one)])
            elif step == "forget":
                each.forget(one)
            elif step == "remove" and twin.items:
                each.remove_arm(min(twin.items))
        assert_same(policy, twin, everybody, tolerance=1e-7)


def test_a_change_of_one_item_follows_the_twin():
    policy, random = AutoUCB(1, item_effects=True, friends=FRIENDS), np.random.default_rng(0)
    twin = twin_of(policy)
    for t in range(340):
        arm, user = t % 10, USERS[t % 6]
        reward = random.uniform(-0.3, 0.3) + (1.0 if t < 150 or arm else 0.3)
        teach(policy, twin, np.ones((1, 1)), [reward], [user], [arm])
    assert [arm for arm, item in twin.items.items() if item.has_changed] == [0]
    assert_same(policy, twin, tolerance=1e-6)


@pytest.mark.parametrize("spread", [0.1, 0.5])
def test_the_shrinkage_is_learned(spread):
    random, policy = np.random.default_rng(0), AutoUCB(1, item_effects=True)
    effects, arms = random.normal(0, spread, 500), random.integers(500, size=15_000)
    paid, users = (
        3 + effects[arms] + random.normal(0, 0.5, len(arms)),
        np.arange(len(arms)) % 99,
    )
    policy.learn(np.ones((len(arms), 1)), paid, users=users, arms=arms)
    assert 1 / 2.5 < policy.item_ridge / (2 * 0.5**2 / spread**2) < 2.5
    mean, width, _ = policy.predict(np.ones((501, 1)), 0, range(501))
    assert np.corrcoef(mean[:500], effects)[0, 1] > 0.65
    assert width[500] > 1.2 * width[:500].max()


def test_effects_pay_where_items_have_them_and_cost_little_elsewhere():
    def regret(spread, item_effects):
        total = 0.0
        for seed in range(3):
            rounds, means = world(seed, spread)
            chosen = dynucb.simulate(AutoUCB(4, item_effects=item_effects, seed=0), rounds).indices
            total += (means.max(axis=1) - means[np.arange(len(means)), chosen]).mean() / 3
        return total

    assert regret(0.5, True) < 0.5 * regret(0.5, False)
    assert regret(0.0, True) < regret(0.0, False) + 0.005


@pytest.mark.parametrize(
    ("features", "rewards"), [(1, 2.0**40), (2.0**-30, 1), (2.0**20, 2.0**-40)]
)
def test_units_do_not_matter(features, rewards):
    (rounds, means), earned = world(0, 0.5), []
    for x, r in (1, 1), (features, rewards):
        scaled = Rounds(
            x * rounds.features,
            r * rounds.rewards,
            candidates=rounds.candidates,
            users=rounds.users,
        )
        policy = AutoUCB(4, item_effects=True, friends=[(u, u + 1) for u in range(39)], seed=0)
        earned.append(means[np.arange(len(means)), dynucb.simulate(policy, scaled).indices].mean())
    assert earned[1] == pytest.approx(earned[0], rel=0.04)


@pytest.mark.parametrize("others", [0.3, 0.6], ids=["it stood out", "effects were of no use"])
def test_an_item_that_fades_is_noticed_unless_adapt_is_off(others):
    rates = {}
    for adapt in True, False:
        policy = clicks(
            AutoUCB(1, item_effects=True, adapt=adapt), [0.6] + [others] * 29, 60_000, 0
        )
        rates[adapt] = rates_of(clicks(policy, [0.1] + [others] * 29, 4500, 1), 30)
    assert rates[True][0] < 0.25 < 0.5 < rates[False][0]
    assert rates[True][1:] == pytest.approx(others, abs=0.06)


def test_a_change_of_the_rewards_unit_carries_the_effects_along():
    policy, log = make("auto-effects"), with_bonuses(3000, users=range(30))
    before = policy.learn(**log).predict(np.zeros((5, 3)), 0, range(5)).mean
    log = with_bonuses(60, 1, users=range(30))
    policy.learn(**log | {"rewards": 10 * log["rewards"]})
    after = policy.predict(np.zeros((5, 3)), 0, range(5)).mean
    assert after == pytest.approx(10 * before, abs=3)


def test_a_bot_cannot_promote_an_item():
    policy, log = clicks(AutoUCB(1, item_effects=True), [0.2, 0.3, 0.4], 6000, 0), np.ones(3000)
    for seed in range(1, 11):
        policy.learn(np.ones((300, 1)), log[:300], users=["bot"] * 300, arms=[0] * 300)
        clicks(policy, [0.2, 0.3, 0.4], 300, seed)
    assert rates_of(policy, 3) == pytest.approx([0.2, 0.3, 0.4], abs=0.06)


@pytest.mark.parametrize("count", [3, 25, 700])
@pytest.mark.parametrize("alpha", [0, 0.25, 30])
def test_short_cuts_pick_what_exact_scores_do(count, alpha):
    random, policy = np.random.default_rng(count), make("auto-effects", alpha=alpha)
    log = with_bonuses(400)
    policy.learn(**log | {"features": log["features"] * [1, 100, 1]})
    for trial in range(60):
        features = offer(trial, count) * [1, 100, 1] * random.choice([1e-9, 1e-3, 1])
        arms = random.permutation(max(count, 8))[:count].tolist()
        order = np.argsort(-policy.predict(features, "bo", arms).score).tolist()
        assert policy.select(features, "bo", arms).index == order[0]
        assert policy.rank(features, 3, "bo", arms).indices.tolist() == order[:3]


def test_threads_draw_what_one_thread_does():
    features, arms = offer(0, 30_000, 40), range(30_000)
    policy = make("auto-effects", dynucb.Thompson(), 40).learn(**with_bonuses(50, dim=40))
    one, two = (copy.deepcopy(policy).set_params(n_jobs=n) for n in (1, 2))
    assert one.rank(0 * features, 9, "bo", arms).arms == two.rank(0 * features, 9, "bo", arms).arms


@every_explorer
@pytest.mark.parametrize("k", [None, 3])
def test_simulate_is_a_loop_of_calls(explore, k):
    rounds = world(0, 0.5, 150)[0]
    fused, looped = (
        make("auto-effects", explore, 4, friends=[(0, 1), (1, 2), (7, 1)]) for _ in "ab"
    )
    result, arms = dynucb.simulate(fused, rounds, k=k), []
    for items, user, paid in zip(rounds.candidates, rounds.users, rounds.rewards, strict=True):
        slate = looped.rank(rounds.features[items], k or 1, user, items)
        looped.update(slate, paid[slate.indices])
        arms += slate.arms
    assert result.arms.ravel().tolist() == arms
    assert fused.arms == looped.arms == list(dict.fromkeys(arms))
    np.testing.assert_array_equal(predictions(fused, [0, 7]), predictions(looped, [0, 7]))


@pytest.mark.parametrize(
    "call",
    [
        lambda policy: policy.select(offer(), "new"),
        lambda policy: policy.rank(offer(), 2, "new"),
        lambda policy: policy.select_many([offer()], ["new"]),
        lambda policy: policy.learn(offer(), np.ones(5), users=["new"] * 5),
        lambda policy: dynucb.simulate(policy, Rounds([offer()], [np.ones(5)], users=["new"])),
    ],
)
def test_a_call_without_ids_is_refused(call):
    policy = make("auto-effects").learn(**with_bonuses(20))
    policy.select(offer(), "ann", range(5))
    before = state_of(policy)
    with pytest.raises(ValueError, match=r"arms=|candidates="):
        call(policy)
    assert state_of(policy) == before


def test_new_items_are_added_alike_by_the_fast_call_and_under_the_lock(monkeypatch):
    def run(is_fast):
        monkeypatch.setenv("DYNUCB_FAST_CALL", str(int(is_fast)))
        policy, slow = make("auto-effects"), []
        enrol = policy._engine.model.enrol_items
        policy._engine.model.enrol_items = lambda names: slow.append(names) or enrol(names)
        for t in range(900):
            policy.update(policy.select(offer(t, 2), t % 7, [t, t + 1]), t % 3)
            if t == 800:
                policy.remove_arm(policy.arms[0])
        return state_of(policy), len(slow)

    (fast, few), (locked, many) = run(True), run(False)
    assert fast == locked
    assert few < many / 5


def test_candidates_without_ids_are_predicted_as_new_items():
    policy = make("auto-effects").learn(**with_bonuses(50))
    np.testing.assert_array_equal(
        policy.predict(offer(), 2), policy.predict(offer(), 2, [*"abcde"])
    )


def test_a_removed_item_is_erased_and_its_late_reward_dropped():
    policy = make("auto-effects").learn(**with_bonuses(60))
    new, decision = (
        policy.predict(offer(count=1), 2, ["new"]),
        policy.select(offer(count=1), 2, [0]),
    )
    policy.remove_arm(0)
    with pytest.warns(UserWarning, match="removed"):
        policy.update(decision, 1.0)
    policy.add_arm("next")  # It takes the freed slot.
    assert (0 not in policy.arms, policy.n_updates) == (True, 60)
    for arm in 0, "next":
        np.testing.assert_array_equal(policy.predict(offer(count=1), 2, [arm]), new)


def test_decay_leads_back_to_the_prior_however_strong():
    policy = make("auto-effects").learn(**with_bonuses(60))
    before = sums_of(policy)
    for left in 1e-20, 1e-40, 1e-60:
        policy.decay(1e-20)
        np.testing.assert_allclose(sums_of(policy), left * before)
    policy.decay(1e-320)
    assert policy.predict(np.zeros((5, 3)), 2, range(5)).mean == pytest.approx(0)
    assert np.isfinite(predictions(pickle.loads(state_of(policy.learn(**with_bonuses(9)))))).all()


@pytest.mark.parametrize("factor", [1.0, 0.5])
def test_a_merge_adds_what_each_item_has_gained(factor):
    base = make("auto-effects").learn(**with_bonuses(40, arms=range(4)))
    mine, other = copy.deepcopy(base).learn(**with_bonuses(20, 1)), copy.deepcopy(base)
    other.decay(factor)
    other.remove_arm(1)
    other.learn(**with_bonuses(200, 2))
    inherited = factor * sums_of(base) * [[1], [0], [1], [1], [1]]
    whole, gained = copy.deepcopy(mine).merge(other), copy.deepcopy(mine).merge(other, base=base)
    np.testing.assert_allclose(sums_of(whole), sums_of(mine) + sums_of(other))
    np.testing.assert_allclose(sums_of(gained), sums_of(mine) + sums_of(other) - inherited)


def test_a_merge_does_not_bring_back_a_removed_item():
    base = make("auto-effects").learn(**with_bonuses(40))
    mine, other = copy.deepcopy(base), copy.deepcopy(base).learn(**with_bonuses(9, arms=[0]))
    mine.remove_arm(0)
    mine.remove_arm(1)
    with pytest.warns(UserWarning, match=r"removed arm\(s\) \[0\]"):
        mine.merge(other, base=base)
    assert sorted(mine.arms) == [2, 3, 4]


def test_a_merge_passes_on_that_an_item_has_faded():
    base = clicks(AutoUCB(1, item_effects=True), [0.6] + [0.3] * 29, 60_000, 0)
    other = clicks(copy.deepcopy(base), [0.1] + [0.3] * 29, 4500, 1)
    merged = copy.deepcopy(base).merge(other, base=base)
    assert rates_of(merged, 30) == pytest.approx(rates_of(other, 30), abs=0.02)
    assert rates_of(merged, 30)[0] < 0.25


def test_only_policies_that_agree_on_item_effects_merge():
    policy = make("auto-effects").learn(**with_bonuses(9))
    before = state_of(policy)
    with pytest.raises(ValueError, match="other has item_effects=False"):
        policy.merge(make("auto").learn(**traffic(9)))
    assert state_of(policy) == before


def test_the_setting_is_checked_and_can_change_before_any_row():
    with pytest.raises(TypeError, match="item_effects must be True or False"):
        AutoUCB(3, item_effects="yes")
    policy = AutoUCB(3).set_params(item_effects=True).learn(**with_bonuses(9))
    assert (repr(policy), bool(policy.arms)) == ("AutoUCB(n_features=3, item_effects=True)", True)
    with pytest.raises(ValueError, match="item_effects cannot change"):
        policy.set_params(item_effects=False)


def test_compare_varies_both_options():
    grid = {"item_effects": [False, True], "friends": [None, [(0, 1)]]}
    found = dynucb.compare([AutoUCB(4)], world(0, 1.0, 1000)[0], settings=grid, seeds=1)
    assert len({outcome.mean for outcome in found.outcomes}) == 4
    assert found.best.settings["item_effects"]


@pytest.mark.parametrize("seed", range(4))
def test_extreme_rows_leave_it_finite_and_savable(seed, tmp_path):
    policy, random = make("auto-effects"), np.random.default_rng(seed)
    for t in range(12):
        log, sizes = with_bonuses(10, t), random.choice([0, 1e-29, 1, 1e7], 2)
        log |= {"features": sizes[0] * log["features"], "rewards": sizes[1] ** 4 * log["rewards"]}
        policy.learn(**log, weights=random.choice([5e-324, 1e-30, 1, 1e30], 10))
        assert np.isfinite(predictions(policy)).all()
    policy.save(tmp_path / "policy.npz")


def test_a_saved_file_of_format_2_goes_on_as_it_did():
    """The file stands for what users have saved. Never rewrite it."""
    expected = json.loads((SAVED / "auto-effects.json").read_text())
    policy = dynucb.load(SAVED / "auto-effects.npz")
    assert policy.__getstate__()[0]["version"] == 2
    assert (policy.arms, policy.get_params()["friends"].tolist()) == (
        expected["arms"],
        expected["friends"],
    )
    np.testing.assert_allclose(
        predictions(policy, expected["users"])[:, 0], expected["means"], 1e-9
    )


@pytest.mark.parametrize(
    ("name", "value", "fault"),
    [
        ("item_weight", -1.0, "item_weight holds a value that is out of range"),
        ("item_total", np.nan, "item_total holds"),
        ("item_fit_losses", np.inf, "item_fit_losses holds"),
        ("friends", 99, "friends holds a value that is out of range"),
        ("friends", 0, "a friend has no friends"),
        ("friend_nodes", np.nan, "friend_nodes holds"),
    ],
)
def test_inconsistent_state_is_refused(name, value, fault):
    header, arrays, added = make("auto-effects").learn(**with_bonuses(9)).__getstate__()
    arrays[name][:] = value
    with pytest.raises(ValueError, match=fault):
        AutoUCB(1).__setstate__((header, arrays, added))


def test_fit_and_evaluate_key_effects_on_the_logs_arms():
    random = np.random.default_rng(0)
    arms = random.choice(["p", "q"], 600)
    log = {
        "arm": arms,
        "user": random.integers(30, size=600),
        "reward": random.random(600) < 0.2 + 0.5 * (arms == "q"),
        "x": np.ones(600),
    }
    roles = {"arm": "arm", "reward": "reward", "user": "user", "features": ["x"]}
    fitted = dynucb.fit(pd.DataFrame(log), AutoUCB(1, item_effects=True, friends=[(0, 1)]), **roles)
    assert fitted.select({"x": 1.0}, user=0).arm == "q"
    assert sorted(fitted.policy.arms) == ["p", "q"]
    found = dynucb.evaluate(
        pd.DataFrame(log | {"p": 0.5}), ["auto:item_effects=True"], propensity="p", **roles
    )
    assert "item_effects" in str(found)
