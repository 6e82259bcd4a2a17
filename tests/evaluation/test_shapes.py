"""Arms that come and go, users who come back, and logs without propensities."""

import numpy as np
import pandas as pd
import pytest

import dynucb
from dynucb.cli._evaluate import TITLES
from dynucb.cli._log_figures import draw_evaluation
from tests.evaluation.worlds import World, evaluate, regulars, seasonal
from tests.shared_data import data_or_skip

SEASONAL = seasonal(8000, seed=0)


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def test_no_policy_chooses_an_arm_that_was_not_on_offer():
    saved = dynucb.fit(seasonal(2000, seed=1), arm="arm", reward="reward")
    policies = {
        "uniform": "uniform",
        "saved": saved,
        "c": {"c": 1},
        "new": "linucb",
        "count": "popularity",
    }
    found = evaluate(SEASONAL, policies, available="on")
    truths = dict.fromkeys(policies, 0.3) | {"uniform": (0.1 + 0.7 / 3) / 2}
    for name, truth in truths.items():
        # From a cold start, a greedy count may never try c, so its replay has no fixed truth.
        keys = ["ips", "snips", "dr"] + ["replay"] * (name != "count")
        assert all(holds(found.policies[name][key], truth) for key in keys), name
    (note,) = found.warnings
    assert note.startswith(f"In {np.sum(SEASONAL['on'] == 'a|b'):,} row(s), c gives a chance")


def test_without_the_arms_on_offer_the_warning_names_the_option():
    assert "--available" in evaluate(SEASONAL, {"c": {"c": 1}}).warnings[0]


@pytest.mark.parametrize(
    "spell", [lambda arms: arms, str, " | ".join, lambda arms: arms[::-1] * (len(arms) < 3)]
)
def test_the_arms_on_offer_in_any_form(spell):
    log = seasonal(300, seed=0)
    spelled = log | {"on": [spell(text.split("|")) for text in log["on"].tolist()]}
    twins = (evaluate(each, ["uniform", "linucb"], available="on") for each in (log, spelled))
    assert len({found.to_json() for found in twins}) == 1


def test_the_arm_that_was_shown_must_have_been_on_offer():
    log = {"arm": [1, 2], "reward": [0, 1], "p": [0.5, 0.5], "on": [[1, 3], [1, 3]]}
    with pytest.raises(ValueError, match=r"'on' in row 1 .* lacks the arm that was shown"):
        evaluate(log, "uniform", available="on")
    assert dynucb.fit(log | {"arm": [1, 1]}, arm="arm", reward="reward", available="on").arms == [
        "1",
        "3",
    ]


EXPLORERS = (
    None,
    dynucb.EpsilonGreedy(0.2),
    dynucb.SquareCB(),
    dynucb.Thompson(),
    dynucb.ExponentiatedGradient(),
)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [(dynucb.LinUCB, {"per": "arm", "explore": explorer}) for explorer in EXPLORERS]
    + [
        (dynucb.LinUCB, {}),
        (dynucb.LogisticUCB, {"per": "arm"}),
        (dynucb.DynUCB, {}),
        (dynucb.CLUB, {"users": []}),
    ]
    + [(dynucb.AutoUCB, {}), (dynucb.HierarchicalUCB, {})],
)
@pytest.mark.parametrize("options", [{}, {"available": "on"}, {"position": "place"}], ids=str)
def test_the_kernels_equal_a_loop_over_select_and_update(kind, settings, options, monkeypatch):
    random = np.random.default_rng(0)
    log = seasonal(250, seed=0) | {"x": random.normal(size=250), "u": random.integers(12, size=250)}
    log["place"] = random.integers(2, size=250)

    def estimates():
        found = evaluate(log, kind(1, **settings), features="x", user="u", **options)
        return [*next(iter(found.policies.values())).values()]

    native = estimates()
    monkeypatch.setattr("dynucb.evaluation._drivers._is_native", lambda *_: False)
    np.testing.assert_allclose(native, estimates(), rtol=1e-9)


def test_intervals_allow_for_users_who_come_back():
    """`python -m benches.targets --only logs` measures this on more logs."""
    plain, by_user = [], []
    for seed in range(100):
        log = regulars([20] * 100, seed)
        for hits, user in (plain, None), (by_user, "user"):
            hits.append(holds(evaluate(log, {"a": {"a": 1}}, user=user).policies["a"]["dr"], 0.3))
    assert np.mean(plain) < 0.8 < 0.9 < np.mean(by_user) < 1


def test_the_interval_is_the_textbooks_for_many_like_users():
    log = regulars([10] * 3000, seed=0)
    means = log["reward"].reshape(3000, 10).mean(axis=1)
    _, low, high = evaluate(log, "uniform", user="user").logged
    assert (high - low) / 2 == pytest.approx(1.96 * means.std(ddof=1) / np.sqrt(3000), rel=0.01)


