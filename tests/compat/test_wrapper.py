"""What all wrappers share: the way from contexts and actions to features, users and arms."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from dynucb import DynUCB, ExponentiatedGradient, LinUCB
from dynucb.compat.coba import CobaLearner


def learned(dim, context, action, per=None, **settings):
    """The row that one reward teaches, read back from the weights."""
    policy = LinUCB(dim, per=per)
    CobaLearner(policy, **settings).learn(context, action, 1.0)
    mean, width, _ = policy.predict(np.eye(dim), "ann", policy.arms * dim or None)
    return mean / (1 - (dim - (width**2).sum()))


@pytest.mark.parametrize(
    ("context", "action", "settings", "row"),
    [
        ([2, 3], (1, 5), {}, [2, 3, 10, 15]),
        (np.array([2.0]), [1, 5], {"intercept": True}, [1, 2, 5, 10]),
        (None, (1, 5), {}, [1, 5]),
        (2, (1, 5), {}, [2, 10]),
        ("ann", (1, 5), {"user": 0, "per": "user"}, [1, 5]),
        ([2], (1, 5), {"user": lambda context: "ann", "per": "user"}, [2, 10]),
        ({"x": 2, "id": "ann", "y": True}, "tea", {"user": "id"}, [2, 1, 0, 0]),
        ({"x": 2}, {"hot": 3, "sweet": 1}, {"intercept": True}, [3, 6, 1, 2]),
        (pd.Series({"x": 2, "y": 3}), (1, 5), {"per": "arm"}, [2, 3]),
        ({"word": "abc"}, 2, {"features": lambda c, actions: [[len(c["word"]), *actions]]}, [3, 2]),
        (SimpleNamespace(items=[[4, 5]]), 0, {"features": lambda c, _: c.items}, [4, 5]),
        ("abc", 2, {"features": lambda context, _: [len(context), 1], "per": "arm"}, [3, 1]),
    ],
)
def test_the_features_of_an_action(context, action, settings, row):
    assert_allclose(learned(len(row), context, action, **settings), row, atol=1e-9)


def test_sparse_contexts_keep_their_columns_and_missing_keys_are_zero():
    learner, alone = CobaLearner(LinUCB(2, per="arm")), LinUCB(2, per="arm")
    for context, row in ({"b": 2}, [2, 0]), ({}, [0, 0]), ({"a": 1, "b": 3}, [3, 1]):
        learner.learn(context, "tea", 1.0)
        alone.learn([row], [1.0], arms=["tea"])
    with pytest.raises(ValueError, match=r"make 3 features.*n_features=2"):
        learner.learn({"c": 1}, "tea", 1.0)
    assert_allclose(learner.policy.predict([1, 2]), alone.predict([1, 2]))


def test_keys_meet_the_columns_of_a_frame_that_was_learned():
    frame = pd.DataFrame({"hot": [1, 0], "cold": [0, 1]})
    learner = CobaLearner(LinUCB(2, per="arm", alpha=0).learn(frame, [1, 1], arms=["cola", "tea"]))
    assert learner.predict({"cold": 1, "hot": 0}, ["cola", "tea"])[0] == "tea"


def test_a_per_arm_policy_tells_any_actions_apart():
    learner = CobaLearner(LinUCB(1, per="arm"))
    for action in (
        1.0,
        1,
        2.5,
        (0, 0, 1),
        [0.5, 1],
        (0.5, 1.0),
        {"a": 1, "b": 2},
        {"b": 2.0, "a": 1},
    ):
        learner.learn(None, action, 1.0)
    assert learner.policy.arms[:3] == [1, "2.5", 2]
    assert len(learner.policy.arms) == 5


def test_a_function_of_any_context_still_rewards_the_decision():
    def features(context, actions):
        return np.outer(actions, context["vector"])

    learner = CobaLearner(LinUCB(2, explore=ExponentiatedGradient(), seed=0), features=features)
    alone = LinUCB(2, explore=ExponentiatedGradient(), seed=0)
    for vector in np.eye(2):
        action, _ = learner.predict({"vector": vector.copy()}, [1, 2])
        learner.learn({"vector": vector.copy()}, action, 1.0)
        alone.update(alone.select(np.outer([1, 2], vector)), 1.0)
    assert np.ptp(alone.epsilon_probabilities) > 0
    assert_allclose(learner.policy.epsilon_probabilities, alone.epsilon_probabilities)


def test_late_rewards_and_a_reused_context_teach_the_right_rows():
    learner, context = CobaLearner(LinUCB(1, per="arm")), [1.0]
    learner.predict(context, ["tea"])
    context[0] = 3.0
    learner.learn(context, "tea", 1.0)
    for _ in range(2):
        learner.learn([1.0], "tea", 2.0)
    assert_allclose(learner.policy.predict([1.0]).mean, [7 / 12])


@pytest.mark.parametrize(
    ("settings", "context", "error", "words"),
    [
        ({}, {"x": 1}, ValueError, "DynUCB learns by user. Give CobaLearner user="),
        ({"user": "id"}, {"x": 1}, ValueError, "user='id', but the context has no such entry"),
        ({"user": "id"}, [1, 2], ValueError, "no such entry"),
        ({"user": 0}, [0.5, 2], ValueError, "an id must be"),
        ({"user": "id"}, {"id": 1, "x": "red"}, TypeError, r"context\['x'\].*'red'"),
        ({"user": "id"}, {"id": 1, "x": np.nan}, ValueError, r"context\['x'\].*nan"),
        ({"user": 0}, [1, 2, 3], ValueError, "make 4 features"),
        ({"user": 0, "features": lambda c, a: np.ones((3, 2))}, [1], ValueError, r"shape \(3, 2\)"),
    ],
)
def test_a_bad_context_is_named_and_changes_nothing(settings, context, error, words):
    learner = CobaLearner(DynUCB(2), **settings)
    with pytest.raises(error, match=words):
        learner.predict(context, [(1, 0), (0, 1)])
    with pytest.raises(error, match=words):
        learner.learn(context, (1, 0), 1.0)
    assert learner.policy.n_updates == 0
    assert learner.__getstate__()["columns"] == []


def test_bad_settings_are_refused():
    with pytest.raises(TypeError, match="one of dynucb's policies"):
        CobaLearner(LinUCB)
    with pytest.raises(TypeError, match="function"):
        CobaLearner(LinUCB(2), features=["a", "ax"])
    with pytest.raises(TypeError, match="user must be"):
        CobaLearner(LinUCB(2), user=["ann", "bo"])
    with pytest.raises(ValueError, match="intercept"):
        CobaLearner(LinUCB(2), features=np.outer, intercept=True)
    with pytest.raises(ValueError, match="no actions"):
        CobaLearner(LinUCB(2)).predict([1], None)
