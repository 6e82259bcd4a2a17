"""While one shard cannot return the others go on, and every row is learned or reported."""

import contextlib
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dynucb import AutoUCB
from dynucb.distributed import Loss, ShardedPolicy
from dynucb.distributed._serving import Serving
from tests.distributed.evidence import (
    DIM,
    OFFER,
    SHARDABLE,
    assert_same_predictions,
    assert_same_sums,
    some_rows,
    sums_by_owner,
)
from tests.distributed.in_process import in_process, kill

KINDS = SHARDABLE | {"auto": lambda: AutoUCB(DIM, seed=0)}


def users_of(policy, shard):
    return [user for user in range(40) if policy.shard_of(user) == shard]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cause", ["its file is gone", "the cluster is full"])
def test_healthy_shards_go_on_when_a_sync_is_due(stand_in, tmp_path, kind, cause):
    features, rewards, users = some_rows(200)
    policy = ShardedPolicy(KINDS[kind](), 2, sync_every=10).learn(features, rewards, users=users)
    policy.save(tmp_path)
    healthy, hit = users_of(policy, 0), users_of(policy, 1)
    policy.learn(features[:20], rewards[:20], users=hit[:1] * 20)
    (file,) = tmp_path.glob("shard-1-*")
    kill(policy, 1)
    if cause == "its file is gone":
        file.rename(tmp_path / "away")
    else:
        stand_in.room = 1

    with pytest.warns(UserWarning, match="shard 1 is down, and the others go on"):
        policy.learn(features[:20], rewards[:20], users=healthy[:1] * 20)
    for _ in range(3):  # It is said only once.
        policy.update(policy.select_many(catalog=OFFER, users=healthy[:2] * 10), rewards[:20])
    policy.forget(hit[1])
    assert (policy.down, policy.losses, policy.n_updates) == ([1], [Loss(1, 20)], 280)
    with pytest.raises(RuntimeError, match="could not be brought back") as refusal:
        policy.select(OFFER, hit[0])
    assert "rows" not in str(refusal.value)
    with pytest.raises(
        RuntimeError, match=r"call's 3 rows .* in losses.\nIts other rows have been"
    ):
        policy.learn(features[:5], rewards[:5], users=hit[:3] + healthy[:2])
    assert (policy.losses, policy.n_updates) == ([Loss(1, 23)], 282)

    stand_in.room = 2
    with contextlib.suppress(FileNotFoundError):
        (tmp_path / "away").rename(file)
    with pytest.warns(UserWarning, match="returned from its checkpoint. The last 23 rows"):
        policy.sync()
    counts = {user: sums[0] for user, sums in sums_by_owner(policy.to_policy()).items()}
    assert hit[1] not in counts
    assert sum(counts.values()) == 282 - np.sum(users == hit[1])
    assert_same_predictions(policy, policy.to_policy(), range(40))


STEPS = st.tuples(
    st.sampled_from(["learn"] * 3 + ["kill", "fill", "free", "save", "sync"]), st.integers(0, 2)
)


@pytest.mark.parametrize("kind", ["DynUCB", "auto"])
@settings(derandomize=True, deadline=None, max_examples=40)
@given(steps=st.lists(STEPS, min_size=6, max_size=20))
def test_after_any_history_each_row_is_learned_once_or_reported(tmp_path_factory, kind, steps):
    folder, sent = tmp_path_factory.mktemp("checkpoint"), np.zeros(3, int)
    with in_process() as cluster, warnings.catch_warnings(action="ignore"):
        policy = ShardedPolicy(KINDS[kind](), 3, sync_every=25)
        for seed, (step, shard) in enumerate(steps):
            with contextlib.suppress(RuntimeError):
                if step == "learn":
                    features, rewards, users = some_rows(20, seed=seed)
                    np.add.at(sent, list(map(policy.shard_of, users)), 1)
                    policy.learn(features, rewards, users=users)
                elif step == "kill":
                    kill(policy, shard)
                elif step in ("fill", "free"):
                    cluster.room = 0 if step == "fill" else 3
                else:
                    policy.save(folder) if step == "save" else policy.sync()
            assert policy.n_updates + sum(loss.n_rows for loss in policy.losses) == sent.sum()
        cluster.room = 3
        for user, sums in sums_by_owner(policy.to_policy()).items():
            sent[policy.shard_of(user)] -= sums[0]
    for shard, rows in policy.losses:
        sent[shard] -= rows
    assert not sent.any()


def test_rows_that_a_shard_fails_to_learn_are_reported(stand_in, monkeypatch):
    features, rewards, users = some_rows(30)
    policy = ShardedPolicy(SHARDABLE["per user"](), 1).learn(features, rewards, users=users)

    def fail(*_):
        raise OSError("Cannot allocate memory")

    with monkeypatch.context() as patch:
        patch.setattr(Serving, "learn", fail)
        with pytest.raises(OSError, match="Cannot allocate"):
            policy.learn(features[:7], rewards[:7], users=users[:7])
    assert (policy.losses, policy.n_updates) == ([Loss(0, 7)], 30)
    assert_same_sums(
        policy.to_policy(), SHARDABLE["per user"]().learn(features, rewards, users=users)
    )


def test_what_a_killed_shard_was_writing_goes_with_the_next_checkpoint(stand_in, tmp_path):
    (leftover := tmp_path / f".shard-0-{'0' * 16}.npz.{'0' * 8}.tmp").write_text("ann")
    ShardedPolicy(SHARDABLE["DynUCB"](), 1).save(tmp_path)
    assert not leftover.exists()
