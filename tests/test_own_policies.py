"""Policies and explorers in plain Python, subclasses, the baselines, and `check_policy`."""

import copy
import itertools
import pickle
import random
import threading

import numpy as np
import pandas as pd
import pytest

import dynucb
from dynucb import Decision, LinUCB, Popularity, Rounds, Slate, Uniform, compare, simulate
from dynucb.testing import check_policy
from tests import naive
from tests.policies.kinds import (
    DIM,
    EXPLORERS,
    KINDS,
    assert_frequencies,
    every_policy,
    make,
    offer,
    state_of,
    trained,
)

ROUNDS = dynucb.datasets.planted(n_users=5, n_features=DIM, seed=0).rounds(60, seed=0)


class First:
    def select(self, features, user=None, arms=None):
        return Decision.of(0, features=features, user=user, arms=arms, propensity=1.0)

    def update(self, decision, reward): ...


class Wrapping:
    def __init__(self, inner):
        self.inner = inner

    def select(self, features, user=None, arms=None):
        return self.inner.select(features, user, arms)

    def rank(self, features, k, user=None, arms=None):
        return self.inner.rank(features, k, user, arms)

    def update(self, decision, reward):
        self.inner.update(decision, reward)


class Softmax(dynucb.Explorer):
    def __init__(self, temperature=1.0):
        self.temperature = temperature

    def probabilities(self, prediction):
        weights = np.exp((prediction.score - prediction.score.max()) / self.temperature)
        return weights / weights.sum()


class Fixed(LinUCB):
    """Its constructor is not its parent's."""

    def __init__(self, index):
        super().__init__(DIM)
        self._index = index

    def select(self, features, user=None, arms=None):
        return Decision.of(self._index, features=features, user=user, arms=arms, propensity=1.0)


def uniform_log(rows=2000):
    draws = np.random.default_rng(0)
    arms = draws.integers(3, size=rows)
    paid = draws.random(rows) < np.array([0.1, 0.8, 0.3])[arms]
    arms[:3] = 0, 1, 2  # Arms are numbered as they first appear.
    return {"ad": arms, "click": paid, "p": np.full(rows, 1 / 3), "slot": np.arange(rows) % 2}


def estimates(policies, **more):
    found = dynucb.evaluate(
        uniform_log(), policies, arm="ad", reward="click", propensity="p", **more
    )
    return {name: each["dr"].value for name, each in found.policies.items()}


# Decisions.


def test_any_policy_learns_from_a_decision_that_was_made_elsewhere():
    table = pd.DataFrame(offer(), columns=[*"xyz"])
    decision = Decision.of(np.int64(3), features=table, user=np.int64(7), arms=[*"abcde"])
    assert (decision.arm, decision.index, decision.user, decision.propensity) == ("d", 3, 7, None)
    assert decision.features.tolist() == offer()[3].tolist()
    ours, theirs = make("per-user"), make("per-user").learn(table[3:4], [1.0], users=[7])
    ours.update(Decision.from_json(decision.to_json()), 1.0)
    assert state_of(ours) == state_of(theirs)


@pytest.mark.parametrize("features", [None, {"age": 31}, [1.0, 2.0], [[1.0, 2.0]]])
def test_features_may_be_absent_raw_or_one_context(features):
    decision = pickle.loads(pickle.dumps(Decision.of(2, features=features, arms=[5, 6, 7])))
    assert decision.arm == 7
    assert decision.features.tolist() == ([1.0, 2.0] if isinstance(features, list) else [])


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ({"index": 5, "features": offer()}, "index must be at most 4"),
        ({"index": -1}, "index must be at least 0"),
        ({"index": 0.5}, "index must be a whole number"),
        ({"index": 0, "features": offer(), "arms": [1, 2]}, "arms has 2 ids, but features has 5"),
        ({"index": 0, "arms": []}, "no candidates"),
        ({"index": 0, "propensity": 1.5}, "propensity must be"),
        ({"index": 0, "features": [[np.nan]]}, "is nan"),
        ({"index": 0, "user": 0.5}, "an id must be"),
    ],
)
def test_a_bad_decision_is_refused(arguments, fault):
    with pytest.raises((TypeError, ValueError), match=fault):
        Decision.of(**arguments)


def test_a_slate_with_an_arm_twice_is_refused():
    with pytest.raises(ValueError, match="no arm twice"):
        Slate.of([0, 1], arms=["a", "a"])


# Plain policies.


