import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from dynucb import CLUB, Decision, EpsilonGreedy, ExponentiatedGradient, LinUCB
from dynucb.distributed import ShardedPolicy
from tests.distributed.evidence import (
    DIM,
    OFFER,
    SHARDABLE,
    assert_same_predictions,
    assert_same_sums,
    some_rows,
)

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module")
def running(cluster):
    """Actors are slow to start, so these serve most tests."""
    features, rewards, users = some_rows(300)
    trained = SHARDABLE["hierarchical"]().learn(features, rewards, users=users)
    with ShardedPolicy(trained, 2, sync_every=50) as policy:
        assert_same_predictions(policy, trained, range(41))
        yield policy


@pytest.fixture
def pair(running):
    """The sharded policy, and an ordinary one that is the same so far."""
    running.sync()
    return running, running.to_policy()


def test_a_batch_comes_back_in_order_and_teaches_what_it_would_teach_one_process(pair):
    random, arms = np.random.default_rng(0), list("abcd")
    users = [f"u{i % 9}" if i % 2 else i for i in range(60)]
    features, rewards, weights = random.normal(size=(60, 4, DIM)), random.random(60), np.arange(60)
    for offer in {"features": features}, {"catalog": features[0]}:
        ours, theirs = (policy.select_many(users=users, arms=arms, **offer) for policy in pair)
        assert ours.arms.tolist() == theirs.arms.tolist()
        assert [decision.user for decision in ours] == users
        for policy, batch in zip(pair, (ours, theirs), strict=True):
            policy.update(batch, rewards, weight=weights)
    assert pair[0].n_updates == pair[1].n_updates
    assert_same_predictions(*pair, users)


def test_single_decisions_slates_forgetting_and_decay_match_one_process(pair):
    for policy in pair:
        policy.update(Decision.from_json(policy.select(OFFER, "ann").to_json()), 2.0, weight=3)
        policy.update(policy.rank(OFFER, 3, "bo", arms=list("abcde")), [1, 0, 1], weight=[1, 1, 0])
        policy.forget(0)
        policy.decay(0.5)
    assert_same_sums(pair[0].to_policy(), pair[1])
    assert_same_predictions(*pair, ["ann", "bo", 0, 1])


def test_shards_learn_of_each_other_once_the_interval_has_passed(pair):
    sharded, alone = pair
    stranger = next(u for u in range(1000, 2000) if sharded.shard_of(u) != sharded.shard_of("cy"))
    before, (features, rewards, _) = copy.copy(alone), some_rows(50)
    sharded.learn(features[:49], rewards[:49], users=["cy"] * 49)
    assert_same_predictions(sharded, before, [stranger])
    sharded.learn(features[49:], rewards[49:], users=["cy"])
    assert_same_predictions(sharded, alone.learn(features, rewards, users=["cy"] * 50), [stranger])


def test_settings_reach_every_shard(running):
    running.set_params(explore=EpsilonGreedy(1.0))
    assert set(running.select_many(catalog=OFFER, users=range(40)).propensities) == {0.2}
    assert running.probabilities(OFFER, "ann") == pytest.approx(0.2)
    assert running.set_params(explore=None).get_params()["explore"] is None


def test_a_shard_gives_bounds_and_weights(running):
    mean = running.predict(OFFER, 0).mean
    narrow, wide = running.interval(OFFER, 0, level=0.5), running.interval(OFFER, 0)
    assert (narrow.low + narrow.high) / 2 == pytest.approx(mean)
    assert (wide.low < narrow.low).all()
    assert OFFER @ running.weights(0) == pytest.approx(mean)


def test_threads_lose_no_row(pair):
    batches = [some_rows(20, seed=seed) for seed in range(12)]
    for policy in pair:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda rows, p=policy: p.learn(*rows[:2], users=rows[2]), batches))
    assert_same_sums(pair[0].to_policy(), pair[1])


