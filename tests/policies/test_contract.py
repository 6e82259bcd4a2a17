"""What every policy promises, under every explorer."""

import collections
import copy
import itertools
import pickle

import numpy as np
import pytest

import dynucb
from tests import naive
from tests.policies.kinds import (
    DIM,
    EXPLORERS,
    KINDS,
    OPTIONS,
    USERS,
    assert_frequencies,
    make,
    offer,
    payable,
    play,
    predictions,
    state_of,
    traffic,
    trained,
    twin_of,
)
from tests.policies.lockstep import assert_same, teach

NAMES = ["a", 10, "c", 2**70, "e"]


def public_subclasses(base):
    members = (getattr(dynucb, name) for name in dynucb.__all__)
    return {m for m in members if isinstance(m, type) and issubclass(m, base)} - {base}


def test_every_public_policy_is_under_contract():
    assert public_subclasses(dynucb.Policy) == {policy for policy, _ in KINDS.values()}


def test_every_public_explorer_is_under_contract():
    assert public_subclasses(dynucb.Explorer) == {type(e) for e in EXPLORERS.values() if e}


@pytest.fixture
def policy(kind, explore):
    return trained(kind, explore)


@pytest.fixture
def pair(kind, explore):
    """A policy that has learned and been rewarded, and its twin."""
    policy = make(kind, explore)
    twin = twin_of(policy)
    teach(policy, twin, **traffic(30))
    for seed in range(10):
        decision = policy.select(offer(seed), "bo")
        policy.update(decision, 1.0)
        twin.learn(offer(seed)[decision.index], 1.0, "bo", decision.arm)
    return policy, twin


def numbering_items(method, arms_at):
    """The method, with the candidates' positions as their ids unless a call names others."""

    def call(policy, *given, **named):
        if len(given) <= arms_at and "arms" not in named:
            features = named["catalog"] if "catalog" in named else given[0]
            named["arms"] = range(np.shape(features)[-2])
        return method(policy, *given, **named)

    return call


@pytest.fixture
def numbered_items(kind, monkeypatch):
    """Item effects need ids in every call."""
    places = {"select": 2, "rank": 3, "predict": 2, "probabilities": 2, "select_many": 2}
    for name, place in places.items() if kind == "auto-effects" else ():
        method = numbering_items(getattr(dynucb.AutoUCB, name), place)
        monkeypatch.setattr(dynucb.AutoUCB, name, method)


#: A model either scores or samples, so two explorers reach all that an option adds.
CASES = [*itertools.product(EXPLORERS, KINDS), *itertools.product(["epsilon", "thompson"], OPTIONS)]
every_case = pytest.mark.parametrize(
    ("explore", "kind"), [pytest.param(EXPLORERS[e], kind, id=f"{e}-{kind}") for e, kind in CASES]
)


