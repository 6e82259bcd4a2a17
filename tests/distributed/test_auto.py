"""`AutoUCB` on shards. Once synced, all shards serve as the one policy that they add up to."""

import copy
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benches.targets.shards import earned_by_shards
from dynucb import AutoUCB, datasets, simulate
from dynucb.distributed import ShardedPolicy
from dynucb.storage import read, write
from tests.distributed.evidence import DIM, OFFER, assert_same_sums, some_rows
from tests.distributed.in_process import in_process, kill

ITEMS = list("abcde")
EFFECTS = dict(zip(ITEMS, [1.0, 0.5, 0.0, -0.5, -1.0], strict=True))


def teach(policy, count, seed=0, users=None):
    features, rewards, drawn = some_rows(count, seed=seed)
    arms = np.random.default_rng(seed).choice(ITEMS, count).tolist()
    rewards = rewards + [EFFECTS[arm] for arm in arms]
    return policy.learn(features, rewards, users=drawn if users is None else users, arms=arms)


def new(**settings):
    return AutoUCB(DIM, item_effects=True, seed=0, **settings)


def assert_serve_alike(policy, expected, users=range(42), tolerance=1e-9):
    for user in users:
        ours, theirs = (p.predict(OFFER, user, ITEMS) for p in (policy, expected))
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("n_shards", [1, 3])
def test_a_sweep_over_shards_is_the_sweep_of_one_process(stand_in, n_shards):
    """A decay makes both refit. The one process has a twin in NumPy."""
    alone = teach(new(), 3000)
    sharded = ShardedPolicy(alone, n_shards)
    assert alone.n_clusters > 1
    assert_serve_alike(sharded, alone)
    for _ in range(3):
        before = copy.copy(alone)
        for policy in sharded, alone:
            policy.decay(0.5)
        assert_serve_alike(sharded, alone)
        assert alone.noise != before.noise
    assert_same_sums(sharded.to_policy(), alone)


STEPS = st.tuples(
    st.sampled_from(["learn", "learn", "bulk", "forget", "decay", "remove", "kill", "save"]),
    st.integers(0, 4),
)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(n_shards=st.integers(1, 4), steps=st.lists(STEPS, min_size=4, max_size=12))
def test_after_any_history_the_shards_agree(tmp_path_factory, n_shards, steps):
    folder = tmp_path_factory.mktemp("checkpoint")
    with in_process(), warnings.catch_warnings(action="ignore"):
        policy = ShardedPolicy(new(), n_shards, sync_every=50)
        for seed, (step, number) in enumerate(steps):
            if step in ("learn", "bulk"):
                teach(policy, 30 if step == "learn" else 600, seed)
            elif step == "remove" and ITEMS[number] in policy.arms:
                policy.remove_arm(ITEMS[number])
            elif step == "forget":
                policy.forget(number)
            elif step == "decay":
                policy.decay(0.5)
            elif step == "kill":
                kill(policy, number % n_shards)
            elif step == "save":
                policy.save(folder)
        policy.save(folder)
        assert_serve_alike(policy, policy.to_policy())
        assert_serve_alike(ShardedPolicy.load(folder, 5 - n_shards), policy)
        assert policy.to_policy().n_updates == policy.n_updates


def test_a_stranger_gains_from_the_rows_and_items_of_other_shards(stand_in):
    policy = ShardedPolicy(new(), 2, sync_every=100)
    known = [user for user in range(200) if policy.shard_of(user) == 0]
    stranger = next(user for user in range(200) if policy.shard_of(user) == 1)
    alone = new()
    for seed in range(30):
        users = np.random.default_rng(seed).choice(known, 100)
        teach(policy, 100, seed, users), teach(alone, 100, seed, users)
    effects = policy.predict(np.zeros((5, DIM)), stranger, ITEMS).mean
    assert effects == pytest.approx(list(EFFECTS.values()), abs=0.15)
    assert policy.weights(stranger) == pytest.approx(alone.weights(stranger), abs=0.02)
    assert alone.weights(stranger).max() > 0.3


