"""The promises of `policies/test_contract.py`, as they read for a catalogue."""

import collections
import copy
import itertools

import numpy as np
import pytest

import dynucb
from tests import naive
from tests.policies.kinds import EXPLORERS, assert_frequencies
from tests.recommender.worlds import (
    CONTEXTS,
    beliefs,
    described,
    log,
    make,
    play,
    seasoned,
    trained,
)
from tests.serving.policies import restarted, state, through_pickle


class Softmax(dynucb.Explorer):
    def probabilities(self, prediction):
        return np.exp(3 * prediction.score) / np.exp(3 * prediction.score).sum()


pytestmark = pytest.mark.parametrize(
    "explore", [*EXPLORERS.values(), Softmax()], ids=[*EXPLORERS, "own"]
)


@pytest.fixture
def rec(explore):
    return trained(explore=explore)


def evidence(rec):
    """Its state, but for the random numbers and an explorer that is not JSON."""
    header, arrays, _ = rec.__getstate__()
    return repr(header | {"random": 0, "settings": 0}), [a.tobytes() for a in arrays.values()]


@pytest.mark.usefixtures("either_call")
class TestContract:
    def test_a_slate_has_no_repeats_and_stops_at_the_last_item(self, rec):
        assert sorted(rec.recommend("ann", 99).arms) == list(range(30))
        among = [7, 3, 3, 20, 7]
        slate = rec.recommend("ann", 9, among=among)
        assert (sorted(slate.arms), slate.user) == ([3, 7, 20], "ann")
        assert slate.arms == [among[i] for i in slate.indices]
        assert [(slot.arm, slot.user) for slot in slate] == [(arm, "ann") for arm in slate.arms]

    def test_only_the_eligible_are_explored(self, rec):
        allowed = set(rec.recommend(k=30, where={"genres": "drama"}).arms) - {*range(10)}
        for _ in range(30):
            slate = rec.recommend("bo", 3, exclude=range(10), where={"genres": "drama"})
            assert set(slate.arms) <= allowed

    @pytest.mark.parametrize(
        "asked", [{"among": []}, {"exclude": range(30)}, {"where": {"year": 1}}]
    )
    def test_with_nothing_eligible_the_slate_is_empty(self, rec, asked):
        before, slate = evidence(rec), rec.recommend("ann", **asked)
        assert (len(slate), slate.arms, slate.user) == (0, [], "ann")
        rec.update(dynucb.Slate.from_json(slate.to_json()), [])
        assert evidence(rec) == before

    @pytest.mark.parametrize("asked", [{}, {"among": range(9)}, {"exclude": [1, 2]}])
    def test_a_batch_is_so_many_slates(self, rec, asked):
        other, users, contexts = copy.deepcopy(rec), ["ann", "new", None, 5], [{}, *CONTEXTS[1:]]
        batch = rec.recommend_many(users, 4, contexts=contexts, **asked)
        singles = [
            other.recommend(user, 4, context=context, **asked)
            for user, context in zip(users, contexts, strict=True)
        ]
        assert list(map(described, batch)) == list(map(described, singles))
        assert rec.recommend_many([]) == []

    @pytest.mark.parametrize("by_slot", [False, True])
    @pytest.mark.parametrize("weights", [[1, 1, 1], [2, 0, 0.5]])
    def test_update_teaches_what_learn_does(self, explore, by_slot, weights):
        rec = trained(explore=explore, position_bias=[1, 0.7, 0.4])
        other, rewards, context = copy.deepcopy(rec), [1.0, 0.0, 0.5], CONTEXTS[2]
        slate = rec.recommend("late", 3, context=context)
        if by_slot:
            for slot, reward, weight in zip(slate, rewards, weights, strict=True):
                rec.update(slot, reward, weight=weight)
        else:
            rec.update(slate, rewards, weight=1 if all(weights) else weights)
        rows = {"contexts": [context] * 3, "positions": range(3), "weights": weights}
        other.learn(["late"] * 3, slate.arms, rewards, **rows)
        assert rec.n_updates == other.n_updates == 200 + np.count_nonzero(weights)
        np.testing.assert_array_equal(*(beliefs(each, users=["late", 5]) for each in (rec, other)))

    def test_asking_changes_only_the_random_state(self, rec):
        before = evidence(rec)
        rec.recommend("stranger", context={"country": "FJ"}, where={"genres": "news"})
        rec.recommend_many(["another", "ann"], among=[1, 2])
        rec.predict("a third", among=[3], context={"height": 2})
        rec.explain("a fourth", 3, {"country": "NO"})
        assert evidence(rec) == before

    def test_weight_zero_and_no_rows_change_nothing(self, rec):
        slate, before = rec.recommend("new", 2, context={"country": "FJ"}), evidence(rec)
        rec.update(slate, [1, 1], weight=0)
        rec.learn(["newer"], [1], [1.0], weights=[0], positions=[3])
        assert rec.learn([], [], []) is rec
        rec.add_items([])
        rec.add_items([], [])
        rec.add_items([1, 2])
        rec.remove_items([])
        assert evidence(rec) == before

    def test_a_seed_repeats_its_slates_and_others_do_not(self, explore):
        def run(seed):
            rec = dynucb.Recommender(explore=explore, seed=seed)
            rec.add_items(range(30), {"shelf": ["a", "b"] * 15})
            return play(rec)

        assert run(0) == run(0) != run(1)
        assert run(None) != run(None)

    def test_a_restart_goes_on_exactly(self, explore, tmp_path):
        rec = seasoned(explore=explore)
        copies = [through_pickle(rec)]
        if not isinstance(explore, Softmax):
            copies.append(restarted(rec, tmp_path))
            assert state(copies[1]) == state(rec)

        def go_on(each):
            history = play(each)
            each.add_items(range(100, 160), [{"colour": f"shade {i % 9}"} for i in range(60)])
            return history, play(each, seed=2), evidence(each)

        assert [go_on(each) for each in copies] == [go_on(rec)] * len(copies)