@every_case
@pytest.mark.usefixtures("numbered_items")
class TestContract:
    @pytest.fixture(autouse=True, params=["fast call", "locked"])
    def _way(self, request, monkeypatch):
        monkeypatch.setenv("DYNUCB_FAST_CALL", "0" if request.param == "locked" else "1")

    def test_a_decision_names_its_arm_and_user(self, policy):
        plain, named = policy.select(offer(), "ann"), policy.select(offer(), 2, NAMES)
        assert (plain.arm, plain.user) == (plain.index, "ann")
        assert (named.arm, named.user) == (NAMES[named.index], 2)
        assert type(plain.index) is int
        assert plain.id != named.id

    def test_a_lone_candidate_is_certain(self, policy, explore):
        decision = policy.select(offer(count=1), "ann", ["only"])
        assert decision.arm == "only"
        assert decision.propensity == (
            None if explore == EXPLORERS["thompson"] else pytest.approx(1)
        )
        assert policy.probabilities(offer(count=1), "ann", ["only"]) == pytest.approx([1])

    def test_predictions_are_the_twins(self, pair):
        assert_same(*pair)

    def test_probabilities_are_the_twins(self, pair, explore):
        policy, twin = pair
        features = offer(11)
        if isinstance(explore, dynucb.Thompson):
            policy.set_params(explore=dynucb.Thompson(explore.scale))
            expected = naive.thompson_chances(*twin.posterior(features, "ann"), explore.scale)
            assert policy.probabilities(features, "ann") == pytest.approx(expected, abs=0.025)
        else:
            exploration = naive.Exploration(explore)
            if exploration.learns:
                exploration.epsilon_probabilities = lambda: policy.epsilon_probabilities
            expected = exploration.probabilities(twin.predict(features, "ann").score, twin.t)
            assert policy.probabilities(features, "ann") == pytest.approx(expected)

    def test_a_slate_has_no_repeats_and_stops_at_the_last_candidate(self, policy):
        slate = policy.rank(offer(), 9, "ann", NAMES)
        assert sorted(slate.indices) == [0, 1, 2, 3, 4]
        assert slate.arms == [NAMES[i] for i in slate.indices]
        assert (len(slate), slate.user) == (5, "ann")

    def test_a_slate_of_one_is_a_decision(self, policy):
        other = copy.deepcopy(policy)
        for seed in range(20):
            features = offer(seed, 12)
            decision, slate = policy.select(features, "bo"), other.rank(features, 1, "bo")
            assert slate.arms == [decision.arm]
            policy.update(decision, 0.5)
            other.update(slate, [0.5])
        assert state_of(policy) == state_of(other)

    @pytest.mark.parametrize("shared_table", [False, True])
    def test_a_batch_is_so_many_decisions(self, policy, shared_table):
        other, users = copy.deepcopy(policy), [*USERS, "new", "ann", "new"] * 2
        tables = [offer(0 if shared_table else t)[[0, 1, 2, 3, 0]] for t in range(len(users))]
        if shared_table:
            batch = policy.select_many(catalog=tables[0], users=users, arms=NAMES)
        else:
            batch = policy.select_many(tables, users, NAMES)
        singles = [other.select(x, user, NAMES) for x, user in zip(tables, users, strict=True)]
        assert batch.arms.tolist() == [decision.arm for decision in singles]
        assert list(map(repr, batch)) == list(map(repr, singles))

        rewards, weights = (
            payable(policy, np.linspace(-1, 2, len(users))),
            np.arange(len(users)) % 3,
        )
        policy.update(batch, rewards, weight=weights)
        for decision, reward, weight in zip(singles, rewards, weights, strict=True):
            other.update(decision, reward, weight=weight)
        assert play(policy) == play(other)
        np.testing.assert_array_equal(predictions(policy), predictions(other))

    def test_update_teaches_what_learn_does(self, policy):
        other = copy.deepcopy(policy)
        slate = policy.rank(offer(), 3, "late", NAMES)
        shown, rewards = offer()[slate.indices], payable(policy, [1, 0, -2])
        policy.update(slate, rewards, weight=[2, 0, 0.5])
        other.learn(shown, rewards, users=["late"] * 3, arms=slate.arms, weights=[2, 0, 0.5])
        assert policy.n_updates == other.n_updates == 32
        assert policy.arms == other.arms
        for user in "late", "ann":
            ours, theirs = (p.predict(offer(1), user, NAMES) for p in (policy, other))
            np.testing.assert_array_equal(ours, theirs)

    def test_looking_changes_nothing(self, policy):
        before = state_of(policy)
        for user in "ann", "stranger":
            policy.predict(offer(), user, NAMES)
            policy.probabilities(offer(count=70), user, range(70))
        assert state_of(policy) == before

    def test_choosing_changes_only_the_random_state(self, policy, tmp_path):
        def reseeded():
            policy.save(tmp_path / "policy.npz")
            return state_of(dynucb.load(tmp_path / "policy.npz", seed=1))

        before = reseeded()
        policy.select(offer(), "stranger", NAMES)
        policy.rank(offer(), 3, "another", NAMES)
        policy.select_many([offer()], ["a third"], NAMES)
        assert reseeded() == before

    def test_weight_zero_changes_nothing(self, policy):
        decision, slate = (
            policy.select(offer(), "new", NAMES),
            policy.rank(offer(), 2, "new", NAMES),
        )
        before = state_of(policy)
        policy.update(decision, 1.0, weight=0)
        policy.update(slate, [1.0, 1.0], weight=0)
        policy.learn(offer(), np.ones(5), users=NAMES, arms=NAMES, weights=np.zeros(5))
        assert state_of(policy) == before

    def test_nothing_to_do_is_no_error(self, policy):
        before = state_of(policy)
        batch = policy.select_many(np.empty((0, 5, DIM)), users=[])
        assert len(batch) == len(batch.arms) == len(batch.indices) == 0
        policy.update(batch, [])
        assert policy.learn([], [], users=[], arms=[]) is policy
        assert policy.learn(np.empty((0, DIM)), [], users=[], arms=[]) is policy
        assert state_of(policy) == before

    def test_a_seed_repeats_its_decisions_and_others_do_not(self, kind, explore):
        def run(seed):
            policy = make(kind, explore, seed=seed)
            return [policy.select(np.ones((5, DIM)), "ann").index for _ in range(40)], play(policy)

        assert run(0) == run(0) != run(1)
        assert run(None) != run(None)

    def test_a_restart_goes_on_exactly(self, policy, tmp_path):
        play(policy, seed=1)
        policy.save(tmp_path / "policy.npz")
        copies = dynucb.load(tmp_path / "policy.npz"), pickle.loads(pickle.dumps(policy))
        history = play(policy)
        for restarted in copies:
            assert type(restarted) is type(policy)
            assert play(restarted) == history
            np.testing.assert_array_equal(predictions(restarted), predictions(policy))


