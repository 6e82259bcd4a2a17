"""Evidence that is lent, merged, faded and erased."""

import copy

import numpy as np
import pytest

from dynucb import Bandit
from tests.bandit.traffic import ARMS, beliefs, error, log, trained, visits
from tests.serving.policies import restarted, state


@pytest.mark.parametrize("rows", [30, 600, 20_000])
@pytest.mark.parametrize("source", ARMS)
def test_an_arm_like_another_has_its_means_and_is_wider(rows, source, tmp_path):
    bandit = trained(rows)
    before = beliefs(bandit, visits(30, 1))
    bandit.add_arm("new", like=source)
    after = beliefs(restarted(bandit, tmp_path), visits(30, 1))
    np.testing.assert_allclose(after[:, 0, 3], before[:, 0, ARMS.index(source)], atol=0.05)
    assert (after[:, 1, 3] > after[:, 1, ARMS.index(source)]).all()
    assert bandit.n_updates == rows


def test_it_soon_goes_its_own_way():
    bandit = trained(5000)
    bandit.add_arm("new", like="q")
    bandit.learn(visits(300, 1), np.full(300, 2.0), arms=["new"] * 300)
    assert beliefs(bandit, visits(30, 2))[:, 0, 3].min() > 1.7


def test_like_also_starts_a_declared_arm_but_never_replaces_beliefs():
    bandit = Bandit(["old", "new"]).learn(None, [1, 3] * 50, arms=["old"] * 100)
    bandit.add_arm("new", like="old")
    assert bandit.predict().width[1] < 1
    before = state(bandit.learn(None, [9], arms=["new"]))
    bandit.add_arm("new", like="old")
    assert state(bandit) == before


def test_like_needs_a_known_arm():
    bandit = trained()
    with pytest.raises(ValueError, match="no arm 'typo'"):
        bandit.add_arm("new", like="typo")
    assert bandit.arms == ARMS


def test_merging_recent_rows_is_learning_them():
    base = trained(adapt=False)
    east, west = copy.deepcopy(base).learn(**log(200, 1)), copy.deepcopy(base).learn(**log(200, 2))
    before, whole = state(west), copy.deepcopy(east).learn(**log(200, 2))
    east.merge(west, base=base)
    assert (east.n_updates, state(west)) == (700, before)
    np.testing.assert_allclose(
        beliefs(east, visits(20, 3)), beliefs(whole, visits(20, 3)), atol=0.1
    )
    weights = [[b._engine_model.read(i)["weight"] for i in range(3)] for b in (east, whole)]
    assert weights[0] == weights[1]


@pytest.mark.parametrize("shared", [0, 9000])
def test_merging_long_runs_counts_every_row_once(shared):
    base = Bandit().learn(**log(shared, arms=["q"], noise=1))
    east, west = (copy.deepcopy(base).learn(**log(n, n, ["q"], noise=1)) for n in (500, 30_000))
    east.merge(west, base=base)
    assert east.n_updates == shared + 30_500
    assert east._engine_model.read(0)["weight"] == pytest.approx(east.n_updates, rel=0.01)
    assert error(east, "q") < 1.5 * error(west, "q")


def test_merging_keeps_each_sides_share_of_the_mean():
    east, west = (
        Bandit().learn(None, np.resize([r, r + 1], 9000), arms=["a"] * 9000) for r in (0, 10)
    )
    assert east.merge(west).predict().mean[0] == pytest.approx(5.5, abs=0.05)


def test_an_arm_that_arrives_by_merging_brings_its_floor_and_cap():
    east, west = trained(floors={"p": 0.5}), trained(caps={"q": 0.2})
    west.add_arm("new", cap=0.1)
    assert east.merge(west).get_params()["caps"] == {"new": 0.1}
    assert east.probabilities()[3] == pytest.approx(0.1)
    west.add_arm("newer", floor=0.6)
    before = state(east)
    with pytest.raises(ValueError, match="floors add up"):
        east.merge(west)
    assert state(east) == before


def test_rows_that_were_erased_cannot_be_merged():
    bandit, other = trained(), trained()
    other.erase_rows()
    before, base = state(bandit), copy.deepcopy(other)
    with pytest.raises(ValueError, match="erased its rows"):
        bandit.merge(other.learn(**log(6, 1)))
    assert state(bandit) == before
    assert bandit.merge(other, base=base).n_updates == 306


def test_a_wrong_merge_is_refused():
    bandit, other = trained(), trained(50)
    before = state(bandit)
    for arguments, message in [
        ((bandit, None), "itself"),
        (("text", None), "must be a Bandit"),
        ((other, trained(60)), "did not start from it"),
    ]:
        with pytest.raises(ValueError, match=message):
            bandit.merge(arguments[0], base=arguments[1])
    assert state(bandit) == before


def test_decay_widens_beliefs_and_lets_new_rows_count_more():
    bandit = Bandit(adapt=False).learn(None, [0, 2] * 500, arms=["a"] * 1000)
    before = bandit.predict()
    bandit.decay(0.25)
    assert bandit.predict().width == pytest.approx(2 * before.width, rel=0.02)
    assert bandit.learn(None, [3] * 250, arms=["a"] * 250).predict().mean[0] == pytest.approx(2)


def test_erase_rows_leaves_no_value_of_a_row_but_the_quantiles(tmp_path):
    rows = log(900)
    ages = np.array([row["age"] for row in rows["contexts"]])

    def kept(bandit):
        arrays = [
            a for n, a in bandit.__getstate__()[1].items() if n[4:] not in ("knots", "absent")
        ]
        return sum(np.isin(array, [*ages, *rows["rewards"]]).sum() for array in arrays)

    bandit = Bandit(ARMS).learn(**rows)
    assert kept(bandit) >= 1800
    bandit.erase_rows()
    bandit = restarted(bandit, tmp_path)
    assert kept(bandit) == 0
    assert error(bandit, "p") < 0.05
    assert error(bandit.learn(**log(6000, 1)), "q") < 0.06


def test_a_late_reward_for_a_removed_arm_is_dropped():
    bandit = trained()
    bandit.update(bandit.select(), 1.0)
    decision = bandit.select(arms=["p"])
    bandit.remove_arm("p")
    with pytest.warns(UserWarning, match="removed"):
        bandit.update(decision, 1.0)
    assert (bandit.arms, bandit.n_updates) == (["q", 7], 301)