def test_the_fast_call_and_the_locked_one_agree(explore, monkeypatch):
    fast = seasoned(explore=explore)
    history = play(fast, 60)
    monkeypatch.setenv("DYNUCB_FAST_CALL", "0")
    locked = seasoned(explore=explore)
    assert (play(locked, 60), evidence(locked)) == (history, evidence(fast))


@pytest.mark.parametrize("asked", [{}, {"among": range(4)}])
def test_slates_have_the_frequencies_of_their_propensities(explore, asked):
    rec = make("vectors", 4, explore=explore).learn(**log(range(4), 12))
    slates = [rec.recommend("ann", 2, **asked) for _ in range(1500)]
    counts = collections.Counter(tuple(slate.arms) for slate in slates)
    distinct, scores = {tuple(s.arms): s for s in slates}, rec.predict("ann", among=range(4)).score
    pairs = list(itertools.permutations(range(4), 2))
    if isinstance(explore, dynucb.Thompson):
        twin = naive.Recommender(make("vectors", 4))
        twin.learn_log(**log(range(4), 12))
        orders = naive.thompson_orders(*twin.posterior_of("ann", range(4)), explore.scale, 50_000)
        chances = [(orders[:, :2] == pair).all(axis=1).mean() + 1e-4 for pair in pairs]
    elif isinstance(explore, Softmax):
        odds = np.exp(3 * scores)
        chances = [odds[i] / odds.sum() * odds[j] / (odds.sum() - odds[i]) for i, j in pairs]
        for pair, slate in distinct.items():
            assert slate.propensities.prod() == pytest.approx(chances[pairs.index(pair)])
    else:
        exploration = naive.Exploration(explore)
        chances = [exploration.slate_chance(scores, 13, pair) for pair in pairs]
        for pair, slate in distinct.items():
            assert slate.propensities == pytest.approx(exploration.propensities(scores, 13, pair))
    assert_frequencies([counts[pair] for pair in pairs], chances)
