"""What it learns: positions, contexts and new items; and explain, forget, merge and simulate."""

import copy
import json

import numpy as np
import pytest

import dynucb
from tests.recommender.worlds import (
    CONTEXTS,
    KINDS,
    beliefs,
    descriptions,
    log,
    make,
    seasoned,
    trained,
)
from tests.serving.policies import state, through_pickle


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("bias", [[1.0, 0.3], "learn", None], ids=str)
def test_a_weak_item_that_is_mostly_shown_first_does_not_win(bias, seed):
    random, rec = np.random.default_rng(seed), dynucb.Recommender(position_bias=bias, seed=0)
    rec.add_items(["weak", "strong"])
    is_swapped, positions = np.repeat(random.random(20_000) < 0.1, 2), np.tile([0, 1], 20_000)
    is_strong = (positions == 1) != is_swapped
    clicks = random.random(40_000) < np.where(is_strong, 0.3, 0.2) * 0.3**positions
    assert clicks[~is_strong].mean() > clicks[is_strong].mean()
    users, items = (
        np.repeat(random.integers(500, size=20_000), 2),
        np.where(is_strong, *rec.items[::-1]),
    )
    rec.learn(users, items, clicks, positions=positions)
    assert rec.recommend("new", 2).arms == ["strong", "weak"]
    weak, strong = rec.predict("new", among=rec.items).mean
    assert (weak, weak / strong) == pytest.approx((0.2, 2 / 3), rel=0.12)
    assert rec.attention[:2] == pytest.approx([1, 0.3], rel=0.12)


def test_attention_is_learned_from_its_own_slates():
    rec = make("vectors", 40, position_bias="learn", explore=dynucb.EpsilonGreedy(0.2))
    random, attention = np.random.default_rng(0), np.array([1, 0.5, 0.7, 0.2])
    rates = random.uniform(0.1, 0.6, 40)
    for user in random.integers(100, size=6000).tolist():
        slate = rec.recommend(user, 4)
        rec.update(slate, random.random(4) < attention * rates[slate.arms])
    assert rec.attention[:4] == pytest.approx(attention, abs=0.07)


def test_a_slot_that_nobody_looks_at_teaches_nothing():
    rec = make(position_bias=[1, 0])
    rec.update(rec.recommend("ann", 3), [1, 1, 1])
    assert rec.n_updates == 1


def test_square_cb_suits_thousands_of_items():
    random, rec = np.random.default_rng(0), dynucb.Recommender(explore=dynucb.SquareCB(), seed=0)
    rec.add_items(range(9000), table := random.normal(size=(9000, 8)))
    shown = random.integers(9000, size=200_000)
    clicks = random.random(200_000) < 0.1 + 0.03 * table[shown, 0]
    rec.learn(random.integers(500, size=200_000), shown, clicks)
    ranks = np.argsort(np.argsort(-rec.predict(7, among=range(9000)).score))
    drawn = ranks[[rec.recommend(7, 1).arms[0] for _ in range(500)]]
    assert drawn.max() < 100
    assert len(set(drawn)) > 30


