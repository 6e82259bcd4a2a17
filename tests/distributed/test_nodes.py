"""Shards on several Ray nodes, which fail, fill up and come back."""

import os
import signal
import threading
import time
import warnings

import numpy as np
import pytest
import ray
from ray.exceptions import ActorUnavailableError, ObjectLostError

from dynucb import LinUCB, Rounds, distributed
from dynucb.distributed import Loss, ShardedPolicy
from dynucb.distributed._front import Plan
from dynucb.distributed._hubs import SumHub
from dynucb.distributed._seed import Seed
from dynucb.engine import export_part
from dynucb.policies import engine_of
from tests.distributed.evidence import OFFER, SHARDABLE, assert_same_sums, some_rows

pytestmark = pytest.mark.ray

ON_A_NODE = {"resources": {"shard": 1}, "num_cpus": 0}


def ask_actor(policy, shard, question):
    return ray.get(policy._fleet.actors[shard].__ray_call__.remote(lambda _: question()))


def test_a_node_fails_under_load_in_a_full_cluster_and_another_is_added(nodes, tmp_path):
    machines = [nodes.add(shard=1) for _ in range(3)]
    sent, random = [], np.random.default_rng(0)

    def learn(among):
        features, rewards, _ = some_rows(25, seed=len(sent))
        sent.append((features, rewards, users := random.choice(among, 25)))
        policy.learn(features, rewards, users=users)

    def learn_until_it_fails():
        killer.start()
        for _ in range(20_000):
            learn(everybody)

    with ShardedPolicy(SHARDABLE["DynUCB"](), 3, sync_every=60, ray_options=ON_A_NODE) as policy:
        everybody = np.arange(40)
        is_hit = np.array([policy.shard_of(user) == 1 for user in everybody])
        where = ask_actor(policy, 1, lambda: ray.get_runtime_context().get_node_id())
        (machine,) = (node for node in machines if node.node_id == where)
        for _ in range(10):
            learn(everybody)
        policy.save(tmp_path)

        policy.timeout, killer = 8, threading.Timer(0.05, nodes.kill, [machine])
        with pytest.raises(RuntimeError, match=r"(?s)shard 1 died.*timeout=8 s.*counted in losses"):
            learn_until_it_fails()
        killer.join()
        assert policy.down == [1]

        for _ in range(10):  # With several syncs among them.
            learn(everybody[~is_hit])
            assert len(policy.select_many(catalog=OFFER, users=everybody[~is_hit])) == sum(~is_hit)
        with pytest.raises(RuntimeError, match="Its other rows have been learned"):
            learn(everybody)
        with pytest.raises(RuntimeError, match="shard 1 died"):
            policy.save(tmp_path)
        lost_until = len(sent)
        assert policy.n_updates + policy.losses[0].n_rows == 25 * lost_until

        nodes.add(shard=1)
        policy.timeout = 120
        with pytest.warns(UserWarning, match="shard 1 died, and has returned from its checkpoint"):
            learn(everybody)
        learn(everybody)

        features, rewards, users = map(np.concatenate, zip(*sent, strict=True))
        is_lost = is_hit[users]
        is_lost[: 25 * 10] = is_lost[25 * lost_until :] = False
        assert (policy.down, policy.losses) == ([], [Loss(1, is_lost.sum())])
        assert policy.n_updates == (~is_lost).sum()
        alone = SHARDABLE["DynUCB"]().learn(features, rewards, users=users, weights=~is_lost)
        assert_same_sums(policy.to_policy(), alone)


