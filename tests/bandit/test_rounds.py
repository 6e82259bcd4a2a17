"""Raw rows in `simulate` and `compare`."""

import numpy as np
import pandas as pd
import pytest

import dynucb
from dynucb import Bandit, Rounds, simulate
from tests.bandit.traffic import ARMS, expected, visits
from tests.serving.policies import through_pickle

ROWS = visits(600)
PAID = np.array([[expected(row, arm) for arm in ARMS] for row in ROWS])


class ByAge:
    def select(self, features, user=None, arms=None):
        return dynucb.Decision.of(
            int(features["age"] < 50) % len(arms), features=features, arms=arms
        )

    def update(self, decision, reward): ...


def test_compare_takes_bandits_baselines_and_policies_of_your_own():
    policies = [Bandit(), ByAge(), dynucb.Popularity(), dynucb.Uniform()]
    comparison = dynucb.compare(policies, Rounds(ROWS, PAID), seeds=2)
    bandit, by_age, counter, uniform = (outcome.mean for outcome in comparison.outcomes)
    assert bandit > by_age > uniform
    assert bandit > 1.1 * counter
    assert policies[0].n_updates == 0


def test_compare_varies_its_settings_and_fills_slates():
    explorers = [dynucb.EpsilonGreedy(0), dynucb.EpsilonGreedy(1)]
    policies, settings = [Bandit(ARMS, caps={7: 0.5}), ByAge()], {"explore": explorers}
    outcomes = dynucb.compare(
        policies, Rounds(ROWS, PAID), settings=settings, seeds=1, k=2
    ).outcomes
    assert outcomes[0].mean > outcomes[1].mean


def test_a_frame_plays_as_its_rows():
    forms = ROWS, pd.DataFrame(ROWS), pd.DataFrame(ROWS).to_dict("list")
    rounds = [through_pickle(Rounds(form, PAID)) for form in forms]
    assert {repr(each) for each in rounds} == {"Rounds(600 rounds, 3 candidates, 5 features)"}
    assert len({tuple(simulate(Bandit(ARMS, seed=0), each).arms) for each in rounds}) == 1


def test_a_frame_of_numbers_teaches_its_names():
    simulate(bandit := Bandit(ARMS, seed=0), Rounds(pd.DataFrame(ROWS)[["age"]], PAID))
    assert [bandit.predict({"age": age}).mean.argmax() for age in (68, 40)] == [0, 1]


def test_the_rows_are_copied():
    rounds = Rounds(rows := [{"tags": ["a"]}], [[1, 0]])
    rows[0]["tags"].append("b")
    assert rounds.features[0] == {"tags": ["a"]}


def test_an_override_runs():
    class Stubborn(Bandit):
        def select(self, context=None, arms=None):
            return super().select(context, arms[:1])

    assert set(simulate(Stubborn(ARMS), Rounds(ROWS, PAID)).arms) == {"p"}


def test_rounds_that_do_not_suit_are_refused():
    with pytest.raises(ValueError, match=r"LinUCB takes numbers only.*'plan'"):
        simulate(dynucb.LinUCB(2, per="arm"), Rounds(pd.DataFrame(ROWS)[["age", "plan"]], PAID))
    with pytest.raises(ValueError, match="one context for all arms"):
        simulate(Bandit(), Rounds(np.ones((2, 3, 4)), np.ones((2, 3))))
    with pytest.raises(ValueError, match="600 rows, but rewards has 2"):
        Rounds(ROWS, PAID[:2])
    with pytest.raises(ValueError, match=r"features\[1\]\['age'\]"):
        Rounds([{"age": 1}, {"age": np.inf}], PAID[:2])
