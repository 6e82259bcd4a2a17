"""The point estimates equal those of the Open Bandit Pipeline 0.5.7, from `obp_figures.py`."""

import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor

from tests.evaluation.obp_figures import N_ARMS, expected_reward, made_up
from tests.evaluation.worlds import evaluate
from tests.shared_data import data_or_skip

MADE_UP = {
    False: {"ips": 0.18754698531995767, "snips": 0.18998126792409353, "dr": 0.19301221420970388},
    True: {"ips": 0.19, "snips": 0.1853658536585366, "dr": 0.19747, "replay": 0.18536585365853658},
}
OPEN_BANDIT = {
    "random": {"ips": 0.0038, "snips": 0.0038, "dr": 0.0038000000000000013},
    "bts": {
        "ips": 0.0023596395168460037,
        "snips": 0.002333713893161806,
        "dr": 0.0023152028380223266,
    },
}


class Fixed(RegressorMixin, BaseEstimator):
    def fit(self, features, rewards):
        return self

    def predict(self, features):
        return expected_reward(features[:, 0] > 0, features[:, -N_ARMS:].argmax(axis=1))


def values(estimates, keys):
    return {key: estimates[key].value for key in keys}


@pytest.mark.parametrize("is_uniform", MADE_UP)
def test_on_a_made_up_log(is_uniform):
    (log, chances), theirs = made_up(is_uniform), MADE_UP[is_uniform]
    policies = {"it": dict(enumerate(chances.T))}
    found = evaluate(log, policies, reward="click", features="high", reward_model=Fixed())
    assert values(found.policies["it"], theirs) == pytest.approx(theirs, rel=0, abs=1e-12)


@pytest.mark.parametrize("name", OPEN_BANDIT)
def test_on_the_open_bandit_logs(name):
    found = evaluate(
        data_or_skip("open-bandit") / f"{name}.csv",
        "uniform",
        arm="item_id",
        reward="click",
        propensity="propensity_score",
        position="position",
        reward_model=DummyRegressor(strategy="constant", constant=0.004),
    )
    theirs = OPEN_BANDIT[name]
    assert values(found.policies["uniform"], theirs) == pytest.approx(theirs, rel=0, abs=1e-12)
    assert found.warnings[0].startswith("Too few clicks")