def test_strangers_and_single_visits_count_row_by_row():
    log = World().log(500, seed=0)
    for users in [None] * 500, range(500), ["ann", *[""] * 499]:
        assert (
            evaluate(log | {"u": list(users)}, "uniform", user="u").logged
            == evaluate(log, "uniform").logged
        )
    assert (
        "Too few users"
        in evaluate(log | {"u": np.arange(500) % 5}, "uniform", user="u").warnings[0]
    )


def test_missing_propensities_are_estimated_with_a_warning():
    random = np.random.default_rng(0)
    member = random.random(12_000) < 0.5
    gift = random.random(12_000) < np.where(member, 0.8, 0.2)
    bought = random.random(12_000) < 0.1 + 0.3 * member + 0.1 * gift
    log = {"arm": np.where(gift, "gift", "none"), "reward": bought, "member": member}
    assert bought[gift].mean() == pytest.approx(0.44, abs=0.01)
    with pytest.warns(UserWarning, match="no propensities, so they were estimated"):
        found = dynucb.evaluate(
            log, {"gift": {"gift": 1}}, arm="arm", reward="reward", features="member"
        )
    assert all(holds(e, 0.35) and e.high < 0.38 for e in found.policies["gift"].values())


def test_estimated_propensities_follow_the_offers_and_a_threshold():
    found = evaluate(SEASONAL, {"c": {"c": 1}}, propensity=None, available="on")
    assert found.policies["c"]["ips"].value == pytest.approx(0.3, abs=0.02)
    random = np.random.default_rng(0)
    is_near = np.abs(x := random.normal(size=8000)) < 1
    arms = random.random(8000) < np.where(is_near, 0.8, 0.3)
    log = {"arm": arms * 1, "reward": random.random(8000) < 0.1 + 0.4 * is_near, "x": x}
    found = evaluate(log, {"1": {1: 1}}, propensity=None, features="x")
    assert log["reward"][arms].mean() > 0.43
    assert found.policies["1"]["snips"].value == pytest.approx(0.373, abs=0.03)


def test_no_estimate_leaves_the_range_of_the_rewards_without_a_word():
    outside = 0
    for seed in range(20):
        log = World(np.array([[0.0, 0.3, 0.3, 0.3]] * 3)).log(60, seed)
        found = evaluate(log, {"a": {"a": 1}}, features="segment")
        is_outside = found.policies["a"]["dr"].value < 0
        assert is_outside == any(
            "outside the range of the rewards, 0 to 1" in w for w in found.warnings
        )
        assert all(e.high <= 1 and e.low >= min(0, e.value) for e in found.policies["a"].values())
        outside += is_outside
    assert outside


def test_the_figure_shows_effective_sizes_and_warnings(tmp_path):
    import matplotlib

    found = evaluate(World().log(100, seed=0), "uniform")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        draw_evaluation(found, TITLES, tmp_path / "figure.svg")
    text = (tmp_path / "figure.svg").read_text()
    assert f"{found.effective_sample_size['uniform']:.0f} effective rows" in text
    assert "Warning: Too few clicks" in text


def test_a_wide_item_table_costs_no_column_of_the_context(tmp_path):
    random = np.random.default_rng(0)
    items = {
        "arm": range(60),
        "kind": np.arange(60) % 2,
        "brand": [f"b{i // 2}" for i in range(60)],
    }
    log = pd.DataFrame(random.integers(6, size=(4000, 4))).add_prefix("c").astype("category")
    features, arms = list(log), random.integers(60, size=4000)
    log = log.assign(arm=arms, reward=1.0 * (arms % 2 == (log["c3"] == 0)), p=1 / 60)
    roles = {"arm": "arm", "reward": "reward", "features": features, "items": items}
    dynucb.fit(log[:3000], "linucb:alpha=0", **roles).save(tmp_path / "p.npz")
    policy = dynucb.load(tmp_path / "p.npz")
    assert (policy.columns, policy.policy.n_features <= 256) == (features, True)
    assert [int(policy.select(dict.fromkeys(features, c)).arm) % 2 for c in (0, 1)] == [1, 0]
    assert evaluate(log[3000:], {"p": policy}).policies["p"]["snips"].value == 1


def test_open_bandit_with_its_items_uses_every_user_column():
    folder, features = data_or_skip("open-bandit"), [f"user_feature_{j}" for j in range(4)]
    roles = {"arm": "item_id", "reward": "click", "features": features}
    assert (
        dynucb.fit(folder / "random.csv", items=folder / "item_context.csv", **roles).columns
        == features
    )