BAD_CALLS = {
    r"rewards\[2\] is nan": lambda p: p.learn(OFFER[:3], [1, 1, np.nan], users=range(3)),
    "needs users=": lambda p: p.learn(OFFER, np.ones(5)),
    "needs user=": lambda p: p.select(OFFER, None),
    r"features\[1, 0, 2\] is inf": lambda p: p.select_many([[[0, 0, 0]], [[0, 0, np.inf]]], [1, 2]),
    "made with n_features=3": lambda p: p.select_many(catalog=np.ones((2, 4)), users=[1]),
    "there are 2 choices": lambda p: p.update(p.select_many(catalog=OFFER, users=[1, 2]), [1.0]),
    "made with user=": lambda p: p.update(LinUCB(DIM).select(OFFER), 1.0),
    "update takes what select": lambda p: p.update(OFFER, 1.0),
    "k must be at least 1": lambda p: p.rank(OFFER, 0, "ann"),
    "factor must be above 0": lambda p: p.decay(0),
    "ridge cannot": lambda p: p.set_params(ridge=2.0),
    "alpha must be": lambda p: p.set_params(alpha=-1),
    "only a sharded DynUCB has recluster": lambda p: p.recluster(),
    "cannot be pickled": copy.deepcopy,
    "must name a folder": lambda p: p.save(__file__),
    "can be sharded, not LinUCB": lambda _: ShardedPolicy(LinUCB(DIM), 2),
    "can be sharded, not CLUB": lambda _: ShardedPolicy(CLUB(DIM, [1]), 2),
    "n_shards must be at most 1,024": lambda p: ShardedPolicy(p.to_policy(), 1025),
    "sync_every must be": lambda p: ShardedPolicy(p.to_policy(), 1, sync_every=0),
    "cannot set max_task_retries": lambda p: ShardedPolicy(
        p.to_policy(), 1, ray_options={"max_task_retries": 1}
    ),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_a_bad_call_says_why_and_changes_nothing(pair, message):
    with pytest.raises((AttributeError, OSError, TypeError, ValueError), match=message):
        BAD_CALLS[message](pair[0])
    assert pair[0].n_updates == pair[1].n_updates
    assert_same_predictions(*pair, range(4))


def test_a_batch_is_rewarded_once_and_may_be_empty(running):
    for users in [], [1, 2]:
        batch = running.select_many(catalog=OFFER, users=users)
        running.update(batch, np.ones(len(users)))
        with pytest.raises(ValueError, match="already been rewarded"):
            running.update(batch, np.ones(len(users)))


def test_the_warning_of_a_shard_reaches_the_caller(running):
    with pytest.warns(UserWarning, match="are different ids"):
        running.learn(OFFER[:2], [1, 1], users=[555, "555"])


def test_one_shard_decides_as_one_process_does_and_keeps_column_names():
    alone, names = SHARDABLE["DynUCB"](explore=ExponentiatedGradient((0.1, 0.9))), list("xyz")
    with ShardedPolicy(alone, 1) as sharded:
        for seed in range(5):
            features, rewards, users = some_rows(40, seed=seed)
            offer = pd.DataFrame(features, columns=names)[names[:: (-1) ** seed]]
            ours, theirs = (p.select_many(catalog=offer, users=users) for p in (sharded, alone))
            assert ours.propensities.tolist() == theirs.propensities.tolist()
            assert ours.indices.tolist() == theirs.indices.tolist()
            sharded.update(ours, rewards)
            alone.update(theirs, rewards)
        assert sharded.feature_names == sharded.to_policy().feature_names == ("x", "y", "z")
        assert sharded.to_policy().epsilon_probabilities.tolist() == [*alone.epsilon_probabilities]
        assert sharded.cluster_sizes.tolist() == alone.cluster_sizes.tolist()
    with pytest.raises(ValueError, match="has been closed"):
        sharded.select(OFFER, "ann")
