"""The arithmetic of shards, in one process. Once synced, they serve as one policy would."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dynucb.distributed._routing import deal, shards_of
from dynucb.distributed._shard import Letter, Shard, others_of
from dynucb.engine import Rows, adopt
from dynucb.engine._memory import store_words
from dynucb.policies import emptied, engine_of
from dynucb.validation._ids import encode
from tests.distributed.evidence import (
    DIM,
    SHARDABLE,
    assert_same_predictions,
    assert_same_sums,
    some_rows,
)

USERS = [*range(12), "stranger"]


class Shards:
    def __init__(self, blank, count):
        self.blank, self.version, self.n_updates = blank, 0, 0
        self.all = [Shard.of(blank, i, []) for i in range(count)]

    def learn(self, features, rewards, users):
        self.n_updates += len(rewards)
        for i, rows, own in deal(encode("users", users), len(self.all)):
            self.all[i].learn(Rows(features[rows], rewards[rows], np.ones(len(rows)), own))

    def forget(self, user):
        for shard in self.all:
            shard.forget(user)

    def sync(self):
        self.version += 1
        tables = others_of([shard.totals() for shard in self.all])
        letters = [Letter(self.version, self.n_updates, others) for others in tables]
        for shard, letter in zip(self.all, letters, strict=True):
            shard.receive(letter)
        return letters

    def predict(self, offer, user):
        return self.all[shards_of([user], len(self.all))[0]].policy.predict(offer, user)

    def summed_afresh(self):
        policy = emptied(self.blank)
        for shard in self.all:
            for part in shard.users():
                adopt(engine_of(policy), part)
        engine_of(policy).n_updates = self.n_updates
        engine_of(policy).model.rebuild()
        return policy


STEPS = st.tuples(
    st.sampled_from(["learn", "learn", "sync", "forget", "decay"]), st.integers(0, 11)
)


@pytest.mark.parametrize("kind", SHARDABLE)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(count=st.integers(1, 4), steps=st.lists(STEPS, min_size=4, max_size=14))
def test_any_history_leaves_the_totals_of_one_process(kind, count, steps):
    shards, alone = Shards(SHARDABLE[kind](), count), SHARDABLE[kind]()
    for step, number in steps:
        if step == "learn":
            features, rewards, users = some_rows(30, 12, seed=number)
            shards.learn(features, rewards * (number % 3 > 0), users)
            alone.learn(features, rewards * (number % 3 > 0), users=users)
        elif step == "forget":
            shards.forget(number)
            alone.forget(number)
        elif step == "decay":
            for target in *shards.all, alone:
                target.decay(0.5)
        else:
            shards.sync()
    shards.sync()
    assert_same_sums(shards.summed_afresh(), alone)
    assert_same_predictions(shards, shards.summed_afresh() if "Dyn" in kind else alone, USERS)


@pytest.mark.parametrize("kind", ["DynUCB", "hierarchical"])
def test_a_repeated_or_overtaken_letter_does_no_harm(kind):
    shards, letters = Shards(SHARDABLE[kind](), 3), []
    for seed in range(3):
        shards.learn(*some_rows(50, 12, seed))
        letters.append(shards.sync())
    for batch in letters[2], letters[2], letters[0]:
        for shard, letter in zip(shards.all, batch, strict=True):
            shard.receive(letter)
    assert_same_predictions(shards, shards.summed_afresh(), USERS)


@pytest.mark.parametrize("kind", ["DynUCB", "DynUCB pooled", "hierarchical"])
def test_a_huge_user_leaves_no_rounding_behind_on_other_shards(kind):
    shards = Shards(SHARDABLE[kind](), 3)
    shards.learn(np.full((1, DIM), 1e6), np.array([1e14]), ["giant"])
    for seed in range(3):
        shards.sync()
        shards.learn(*some_rows(50, 12, seed))
    shards.forget("giant")
    shards.sync()  # The others sum afresh,
    shards.sync()  # and pass that on.
    assert_same_predictions(shards, shards.summed_afresh(), USERS)


def test_a_cluster_that_a_kernel_sums_afresh_gets_the_other_shards_back():
    shards = Shards(SHARDABLE["DynUCB"](), 2)
    shards.learn(*some_rows(200, 12))
    shards.sync()
    homes = [shards.summed_afresh().cluster_of(user) for user in USERS]
    for shard in shards.all:  # As after billions of changes: the next move sums afresh.
        clusters = engine_of(shard.policy).model.clusters
        store_words(clusters.starts(clusters.numbers), clusters._history, np.full((3, 4), 1e99))
    features, rewards, users = some_rows(200, 12, seed=1)
    shards.learn(features, -9 * rewards, users)
    shards.sync()
    assert [shards.summed_afresh().cluster_of(user) for user in USERS] != homes
    assert_same_predictions(shards, shards.summed_afresh(), USERS)


def test_each_shard_has_draws_of_its_own():
    shards, tied = Shards(SHARDABLE["per user"](), 3), np.ones((9, DIM))
    batches = [shard.policy.select_many(catalog=tied, users=range(20)) for shard in shards.all]
    assert len({tuple(batch.indices) for batch in batches}) == 3