@every_case
@pytest.mark.usefixtures("numbered_items")
class TestFrequencies:
    """Batches and slates never take the fast call."""

    def test_draws_have_the_frequencies_of_their_propensities(self, policy, explore):
        features = offer()[[0, 1, 2, 3, 0]]
        chances = policy.probabilities(features, "ann")
        batch = policy.select_many(catalog=features, users=["ann"] * 4000)
        counts = np.bincount(batch.indices, minlength=5)
        assert chances.sum() == pytest.approx(1)
        if not isinstance(explore, dynucb.Thompson):
            assert batch.propensities == pytest.approx(chances[batch.indices])
            assert_frequencies(counts, chances)
        elif explore.propensity_samples is None:
            assert batch.propensities is None
            assert counts / 4000 == pytest.approx(chances, abs=0.045)
        else:
            # The draw itself counts among the samples, so inverse weights add up to about 1 each.
            weights = np.bincount(batch.indices, 1 / batch.propensities, 5) / 4000
            assert weights[counts > 800] == pytest.approx(1, abs=0.2)

    def test_slates_have_the_frequencies_of_their_propensities(self, pair, explore):
        (policy, twin), features, arms = pair, offer(3)[[0, 1, 2, 0]], range(4)
        slates = [policy.rank(features, 2, "ann", arms) for _ in range(1500)]
        counts = collections.Counter(tuple(slate.arms) for slate in slates)
        pairs = list(itertools.permutations(arms, 2))
        assert counts.keys() <= set(pairs)
        if isinstance(explore, dynucb.Thompson):
            mean, covariance = twin.posterior(features, "ann", arms)
            jitter = 1e-10 * np.eye(4)  # breaks the tie between the equal rows
            orders = naive.thompson_orders(mean, covariance + jitter, explore.scale, 50_000)
            chances = [(orders[:, :2] == p).all(axis=1).mean() + 1e-4 for p in pairs]
        else:
            exploration, scores = naive.Exploration(explore), twin.predict(features, "ann").score
            if exploration.learns:
                exploration.epsilon_probabilities = lambda: policy.epsilon_probabilities
            chances = [exploration.slate_chance(scores, twin.t, p) for p in pairs]
            for slate in {tuple(slate.arms): slate for slate in slates}.values():
                expected = exploration.propensities(scores, twin.t, slate.arms)
                assert slate.propensities == pytest.approx(expected)
        assert_frequencies([counts[p] for p in pairs], chances)