@pytest.mark.parametrize("k", [None, 1, 3])
@pytest.mark.parametrize("kind", ["per-arm", "mean"])
def test_the_loop_in_python_decides_as_the_kernel_does(kind, k):
    native, wrapped = (make(kind, dynucb.EpsilonGreedy(0.3)) for _ in range(2))
    expected, found = simulate(native, ROUNDS, k=k), simulate(Wrapping(wrapped), ROUNDS, k=k)
    for field in "indices", "arms", "rewards", "propensities":
        np.testing.assert_array_equal(getattr(found, field), getattr(expected, field), strict=True)


def test_without_rank_a_slate_is_filled_by_select():
    result = simulate(First(), ROUNDS, k=3)
    assert (result.indices == [0, 1, 2]).all()
    assert (result.arms == ROUNDS.candidates[:, :3]).all()


def test_contexts_come_with_numbered_arms():
    rounds = Rounds(np.ones((50, 2)), np.tile([0.0, 1.0], (50, 1)))
    assert simulate(Popularity(seed=0), rounds).rewards[-20:].all()


def test_compare_copies_and_seeds_them():
    popular = Popularity()
    first, second = (compare([First(), popular, Uniform()], ROUNDS, seeds=3) for _ in range(2))
    assert first.table == second.table
    assert first.outcomes[0].rewards.tolist() == [pytest.approx(ROUNDS.rewards[:, 0].sum())] * 3
    assert len(set(first.outcomes[2].rewards)) > 1
    assert popular.probabilities(offer()).tolist() == [0.2] * 5


def test_evaluate_takes_them():
    policies = {"first": First(), "even": Uniform(), "named": "uniform", "counter": "popularity"}
    found = estimates(policies)
    assert found["first"] == pytest.approx(0.1, abs=0.06)
    assert found["even"] == pytest.approx(found["named"])
    assert found["counter"] == pytest.approx(0.8, abs=0.08)


def test_evaluate_takes_them_on_slates():
    found = estimates({"first": First(), "counter": Popularity()}, position="slot")
    assert found["first"] == pytest.approx((0.1 + 0.8) / 2, abs=0.08)
    assert found["counter"] == pytest.approx((0.8 + 0.3) / 2, abs=0.08)


@pytest.mark.parametrize(
    ("answer", "fault"), [(0, "must return a Decision"), (Decision.of(99), "chose candidate 99")]
)
def test_a_wrong_answer_is_explained(answer, fault):
    policy = First()
    policy.select = lambda *_, **__: answer
    with pytest.raises((TypeError, ValueError), match=fault):
        simulate(policy, ROUNDS)


@pytest.mark.parametrize(
    "select",
    [
        lambda self, x, **more: Decision.of(0, **more),
        lambda self, x, arms=None, user=None: Decision.of(0, user=user, arms=arms),
        lambda self, x, *more: Decision.of(0, user=more[0], arms=more[1]),
    ],
)
def test_select_may_take_its_arguments_in_any_usual_way(select):
    assert check_policy(type("Mine", (First,), {"select": select})) is None


def test_evaluate_checks_their_probabilities_and_tells_them_the_loggers():
    told = set()
    learner = broken(update=lambda _, decision, reward: told.add(decision.propensity))
    estimates({"learner": learner()})
    assert told == {1 / 3, 1.0}
    with pytest.raises(ValueError, match=r"Broken\.probabilities must add up to 1"):
        estimates({"ones": broken(probabilities=lambda *_: np.ones(3))()})


# Subclasses.


def test_a_subclass_hears_of_each_seed_and_may_hold_what_cannot_be_copied():
    class Noisy(LinUCB):
        def set_params(self, **params):
            self._random = random.Random(params["seed"])
            return super().set_params(**params)

        def select(self, features, user=None, arms=None):
            with self._mutex:
                return super().select(features * self._random.choice([-1, 1]), user, arms)

    (policy := Noisy(DIM).set_params(seed=0))._mutex = threading.Lock()
    assert len(set(compare([policy], ROUNDS, seeds=3).best.rewards)) == 3
    simulate(policy, ROUNDS)
    assert compare([policy], ROUNDS, seeds=1).best.mean
    assert "_mutex" not in vars(copy.deepcopy(policy))


@pytest.mark.parametrize("is_trained", [False, True])
@pytest.mark.parametrize(
    ("method", "k"), [("select", None), ("select", 2), ("rank", 2), ("update", None)]
)
def test_an_override_runs(method, k, is_trained):
    def refuse(*_, **__):
        raise LookupError("the override")

    policy = type("Mine", (LinUCB,), {method: refuse})(DIM)
    if is_trained:
        policy.learn(offer(), np.ones(5))
    with pytest.raises(LookupError, match="the override"):
        simulate(policy, ROUNDS, k=k)
    with pytest.raises(LookupError, match="the override"):
        compare([policy], ROUNDS, k=k, seeds=1, settings={"alpha": [0.1]})


