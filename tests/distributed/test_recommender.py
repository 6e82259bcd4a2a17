"""`Recommender` on shards: its catalogue, its contexts and its positions."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benches.targets.sharded_recommender import on_lastfm
from dynucb import DynUCB, EpsilonGreedy, ExponentiatedGradient, Recommender, Slate
from dynucb.distributed import Loss, ShardedPolicy, ShardedRecommender
from tests.distributed.in_process import in_process, kill
from tests.shared_data import data_or_skip

GENRES, ITEMS = ["drama", "comedy", "horror"], [f"m{i}" for i in range(12)]
USERS = [*range(12), "stranger", None]
#: Two shards of `taught(stocked(), 600)`, and their predictions. Never rewrite it.
FORMAT2 = Path(__file__).parent / "format2"


def stocked(**settings):
    rec = Recommender(seed=0, **settings)
    rec.add_items(ITEMS, {"genre": GENRES * 4, "year": range(2000, 2012)})
    return rec


def taught(rec, count, seed=0, users=range(40), positions=False):
    """Norwegians like drama, everybody likes m1, and the second slot gets half the attention."""
    random = np.random.default_rng(seed)
    items, countries = random.integers(12, size=count), random.choice(["NO", "IT"], count)
    rewards = (items % 3 == 0) * (countries == "NO") + (items == 1) + random.random(count)
    slots = random.integers(2, size=count) * positions
    contexts = {"country": countries.tolist(), "age": random.normal(40, 10, count)}
    return rec.learn(
        random.choice(users, count),
        [ITEMS[i] for i in items],
        rewards / (1 + slots),
        contexts=contexts,
        positions=slots if positions else None,
    )


def predictions(rec):
    context = {"country": "NO", "age": 50}
    return np.array([rec.predict(user, among=rec.items, context=context) for user in USERS])


def assert_serve_alike(rec, expected):
    assert rec.items == expected.items
    np.testing.assert_allclose(predictions(rec), predictions(expected), rtol=1e-7, atol=1e-7)


def test_it_starts_as_the_recommender_was_and_gives_the_same_slates(stand_in):
    alone = taught(stocked(), 600)
    rec = ShardedPolicy(alone, 3)
    assert isinstance(rec, ShardedRecommender)
    assert_serve_alike(rec, alone)
    asked = {
        "contexts": [{"country": "NO"}, None] * 7,
        "exclude": {0: ["m1"], None: ITEMS},
        "where": {"year": slice(2001, None)},
    }
    for options in {}, asked, {"among": ITEMS[3:]}:
        ours, theirs = (each.recommend_many(USERS, 4, **options) for each in (rec, alone))
        assert [(s.user, s.arms, s.indices.tolist()) for s in ours] == [
            (s.user, s.arms, s.indices.tolist()) for s in theirs
        ]
    assert len({slate.id for slate in ours}) == len(USERS)
    assert rec.recommend(3, 2, exclude=["m1"]).arms == alone.recommend(3, 2, exclude=["m1"]).arms
    assert rec.explain(3, "m0", {"country": "NO"}) == pytest.approx(
        alone.explain(3, "m0", {"country": "NO"})
    )


def test_slates_teach_one_shard_what_they_teach_one_process(stand_in):
    """Between two sweeps, that is."""
    alone = taught(stocked(position_bias=[1, 0.5]), 5000, users=range(2000))
    rec = ShardedPolicy(alone, 1)
    contexts = [{"country": "NO"}, {"country": "IT", "age": 3}, None]
    slates = rec.recommend_many([1, None, 1], 3, contexts=contexts)
    rewards, weights = [[1, 0, 2], [0, 1, 1], [3, 0, 0]], [1, [1, 0, 2], 0.5]
    for slate, reward, weight in zip(slates, rewards, weights, strict=True):
        alone.update(Slate.from_json(slate.to_json()), reward, weight=weight)
    rec.update(slates, rewards, weight=weights)
    assert rec.n_updates == alone.n_updates == 5008
    np.testing.assert_allclose(predictions(rec), predictions(alone), atol=1e-6)


def test_contexts_and_positions_that_one_shard_has_seen_serve_the_others(stand_in):
    rec, alone = ShardedPolicy(stocked(), 4, sync_every=100), stocked()
    stranger = next(user for user in range(1000, 2000) if rec.shard_of(user) == 3)
    users = [user for user in range(200) if rec.shard_of(user) != 3]
    for seed in range(40):
        (
            taught(rec, 100, seed, users, positions=True),
            taught(alone, 100, seed, users, positions=True),
        )
    for country in "NO", "IT":
        ours, theirs = (
            each.predict(stranger, among=ITEMS, context={"country": country})
            for each in (rec, alone)
        )
        assert ours.mean == pytest.approx(theirs.mean, abs=0.1)
        assert ours.mean[0] - ours.mean[2] == pytest.approx(float(country == "NO"), abs=0.2)
    assert rec.attention[:2] == pytest.approx([1, 0.5], abs=0.05)
    ours, theirs = (each._snapshot().arrays for each in (rec.to_policy(), alone))
    np.testing.assert_allclose(ours["position_totals"], theirs["position_totals"], rtol=0.02)
    rows = (np.sort(arrays["context_statistics"][:, 0]) for arrays in (ours, theirs))
    np.testing.assert_allclose(*rows, rtol=0.02)


def test_a_new_projection_keeps_what_users_have_learned_also_through_a_death(stand_in):
    alone = taught(stocked(), 2000)
    rec, width = ShardedPolicy(alone, 3), alone._engine.dim
    for each in rec, alone:
        each.add_items(["new"], [{"genre": "opera", "language": "it"}])
    assert rec._engine.dim == alone._engine.dim > width
    assert_serve_alike(rec, alone)
    kill(rec, 1)
    with pytest.warns(UserWarning, match="returned from its start. The last 0 rows"):
        assert_serve_alike(rec, alone)


def test_a_new_item_is_novel_for_as_many_rows_as_in_one_process(stand_in):
    alone = taught(stocked(), 2000)
    rec = ShardedPolicy(alone, 4)
    for each in rec, alone:
        each.add_items(["new"], [{"genre": "drama", "year": 2005}])
        each.learn(range(16), ["new"] * 16, np.ones(16))
    ours, theirs = (each._snapshot().arrays["item_novelty"] for each in (rec.to_policy(), alone))
    assert ours == pytest.approx(theirs)
    assert 0 < ours[-1] < 1


STEPS = st.tuples(
    st.sampled_from(["learn", "serve", "add", "describe", "remove", "forget", "decay", "kill"]),
    st.integers(0, 3),
)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(n_shards=st.integers(1, 3), steps=st.lists(STEPS, min_size=4, max_size=10))
def test_after_any_history_the_shards_agree(tmp_path_factory, n_shards, steps):
    folder, late = tmp_path_factory.mktemp("checkpoint"), []
    with in_process(), warnings.catch_warnings(action="ignore"):
        rec = ShardedPolicy(stocked(explore=EpsilonGreedy(0.2)), n_shards, sync_every=50)
        for seed, (step, number) in enumerate(steps):
            if step == "learn":
                taught(rec, 100, seed, positions=number % 2)
            elif step == "serve":
                rec.update(late, [np.arange(len(slate)) % 2 for slate in late])
                late = rec.recommend_many(USERS, 3, contexts={"country": ["NO", f"X{seed}"] * 7})
            elif step in ("add", "describe"):
                column = "genre" if step == "add" else f"column {seed}"
                rec.add_items([f"n{number}"], [{column: GENRES[seed % 3]}])
            elif step == "remove":
                rec.remove_items(rec.items[12:13])
            elif step == "kill":
                kill(rec, number % n_shards)
            else:
                rec.forget(number) if step == "forget" else rec.decay(0.5)
        rec.update(late, [np.ones(len(slate)) for slate in late])
        rec.save(folder)
        assert_serve_alike(rec, rec.to_policy())
        assert_serve_alike(ShardedRecommender.load(folder, 4 - n_shards), rec)


def test_the_explorer_hears_of_each_slate(stand_in):
    alone = stocked(explore=ExponentiatedGradient((0.1, 0.9)))
    rec = ShardedPolicy(alone, 1)
    slates = rec.recommend_many(range(30), 2)
    rec.update(slates, np.ones((30, 2)))
    fresh = ShardedPolicy(alone, 1)
    assert (rec.to_policy().epsilon_probabilities != fresh.to_policy().epsilon_probabilities).all()


BAD_CALLS = {
    "the catalogue lacks": lambda rec, _: rec.learn([1, 2], ["m1", "m99"], [1, 1]),
    "among has 1 id": lambda rec, _: rec.recommend(1, among=["m99"]),
    "k must be at least 1": lambda rec, _: rec.recommend_many([1, 2], 0),
    r"rewards\[1\] is nan": lambda rec, slates: rec.update(slates, [[1, 1], [1, np.nan]]),
    "2 slates, so reward needs": lambda rec, slates: rec.update(slates, 1.0),
    "2 slates, so weight needs": lambda rec, slates: rec.update(slates, [[1, 1]] * 2, weight=[1]),
    "an entry for each, in order": lambda rec, slates: rec.update(slates, {1: [1, 1], 2: [1, 1]}),
    "is listed twice": lambda rec, slates: rec.update(slates[:1] * 2, [[1, 1]] * 2),
    "a slot of one, is listed": lambda rec, slates: rec.update(
        [slates[0], slates[0][1]], [[1, 1], 1]
    ),
    "update takes what recommend": lambda rec, _: rec.update(["m1"], [1]),
    "ids has 1 id": lambda rec, _: rec.remove_items(["m1", "m99"]),
    "features has 1 rows": lambda rec, _: rec.add_items(["a", "b"], [{}]),
    "cannot have friends": lambda rec, _: rec.add_friends([(1, 2)]),
    "holds a Recommender": lambda *_: ShardedRecommender(DynUCB(1), 2),
    "ickl": lambda rec, _: rec.recommend(1, where={"genre": lambda: 0}),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_a_bad_call_says_why_and_changes_nothing(stand_in, message):
    alone = taught(stocked(), 100)
    rec = ShardedPolicy(alone, 2)
    slates = rec.recommend_many([1, 2], 2)
    with pytest.raises((AttributeError, TypeError, ValueError), match=message):
        BAD_CALLS[message](rec, slates)
    assert_serve_alike(rec, alone)
    rec.update(slates, [[1, 1]] * 2)
    assert rec.n_updates == 104
    with pytest.raises(ValueError, match="already been rewarded"):
        rec.update(slates[1], [1, 1])


def test_it_may_start_without_items(stand_in):
    rec = ShardedPolicy(Recommender(seed=0), 2)
    with pytest.raises(ValueError, match="Call add_items"):
        rec.recommend("ann")
    rec.add_items(ITEMS, {"genre": GENRES * 4, "year": range(2000, 2012)})
    assert_serve_alike(rec, stocked())


@pytest.mark.ray
def test_format_2_loads_and_a_killed_actor_returns_from_it_with_the_later_items():
    expected = json.loads((FORMAT2 / "expected.json").read_text())
    with ShardedPolicy.load(FORMAT2 / "checkpoint") as rec:
        np.testing.assert_allclose(predictions(rec), expected, atol=1e-7)
        taught(rec, 50, users=[0])
        rec.add_items(["new"], [{"language": "it"}])
        rec._fleet._links[rec.shard_of(0)].close()
        with pytest.warns(UserWarning, match="returned from its checkpoint"):
            assert rec.recommend(0, where={"language": "it"}).arms == ["new"]
        assert (rec.losses, rec.n_updates) == ([Loss(rec.shard_of(0), 50)], 600)
        assert_serve_alike(rec, rec.to_policy())


def test_a_checkpoint_goes_on_with_new_draws(stand_in, tmp_path):
    rec = ShardedPolicy(stocked(explore=EpsilonGreedy(1.0)), 2)
    first = [slate.arms for slate in rec.recommend_many(USERS, 3)]
    rec.save(tmp_path)
    later = [slate.arms for slate in ShardedPolicy.load(tmp_path).recommend_many(USERS, 3)]
    assert sum(map(list.__eq__, first, later)) <= 1


def test_four_shards_earn_95_percent_on_lastfm(stand_in):
    """The benchmark has more seeds, and runs on Ray."""
    counter, alone, together = on_lastfm(data_or_skip("hetrec2011-lastfm-2k").parent, seed=1000)
    assert together >= 0.95 * alone > 1.5 * counter


def test_a_number_in_the_context_is_scaled_by_the_visits_of_all_shards(stand_in):
    rec, random = ShardedPolicy(stocked(), 8, sync_every=200), np.random.default_rng(0)
    ages = random.uniform(20, 70, 20)
    for _ in range(20):
        users = random.integers(20, size=200)
        items, paid = random.choice(ITEMS, 200), (ages[users] - 45) / 15
        rec.learn(users, items, paid, contexts={"age": ages[users]})
    (feature,) = rec.to_policy()._snapshot().arrays["vocabulary"]
    assert feature[2:4] == pytest.approx([ages.mean(), ages.var()], rel=0.05)


def test_rewards_for_many_slates_may_be_a_frame(stand_in):
    rec = ShardedPolicy(stocked(), 2)
    rec.update(rec.recommend_many(range(3), 2), pd.DataFrame(np.ones((3, 2))))
    assert rec.n_updates == 6
