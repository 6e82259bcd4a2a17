"""What every policy promises, as far as it applies to raw rows, under every explorer."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dynucb
from dynucb import Bandit, Decision, Decisions, Rounds, Slate
from tests.bandit.traffic import ARMS, PROBES, beliefs, expected, log, play, trained, visits
from tests.policies.kinds import EXPLORERS, assert_frequencies, every_explorer
from tests.serving.policies import restarted, state, through_pickle

ROW = PROBES[2]


class Softmax(dynucb.Explorer):
    def probabilities(self, prediction):
        odds = np.exp(3 * prediction.mean)
        return odds / odds.sum()


with_own_explorer = pytest.mark.parametrize(
    "explore", [*EXPLORERS.values(), Softmax()], ids=[*EXPLORERS, "own"]
)


def evidence(bandit):
    """Its state, but for its draws and what its explorer has learned."""
    arrays = bandit.__getstate__()[1]
    return {name: a.tobytes() for name, a in arrays.items() if name.startswith(("arm_", "voc"))}


@with_own_explorer
def test_a_batch_is_so_many_decisions(explore):
    bandit, rows = trained(explore=explore), visits(40, 1)
    twin = copy.deepcopy(bandit)
    batch, singles = bandit.select_many(rows), [twin.select(row) for row in rows]
    assert [(d.arm, d.propensity) for d in batch] == [(d.arm, d.propensity) for d in singles]
    bandit.update(batch, np.arange(40) % 2)
    for t, decision in enumerate(singles):
        twin.update(decision, t % 2)
    assert evidence(bandit) == evidence(twin)
    assert play(bandit, rows) == play(twin, rows)


@with_own_explorer
def test_update_teaches_what_learn_does(explore):
    bandit, rows = Bandit(ARMS, explore=explore, seed=0), visits(200)
    arms = [arm for arm, _ in play(bandit, rows)]
    taught = Bandit(ARMS).learn(rows, list(map(expected, rows, arms)), arms=arms)
    assert evidence(bandit) == evidence(taught)


@with_own_explorer
@pytest.mark.parametrize("k", [None, 1])
def test_simulate_decides_as_select_and_update_do(explore, k):
    rows, bandit = visits(200, 1), trained(explore=explore)
    twin = copy.deepcopy(bandit)
    result = dynucb.simulate(
        bandit, Rounds(rows, [[expected(r, a) for a in ARMS] for r in rows]), k=k
    )
    arms, chances = zip(*play(twin, rows), strict=True)
    assert result.arms.ravel().tolist() == list(arms)
    assert chances[0] is None or np.allclose(result.propensities.ravel(), chances)
    assert evidence(bandit) == evidence(twin)


@with_own_explorer
def test_draws_have_the_frequencies_of_their_propensities(explore):
    bandit = trained(40, explore=explore)
    batch = bandit.select_many([ROW] * 4000)
    if not isinstance(explore, dynucb.Thompson):
        chances = bandit.probabilities(ROW)
        assert_frequencies(np.bincount(batch.indices, minlength=3), chances)
        assert np.allclose(batch.propensities, chances[batch.indices])
    else:
        mean, width, _ = bandit.predict(ROW)
        draws = np.random.default_rng(0).normal(mean, explore.scale * width, (10**5, 3))
        chances = np.bincount(draws.argmax(axis=1), minlength=3) / 10**5
        np.testing.assert_allclose(
            np.bincount(batch.indices, minlength=3) / 4000, chances, atol=0.03
        )


@with_own_explorer
def test_a_slate_has_no_repeats_and_each_slot_is_learned(explore):
    bandit = trained(explore=explore)
    slate = bandit.rank(ROW, 9, arms=["p", "new", "p", 7])
    assert sorted(map(str, slate.arms)) == ["7", "new", "p"]
    twin = copy.deepcopy(bandit).learn([ROW] * 3, [1, 0, 2], arms=slate.arms, weights=[1, 1, 0])
    bandit.update(Slate.from_json(slate.to_json()), [1, 0, 2], weight=[1, 1, 0])
    assert evidence(bandit) == evidence(twin)
    assert bandit.n_updates == 302


@every_explorer
@pytest.mark.parametrize("rows", [0, 1, 50, 7000])
def test_a_restart_goes_on_exactly(explore, rows, tmp_path):
    bandit = trained(rows, explore=explore)
    play(bandit, visits(min(rows, 20), 2))
    copies = [bandit, restarted(bandit, tmp_path), through_pickle(bandit)]
    histories = [play(each, visits(300, 1)) for each in copies]
    assert histories[0] == histories[1] == histories[2]
    assert state(copies[0]) == state(copies[1]) == state(copies[2])


@every_explorer
def test_looking_changes_nothing(explore):
    bandit = trained(explore=explore)
    before, row = state(bandit), ROW | {"never seen": 1}
    bandit.predict(row, ["p", "new"]), bandit.interval(row), bandit.explain(row, "q")
    assert state(bandit) == before
    before = evidence(bandit)
    bandit.update(bandit.select(row), 1.0, weight=0)
    bandit.learn([], [], arms=[]).update(bandit.select_many([]), [])
    assert evidence(bandit) == before


def test_a_single_choice_is_the_highest_score():
    bandit = Bandit(explore=dynucb.EpsilonGreedy(0)).learn(**log(900))
    for row in visits(500, 1):
        assert bandit.select(row).index == bandit.predict(row).score.argmax()


def test_by_default_every_arm_has_a_known_chance():
    bandit = trained(2000)
    chances = bandit.probabilities_many(visits(50, 1))
    assert np.allclose(chances.min(axis=1), 0.005 / 3)
    assert np.allclose(chances.sum(axis=1), 1)


def test_a_seed_repeats_its_decisions_and_others_do_not():
    first, again, other = (play(Bandit(ARMS, seed=seed), visits(100)) for seed in (1, 1, 2))
    assert first == again != other


def test_a_decision_that_waits_across_refits_and_a_restart_is_learned_rightly(tmp_path):
    bandit, row = Bandit(ARMS, seed=0), ROW | {"only here": "yes"}
    decision = bandit.select(row)
    texts = decision.to_json(), bandit.select_many([row, None]).to_json()
    bandit = restarted(bandit.learn(**log(3000)), tmp_path)
    twin, batch = copy.deepcopy(bandit), Decisions.from_json(texts[1])
    bandit.update(Decision.from_json(texts[0]), 5.0)
    bandit.update(batch, [1.0, 2.0])
    twin.learn([row, row, None], [5.0, 1.0, 2.0], arms=[decision.arm, *batch.arms])
    assert evidence(bandit) == evidence(twin)


def test_a_decision_does_not_follow_its_dict():
    bandit, twin, row = trained(), trained(), copy.deepcopy(ROW)
    decision = bandit.select(row)
    row["tags"].clear(), row.clear()
    bandit.update(pickle.loads(pickle.dumps(decision)), 1.0)
    assert evidence(bandit) == evidence(twin.learn([ROW], [1.0], arms=[decision.arm]))


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, lambda r: pl.DataFrame(r).to_arrow()])
def test_a_frame_is_its_rows(form):
    rows = log(200)
    framed = Bandit(ARMS).learn(**rows | {"contexts": form(rows["contexts"])})
    assert evidence(framed) == evidence(Bandit(ARMS).learn(**rows))


def test_the_order_of_keys_changes_no_belief():
    backwards = dict(reversed(ROW.items()))
    np.testing.assert_allclose(*beliefs(trained(), [ROW, backwards]), 1e-5)


def test_settings_make_the_same_bandit(tmp_path):
    settings = {"floors": {7: 0.1}, "caps": {"p": 0.5}, "adapt": False, "seed": 3}
    bandit = Bandit(ARMS, **settings)
    assert bandit.get_params() == {"arms": ARMS, "explore": None} | settings
    assert repr(restarted(bandit, tmp_path)) == repr(bandit) == repr(Bandit(**bandit.get_params()))
    with pytest.raises(ValueError, match="adapt"):
        bandit.learn(**log(5)).set_params(adapt=True, caps=None)
    assert bandit.get_params()["caps"] == {"p": 0.5}
    assert bandit.set_params(explore=dynucb.EpsilonGreedy(1)).probabilities().min() > 0.25