def test_a_subclass_keeps_its_attributes_in_copies():
    rewards = compare({"third": Fixed(2)}, ROUNDS, seeds=1, settings={"ridge": [2.0]}).best.mean
    assert rewards == pytest.approx(ROUNDS.rewards[:, 2].sum())
    assert pickle.loads(pickle.dumps(Fixed(2))).select(offer()).index == 2
    assert estimates({"third": Fixed(2)})["third"] == pytest.approx(0.3, abs=0.08)


# Explorers.


@every_policy
def test_an_explorer_in_python_draws_by_its_chances(kind):
    policy, features = trained(kind, Softmax()), offer()
    chances = Softmax().probabilities(policy.predict(features, "ann", range(5)))
    assert policy.probabilities(features, "ann", range(5)) == pytest.approx(chances)
    twin = copy.deepcopy(policy)
    batch = policy.select_many(catalog=features, users=["ann"] * 500, arms=range(5))
    assert_frequencies(np.bincount(batch.indices, minlength=5), chances)
    assert batch.propensities == pytest.approx(chances[batch.indices])
    assert [twin.select(features, "ann", range(5)).index for _ in range(20)] == [
        *batch.indices[:20]
    ]
    policy.update(batch, np.ones(500))
    assert policy.n_updates == 530


def test_each_slot_asks_about_those_that_are_left():
    policy = trained("shared", Softmax())
    slate, weights = policy.rank(offer(), 5), np.exp(policy.predict(offer()).score)
    shown = weights[slate.indices]
    assert slate.propensities == pytest.approx(shown / np.cumsum(shown[::-1])[::-1])


def test_it_runs_in_simulate_compare_and_evaluate():
    policy = make("mean", Softmax())
    assert simulate(policy, ROUNDS).propensities.max() < 0.5
    assert policy.n_updates == len(ROUNDS)
    found = compare([make("shared")], ROUNDS, seeds=2, settings={"explore": [Softmax(1e6)]})
    assert found.best.rewards[0] != found.best.rewards[1]
    flat = estimates({"flat": LinUCB(1, per="arm", explore=Softmax(1e9)), "even": "uniform"})
    assert flat["flat"] == pytest.approx(flat["even"])


@pytest.mark.parametrize(
    ("chances", "fault"),
    [([0.5] * 5, "add up to 2.5"), ([1.0], "there are 5 candidates"), ([2, -1, 0, 0, 0], r"\[0\]")],
)
def test_bad_chances_are_refused_with_nothing_drawn(chances, fault):
    policy = trained("shared", Softmax())
    before = state_of(policy)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Softmax, "probabilities", lambda *_: chances)
        with pytest.raises(ValueError, match=f"Softmax.probabilities.*{fault}"):
            policy.select(offer())
    assert state_of(policy) == before


def test_save_refuses_it_and_names_the_remedy(tmp_path):
    with pytest.raises(TypeError, match=r"cannot hold a Softmax\. Use pickle"):
        make("shared", Softmax()).save(tmp_path / "policy.npz")
    assert list(tmp_path.iterdir()) == []


# Baselines.


def test_popularity_ranks_by_shrunk_means_and_counts_weights():
    policy = Popularity(seed=0)
    policy.update(Slate.of([0, 1, 2], arms=[*"abc"]), [1.0, 0.5, 9.0], weight=[1, 9, 0])
    policy.update(Decision.of(0, arms=["d"]), 0.0, weight=2)
    # The extra row is 0.49, so a has 0.74, b 0.50, the unseen c 0.49, and d 0.16.
    assert policy.rank(None, 9, arms=[*"dcba"]).arms == [*"abcd"]


@pytest.mark.parametrize("k", [None, 3])
def test_popularity_picks_as_its_twin_does(k):
    result, twin = simulate(policy := Popularity(seed=0), ROUNDS, k=k), naive.Popularity()
    for offered, arms, rewards in zip(ROUNDS.candidates, result.arms, result.rewards, strict=True):
        best = np.sort(twin.scores(offered))[::-1][: k or 1]
        assert twin.scores(np.ravel(arms)) == pytest.approx(best)
        twin.learn(np.ravel(arms), np.ravel(rewards))
    for each in policy, pickle.loads(pickle.dumps(policy)):
        order = each.rank(None, 50, arms=range(50)).arms
        assert twin.scores(order) == pytest.approx(np.sort(twin.scores(range(50)))[::-1])


