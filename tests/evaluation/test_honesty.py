"""Nothing is scored on a row that it has learned from."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

import dynucb
from tests.evaluation.worlds import World, evaluate


def noise(n_rows, seed):
    """Every policy earns 0.5 here, but one that remembers a row can find its reward."""
    random = np.random.default_rng(seed)
    log = pd.DataFrame(random.normal(size=(n_rows, 20))).add_prefix("x")
    return log.assign(
        arm=random.integers(8, size=n_rows), reward=random.integers(2, size=n_rows), p=1 / 8
    )


FEATURES = [f"x{j}" for j in range(20)]


def fit(log):
    return dynucb.fit(log, "linucb:alpha=0", arm="arm", reward="reward", features=FEATURES)


def is_replaced(found):
    return any("was fitted to rows of this log" in note for note in found.warnings)


def test_neither_a_new_policy_nor_a_saved_one_gains_from_noise():
    log = noise(600, seed=0)
    fitted = fit(log)
    chances = pd.DataFrame([fitted.probabilities(row) for row in log.to_dict("records")])
    policies = {"cheat": chances, "new": "linucb:alpha=0", "saved": fitted}
    found = evaluate(log, policies, features=FEATURES)
    assert found.policies["cheat"]["snips"].low > 0.6
    assert found.policies["new"]["snips"].low < 0.5
    assert found.policies["saved"] == found.policies["new"]
    assert is_replaced(found)


def test_a_learner_knows_only_earlier_rows_and_most_of_them():
    log, seen = noise(400, seed=0), []  # No two rows are alike, so it is asked about each.

    class Watched(dynucb.LinUCB):
        def probabilities(self, *arguments):
            seen.append(self.n_updates)
            return super().probabilities(*arguments)

    evaluate(log, Watched(1, per="arm"), features="x0")
    lag = np.arange(400) - seen
    assert lag.min() == 0
    assert (lag <= np.maximum(10, np.arange(400) / 20)).all()


@pytest.mark.parametrize(
    ("part", "overlaps"),
    [
        (lambda log: log[:1000].sample(frac=1, random_state=0), True),
        (lambda log: log[800:], True),
        (lambda log: log[100:200], True),
        (lambda log: log, True),
        (lambda log: log[1000:], False),
    ],
    ids=["shuffled", "overlapping", "inside", "around", "later"],
)
def test_rows_that_a_saved_policy_has_seen_are_recognised(part, overlaps):
    log = noise(2000, seed=1)
    assert is_replaced(evaluate(part(log), fit(log[:1000]))) == overlaps


def test_monotonous_logs_are_not_mistaken_for_each_other():
    world = World(np.full((3, 4), 0.01), np.tile([0.97, 0.01, 0.01, 0.01], (3, 1)))
    fitted = dynucb.fit(world.log(20_000, seed=0), arm="arm", reward="reward")
    assert not is_replaced(evaluate(world.log(5000, seed=1), fitted))


@pytest.mark.parametrize("n_arms", [2, 80])
def test_nor_are_logs_that_show_the_arms_in_turn(n_arms):
    def log(seed):
        clicks = np.random.default_rng(seed).random(2000) < 0.01
        return {"arm": np.arange(2000) % n_arms, "reward": clicks, "p": [1 / n_arms] * 2000}

    assert not is_replaced(evaluate(log(1), dynucb.fit(log(0), arm="arm", reward="reward")))


def test_a_stand_in_takes_the_arms_that_came_after_the_fit():
    log = noise(400, seed=0).assign(user=1)
    log.loc[390:, "arm"] = 8
    fitted = dynucb.fit(log[:200], "dynucb", arm="arm", reward="reward", user="user", features="x0")
    found = evaluate(log, {"saved": fitted})
    assert is_replaced(found)


def test_the_reward_model_never_predicts_a_row_that_it_was_fitted_to():
    log, predicted = noise(300, seed=2), []

    class Watched(KNeighborsRegressor):
        def fit(self, features, rewards):
            self.seen_ = set(features[:, 0])
            return super().fit(features, rewards)

        def predict(self, features):
            assert (len(self.seen_), self.seen_ & set(features[:, 0])) == (240, set())
            predicted.extend(features[:, 0])
            return super().predict(features)

    evaluate(log, "uniform", features=FEATURES, reward_model=Watched(1))
    assert (len(predicted), len(set(predicted))) == (300 * 8, 300)


def test_nor_does_the_default_model():
    """An arm's only row is predicted from the other arms, so its reward is all correction."""
    log = {"arm": ["a"] * 99 + ["b"], "reward": [0] * 99 + [1], "p": [0.5] * 100}
    found = evaluate(log, {"b": {"b": 1}}).policies["b"]
    direct = 0.8 * (1 / 80 + (1 - 1 / 80) / 11)  # from the four folds whose fits saw that row
    assert found["dr"].value == pytest.approx(direct + 2 / 100)