def test_a_shard_whose_start_went_with_its_node_returns_empty_and_says_so(nodes):
    features, rewards, users = some_rows(100)
    trained = SHARDABLE["per user"]().learn(features, rewards, users=users)
    machine, seed = nodes.add(shard=1), Seed(1, 100)
    part = export_part(engine_of(trained), sorted(set(users.tolist())))
    part.arrays["ballast"] = np.zeros(10**5)  # Ray keeps a small result with the caller.
    made_there = ray.remote(resources={"shard": 0.1}, num_cpus=0, max_retries=0)(lambda: part)
    seed.add(0, made_there.remote(), 100)
    with object.__new__(ShardedPolicy) as policy:
        policy._open(SumHub(SHARDABLE["per user"]()), seed, Plan(1, ray_options=ON_A_NODE))
        assert_same_sums(policy.to_policy(), trained)
        nodes.kill(machine)
        nodes.add(shard=1)
        with pytest.warns(UserWarning, match="returned empty, since Ray has lost its start"):
            policy.learn(features[:5], rewards[:5], users=users[:5])
        assert (policy.losses, policy.n_updates) == ([Loss(0, 100)], 5)


def test_what_ray_cannot_place_is_an_error_after_the_stated_time():
    with pytest.raises(RuntimeError, match=r"not yet started an actor for shard 0.*timeout=1 s"):
        ShardedPolicy(SHARDABLE["DynUCB"](), 2, ray_options={"num_cpus": 1000}, timeout=1)


def test_tasks_do_not_wait_forever_for_cores_that_shards_hold(tmp_path):
    (tmp_path / "log.csv").write_text("ad,click\na,1\n")
    with ShardedPolicy(SHARDABLE["DynUCB"](), 1, ray_options={"num_cpus": 2}):
        with pytest.raises(RuntimeError, match="has not started a task within timeout=1 s"):
            distributed.fit(tmp_path, arm="ad", reward="click", timeout=1)
        with pytest.raises(RuntimeError, match="has not started a task within timeout=1 s"):
            distributed.compare([LinUCB(1)], Rounds([[[1.0]]], [[0.0]]), timeout=1)


@pytest.fixture(scope="module")
def single(cluster):
    with ShardedPolicy(SHARDABLE["hierarchical"](), 1) as policy:
        yield policy


@pytest.mark.parametrize(
    "fault", [ActorUnavailableError("the link is down", None), ObjectLostError("0f", None, "")]
)
def test_a_reply_that_does_not_arrive_is_asked_for_again_and_learned_once(
    single, monkeypatch, fault
):
    features, rewards, users = some_rows(30)
    alone, actor, faults, get = single.to_policy(), single._fleet.actors[0], [fault] * 2, ray.get

    def get_after_faults(*arguments, **options):
        reply = get(*arguments, **options)
        if faults:
            raise faults.pop()
        return reply

    monkeypatch.setattr(ray, "get", get_after_faults)
    single.learn(features, rewards, users=users)
    assert (faults, single.losses, single._fleet.actors) == ([], [], [actor])
    assert_same_sums(single.to_policy(), alone.learn(features, rewards, users=users))


def test_ctrl_c_while_waiting_loses_no_row(single, monkeypatch):
    features, rewards, users = some_rows(30)
    alone = single.to_policy().learn(features, rewards, users=users)
    with monkeypatch.context() as patch:
        patch.setattr(ray, "wait", lambda *_, **__: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            single.learn(features, rewards, users=users)
    assert_same_sums(single.to_policy(), alone)
    assert single.n_updates == alone.n_updates


def test_a_busy_actor_is_waited_for_and_a_frozen_one_is_replaced():
    features, rewards, users = some_rows(30)
    with ShardedPolicy(SHARDABLE["hierarchical"](), 1) as policy:
        policy.learn(features, rewards, users=users)
        pid, policy.timeout = ask_actor(policy, 0, os.getpid), 3
        policy._fleet.actors[0].__ray_call__.remote(lambda _: time.sleep(5))
        policy.learn(features, rewards, users=users)
        assert policy.losses == []

        os.kill(pid, signal.SIGSTOP)
        try:
            with warnings.catch_warnings(action="ignore"):
                policy.sync()  # A new actor may or may not start in so short a time.
                policy.timeout = 120
                policy.learn(features[:4], rewards[:4], users=users[:4])
        finally:
            os.kill(pid, signal.SIGKILL)
        assert (policy.losses, policy.n_updates) == ([Loss(0, 60)], 4)