@pytest.mark.parametrize("k", [None, 3])
@pytest.mark.parametrize("kind", [Uniform, Popularity])
def test_a_baseline_decides_in_the_kernel_as_it_does_call_by_call(kind, k):
    expected, found = (simulate(p, ROUNDS, k=k) for p in (kind(seed=1), Wrapping(kind(seed=1))))
    assert found.arms.tolist() == expected.arms.tolist()
    assert found.propensities.tolist() == expected.propensities.tolist()
    assert kind is Popularity or (expected.propensities.ravel()[:: k or 1] == 1 / 25).all()


@pytest.mark.parametrize("kind", [Uniform, Popularity])
def test_a_baseline_refuses_bad_rewards_and_second_ones(kind):
    policy = kind(seed=0)
    decision = policy.select(offer())
    with pytest.raises(ValueError, match="reward must be a finite number"):
        policy.update(decision, np.nan)
    policy.update(decision, 1.0)
    with pytest.raises(ValueError, match="already been rewarded"):
        policy.update(decision, 1.0)


def test_popularity_tries_each_of_a_few_arms():
    rounds = Rounds(np.ones((500, 1)), np.tile([0.1, 0.5, 0.9], (500, 1)))
    rounds = Rounds(
        rounds.features, rounds.rewards + np.random.default_rng(0).normal(0, 0.1, (500, 3))
    )
    assert compare([Popularity()], rounds, seeds=20).best.rewards.min() > 0.8 * 500


@pytest.mark.parametrize("features", [[{"a": 1}] * 2, np.full((2, 1), np.nan), None])
def test_a_baseline_takes_any_features_and_any_history(features):
    policy = Uniform(seed=0).set_params()
    policy.update(policy.select(features, arms=["a", "b"]), 1.0)
    assert set(simulate(policy, Rounds(np.ones((50, 1)), np.ones((50, 3)))).arms) == {0, 1, 2}


# The contract.


@pytest.mark.parametrize("policy", [First, First(), Uniform, Popularity, LinUCB, lambda: Fixed(0)])
def test_check_policy_passes_what_keeps_the_contract(policy):
    assert check_policy(policy) is None


@pytest.mark.parametrize(
    ("kind", "explore"),
    [*zip(KINDS, itertools.cycle(EXPLORERS)), *itertools.product(["per-arm"], EXPLORERS)],
)
def test_check_policy_passes_ours(kind, explore):
    assert check_policy(make(kind, EXPLORERS[explore])) is None


class Lying(First):
    def select(self, features, user=None, arms=None):
        index = random.Random(id(self) + getattr(self, "calls", 0)).randrange(len(features))
        self.calls = getattr(self, "calls", 0) + 1
        return Decision.of(index, features=features, user=user, arms=arms, propensity=1.0)


class Branching(First):
    """Epsilon-greedy that reports the chance within the branch that it took."""

    def __init__(self):
        self.random = random.Random(0)

    def select(self, features, user=None, arms=None):
        if self.random.random() < 0.8:
            return super().select(features, user, arms)
        index, chance = self.random.randrange(len(features)), 0.2 / len(features)
        return Decision.of(
            index, user=user, arms=arms, propensity=chance if len(features) > 1 else 1
        )


def broken(**methods):
    return type("Broken", (First,), methods)


def scribble(self, features, user=None, arms=None):
    features *= 2
    return First.select(self, features, user, arms)


@pytest.mark.parametrize(
    ("policy", "fault"),
    [
        (object(), "must have the methods"),
        (Lying, "as often as their propensities"),
        (Branching, "1 / propensity"),
        (Fixed(2), "be they one or many"),
        (broken(select=lambda *_, **__: 0), "must return a Decision"),
        (broken(select=lambda _, x, user, arms: Decision.of(0, user=user)), "for arms="),
        (broken(select=lambda _, x, user, arms: Decision.of(0, arms=arms)), "for user="),
        (broken(select=scribble), "changed the features"),
        (broken(update=lambda *_: 1 / 0), "ZeroDivisionError"),
        (broken(probabilities=lambda *_, **__: [0.2] * 5), "at a chance of 0.2"),
        (broken(rank=lambda _, x, k, user, arms: Slate.of([0], user=user, arms=arms)), "for k=2"),
    ],
)
def test_check_policy_names_a_broken_promise(policy, fault):
    with pytest.raises(AssertionError, match=fault):
        check_policy(policy)
