import os
import signal
import threading

import numpy as np
import pytest
import ray

from dynucb.distributed import Loss, ShardedPolicy
from tests.distributed.evidence import (
    OFFER,
    SHARDABLE,
    assert_same_predictions,
    assert_same_sums,
    some_rows,
)

pytestmark = pytest.mark.ray


def kill(policy, shard):
    """End the actor's process without warning."""
    pid = ray.get(policy._fleet.actors[shard].__ray_call__.remote(lambda _: os.getpid()))
    os.kill(pid, signal.SIGKILL)


def test_an_actor_that_is_killed_under_traffic_loses_just_what_the_caller_is_told(tmp_path):
    sent, random = [], np.random.default_rng(0)

    def serve():
        users = random.integers(40, size=25)
        batch, rewards = policy.select_many(catalog=OFFER, users=users), random.random(25)
        unreported = not policy.losses
        policy.update(batch, rewards)
        sent.append((OFFER[batch.indices], rewards, users))
        return unreported and not policy.losses

    def serve_until_told():
        killer.start()
        return next(count for count in range(20, 20_000) if not serve())

    with ShardedPolicy(SHARDABLE["DynUCB"](), 3, sync_every=60) as policy:
        for count in range(20):
            if count == 10:
                policy.save(tmp_path)
            serve()
        killer = threading.Timer(0.05, kill, (policy, 1))
        with pytest.warns(UserWarning, match="shard 1 died, and has returned from its checkpoint"):
            told_at = serve_until_told()
        for _ in range(5):
            serve()

        features, rewards, users = map(np.concatenate, zip(*sent, strict=True))
        is_lost = np.array([policy.shard_of(user) == 1 for user in users])
        is_lost[: 25 * 10] = is_lost[25 * told_at :] = False
        assert policy.losses == [Loss(1, is_lost.sum())]
        assert policy.n_updates == (~is_lost).sum()
        alone = SHARDABLE["DynUCB"]().learn(features, rewards, users=users, weights=~is_lost)
        assert_same_sums(policy.to_policy(), alone)
        policy.sync()
        assert_same_predictions(policy, policy.to_policy(), range(40))


def test_a_death_undoes_no_other_change_and_a_missing_checkpoint_can_be_put_back(tmp_path):
    features, rewards, users = some_rows(200)
    alone = SHARDABLE["hierarchical"]().learn(features, rewards, users=users)
    with ShardedPolicy(alone, 1) as policy:
        for target in policy, alone:
            target.forget(0)
            target.set_params(alpha=2.0)
        policy.learn(features[:7], rewards[:7], users=["lost"] * 7)
        kill(policy, 0)
        with pytest.warns(UserWarning, match="returned from its start. The last 7 rows"):
            policy.decay(0.5)
        alone.decay(0.5)
        assert_same_predictions(policy, alone, [0, 1, "lost"])

        policy.save(tmp_path / "here")
        (tmp_path / "here").rename(tmp_path / "away")
        kill(policy, 0)
        with pytest.raises(RuntimeError, match=r"could not be brought back: .*npz is missing"):
            policy.learn(features[:3], rewards[:3], users=["lost"] * 3)
        (tmp_path / "away").rename(tmp_path / "here")
        with pytest.warns(UserWarning, match="The last 3 rows"):
            policy.learn(features[:5], rewards[:5], users=users[:5])
        assert policy.losses == [Loss(0, 7), Loss(0, 3)]
        assert_same_sums(
            policy.to_policy(), alone.learn(features[:5], rewards[:5], users=users[:5])
        )
