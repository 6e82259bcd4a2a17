"""What `evaluate` takes, finds and warns of."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import dynucb
from dynucb.logs._recipes import RECIPES
from tests.evaluation.worlds import ARMS, MEANS, ROLES, SEGMENTS, World, evaluate

LOG = World().log(4000, seed=0) | {"user": np.arange(4000) % 5}


def holds(estimate, truth):
    margin = (estimate.high - estimate.low) / 4  # About three standard errors in all.
    return estimate.low - margin <= truth <= estimate.high + margin


def test_a_good_log_gives_no_warning_and_repeats():
    found = dynucb.evaluate(LOG, ["uniform", "linucb"], features="segment", **ROLES)
    assert found.warnings == []
    assert found.to_json() == evaluate(LOG, ["uniform", "linucb"], features="segment").to_json()
    assert found.logged.value == pytest.approx(LOG["reward"].mean())
    weights = 0.25 / LOG["p"]
    size = weights.sum() ** 2 / (weights**2).sum()
    assert found.effective_sample_size["uniform"] == pytest.approx(size)
    assert "linucb   dr" in repr(found)
    assert str(found).splitlines()[-1].split()[:2] == ["linucb", "More"]
    assert str(found).splitlines()[-2].endswith(f"{size:,.0f}")


@pytest.mark.parametrize("name", RECIPES)
def test_each_policy_beats_uniform_where_there_is_something_to_learn(name):
    found = evaluate(LOG, ["uniform", name], features="segment", user="user")
    assert found.difference(name, "uniform").low > 0.1


def test_the_logged_interval_is_about_wilsons():
    from scipy.stats import binomtest

    log = {"arm": [1] * 1000, "reward": [1] * 5 + [0] * 995, "p": [1] * 1000}
    wilson = binomtest(5, 1000).proportion_ci(method="wilson")
    assert evaluate(log, "uniform").logged[1:] == pytest.approx(wilson, rel=0.01)


def test_differences_are_paired():
    near = dict(zip(ARMS, [0.26, 0.24, 0.25, 0.25], strict=True))
    found = evaluate(LOG, {"one": "uniform", "twin": "uniform", "near": near})
    alone, gap = found.policies["one"]["dr"], found.difference("near", "one")
    assert gap.high - gap.low < (alone.high - alone.low) / 5
    assert found.difference("one", "near") == (-gap.value, -gap.high, -gap.low)
    assert found.difference("one", "twin") == (0, 0, 0)
    with pytest.raises(ValueError, match="baseline must be one of"):
        found.difference("one", "other")


@pytest.mark.parametrize("model", [None, DecisionTreeRegressor(random_state=0)])
def test_a_good_reward_model_narrows_the_interval(model):
    segments, arms = np.searchsorted(SEGMENTS, LOG["segment"]), np.searchsorted(ARMS, LOG["arm"])
    log = LOG | {"reward": MEANS[segments, arms]}
    found = evaluate(log, {"a": {"a": 1}}, features="segment", reward_model=model).policies["a"]
    assert found["dr"].value == pytest.approx(MEANS[segments, 0].mean(), abs=0.003)
    assert found["dr"].high - found["dr"].low < (found["ips"].high - found["ips"].low) / 3


def test_replay_equals_a_plain_loop():
    log = World(logger=np.full((3, 4), 0.25)).log(1000, seed=0)
    policy, earned = dynucb.LinUCB(4, per="arm", arms=ARMS, seed=0), []
    for segment, arm, reward in zip(log["segment"], log["arm"], log["reward"], strict=True):
        decision = policy.select([1.0, *(segment == SEGMENTS)])
        if decision.arm == arm:
            policy.update(decision, reward)
            earned.append(reward)
    found = evaluate(log, "linucb", features="segment").policies["linucb"]
    assert found["replay"].value == pytest.approx(np.mean(earned), rel=1e-12)


@pytest.mark.parametrize("first", [0, 1])
def test_in_a_slate_each_place_gets_its_own_choice(first):
    random, rates = np.random.default_rng(0), np.array([0.9, 0.5, 0.1])
    arms, places = random.integers(3, size=6000), random.integers(2, size=6000)
    clicks = random.random(6000) < rates[arms] * np.where(places, 0.5, 1)
    log = {"arm": arms, "reward": clicks, "p": np.full(6000, 1 / 3), "place": places + first}
    found = evaluate(log, "linucb", position="place").policies["linucb"]
    assert all(holds(estimate, (0.9 + 0.5 * 0.5) / 2) for estimate in found.values())


def test_a_saved_policy_is_scored_as_it_is_and_stays_so(tmp_path):
    template = dynucb.LinUCB(1, per="arm", explore=dynucb.Thompson(0.1))
    earlier = World().log(4000, seed=1)
    fitted = dynucb.fit(earlier, template, arm="arm", reward="reward", features="segment")
    fitted.save(path := tmp_path / "policy.npz")
    found = evaluate(LOG, {"file": path, "object": fitted})
    assert found.policies["file"] == found.policies["object"]
    assert all(holds(estimate, 0.5) for estimate in found.policies["file"].values())
    fitted.save(tmp_path / "after.npz")
    with np.load(path) as before, np.load(tmp_path / "after.npz") as after:
        assert before["header"].tobytes() == after["header"].tobytes()


def test_a_saved_policy_chooses_among_the_arms_that_the_log_has():
    items = {"arm": ["z", *ARMS[::-1]], "price": [9, 4, 3, 2, 1]}
    earlier = {"arm": list(ARMS), "reward": [1, 2, 3, 4]}
    fitted = dynucb.fit(earlier, arm="arm", reward="reward", items=items)
    found = evaluate(LOG, {"fitted": fitted, "d": {"d": 1}})
    assert fitted.select().arm == "z"
    assert found.policies["fitted"] == found.policies["d"]
    assert "among the 4 that both have" in found.warnings[0]


def test_a_policy_that_learned_from_arrays_gets_the_raw_columns_and_its_own_ids():
    random = np.random.default_rng(0)
    x, arms = random.choice([-100.0, 100.0], 500), random.integers(2, size=500)
    log = {"x": x, "user": (x > 0) * 1, "arm": arms, "reward": random.random(500), "p": [0.5] * 500}
    by_arm = dynucb.LinUCB(1, per="arm", alpha=0).learn([[1], [1]], [-1, 1], arms=[0, 1])
    by_user = dynucb.LinUCB(1, per="user", alpha=0).learn([[1], [1]], [-1, 1], users=[0, 1])
    policies = {"arm": by_arm, "user": by_user, "stated": {0: x < 0, 1: x > 0}}
    options = {"user": "user", "items": {"arm": [1, 0], "size": [5, -5]}}
    found = evaluate(log, policies, features="x", **options)
    assert found.policies["arm"] == found.policies["user"] == found.policies["stated"]
    assert "keeps no trace of the rows that it has learned from" in found.warnings[0]
    with pytest.raises(ValueError, match=r"takes 1 features.*--features"):
        evaluate(log, by_arm)
    with pytest.raises(ValueError, match="--items"):
        evaluate(log, by_user, user="user")


def test_chances_for_each_row_follow_their_rows_when_the_log_is_sorted():
    chances = pd.get_dummies(LOG["arm"])
    found = evaluate(LOG | {"t": -np.arange(4000)}, {"same": chances}, time="t")
    assert found.policies["same"]["ips"].value == pytest.approx(np.mean(LOG["reward"] / LOG["p"]))


@pytest.mark.parametrize(
    ("change", "features", "note"),
    [
        ({"reward": np.arange(4000) < 30}, [], "Too few clicks: the log has 30"),
        ({"p": np.ones(4000)}, [], "deterministic in 100% of the rows"),
        ({"p": np.append(LOG["p"][1:], 1e-5)}, [], "Tiny propensities in 1 row"),
        ({"p": LOG["p"] * 2}, [], "weights of uniform average 0.5"),
        ({"price": np.searchsorted(ARMS, LOG["arm"])}, ["price"], "'price' is fixed by the arm"),
    ],
)
def test_a_log_that_cannot_answer_says_so(change, features, note):
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        found = dynucb.evaluate(LOG | change, "uniform", features=features, **ROLES)
    assert [str(warning.message) for warning in caught] == found.warnings
    assert note in found.warnings[0]


def test_no_clicks_are_not_certainty():
    found = evaluate(LOG | {"reward": np.zeros(4000)}, "uniform")
    assert all(
        e.value == e.low == 0 and e.high > 3 / 4000 for e in found.policies["uniform"].values()
    )
    assert found.difference("uniform").low < 0 < found.difference("uniform").high


def test_a_policy_that_matches_no_row_has_no_value():
    log = {"arm": ["a", "b"], "reward": [0, 1], "p": [0.5, 0.5]}
    found = json.loads(evaluate(log, {"other": {"a": [0, 1], "b": [1, 0]}}).to_json())
    assert found["policies"]["other"]["snips"] == {"value": None, "low": 0, "high": 1}
    assert found["policies"]["other"]["ips"] == {"value": 0, "low": 0, "high": 1}


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from("abc"),
            st.sampled_from([0, 1]) | st.floats(-1e30, 1e30),
            st.floats(1e-30, 1),
            st.none() | st.floats(-1e30, 1e30),
        ),
        min_size=1,
        max_size=12,
    )
)
def test_any_valid_log_gives_valid_json_and_ordered_intervals(rows):
    log = dict(zip(["arm", "reward", "p", "x"], zip(*rows, strict=True), strict=True))
    found = json.loads(evaluate(log, ["uniform", "linucb"], features="x").to_json())
    for estimates in *found["policies"].values(), *found["differences"]:
        for each in (estimates[key] for key in ("ips", "snips", "dr", "replay")):
            assert each["value"] is None or each["low"] <= each["value"] <= each["high"]


@pytest.mark.parametrize(
    ("policies", "options", "error", "fault"),
    [
        ([], {}, ValueError, "1 to 100 policies"),
        (["linucb", "linucb"], {}, ValueError, "given twice"),
        ({"logged": "uniform"}, {}, ValueError, "kept for the log's own"),
        ([dynucb.LinUCB], {}, TypeError, "a policy must be"),
        ({"x": {"a": 0.5}}, {}, ValueError, "add up to 1"),
        ({"x": {"a": [1, 1]}}, {}, ValueError, "each of 4,000 rows"),
        ({"x": {"z": 1}}, {}, ValueError, "never shows"),
        ("uniform", {"reward_model": LogisticRegression()}, TypeError, "regressor"),
        ("uniform", {"position": "user"}, ValueError, "5 positions, but the log has only 4"),
        ("uniform", {"propensity": 0.25}, TypeError, "propensity must be"),
    ],
)
def test_bad_input(policies, options, error, fault):
    with pytest.raises(error, match=fault):
        evaluate(LOG, policies, **options)


def test_too_large_a_log_is_refused_before_any_scoring():
    size = 110_000
    log = {"arm": np.arange(size) % 100_000, "reward": np.ones(size), "p": np.ones(size)}
    with pytest.raises(ValueError, match="rows times arms"):
        evaluate(log, "uniform")


def test_one_frame_of_chances_is_one_policy():
    found = evaluate(LOG, pd.DataFrame({"a": np.ones(4000)}))
    assert found.policies["DataFrame"] == evaluate(LOG, {"a": {"a": 1}}).policies["a"]


@pytest.mark.parametrize(("per", "kinds"), [("arm", 3), ("user", 15)])
def test_a_policy_is_asked_once_for_rows_that_look_alike(per, kinds):
    class Watched(dynucb.LinUCB):
        def select(self, *arguments):
            return super().select(*arguments)

        def probabilities(self, *arguments):
            asked.append(1)
            return super().probabilities(*arguments)

    columns, asked = {"features": "segment", "user": "user"}, []
    log = pd.DataFrame(LOG)[200:600].assign(user=lambda log: log["user"] * (per == "user"))
    fitted = dynucb.fit(
        pd.DataFrame(LOG)[:200], Watched(1, per=per), arm="arm", reward="reward", **columns
    )
    chances = pd.DataFrame(map(fitted.probabilities, log.to_dict("records")), columns=ARMS)
    asked.clear()
    found = evaluate(log, {"saved": fitted, "stated": chances}, **columns)
    assert found.policies["saved"] == found.policies["stated"]
    assert len(asked) == kinds