def test_epsilon_reaches_every_eligible_item_at_its_propensity():
    rec = trained("vectors", 3000, explore=dynucb.EpsilonGreedy(0.5))
    slates = [rec.recommend("ann", 1, exclude=list(range(1000))) for _ in range(1200)]
    best = 1000 + rec.predict("ann", among=range(1000, 3000)).score.argmax()
    for slate in slates:
        assert slate.propensities[0] == pytest.approx(0.5 / 2000 + 0.5 * (slate.arms == [best]))
    counts = np.bincount([slate.arms[0] // 500 for slate in slates if slate.arms != [best]])
    assert counts == pytest.approx([0, 0, 150, 150, 150, 150], abs=50)


@pytest.mark.parametrize("seed", range(3))
def test_a_strangers_country_and_age_shape_her_first_slate(seed):
    random, rec = np.random.default_rng(seed), dynucb.Recommender(seed=seed)
    rec.add_items(range(40), {"sport": ["ski", "surf", "golf", "chess"] * 10})
    for user in range(3000):
        country, age = ["NO", "BR"][user % 2], int(random.integers(20, 80))
        rates = [0.5 * (country == "NO"), 0.5 * (country == "BR"), (age - 20) / 70, 0.1]
        context = {"country": country, "age": age, "visit": f"unique {user}"}
        slate = rec.recommend(user, 2, context=context, among=random.permutation(40)[:5])
        rec.update(slate, [random.random() < rates[item % 4] for item in slate.arms])
    visits = [("NO", 25), ("br", 25), ("NO", 79)]
    for user in "stranger", None:
        slates = [rec.recommend(user, 1, context={"country": c, "age": a}) for c, a in visits]
        assert [slate.arms[0] % 4 for slate in slates] == [0, 1, 2]


@pytest.mark.parametrize(("rate", "low", "high"), [(0.9, 0.8, 1.0), (0.02, 0.0, 0.05)])
def test_a_new_item_gets_its_chance_and_keeps_it_if_it_is_good(rate, low, high):
    random, rec = np.random.default_rng(0), dynucb.Recommender(seed=0)
    rec.add_items(range(50), {"shelf": ["a", "b"] * 25})
    rates = np.append(np.linspace(0.05, 0.5, 50), rate)
    shown = random.integers(50, size=10_000)
    rec.learn(None, shown, random.random(10_000) < rates[shown])
    rec.add_items([50], {"shelf": ["a"]})
    is_new = []
    for _ in range(3000):
        slate = rec.recommend(None, 1)
        rec.update(slate, random.random() < rates[slate.arms[0]])
        is_new.append(slate.arms == [50])
    assert sum(is_new[:1500]) >= 10
    assert low <= np.mean(is_new[2000:]) <= high


@pytest.mark.parametrize("n_users", [1, 1000])
@pytest.mark.parametrize("rates", [[[0.5, 0.2, 0.35]], [[0.7, 0.3, 0.45], [0.3, 0.65, 0.45]]])
def test_among_few_items_none_is_given_up_for_good(rates, n_users):
    for seed in range(20, 28):
        random, rec, regrets = np.random.default_rng(seed), make("ids", 3, seed=seed), []
        for user in random.integers(n_users, size=3000).tolist():
            paid = rates[group := (user if n_users > 1 else len(regrets)) % len(rates)]
            slate = rec.recommend(user, 1, context={"group": f"g{group}"})
            rec.update(slate, random.random() < paid[slate.arms[0]])
            regrets.append(max(paid) - paid[slate.arms[0]])
        assert np.mean(regrets[2000:]) < 0.04


def test_ids_alone_earn_what_a_click_counter_does():
    """Each of 400 users looks for one of her few items among 10, and items differ in fame."""
    random, count, n_rounds = np.random.default_rng(0), 3000, 8000
    fame = 1 / np.arange(10, count + 10)
    liked = random.choice(count, (400, 5), p=fame / fame.sum())
    users, step = random.integers(400, size=n_rounds), random.integers(1, 300, (n_rounds, 1))
    wanted = liked[users, random.integers(5, size=n_rounds)]
    offered = random.permuted((wanted[:, None] + step * np.arange(10)) % count, axis=1)
    paid = 1.0 * (offered == wanted[:, None])
    rounds = dynucb.Rounds(np.ones((count, 1)), paid, candidates=offered, users=users)
    policies = make("ids", count), dynucb.Popularity(seed=0)
    ours, theirs = (dynucb.simulate(policy, rounds).rewards.sum() for policy in policies)
    assert ours > theirs


@pytest.mark.parametrize("count", [20, 3000])
def test_with_ids_alone_a_user_comes_to_like_an_item_more_than_others_do(count):
    rec, rows = make("ids", count), np.arange(6000)
    users, items = rows % 40, rows // 40 % 5
    rec.learn(users, items, np.where(users == 0, items == 4, items == 0))
    hers, his = (rec.predict(user, among=[4]).mean[0] for user in (0, 1))
    assert hers > his + 0.3
    assert rec.recommend(0, 1, among=range(1, 5)).arms == [4]


def test_a_friends_taste_is_a_strangers_start():
    table, rec = descriptions("vectors", 100), make("vectors", 100)
    rec.add_friends([(u, v) for u in range(40) for v in (u + 2, u + 4)])
    random = np.random.default_rng(0)
    users, shown = random.integers(40, size=2000), random.integers(100, size=2000)
    rec.learn(users, shown, table[shown, 0] * (-1.0) ** users + random.normal(0, 0.5, 2000))
    means = [rec.predict(user, among=range(100)).mean for user in (40, 41)]
    assert np.corrcoef([table[:, 0], *means])[0, 1:] == pytest.approx([1, -1], abs=0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_the_parts_of_an_explanation_add_up_to_the_mean(kind):
    rec = trained(kind, 80)
    for user, context in zip(["ann", 5, "stranger", None], CONTEXTS, strict=True):
        parts = rec.explain(user, 7, context)
        assert sum(parts.values()) == pytest.approx(
            rec.predict(user, among=[7], context=context).mean[0]
        )
        assert parts.keys() >= {"(item)", "(baseline)", *(context or {})}


def test_an_explanation_names_the_column_that_matters():
    table, rec = descriptions("vectors", 100), dynucb.Recommender()
    rec.add_items(range(100), {"size": table[:, 0], "shade": table[:, 1]})
    rec.learn(["ann"] * 500, [*range(100)] * 5, np.tile(2 + table[:, 0], 5))
    expected = {"size": table[3, 0] - table[:, 0].mean(), "shade": 0, "(item)": 0}
    assert rec.explain("ann", 3) == pytest.approx(
        expected | {"(baseline)": 2 + table[:, 0].mean()}, abs=0.05
    )


def test_a_user_who_is_forgotten_is_a_stranger_and_in_no_file():
    rec = seasoned()
    rec.learn(["bo"], [1], [1.0], contexts=[{"income": 12345.678}])
    assert np.float64(12345.678).tobytes() in state(rec)[1]["vocabulary_samples"][1]
    rec.forget("bo")
    rec.forget("never seen")
    np.testing.assert_array_equal(beliefs(rec, users=["bo"]), beliefs(rec, users=["never seen"]))
    header, arrays = state(rec)
    assert "bo" not in json.loads(header)["ids"] + json.loads(header)["friend_ids"]
    assert not any(np.float64(12345.678).tobytes() in data for _, data in arrays.values())


def test_decay_widens_every_belief():
    rec = trained("vectors", rows=2000)
    before = beliefs(rec)
    rec.decay(0.1)
    assert (beliefs(rec)[:, 1] > before[:, 1]).all()
    assert np.corrcoef(beliefs(rec)[:, 0].ravel(), before[:, 0].ravel())[0, 1] > 0.8


def sums_of(rec, name):
    return rec.__getstate__()[1][name].sum(axis=0)


class TestMerge:
    def traffic(self, items, seed):
        rows = log(items, 1500, seed)
        is_abroad = np.array([context.get("country") == "BR" for context in rows["contexts"]])
        positions = np.arange(1500) % 2
        return rows | {
            "rewards": (rows["rewards"] + is_abroad) * 0.6**positions,
            "positions": positions,
        }

    @pytest.mark.parametrize("kind", KINDS)
    def test_two_workers_know_about_what_one_would(self, kind):
        base = make(kind, 30).learn(**self.traffic(range(30), 0))
        east, west, whole = (copy.deepcopy(base) for _ in range(3))
        for seed, worker in enumerate([east, west], 1):
            for each in worker, whole:
                each.learn(**self.traffic(range(30), seed))
        before = state(west)
        assert east.merge(west, base=base) is east
        assert (east.n_updates, state(west)) == (4500, before)
        assert np.abs(beliefs(east) - beliefs(whole))[:, 0].mean() < 0.05
        assert east.attention[1] == pytest.approx(0.6, abs=0.05)
        for name in "item_weight", "position_totals":
            assert sums_of(east, name) == pytest.approx(sums_of(whole, name), rel=0.03)
        assert state(through_pickle(east)) == state(east)

    def test_items_that_were_added_come_and_those_removed_stay_away(self):
        base = trained("rows", 30)
        east, west = copy.deepcopy(base), copy.deepcopy(base)
        east.remove_items([0])
        west.add_items(["x", "y"], [{"colour": "red"}, {"colour": "blue"}])
        west.learn(["ann"] * 300, ["x", "y", 0] * 100, [2, -1, 0] * 100)
        east.merge(west, base=base)
        assert set(east.items) == {*range(1, 30), "x", "y"}
        assert east.recommend(where={"colour": "red"}).arms == ["x"]
        ours, theirs = (each.predict("ann", among=["x", "y"]).mean for each in (east, west))
        assert ours == pytest.approx(theirs, abs=0.15)

    def test_the_two_need_not_have_one_projection(self):
        table, east, west = (
            descriptions("embeddings", 300),
            dynucb.Recommender(),
            dynucb.Recommender(),
        )
        east.add_items(range(200), table[:200])
        west.add_items(range(100, 300), table[100:])
        west.learn(["ann"] * 600, [*range(100, 300)] * 3, np.tile(table[100:, 0], 3))
        means = east.merge(west).predict("ann", among=range(100)).mean
        assert np.corrcoef(means, table[:100, 0])[0, 1] > 0.9


@pytest.mark.parametrize("k", [None, 3])
def test_simulate_plays_as_a_loop_of_calls_does(k):
    rounds = dynucb.datasets.planted(n_users=9, n_items=40, n_features=4, seed=0).rounds(80, seed=0)
    rec, other = dynucb.Recommender(seed=0), dynucb.Recommender(seed=0)
    result = dynucb.simulate(rec, rounds, k=k)
    other.add_items(range(40), rounds.features)
    for t, (user, offered) in enumerate(zip(rounds.users, rounds.candidates, strict=True)):
        slate = other.recommend(user, k or 1, among=offered)
        other.update(slate, rounds.rewards[t, slate.indices])
        assert slate.indices.tolist() == np.ravel(result.indices[t]).tolist()
    assert state(rec) == state(other)


def test_compare_keeps_its_items_and_leaves_it_as_it_was():
    world = dynucb.datasets.planted(n_users=20, n_items=100, n_features=4, seed=0)
    policies = {"described": dynucb.Recommender(), "blind": dynucb.Recommender()}
    policies["blind"].add_items(range(100), {"shelf": ["a"] * 100})
    policies["random"] = dynucb.Uniform()
    outcomes = dynucb.compare(policies, world.rounds(1500, seed=0), seeds=[0, 1], n_jobs=1).outcomes
    described, blind, uniform = (outcome.curves[:, -1].mean() for outcome in outcomes)
    assert described - uniform > 1.5 * (blind - uniform) > 0
    assert (policies["described"].items, policies["blind"].n_updates) == ([], 0)


def test_simulate_takes_raw_rows_as_the_item_table():
    rows, rec = descriptions("rows", 30), dynucb.Recommender(seed=0)
    offered = np.random.default_rng(0).random((400, 30)).argsort()[:, :8]
    paid = np.array(["news" in row["genres"] for row in rows])[offered]
    result = dynucb.simulate(rec, dynucb.Rounds(rows, paid, candidates=offered))
    assert result.rewards[200:].mean() > 0.9 > 2 * paid.mean() - 0.2
    assert set(rec.recommend(k=30, where={"genres": "news"}).arms) == set(offered[paid])