@pytest.mark.parametrize("batch", [100, 3000])
def test_an_item_counts_each_row_once(stand_in, batch):
    sharded, alone = ShardedPolicy(new(adapt=False), 4, sync_every=100), new(adapt=False)
    for seed in range(3000 // batch):
        teach(sharded, batch, seed), teach(alone, batch, seed)
    gathered = sharded.to_policy()
    ours, theirs = (
        dict(zip(s.header["item_ids"], s.arrays["item_weight"], strict=True))
        for s in (gathered._snapshot(), alone._snapshot())
    )
    assert ours == pytest.approx(theirs, rel=0.05)
    # In one large call each shard finds its way alone, so that its first rows fit no better.
    highest = 1.25 * alone.noise if batch == 100 else teach(new(adapt=False), batch // 4).noise
    assert 0.9 * alone.noise < gathered.noise < highest


def test_one_large_call_leaves_clusters_that_are_trusted(stand_in):
    rounds = datasets.planted(n_users=600, n_communities=3, seed=0).rounds(30_000, seed=0)
    log = rounds.features[rounds.candidates[:, 0]], rounds.rewards[:, 0]
    alone = AutoUCB(25).learn(*log, users=rounds.users)
    gathered = ShardedPolicy(AutoUCB(25), 4).learn(*log, users=rounds.users).to_policy()
    assert gathered.n_clusters == alone.n_clusters == 3
    assert gathered.trust > 0.8
    assert gathered.noise == pytest.approx(alone.noise, rel=0.02)


def test_a_change_of_unit_that_some_shards_notice_reaches_all_and_outlasts_a_death(
    stand_in, tmp_path
):
    policy, alone = ShardedPolicy(new(), 3, sync_every=100), new()
    busy = [user for user in range(40) if policy.shard_of(user) != 2]
    idle, growths = next(user for user in range(40) if policy.shard_of(user) == 2), []
    for each in alone, policy:
        for seed in range(30):
            teach(each, 100, seed)
        each.save(tmp_path / type(each).__name__)
        before = each.predict(OFFER, idle, ITEMS).mean
        for seed in range(30, 50):
            random, features = np.random.default_rng(seed), some_rows(100, seed=seed)[0]
            users, arms = random.choice(busy, 100), random.choice(ITEMS, 100).tolist()
            rewards = features[np.arange(100), users % DIM] + [EFFECTS[arm] for arm in arms]
            each.learn(features, 100 * rewards, users=users, arms=arms)
        after = each.predict(OFFER, idle, ITEMS)
        growths.append(after.mean @ before / (before @ before))
    assert growths[0] > 30
    assert growths[1] == pytest.approx(growths[0], rel=0.3)
    assert_serve_alike(policy, policy.to_policy(), tolerance=1e-7)
    kill(policy, 2)
    with pytest.warns(UserWarning, match="The last 0 rows"):
        np.testing.assert_allclose(policy.predict(OFFER, idle, ITEMS), after)


def test_choices_carry_their_items_and_a_removed_one_takes_no_late_reward(stand_in):
    alone = teach(new(), 500)
    policy = ShardedPolicy(alone, 3)
    ours, theirs = (
        p.select_many(catalog=OFFER, users=range(40), arms=ITEMS) for p in (policy, alone)
    )
    assert ours.arms.tolist() == theirs.arms.tolist()
    gone = ours.arms[0]
    policy.remove_arm(gone)
    policy.add_arm("f")
    with pytest.warns(UserWarning, match="late reward"):
        policy.update(ours, np.ones(40))
    assert policy.n_updates == 500 + np.sum(ours.arms != gone)
    assert set(policy.arms) == set(policy.to_policy().arms) == {*ITEMS, "f"} - {gone}
    with pytest.raises(ValueError, match="needs arms="):
        policy.select_many(catalog=OFFER, users=[1])


def test_friends_are_refused(stand_in):
    with pytest.raises(ValueError, match="with friends cannot be sharded"):
        ShardedPolicy(new(friends=[(1, 2)]), 2)


def test_a_forgotten_user_is_in_no_file_of_the_next_checkpoint(stand_in, tmp_path):
    policy = teach(ShardedPolicy(new(), 2), 30, users=["annabel", "bo", "cy"] * 10)
    policy.save(tmp_path)
    assert any(b"annabel" in file.read_bytes() for file in tmp_path.iterdir())
    policy.forget("annabel")
    policy.save(tmp_path)
    assert not any(b"annabel" in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("shard-0-*", lambda s: s.header["ids"].pop(), "is inconsistent: owner_n_rows"),
        ("shard-0-*", lambda s: s.header["ids"].__setitem__(0, None), "is inconsistent"),
        ("shard-0-*", lambda s: s.header.update(ids=list(range(50))), "another shard's"),
        ("shard-1-*", lambda s: s.arrays.update(owner_sums=np.ones((1, 2))), "owner_sums"),
        ("shard-1-*", lambda s: s.header.update(policy="AutoUCB"), "does not hold a shard's users"),
        ("shared-*", lambda s: s.arrays.pop("centres"), "is inconsistent"),
    ],
)
def test_a_wrong_file_is_named(stand_in, tmp_path, pattern, damage, message):
    teach(ShardedPolicy(new(), 2), 300).save(tmp_path)
    (file,) = tmp_path.glob(pattern)
    damage(snapshot := read(file))
    write(file, snapshot)
    with pytest.raises(ValueError, match=rf"{file.name}.*{message.removeprefix('is ')}"):
        ShardedPolicy.load(tmp_path)


def test_four_shards_find_planted_communities_as_one_process_does(stand_in):
    rounds = datasets.planted(seed=0).rounds(20_000, seed=1000)
    alone = simulate(AutoUCB(25, seed=0), rounds).rewards.sum()
    assert earned_by_shards(AutoUCB(25, seed=0), rounds) >= 0.95 * alone


@pytest.mark.parametrize("factor", [10.0, 0.05])
def test_one_heavy_user_who_changes_rescales_nobody_else(stand_in, factor):
    """She has few of all rows, but most of her shard's."""
    policy, random = (
        ShardedPolicy(AutoUCB(DIM, seed=0), 32, sync_every=500),
        np.random.default_rng(0),
    )
    for period in range(40):
        users = np.where(random.random(500) < 0.05, -1, random.integers(1000, size=500))
        features = random.normal(size=(500, DIM))
        rewards = features[:, 0] + 0.3 * random.normal(size=500)
        rewards[users < 0] *= factor if period >= 20 else 1
        policy.learn(features, rewards, users=users)
    assert policy.weights(7) == pytest.approx([1, 0, 0], abs=0.1)


def test_many_shards_follow_a_change_of_all_tastes(stand_in):
    policy, random = (
        ShardedPolicy(AutoUCB(DIM, seed=0), 16, sync_every=500),
        np.random.default_rng(0),
    )
    for sign in [1] * 30 + [-1] * 6:
        features = random.normal(size=(500, DIM))
        rewards = sign * features[:, 0] + 0.3 * random.normal(size=500)
        policy.learn(features, rewards, users=random.integers(1000, size=500))
    assert policy.weights(7) == pytest.approx([-1, 0, 0], abs=0.2)
